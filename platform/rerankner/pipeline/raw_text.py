"""Takes a budget of words from any amount of raw text, holding no more than that at a time."""

import heapq
from collections.abc import Iterator

from rerankner._checksums import draw
from rerankner._errors import InputError, quote
from rerankner.backends.locations import Input, on_disk
from rerankner.config.data import Data
from rerankner.corpus.reading.source import Notes

_LONGEST, _CHARACTERS_A_WORD = 10_000, 12  # a longer word, as in Chinese, counts for several


def read_raw(data: Data, notes: Notes) -> list[str]:
    """Those that draw the lowest numbers. So their order does not count, and more text changes the sample little."""
    kept: list[tuple[float, str]] = []
    bar, words, left_out, example, held = 1.0, 0, 0, "", set[str]()
    for text in (passage for location in data.raw or () for passage in _passages(location, data, notes)):
        if (number := draw(text)) >= bar:
            left_out += 1
        elif text not in held:
            held.add(text)
            heapq.heappush(kept, (-number, text))
            words += _words_in(text)
        while words > data.max_raw and len(kept) > 1:
            negated, last = heapq.heappop(kept)
            held.remove(last)
            bar, words, left_out = -negated, words - _words_in(last), left_out + 1
            example = example or last
    if data.raw and not kept:
        raise InputError(f"data.raw is empty: there is no text in {', '.join(data.raw)}.")
    notes.add(f"Texts of data.raw over the {data.max_raw:,} words of data.max_raw, left out", quote(example), left_out)
    return [text for _, text in sorted(kept, reverse=True)]


def _passages(location: str, data: Data, notes: Notes) -> Iterator[str]:
    try:
        with on_disk(Input(location, data.raw_format, encoding=data.encoding)) as local:
            for document in local.documents(notes):
                yield from filter(str.strip, _cut(document.text))
    except InputError as error:
        raise InputError(f"data.raw: {error}") from None
    notes.reword(local.as_named)


def _cut(text: str) -> Iterator[str]:
    """A book is sampled as its pages would be."""
    start = 0
    while len(text) - start > _LONGEST:
        breaks = (text.rfind(mark, start + _LONGEST // 2, start + _LONGEST) for mark in ("\n\n", "\n", ". ", " "))
        end = next((place + 1 for place in breaks if place > 0), start + _LONGEST)
        yield text[start:end]
        start = end
    yield text[start:]


def _words_in(text: str) -> int:
    return max(len(text.split()), len(text) // _CHARACTERS_A_WORD)
