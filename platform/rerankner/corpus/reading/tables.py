"""CSV and TSV: the row of headings, the delimiter, the records, quotation marks, and cells that look like formulas."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from rerankner._errors import quote
from rerankner.corpus.reading.source import Source, first_lines

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20
_HOW_TO_QUOTE = 'A cell that holds a delimiter, a line break or a " goes in quotes, with each " doubled.'
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')

MAX_ROW = 16_000_000  # characters in a row of several lines. An open quotation mark is followed no further

_NUMBERED = re.compile(r"(\D*+)([0-9]{1,18})(\D*+)")
_UNCLOSED = "a quotation mark opens a cell, and is not closed in its row"

SPREADSHEET_SUFFIXES = (".tsv", ".tab", ".csv", ".xls", ".xlsx", ".ods")

_NOTICE = "# rerankner: an apostrophe was put before each cell that looks like a formula and is not part of it"
_CELL = r"(?<![^\n\t,;])"  # a spreadsheet may also part the cells at commas or semicolons
_FORMULA = r"""['" ]*+(?:[=@]|[+-][^\n])"""  # a lone + or - is harmless
_LONE_SIGN = r"""(?![" ]*+[+-]\t)"""  # where a tab ends a cell, as it does not in a file named .csv
_ESCAPE = re.compile(rf"{_CELL}'(?={_FORMULA})")
_IN_A_CELL = re.compile(r"""^(?=['"\s]*+(?:[=@]|[+-].))|(?<=[\r\n\t;])(?=['" ]*+(?:[=@]|[+-].))""", re.DOTALL)


class Heading(NamedTuple):
    """A table's row of column names."""

    line: int
    delimiter: str
    names: Sequence[str]
    plain_names: Sequence[str]  # in lower case, and only their letters and digits

    @classmethod
    def of(cls, names: Sequence[str], line: int = 0, delimiter: str = "") -> "Heading":
        return cls(line, delimiter, names, [re.sub(r"[\W_]", "", name.lower()) for name in names])

    def columns(self, pattern: re.Pattern[str]) -> list[int]:
        return [column for column, name in enumerate(self.plain_names) if pattern.fullmatch(name)]


def find_heading(source: Source, fits: Callable[[Heading], object]) -> Heading | None:
    """The first row that fits, with the first delimiter that makes it do so."""
    is_tsv = source.file_name.lower().endswith(".tsv")
    return next(filter(fits, _candidates(tuple(first_lines(source.start)[:_TITLE_ROWS]), is_tsv)), None)


def first_rows(source: Source, heading: Heading) -> list[list[str]]:
    """Those under the heading that are in the file's head, however badly they are quoted."""
    lines = first_lines(source.start)[heading.line :]
    with suppress(csv.Error):
        found = csv.reader(lines, delimiter=heading.delimiter, skipinitialspace=True)
        return [[*map(str.strip, row)] for row in found if any(row)]
    return []


@lru_cache(maxsize=1)  # several formats ask in turn
def _candidates(lines: tuple[str, ...], is_tsv: bool) -> list[Heading]:
    # A table of one column shows no delimiter, and its texts may hold the ones that its suffix does not promise.
    promised = "\t" if is_tsv else ","
    found = []
    for number, line in enumerate(lines, start=1):
        for delimiter in dict.fromkeys([promised, *(each for each in _DELIMITERS if each in line)]):
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                found.append(Heading.of([*map(str.strip, cells)], number, delimiter))
    return found


def table_records(
    source: Source, lines: Iterator[str], heading: Heading, *, loosely: bool = False
) -> Iterator[tuple[int, dict[str, str]]]:
    """A cell is always text, `NA` and `007` included.

    A row may have a space after each delimiter if the headings do. Read `loosely`, it may leave out its last cells.
    """
    for number, line in enumerate(islice(lines, heading.line - 1), start=1):
        if line.strip():
            source.note_once(number, "Rows above the headings, passed over")
    top = next(lines)
    source.check_text(heading.line, top)
    is_spaced = top.count(f"{heading.delimiter} ") == top.count(heading.delimiter) > 0
    # Spreadsheets pad rows with columns that have no name.
    columns = [name or f"column {index}" for index, name in enumerate(heading.names, start=1)]
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise source.error(heading.line, f"two columns are called {quote(repeated[0])}. Rename one.")

    number = heading.line + 1
    for written, row, problem in _rows(lines, _Layout(heading.delimiter, len(columns), is_spaced, loosely)):
        with source.record(number, text := "".join(written)):
            source.check_text(number, text)
            if problem:
                raise source.error(number, f"{problem}. {_HOW_TO_QUOTE}")
            if len(columns) == 1 and len(written) > 1:
                source.note(number, "Rows of several lines, which a stray quotation mark may have joined")
            row += [""] * (len(columns) - len(row)) * loosely
            if len(row) >= len(columns):  # or else it is a blank line
                cells = zip(heading.names, columns, row, strict=False)
                yield number, {name: cell for given, name, cell in cells if given or cell}
        number += len(written)


def corpus_records(source: Source, heading: Heading) -> Iterator[tuple[int, dict[str, str]]]:
    """Without empty rows, or the headings that files repeat when they are joined."""
    for line, record in table_records(source, source.lines_with_ends(), heading, loosely=True):
        if any(cell.strip() not in ("", name) for name, cell in record.items()):
            yield line, record


def tab_splitter(source: Source) -> Callable[[str], list[str]]:
    """For formats that part cells by tabs and quote none, but that a spreadsheet may have saved again with quotes."""
    is_raw = any(lone in source.data for lone in (b'\n"\t', b'\t"\t'))

    def split(line: str) -> list[str]:
        cells = line.rstrip().split("\t")
        if " " in line:
            cells = [cell.strip(" ") for cell in cells]
        if is_raw or '"' not in line:
            return cells
        quoted = [*map(_QUOTED.fullmatch, cells)]
        are_all = all(quoted)
        return [
            found[1].replace('""', '"') if found and (are_all or '"' in found[1] or "," in found[1]) else cell
            for cell, found in zip(cells, quoted, strict=True)
        ]

    return split


class _Row(NamedTuple):
    lines: Sequence[str]
    cells: list[str]
    problem: str | None = None


class _Layout(NamedTuple):
    delimiter: str
    width: int
    is_spaced: bool = False  # with a space after each delimiter
    may_be_short: bool = False


def _rows(lines: Iterator[str], layout: _Layout) -> Iterator[_Row]:
    """Every line is in exactly one of them, and a stray quotation mark costs no row but its own."""
    csv.field_size_limit(2**31 - 1)
    first = next(lines, None)
    while first is not None:
        row = _row(first, lines, layout)
        if len(row.lines) > 1 and _has_swallowed_rows(row, layout):
            # A cell that opens on one of these would end where this one did. The last line may open a sound one.
            *swallowed, first = row.lines
            yield from (_unquoted(_row(line, iter(()), layout), layout) for line in swallowed)
        else:
            yield _unquoted(row, layout)
            first = next(lines, None)


def _row(first: str, rest: Iterator[str], layout: _Layout) -> _Row:
    taken = [first]

    def lines() -> Iterator[str]:
        yield first
        size = 0
        while size < MAX_ROW and (line := next(rest, None)) is not None:
            taken.append(line)
            size += len(line)
            yield line

    try:
        cells = next(csv.reader(lines(), delimiter=layout.delimiter, strict=True, skipinitialspace=layout.is_spaced))
    except csv.Error as error:
        return _Row(taken, [], _UNCLOSED if "end of data" in str(error) else "a cell goes on after its closing quote")
    if any(cells[layout.width :]) or (len(cells) < layout.width and not layout.may_be_short and "".join(cells).strip()):
        return _Row(taken, cells, f"expected {layout.width} cells, but found {len(cells)}")
    return _Row(taken, cells)


def _unquoted(row: _Row, layout: _Layout) -> _Row:
    """Most programs write TSV with no quoting, and a quotation mark is then part of its cell."""
    if row.problem and layout.delimiter == "\t" and len(row.lines) == 1:
        cells = row.lines[0].rstrip("\r\n").split("\t")
        if len(cells) >= layout.width and not any(cells[layout.width :]):
            return _Row(row.lines, cells)
    return row


def _has_swallowed_rows(row: _Row, layout: _Layout) -> bool:
    """Two stray quotation marks can make one sound cell of the rows between them, which only their look gives away."""
    lines = [line.rstrip("\r\n").split(layout.delimiter) for line in row.lines if line.strip()]
    full = [cells for cells in lines if len(cells) >= layout.width]
    if row.problem:
        return row.problem == _UNCLOSED or any(len(cells) >= layout.width for cells in lines[1:])
    if layout.width == 1 or len(full) < 2 or 2 * len(full) <= len(lines):
        return False
    columns = [*zip(*full, strict=False), [cells[-1] for cells in full]]
    if any(map(_are_ids, columns)):
        return True
    is_even = all(len(cells) == layout.width for cells in lines)
    if layout.delimiter == "\t":
        return is_even
    return is_even and len(lines) > 2 and not any(cell.startswith(" ") for cells in lines for cell in cells[1:])


def _are_ids(cells: Sequence[str]) -> bool:
    """They count up, or are codes of one pattern."""
    ids = [cell.strip('" ') for cell in cells]
    numbered = [found for found in map(_NUMBERED.fullmatch, ids) if found]
    steps = sum(a.group(1, 3) == b.group(1, 3) and int(b[2]) == int(a[2]) + 1 for a, b in pairwise(numbered))
    patterns = {re.sub(r"[^\W_]", "0", id) if re.fullmatch(r"(?=.*[0-9])\S{4,64}", id) else None for id in ids}
    return 2 * steps >= len(ids) or (len(patterns) == 1 and None not in patterns)


def without_formulas(table: str, suffix: str) -> str:
    """Keeps a spreadsheet from running a cell as a formula, in a way that our readers can undo."""
    start = _CELL + _LONE_SIGN * (suffix != ".csv")
    if not re.search(rf"{start}(?!'){_FORMULA}", table):
        return table
    return f"{_NOTICE}\n" + re.sub(rf"{start}(?={_FORMULA})", "'", table)


def as_text(cell: str) -> str:
    """For a cell that is quoted if it holds a comma. It carries no notice, so this cannot be undone."""
    return _IN_A_CELL.sub("'", cell)


def table_lines(source: Source) -> Iterator[tuple[int, str]]:
    """As they were before `without_formulas`. In a file without its notice, an apostrophe is the author's."""
    if not source.head.startswith(_NOTICE):
        return source.lines()
    return ((number, _ESCAPE.sub("", line) if "'" in line else line) for number, line in source.lines())
