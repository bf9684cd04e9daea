"""The workspace: one folder for each result, named by a fingerprint of what it was made from.

A manifest written last marks a folder complete. Until then its `partial` folder holds what resuming needs.
Caching and resuming both follow from that rule.
"""

import hashlib
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from rerankner._errors import InputError, check_format_version

FORMAT_VERSION = 1
PARTIAL = "partial"

_MANIFEST = "manifest.json"
_log = logging.getLogger(__name__)


def fingerprint(value: object) -> str:
    """A digest of JSON data, short enough for MLflow to take as a dataset's."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Stored:
    """A complete folder."""

    path: Path
    checksums: dict[str, str]
    summary: dict[str, Any]
    ran: bool  # just now, as against found

    def checksum(self, folder: str) -> str:
        """Of the files in one of its folders, whatever that is called."""
        inside = {n.removeprefix(f"{folder}/"): c for n, c in self.checksums.items() if n.startswith(f"{folder}/")}
        return fingerprint(inside)


@dataclass(frozen=True)
class Folder:
    workspace: "Workspace"
    kind: str
    inputs: dict[str, Any]

    @property
    def key(self) -> str:
        return fingerprint(self.inputs)

    @property
    def path(self) -> Path:
        return self.workspace.root / "stages" / self.kind / self.key

    def find(self) -> Stored | None:
        """The folder, if it is complete and its files are as they were written."""
        try:
            manifest = json.loads((self.path / _MANIFEST).read_bytes())
            check_format_version(manifest["format_version"], FORMAT_VERSION, self.path)
            if all(_checksum(self.path / name) == checksum for name, checksum in manifest["files"].items()):
                return Stored(self.path, manifest["files"], manifest["summary"], ran=False)
        except (FileNotFoundError, NotADirectoryError, KeyError, ValueError):
            pass
        return None

    def build(self, make: Callable[[Path], dict[str, Any]]) -> Stored:
        """Finds the folder, or has `make` fill it and return a summary for the manifest."""
        with self.workspace.lock(f"{self.kind}-{self.key}"):
            if stored := self.find():
                return stored
            if (self.path / _MANIFEST).exists():
                _log.warning("%s is damaged, and will be made again.", self.path)
                shutil.rmtree(self.path)
            (self.path / PARTIAL).mkdir(parents=True, exist_ok=True)
            summary = make(self.path)
            names = (file.relative_to(self.path) for file in sorted(self.path.rglob("*")) if file.is_file())
            files = {name.as_posix(): _checksum(self.path / name) for name in names if name.parts[0] != PARTIAL}
            manifest = {"format_version": FORMAT_VERSION, "inputs": self.inputs, "files": files, "summary": summary}
            with replacing(self.path / _MANIFEST, self.path / PARTIAL) as draft:
                draft.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
            shutil.rmtree(self.path / PARTIAL)
            return Stored(self.path, files, json.loads(json.dumps(summary)), ran=True)


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def at(cls, location: str | os.PathLike[str] | None) -> "Workspace":
        location = os.fspath(location or os.environ.get("RERANKNER_WORKSPACE") or "rerankner-workspace")
        if "://" in location:
            raise InputError(f"The workspace {location} is an address, and has to be a local folder.")
        root = Path(location).expanduser().resolve()
        nearest = next(path for path in (root, *root.parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"The workspace {location} has to be a folder, but {nearest} is a file.")
        return cls(root)

    def folder(self, kind: str, revision: int, **inputs: Any) -> Folder:
        """Raise `revision` whenever a change to the code alters what the same inputs give."""
        return Folder(self, kind, {"revision": revision, **inputs})

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        lock = self._lock(name)
        try:
            lock.acquire(timeout=5)
        except Timeout:
            _log.warning("Waiting for another process, which is working on %s.", name)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def try_lock(self, name: str) -> Iterator[bool]:
        """Says whether it got the lock, and never waits. The system frees a dead holder's."""
        lock = self._lock(name)
        with suppress(Timeout):
            lock.acquire(blocking=False)
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def _lock(self, name: str) -> BaseFileLock:
        try:
            (self.root / "locks").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to the workspace {self.root}: {error.strerror}.") from None
        return FileLock(self.root / "locks" / name)


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yields a draft that becomes `path` in one step, so that nobody ever reads half a file."""
    with tempfile.TemporaryDirectory(dir=scratch or path.parent, prefix=".draft-") as folder:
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


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
