"""Local files: the paths that users give, and writing so that nothing of theirs is lost or exposed."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rerankner._errors import InputError, quote, trying_to


def user_path(given: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Every path from a user comes through here, so that pathlib later raises nothing odd."""
    text = os.fspath(given)
    with trying_to(f"use the path {text if len(text) < 300 else quote(text)}"):
        try:
            # A file may really be called ~$notes.csv.
            path = Path(text) if os.path.lexists(text) else Path(text).expanduser()
            with suppress(FileNotFoundError, NotADirectoryError):
                if not (sys.platform == "win32" and {"*", "?"} & {*text}):  # there, a glob is an invalid name
                    path.stat()
        except RuntimeError:
            raise InputError(f"Cannot use the path {quote(text)}: it starts with ~ and the name of no user.") from None
        except ValueError:
            raise InputError(f"Cannot use the path {quote(text)}: it holds a character that no path can.") from None
    return path


def output_path(given: str | os.PathLike[str], *suffixes: str) -> Path:
    """For a file that is written after long work, and had better be refused before it."""
    if (path := user_path(given)).is_dir() or not path.absolute().parent.is_dir():
        raise InputError(f"The output has to be a file in a folder that exists, but is {given}.")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"The output is {given}, but its name has to end in {' or '.join(suffixes)}.")
    return path


@contextmanager
def replacing(path: Path, drafts: Path | None = None) -> Iterator[Path]:
    """Yields a draft that becomes the file or folder in one step, so that nobody ever reads half of it.

    As with a write in place, a symbolic link is followed and the permissions stay. A pipe or a device is its own draft.
    Any other lies beside the target, or in `drafts`, which has to be on the same disk.
    """
    with ExitStack() as stack:
        with trying_to(f"write {path}"):
            is_special = path.exists() and not (path.is_file() or path.is_dir())
            target = draft = path if is_special else Path(os.path.realpath(path))
            if not is_special:
                draft = Path(
                    stack.enter_context(tempfile.TemporaryDirectory(dir=drafts or target.parent, prefix=".draft-"))
                )
                draft /= target.name
        yield draft
        with trying_to(f"write {path}"):
            if not is_special:
                if target.exists():
                    _keep_permissions(target, draft)
                if sys.platform == "win32" and target.is_dir():  # which cannot be replaced there, even when empty
                    target.rmdir()
                draft.replace(target)


def _keep_permissions(old: Path, new: Path) -> None:
    before = old.stat()
    if hasattr(os, "chown"):  # Windows has none
        for owner in (-1, before.st_uid):  # a member of the group can keep that, and only root the owner
            with suppress(OSError):
                os.chown(new, owner, before.st_gid)
    with suppress(PermissionError):  # a file system that has no permissions
        shutil.copystat(old, new)  # with any access control list
        os.utime(new)
        if new.stat().st_gid != before.st_gid:
            new.chmod(stat.S_IMODE(before.st_mode) & ~stat.S_IRWXG)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as draft, trying_to(f"write {path}"):
        draft.write_bytes(content)


def visible_files(folder: Path) -> list[Path]:
    """At any depth, relative to the folder, without such as .git and .DS_Store."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(name for name in names if not any(part.startswith(".") for part in name.parts))


def copy_folder(source: Path, target: Path) -> None:
    """The copies get the permissions of any new file."""
    for name in visible_files(source):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)


def link_folder(source: Path, target: Path) -> None:
    """Copies a folder as hard links where the file system has them, since weights are large."""
    shutil.rmtree(target, ignore_errors=True)
    for name in visible_files(source):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            (target / name).hardlink_to((source / name).resolve())
        except OSError:
            shutil.copyfile(source / name, target / name)


def read_folder(folder: Path) -> dict[Path, bytes]:
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@contextmanager
def temporary_copy(files: Mapping[Path, bytes]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        yield Path(folder)
