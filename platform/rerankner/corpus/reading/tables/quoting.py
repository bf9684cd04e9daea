"""A table's lines as rows, such that a stray quotation mark costs no row but its own."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

MAX_ROW = 16_000_000  # characters in a row of several lines. An open quotation mark is followed no further

_NUMBERED = re.compile(r"(\D*+)([0-9]{1,18})(\D*+)")
_UNCLOSED = "a quotation mark opens a cell, and is not closed in its row"


class Row(NamedTuple):
    lines: Sequence[str]
    cells: list[str]
    problem: str | None = None


class Layout(NamedTuple):
    delimiter: str
    width: int
    is_spaced: bool = False  # with a space after each delimiter
    may_be_short: bool = False


def rows(lines: Iterator[str], layout: Layout) -> Iterator[Row]:
    """Every line is in exactly one of them."""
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


def _row(first: str, rest: Iterator[str], layout: Layout) -> Row:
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
        return Row(taken, [], _UNCLOSED if "end of data" in str(error) else "a cell goes on after its closing quote")
    if any(cells[layout.width :]) or (len(cells) < layout.width and not layout.may_be_short and "".join(cells).strip()):
        return Row(taken, cells, f"expected {layout.width} cells, but found {len(cells)}")
    return Row(taken, cells)


def _unquoted(row: Row, layout: Layout) -> Row:
    """Most programs write TSV with no quoting, and a quotation mark is then part of its cell."""
    if row.problem and layout.delimiter == "\t" and len(row.lines) == 1:
        cells = row.lines[0].rstrip("\r\n").split("\t")
        if len(cells) >= layout.width and not any(cells[layout.width :]):
            return Row(row.lines, cells)
    return row


def _has_swallowed_rows(row: Row, layout: Layout) -> bool:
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
