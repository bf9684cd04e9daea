"""Where words are cut so that a mention can start or end inside one, if the training data's do.

No name may be learnt with that. So a cut is known by the kinds of character on its sides, or else by an affix that is
in no mention and that several different mentions have.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Annotated

import regex
from pydantic import Field

from rerankner.corpus.document import Document, Span
from rerankner.corpus.text.words import LETTER, SPELT, SYLLABIC, pieces

_KINDS = {"0": r"\d", "A": r"\p{Lu}", "a": r"[\p{L}--\p{Lu}--" + SYLLABIC + "]", "*": rf"[\p{{L}}&&{SYLLABIC}]"}
_KIND = regex.compile("|".join(f"({each})" for each in _KINDS.values()), regex.V1)
_SPELLING = ("aa", "AA", "Aa", "00")  # a cut at each of these would leave single letters
_WORD = regex.compile(rf"{LETTER}+", regex.V1)
_LONGEST_AFFIX, _SHORTEST_STEM = 8, 2
_LEAST_COUNT, _LEAST_SHARE = 5, 0.02  # of the mentions, for a kind of cut to be more than a slip
_LEAST_STEMS, _MOSTLY = 3, 0.75
_SAMPLE = 2000  # documents

# The kinds on both sides, as "0a" or "**", in which * is a syllable; or an ending, as "-ssa"; or a beginning, as "al-".
InnerCut = Annotated[str, Field(pattern=r"^([0Aa*]{2}|-[^-]{1,8}|[^-]{1,8}-)$")]


def learn_inner_cuts(documents: Sequence[Document]) -> tuple[str, ...]:
    pairs: Counter[str] = Counter()
    stems: dict[str, set[str]] = defaultdict(set)
    mentions = sum(len(document.mentions or ()) for document in documents)
    for document in documents:
        text, spans = document.text, [span for mention in document.mentions or () for span in mention.spans]
        covered = bytearray(len(text))
        for start, end in spans:
            covered[start:end] = b"\1" * (end - start)
        for start, end in spans:
            pairs.update(filter(None, (_pair(text, start), _pair(text, end))))
            for affix in _affixes(text, (start, end), covered):
                stems[affix].add(text[start:end].lower())
    enough = max(_LEAST_COUNT, _LEAST_SHARE * mentions)
    cuts = {pair for pair, count in pairs.items() if count >= enough and pair not in _SPELLING}
    if cuts:
        cuts |= _between_tokens(documents[:: len(documents) // _SAMPLE + 1])
    if sum(pairs[pair] for pair in _SPELLING) >= enough:
        cuts |= {affix for affix, own in stems.items() if len(own) >= _LEAST_STEMS}
    return tuple(sorted(cuts))


def cut_inside(text: str, words: Iterable[Span], cuts: tuple[str, ...]) -> Iterator[Span]:
    pattern = _pattern(cuts)
    for start, end in words:
        yield from pairwise([start, *(start + cut.start() for cut in pattern.finditer(text[start:end])), end])


@lru_cache(maxsize=16)
def _pattern(cuts: tuple[str, ...]) -> regex.Pattern[str]:
    stem = rf"{SPELT}{{{_SHORTEST_STEM}}}"
    ways = [rf"(?<={_KINDS[cut[0]]}\p{{M}}*)(?={_KINDS[cut[1]]})" for cut in cuts if "-" not in cut]
    if endings := [regex.escape(cut[1:]) for cut in cuts if cut[0] == "-"]:
        ways.append(rf"(?<={stem})(?=(?i:{'|'.join(endings)})\b)")
    if beginnings := [regex.escape(cut[:-1]) for cut in cuts if cut[-1] == "-"]:
        ways.append(rf"(?<=\b(?i:{'|'.join(beginnings)}))(?={stem})")
    return regex.compile(rf"(?!\p{{M}})(?:{'|'.join(ways)})", regex.V1)


def _pair(text: str, offset: int) -> str:
    """Empty unless the offset is inside a word."""
    if not (offset and (word := _WORD.match(text, offset - 1, offset + 1)) and len(word[0]) == 2):
        return ""
    before = next(filter(None, map(_kind, reversed(text[max(0, offset - 4) : offset]))), "")
    return pair if len(pair := before + _kind(text[offset])) == 2 else ""


@lru_cache(maxsize=4096)
def _kind(character: str) -> str:
    """Empty for a combining mark."""
    found = _KIND.match(character)
    return [*_KINDS][found.lastindex - 1] if found and found.lastindex else ""


def _affixes(text: str, span: Span, covered: bytearray) -> Iterator[str]:
    """The rest of the words at its ends. One that has a capital, or is `covered` by a mention, may be a name."""
    start, end = span
    rests = []
    if _pair(text, end) in _SPELLING and (word := _WORD.match(text, end, end + _LONGEST_AFFIX + 1)):
        rests.append(("-{}", end, word.end()))
    if _pair(text, start) in _SPELLING and (
        word := _WORD.match(text[max(0, start - _LONGEST_AFFIX - 1) : start][::-1])
    ):
        rests.append(("{}-", start - word.end(), start))
    for form, first, last in rests:
        rest = text[first:last]
        is_affix = len(rest) <= _LONGEST_AFFIX and rest == rest.lower() and not any(map(str.isdigit, rest))
        if is_affix and not any(covered[first:last]):
            yield form.format(rest)


def _between_tokens(documents: Iterable[Document]) -> set[str]:
    """The pairs at which a corpus's own tokens mostly part a word, as all do where each character is one."""
    seen: Counter[tuple[str, bool]] = Counter()
    for document in documents:
        starts = {start for start, _ in document.tokens or ()}
        for start, end in pieces(document.text) if starts else ():
            seen.update((_pair(document.text, offset), offset in starts) for offset in range(start + 1, end))
    return {pair for pair, _ in seen if pair and seen[pair, True] > _MOSTLY * (seen[pair, True] + seen[pair, False])}
