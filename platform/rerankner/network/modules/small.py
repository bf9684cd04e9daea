"""Any pretrained encoder, with a new one-layer decoder that works on the encoder's states."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, logsigmoid, normalize
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rerankner.network.grammar import ROLES
from rerankner.network.modules.backbone import is_pretrained
from rerankner.network.modules.layers import DecoderLayer
from rerankner.network.modules.pointer import Memory, PointerNetwork
from rerankner.network.modules.tensors import Batch, Cues, Nodes, Packing
from rerankner.network.priors import FRESH, LIKENESS, POINTER
from rerankner.network.subwords import SHAPES

_DROPOUT = 0.1
_MAX_OFFSET = 12
_DISTANCES = 40  # four to each doubling
_WIDTH = 128


class SmallPointer(PointerNetwork):
    def __init__(
        self,
        backbone: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        labels: Sequence[str],
        has_cues: bool = False,
    ) -> None:
        super().__init__(backbone, tokenizer, labels)
        self.encoder = backbone.get_encoder() if backbone.config.is_encoder_decoder else backbone
        width = backbone.config.hidden_size
        table: Any = self.encoder.get_input_embeddings().requires_grad_(not is_pretrained(backbone))
        self.shapes = None
        if self.subwords.ignores_case:
            self.shapes = nn.Embedding.from_pretrained(torch.zeros(SHAPES, table.embedding_dim), freeze=False)
        self.word = nn.Linear(2 * width, width)
        self.word_norm = nn.LayerNorm(width)
        self.fixed_inputs = nn.Parameter(torch.randn(self.first_pointer, width))
        self.last_word = nn.Linear(width, width)
        heads = backbone.config.num_attention_heads
        self.layer = DecoderLayer(width, heads, 2 * width, norm_first=True, dropout=_DROPOUT)
        self.output_norm = nn.LayerNorm(width)
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width)
        self.offset_bias = nn.Linear(width, 2 * _MAX_OFFSET + 1)
        self.fixed_logits = nn.Linear(width, self.first_pointer)
        self.cues = CueReader(width) if has_cues else None

    def new_parameters(self) -> list[nn.Parameter]:
        return [parameter for name, parameter in self.named_parameters() if not name.startswith("encoder.")]

    def word_states(self, memory: Memory) -> Tensor:
        return memory.inputs[:, self.first_pointer :]

    def _encode(self, batch: Batch) -> Memory:
        embedded = plain = self.embed(batch)
        if self.shapes is not None:
            embedded = embedded + self.shapes(batch.shapes)
        states = self._encoder_states(embedded, batch.mask)
        packing = Packing.of(batch.word_mask)
        first, last = (states.index_select(0, packing.pack(end)) for end in (batch.first, batch.last))
        words = self.word_norm(first + self.word(dropout(torch.cat([first, last], dim=-1), _DROPOUT, self.training)))
        features = None
        if self.cues:
            opening, closing = (plain.flatten(0, 1)[packing.pack(end)] for end in (batch.first, batch.last))
            features = packing.unpack(self.cues.describe(words, opening + closing))
        return Memory(
            inputs=torch.cat([self.fixed_inputs.expand(len(batch.first), -1, -1), packing.unpack(words)], dim=1),
            keys=packing.unpack(self.key(words) * words.shape[-1] ** -0.5),
            word_mask=batch.word_mask,
            source_mask=batch.word_mask,
            layers=[self.layer.start(words, packing)],
            features=features,
        )

    def _logits(self, memory: Memory, nodes: Nodes) -> Tensor:
        reader, cues = self.cues, nodes.cues
        anchor = cues.first if cues else nodes.last_pointer
        states = memory.input_for(nodes, nodes.symbol) + self.last_word(memory.input_for(nodes, anchor))
        if reader and cues:
            states = states + reader.input_for(memory, nodes, cues)
        states = self.output_norm(self.layer(states, memory.layers[0], nodes, memory.source_mask))

        last_word = (anchor - self.first_pointer).clamp(min=-1)
        offsets = torch.arange(memory.keys.shape[1], device=states.device) - last_word[:, None]
        bias = self.offset_bias(states).gather(1, offsets.clamp(-_MAX_OFFSET, _MAX_OFFSET) + _MAX_OFFSET)
        pointers = memory.pointer_logits(self.query(states), nodes) + bias
        logits = first_taken(self.fixed_logits(states).float(), pointers.float() + POINTER, nodes.allowed)
        if reader and cues and len(cues.referring):  # an antecedent is the best word, and not the leftmost good one
            references = reader.references(states, memory, nodes, cues, self.first_pointer)
            logits = logits.index_copy(0, cues.referring, references)
        return logits


def first_taken(fixed: Tensor, pointers: Tensor, allowed: Tensor) -> Tensor:
    """Log-probabilities for a walk over the allowed words, left to right, that stops at the first it takes.

    Mentions come in text order, so the next pointer is the leftmost good word. A softmax would have to
    learn to prefer it to equally good words further on; here each word only says whether it is good.
    END and the labels share the probability that no word is taken.
    """
    fixed_allowed, pointer_allowed = allowed.split([fixed.shape[-1], pointers.shape[-1]], dim=-1)
    passed = (logsigmoid(-pointers) * pointer_allowed).cumsum(-1)
    fixed = fixed.masked_fill(~fixed_allowed, torch.finfo(fixed.dtype).min).log_softmax(-1)
    # passed includes the word's own refusal, and sigmoid(x) / sigmoid(-x) = exp(x).
    return torch.cat([fixed + passed[..., -1:], pointers + passed], dim=-1)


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
