"""Any pretrained encoder, with a new one-layer decoder that works on the encoder's states."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, logsigmoid
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rerankner.model.networks.backbone import is_pretrained
from rerankner.model.networks.cues import CueReader
from rerankner.model.networks.layers import DecoderLayer
from rerankner.model.networks.network import Memory, PointerNetwork
from rerankner.model.networks.packing import Packing
from rerankner.model.networks.tensors import Batch, Nodes
from rerankner.model.priors import POINTER
from rerankner.model.subwords import SHAPES

_DROPOUT = 0.1
_MAX_OFFSET = 12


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
