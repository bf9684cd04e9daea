"""Finds a vocabulary's names in a sentence, as evidence for the network and the combiner.

A name's key is the sum of its words' hashes. So "Failure, Renal" is found as "renal failure", and the keys of all a
sentence's spans are differences of one running sum.
"""

import hashlib
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rerankner.corpus.text.names import has_letters_of, words_of
from rerankner.network.grammar import ANY_LABEL, Match

_LONGEST = 16  # words and marks, of a name that is looked for
_LONGEST_ACRONYM, _LONGEST_ABBREVIATION = 5, 5  # in characters, and in words and marks
_KEYS, _IN_CAPITALS = 1 << 64, np.uint64(0x9E3779B97F4A7C15)

Words = Sequence[str]


@dataclass(frozen=True, eq=False)
class Gazetteer:
    keys: NDArray[np.uint64]  # in order
    labels: NDArray[np.uint16]  # as the network's symbols

    @classmethod
    def of(cls, names: Iterable[tuple[str, int]]) -> Self:
        """An acronym is found only in capitals, or "WAS" would be everywhere. Unless most names are in capitals."""
        keys, labels, acronyms, in_capitals = array("Q"), array("H"), array("B"), 0
        for text, label in names:
            if len(text) > 1 and not text.isdigit():
                keys.append(_key(text))
                labels.append(label)
                acronyms.append(text.isupper() and len(text) <= _LONGEST_ACRONYM)
                in_capitals += text.isupper() and len(text) > _LONGEST_ACRONYM
        marked = np.array(keys) + _IN_CAPITALS * (np.array(acronyms, bool) & (2 * in_capitals < len(keys)))
        unique, first, places = np.unique(marked, return_index=True, return_inverse=True)
        own = np.array(labels)[first]
        own[places[own[places] != labels]] = ANY_LABEL  # where two labels have one name
        return cls(unique, own)

    @cached_property
    def checksum(self) -> str:
        return hashlib.sha256(self.keys.tobytes() + self.labels.tobytes()).hexdigest()

    def reader(self) -> Callable[[Words], tuple[Match, ...]]:
        """For one document's sentences, in order. After "heart failure (HF)" it finds "HF" too."""
        short_forms: dict[str, tuple[Words, int]] = {}

        def read(words: Words) -> tuple[Match, ...]:
            longest, found, start = self._longest(words), [], 0
            while start < len(words):
                match = longest.get(start)
                short, label = short_forms.get(words[start], ((), ANY_LABEL))
                if short and words[start : start + len(short)] == short and start + len(short) >= (match or (0, 0))[1]:
                    match = Match(start, start + len(short), label)
                if match:
                    found.append(match)
                    short_forms.update((each[0], (each, match.label)) for each in _short_form(words, match))
                start = match.end if match else start + 1
            return tuple(found)

        return read

    def _longest(self, words: Words) -> dict[int, Match]:
        """By the word at which it starts."""
        if not len(self.keys):
            return {}
        own = np.array([0, *map(_word_key, words)], np.uint64)
        own[[at for at in range(2, len(own)) if words[at - 1] == "s" and words[at - 2] in "'\u2019"]] = 0
        sums, small = own.cumsum(), np.cumsum([0, *(word != word.upper() for word in words)])
        depths = np.cumsum([0, *(word.count("(") - word.count(")") for word in words)])
        [edges] = own[1:].nonzero()  # a name neither starts nor ends with a mark
        first, last = ((edges[:, None] <= edges) & (edges < edges[:, None] + _LONGEST)).nonzero()
        starts, ends = edges[first], edges[last] + 1
        keys = sums[ends] - sums[starts]
        keys = np.column_stack([keys, keys + _IN_CAPITALS * (small[ends] == small[starts])])
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        spans, ways = ((self.keys[places] == keys) & (depths[starts] == depths[ends])[:, None]).nonzero()
        found = map(Match, starts[spans].tolist(), ends[spans].tolist(), self.labels[places[spans, ways]].tolist())
        return {match.start: match for match in found}


def _short_form(words: Words, match: Match) -> Iterator[Words]:
    """In the brackets that follow it."""
    after = words[match.end : match.end + _LONGEST_ABBREVIATION + 2]
    end = next((place for place, word in enumerate(after) if word in (")", ",", ";")), 0)
    if end > 1 and after[0] == "(" and has_letters_of("".join(after[1:end]), "".join(words[match.start : match.end])):
        yield after[1:end]


def _key(text: str) -> int:
    return sum(map(_hash, words_of(text))) % _KEYS


_word_key = lru_cache(1 << 16)(_key)


@lru_cache(1 << 16)
def _hash(word: str) -> int:
    """A plural's is the singular's."""
    stem = word.removesuffix("s") if len(word) > 3 else word
    return int.from_bytes(hashlib.blake2b(stem.encode(errors="surrogatepass"), digest_size=8).digest())
