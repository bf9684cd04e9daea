"""The public corpora that a job can name: their sources, splits and known counts, and the user's copy of one."""

import hashlib
import http.client
import logging
import os
import re
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from rerankner._errors import InputError, trying_to
from rerankner._files import replacing, user_path
from rerankner.corpus.checks import statistics
from rerankner.corpus.document import Document, Span
from rerankner.corpus.reading.detection import is_data
from rerankner.corpus.reading.files import ARCHIVES, Files, open_location, with_slashes
from rerankner.corpus.reading.limits import MAX_BYTES
from rerankner.corpus.reading.source import Notes

Documents = list[Document]

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainingset"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "developmentset", "valid", "validation", "testa"), "dev"),
    **dict.fromkeys(("test", "testset", "testb"), "test"),
}
_log = logging.getLogger(__name__)


class Counts(NamedTuple):
    train: int  # in the entry's unit; with dev's, if `dev` is None
    dev: int | None
    test: int
    mentions: int
    overlapping: int | None = None
    discontinuous: int | None = None


class Download(NamedTuple):
    name: str
    url: str
    sha256: str
    # For an archive that its host packs afresh, the checksum is that of these files in it (`Files.checksum`).
    members: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Entry:
    title: str
    obtain: str
    counts: Counts
    unit: Literal["sentences", "documents"] = "sentences"  # documents, for raw text that our own rules split
    in_paper: bool = False  # then the counts are its Table 6's
    downloads: tuple[Download, ...] = ()
    patterns: tuple[str, ...] = ()  # the files to read in the corpus's own distribution, which holds others too
    labels: tuple[str, ...] | None = None
    adapt: Callable[[Documents], Documents] | None = None
    split: Callable[[Documents], dict[str, Documents]] | None = None  # the published split of an unsplit copy


def _without_new_testament(documents: Documents) -> Documents:
    """The `pt` genre has no entity annotation."""
    return [document for document in documents if not str(document.id).startswith("pt/")]


def _as_dai_segments_cadec(documents: Documents) -> Documents:
    def spans(pattern: str, document: Document) -> tuple[Span, ...]:
        return tuple(match.span() for match in re.finditer(pattern, document.text))

    return [
        document
        if document.tokens is not None
        else replace(
            document, tokens=spans(r"[^\W\d_]+|\d+|\S", document), sentences=spans(r"\S(?:[^\r\n]*\S)?", document)
        )
        for document in documents
    ]


