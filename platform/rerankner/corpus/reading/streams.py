"""Lines and records from a file of any size, one at a time. The `Source` holds only the file's head."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, NamedTuple, TypeVar

from rerankner._errors import InputError, quote
from rerankner.corpus.formats.spreadsheet import DELIMITERS, TITLE_ROWS
from rerankner.corpus.reading.files import MAX_BYTES
from rerankner.corpus.reading.records import Record
from rerankner.corpus.reading.source import HEAD_BYTES, NOT_UTF8, Notes, Source, Where

_T = TypeVar("_T")

_LONGEST_FIRST_LINE = 64 << 20
_UNDECODED = re.compile("[\udc80-\udcff]")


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


def peek(name: str, file: IO[bytes], notes: Notes) -> tuple[Source, IO[bytes]]:
    """A file's head, which ends with a whole line, and the file from its start, even if it is a pipe."""
    head = Source(name, file.read(HEAD_BYTES) + file.readline(_LONGEST_FIRST_LINE), notes)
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
    """With their ends. They are decoded as `Source.text` would decode the whole."""
    is_utf8 = source.encoding.startswith("utf-8")
    lines = io.TextIOWrapper(file, source.encoding, "surrogateescape" if is_utf8 else "strict", newline="")
    number, well_formed, first_bad = 0, source.encoding != "utf-8", None
    try:
        for number, line in enumerate(lines, start=1):
            if "\0" in line and source.encoding == "utf-8":
                raise source.binary_error()
            if is_utf8 and not line.isascii():
                well_formed = well_formed or not _UNDECODED.sub("", line).isascii()
                if byte := _UNDECODED.search(line):
                    if first_bad is None:
                        first_bad = source.byte_error(number, ord(byte[0]) & 0xFF)
                        source.notes.add(NOT_UTF8, source.name)
                    line = line.encode(errors="surrogateescape").decode("cp1252")
                if first_bad and well_formed:
                    raise first_bad
            yield line
    except UnicodeDecodeError as error:
        raise first_bad or source.byte_error(f"after line {number}", error.object[error.start]) from None


def json_records(source: Source, lines: Iterator[str]) -> Iterator[tuple[Where, Record]]:
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            advice = " For plain text, add --lines or --format text." * (not line.lstrip().startswith("{"))
            raise source.error(number, f"not valid JSON: {error.msg} (column {error.pos + 1}).{advice}") from None
        except (RecursionError, ValueError):
            raise source.error(number, "the JSON is nested too deeply, or holds too long a number.") from None
        if not isinstance(record, dict):
            raise source.error(number, f"expected an object, but found {quote(record)}.")
        yield number, record


class Heading(NamedTuple):
    """A table's row of column names."""

    line: str
    delimiter: str
    columns: list[str]
    text_column: str


def find_heading(source: Source, text_column: str) -> Heading | None:
    """The first row that names the column, in any letter case."""
    # A table of one column shows no delimiter, and its texts may hold the ones that its suffix does not promise.
    delimiters = "\t" + DELIMITERS if source.file_name.lower().endswith(".tsv") else DELIMITERS
    for line in source.head_lines[:TITLE_ROWS]:
        for delimiter in delimiters:
            try:
                columns = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])]
            except csv.Error:
                continue
            if alike := [column for column in columns if column.casefold() == text_column.casefold()]:
                return Heading(line.strip(), delimiter, columns, text_column if text_column in alike else alike[0])
    return None


def table_records(source: Source, lines: Iterator[str], heading: Heading) -> Iterator[tuple[Where, Record]]:
    """A cell is always text, `NA` and `007` included."""
    above = 0
    for above, line in enumerate(lines, start=1):
        if line.strip() == heading.line:
            break
        source.note(above, "Rows above the headings, passed over", bool(line.strip()))
    # Spreadsheets pad rows with columns that have no name.
    columns = [name or f"column {index}" for index, name in enumerate(heading.columns, start=1)]
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise source.error(above, f"two columns are called {quote(repeated[0])}. Rename one.")

    csv.field_size_limit(MAX_BYTES)
    reader = csv.reader(lines, delimiter=heading.delimiter, strict=True)
    number = above + 1
    try:
        for row in reader:
            if len(row) >= len(columns) and not any(row[len(columns) :]):
                cells = zip(heading.columns, columns, row, strict=False)
                yield number, {name: cell for given, name, cell in cells if given or cell}
            elif "".join(row).strip():
                raise _not_csv(source, number, f"expected {len(columns)} cells, but found {len(row)}")
            number = above + reader.line_num + 1
    except csv.Error as error:
        raise _not_csv(source, number, str(error)) from None


def _not_csv(source: Source, line: int, problem: str) -> InputError:
    return source.error(
        line, f'{problem}. A cell that holds a delimiter, a line break or a " goes in quotes, with each " doubled.'
    )
