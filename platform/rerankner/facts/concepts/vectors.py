"""A name as two vectors: one for how it is spelt, and one for what its words mean.

Each is a sum of rows of a table, so a million names take seconds where the encoder would take a quarter of an hour.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rerankner.corpus.text.names import Words
from rerankner.network.subwords import Subwords

Vectors = NDArray[np.float32]  # [text, 2, WIDTH]: spelling, then meaning
Runs = tuple[NDArray[np.intp], NDArray[np.intp]]  # some lists of numbers end to end, and the size of each

WIDTH = 256
_TRIGRAM_BITS = 15
TRIGRAMS = 1 << _TRIGRAM_BITS


@dataclass(frozen=True)
class NameVectors:
    subwords: Subwords
    rarity: NDArray[np.float32]  # of each trigram, by its hash
    meanings: NDArray[np.int8]  # a row for each of the `pieces`
    scales: NDArray[np.float32]  # of those rows

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: array for name, array in vars(self).items() if name != "subwords"}

    def of_words(self, words: Sequence[str]) -> Vectors:
        rows, sizes = pieces(words, self.subwords)
        by_trigrams, by_subwords = np.split(_sums(self.meanings, self.scales, rows, sizes), 2)
        spelling = _sums(signs(), self.rarity, rows[: sizes[: len(words)].sum()], sizes[: len(words)])
        return np.stack([spelling, by_trigrams + by_subwords], axis=1, dtype=np.float32)

    def codes(self, names: Sequence[Words]) -> NDArray[np.uint8]:
        """The signs of each one's vectors. The more of them two names share, the more alike the two are."""
        words, rows, sizes = distinct_words(names)
        by_word = self.of_words(words).reshape(len(words), -1)
        return np.packbits(_sums(by_word, np.ones(len(words), np.float32), rows, sizes) > 0, axis=1)


def pieces(words: Sequence[str], subwords: Subwords) -> Runs:
    """Each word's trigrams, and then each word's subwords, which are numbered after all the trigrams."""
    (trigrams, letters), (ids, counts) = _trigrams(words), _runs(subwords.of_words(words))
    return np.concatenate([trigrams, TRIGRAMS + ids]), np.concatenate([letters, counts])


def distinct_words(names: Iterable[Words]) -> tuple[list[str], *Runs]:
    """And each name as a run of places among them."""
    places: dict[str, int] = {}
    rows, sizes = _runs([places.setdefault(word, len(places)) for word in name] for name in names)
    return [*places], rows, sizes


def unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    lengths: NDArray[np.float32] = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    return np.asarray(vectors / lengths.clip(1e-9), dtype=np.float32)


@cache
def signs() -> NDArray[np.int8]:
    """A random direction for each trigram. Stored indexes depend on these very bits."""
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b"trigrams").digest(WIDTH * TRIGRAMS // 8), np.uint8))
    return (2 * bits.view(np.int8) - 1).reshape(-1, WIDTH)


def _trigrams(words: Sequence[str]) -> Runs:
    """The hash of one around each letter, and how many each word has."""
    points = np.frombuffer(f" {' '.join(words)} ".encode("utf-32-le"), np.uint32).astype(np.uint64)
    packed = (points[:-2] << np.uint64(42) | points[1:-1] << np.uint64(21) | points[2:])[points[1:-1] != ord(" ")]
    hashes = packed * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _TRIGRAM_BITS)
    return hashes.astype(np.intp), np.array([*map(len, words)], np.intp)


def _runs(groups: Iterable[Sequence[int]]) -> Runs:
    listed = [*groups]
    return np.fromiter(chain.from_iterable(listed), np.intp), np.array([*map(len, listed)], np.intp)


def _sums(
    table: NDArray[Any], weights: NDArray[np.float32], rows: NDArray[np.intp], sizes: NDArray[np.intp]
) -> NDArray[np.float32]:
    """Of each run of weighted rows. Runs of one size go together, which is many times faster than `reduceat`."""
    sums, starts = np.zeros((len(sizes), table.shape[1]), np.float32), sizes.cumsum() - sizes
    for size in np.unique(sizes):
        own = rows[starts[alike := sizes == size, None] + np.arange(size)]
        sums[alike] = (weights[own][:, None] @ table[own].astype(np.float32, copy=False))[:, 0]
    return sums
