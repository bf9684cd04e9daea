"""The part of the small decoder that only a grammar with cues needs: what each step is about, and referring back."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from rerankner.model.grammar import ROLES
from rerankner.model.networks.network import Memory
from rerankner.model.networks.tensors import Cues, Nodes
from rerankner.model.priors import FRESH, LIKENESS

_DISTANCES = 40  # four to each doubling
_WIDTH = 128


class CueReader(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.roles = nn.Embedding(ROLES, width)
        self.span_end = nn.Linear(width, width)
        self.focus = nn.Sequential(nn.Linear(3 * width, width), nn.GELU(), nn.LayerNorm(width))
        self.keys, self.queries = nn.Linear(width, 2 * _WIDTH), nn.Linear(width, 2 * _WIDTH)
        self.gates, self.distances, self.fresh = (nn.Linear(width, size) for size in (4, _DISTANCES, 1))

    def describe(self, states: Tensor, embeddings: Tensor) -> Tensor:
        """[word, feature]: two learned keys, then the word's meaning in its context and on its own."""
        return torch.cat([self.keys(states), normalize(states, dim=-1), normalize(embeddings, dim=-1)], dim=-1)

    def input_for(self, memory: Memory, nodes: Nodes, cues: Cues) -> Tensor:
        added: Tensor = self.roles(cues.role) + self.span_end(memory.input_for(nodes, cues.last))
        return added

    def references(self, states: Tensor, memory: Memory, nodes: Nodes, cues: Cues, first_pointer: int) -> Tensor:
        """[referring node, symbol]: logits for a label, which refers to nothing, and for each word."""
        assert memory.features is not None
        rows, packing, words = cues.referring, cues.packing, memory.features.shape[1]
        sentence, first, last = (each[rows] for each in (nodes.sentence, cues.first, cues.last))
        ends = [memory.inputs[sentence, first], memory.inputs[sentence, last]]
        focus = self.focus(torch.cat([states[rows], *ends], dim=-1))

        width = states.shape[-1]
        sizes = [_WIDTH, _WIDTH, width, memory.features.shape[-1] - 2 * _WIDTH - width]
        word_key, chain_key, *meanings = memory.features.split(sizes, dim=-1)
        word_query, chain_query = (self.queries(focus) * _WIDTH**-0.5).chunk(2, dim=-1)
        gates = (LIKENESS * (1 + self.gates(focus))).unflatten(1, (2, 2))
        alike = [
            gate[:, :1] * meaning[sentence, first - first_pointer]
            + gate[:, 1:] * meaning[sentence, last - first_pointer]
            for gate, meaning in zip(gates.unbind(1), meanings, strict=True)
        ]
        by_word, votes, *likeness = (
            packing.pack(packing.unpack(query) @ key.to(query.dtype).mT).float()
            for query, key in zip((word_query, chain_query, *alike), (word_key, chain_key, *meanings), strict=True)
        )
        # One good word can only speak for a chain. The mean of its words' votes can speak against it, as "she" to "he".
        sums = votes.new_zeros(len(rows), first_pointer + words)
        by_chain = sums.scatter_reduce(1, cues.aliases, votes, "mean", include_self=False).gather(1, cues.aliases)

        back = (first - first_pointer)[:, None] - torch.arange(words, device=states.device)
        buckets = (4 * back.clamp(min=0).add(1).log2()).long().clamp(max=_DISTANCES - 1)
        pointers = by_word + by_chain + sum(likeness) + self.distances(focus).gather(1, buckets)
        fresh = self.fresh(focus).float() + FRESH
        return torch.cat([fresh.expand(-1, first_pointer), pointers], dim=-1)
