"""Tables as an Excel workbook, in which text stays text."""

import logging
import re
import tempfile
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import get_column_letter

from rerankner.corpus.reading.source import Notes
from rerankner.predict.bulk.tables import Table, as_cell, chunks_of

MAX_ROWS = 1_048_576  # of a sheet, with its headings
MAX_LENGTH = 32_767  # of a cell, in UTF-16 units
_EXACT = 10**15  # Excel rounds a number of more digits
_MEASURED_ROWS, _WIDEST, _MARGIN = 100, 80, 2  # for the columns' widths, in characters
# What XML cannot hold or would change is spelt _x000C_, and so is an underscore that seems to start such an escape.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_CUT = f"Cells over Excel's limit of {MAX_LENGTH:,} characters, cut short with … (CSV and Parquet hold them whole)"

_log = logging.getLogger(__name__)


def as_excel(tables: Mapping[str, Table]) -> Iterator[bytes]:
    """The keys are the sheets' titles."""
    book, notes = Workbook(write_only=True), Notes()
    for title, table in tables.items():
        _add_sheets(book, title, table, notes)
    for warning in notes.warnings():
        _log.warning("%s", warning)
    with tempfile.TemporaryFile() as file:
        book.save(file)
        yield from chunks_of(file)


def _add_sheets(book: Any, title: str, table: Table, notes: Notes) -> None:
    first = [*islice(table.rows, _MEASURED_ROWS)]
    widths = [max(map(_width, column)) for column in zip(table.types, *first, strict=True)]

    def append(sheet: Any, number: int, row: list[Any]) -> None:
        sheet.append([_cell(sheet, value, notes, f"{sheet.title}, row {number}") for value in row])

    def new_sheet(name: str) -> Any:
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        for column, width in enumerate(widths, start=1):
            sheet.column_dimensions[get_column_letter(column)].width = width
        append(sheet, 1, [*table.types])
        return sheet

    sheet, sheets, filled = new_sheet(title), 1, 1
    for row in chain(first, table.rows):
        if filled == MAX_ROWS:
            sheet, filled = new_sheet(f"{title} {(sheets := sheets + 1)}"), 1
            notes.add(f"Further sheets, since one holds only {MAX_ROWS:,} rows", sheet.title)
        append(sheet, filled := filled + 1, row)


def _width(value: object) -> int:
    """Excel rounds a number to fit its column."""
    return min(_WIDEST, 0 if value is None or type(value) is float else len(str(value))) + _MARGIN


def _cell(sheet: Any, value: Any, notes: Notes, place: str) -> Any:
    if value is None or type(value) in (bool, float) or (type(value) is int and abs(value) < _EXACT):
        return value
    text = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", as_cell(value))
    if len(units := text.encode("utf-16-le")) > 2 * MAX_LENGTH:
        notes.add(_CUT, place)
        text = units[: 2 * (MAX_LENGTH - 1)].decode("utf-16-le", "ignore") + "…"
    if not text.startswith(tuple("=+-@#")):
        return text
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # openpyxl takes it for a formula or an error
    cell.quotePrefix = True  # and so would Excel, once somebody had edited it
    return cell
