"""The files at a location: a file, a folder, a glob, or an archive with an optional `::folder`."""

import copy
import errno
import glob
import hashlib
import io
import os
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property, partial
from lzma import LZMAError
from operator import attrgetter
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

from rerankner._errors import InputError, file_error, suggest, trying_to
from rerankner._files import user_path
from rerankner.corpus.reading import limits
from rerankner.corpus.reading.source import Notes, Source

# What is in a folder, at a depth of 1, or in its folders, at a depth of 2.
_Listing = Callable[[PurePosixPath, int], Iterable[PurePosixPath]]

MAX_UNPACKED = 1 << 30  # more than a corpus may have, since a distribution holds other things too
MAX_MEMBERS = 200_000
ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


class Files:
    """The selected files, and a way to find their companions, which may lie outside the selection."""

    def __init__(
        self,
        location: str,
        selected: Iterable[PurePosixPath],
        open: Callable[[PurePosixPath], IO[bytes]],
        listing: _Listing,
        notes: Notes,
        prefix: str = "",
        sheet: str = "",
    ) -> None:
        self.location, self.selected = location, sorted(selected, key=attrgetter("parts"))
        self.companions: set[str] = set()
        self.sheet = sheet  # of a workbook, if only that is wanted
        self.encoding: str | None = None
        self.open, self._listing, self._notes, self._prefix = open, listing, notes, prefix
        self._sources: dict[PurePosixPath, Source] = {}
        self._bytes, self._allowance = 0, limits.allowance(location)
        self._by_name: dict[tuple[PurePosixPath, int], dict[str, list[PurePosixPath]]] = {}

    def source(self, path: PurePosixPath) -> Source:
        if path not in self._sources:
            data = self.read(path)
            self._bytes += len(data)
            limits.check_bytes(self.location, self._bytes)
            find = partial(self._find, path)
            self._sources[path] = Source(self.name(path), data, self._notes, find, self._allowance, self.encoding)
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

    def nearest(self, path: PurePosixPath, names: Sequence[str]) -> list[PurePosixPath]:
        """The other file with one of these names in the same folder, or else all in the folders beside or in it."""
        folder = path.parent
        if beside := [other for other in self._named(folder, 1, names) if other != path]:
            return beside[:1]
        above = folder / ".." if folder.name in ("", "..") and not self._prefix else folder.parent
        near = [other for other in self._named(above, 2, names) if not self._is_same_folder(other.parent, folder)]
        return near or self._named(folder, 2, names)

    def _is_same_folder(self, one: PurePosixPath, other: PurePosixPath) -> bool:
        return one == other or (not self._prefix and Path(one).samefile(other))

    def _named(self, folder: PurePosixPath, depth: int, names: Sequence[str]) -> list[PurePosixPath]:
        if (folder, depth) not in self._by_name:
            self._by_name[folder, depth] = defaultdict(list)
            for path in self._listing(folder, depth):
                self._by_name[folder, depth][path.name.lower()].append(path)
        return [path for name in names for path in self._by_name[folder, depth].get(name.lower(), ())]

    def _find(self, path: PurePosixPath, names: Sequence[str]) -> Source | None:
        matches = self.nearest(path, names)
        if len({self.source(other).data for other in matches}) > 1:
            raise InputError(
                f"{self.name(path)} could belong to {matches[0]} or to {matches[1]}. Put it beside its own."
            )
        self.companions.update(map(self.name, matches))
        return self.source(matches[0]) if matches else None


def open_location(location: str, notes: Notes) -> Files:
    if "://" in location:
        raise InputError(f"{location} is an address, and only local files can be read. Copy the data here first.")
    path, inner = split_location(location)
    with trying_to(f"read {location}"):
        if is_archive(path):
            archive, name = _Archive(path), f"{path}::{inner}".removesuffix("::")
            return Files(name, archive.select(inner), archive.open, archive.listing, notes, f"{path}::")
        paths = _on_disk(path)
    if inner and path.suffix.lower() not in (".xlsx", ".xlsm"):
        raise InputError(
            f"{location}: `::` selects a folder in an archive or a sheet of a workbook, and {path} is not one of "
            f"{', '.join(ARCHIVES)} or .xlsx."
        )
    name = str(path) if location.startswith("~") else location
    return Files(name, paths, open_file, _listing_on_disk, notes, sheet=inner)


def split_location(location: str) -> tuple[Path, str]:
    """The path or glob, and what follows `::`."""
    outer, _, inner = (location, "", "") if os.path.lexists(location) else location.partition("::")
    return user_path(outer), inner


def split_glob(path: Path) -> tuple[Path, Path]:
    """The folders that exist, which are taken as they are spelt, brackets and all, and the pattern under them."""
    base = next(parent for parent in path.absolute().parents if parent.is_dir())
    return base, path.absolute().relative_to(base)


def open_file(path: PurePath) -> IO[bytes]:
    with trying_to(f"read {path}"):
        return Path(path).open("rb")


def read_file(path: Path) -> bytes:
    with open_file(user_path(path)) as file:
        return read_whole(file, str(path))


