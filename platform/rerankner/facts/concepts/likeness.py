"""How alike a phrase is to each of some names, as wholes and word by word."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from rerankner.corpus.text.names import Words
from rerankner.facts.concepts.vectors import NameVectors, unit


class Likeness(NamedTuple):
    """The defaults are for a name with the very same words."""

    spelling: float = 1
    meaning: float = 1
    phrase_covered: float = 1  # each of its words by the name's most similar, with more weight on the rare ones
    name_covered: float = 1
    least_covered: float = 1  # of the name's words
    other_numbers: float = 0  # as "type 1" and "type 2" have, or "hepatitis B" and "hepatitis C"
    more_words: float = 0  # that the name has, as a logarithm
    fewer_words: float = 0

    @property
    def mean(self) -> float:
        return sum(self[:4]) / 4


def likenesses(vectors: NameVectors, phrase: Words, names: Sequence[Words]) -> list[Likeness]:
    places = {word: place for place, word in enumerate(dict.fromkeys(chain(phrase, *names)))}
    has = np.zeros((1 + len(names), len(places)), np.float32)
    for row, words in zip(has, (phrase, *names), strict=True):
        row[[places[word] for word in words]] = 1
    by_word = vectors.of_words([*places]).transpose(1, 0, 2)  # [kind, word, width]
    wholes, own = unit(has @ by_word), len(set(phrase))
    weights, by_word = np.linalg.norm(by_word[0], axis=1), unit(by_word)
    alike = (by_word[:, :own] @ by_word.transpose(0, 2, 1)).max(0).clip(0)  # [the phrase's word, any word]
    has, best = has[1:], alike.max(0)
    columns = [
        *(wholes[:, 1:] @ wholes[:, 0, :, None])[..., 0],
        (has[:, None] * alike).max(2) @ weights[:own] / weights[:own].sum(),
        has @ (best * weights) / (has @ weights),
        np.where(has, best, 1).min(1),
        [_numbers(name) != _numbers(phrase) for name in names],
        *np.log1p(np.outer([1, -1], has.sum(1) - own).clip(0)),
    ]
    return [Likeness(*row) for row in np.column_stack(columns).tolist()]


def _numbers(words: Words) -> set[str]:
    return {word for word in words if word.isdigit() or (len(word) == 1 and word.isascii())}
