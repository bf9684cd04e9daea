"""CSV and TSV: which row holds the headings, what parts its cells, and the records under it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from rerankner._errors import InputError, quote
from rerankner.corpus.reading.source import Source, first_lines
from rerankner.corpus.reading.tables.quoting import Layout, rows

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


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
    return next(filter(fits, _candidates(tuple(_head(source)[:_TITLE_ROWS]), is_tsv)), None)


def first_rows(source: Source, heading: Heading) -> list[list[str]]:
    """Those under the heading that are in the file's head, however badly they are quoted."""
    with suppress(csv.Error):
        found = csv.reader(_head(source)[heading.line :], delimiter=heading.delimiter, skipinitialspace=True)
        return [[*map(str.strip, row)] for row in found if any(row)]
    return []


def _head(source: Source) -> Sequence[str]:
    return first_lines(source.start, False)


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
        source.note(number, "Rows above the headings, passed over", bool(line.strip()))
    top = next(lines)
    source.check_text(heading.line, top)
    is_spaced = top.count(f"{heading.delimiter} ") == top.count(heading.delimiter) > 0
    # Spreadsheets pad rows with columns that have no name.
    columns = [name or f"column {index}" for index, name in enumerate(heading.names, start=1)]
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise source.error(heading.line, f"two columns are called {quote(repeated[0])}. Rename one.")

    number = heading.line + 1
    for written, row, problem in rows(lines, Layout(heading.delimiter, len(columns), is_spaced, loosely)):
        with source.record(number, text := "".join(written)):
            source.check_text(number, text)
            if problem:
                raise _not_csv(source, number, problem)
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


def _not_csv(source: Source, line: int, problem: str) -> InputError:
    return source.error(
        line, f'{problem}. A cell that holds a delimiter, a line break or a " goes in quotes, with each " doubled.'
    )
