"""Any pretrained encoder, with a new one-layer decoder that works on the encoder's states."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rerankner.network.grammar import ROLES
from rerankner.network.modules.backbone import is_pretrained
from rerankner.network.modules.kernels import Linear, dropout
from rerankner.network.modules.layers import DecoderLayer
from rerankner.network.modules.pointer import Memory, PointerNetwork, entries, products
from rerankner.network.modules.tensors import Batch, Nodes, Packing, References
from rerankner.network.subwords import PLACES, SHAPES

_DROPOUT = 0.1
_MAX_OFFSET = 12
_DISTANCES = 40  # four to each doubling
_WIDTH = 128

# Added to the logits, so that the decoder starts with sensible habits. Trained weights rely on them.
_POINTER = -2.0  # at first a word is taken about one time in eight, so that later words can be reached
_LIKENESS = 3.0  # at first, what the same word again adds to an antecedent's logit, from each end of a mention
_FRESH = 3 * _LIKENESS  # and what starting a new chain has against that


class SmallPointer(PointerNetwork):
    def __init__(
        self,
        backbone: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        labels: Sequence[str],
        has_cues: bool = False,
    ) -> None:
        super().__init__(backbone, tokenizer, labels)
        width = backbone.config.hidden_size
        table: Any = self.encoder.get_input_embeddings().requires_grad_(not is_pretrained(backbone))
        self.shapes = None
        if self.subwords.ignores_case:
            self.shapes = nn.Embedding.from_pretrained(torch.zeros(SHAPES, table.embedding_dim), freeze=False)
        self.matches: MatchReader | None = None
        self.word = Linear(2 * width, width)
        self.word_norm = nn.LayerNorm(width)
        self.fixed_inputs = nn.Parameter(torch.randn(self.first_pointer, width))
        self.last_word = Linear(width, width)
        heads = backbone.config.num_attention_heads
        self.layer = DecoderLayer(width, heads, 2 * width, norm_first=True, dropout=_DROPOUT)
        self.output_norm = nn.LayerNorm(width)
        self.query, self.key = Linear(width, width), Linear(width, width)
        self.offset_bias = Linear(width, 2 * _MAX_OFFSET + 1)
        self.fixed_logits = Linear(width, self.first_pointer)
        self.cues = CueReader(width) if has_cues else None

    def add_match_reader(self) -> None:
        table: Any = self.encoder.get_input_embeddings()
        self.matches = MatchReader(table.embedding_dim, len(self.labels)).to(self.device)

    def new_parameters(self) -> list[nn.Parameter]:
        return [parameter for name, parameter in self.named_parameters() if not name.startswith("encoder.")]

    def word_states(self, memory: Memory) -> Tensor:
        return memory.inputs[:, self.first_pointer :]

    def _encode(self, batch: Batch) -> Memory:
        plain = self.embed(batch)
        states = self._encoder_states(self.with_hints(plain, batch.shapes, batch.matches), batch)
        return self.read_words(states, plain, batch.first, batch.last, Packing.of(batch.word_mask), batch.word_mask)

    def with_hints(self, embedded: Tensor, shapes: Tensor, matches: Tensor) -> Tensor:
        """What the subwords do not show: their letter case, and whether the vocabulary has them."""
        for table, rows in ((self.shapes, shapes), (self.matches, matches)):
            embedded = embedded if table is None else embedded + table(rows)
        return embedded

    def read_words(
        self, states: Tensor, plain: Tensor, first: Tensor, last: Tensor, packing: Packing, word_mask: Tensor
    ) -> Memory:
        """From the subwords' states and their own embeddings. `first` and `last` are each word's subwords."""
        ends = [states.index_select(0, end) for end in (first, last)]
        words = self.word_norm(ends[0] + self.word(dropout(torch.cat(ends, dim=1), _DROPOUT, self.training)))
        features = self.cues.describe(words, plain[first] + plain[last]) if self.cues else ()
        return Memory(
            inputs=torch.cat([self.fixed_inputs.expand(packing.shape[0], -1, -1), packing.unpack(words)], dim=1),
            keys=packing.unpack(self.key(words).float() * self.key.in_features**-0.5),
            source_mask=word_mask,
            layers=[self.layer.start(words, packing)],
            features=[*map(packing.unpack, features)],
        )

    def decoder_states(self, memory: Memory, nodes: Nodes) -> Tensor:
        input_for = partial(memory.input_for, nodes.sentence)
        states = input_for(nodes.symbol) + self.last_word(input_for(nodes.anchor))
        if self.cues:
            states = states + self.cues.roles(nodes.role) + self.cues.span_end(input_for(nodes.last))
        normed: Tensor = self.output_norm(self.layer(states, memory.layers[0], nodes, memory.source_mask))
        return normed

    def _logits(self, memory: Memory, nodes: Nodes, states: Tensor) -> Tensor:
        last_word = (nodes.anchor - self.first_pointer).clamp(min=-1)
        offsets = torch.arange(memory.keys.shape[1], device=states.device) - last_word[:, None]
        bias = self.offset_bias(states).gather(1, offsets.clamp(-_MAX_OFFSET, _MAX_OFFSET) + _MAX_OFFSET)
        pointers = products(self.query(states), memory.keys, nodes.packing) + bias + _POINTER
        return first_taken(self.fixed_logits(states).float(), pointers, nodes.allowed)

    def _reference_logits(self, memory: Memory, references: References, states: Tensor) -> Tensor:
        """An antecedent is the best word, and not the leftmost good one."""
        assert self.cues
        return self.cues.references(memory, references, states, self.first_pointer)


def first_taken(fixed: Tensor, pointers: Tensor, allowed: Tensor) -> Tensor:
    """Log-probabilities for a walk over the allowed words, left to right, that stops at the first it takes.

    Mentions come in text order, so the next pointer is the leftmost good word. A softmax would have to
    learn to prefer it to equally good words further on; here each word only says whether it is good.
    END and the labels share the probability that no word is taken.
    """
    first_pointer = int(fixed.shape[-1])
    passed = torch.where(allowed[..., first_pointer:], -softplus(pointers), 0.0).cumsum(-1)
    fixed = torch.where(allowed[..., :first_pointer], fixed, torch.finfo(fixed.dtype).min).log_softmax(-1)
    # passed includes the word's own refusal, and sigmoid(x) / sigmoid(-x) = exp(x).
    return torch.cat([fixed + passed[..., -1:], pointers + passed], dim=-1)


class MatchReader(nn.Module):
    """A row for being in a match, one for the place in it, and one for its label."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.any, self.places, self.labels = (nn.Parameter(torch.zeros(n, width)) for n in (1, PLACES, 1 + labels))

    def forward(self, matches: Tensor) -> Tensor:
        label = matches.div(PLACES, rounding_mode="trunc")
        rows = self.any + self.places.index_select(0, matches - PLACES * label) + self.labels.index_select(0, label)
        return rows * (matches > 0)[:, None]


