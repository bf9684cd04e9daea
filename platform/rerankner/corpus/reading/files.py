"""The files at a location: a file, a folder, a glob, or an archive with an optional `::folder`.

Archives are read into memory and never unpacked, so nothing in one can be written anywhere.
"""

import copy
import glob
import hashlib
import io
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property, partial
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import IO

from rerankner._errors import InputError, suggest
from rerankner.corpus.reading.source import Notes, Source

MAX_BYTES = 1 << 30  # of a file, and of all that is in an archive
MAX_MEMBERS = 200_000
ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


class Files:
    """The selected files, and a way to find their companions, which may lie outside the selection."""

    def __init__(
        self,
        location: str,
        selected: Iterable[PurePosixPath],
        open: Callable[[PurePosixPath], IO[bytes]],
        around: Callable[[PurePosixPath], Iterable[PurePosixPath]],
        notes: Notes,
        prefix: str = "",
    ) -> None:
        self.location, self.selected = location, sorted(selected)
        self.companions: set[Source] = set()
        self.open, self._around, self._notes, self._prefix = open, around, notes, prefix
        self._sources: dict[PurePosixPath, Source] = {}
        self._neighbours: dict[PurePosixPath, dict[str, list[PurePosixPath]]] = {}

    def source(self, path: PurePosixPath) -> Source:
        if path not in self._sources:
            self._sources[path] = Source(self.name(path), self.read(path), self._notes, partial(self._find, path))
        return self._sources[path]

    def name(self, path: PurePosixPath) -> str:
        return f"{self._prefix}{path}"

    def read(self, path: PurePosixPath) -> bytes:
        with self.open(path) as file:
            return read_whole(file, self.name(path))

    def where(self, keep: Callable[[PurePosixPath], bool]) -> "Files":
        fewer = copy.copy(self)
        fewer.selected = list(filter(keep, self.selected))
        return fewer

    def matching(self, patterns: Sequence[str]) -> "Files":
        """The patterns are in lower case, and a * in them crosses folders."""
        return self.where(lambda path: any(fnmatchcase(f"/{path}".lower(), pattern) for pattern in patterns))

    def checksum(self) -> str:
        """Of the files' names and contents, however they were packed."""
        digests = sorted(f"{hashlib.sha256(self.read(path)).hexdigest()}  {path.name}\n" for path in self.selected)
        return hashlib.sha256("".join(digests).encode()).hexdigest()

    def _find(self, path: PurePosixPath, names: Sequence[str]) -> Source | None:
        folder = path.parent
        if folder not in self._neighbours:
            self._neighbours[folder] = defaultdict(list)
            for other in self._around(folder):
                self._neighbours[folder][other.name.lower()].append(other)
        matches = [other for name in names for other in self._neighbours[folder].get(name.lower(), ()) if other != path]
        matches = [other for other in matches if other.parent == folder][:1] or matches
        if len({self.source(other).data for other in matches}) > 1:
            raise InputError(
                f"{self.name(path)} could belong to {matches[0]} or to {matches[1]}. Put it beside its own."
            )
        self.companions.update(map(self.source, matches))
        return self.source(matches[0]) if matches else None


def open_location(location: str, notes: Notes) -> Files:
    if "://" in location:
        raise InputError(f"{location} is an address, and only local files can be read. Copy the data here first.")
    outer, _, inner = (location, "", "") if Path(location).exists() else location.partition("::")
    if outer.lower().endswith(ARCHIVES) and Path(outer).is_file():
        return _Archive(Path(outer)).select(inner, notes)
    paths = _on_disk(outer)
    if inner:
        raise InputError(
            f"{location}: `::` selects a folder in an archive, and {outer} is not one of {', '.join(ARCHIVES)}."
        )
    return Files(location, map(PurePosixPath, paths), lambda path: open_file(Path(path)), _around_on_disk, notes)


