"""The mention scorer: a logit for every span of words and every label, read from the pointer decoder's word states.

It errs differently from the decoder, which is what makes it worth asking. A mention with gaps is judged by its parts,
which are spans too: there is a logit for being a fragment of such a mention, and one for being a gap in it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, gelu, pad, softplus

from rerankner.network.grammar import Entity, Example, first_pointer
from rerankner.network.modules.kernels import Linear, dropout
from rerankner.network.modules.tensors import Packing
from rerankner.network.span_logits import MAX_WIDTH

_HIDDEN, _DROPOUT = 192, 0.1
_MIN_WIDTH, _COVERED = 8, 0.997
_PRIOR = -6.0  # nearly no span is a mention
_MARKED = 0.5  # the share of its mentions that a partial annotation is taken to have


@dataclass(frozen=True)
class ScorerShape:
    width: int  # of the longest span, in words
    gaps: bool

    @classmethod
    def learn(cls, examples: Sequence[Example]) -> Self:
        entities = [entity for example in examples for entity in example.grammar.entities(example.target)]
        widths = [last - first + 1 for entity in entities for first, last in entity.fragments + entity.gaps]
        width = int(np.quantile(widths or [0], _COVERED, method="higher"))
        return cls(min(max(width, _MIN_WIDTH), MAX_WIDTH), any(entity.has_gaps for entity in entities))


class MentionScorer(nn.Module):
    """A span's channels are: each label; then, if there are gaps, a fragment of each label, and a gap."""

    def __init__(self, state_width: int, labels: int, shape: ScorerShape, *, is_flat: bool = False) -> None:
        super().__init__()
        self.labels, self.shape = labels, shape
        self.is_flat = is_flat  # for the loss: whether the training data's mentions never overlap
        self.parts = Linear(state_width, 7 * _HIDDEN)
        self.widths = nn.Parameter(torch.zeros(shape.width, _HIDDEN))
        self.output = nn.Linear(_HIDDEN, 2 * labels + 1 if shape.gaps else labels)
        nn.init.constant_(self.output.bias, _PRIOR)

    def forward(self, states: Tensor, room: Tensor, may_start: Tensor) -> Tensor:
        """Logits, [start, width, channel], and minus infinity where no span is.

        The arguments have a row for each word of some sentences, end to end. A word's `room` is how many words of its
        sentence come after it.
        """
        parts = self.parts(dropout(states, _DROPOUT, self.training)).float()
        first, last, before, after, left, right, inside = parts.split(_HIDDEN, dim=1)
        goes_on, width = (room > 0)[:, None], self.shape.width
        first = first + pad(before * goes_on, (0, 0, 1, 0))[:-1]
        last = last + pad(after, (0, 0, 0, 1))[1:] * goes_on
        last, right, inside = (pad(each, (0, 0, 0, width)) for each in (last, right, inside))

        logits, total = [], torch.zeros_like(first)
        for extra in range(width):  # one width at a time fits a CPU's cache
            ends = slice(extra, extra - width)
            total = total + inside[ends]
            hidden = (first + last[ends]).add_(total, alpha=1 / (extra + 1)).add_(self.widths[extra])
            with torch.autocast(states.device.type, enabled=False):
                logits.append(self.output(gelu(hidden.addcmul(left, right[ends]))))
        exists = may_start[:, None] & (torch.arange(width, device=room.device) <= room[:, None])
        return torch.where(exists[:, :, None], torch.stack(logits, dim=1), -torch.inf)

    def grids(self, states: Tensor, examples: Sequence[Example]) -> Tensor:
        """Those of the examples, end to end. `states` are their words', [sentence, word, width]."""
        places = torch.arange(states.shape[1], device=states.device)
        given, words = places.new_tensor([(len(e.grammar.given), len(e.words)) for e in examples]).T[..., None]
        packing = Packing.of(places < words)
        return self.forward(*map(packing.pack, (states, words - 1 - places, places >= given)))

    def loss(self, logits: Tensor, examples: Sequence[Example]) -> Tensor:
        """Of their grids. Summed over a sentence's spans, as the likelihood is over its symbols, and then averaged.

        In a partial example, a span is unmarked if it is no mention or if it was passed over. Its loss is minus the
        log of that, which is bounded: a mention that the model is sure of is no longer pushed down. If mentions are
        flat, a span that overlaps a marked one is still known to be none.
        """
        wanted, before = np.zeros(logits.shape, dtype=np.float32), 0
        for example in examples:
            chances = dict.fromkeys(example.grammar.entities(example.target), 1.0) | dict(example.chances)
            for entity, chance in sorted(chances.items(), key=lambda each: each[1]):
                for start, extra, channel in self._marks(entity):
                    if extra < self.shape.width and (self.shape.gaps or not entity.has_gaps):
                        wanted[before + start, extra, channel] = chance
            before += len(example.words)
        exists, targets = logits != -torch.inf, torch.from_numpy(wanted).to(logits.device)
        loss = binary_cross_entropy_with_logits(logits[exists], targets[exists], reduction="sum")
        if any(example.partial for example in examples):
            unmarked = exists & (targets == 0) & self._unknown(examples).to(exists.device)[:, :, None]
            loss = loss - softplus(logits[unmarked] + math.log(1 - _MARKED)).sum()
        return loss / len(examples)

    def _unknown(self, examples: Sequence[Example]) -> Tensor:
        """[start, width]: where a mention may have been passed over."""
        shift, unknown = first_pointer(self.labels), []
        for example in examples:
            taken = {*example.target} if self.is_flat else ()
            unknown += [example.partial and shift + word not in taken for word in range(len(example.words))]
        return pad(torch.tensor(unknown), (0, self.shape.width - 1)).unfold(0, self.shape.width, 1).cummin(1).values

    def unmarked(self, grid: Tensor, example: Example) -> Iterator[Entity]:
        """Its mentions where the example's target has none."""
        shift, likely = first_pointer(self.labels), grid[:, :, : self.labels]
        taken = {pointer for entity in example.grammar.entities(example.target) for pointer in entity.pointers}
        for start, extra, label in (likely > 0).nonzero()[likely[likely > 0].argsort(descending=True)].tolist():
            if taken.isdisjoint(pointers := range(shift + start, shift + start + extra + 1)):
                taken.update(pointers)
                yield Entity(tuple(pointers), label + 1)

    def _marks(self, entity: Entity) -> Iterator[tuple[int, int, int]]:
        shift, channel = first_pointer(self.labels), entity.label - 1 + self.labels * entity.has_gaps
        yield from ((first - shift, last - first, channel) for first, last in entity.fragments)
        yield from ((first - shift, last - first, 2 * self.labels) for first, last in entity.gaps)