def read_whole(file: IO[bytes], name: str) -> bytes:
    with trying_to(f"read {name}"):
        size = 0
        if file.seekable():
            size = file.seek(0, io.SEEK_END)
            limits.check_bytes(name, size)
            file.seek(0)
        data = file.read(size + 1)
        if len(data) > size:  # a pipe or a device, which states no size
            data += file.read(limits.MAX_BYTES - size)
    limits.check_bytes(name, len(data))
    return data


def _on_disk(path: Path) -> list[PurePosixPath]:
    if path.is_dir():
        if files := list(_walk(path)):
            return files
        raise InputError(f"The folder {path} holds no files.")
    if path.exists():
        return [with_slashes(path)]
    base, pattern = split_glob(path)
    matches = glob.glob(str(pattern), root_dir=base, recursive=True)  # noqa: PTH207
    if files := [with_slashes(base / match) for match in matches if (base / match).is_file()]:
        return files
    hint = suggest(path.name, [file.name for file in base.iterdir()]) if base == path.absolute().parent else ""
    raise InputError(f"There is no file {path}. {hint if hint.endswith('?') else 'Check the path.'}")


def with_slashes(path: PurePath) -> PurePosixPath:
    """As in an archive, so that a file has one name on every system. Windows takes such a path too."""
    return PurePosixPath(path.as_posix())


def _walk(top: Path) -> Iterator[PurePosixPath]:
    """Links to folders are not followed."""
    for name, folders, files in os.walk(top):
        folders[:] = [folder for folder in folders if not is_hidden(folder)]
        folder = with_slashes(Path(name))
        yield from (folder / file for file in files if not is_hidden(file))


def _listing_on_disk(folder: PurePosixPath, depth: int) -> list[PurePosixPath]:
    """The slash is for Windows, where C: alone is the working folder."""
    paths = []
    with suppress(OSError):  # not a folder, or not one that we may look in
        paths = [folder / name for name in os.listdir(f"{folder}/")]  # noqa: PTH208
    return paths if depth == 1 else [inner for path in paths for inner in _listing_on_disk(path, 1)]


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVES) and path.is_file()


def is_hidden(*names: str) -> bool:
    """Given the parts of a path."""
    return any((name.startswith(".") and name != "..") or name == "__MACOSX" for name in names)


class _Archive:
    """Read into memory and never unpacked, so nothing in one can be written anywhere."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._members: dict[PurePosixPath, bytes] = {}
        self._count = self._bytes = 0
        try:
            self._read_zip() if zipfile.is_zipfile(path) else self._read_tar()
        except (OSError, EOFError, RuntimeError, LZMAError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # those two mean damage
                raise file_error(f"read the archive {path}", error) from None
            raise InputError(f"Cannot read the archive {path}: {str(error).splitlines()[0].rstrip(':')}.") from None

    def select(self, inner: str) -> list[PurePosixPath]:
        """`inner` is a file or a folder. Its leading folders may be left out if it is still the only one."""
        selected = list(self._members)
        if wanted := PurePosixPath(inner.strip("/")).parts:
            places = {place for path in selected for place in (path, *path.parents)}
            found = [p for p in places if p.parts == wanted] or sorted(
                p for p in places if p.parts[-len(wanted) :] == wanted
            )
            if not found:
                folders = {str(path.parent) for path in selected if path.parent.name}
                raise InputError(
                    f"There is no {inner!r} in {self._path}. {suggest(inner, folders or map(str, selected))}"
                )
            if len(found) > 1:
                raise InputError(f"{inner!r} in {self._path} could be {found[0]} or {found[1]}. Give more of its path.")
            selected = [path for path in selected if path.is_relative_to(found[0])]
        if not selected:
            raise InputError(f"The archive {self._path} holds no files.")
        return selected

    def open(self, path: PurePosixPath) -> IO[bytes]:
        return io.BytesIO(self._members[path])

    def listing(self, folder: PurePosixPath, depth: int) -> Iterable[PurePosixPath]:
        return self._below.get((folder, depth), ())

    @cached_property
    def _below(self) -> dict[tuple[PurePosixPath, int], list[PurePosixPath]]:
        by_folder, below = defaultdict(list), defaultdict(list)
        for path in self._members:
            by_folder[path.parent].append(path)
        for folder, paths in by_folder.items():
            below[folder, 1] = paths
            below[folder.parent, 2] += paths
        return below

    def _read_zip(self) -> None:
        with zipfile.ZipFile(self._path) as archive:
            # Every size is checked before anything is inflated, and no member is read past its stated size.
            members = [(self._admit(m.filename, m.file_size), m) for m in archive.infolist()]
            for path, member in members:
                if not member.is_dir() and not is_hidden(*path.parts):
                    with archive.open(member) as file:
                        self._members[path] = file.read(member.file_size)

    def _read_tar(self) -> None:
        with tarfile.open(self._path) as archive:
            for member in archive:
                path = self._admit(member.name, member.size)
                if member.isdir() or is_hidden(*path.parts):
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
        if self._count > MAX_MEMBERS or self._bytes > MAX_UNPACKED:
            raise InputError(
                f"{self._path} is over the limit of {MAX_MEMBERS} files or {MAX_UNPACKED >> 20} MiB unpacked. "
                "Unpack it, and give the folder that holds the corpus."
            )
        return path