def open_file(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_file(path: Path) -> bytes:
    with open_file(path) as file:
        return read_whole(file, str(path))


def read_whole(file: IO[bytes], name: str) -> bytes:
    if file.seekable():
        if file.seek(0, io.SEEK_END) > MAX_BYTES:
            raise InputError(f"{name} is over the limit of {MAX_BYTES >> 20} MiB for one file. Split it.")
        file.seek(0)
    return file.read()


def _is_hidden(path: Path | PurePosixPath) -> bool:
    return any((part.startswith(".") and part != "..") or part == "__MACOSX" for part in path.parts)


def _on_disk(location: str) -> list[Path]:
    path = Path(location)
    if path.is_dir():
        if files := [file for file in path.rglob("*") if not file.is_dir() and not _is_hidden(file.relative_to(path))]:
            return files
        raise InputError(f"The folder {location} holds no files.")
    if path.exists():
        return [path]
    # The folders that exist are taken as they are spelt, brackets and all.
    base = next(parent for parent in path.absolute().parents if parent.is_dir())
    matches = glob.glob(str(path.absolute().relative_to(base)), root_dir=base, recursive=True)  # noqa: PTH207
    if files := [base / match for match in matches if (base / match).is_file()]:
        return files
    hint = suggest(path.name, [file.name for file in base.iterdir()]) if base == path.absolute().parent else ""
    raise InputError(f"There is no file {location}. {hint if hint.endswith('?') else 'Check the path.'}")


def _around_on_disk(folder: PurePosixPath) -> Iterable[PurePosixPath]:
    """The files in a folder and in its siblings."""
    parent = folder / ".." if folder.name in ("", "..") else folder.parent
    here = Path(folder).resolve()
    for sibling in (Path(folder), *(other for other in Path(parent).glob("*/") if other.resolve() != here)):
        yield from map(PurePosixPath, sibling.glob("*"))


class _Archive:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._members: dict[PurePosixPath, bytes] = {}
        self._count = self._bytes = 0
        try:
            self._read_zip() if zipfile.is_zipfile(path) else self._read_tar()
        except (OSError, EOFError, RuntimeError, LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"Cannot read the archive {path}: {str(error).splitlines()[0].rstrip(':')}.") from None

    def select(self, inner: str, notes: Notes) -> Files:
        """`inner` is a file or a folder. Its leading folders may be left out if it is still the only one."""
        selected = list(self._members)
        if wanted := PurePosixPath(inner.strip("/")).parts:
            places = {place for path in selected for place in (path, *path.parents)}
            found = [p for p in places if p.parts == wanted] or sorted(
                p for p in places if p.parts[-len(wanted) :] == wanted
            )
            if not found:
                folders = {str(folder) for folder in self._by_folder if folder.name}
                raise InputError(
                    f"There is no {inner!r} in {self._path}. {suggest(inner, folders or map(str, selected))}"
                )
            if len(found) > 1:
                raise InputError(f"{inner!r} in {self._path} could be {found[0]} or {found[1]}. Give more of its path.")
            selected = [path for path in selected if path.is_relative_to(found[0])]
        if not selected:
            raise InputError(f"The archive {self._path} holds no files.")
        return Files(
            f"{self._path}::{inner}".removesuffix("::"),
            selected,
            lambda path: io.BytesIO(self._members[path]),
            self._around,
            notes,
            f"{self._path}::",
        )

    @cached_property
    def _by_folder(self) -> dict[PurePosixPath, list[PurePosixPath]]:
        folders = defaultdict(list)
        for path in self._members:
            folders[path.parent].append(path)
        return folders

    def _around(self, folder: PurePosixPath) -> Iterable[PurePosixPath]:
        return (path for other, paths in self._by_folder.items() if other.parent == folder.parent for path in paths)

    def _read_zip(self) -> None:
        with zipfile.ZipFile(self._path) as archive:
            # Every size is checked before anything is inflated, and no member is read past its stated size.
            members = [(self._admit(m.filename, m.file_size), m) for m in archive.infolist()]
            for path, member in members:
                if not member.is_dir() and not _is_hidden(path):
                    with archive.open(member) as file:
                        self._members[path] = file.read(member.file_size)

    def _read_tar(self) -> None:
        with tarfile.open(self._path) as archive:
            for member in archive:
                path = self._admit(member.name, member.size)
                if member.isdir() or _is_hidden(path):
                    continue
                if not member.isfile() or (file := archive.extractfile(member)) is None:
                    raise InputError(
                        f"{self._path} holds {member.name}, which is a link or a device. Pack plain files only."
                    )
                self._members[path] = file.read()

    def _admit(self, name: str, size: int) -> PurePosixPath:
        path = PurePosixPath(name.replace("\\", "/"))
        self._count, self._bytes = self._count + 1, self._bytes + size
        if path.is_absolute() or ".." in path.parts:
            raise InputError(f"{self._path} holds {name!r}, a path that leads outside the archive.")
        if self._count > MAX_MEMBERS or self._bytes > MAX_BYTES:
            raise InputError(
                f"{self._path} is over the limit of {MAX_MEMBERS} files or {MAX_BYTES >> 20} MiB unpacked. "
                "If you trust it, unpack it and give the folder."
            )
        return path
