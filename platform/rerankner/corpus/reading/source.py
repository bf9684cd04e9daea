"""A file as text, and the notes that a reader takes on it."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import PurePosixPath
from typing import NamedTuple

from rerankner._errors import InputError, quote, visible
from rerankner.corpus.reading import decoding

HEAD_BYTES = 1 << 16
LISTED = 10  # cases in one message, where each has to be mended by hand

_BLOCK = 1 << 20
_LINE_END = re.compile(r"\r\n|\n|\r")
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_SURROGATE = re.compile("[\ud800-\udfff]")

Where = int | str  # a line's number, or a description such as "line 1, record 40"


class BadRecord(NamedTuple):
    file: str
    where: Where | None  # None for a whole file
    cause: str
    content: object


class Notes:
    """Oddities that did not stop the reading, counted by kind so that a thousand make one warning."""

    def __init__(self, set_aside: Callable[[BadRecord], None] | None = None) -> None:
        self.set_aside = set_aside  # with this, a bad record in a streamed file is one of them
        self._counts: Counter[str] = Counter()
        self._places: dict[str, list[str]] = {}
        self.detected: dict[str, None] = {}  # what was inferred about the files, in order

    def add(self, kind: str, where: str, count: int = 1, *, listed: int = 1) -> None:
        """The warning names the first `listed` places."""
        if count:
            self._counts[kind] += count
            if len(places := self._places.setdefault(kind, [])) < listed:
                places.append(where)

    def detect(self, fact: str) -> None:
        self.detected[fact] = None

    def reword(self, change: Callable[[str], str]) -> None:
        self._places = {kind: [*map(change, places)] for kind, places in self._places.items()}

    def warnings(self) -> list[str]:
        return [
            visible(f"{kind}: {count} (first: {'; then '.join(self._places[kind])})")
            for kind, count in self._counts.items()
        ]


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    data: bytes
    notes: Notes = field(default_factory=Notes)
    # Finds the nearest other file with one of these names, for formats that keep their text apart.
    find: Callable[[Sequence[str]], "Source | None"] = lambda names: None
    # Told of the characters that a reader makes beyond the file's own, such as each mention's text. It may refuse.
    count_characters: Callable[[int], None] = lambda characters: None
    encoding: str | None = None  # if the user named one

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.name.rpartition("::")[2]).name

    @property
    def stem(self) -> str:
        return self.file_name.rpartition(".")[0] or self.file_name

    @cached_property
    def known_encoding(self) -> str | None:
        """A byte order mark overrules the user. That of UTF-8 rules out no stray byte, and so settles nothing."""
        marked = decoding.marked_encoding(self.data)
        return None if marked == "utf-8" else marked or self.encoding

    @cached_property
    def start(self) -> str:
        """The file's first lines, decoded come what may, to tell formats by."""
        return self._roughly(self.data[:HEAD_BYTES])

    @cached_property
    def head(self) -> str:
        """The same, from the first visible character."""
        return self.start.lstrip()

    @property
    def head_lines(self) -> Sequence[str]:
        return first_lines(self.head, len(self.data) > HEAD_BYTES)

    @property
    def first_line(self) -> str:
        """The first that is not blank, however long, and decoded come what may."""
        return _LINE_END.split(self._roughly(self.data).lstrip(), maxsplit=1)[0]

    def _roughly(self, data: bytes) -> str:
        return decoding.with_escapes(self._decode(data)[0])

    def _decode(self, data: bytes) -> tuple[str, int | None]:
        if self.known_encoding:
            return data.decode(self.known_encoding, decoding.KEEP_BYTES), None
        return decoding.decode(data.removeprefix(BOM_UTF8))

    @cached_property
    def text(self) -> str:
        text, stray = self._decode(self.data)
        self.check_text(1, text)
        if stray:
            self.note(stray, NOT_UTF8)
        return text

    def check_text(self, line: int, text: str) -> None:
        """Refuses a part of the file, which starts on that line, if some of its bytes are not text."""
        if found := decoding.undecoded(text, self.known_encoding):
            offset, problem = found
            raise self.error(line + sum(1 for _ in _LINE_END.finditer(text, 0, offset)), problem)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered from 1. Unlike `str.splitlines`, this leaves U+2028 and its kin inside their line."""
        return enumerate(chain.from_iterable(_blocks_of_lines(self.text)), start=1)

    def lines_with_ends(self) -> Iterator[str]:
        return (line[0] for line in _LINE.finditer(self.text))

    def companion(self, *names: str) -> "Source":
        if (found := self.find(names)) is None:
            raise InputError(f"{self.name} needs its text, {names[0]}, in its own folder or in one beside that.")
        return found

    def error(self, where: Where, problem: str) -> InputError:
        return InputError(f"{self.place(where)}: {problem}")

    @contextmanager
    def record(self, where: Where | None, content: object = None) -> Iterator[None]:
        """For reading one record. A fault in it ends the reading, unless bad records are being set aside."""
        try:
            yield
        except InputError as error:
            if not self.notes.set_aside:
                raise
            cause = str(error) if where is None else str(error).removeprefix(f"{visible(self.place(where))}: ")
            shown = decoding.with_escapes(content) if isinstance(content, str) else content
            self.notes.set_aside(BadRecord(self.name, where, cause, shown))

    def note(self, where: Where, kind: str, count: int = 1) -> None:
        if count:
            self.notes.add(kind, self.place(where), count)

    def place(self, where: Where) -> str:
        return f"{self.name}, line {where}" if isinstance(where, int) else f"{self.name}, {where}"

    def integer(self, where: Where, value: str | None, what: str) -> int:
        if value is None or not re.fullmatch(r"[0-9]{1,12}", value.strip()):
            raise self.error(where, f"expected {what} as a whole number, but found {quote(value)}.")
        return int(value)


@lru_cache(maxsize=1)  # every format asks in turn, and a folder's files are too many to keep the answer for each
def first_lines(head: str, is_cut: bool) -> Sequence[str]:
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


NOT_UTF8 = "Files with bytes that are not UTF-8, which were read as Windows-1252 (see `encoding`)"
NOT_MODELLED = "Relations, events and attributes (such as negation), which are not modelled"
