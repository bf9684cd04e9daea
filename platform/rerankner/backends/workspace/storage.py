"""What a workspace asks of the place that keeps its files: a disk, or a bucket."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol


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
