"""The fact head's loss, on the gold mentions and on those that the model has just made up."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from rerankner.network.grammar import Entity, Example, Mark
from rerankner.network.modules.facts import FactHead
from rerankner.network.pairs import FactSchema, Placed, Stretch, blocks

_CONCEPT_WEIGHT = 8.0  # a document has far fewer relations between concepts than it has mentions
_MADE_UP = -1  # the number of a mention that is not in the gold
_DOCUMENTS_APART = 1 << 20  # in sentences


def fact_loss(
    head: FactHead, states: Tensor, examples: Sequence[Example], unmarked: Sequence[Sequence[Entity]]
) -> Tensor:
    """Summed over the questions, and averaged over sentences. `states` are [sentence, word, width].

    A relation between concepts is one question, which the pairs of their mentions answer together. The scorer's
    `unmarked` mentions teach the head that a false mention has no relations.
    """
    first_pointer = 1 + len(head.marks)
    stretches, words, marks = list[Stretch](), list[Tensor](), list[tuple[int, Mark]]()
    for row, example in sorted(enumerate(examples), key=lambda each: each[1].place):
        known = all(mark.relations_known for mark in example.marks)
        made_up = [Mark(entity, _MADE_UP, relations_known=known) for entity in unmarked[row] if not example.partial]
        if own := sorted([*example.marks, *made_up]):
            document, part = example.place
            placed = [Placed([p - first_pointer for p in m.entity.pointers], m.entity.label - 1) for m in own]
            stretches.append(Stretch(len(example.words), document * _DOCUMENTS_APART + part, placed))
            words.append(torch.arange(len(example.words)) + row * states.shape[1])
            marks += [(document, mark) for mark in own]

    logits, rows = [], list[tuple[int, int, int]]()
    for block in blocks(head.schema, stretches):
        places = torch.cat([words[each] for each in block.stretches]).to(states.device)
        arrays = [torch.from_numpy(array).to(states.device) for array in block.arrays]
        logits.append(torch.stack(head(states.flatten(0, 1).index_select(0, places).float(), *arrays), 2)[arrays[-1]])
        pairs, channels = block.arrays.allowed.nonzero()
        ends = (block.first_mention + end[pairs] for end in (block.arrays.head, block.arrays.tail))
        rows += np.column_stack([*ends, channels]).tolist()

    questions: dict[Hashable, int] = {}
    members, targets = list[tuple[int, int]](), list[tuple[bool, float]]()
    for row, (one, other, channel) in enumerate(rows):
        for question, is_true, weight in _questions(head.schema, marks[one], marks[other][1], channel):
            if questions.setdefault(question or row, len(questions)) == len(targets):
                targets.append((is_true, weight))
            members.append((row, questions[question or row]))
    if not members:
        return states.new_zeros((), dtype=torch.float32)
    row_of, question_of = torch.tensor(members, device=states.device).T
    pooled = _log_sum_exp(torch.cat(logits)[row_of], question_of, len(targets))
    wanted, weights = pooled.new_tensor(targets).T[..., None].expand(-1, -1, 2)
    return binary_cross_entropy_with_logits(pooled, wanted, weights, reduction="sum") / 2 / len(examples)


def _questions(
    schema: FactSchema, head: tuple[int, Mark], tail: Mark, channel: int
) -> Iterator[tuple[Hashable, bool, float]]:
    """What a pair's logit is asked, the answer, and its weight. A question that no other pair shares is None."""
    (document, mark), kind = head, schema.channels[channel].kind
    if kind == "attribute":
        if mark.number != _MADE_UP:
            yield None, (channel, mark.number) in mark.facts, schema.channels[channel].weight
    elif mark.relations_known and tail.relations_known:
        if kind == "relation":
            yield None, (channel, tail.number) in mark.facts, 1
            return
        for one, other in product(mark.concepts, tail.concepts):
            yield (document, one, other, channel), (channel, other) in mark.facts, _CONCEPT_WEIGHT


def _log_sum_exp(logits: Tensor, groups: Tensor, count: int) -> Tensor:
    index, empty = groups[:, None].expand_as(logits), logits.new_zeros(count, logits.shape[1])
    peaks = empty.scatter_reduce(0, index, logits.detach(), "amax", include_self=False)
    return peaks + empty.scatter_add(0, index, (logits - peaks[groups]).exp()).log()
