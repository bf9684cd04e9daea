"""Bounds what is held at once: a corpus too large to read whole is refused before time or memory goes into it.

Bytes say little about either: 100 MB of short sentences make millions of documents, and 400 MB of OntoNotes a few
thousand. So items are counted too: roughly, the words, tags, values and lines that a reader makes something of.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import TypeVar

from rerankner._errors import InputError
from rerankner.corpus.reading.source import Source

MAX_BYTES = 512 << 20  # of a file that is read whole, and of a corpus's files together
MAX_FILES = 200_000
MAX_ITEMS = 25_000_000
MAX_CHARACTERS = 250_000_000  # in the texts of the mentions, which a small file can make long and many

_T = TypeVar("_T")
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


def in_groups(items: Iterable[_T], size: Callable[[_T], int], enough: int) -> Iterator[list[_T]]:
    """Runs of items, each ending with the one that brings their sizes to `enough`. For work in bounded memory."""
    group, total = [], 0
    for item in items:
        group.append(item)
        if (total := total + size(item)) >= enough:
            yield group
            group, total = [], 0
    if group:
        yield group


def check_bytes(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise _over(name, f"{MAX_BYTES >> 20} MiB")


def check_files(name: str, count: int) -> None:
    if count > MAX_FILES:
        raise _over(name, f"{MAX_FILES:,} files")


def check_items(name: str, counts: Iterable[int]) -> None:
    if any(total > MAX_ITEMS for total in accumulate(counts)):
        raise _over(name, f"{MAX_ITEMS:,} items (words, tags, values and lines)")


def _over(name: str, limit: str) -> InputError:
    return InputError(f"{name} is over the limit of {limit} for what is read whole. Use a part of it.")