class CueReader(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.roles = nn.Embedding(ROLES, width)
        self.span_end = Linear(width, width)
        self.focus = nn.Sequential(Linear(3 * width, width), nn.GELU(), nn.LayerNorm(width))
        self.keys, self.queries = Linear(width, 2 * _WIDTH), Linear(width, 2 * _WIDTH)
        self.gates, self.distances, self.fresh = (Linear(width, size) for size in (4, _DISTANCES, 1))
        # A table, since ONNX has no exact logarithm to base 2.
        buckets = 4 * torch.arange(1, 2 ** (_DISTANCES // 4) + 1).log2()
        self._buckets = buckets.long().clamp(max=_DISTANCES - 1)

    def describe(self, states: Tensor, embeddings: Tensor) -> Sequence[Tensor]:
        """Each is [word, feature]: two learned keys, then the word's meaning in its context and on its own."""
        return *self.keys(states).split(_WIDTH, dim=1), normalize(states, dim=1), normalize(embeddings, dim=1)

    def references(self, memory: Memory, references: References, states: Tensor, first_pointer: int) -> Tensor:
        sentence, aliases, packing = references.sentence, references.aliases, references.packing
        ends = (references.first, references.last)
        focus = self.focus(torch.cat([states, *(memory.input_for(sentence, end) for end in ends)], dim=1))
        first, last = (end - first_pointer for end in ends)

        word_keys, chain_keys, *meanings = memory.features
        word_query, chain_query = (self.queries(focus) * _WIDTH**-0.5).split(_WIDTH, dim=1)
        pointers, gates = products(word_query, word_keys, packing), _LIKENESS * (1 + self.gates(focus))
        for gate, meaning in zip(gates.split(2, dim=1), meanings, strict=True):
            query = gate[:, :1] * entries(meaning, sentence, first) + gate[:, 1:] * entries(meaning, sentence, last)
            pointers = pointers + products(query, meaning, packing)

        # One good word can only speak for a chain. The mean of its words' votes can speak against it, as "she" to "he".
        votes, zeros = products(chain_query, chain_keys, packing), torch.zeros_like(references.allowed).float()
        sums, sizes = (zeros.scatter_add(1, aliases, each) for each in (votes, torch.ones_like(votes)))
        pointers = pointers + sums.gather(1, aliases) / sizes.gather(1, aliases)

        back = first[:, None] - torch.arange(aliases.shape[1], device=states.device)
        buckets = self._buckets.to(states.device)[back.clamp(0, len(self._buckets) - 1)]
        pointers = pointers + self.distances(focus).gather(1, buckets)
        return torch.cat([(self.fresh(focus).float() + _FRESH).repeat(1, first_pointer), pointers], dim=1)
