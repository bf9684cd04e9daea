"""Lines and records from a file of any size, one at a time. The `Source` holds only the file's head."""

import io
import json
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, TypeVar

from rerankner._errors import InputError, quote
from rerankner.corpus.reading.source import HEAD_BYTES, Notes, Source

_T = TypeVar("_T")

_LONGEST_FIRST_LINE = 64 << 20


def in_groups(items: Iterable[_T], size: Callable[[_T], int], enough: int) -> Iterator[list[_T]]:
    """Runs of items, each ending with the one that brings their sizes to `enough`."""
    group, total = [], 0
    for item in items:
        group.append(item)
        if (total := total + size(item)) >= enough:
            yield group
            group, total = [], 0
    if group:
        yield group


def peek(name: str, file: IO[bytes], notes: Notes, encoding: str | None = None) -> tuple[Source, IO[bytes]]:
    """A file's head, which ends with a whole line, and the file from its start, even if it is a pipe."""
    head = Source(name, file.read(HEAD_BYTES) + file.readline(_LONGEST_FIRST_LINE), notes, encoding=encoding)
    if not file.seekable():
        return head, io.BufferedReader(_Rewound(head.data, file))
    file.seek(0)
    return head, file


class _Rewound(io.RawIOBase):
    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def text_lines(source: Source, file: IO[bytes]) -> Iterator[str]:
    """With their ends. They are decoded a block at a time, since the head may be all ASCII and show no encoding."""
    if (encoding := source.marked_encoding or source.encoding) and source.marked_encoding != "utf_8":
        try:
            yield from io.TextIOWrapper(file, encoding, newline="")
        except UnicodeError:
            raise InputError(
                f"{source.name} is not valid {encoding.replace('_', '-').upper()}. Save it as UTF-8."
            ) from None
        return
    notes = source.notes
    while block := file.read(HEAD_BYTES) + file.readline():
        try:
            yield from Source(source.name, block, notes).lines_with_ends()
        except InputError:
            if not source.notes.set_aside:
                raise
            yield from (_alone(Source(source.name, line, notes)) for line in block.splitlines(keepends=True))
        notes = notes if block.isascii() else Notes()  # a file counts once


class _NotText(str):
    """A line of bytes that are not text, with escapes for them."""


def _alone(line: Source) -> str:
    try:
        return line.text
    except InputError:
        return _NotText(line.data.decode(errors="backslashreplace"))


def check_text(source: Source, number: int, *lines: str) -> None:
    """`text_lines` leaves this to the reader of a record, where bad ones are set aside."""
    if any(isinstance(line, _NotText) for line in lines):
        raise source.error(number, "it holds NUL bytes, or others that are not text.")


def json_record(source: Source, number: int, line: str) -> dict[str, Any]:
    check_text(source, number, line)
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        advice = " For plain text, add --lines or --format text." * (not line.lstrip().startswith("{"))
        raise source.error(number, f"not valid JSON: {error.msg} (column {error.pos + 1}).{advice}") from None
    except (RecursionError, ValueError):
        raise source.error(number, "the JSON is nested too deeply, or holds too long a number.") from None
    if not isinstance(record, dict):
        raise source.error(number, f"expected an object, but found {quote(record)}.")
    return record
