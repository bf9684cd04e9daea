"""What a workspace asks of the place that keeps its files, and the plain case: a local folder."""

import os
import stat
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from rerankner._checksums import checksum_of
from rerankner._errors import trying_to
from rerankner._files import write_whole

_WITH_TEXT = ("stages", "trained_on")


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
        with trying_to(f"write to the workspace {self.root}"):
            (self.root / "locks").mkdir(parents=True, exist_ok=True)
            for name in _WITH_TEXT:
                (self.root / name).mkdir(exist_ok=True)
                keep_from_others(self.root / name)

    def sizes(self, folder: str) -> dict[str, int]:
        files = (path for path in (self.root / folder).rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.stat().st_size for path in files}

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return (self.root / name).read_bytes()
        return None

    def write(self, name: str, content: bytes) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(self.root / name, content)
        keep_from_others(self.root / name)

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
        keep_from_others(path)  # as its folder is, but it may be copied out of that
        with path.open("rb") as file:  # or after a power cut, a manifest could outlive the files it lists
            os.fsync(file.fileno())

    def lock(self, name: str) -> Lock:
        self.check()
        return _FileLock(self.root / "locks" / name)


def keep_from_others(path: Path) -> None:
    """The owner and the group keep what the umask gave them."""
    if (mode := path.stat().st_mode) & stat.S_IRWXO:
        with suppress(PermissionError):  # only its owner can, and some file systems have no permissions
            path.chmod(stat.S_IMODE(mode) & ~stat.S_IRWXO)


class _FileLock:
    """The system frees it when its holder dies, and never before."""

    def __init__(self, path: Path) -> None:
        self._lock, self._workspace = FileLock(path), path.parents[1]

    def acquire(self) -> bool:
        with trying_to(f"write to the workspace {self._workspace}"), suppress(Timeout):
            self._lock.acquire(blocking=False)
        return self._lock.is_locked

    def confirm(self) -> None:
        assert self._lock.is_locked

    def release(self) -> None:
        self._lock.release()
