"""The workspace: one folder for each result, named by a fingerprint of what it was made from.

A manifest written last marks a folder complete. Until then a journal lists the files that resuming can rely on.
Caching and resuming both follow from that rule.
"""

import json
import logging
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from rerankner._checksums import checksum_of, combined, fingerprint
from rerankner._errors import InputError, RerankNERError, check_format_version
from rerankner._files import user_path
from rerankner._settings import IGNORED, Strict
from rerankner.backends import s3
from rerankner.backends.failures import refuse_windows
from rerankner.backends.workspace.bucket import Bucket
from rerankner.backends.workspace.storage import Disk, Lock, Storage

FORMAT_VERSION = 1
PARTIAL = "partial"
INLINE = "inline"  # marks an input whose entries go into the fingerprint under their own names

Summary = TypeVar("Summary")

_MANIFEST, _JOURNAL = "manifest.json", f"{PARTIAL}/journal.json"
_SECONDS_OF_SILENT_WAITING = 5
_log = logging.getLogger(__name__)


class LostFilesError(RerankNERError):
    """A complete folder's files were needed, and are gone or damaged. The cure is to make it again."""

    def __init__(self, folder: "Folder[Any]") -> None:
        super().__init__(folder)
        self.folder = folder

    def __str__(self) -> str:
        return f"Files of {self.folder.location} have been removed or damaged."


@dataclass(frozen=True)
class Stored(Generic[Summary]):
    """A complete folder."""

    folder: "Folder[Summary]"
    checksums: dict[str, str]
    summary: Summary
    ran: bool  # just now, as against found

    def part(self, name: str) -> "Part":
        files = {file: checksum for file, checksum in self.checksums.items() if f"{file}/".startswith(f"{name}/")}
        return Part(self.folder, name, files)


@dataclass(frozen=True)
class Part:
    """A file or a folder in a complete folder. This is how one stage's result reaches another."""

    folder: "Folder[Any]"
    name: str
    checksums: dict[str, str]

    @property
    def checksum(self) -> str:
        """Of its content, whatever it is called."""
        return combined({file.removeprefix(f"{self.name}/"): checksum for file, checksum in self.checksums.items()})

    @contextmanager
    def open(self) -> Iterator[Path]:
        """On this machine, and checked."""
        storage, prefix = self.folder.workspace.storage, self.folder.name
        with storage.mirror(prefix) as path:
            if not all(storage.fetch(f"{prefix}/{n}", path / n, checksum) for n, checksum in self.checksums.items()):
                raise LostFilesError(self.folder)
            yield path / self.name


