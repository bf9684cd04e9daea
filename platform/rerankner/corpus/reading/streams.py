"""Lines and records from a file of any size, one at a time. The `Source` holds only the file's head."""

import io
import json
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, TypeVar

from rerankner._errors import quote
from rerankner.corpus.reading import decoding
from rerankner.corpus.reading.source import HEAD_BYTES, NOT_UTF8, Notes, Source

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
    """With their ends. The reader of a record calls `Source.check_text`, so that a bad one can be set aside."""
    if source.known_encoding:
        yield from io.TextIOWrapper(file, source.known_encoding, decoding.KEEP_BYTES, newline="")
        return
    before, is_noted = 0, False
    # A block at a time, since the head may be all ASCII and show no encoding.
    while block := file.read(HEAD_BYTES) + file.readline():
        text, stray = decoding.decode(block if before else block.removeprefix(BOM_UTF8))
        if stray and not is_noted:
            source.note(before + stray, NOT_UTF8)
            is_noted = True
        yield from (lines := io.StringIO(text, newline="").readlines())
        before += len(lines)


def json_record(source: Source, number: int, line: str) -> dict[str, Any]:
    source.check_text(number, line)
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
