"""Chooses documents whose doubts are many for their length, common in the input, and unlike the others chosen."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Self

from rerankner.corpus.document import Document
from rerankner.corpus.text.words import pieces

_OPENING_COST = 10  # words. A document takes some time to open and to take in, however short it is
_ANY_WORD = 0.002  # so that, of documents that the model is sure of, those with new words come first
_REPEAT = 0.25  # what a word is worth each further time
_SHORTLIST = 5  # times the documents that are wanted
_VOCABULARY = 200_000  # words whose doubts are added up. In a larger input, the least doubted are forgotten


@dataclass(frozen=True)
class Candidate:
    document: Document  # with its predictions
    doubts: Mapping[str, float]  # by word: the mistakes that the model expects to make there
    cost: int  # in words

    @classmethod
    def of(cls, predicted: Document, offered: Document) -> Self:
        """`offered` has every mention that the model gives a confidence."""
        words = _words(predicted.text)
        doubts = dict.fromkeys(words, _ANY_WORD)
        for mention in offered.mentions or ():
            chance, own = mention.confidence or 0, _words(mention.text)
            for word in own:
                doubts[word] = doubts.get(word, 0) + min(chance, 1 - chance) / len(own)
        return cls(predicted, doubts, len(words) + _OPENING_COST)


def choose(candidates: Iterable[Candidate], count: int) -> list[Document]:
    """The best first. It holds a shortlist, which is thinned in the same way, so near copies cannot crowd it."""
    kept, in_all = dict[str, Candidate](), Counter[str]()
    for candidate in candidates:
        kept.setdefault(_text(candidate), candidate)
        in_all.update(candidate.doubts)
        if len(in_all) >= 2 * _VOCABULARY:
            in_all = Counter(dict(in_all.most_common(_VOCABULARY)))
        if len(kept) >= 2 * _SHORTLIST * count:
            kept = {_text(each): each for each in _greedily([*kept.values()], _SHORTLIST * count, in_all)}
    return [each.document for each in _greedily([*kept.values()], count, in_all)]


def _greedily(candidates: Sequence[Candidate], count: int, in_all: Mapping[str, float]) -> list[Candidate]:
    """A document's worth only falls as others are chosen, so it is worked out again only when it seems the best."""
    chosen, times, heap = list[Candidate](), Counter[str](), [(-math.inf, index) for index in range(len(candidates))]

    def worth(word: str, doubt: float) -> float:
        """By its doubt alone, the choice would go to rare words, which teach little about the rest."""
        return doubt * _REPEAT ** times[word] if times[word] else math.sqrt(doubt * max(in_all[word], doubt))

    while heap and len(chosen) < count:
        candidate = candidates[index := heapq.heappop(heap)[1]]
        entry = (-sum(starmap(worth, candidate.doubts.items())) / candidate.cost, index)
        if heap and heap[0] < entry:
            heapq.heappush(heap, entry)
        else:
            chosen.append(candidate)
            times.update(candidate.doubts.keys())
    return chosen


def _text(candidate: Candidate) -> str:
    return "".join(candidate.document.text.split())


def _words(text: str) -> list[str]:
    return [text[start:end].casefold() for start, end in pieces(text)]
