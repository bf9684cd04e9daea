"""Checksums of files, and the list of them that a model folder carries."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from rerankner._files import visible_files

LIST = "SHA256SUMS"  # as `sha256sum --check` reads it


def fingerprint(value: object) -> str:
    """A digest of JSON data, short enough for MLflow to take as a dataset's."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums_in(folder: Path) -> dict[str, str]:
    return {name.as_posix(): checksum_of(folder / name) for name in visible_files(folder)}


def combined(checksums: Mapping[str, str]) -> str:
    """One for a folder. Its list adds nothing, so a model that was stored without one is still the same model."""
    return fingerprint({name: checksum for name, checksum in checksums.items() if name != LIST})


def write_list(folder: Path, but: str) -> None:
    (folder / LIST).unlink(missing_ok=True)  # it may be a hard link
    lines = (f"{checksum}  {name}\n" for name, checksum in checksums_in(folder).items() if name != but)
    (folder / LIST).write_text("".join(lines), encoding="utf-8")


def first_damaged(folder: Path, needed: str) -> str | None:
    """A file that is not as the folder's list has it, if there is a list. One that lacks `needed` is damaged itself."""
    if not (folder / LIST).exists():
        return None
    lines = (folder / LIST).read_text(encoding="utf-8", errors="replace").splitlines()
    listed = {name: checksum for checksum, _, name in (line.partition("  ") for line in lines)}
    if needed not in listed:
        return LIST
    there = {name.as_posix() for name in visible_files(folder)}
    return next((name for name in listed if name not in there or checksum_of(folder / name) != listed[name]), None)


def draw(key: object) -> float:
    """A number from 0 to 1 that looks random and depends on the key alone."""
    return int.from_bytes(hashlib.sha256(json.dumps(key, sort_keys=True, default=str).encode()).digest()[:6]) / 2**48
