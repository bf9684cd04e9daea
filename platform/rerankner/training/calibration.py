"""A step of calibration: from a batch of examples, through noise and candidates, to the loss."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import normalize

from rerankner.config.trial import LossSettings, Noise, RiskLoss
from rerankner.network.grammar import Example, Swap, Symbols
from rerankner.network.modules.pointer import Memory, PointerNetwork
from rerankner.network.modules.tensors import Batch
from rerankner.network.search import search_encoded
from rerankner.training.losses import Candidate, candidate_terms, mle_terms

Terms = dict[str, Tensor]
Beams = list[Sequence[Candidate]]


def mask_words(batch: Batch, share: float | Tensor, mask_id: int) -> Batch:
    """A hidden word keeps its number of subwords and its letter case. The share may be given for each word."""
    hidden = (torch.rand(len(batch.first)) < share).to(batch.ids.device)
    edges = batch.ids.new_zeros(len(batch.ids) + 1)
    edges[batch.first[hidden]] += 1
    edges[batch.last[hidden] + 1] -= 1
    return replace(batch, ids=batch.ids.masked_fill(edges.cumsum(0)[:-1] > 0, mask_id))


def _in_mentions(examples: Sequence[Example], first_pointer: int) -> Tensor:
    """[word]. The others may be what a fact rests on: with "no" hidden, a negation would be learnt from nothing."""
    return torch.tensor([first_pointer + at in each.target for each in examples for at in range(len(each.words))])


def with_adversary(terms_of: Callable[[Batch], Terms], batch: Batch, embedded: Tensor, size: float) -> Terms:
    """The mean of the terms as they are, and after the shift of the embeddings that raises the loss fastest.

    Finding that shift takes a backward pass, which leaves the first half of the loss's gradient in the weights.
    """
    none = torch.zeros_like(embedded, requires_grad=True)
    plain = terms_of(replace(batch, shift=none))
    (plain["loss"] / 2).backward()
    assert none.grad is not None
    by_piece = batch.pieces.unpack(none.grad)
    uphill = batch.pieces.pack(normalize(by_piece.flatten(1)).view_as(by_piece))
    length = embedded.detach().norm(dim=-1).mean()
    pushed = terms_of(replace(batch, shift=size * length * uphill))
    return {name: (plain[name].detach() + pushed[name]) / 2 for name in plain}


class CandidateSource(Protocol):
    def __call__(self, network: PointerNetwork, memory: Memory, examples: Sequence[Example]) -> Beams:
        """Each example's candidates, in beam order."""


@dataclass(frozen=True)
class StoredCandidates:
    by_id: Mapping[str, Sequence[Candidate]]

    def __call__(self, network: PointerNetwork, memory: Memory, examples: Sequence[Example]) -> Beams:
        return [self.by_id[example.id] for example in examples]


@dataclass(frozen=True)
class FreshCandidates:
    """The network's beam as it is now, from the very encoding that the loss will use. That costs only the decoder."""

    beams: int
    reward: Callable[[Example, Symbols], float]

    def __call__(self, network: PointerNetwork, memory: Memory, examples: Sequence[Example]) -> Beams:
        training = network.training
        with torch.no_grad():
            found = search_encoded(network.eval(), memory.select(range(len(examples))), examples, self.beams)
        network.train(training)
        return [
            [Candidate(each.symbols, self.reward(example, each.symbols)) for each in beam]
            for example, beam in zip(examples, found, strict=True)
        ]


@dataclass(frozen=True)
class Calibration:
    """An objective for the trainer. All its randomness is torch's, which the trainer seeds."""

    settings: LossSettings
    candidates: CandidateSource
    noise: Noise = field(default_factory=Noise)
    swap: Swap | None = None

    def __call__(self, network: PointerNetwork, examples: Sequence[Example]) -> Terms:
        noise = self.noise
        if self.swap and noise.mention_swapping:
            rng = random.Random(int(torch.randint(1 << 62, ())))
            examples = [self.swap(example, noise.mention_swapping, rng) for example in examples]
        batch = network.batch(examples)
        if noise.word_masking:
            may_hide = _in_mentions(examples, network.first_pointer) if network.facts else 1
            batch = mask_words(batch, noise.word_masking * may_hide, network.mask_id)
        beams: Beams = []

        def terms_of(batch: Batch) -> Terms:
            memory = network.encode(batch)
            if isinstance(self.settings, RiskLoss) and not self.settings.alpha:  # so no beam has to be searched
                return mle_terms(network, memory, examples)
            beams[:] = beams or self.candidates(network, memory, examples)
            return candidate_terms(network, memory, examples, beams, self.settings)

        if noise.adversarial:
            return with_adversary(terms_of, batch, network.embed(batch), noise.adversarial)
        return terms_of(batch)