class Draft:
    """A folder in the making, at `path` on this machine. It starts with what an earlier try has kept."""

    def __init__(self, folder: "Folder[Any]", path: Path, lock: Lock) -> None:
        self.path, self.scratch = path, f"{folder.location}/{PARTIAL}"
        self._storage, self._prefix, self._lock = folder.workspace.storage, folder.name, lock
        self._journal: dict[str, dict[str, str]] = {}
        earlier = {}
        with suppress(ValueError):
            earlier = json.loads(self._storage.read(f"{self._prefix}/{_JOURNAL}") or "{}")
        for group, files in earlier.items():
            if all(self._storage.fetch(f"{self._prefix}/{n}", path / n, checksum) for n, checksum in files.items()):
                self._journal[group] = files
            else:
                _log.warning("The %s of %s is damaged, and will be made again.", group, folder.location)
                self._remove_here(files)
        kept = {f"{self._prefix}/{name}" for name in (_JOURNAL, *self._kept())}
        self._storage.delete(self._storage.sizes(self._prefix).keys() - kept)
        (path / PARTIAL).mkdir(parents=True, exist_ok=True)

    def kept(self, group: str) -> list[Path]:
        return [self.path / name for name in self._journal.get(group, ())]

    def keep(self, group: str, *paths: Path) -> None:
        """Stores files and folders for a later try, all or none, in place of the group's earlier ones."""
        before = self._journal.get(group, {})
        self._journal[group] = files = self._store([file for path in paths for file in _files_at(path)])
        self._write(_JOURNAL, self._journal)
        self._storage.delete(f"{self._prefix}/{name}" for name in before.keys() - files.keys())
        self._remove_here(before.keys() - files.keys())

    def finish(self, inputs: dict[str, Any], summary: object) -> dict[str, str]:
        files = self._store([file for file in _files_at(self.path) if not file.is_relative_to(self.path / PARTIAL)])
        self._write(_MANIFEST, {"format_version": FORMAT_VERSION, "inputs": inputs, "files": files, "summary": summary})
        self._storage.delete(self._storage.sizes(f"{self._prefix}/{PARTIAL}"))
        shutil.rmtree(self.path / PARTIAL, ignore_errors=True)
        return files

    def _kept(self) -> dict[str, str]:
        return {name: checksum for files in self._journal.values() for name, checksum in files.items()}

    def _store(self, files: list[Path]) -> dict[str, str]:
        self._lock.confirm()
        kept, checksums = self._kept(), {}
        for file in files:
            name = file.relative_to(self.path).as_posix()
            checksums[name] = kept.get(name) or checksum_of(file)
            if name not in kept:
                self._storage.put(file, f"{self._prefix}/{name}", checksums[name])
        return checksums

    def _write(self, name: str, content: object) -> None:
        self._lock.confirm()
        self._storage.write(f"{self._prefix}/{name}", _to_json(content))

    def _remove_here(self, names: Iterable[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)


@dataclass(frozen=True)
class Folder(Generic[Summary]):
    workspace: "Workspace"
    kind: str
    key: str
    inputs: dict[str, Any] = field(default_factory=dict, compare=False)
    summary_type: Any = field(default=Any, compare=False)

    @property
    def name(self) -> str:
        return f"stages/{self.kind}/{self.key}"

    @property
    def location(self) -> str:
        return f"{self.workspace.location}/{self.name}"

    def find(self) -> Stored[Summary] | None:
        """The folder, if it is complete, and its files are as they were written or have been removed on purpose."""
        if (manifest := self._manifest()) is None:
            return None
        files = {} if manifest.get("emptied") else manifest["files"]
        if all(self.workspace.storage.holds(f"{self.name}/{name}", checksum) for name, checksum in files.items()):
            with suppress(ValidationError):
                summary = _adapter(self.summary_type).validate_python(manifest["summary"])
                return Stored(self, manifest["files"], summary, ran=False)
        return None

    def build(self, make: Callable[[Draft], Summary]) -> Stored[Summary]:
        """Finds the folder, or has `make` fill it and return a summary for the manifest."""
        storage = self.workspace.storage
        with self.workspace.lock(self._lock_name) as lock:
            if stored := self.find():
                return stored
            if storage.read(f"{self.name}/{_MANIFEST}") is not None:
                _log.warning("%s is damaged, and will be made again.", self.location)
            with storage.mirror(self.name) as path:
                draft = Draft(self, path, lock)
                adapter = _adapter(self.summary_type)
                summary = json.loads(json.dumps(adapter.dump_python(make(draft))))
                return Stored(self, draft.finish(self.inputs, summary), adapter.validate_python(summary), ran=True)

    def stored_inputs(self) -> dict[str, Any] | None:
        """What it was made from, if it was completed."""
        return (self._manifest() or {}).get("inputs")

    def discard(self) -> None:
        with self.workspace.lock(self._lock_name):
            self.workspace.storage.delete([f"{self.name}/{_MANIFEST}"])

    def removable(self) -> dict[str, int]:
        """The sizes of the files that `empty` would remove."""
        sizes = self.workspace.storage.sizes(self.name)
        return {name: size for name, size in sizes.items() if name != f"{self.name}/{_MANIFEST}"}

    def empty(self) -> bool:
        """Removes all but the manifest, which still gives its scores and names the next stage. Not if it is in use."""
        storage = self.workspace.storage
        with self.workspace.try_lock(self._lock_name) as held:
            if held:
                if manifest := self._manifest():
                    storage.write(f"{self.name}/{_MANIFEST}", _to_json(manifest | {"emptied": True}))
                storage.delete(self.removable())
            return held

    @property
    def _lock_name(self) -> str:
        return f"{self.kind}-{self.key}"

    def _manifest(self) -> dict[str, Any] | None:
        with suppress(KeyError, TypeError, ValueError):
            manifest: dict[str, Any] = json.loads(self.workspace.storage.read(f"{self.name}/{_MANIFEST}") or "")
            check_format_version(manifest["format_version"], FORMAT_VERSION, self.location)
            return manifest if isinstance(manifest["files"], dict) and "summary" in manifest else None
        return None


@dataclass(frozen=True)
class Workspace:
    storage: Storage

    @classmethod
    def at(cls, location: str | os.PathLike[str] | None) -> "Workspace":
        refuse_windows()
        location = os.fspath(location or os.environ.get("RERANKNER_WORKSPACE") or "rerankner-workspace")
        if s3.is_s3(location):
            s3.split(location)
            return cls(Bucket(location.rstrip("/")))
        if "://" in location:
            raise InputError(f"The workspace {location} has to be a local folder or an s3:// address.")
        root = user_path(location).resolve()
        nearest = next(path for path in (root, *root.parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"The workspace {location} has to be a folder, but {nearest} is a file.")
        return cls(Disk(root))

    @property
    def location(self) -> str:
        return self.storage.location

    @property
    def root(self) -> Path | None:
        """None unless it is a local folder."""
        return self.storage.root if isinstance(self.storage, Disk) else None

    def folder(self, kind: str, revision: int, /, **inputs: Any) -> Folder[Any]:
        inputs = {"revision": revision, **inputs}
        return Folder(self, kind, fingerprint(inputs), inputs)

    @contextmanager
    def scratch(self) -> Iterator[str]:
        """The address of a folder that all workers can reach, and that is emptied afterwards."""
        key = secrets.token_hex(8)
        with self.lock(f"scratch-{key}"):
            try:
                yield f"{self.location}/scratch/{key}"
            finally:
                self._remove_scratch(key)

    def sweep(self, dry_run: bool) -> dict[str, int]:
        """Removes the scratch folders of processes that were killed, and gives their sizes."""
        sizes = {}
        for key in sorted({name.split("/")[1] for name in self.storage.sizes("scratch")}):
            with self.try_lock(f"scratch-{key}") as is_abandoned:
                if is_abandoned:
                    sizes[f"scratch/{key}"] = sum(self.storage.sizes(f"scratch/{key}").values())
                if is_abandoned and not dry_run:
                    self._remove_scratch(key)
        return sizes

    def _remove_scratch(self, key: str) -> None:
        self.storage.delete(self.storage.sizes(f"scratch/{key}"))
        if self.root:
            shutil.rmtree(self.root / "scratch" / key, ignore_errors=True)

    @contextmanager
    def lock(self, name: str) -> Iterator[Lock]:
        lock, tries = self.storage.lock(name), 0
        try:
            while not lock.acquire():
                if (tries := tries + 1) == 2 * _SECONDS_OF_SILENT_WAITING:
                    _log.warning("Waiting for another process, which is working on %s.", name)
                time.sleep(0.5)
            yield lock
        finally:
            lock.release()

    @contextmanager
    def try_lock(self, name: str) -> Iterator[bool]:
        """Says whether it got the lock, and never waits."""
        lock = self.storage.lock(name)
        try:
            yield lock.acquire()
        finally:
            lock.release()


class Inputs(Generic[Summary]):
    """The base of a dataclass that holds all that a result depends on. The code that makes it is given nothing else."""

    kind: ClassVar[str]
    revision: ClassVar[int]  # raise it whenever a change to the code alters what the same inputs give
    summary_type: ClassVar[Any]

    def folder(self, workspace: Workspace) -> Folder[Summary]:
        return replace(workspace.folder(self.kind, self.revision, **as_data(self)), summary_type=self.summary_type)


def as_data(value: Any) -> Any:
    """What a fingerprint takes of a value. Anything with a `checksum` is known by that."""
    if hasattr(value, "checksum"):
        return value.checksum
    if isinstance(value, Strict):
        return value.model_dump()
    if is_dataclass(value):
        data: dict[str, Any] = {}
        for declared in fields(value):
            marks, given = getattr(declared.type, "__metadata__", ()), getattr(value, declared.name)
            if IGNORED not in marks:
                data |= as_data(given) if INLINE in marks else {declared.name: as_data(given)}
        return data
    if isinstance(value, Mapping):
        return {key: as_data(each) for key, each in value.items()}
    return [as_data(each) for each in value] if isinstance(value, list | tuple) else value


def trained_on_file(run_id: str) -> str:
    return f"trained_on/{run_id}.txt"


@cache
def _adapter(summary_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(summary_type)


def _files_at(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(file for file in path.rglob("*") if file.is_file())


def _to_json(content: object) -> bytes:
    return (json.dumps(content, indent=2) + "\n").encode()
