import hashlib
import shutil
import tarfile
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rerankner.config.data import Data
from rerankner.config.job_file import read_jobs
from rerankner.corpus.catalogue import CATALOGUE, Counts, Download, Entry, MissingCorpusError, differences, find_copy
from rerankner.corpus.reading.source import Notes
from rerankner.pipeline.gathering import gather

OPEN = [name for name, entry in CATALOGUE.items() if entry.downloads]
# Our copy, and where its publisher's repository keeps what is in it.
ARCHIVES = {
    "phee": ("phee/phee-brat.tar.gz", "data/clean"),
    "wlp": ("wlp/wlp-brat.tar.gz", ""),
    "litbank": ("litbank/entities-tsv.tar.gz", "entities"),
    "litbank-coref": ("litbank/coref-conll.tar.gz", "coref"),
}


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A web server on loopback: its folder, and its address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (folder := tmp_path / "host").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_is_kept_only_if_whole_and_is_never_repeated(host, tmp_path):
    served, address = host
    content, copy = b"Ow\tB-Sign\n", tmp_path / "copy"
    downloads = tuple(
        Download(n, f"{address}/{n}", hashlib.sha256(content).hexdigest()) for n in ("train.tsv", "test.tsv")
    )
    entry = Entry(title="Tiny", obtain="", counts=Counts(1, 0, 1, 2), downloads=downloads)
    (served / "train.tsv").write_bytes(content)
    with pytest.raises(MissingCorpusError, match=r"test\.tsv could not be downloaded: HTTP Error 404"):
        find_copy(entry, copy, Notes())
    (served / "train.tsv").unlink()
    (served / "test.tsv").write_bytes(b"Ow\tO\n")
    with pytest.raises(MissingCorpusError, match="its checksum is"):
        find_copy(entry, copy, Notes())
    assert [path.name for path in copy.iterdir()] == ["train.tsv"]
    (served / "test.tsv").write_bytes(content)
    found = find_copy(entry, copy, Notes())
    assert {split: [path.name for path in files.selected] for split, files in found.items()} == {
        "train": ["train.tsv"],
        "test": ["test.tsv"],
    }


def repack(source, target, folder):
    """An archive as GitHub would serve it: the same files, deeper down and among others."""
    with tarfile.open(source) as old, tarfile.open(target, "w:gz", compresslevel=1) as new:
        new.addfile(tarfile.TarInfo("repository-commit/data/raw/train/other.txt"))
        for member in old:
            new.addfile(member.replace(name=f"repository-commit/{folder}/{member.name}"), old.extractfile(member))


@pytest.mark.parametrize("name", OPEN)
def test_an_open_corpus_downloads_to_its_published_counts(corpora, host, tmp_path, monkeypatch, name):
    served, address = host
    for download in CATALOGUE[name].downloads:
        if name in ARCHIVES:
            repack(corpora / ARCHIVES[name][0], served / download.name, ARCHIVES[name][1])
        elif name == "bc5cdr":
            with zipfile.ZipFile(served / download.name, "w") as archive:
                for path in (corpora / name).iterdir():
                    archive.write(path, f"CDR_Data/CDR.Corpus.v010516/{path.name}")
        else:
            (served / download.name).symlink_to(next((corpora / name).rglob(download.name)))
    mirrored = tuple(download._replace(url=f"{address}/{download.name}") for download in CATALOGUE[name].downloads)
    monkeypatch.setitem(CATALOGUE, name, replace(CATALOGUE[name], downloads=mirrored))
    assert gather(Data(corpus=name, folder=str(tmp_path / "data")), Notes()).not_comparable == []


@pytest.mark.parametrize("name", OPEN)
def test_an_open_corpus_can_come_from_the_users_folder(corpora, monkeypatch, read_at, tmp_path, name):
    if name == "litbank-coref":  # it shares its folder with the entities
        (tmp_path / name).mkdir()
        shutil.copy(corpora / ARCHIVES[name][0], tmp_path / name)
    monkeypatch.setitem(CATALOGUE, name, replace(CATALOGUE[name], downloads=()))
    gathered = gather(Data(corpus=name, folder=str(tmp_path if name == "litbank-coref" else corpora)), Notes())
    assert gathered.not_comparable == []
    if name == "genia":
        published = read_at(corpora / "genia/w2ner/test.json")[0].documents
        assert [(d.text, d.mentions) for d in gathered.documents["test"]] == [(d.text, d.mentions) for d in published]


def test_counts_are_compared_and_conll_2003_has_train_and_dev_together(easy):
    entry = Entry(
        title="", obtain="", counts=Counts(150, None, 31, sum(len(d.mentions) for s in easy.values() for d in s))
    )
    assert differences(entry, easy) == ["30 test sentences (not 31)"]
    assert differences(CATALOGUE["conll2003"], easy)[0] == "150 train and dev sentences (not 17291)"


def test_every_entry_has_a_job_and_the_papers_keep_its_settings():
    paper = {job.data.corpus: job for job in read_jobs("paper", {})}
    assert {name: job.recipe.learning_rate for name, job in paper.items()} == {
        **dict.fromkeys(("conll2003", "ontonotes5", "share2014"), 1e-5),
        **dict.fromkeys(("genia", "cadec", "share2013"), 2e-5),
        **{"ace2004": 4e-5, "ace2005": 3e-5},
    }
    assert {(job.backbone, job.calibrate.settings["learning_rate_scale"]) for job in paper.values()} == {
        ("facebook/bart-large", 1)
    }
    assert {*paper, *(read_jobs(name, {})[0].data.corpus for name in [*OPEN, "ontonotes5-coref"])} == set(CATALOGUE)
