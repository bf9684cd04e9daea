"""The mention scorer: a logit for every span of words and every label, read from the pointer decoder's word states.

It errs differently from the decoder, which is what makes it worth asking. A mention with gaps is judged by its parts,
which are spans too: there is a logit for being a fragment of such a mention, and one for being a gap in it.
"""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, dropout, gelu, pad

from rerankner.model.grammar import Example, first_pointer
from rerankner.model.mentions.entities import Entity, to_entities

MAX_WIDTH = 40

_HIDDEN, _DROPOUT = 192, 0.1
_MIN_WIDTH, _COVERED = 8, 0.997
_PRIOR = -6.0  # nearly no span is a mention


@dataclass(frozen=True)
class ScorerShape:
    width: int  # of the longest span, in words
    gaps: bool

    @classmethod
    def learn(cls, examples: Sequence[Example], labels: int) -> Self:
        entities = [entity for example in examples for entity in to_entities(example.target, labels)]
        widths = [last - first + 1 for entity in entities for first, last in entity.fragments + entity.gaps]
        width = int(np.quantile(widths or [0], _COVERED, method="higher"))
        return cls(min(max(width, _MIN_WIDTH), MAX_WIDTH), any(entity.has_gaps for entity in entities))


class MentionScorer(nn.Module):
    """A span's channels are: each label; then, if there are gaps, a fragment of each label, and a gap."""

    def __init__(self, state_width: int, labels: int, shape: ScorerShape) -> None:
        super().__init__()
        self.labels, self.shape = labels, shape
        self.parts = nn.Linear(state_width, 7 * _HIDDEN)
        self.widths = nn.Parameter(torch.zeros(shape.width, _HIDDEN))
        self.output = nn.Linear(_HIDDEN, 2 * labels + 1 if shape.gaps else labels)
        nn.init.constant_(self.output.bias, _PRIOR)

    def forward(self, states: Tensor, word_mask: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, [span, channel], and which spans exist, [sentence, start, width]. `states` are the words'."""
        parts = self.parts(dropout(states, _DROPOUT, self.training)).float() * word_mask[..., None]
        first, last, before, after, left, right, inside = parts.chunk(7, dim=-1)
        first = first + pad(before, (0, 0, 1, 0))[:, :-1]
        last = last + pad(after, (0, 0, 0, 1))[:, 1:]
        total = inside.cumsum(1)

        exists = pad(word_mask, (0, self.shape.width - 1)).unfold(1, self.shape.width, 1)
        start, extra = exists.flatten(0, 1).nonzero().unbind(1)

        def at(words: Tensor, index: Tensor) -> Tensor:
            return words.flatten(0, 1).index_select(0, index)

        end = start + extra
        mean = (at(total, end) - at(total - inside, start)) / (extra + 1)[:, None]
        hidden = at(first, start) + at(last, end) + mean + self.widths.index_select(0, extra)
        return self.output(gelu(torch.addcmul(hidden, at(left, start), at(right, end)))), exists

    def grids(self, states: Tensor, word_mask: Tensor) -> NDArray[np.float32]:
        """[sentence, start, width, channel], with minus infinity where there is no span."""
        logits, exists = self(states, word_mask)
        grids = logits.new_full((*exists.shape, logits.shape[1]), -torch.inf, dtype=torch.float32)
        grids[exists] = logits.float()
        return np.asarray(grids.cpu())

    def loss(self, states: Tensor, word_mask: Tensor, examples: Sequence[Example]) -> Tensor:
        """Summed over a sentence's spans, as the likelihood is over its symbols, and averaged over sentences."""
        logits, exists = self(states, word_mask)
        wanted = np.zeros((*exists.shape, logits.shape[1]), dtype=bool)
        for sentence, example in enumerate(examples):
            for start, extra, channel in self._marks(to_entities(example.target, self.labels)):
                if extra < self.shape.width:
                    wanted[sentence, start, extra, channel] = True
        targets = torch.from_numpy(wanted).to(exists.device)[exists].float()
        return binary_cross_entropy_with_logits(logits.float(), targets, reduction="sum") / len(examples)

    def _marks(self, entities: Set[Entity]) -> Iterator[tuple[int, int, int]]:
        shift = first_pointer(self.labels)
        for entity in entities:
            channel = entity.label - 1 + self.labels * entity.has_gaps
            yield from ((first - shift, last - first, channel) for first, last in entity.fragments)
            yield from ((first - shift, last - first, 2 * self.labels) for first, last in entity.gaps)
