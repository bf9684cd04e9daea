"""A file as text, and the notes that a reader takes on it."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rerankner._errors import InputError

_LINE_END = re.compile(r"\r\n|\n|\r")
_SURROGATE = re.compile("[\ud800-\udfff]")
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16's, with which it begins
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


class Notes:
    """Oddities that did not stop the reading, counted by kind so that a thousand make one warning."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, kind: str, where: str) -> None:
        self._counts[kind] += 1
        self._first.setdefault(kind, where)

    def warnings(self) -> list[str]:
        return [f"{kind}: {count} (first: {self._first[kind]})" for kind, count in self._counts.items()]


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    notes: Notes = field(default_factory=Notes)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered from 1. Unlike `str.splitlines`, this leaves U+2028 and its kin inside their line."""
        lines = _LINE_END.split(self.text)
        return enumerate(lines if lines[-1] else lines[:-1], start=1)

    def error(self, where: int | str, problem: str) -> InputError:
        return InputError(f"{self._place(where)}: {problem}")

    def note(self, where: int | str, kind: str) -> None:
        self.notes.add(kind, self._place(where))

    def parse_json(self, text: str, first_line: int = 1) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            problem = f"not valid JSON at column {error.colno}: {error.msg}."
            raise self.error(first_line + error.lineno - 1, problem) from None
        except (RecursionError, ValueError):
            raise self.error(first_line, "the JSON is nested too deeply, or holds too long a number.") from None

    def _place(self, where: int | str) -> str:
        return f"{self.name}, line {where}" if isinstance(where, int) else f"{self.name}, {where}"


def open_source(path: Path, notes: Notes) -> Source:
    try:
        return decode(str(path), path.read_bytes(), notes)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def decode(name: str, data: bytes, notes: Notes) -> Source:
    encoding = next((encoding for mark, encoding in _BYTE_ORDER_MARKS if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and b"\0" in data:
        raise InputError(f"{name} holds NUL bytes: it is binary, or UTF-16 with no byte order mark. Save it as UTF-8.")
    try:
        return Source(name, data.decode(encoding), notes)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem = InputError(
            f"{name}, line {line}: byte {data[error.start]:#04x} is not valid {encoding.removesuffix('-sig').upper()}. "
            "Save the file as UTF-8."
        )
    # A file with well-formed UTF-8 elsewhere is damaged or mixed; reading it as Windows-1252 would garble it.
    if encoding != "utf-8" or not data.decode("utf-8", errors="ignore").isascii():
        raise problem
    try:
        text = data.decode("cp1252")
    except UnicodeDecodeError:
        raise problem from None
    notes.add("Files that are not UTF-8, read as Windows-1252", name)
    return Source(name, text, notes)


def text_problem(value: object) -> str | None:
    """Why a value cannot serve as text, if it cannot."""
    if not isinstance(value, str):
        return f"must be a string, but is {quote(value)}"
    if half := _SURROGATE.search(value):
        return f"holds half of a surrogate pair (U+{ord(half[0]):04X}) at offset {half.start()}; repair or remove it"
    return None


def quote(value: object) -> str:
    shown = repr(value)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."
