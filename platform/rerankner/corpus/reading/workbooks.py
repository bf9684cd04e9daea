"""Excel workbooks. Each sheet becomes a CSV file, for whichever format reads a table of its shape."""

import csv
import io
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, time, timedelta
from typing import Any
from zipfile import BadZipFile, ZipFile

from rerankner._errors import InputError, suggest
from rerankner.corpus.reading import limits
from rerankner.corpus.reading.source import Source

SIGNATURE = b"PK\x03\x04"  # of any zip file

# openpyxl has no error of its own for a file that is not as it expects.
_DAMAGED = (BadZipFile, zlib.error, OSError, EOFError, RuntimeError, SyntaxError, LookupError, TypeError, ValueError)


def is_workbook(source: Source) -> bool:
    return source.data.startswith(SIGNATURE) and b"xl/workbook.xml" in source.data


def count_items(source: Source) -> int:
    """Its XML tags, of which a cell has about four."""
    count = 0
    with _reading(source), ZipFile(io.BytesIO(source.data)) as archive:
        limits.check_bytes(f"{source.name}, unpacked,", sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as file:
                while count <= limits.MAX_ITEMS and (block := file.read(1 << 20)):
                    count += block.count(b"<")
    return count


def sheets(source: Source, wanted: str = "") -> list[Source]:
    """Those that are not empty, or the one that is named."""
    import openpyxl

    with _reading(source), warnings.catch_warnings(action="ignore"):  # of styles and extensions that it lacks
        book = openpyxl.load_workbook(io.BytesIO(source.data), read_only=True, data_only=True)
        if wanted and wanted not in book.sheetnames:
            raise InputError(f"There is no sheet {wanted!r} in {source.name}. {suggest(wanted, book.sheetnames)}")
        found = [_as_csv(source, sheet) for sheet in book.worksheets if wanted in ("", sheet.title)]
    return [sheet for sheet in found if sheet.data.strip(b'\n,"')]


def checked_sheets(source: Source, wanted: str = "") -> list[Source]:
    """Of a workbook that is read on its own, within the limits."""
    limits.check_items(source.name, [count_items(source)])
    return sheets(replace(source, count_characters=limits.allowance(source.name)), wanted)


def _as_csv(workbook: Source, sheet: Any) -> Source:
    source = replace(workbook, name=f"{workbook.name} [{sheet.title}]", encoding="utf-8")
    sheet.reset_dimensions()  # which programs often state wrongly
    rows, cells = [], 0
    for number, row in enumerate(sheet.iter_rows(), start=1):
        limits.check_items(source.name, [cells := cells + len(row) + 1])  # a cell far away stands for all before it
        rows.append([*_texts(source, number, row)])
        source.count_characters(sum(map(len, rows[-1])))  # a text that recurs is stored once
    width = max(map(len, rows), default=0)
    limits.check_items(source.name, [width * len(rows)])
    csv.writer(table := io.StringIO(), lineterminator="\n").writerows(row + [""] * (width - len(row)) for row in rows)
    return replace(source, data=table.getvalue().encode())


def _texts(source: Source, number: int, row: Sequence[Any]) -> Iterator[str]:
    from openpyxl.utils.escape import unescape

    last = max((index for index, cell in enumerate(row) if cell.value is not None), default=-1)
    for cell in row[: last + 1]:
        if cell.data_type == "e" or isinstance(cell.value, bool | date | time | timedelta):
            source.note(number, "Cells that Excel holds as dates, truth values or errors, whose own text is lost")
        value = int(cell.value) if isinstance(cell.value, float) and cell.value.is_integer() else cell.value
        yield "" if value is None else unescape(str(value))


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    try:
        yield
    except _DAMAGED as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"{source.name} is not a valid Excel workbook: {cause}.") from None
