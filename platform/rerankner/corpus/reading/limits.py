"""Refuses a corpus that is too large to read whole, before any time or memory goes into it.

Bytes say little about either: 100 MB of short sentences make millions of documents, and 400 MB of OntoNotes a few
thousand. So items are counted too: roughly, the words, tags, values and lines that a reader makes something of.
"""

from collections.abc import Callable, Iterable

from rerankner._errors import InputError
from rerankner.corpus.reading.source import Source

MAX_FILES = 200_000
MAX_ITEMS = 25_000_000
MAX_CHARACTERS = 250_000_000  # in the texts of the mentions, which a small file can make long and many

_CHUNK = 1 << 20
_PARTING = b"\t,;|{}<>="
# Each of these bytes ends an item, and a space ends one if it follows a word.
_KINDS = bytes(ord("|" if b in _PARTING else " " if b in b" \r\n" else "w") for b in range(256))


def count_items(source: Source) -> int:
    """Stops once it is over the limit."""
    count = _line_ends(source.data)
    for start in range(0, len(source.data), _CHUNK):
        if count > MAX_ITEMS:
            break
        kinds = source.data[start : start + _CHUNK].translate(_KINDS)
        count += kinds.count(b"|") + kinds.count(b"w ")
    return count


def count_conll2012_items(source: Source) -> int:
    """Most of its many columns are dropped as they are read."""
    return 4 * _line_ends(source.data) + source.data.count(b"(")


def _line_ends(data: bytes) -> int:
    return max(data.count(b"\n"), data.count(b"\r") if b"\r" in data else 0)


def allowance(name: str) -> Callable[[int], None]:
    """For `Source.count_characters`, shared by a corpus's files."""
    spent = 0

    def count_characters(characters: int) -> None:
        nonlocal spent
        if (spent := spent + characters) > MAX_CHARACTERS:
            raise InputError(
                f"{name} is over the limit of {MAX_CHARACTERS:,} characters in its mentions, the gaps between "
                "its passages and its unpacked text. Check its offsets, or use a part of it."
            )

    return count_characters


def check_files(name: str, count: int) -> None:
    if count > MAX_FILES:
        raise InputError(f"{name} is over the limit of {MAX_FILES:,} files for what is read whole. Use a part of it.")


def check_items(name: str, counts: Iterable[int]) -> None:
    total = 0
    for count in counts:
        if (total := total + count) > MAX_ITEMS:
            raise InputError(
                f"{name} is over the limit of {MAX_ITEMS:,} items (words, tags, values and lines) for what is read "
                "whole. Use a part of it."
            )
