"""Keeps a spreadsheet from running a cell as a formula, in a way that our readers can undo."""

import re
from collections.abc import Iterator

from rerankner.corpus.reading.source import Source

SPREADSHEET_SUFFIXES = (".tsv", ".tab", ".csv", ".xls", ".xlsx", ".ods")

_NOTICE = "# rerankner: an apostrophe was put before each cell that looks like a formula and is not part of it"
_CELL = r"(?<![^\n\t,;])"  # a spreadsheet may also part the cells at commas or semicolons
_FORMULA = r"""['" ]*+(?:[=@]|[+-][^\n])"""  # a lone + or - is harmless
_LONE_SIGN = r"""(?![" ]*+[+-]\t)"""  # where a tab ends a cell, as it does not in a file named .csv
_ESCAPE = re.compile(rf"{_CELL}'(?={_FORMULA})")
_IN_A_CELL = re.compile(r"""^(?=['"\s]*+(?:[=@]|[+-].))|(?<=[\r\n\t;])(?=['" ]*+(?:[=@]|[+-].))""", re.DOTALL)


def without_formulas(table: str, suffix: str) -> str:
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
