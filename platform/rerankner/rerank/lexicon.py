"""How often a phrase, and the words at its ends, were and were not annotated in the training data.

Its keys are hashes, but they hide little: a mention has five, which confirm each other, so a list of names finds those
that were there. A job therefore keeps none unless it is asked to, and an export refuses one.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from rerankner._checksums import fingerprint
from rerankner.corpus.text.words import plain
from rerankner.network.grammar import Example, first_pointer

Phrase = tuple[str, ...]

_SLOTS_A_KEY = 100
_LONGEST = 12  # words, of a phrase that is counted
_UNSEEN_SHARE = 0.1  # how often a new word is taken to be at the end of a mention


class Familiarity(NamedTuple):
    """Logarithms, each 0 for what was never seen."""

    annotated: float  # of the phrase's count with this label
    not_annotated: float  # and without it, if it was ever annotated
    first_word: float  # of the share of the word's uses that start a mention
    last_word: float  # that end one with this label


@dataclass(frozen=True)
class Lexicon:
    """The default knows nothing."""

    salt: str = ""
    slots: int = 1
    counts: Mapping[int, int] = field(default_factory=dict, hash=False)

    @classmethod
    def learn(cls, examples: Sequence[Example], labels: int) -> Self:
        counts: Counter[str] = Counter()
        sentences, phrases = [], set()
        for example in examples:
            words = folded(example.words)
            sentences.append(words[len(example.grammar.given) :])
            for pointers, label in example.grammar.entities(example.target):
                phrase = tuple(words[pointer - first_pointer(labels)] for pointer in pointers)
                counts.update([_key(label, phrase), _key("first", phrase[:1]), _key(f"last {label}", phrase[-1:])])
                phrases.add(phrase)
        counts.update(_key("phrase", each) for words in sentences for each in _runs(words) if each in phrases)
        counts.update(_key("word", (word,)) for words in sentences for word in words)
        empty, hashed = cls(fingerprint(sorted(counts.items())), _SLOTS_A_KEY * len(counts) + 1), Counter[int]()
        for key, count in counts.items():
            hashed[empty._slot(key)] += count
        return cls(empty.salt, empty.slots, dict(sorted(hashed.items())))

    def familiarity(self, phrase: Phrase, label: int) -> Familiarity:
        if not self.counts:
            return Familiarity(0, 0, 0, 0)

        def share(kind: str, word: Phrase) -> float:
            uses = self._count("word", word)
            return math.log((min(self._count(kind, word), uses) / _UNSEEN_SHARE + 1) / (uses + 1))

        annotated = self._count(label, phrase)
        others = max(0, self._count("phrase", phrase) - annotated)
        ends = share("first", phrase[:1]), share(f"last {label}", phrase[-1:])
        return Familiarity(math.log1p(annotated), math.log1p(others), *ends)

    def _count(self, kind: str | int, phrase: Phrase) -> int:
        return self.counts.get(self._slot(_key(kind, phrase)), 0)

    def _slot(self, key: str) -> int:
        digest = hashlib.blake2s((self.salt + key).encode(errors="surrogatepass"), digest_size=8).digest()
        return int.from_bytes(digest) % self.slots


def folded(words: Sequence[str]) -> Phrase:
    """As phrases are compared."""
    return tuple([plain(word).lower() for word in words])


def _key(kind: str | int, phrase: Phrase) -> str:
    return f"{kind}\t{' '.join(phrase)}"


def _runs(words: Phrase) -> Iterator[Phrase]:
    for start in range(len(words)):
        yield from (words[start:stop] for stop in range(start + 1, min(start + _LONGEST, len(words)) + 1))
