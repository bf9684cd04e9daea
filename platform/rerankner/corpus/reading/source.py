"""A file as text, and the notes that a reader takes on it. Valid UTF-8 is never altered."""

import codecs
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import PurePosixPath
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from rerankner._errors import InputError, quote, visible
from rerankner.corpus.document import Mention, Span

HEAD_BYTES = 1 << 16
LISTED = 10  # cases in one message, where each has to be mended by hand
NOT_UTF8 = "Files with bytes that are not UTF-8, which were read as Windows-1252 (see `encoding`)"

_BLOCK = 1 << 20
_LINE_END = re.compile(r"\r\n|\n|\r")
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_KINDS = {list: "a list", str: "a string", int: "an integer", dict: "an object"}
_SURROGATE = re.compile("[\ud800-\udfff]")

_T = TypeVar("_T")
Where = int | str  # a line's number, or a description such as "line 1, record 40"

# A byte that cannot be decoded stays in the text as half of a surrogate pair, so that only its own record is lost.
KEEP_BYTES = "rerankner.keep-bytes"

_MARKS = {
    **dict.fromkeys((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    **dict.fromkeys((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    codecs.BOM_UTF8: "utf-8",
}
_KEPT = re.compile("[\udc00-\udcff]")
_AS_WINDOWS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "surrogateescape") for byte in range(128, 256)}
_FOREIGN = re.compile(rb"[\xc0-\xfe]{5}")  # no Western word has so many accents in a row, and no UTF-8 such bytes


class ShapeError(InputError):
    """The file is not laid out as its reader expects, and so may be another tool's."""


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

    def forget(self, kind: str) -> None:
        self._counts.pop(kind, None)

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
    _noted: set[tuple[Where, str]] = field(default_factory=set, init=False)

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.name.rpartition("::")[2]).name

    @property
    def stem(self) -> str:
        return self.file_name.rpartition(".")[0] or self.file_name

    @cached_property
    def known_encoding(self) -> str | None:
        """A byte order mark overrules the user. That of UTF-8 rules out no stray byte, and so settles nothing."""
        marked = marked_encoding(self.data)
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
        return _with_escapes(self._decode(data)[0])

    def _decode(self, data: bytes) -> tuple[str, int | None]:
        if self.known_encoding:
            return data.decode(self.known_encoding, KEEP_BYTES), None
        return decode(data.removeprefix(codecs.BOM_UTF8))

    @cached_property
    def text(self) -> str:
        text, stray = self._decode(self.data)
        self.check_text(1, text)
        if stray:
            self.note_once(stray, NOT_UTF8)
        return text

    def check_text(self, line: int, text: str) -> None:
        """Refuses a part of the file, which starts on that line, if some of its bytes are not text."""
        if found := _undecoded(text, self.known_encoding):
            offset, problem = found
            raise self.error(line + sum(1 for _ in _LINE_END.finditer(text, 0, offset)), problem)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered from 1. Unlike `str.splitlines`, this leaves U+2028 and its kin inside their line."""
        return enumerate(chain.from_iterable(_blocks_of_lines(self.text)), start=1)

    def lines_with_ends(self) -> Iterator[str]:
        return (line[0] for line in _LINE.finditer(self.text))

    def companion(self, *names: str) -> "Source":
        if (found := self.find(names)) is None:
            raise ShapeError(f"{self.name} needs its text, {names[0]}, in its own folder or in one beside that.")
        return found

    def error(self, where: Where, problem: str) -> InputError:
        return InputError(f"{self.place(where)}: {problem}")

    def misfit(self, where: Where, problem: str) -> ShapeError:
        return ShapeError(f"{self.place(where)}: {problem}")

    def unexpected(self, where: Where, expected: str, found: object) -> InputError:
        return self.misfit(where, f"expected {expected}, but found {quote(found)}.")

    def counted(self, mention: Mention) -> Mention:
        self.count_characters(len(mention.text))
        return mention

    @contextmanager
    def record(self, where: Where | None, content: object = None) -> Iterator[None]:
        """For reading one record. A fault in it ends the reading, unless bad records are being set aside."""
        try:
            yield
        except InputError as error:
            if not self.notes.set_aside:
                raise
            cause = str(error) if where is None else str(error).removeprefix(f"{visible(self.place(where))}: ")
            shown = _with_escapes(content) if isinstance(content, str) else content
            self.notes.set_aside(BadRecord(self.name, where, cause, shown))

    def note(self, where: Where, kind: str, count: int = 1) -> None:
        if count:
            self.notes.add(kind, self.place(where), count)

    def note_once(self, where: Where, kind: str) -> None:
        """For a part of the file that each format reads again, to see whether the file is its own."""
        self.note(where, kind, (where, kind) not in self._noted)
        self._noted.add((where, kind))

    def place(self, where: Where) -> str:
        return f"{self.name}, line {where}" if isinstance(where, int) else f"{self.name}, {where}"

    # These check a value that a reader has found at a place in the file.

    def value(self, where: Where, record: object, key: str, kind: type[_T]) -> _T:
        value = record.get(key) if isinstance(record, dict) else None
        if type(value) is not kind:
            raise self.misfit(where, f"expected {_KINDS[kind]} under {key!r}, in {quote(record)}.")
        return value

    def integer(self, where: Where, value: str | None, what: str) -> int:
        if value is None or not re.fullmatch(r"[0-9]{1,12}", value.strip()):
            raise self.unexpected(where, f"{what} as a whole number", value)
        return int(value)

    def span(self, where: Where, start: str | None, end: str | None) -> Span:
        return self.integer(where, start, "a start"), self.integer(where, end, "an end")

    def string(self, where: Where, value: object, what: str) -> str:
        if problem := text_problem(value):
            raise self.error(where, f"{what} {problem}.")
        return str(value)

    def words(self, where: Where, words: object) -> list[str]:
        """A word that is only white space becomes empty."""
        if not isinstance(words, list):
            raise self.unexpected(where, "a list of words", words)
        if all(type(word) is str and word.isascii() and word.strip() for word in words):
            return words
        return [word if self.string(where, word, "a word").strip() else "" for word in words]

    def label(self, where: Where, value: object) -> str:
        if not (label := self.string(where, value, "a mention's label")).strip():
            raise self.error(where, "a mention's label is blank.")
        return label


def checkpoint(sources: Sequence[Source]) -> Callable[[], None]:
    """Gives a way to take back what a reader notes of these files, but not what is noted only once, for all readers."""
    notes = sources[0].notes
    before = deepcopy((notes._counts, notes._places, notes.detected))
    noted = {source: {*source._noted} for source in sources if source._noted}

    def take_back() -> None:
        notes._counts, notes._places, notes.detected = before
        for source in sources:
            for where, kind in sorted(source._noted - noted.get(source, set()), key=str):
                source.note(where, kind)

    return take_back


def once_a_source(find: Callable[[Source], _T]) -> Callable[[Source], _T]:
    """For what several formats ask of a file. Unlike `functools.cache`, this does not keep the file in memory."""
    answers: WeakKeyDictionary[Source, _T] = WeakKeyDictionary()
    return lambda source: answers[source] if source in answers else answers.setdefault(source, find(source))


@lru_cache(maxsize=1)  # every format asks in turn, and a folder's files are too many to keep the answer for each
def first_lines(head: str, is_cut: bool = False) -> Sequence[str]:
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


def _keep_bytes(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error(KEEP_BYTES, _keep_bytes)


def marked_encoding(data: bytes) -> str | None:
    """The one that its byte order mark stands for."""
    return next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), None)


def as_utf8(text: str) -> bytes:
    """A text that starts with U+FEFF needs a byte order mark before that, or it would be taken for one."""
    return text.encode("utf-8-sig" if text[:1] == "\ufeff" else "utf-8")


def decode(data: bytes) -> tuple[str, int | None]:
    """As UTF-8, or else as Windows-1252. With the first line that is not UTF-8, if there is one."""
    try:
        return data.decode(), None
    except UnicodeDecodeError as error:
        first = len(data[: error.start + 1].splitlines())
    if _FOREIGN.search(data):
        return data.decode(errors=KEEP_BYTES), first
    if not _has_utf8(data):
        return data.decode("cp1252", KEEP_BYTES), first
    return "".join(map(_line, data.splitlines(keepends=True))), first


def _line(data: bytes) -> str:
    """Of a file that mixes the two. `ftfy.fix_encoding` would leave some letters garbled, such as ğ, ő and 어."""
    with suppress(UnicodeDecodeError):
        return data.decode()
    if _has_utf8(data):
        return data.decode(errors=KEEP_BYTES).translate(_AS_WINDOWS)
    return data.decode("cp1252", KEEP_BYTES)


def _has_utf8(data: bytes) -> bool:
    """As against Windows-1252 that is valid UTF-8 by chance, such as É» or ß“."""
    from ftfy.badness import is_bad  # which also registers the codec

    return is_bad(data.decode("sloppy-windows-1252"))


def _undecoded(text: str, encoding: str | None) -> tuple[int, str] | None:
    """The offset of the first thing in decoded text that is not text, and what to say of it."""
    if not encoding and (offset := text.find("\0")) >= 0:
        return offset, "it holds NUL bytes, as a binary file does, or UTF-16 with no byte order mark. See `encoding`."
    if not text.isascii() and (kept := _KEPT.search(text)):
        byte = f"byte {ord(kept[0]) & 0xFF:#04x}"
        if encoding:
            return kept.start(), f"{byte} is not valid {encoding}. Check `encoding`, or save the file as UTF-8."
        return kept.start(), f"the text at {byte} is not in UTF-8, Windows-1252 or marked UTF-16. Name its `encoding`."
    return None


def _with_escapes(text: str) -> str:
    """For the bytes that were kept."""
    return text if text.isascii() else _KEPT.sub(lambda kept: f"\\x{ord(kept[0]) & 0xFF:02x}", text)
