"""Where a workspace keeps its files: what is asked of such a place, and a local folder as one."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from rerankner._errors import InputError


class Lock(Protocol):
    def acquire(self) -> bool:
        """Never waits. A dead holder's lock is free, or soon becomes so."""

    def confirm(self) -> None:
        """Raises if it has passed to another process."""

    def release(self) -> None: ...


class Storage(Protocol):
    """Names are relative, with slashes. It travels to workers, and so holds no connection and no secret."""

    @property
    def location(self) -> str: ...

    def check(self) -> None:
        """Raises, within seconds, if it cannot serve as a workspace."""

    def sizes(self, folder: str) -> dict[str, int]:
        """Of everything in a folder, at any depth."""

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None:
        """Whole, or not at all."""

    def delete(self, names: Iterable[str]) -> None: ...

    def holds(self, name: str, checksum: str) -> bool: ...

    def mirror(self, folder: str) -> AbstractContextManager[Path]:
        """A local folder that stands for this one, for `fetch` to fill and `put` to empty."""

    def fetch(self, name: str, path: Path, checksum: str) -> bool:
        """False if the file is missing or damaged."""

    def put(self, path: Path, name: str, checksum: str) -> None: ...

    def lock(self, name: str) -> Lock: ...


@dataclass(frozen=True)
class Disk:
    """A folder is its own mirror."""

    root: Path

    @property
    def location(self) -> str:
        return str(self.root)

    def check(self) -> None:
        try:
            (self.root / "locks").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to the workspace {self.root}: {error.strerror}.") from None

    def sizes(self, folder: str) -> dict[str, int]:
        files = (path for path in (self.root / folder).rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.stat().st_size for path in files}

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return (self.root / name).read_bytes()
        return None

    def write(self, name: str, content: bytes) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.root / name) as draft:
            draft.write_bytes(content)

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            (self.root / name).unlink(missing_ok=True)
            with suppress(OSError):  # at the first folder that is not empty
                for folder in Path(name).parents[:-3]:
                    (self.root / folder).rmdir()

    def holds(self, name: str, checksum: str) -> bool:
        return (self.root / name).is_file() and checksum_of(self.root / name) == checksum

    def mirror(self, folder: str) -> AbstractContextManager[Path]:
        return nullcontext(self.root / folder)

    def fetch(self, name: str, path: Path, checksum: str) -> bool:
        return self.holds(name, checksum)

    def put(self, path: Path, name: str, checksum: str) -> None:
        with path.open("rb") as file:  # or after a power cut, a manifest could outlive the files it lists
            os.fsync(file.fileno())

    def lock(self, name: str) -> Lock:
        self.check()
        return _FileLock(self.root / "locks" / name)


class _FileLock:
    """The system frees it when its holder dies, and never before."""

    def __init__(self, path: Path) -> None:
        self._lock = FileLock(path)

    def acquire(self) -> bool:
        with suppress(Timeout):
            self._lock.acquire(blocking=False)
        return self._lock.is_locked

    def confirm(self) -> None:
        assert self._lock.is_locked

    def release(self) -> None:
        self._lock.release()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft that becomes `path` in one step, so that nobody ever reads half a file."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as folder:
        draft = Path(folder) / path.name
        yield draft
        draft.replace(path)


def link_folder(source: Path, target: Path) -> None:
    """Copies a folder, as hard links where the file system has them, since weights are large."""
    for copy in (os.link, shutil.copy2):
        shutil.rmtree(target, ignore_errors=True)
        try:
            shutil.copytree(source, target, copy_function=copy)
            return
        except shutil.Error:
            if copy is shutil.copy2:
                raise


def read_folder(folder: Path) -> dict[Path, bytes]:
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@contextmanager
def temporary_copy(files: Mapping[Path, bytes]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        yield Path(folder)


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