def _split_genia(sentences: Documents) -> dict[str, Documents]:
    """The last tenth is test, and dev is every fourth of the rest until it has 9%."""
    end = len(sentences) - len(sentences) // 10
    dev = range(0, end, 4)[: len(sentences) * 9 // 100]
    train = [sentence for index, sentence in enumerate(sentences[:end]) if index not in dev]
    return {"train": train, "dev": [sentences[index] for index in dev], "test": sentences[end:]}


def _split_litbank(books: Documents, dev: Sequence[int], test: Sequence[int]) -> dict[str, Documents]:
    """By Project Gutenberg number."""
    split_of = {str(number): split for split, numbers in (("dev", dev), ("test", test)) for number in numbers}
    splits: dict[str, Documents] = {"train": [], "dev": [], "test": []}
    for book in books:
        splits[split_of.get(str(book.extra.get("document", book.id)).partition("_")[0], "train")].append(book)
    return splits


def _from_github(repository: str, commit: str, files: Sequence[tuple[str, str]]) -> tuple[Download, ...]:
    base = f"https://raw.githubusercontent.com/{repository}/{commit}"
    return tuple(Download(path.rpartition("/")[2], f"{base}/{path}", sha256) for path, sha256 in files)


def _github_archive(repository: str, commit: str, sha256: str, *members: str) -> tuple[Download, ...]:
    url = f"https://github.com/{repository}/archive/{commit}.tar.gz"
    return (Download(f"{repository.partition('/')[2]}.tar.gz", url, sha256, members),)


_litbank = partial(_github_archive, "dbamman/litbank", "3e50db0ffc033d7ccbb94f4d88f6b99210328ed8")
_CDR_FILES = tuple(f"*/cdr_{split}set.bioc.xml" for split in ("training", "development", "test"))
_LDC = "the Linguistic Data Consortium (ldc.upenn.edu)"
_PHYSIONET = "PhysioNet (physionet.org), to credentialed users"

CATALOGUE = {
    "conll2003": Entry(
        title="CoNLL-2003",
        obtain="Its text is Reuters', under an agreement with NIST; the shared task's scripts add the tags.",
        counts=Counts(17291, None, 3453, 35089),
        in_paper=True,
        patterns=("*/eng.train", "*/eng.testa", "*/eng.testb"),
    ),
    "ontonotes5": Entry(
        title="OntoNotes 5.0",
        obtain=f"It is licensed by {_LDC}. The paper uses CoNLL-2012's English v4 files.",
        counts=Counts(59924, 8528, 8262, 104151),
        in_paper=True,
        patterns=("*/english/*gold_conll",),
        adapt=_without_new_testament,
    ),
    "ace2004": Entry(
        title="ACE 2004",
        obtain=f"It is licensed by {_LDC}.",
        counts=Counts(6802, 813, 897, 27604, 12626),
        in_paper=True,
        patterns=("*/english/*apf.xml",),
    ),
    "ace2005": Entry(
        title="ACE 2005",
        obtain=f"It is licensed by {_LDC}.",
        counts=Counts(7606, 1002, 1089, 30711, 12404),
        in_paper=True,
        patterns=("*/english/*/timex2norm/*apf.xml",),
    ),
    "genia": Entry(
        title="GENIA",
        obtain="The GENIA Project publishes it under CC BY 3.0.",
        counts=Counts(15023, 1669, 1854, 56015, 10263),
        in_paper=True,
        downloads=(
            Download(
                "GENIAcorpus3.02.tgz",
                "http://www.nactem.ac.uk/GENIA/current/GENIA-corpus/Term/GENIAcorpus3.02.tgz",
                "85b2aede313308c33783ba508d054d0af0ff9c7e48490f0db5168a9f88d74d1c",
            ),
        ),
        patterns=("*/geniacorpus3.02.xml",),
        split=_split_genia,
    ),
    "cadec": Entry(
        title="CADEC",
        obtain="CSIRO's Data Access Portal (data.csiro.au) has it.",
        counts=Counts(5340, 1097, 1160, 6316, 920, 679),
        in_paper=True,
        patterns=("*/original/*.ann",),
        labels=("ADR",),
        adapt=_as_dai_segments_cadec,
    ),
    "share2013": Entry(
        title="ShARe 2013",
        obtain=f"It is given out by {_PHYSIONET}.",
        counts=Counts(8508, 1250, 9009, 11148, 663, 1088),
        in_paper=True,
    ),
    "share2014": Entry(
        title="ShARe 2014",
        obtain=f"It is given out by {_PHYSIONET}.",
        counts=Counts(17404, 1360, 15850, 19070, 1058, 1656),
        in_paper=True,
    ),
    "ncbi-disease": Entry(
        title="NCBI disease",
        obtain="Doğan, Leaman and Lu (2014) put it in the public domain.",
        counts=Counts(5432, 923, 940, 6892),
        downloads=_from_github(
            "spyysalo/ncbi-disease",
            "5a266c6fc76fb2b5184cfa397ff0a5ecdb133aec",
            [
                ("conll/train.tsv", "5f87b0de649eccff21e6d6e49e304aace808056ecae55225ea31602192517be9"),
                ("conll/devel.tsv", "b4e1e7efcc2a35047bf2f3d281648357470e674f555d4a26a0049ac37d59cc61"),
                ("conll/test.tsv", "8f088ce45dc4746592188f9e69de3d89d87f3bb8f0ed8c4a287d018123fa148d"),
            ],
        ),
        patterns=("*.tsv",),
    ),
    "wnut17": Entry(
        title="WNUT17",
        obtain="Derczynski et al. (2017) publish it under CC BY 4.0.",
        counts=Counts(3394, 1009, 1287, 3890),
        downloads=_from_github(
            "leondz/emerging_entities_17",
            "e52a2d2a71ac1a051ca2d532eef28653c5c02603",
            [
                ("wnut17train.conll", "731820e13f71af324c6b55a1575ec2ce59fbaa2a0806f8f0400b98d56cd6a7a5"),
                ("emerging.dev.conll", "e053b752b8155113ca66e7db08af5f2f5f43ab993694e4774f1ec5bad42312d8"),
                ("emerging.test.annotated", "2aa79b764e56ec9264a1b30fdd9b70195bd00ff400b62edd8f399d5f13c178f0"),
            ],
        ),
        patterns=("*/wnut17train.conll", "*/emerging.dev.conll", "*/emerging.test.annotated"),
    ),
    "phee": Entry(
        title="PHEE",
        obtain="Sun et al. (2022) publish it under the MIT licence.",
        counts=Counts(2898, 961, 968, 30293, None, 619),
        downloads=_github_archive(
            "ZhaoyueSun/PHEE",
            "41489b08675d0b63a1eb7cd4f2d1946952833eb1",
            "7aa8605b7ba6c22b01068c5b29dce07555883e7ccf2952ed2a22bc6bac95d2dd",
            "*/data/clean/*.ann",
            "*/data/clean/*.txt",
        ),
        patterns=("*/data/clean/*.ann",),
        adapt=lambda documents: [replace(d, sentences=((0, len(d.text)),)) if d.text else d for d in documents],
    ),
    "bc5cdr": Entry(
        title="BC5CDR",
        obtain="Li et al. (2016) put it in the public domain.",
        counts=Counts(500, 500, 500, 29245, None, 153),
        unit="documents",
        downloads=(
            Download(
                "CDR_Data.zip",
                "https://github.com/JHnlp/BioCreative-V-CDR-Corpus/raw/refs/heads/master/CDR_Data.zip",
                "e4362c8261caf32949dfa2c554b4fb431a4421b1f031f67b129178950f3677d4",
                _CDR_FILES,
            ),
        ),
        patterns=_CDR_FILES,
    ),
    "wlp": Entry(
        title="WLP",
        obtain="Kulkarni et al. (2018) publish it under the MIT licence.",
        counts=Counts(374, 123, 125, 60745),
        unit="documents",
        downloads=_github_archive(
            "chaitanya2334/WLP-Dataset",
            "1f51ae6e620a5aa3590acf725713f430783f56d7",
            "35d3e8fb6a20218e6ff606a9fee105b00f3e328a1b8f4763cbd147a55d78982c",
            *(f"*/{split}/protocol_*.{suffix}" for split in ("train", "dev", "test") for suffix in ("ann", "txt")),
        ),
        patterns=tuple(f"*/{split}/protocol_*.ann" for split in ("train", "dev", "test")),
    ),
    "litbank": Entry(
        title="LitBank",
        obtain="Bamman, Popat and Shen (2019) publish it under CC BY 4.0.",
        counts=Counts(6892, 852, 818, 13912, 3881),
        downloads=_litbank("1d9cbcc1fdea2c8fbd7a6394146b590e7323dc3f93ce1ed679e44ed8ea980591", "*/entities/tsv/*.tsv"),
        patterns=("*/entities/tsv/*.tsv",),
        split=partial(
            _split_litbank,
            dev=(32, 36, 60, 110, 432, 876, 1023, 3268, 12677, 18581),
            test=(74, 215, 434, 541, 969, 1206, 1400, 4276, 15265, 41286),
        ),
    ),
    "litbank-coref": Entry(
        title="LitBank's coreference",
        obtain="Bamman, Lewke and Mansoor (2020) publish it under CC BY 4.0.",
        counts=Counts(6755, 927, 880, 29103),
        downloads=_litbank("1912f3f06d3ccebaaa279e2d94f868e5b749e8348b4fb5065f1ea2f8ef8e09f3", "*/coref/conll/*.conll"),
        patterns=("*/coref/conll/*.conll",),
        split=partial(  # the first of its ten folds
            _split_litbank,
            dev=(44, 60, 158, 208, 351, 768, 940, 2814, 6053, 15265),
            test=(238, 271, 711, 730, 1023, 1155, 1661, 2807, 6593, 16357),
        ),
    ),
    "ontonotes5-coref": Entry(
        title="OntoNotes 5.0's coreference",
        obtain=f"It is licensed by {_LDC}. CoNLL-2012's scripts make its English v4 files.",
        counts=Counts(75187, 9603, 9479, 194480),
        patterns=("*/english/*gold_conll",),
    ),
}


class MissingCorpusError(InputError):
    pass


def folder_of(name: str, data_folder: str | None) -> Path:
    return user_path(data_folder or os.environ.get("RERANKNER_DATA") or "rerankner-data").absolute() / name


def find_copy(entry: Entry, folder: Path, notes: Notes) -> dict[str, Files]:
    """The files of each split that the copy names. Those of an unsplit copy are all under `train`."""
    with trying_to(f"read {folder}"):
        present = [path for path in folder.rglob("[!.]*") if path.is_file() and is_data(path.name)]
    # A folder that holds only some of the downloads is one whose download was interrupted.
    if {path.name for path in present} <= {download.name for download in entry.downloads}:
        for download in entry.downloads:
            if not (folder / download.name).exists():
                _fetch(entry, download, folder)
                present.append(folder / download.name)
    if not present:
        raise MissingCorpusError(
            f"{entry.title} is not in {folder}. {entry.obtain} Put your copy there, raw or preprocessed."
        )

    archives = sorted(path for path in present if path.name.lower().endswith(ARCHIVES))
    loose = open_location(str(folder), notes).where(lambda path: not path.name.lower().endswith(ARCHIVES))
    pools = [loose] * (len(archives) < len(present)) + [open_location(str(path), notes) for path in archives]
    # The distribution's own layout is looked for first, then its files outside their folders, then anything.
    shorter = ["*/" + "/".join(pattern.split("/")[-2:]) for pattern in entry.patterns if pattern.count("/") > 2]
    narrowed = (pool.matching(patterns) for patterns in (entry.patterns, shorter) for pool in pools)
    if (files := next((files for files in narrowed if files.selected), None)) is None:
        if len(pools) > 1 and pools[0] is not loose:
            raise InputError(f"{folder} holds several archives. Unpack them, or name them in data.train, dev and test.")
        files = pools[0]

    return _by_split(files, folder, notes)


def _by_split(files: Files, folder: Path, notes: Notes) -> dict[str, Files]:
    """Folders' names decide if they can, since a document's own name may hold any word."""
    top = with_slashes(folder)
    inside = {p: p.relative_to(top) if p.is_relative_to(top) else p for p in files.selected if is_data(p.name)}
    for naming in (attrgetter("parent"), attrgetter("name")):
        named: dict[str | None, set[PurePosixPath]] = defaultdict(set)
        for path, relative in inside.items():
            words = reversed(re.findall("[a-z]+", str(naming(relative)).lower()))
            named[next(filter(None, map(_SPLIT_WORDS.get, words)), None)].add(path)
        if "train" in named and named.keys() & {"dev", "test"}:
            for path in sorted(named.get(None, ())):
                notes.add("Files whose path says neither train, dev nor test, not read as annotations", str(path))
            return {split: files.where(paths.__contains__) for split, paths in named.items() if split}
    return {"train": files}


def differences(entry: Entry, splits: Mapping[str, Sequence[Document]]) -> list[str]:
    """Each count in which the copy differs from the published corpus."""
    stats = {split: statistics(splits.get(split, ())) for split in ("train", "dev", "test")}
    found = {split: getattr(each, entry.unit) for split, each in stats.items()}
    names = {split: f"{split} {entry.unit}" for split in stats}
    if entry.counts.dev is None:
        found["train"], names["train"] = found["train"] + found["dev"], f"train and dev {entry.unit}"
    for kind in ("mentions", "overlapping", "discontinuous"):
        found[kind] = sum(getattr(each, kind) for each in stats.values())
    return [
        f"{found[kind]} {names.get(kind, kind)} (not {expected})"
        for kind, expected in entry.counts._asdict().items()
        if expected not in (None, found[kind])
    ]


def _fetch(entry: Entry, download: Download, folder: Path) -> None:
    """The file takes its name only once its checksum is right."""

    def failure(why: object) -> MissingCorpusError:
        return MissingCorpusError(
            f"{entry.title} is not in {folder}, and {download.url} could not be downloaded: {why}. Put a copy there."
        )

    _log.warning("Downloading %s from %s. %s", entry.title, download.url, entry.obtain)
    try:
        with urllib.request.urlopen(download.url, timeout=60) as response:
            content = response.read(MAX_BYTES)
    except (OSError, http.client.HTTPException) as error:
        raise failure(error) from None
    with trying_to(f"write {folder / download.name}"):
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / download.name) as draft:
            draft.write_bytes(content)
            try:
                packed = open_location(str(draft), Notes()).matching(download.members) if download.members else None
            except InputError as error:
                raise failure(error) from None
            checksum = packed.checksum() if packed else hashlib.sha256(content).hexdigest()
            if checksum != download.sha256:
                raise failure(f"its checksum is {checksum}, and should be {download.sha256}")
