"""A user's copy of a catalogued corpus: finds or downloads it, tells its splits apart, and checks its counts."""

import hashlib
import http.client
import logging
import os
import re
import urllib.request
from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import attrgetter
from pathlib import Path, PurePosixPath

from rerankner._errors import InputError, trying_to
from rerankner._files import replacing, user_path
from rerankner.corpus.catalogue.entries import Download, Entry
from rerankner.corpus.checks import statistics
from rerankner.corpus.document import Document
from rerankner.corpus.reading.archives import ARCHIVES
from rerankner.corpus.reading.detection import is_data
from rerankner.corpus.reading.files import MAX_BYTES, Files, open_location, with_slashes
from rerankner.corpus.reading.source import Notes

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "valid", "validation", "testa"), "dev"),
    **dict.fromkeys(("test", "testb"), "test"),
}
_log = logging.getLogger(__name__)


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
    found = {split: each.sentences for split, each in stats.items()}
    names = {split: f"{split} sentences" for split in stats}
    if entry.counts.dev is None:
        found["train"], names["train"] = found["train"] + found["dev"], "train and dev sentences"
    for kind in ("mentions", "overlapping", "discontinuous"):
        found[kind] = sum(getattr(each, kind) for each in stats.values())
    return [
        f"{found[kind]} {names.get(kind, kind)} (not {expected})"
        for kind, expected in entry.counts._asdict().items()
        if expected not in (None, found[kind])
    ]


def _fetch(entry: Entry, download: Download, folder: Path) -> None:
    """The file takes its name only once its checksum is right."""
    _log.warning("Downloading %s from %s. %s", entry.title, download.url, entry.obtain)
    try:
        with urllib.request.urlopen(download.url, timeout=60) as response:
            content = response.read(MAX_BYTES)
    except (OSError, http.client.HTTPException) as error:
        raise _not_downloaded(entry, download, folder, error) from None
    with trying_to(f"write {folder / download.name}"):
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / download.name) as draft:
            draft.write_bytes(content)
            try:
                packed = open_location(str(draft), Notes()).matching(download.members) if download.members else None
            except InputError as error:
                raise _not_downloaded(entry, download, folder, error) from None
            checksum = packed.checksum() if packed else hashlib.sha256(content).hexdigest()
            if checksum != download.sha256:
                raise _not_downloaded(
                    entry, download, folder, f"its checksum is {checksum}, and should be {download.sha256}"
                )


def _not_downloaded(entry: Entry, download: Download, folder: Path, why: object) -> MissingCorpusError:
    return MissingCorpusError(
        f"{entry.title} is not in {folder}, and {download.url} could not be downloaded: {why}. Put a copy there."
    )
