"""Learns what words mean in one vocabulary, by drawing the names of each concept together.

That is SapBERT's idea (Liu et al., 2021), for a table of trigrams and subwords in place of an encoder. It starts from
the backbone's own subwords, and learns such things as that "haematuria" is "hematuria", and "renal" is "kidney".
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy, embedding_bag, normalize

from rerankner.corpus.text.names import Words, words_of
from rerankner.facts.concepts.index import Names
from rerankner.facts.concepts.learned import LearnedName
from rerankner.facts.concepts.vectors import TRIGRAMS, WIDTH, NameVectors, distinct_words, pieces, signs, unit
from rerankner.network.subwords import Subwords

_SAMPLE = 100_000  # names, which show well enough what is rare
_FEWEST_STEPS, _MOST_STEPS, _PASSES = 10, 200, 16
_PAIRS, _LEARNED_PAIRS = 896, 128  # in a step
_RATE, _TEMPERATURE = 0.01, 0.07
_TRIGRAM_SHARE = 0.15  # the length of a trigram's first vector, against a subword's


def learn_vectors(
    names: Names,
    learned: Sequence[LearnedName],
    subwords: Subwords,
    embeddings: NDArray[np.float32],
    on_progress: Callable[[int, int], None],
) -> NameVectors:
    """`embeddings` are the backbone's."""
    sample = names.words(range(0, len(names), 1 + len(names) // _SAMPLE)) + [words_of(each.text) for each in learned]
    words, places, _ = distinct_words(sample)
    rows, sizes = pieces(words, subwords)
    uses = np.bincount(rows, np.tile(np.bincount(places), 2).repeat(sizes), TRIGRAMS + len(embeddings))
    rarity = np.log(2 + len(sample) / (1 + uses)).astype(np.float32)
    directions = np.concatenate([_TRIGRAM_SHARE * unit(signs().astype(np.float32)), unit(_narrowed(embeddings))])
    table = torch.tensor(directions * (rarity / rarity.mean())[:, None], requires_grad=True)

    synonyms, optimizer = _Synonyms(names, learned), torch.optim.Adam([table], fused=True)
    for step, (concepts, phrases) in enumerate(synonyms.batches()):
        first, second = _encoded(table, phrases, subwords).chunk(2)
        also_right = torch.from_numpy(concepts[:, None] == concepts).fill_diagonal_(False)
        logits = (first @ second.T / _TEMPERATURE).masked_fill(also_right, -torch.inf)
        torch.autograd.backward(cross_entropy(logits, torch.arange(len(concepts))))
        optimizer.param_groups[0]["lr"] = _RATE * (1 - step / synonyms.steps)
        optimizer.step()
        optimizer.zero_grad()
        on_progress(step + 1, synonyms.steps)
    meanings = table.detach().numpy()
    scales = np.abs(meanings).max(1).clip(1e-9) / np.float32(127)
    return NameVectors(subwords, rarity[:TRIGRAMS], np.rint(meanings / scales[:, None]).astype(np.int8), scales)


class _Synonyms:
    def __init__(self, names: Names, learned: Sequence[LearnedName]) -> None:
        self._names = names
        self._concept_of, self._sizes, label_of = (names.arrays[key] for key in ("concept_of", "sizes", "label_of"))
        has_synonyms = self._sizes[self._concept_of] > 1
        self._pools = [np.flatnonzero(has_synonyms & (label_of == label)) for label in range(len(names.labels))]
        self._learned: list[list[tuple[Words, int]]] = [[] for _ in names.labels]
        for text, _, (id, *others), *_ in learned:
            if not others and words_of(text) and (name := names.preferred(id)) is not None:
                self._learned[label_of[name]].append((words_of(text), self._concept_of[name]))
        self._counts = np.array([len(one) + len(other) for one, other in zip(self._pools, self._learned, strict=True)])
        count = int(self._counts.sum())
        self.steps = count and min(max(_PASSES * count // _PAIRS, _FEWEST_STEPS), _MOST_STEPS)

    def batches(self) -> Iterator[tuple[NDArray[np.intp], list[Words]]]:
        """Concepts of one label; a name of each, and then another name of each."""
        by_concept, starts = self._concept_of.argsort(kind="stable"), self._sizes.cumsum() - self._sizes
        rng, shares = np.random.default_rng(0), self._counts**0.1  # a small label has as much to learn as a large one
        for _ in range(self.steps):
            label = rng.choice(len(shares), p=shares / shares.sum())
            pool, learned = self._pools[label], self._learned[label]
            drawn = pool[rng.choice(len(pool), min(_PAIRS, len(pool)), replace=False)]
            own = [learned[number] for number in rng.permutation(len(learned))[:_LEARNED_PAIRS]]
            concepts = np.array([*self._concept_of[drawn], *(concept for _, concept in own)])
            others = by_concept[starts[concepts] + rng.integers(self._sizes[concepts])]
            yield concepts, [*self._names.words(drawn), *(words for words, _ in own), *self._names.words(others)]


def _narrowed(embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
    """Along their principal axes."""
    centred = embeddings - embeddings.mean(0)
    axes = np.linalg.eigh((centred.T @ centred).astype(float))[1][:, ::-1][:, :WIDTH].astype(np.float32)
    return np.pad(centred @ axes, ((0, 0), (0, WIDTH - axes.shape[1])))


def _encoded(table: Tensor, phrases: Sequence[Words], subwords: Subwords) -> Tensor:
    """As `NameVectors` gives their meanings."""

    def sums(of: Tensor, rows: NDArray[np.intp], sizes: NDArray[np.intp]) -> Tensor:
        return embedding_bag(torch.from_numpy(rows), of, torch.from_numpy(sizes.cumsum() - sizes), mode="sum")

    words, *places = distinct_words(phrases)
    by_trigrams, by_subwords = sums(table, *pieces(words, subwords)).chunk(2)
    return normalize(sums(by_trigrams + by_subwords, *places))
