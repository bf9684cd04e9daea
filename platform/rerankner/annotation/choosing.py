"""Chooses documents whose uncertain mentions are many for their length, and unlike those of the others chosen."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from rerankner.corpus.document import Document
from rerankner.corpus.text.words import pieces

_OPENING_COST = 10  # words. A document takes some time to open and to take in, however short it is
_ANY_WORD = 0.002  # so that, of documents that the model is sure of, those with new words come first
_REPEAT = 0.25  # what a word is worth each further time
_SHORTLIST = 5  # times the documents that are wanted


@dataclass(frozen=True)
class Candidate:
    document: Document  # with its predictions
    doubts: Mapping[str, float]  # by word: the mistakes that the model expects to make there, for each word of the text

    @classmethod
    def of(cls, predicted: Document, offered: Document) -> Self:
        """`offered` has every mention that the model gives a confidence."""
        words = _words(predicted.text)
        doubts = dict.fromkeys(words, _ANY_WORD)
        for mention in offered.mentions or ():
            chance, own = mention.confidence or 0, _words(mention.text)
            for word in own:
                doubts[word] = doubts.get(word, 0) + min(chance, 1 - chance) / len(own)
        return cls(predicted, {word: doubt / (len(words) + _OPENING_COST) for word, doubt in doubts.items()})


def choose(candidates: Iterable[Candidate], count: int) -> list[Document]:
    """The best first. It holds a shortlist, which is thinned in the same way, so near copies cannot crowd it."""
    kept: dict[str, Candidate] = {}
    for candidate in candidates:
        kept.setdefault(_text(candidate), candidate)
        if len(kept) >= 2 * _SHORTLIST * count:
            kept = {_text(each): each for each in _greedily([*kept.values()], _SHORTLIST * count)}
    return [each.document for each in _greedily([*kept.values()], count)]


def _greedily(candidates: Sequence[Candidate], count: int) -> list[Candidate]:
    """A document's worth only falls as others are chosen, so it is worked out again only when it seems the best."""
    chosen, times, heap = list[Candidate](), Counter[str](), [(-math.inf, index) for index in range(len(candidates))]
    while heap and len(chosen) < count:
        doubts = candidates[index := heapq.heappop(heap)[1]].doubts
        entry = (-sum(doubt * _REPEAT ** times[word] for word, doubt in doubts.items()), index)
        if heap and heap[0] < entry:
            heapq.heappush(heap, entry)
        else:
            chosen.append(candidates[index])
            times.update(doubts.keys())
    return chosen


def _text(candidate: Candidate) -> str:
    return "".join(candidate.document.text.split())


def _words(text: str) -> list[str]:
    return [text[start:end].casefold() for start, end in pieces(text)]
