"""Where input lies: on disk, in a pipe or on S3."""

import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from rerankner._errors import InputError
from rerankner._files import user_path
from rerankner.backends import s3
from rerankner.corpus.checks import note_garbled
from rerankner.corpus.document import Document
from rerankner.corpus.formats.jsonl import to_record
from rerankner.corpus.reading.files import open_file
from rerankner.corpus.reading.inputs import read_input, with_id_from
from rerankner.corpus.reading.source import Notes, Source

_log = logging.getLogger(__name__)


def read(
    location: str | os.PathLike[str],
    *,
    format: str | None = None,
    text_field: str = "text",
    encoding: str | None = None,
    id_field: str | None = None,
) -> Iterator[Document]:
    """The documents that `rerankner predict` would find there, one at a time, with any annotations that they have."""
    return Input(os.fspath(location), format, text_field, encoding, id_field, keeps_mentions=True).read()


@dataclass(frozen=True)
class Input:
    location: str | None  # None for standard input
    format: str | None = None
    text_field: str = "text"
    encoding: str | None = None
    id_field: str | None = None
    keeps_mentions: bool = False
    skips_bad_records: bool = False
    stands_for: str | None = None  # the user's name for it, where the location is ours

    @property
    def is_pipe(self) -> bool:
        return self.location is None or ("://" not in self.location and user_path(self.location).is_fifo())

    def read(self) -> Generator[Document, None, None]:
        """Warns of what was odd, once it has reached the end or is stopped."""
        notes = Notes((lambda record: None) if self.skips_bad_records else None)
        with on_disk(self) if s3.is_s3(self.location or "") else nullcontext(self) as local:
            try:
                yield from local.documents(notes)
            finally:
                for warning in notes.warnings():
                    _log.warning(local.as_named(warning))

    def documents(self, notes: Notes) -> Iterator[Document]:
        try:
            for document in read_input(
                self.location,
                notes,
                format=self.format,
                text_field=self.text_field,
                encoding=self.encoding,
                keeps_mentions=self.keeps_mentions,
            ):
                note_garbled(document, name := self.location or "standard input", notes)
                if self.id_field is None:
                    yield document
                    continue
                with Source(name, b"", notes).record(None, to_record(document)):
                    yield with_id_from(self.id_field, document)
        except InputError as error:
            raise InputError(self.as_named(str(error))) from None

    def as_named(self, message: str) -> str:
        return message.replace(self.location, self.stands_for) if self.location and self.stands_for else message


@contextmanager
def on_disk(input: Input) -> Iterator[Input]:
    """The input at a path that another process of this machine can read, more than once."""
    location = input.location
    if location is not None and s3.is_s3(location):
        address, mark, inner = location.partition("::")
        with s3.downloaded(address) as copy:
            yield replace(input, location=f"{copy.as_posix()}{mark}{inner}", stands_for=location.rstrip("/"))
    elif location is None and sys.stdin.isatty():
        yield input
    elif location is None or input.is_pipe:
        with tempfile.TemporaryDirectory() as scratch:
            with (copy := Path(scratch) / "input").open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer if location is None else open_file(user_path(location)), file)
            yield replace(input, location=copy.as_posix(), stands_for=location or "standard input")
    else:
        yield (
            input
            if "://" in location
            else replace(input, location=(Path.cwd() / user_path(location)).as_posix(), stands_for=location)
        )
