import io
import tarfile
import zipfile

import pytest

from rerankner import InputError
from rerankner.corpus.reading import files

MEMBERS = {
    "v2/text/a.txt": "Knee pain",
    "v2/original/a.ann": "T1\tSign 0 9\tKnee pain\n",
    "v2/sct/a.ann": "T1\tCode 0 4\tKnee\n",
    "__MACOSX/v2/original/._a.ann": "\0",
}


def pack(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in members.items():
                archive.writestr(name, text)
    else:
        with tarfile.open(path, "w:gz") as archive:
            for name, text in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
    return path


@pytest.fixture(params=["corpus.zip", "corpus.tar.gz"])
def path(request, tmp_path):
    return tmp_path / request.param


@pytest.mark.parametrize("inside", ["v2/original", "original/", "v2/original/a.ann"])
def test_a_folder_in_an_archive_is_read_with_the_texts_beside_it(read_at, path, inside):
    corpus, warnings = read_at(f"{pack(path, MEMBERS)}::{inside}")
    assert ([m.label for d in corpus.documents for m in d.mentions], warnings) == (["Sign"], [])
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("inside", "message"),
    [("::v2/orignal", "Did you mean 'v2/original'"), ("::a.ann", "could be"), ("", "ARCHIVE::FOLDER")],
)
def test_a_selection_that_is_not_one_thing_is_refused(read_at, path, inside, message):
    with pytest.raises(InputError, match=message):
        read_at(f"{pack(path, MEMBERS)}{inside}")


@pytest.mark.parametrize("name", ["../out.tsv", "/out.tsv", "a\\..\\..\\out.tsv"])
def test_a_path_that_leads_outside_is_refused(read_at, path, name):
    with pytest.raises(InputError, match="leads outside"):
        read_at(pack(path, {name: "a\tO\n"}))


def test_links_are_never_followed(read_at, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        link = tarfile.TarInfo("a.tsv")
        link.type, link.linkname = tarfile.SYMTYPE, "../elsewhere.tsv"
        archive.addfile(link)
    with pytest.raises(InputError, match="is a link"):
        read_at(tmp_path / "a.tar")


@pytest.mark.parametrize(("limit", "value"), [("MAX_UNPACKED", 20), ("MAX_MEMBERS", 3)])
def test_the_limits_hold(read_at, path, monkeypatch, limit, value):
    monkeypatch.setattr(files, limit, value)
    with pytest.raises(InputError, match="over the limit"):
        read_at(pack(path, MEMBERS))


def test_a_stated_size_is_refused_before_any_of_it_is_read(read_at, tmp_path):
    header = tarfile.TarInfo("huge.tsv")
    header.size = files.MAX_UNPACKED + 1
    (tmp_path / "a.tar").write_bytes(header.tobuf())
    with (tmp_path / "sparse.tsv").open("wb") as file:
        file.truncate(files.MAX_UNPACKED + 1)
    for name in ("a.tar", "sparse.tsv"):
        with pytest.raises(InputError, match="over the limit"):
            read_at(tmp_path / name)


def test_a_cut_archive_is_refused(read_at, path):
    path.write_bytes(pack(path, MEMBERS).read_bytes()[:100])
    with pytest.raises(InputError, match="Cannot read the archive"):
        read_at(path)
