"""A step of calibration: from a batch of examples, through noise and candidates, to the loss."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import torch

from rerankner.config.trial import LossSettings, Noise
from rerankner.model.grammar import Example, Swap, Symbols
from rerankner.model.networks.network import Memory, PointerNetwork
from rerankner.model.networks.tensors import Batch
from rerankner.model.objectives.losses import Candidate, candidate_terms
from rerankner.model.objectives.noise import Terms, mask_words, with_adversary
from rerankner.model.search import search_encoded

Beams = list[Sequence[Candidate]]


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
            batch = mask_words(batch, noise.word_masking, network.mask_id)
        beams: Beams = []

        def terms_of(batch: Batch) -> Terms:
            memory = network.encode(batch)
            beams[:] = beams or self.candidates(network, memory, examples)
            return candidate_terms(network, memory, examples, beams, self.settings)

        if noise.adversarial:
            return with_adversary(terms_of, batch, network.embed(batch), noise.adversarial)
        return terms_of(batch)
