"""A file that is read a little at a time, though it may be a pipe or gzipped."""

import gzip
import io
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import IO, Any

from rerankner._errors import InputError
from rerankner.corpus.reading.columnar import is_parquet
from rerankner.corpus.reading.files import read_whole
from rerankner.corpus.reading.source import HEAD_BYTES, KEEP_BYTES, NOT_UTF8, Notes, Source, decode

_LONGEST_FIRST_LINE = 64 << 20
_GZIP = b"\x1f\x8b\x08"


def peek(name: str, file: IO[bytes], notes: Notes, encoding: str | None = None) -> tuple[Source, IO[bytes]]:
    """A file's head, which ends with a whole line, and the file from its start, both unpacked."""
    data, file = _head(file)
    if is_packed := data.startswith(_GZIP):
        data, file = _head(io.BufferedReader(_Unpacked(name, file)))
    head = Source(name, data, notes, encoding=encoding)
    if is_parquet(head) and not file.seekable():  # its index is at its end
        file = io.BytesIO(read_whole(file, name) if is_packed else file.read())
    return head, file


def _head(file: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    data = file.read(HEAD_BYTES) + file.readline(_LONGEST_FIRST_LINE)
    if not file.seekable():
        return data, io.BufferedReader(_Rewound(data, file))
    file.seek(0)
    return data, file


class _Rewound(io.RawIOBase):
    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class _Unpacked(io.RawIOBase):
    """It cannot seek, since to find its size would be to unpack it all."""

    def __init__(self, name: str, packed: IO[bytes]) -> None:
        self._name, self._file = name, gzip.GzipFile(fileobj=packed, mode="rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._file.readinto(buffer)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{self._name} is a damaged gzip file: {error}.") from None


def text_lines(source: Source, file: IO[bytes]) -> Iterator[str]:
    """With their ends. The reader of a record calls `Source.check_text`, so that a bad one can be set aside."""
    if source.known_encoding:
        yield from io.TextIOWrapper(file, source.known_encoding, KEEP_BYTES, newline="")
        return
    before, is_noted = 0, False
    # A block at a time, since the head may be all ASCII and show no encoding.
    while block := file.read(HEAD_BYTES) + file.readline():
        text, stray = decode(block if before else block.removeprefix(BOM_UTF8))
        if stray and not is_noted:
            source.note(before + stray, NOT_UTF8)
            is_noted = True
        yield from (lines := io.StringIO(text, newline="").readlines())
        before += len(lines)
