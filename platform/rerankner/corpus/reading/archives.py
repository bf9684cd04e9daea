"""Archives are read into memory and never unpacked, so nothing in one can be written anywhere."""

import errno
import io
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from lzma import LZMAError
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

from rerankner._errors import InputError, file_error, suggest

MAX_UNPACKED = 1 << 30  # more than a corpus may have, since a distribution holds other things too
MAX_MEMBERS = 200_000
ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVES) and path.is_file()


def is_hidden(path: PurePath) -> bool:
    return any(map(is_hidden_name, path.parts))


def is_hidden_name(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name == "__MACOSX"


class Archive:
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
                if not member.is_dir() and not is_hidden(path):
                    with archive.open(member) as file:
                        self._members[path] = file.read(member.file_size)

    def _read_tar(self) -> None:
        with tarfile.open(self._path) as archive:
            for member in archive:
                path = self._admit(member.name, member.size)
                if member.isdir() or is_hidden(path):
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
