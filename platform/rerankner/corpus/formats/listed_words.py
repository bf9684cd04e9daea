"""A list of words as a corpus has it: with blank words, with marks on every word, or a character at a time."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from sys import intern
from unicodedata import east_asian_width, normalize

from rerankner.corpus.document import TokenisedSentence
from rerankner.corpus.reading.source import Source, Where

_LANGUAGE = re.compile(r"^(?:[a-z]{2,3}(?:-[a-z]+){0,2}|simple):")
_POSITION = re.compile(r".[0-9]{1,2}")


def without_affixes(source: Source, words: list[str]) -> list[str]:
    """For all of a file's words. WikiANN writes en:Oslo, and Weibo 北0."""
    if len(sample := words[:1000]) > 1 and 10 * sum(bool(_LANGUAGE.match(word)) for word in sample) > 9 * len(sample):
        source.notes.detect("a language's code before each word")
        return [intern(_LANGUAGE.sub("", word).strip()) for word in words]
    if all(map(_POSITION.fullmatch, words)) and any(_is_wide(word[0]) for word in words):
        source.notes.detect("a position after each character")
        return [intern(word[0]) for word in words]
    return words


def sentence_of(
    source: Source, where: Where, words: Sequence[str], mentions: Sequence[tuple[Sequence[int], str]] | None
) -> TokenisedSentence:
    """Without its empty words, which tokenisers make of line ends and stray spaces. A mention keeps its others."""
    gaps = None
    if _are_characters(words):
        source.notes.detect("characters in place of words")
        words = [word.strip() for word in words]
        gaps = [not after or (_is_whole(word) and _is_whole(after)) for word, after in pairwise([*words, ""]) if word]
    if all(words):
        return TokenisedSentence(words, mentions, gaps)
    if gaps is None:
        source.note(where, "Blank words, left out of their sentence", words.count(""))
    before = list(accumulate(map(bool, words), initial=0))
    moved = []
    for indices, label in mentions or ():
        if isinstance(indices, range):
            kept: Sequence[int] = range(before[indices.start], before[indices.stop])
        else:
            kept = [before[index] for index in indices if words[index]]
        source.note(where, "Mentions that are only a blank word, left out", not kept)
        moved += [(kept, label)] if kept else []
    return TokenisedSentence([*filter(None, words)], None if mentions is None else moved, gaps)


def _are_characters(words: Sequence[str]) -> bool:
    """Those of Chinese, Japanese or Korean, where a number or a Latin word may be whole; or any, with their spaces."""
    if len(joined := "".join(words)) > 3 * len(words):
        return False
    if not joined.isascii():
        words = [normalize("NFC", word) for word in words]
    longer = "".join(word for word in words if len(word) > 1)
    if not longer and "" in words[1:-1] and any(a.isalpha() and b.isalpha() for a, b in pairwise(words)):
        return True
    return not joined.isascii() and any(map(_is_wide, joined)) and not any(map(_is_wide, longer))


def _is_whole(word: str) -> bool:
    return len(word) > 1 and word.isascii()


def _is_wide(character: str) -> bool:
    return character.isalpha() and east_asian_width(character) == "W"
