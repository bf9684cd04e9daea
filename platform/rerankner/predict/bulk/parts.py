"""The input in parts, and the answers for finished parts, which are kept until the output is whole."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from rerankner._checksums import fingerprint
from rerankner._errors import InputError, trying_to
from rerankner._files import user_path
from rerankner.backends import s3
from rerankner.corpus.document import Document, Mention, Reading, Relation
from rerankner.corpus.reading.limits import in_groups

_CHARACTERS_A_PART, _CHARACTERS_A_DOCUMENT = 100_000, 40
_Answer = tuple[tuple[Mention, ...] | None, tuple[Relation, ...] | None, tuple[Reading, ...] | None]
_ANSWERS = TypeAdapter(list[_Answer])


@dataclass(frozen=True)
class Part:
    """Parts depend on the input alone. So a sentence has the same batch mates, whoever predicts it and when."""

    documents: list[Document]
    is_restored: bool = False  # with the answers of an earlier run

    @property
    def size(self) -> int:
        return sum(map(_size, self.documents))


def in_parts(documents: Iterable[Document]) -> Iterator[Part]:
    return map(Part, in_groups(documents, _size, _CHARACTERS_A_PART))


def _size(document: Document) -> int:
    return len(document.text) + _CHARACTERS_A_DOCUMENT


@dataclass(frozen=True)
class Checkpoint:
    """A part's file is named by all that its answers depend on, so a changed input or model never gets stale ones."""

    folder: Path
    purpose: str  # what a message says could not be done
    recipe: str = ""  # a fingerprint of the model and the options

    def restored(self, part: Part) -> Part:
        with suppress(OSError, ValueError):  # it is not there, or a kill has cut it short
            answers = zip(part.documents, _ANSWERS.validate_json(self._file(part).read_bytes()), strict=True)
            documents = [
                replace(document, mentions=mentions, relations=relations, readings=readings)
                for document, (mentions, relations, readings) in answers
            ]
            return Part(documents, is_restored=True)
        return part

    def save(self, part: Part) -> None:
        answers = [(document.mentions, document.relations, document.readings) for document in part.documents]
        with trying_to(self.purpose):
            self._file(part).write_bytes(_ANSWERS.dump_json(answers))

    def _file(self, part: Part) -> Path:
        return self.folder / fingerprint([self.recipe, [(d.text, d.tokens, d.sentences) for d in part.documents]])


@contextmanager
def checkpoint_for(output: str) -> Iterator[Checkpoint | None]:
    """Its folder outlasts the block only if that fails with some work done. A pipe or a device has none."""
    if s3.is_s3(output):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rerankner" / fingerprint(output)
        purpose = f"write in {folder}"
    elif not (path := user_path(output)).parent.is_dir() or (path.exists() and not path.is_file()):
        yield None
        return
    else:
        path = path.resolve()
        folder = path.with_name(f".{path.name[:60]}.partial")
        purpose = f"write {output}"
    with trying_to(purpose):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        try:
            (lock := FileLock(folder / ".lock")).acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another run is writing {output}.") from None
    is_whole = False
    try:
        for draft in folder.glob(".draft-*"):  # of a run that was killed
            shutil.rmtree(draft)
        yield Checkpoint(folder, purpose)
        is_whole = True
    finally:
        is_spent = is_whole or not any(file.stat().st_size for file in folder.glob("[!.]*"))
        if is_spent:
            for file in folder.glob("[!.]*"):
                file.unlink()
        lock.release()
        if is_spent:  # only now, since Windows deletes no file that is open
            with suppress(OSError):
                (folder / ".lock").unlink(missing_ok=True)
                folder.rmdir()
