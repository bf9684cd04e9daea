"""A file as text, and the notes that a reader takes on it."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import PurePosixPath

from rerankner._errors import InputError, quote, visible

HEAD_BYTES = 1 << 16
NOT_UTF8 = "Files that are not UTF-8, read as Windows-1252"

_BLOCK = 1 << 20
_LINE_END = re.compile(r"\r\n|\n|\r")
_SURROGATE = re.compile("[\ud800-\udfff]")
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16's, with which it begins
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)

Where = int | str  # a line's number, or a description such as "line 1, record 40"


class Notes:
    """Oddities that did not stop the reading, counted by kind so that a thousand make one warning."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, kind: str, where: str, count: int = 1) -> None:
        if count:
            self._counts[kind] += count
            self._first.setdefault(kind, where)

    def reword(self, change: Callable[[str], str]) -> None:
        self._first = {kind: change(where) for kind, where in self._first.items()}

    def warnings(self) -> list[str]:
        return [visible(f"{kind}: {count} (first: {self._first[kind]})") for kind, count in self._counts.items()]


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    data: bytes
    notes: Notes = field(default_factory=Notes)
    # Finds the nearest other file with one of these names, for formats that keep their text apart.
    find: Callable[[Sequence[str]], "Source | None"] = lambda names: None
    # Told of the characters that a reader makes beyond the file's own, such as each mention's text. It may refuse.
    spend: Callable[[int], None] = lambda characters: None

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.name.rpartition("::")[2]).name

    @cached_property
    def head(self) -> str:
        """The start of the file from its first visible character, decoded come what may, to tell formats by."""
        return self.data[:HEAD_BYTES].decode(self.encoding, errors="replace").lstrip()

    @property
    def head_lines(self) -> Sequence[str]:
        return _first_lines(self.head, len(self.data) > HEAD_BYTES)

    @property
    def first_line(self) -> str:
        """The first that is not blank, however long, and decoded come what may."""
        return _LINE_END.split(self.data.decode(self.encoding, errors="replace").lstrip(), maxsplit=1)[0]

    @cached_property
    def text(self) -> str:
        encoding, data = self.encoding, self.data
        if encoding == "utf-8" and b"\0" in data:
            raise self.binary_error()
        try:
            return data.decode(encoding)
        except UnicodeDecodeError as error:
            start = error.start + len(data) - len(error.object)
            problem = self.byte_error(data.count(b"\n", 0, start) + 1, data[start])
        # A file with well-formed UTF-8 elsewhere is damaged or mixed; reading it as Windows-1252 would garble it.
        if encoding != "utf-8" or not data.decode("utf-8", errors="ignore").isascii():
            raise problem
        try:
            text = data.decode("cp1252")
        except UnicodeDecodeError:
            raise problem from None
        self.notes.add(NOT_UTF8, self.name)
        return text

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered from 1. Unlike `str.splitlines`, this leaves U+2028 and its kin inside their line."""
        return enumerate(chain.from_iterable(_blocks_of_lines(self.text)), start=1)

    def companion(self, *names: str) -> "Source":
        if (found := self.find(names)) is None:
            raise InputError(f"{self.name} needs its text, {names[0]}, in its own folder or in one beside that.")
        return found

    def error(self, where: Where, problem: str) -> InputError:
        return InputError(f"{self.place(where)}: {problem}")

    def byte_error(self, where: Where, byte: int) -> InputError:
        name = self.encoding.removesuffix("-sig").upper()
        return self.error(where, f"byte {byte:#04x} is not valid {name}. Save the file as UTF-8.")

    def binary_error(self) -> InputError:
        return InputError(
            f"{self.name} holds NUL bytes: it is binary, or UTF-16 with no byte order mark. Save it as UTF-8."
        )

    def note(self, where: Where, kind: str, count: int = 1) -> None:
        if count:
            self.notes.add(kind, self.place(where), count)

    def place(self, where: Where) -> str:
        return f"{self.name}, line {where}" if isinstance(where, int) else f"{self.name}, {where}"

    def integer(self, where: Where, value: str | None, what: str) -> int:
        if value is None or not re.fullmatch(r"[0-9]{1,12}", value.strip()):
            raise self.error(where, f"expected {what} as a whole number, but found {quote(value)}.")
        return int(value)

    @cached_property
    def encoding(self) -> str:
        return next((encoding for mark, encoding in _BYTE_ORDER_MARKS if self.data.startswith(mark)), "utf-8")


@lru_cache(maxsize=1)  # every format asks in turn, and a folder's files are too many to keep the answer for each
def _first_lines(head: str, is_cut: bool) -> Sequence[str]:
    lines = _LINE_END.split(head, maxsplit=200)
    return lines[:-1] if len(lines) > 200 or is_cut else lines


def _blocks_of_lines(text: str) -> Iterator[list[str]]:
    """A list of all the lines would take many times the memory of the text."""
    start = 0
    while start < len(text):
        line_end = _LINE_END.search(text, start + _BLOCK)
        block = text[start : line_end.end() if line_end else len(text)]
        lines = _LINE_END.split(block) if "\r" in block else block.split("\n")
        yield lines if lines[-1] else lines[:-1]
        start += len(block)


def text_problem(value: object) -> str | None:
    """Why a value cannot serve as text, if it cannot."""
    if not isinstance(value, str):
        return f"must be a string, but is {quote(value)}"
    if half := _SURROGATE.search(value):
        return f"holds half of a surrogate pair (U+{ord(half[0]):04X}) at offset {half.start()}; repair or remove it"
    return None


def name_problem(value: object) -> str | None:
    """The same for a word or a label, which also has to be visible."""
    return text_problem(value) or (None if str(value).strip() else "is blank")


NOT_MODELLED = "Relations, events and attributes (such as negation), which are not modelled"
