"""The paper's network: BART's encoder and decoder with a pointer head (its Appendix C; Yan et al. 2021)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rerankner.network.modules.kernels import Linear, dropout
from rerankner.network.modules.layers import DecoderLayer
from rerankner.network.modules.pointer import Memory, PointerNetwork, products
from rerankner.network.modules.tensors import Batch, Nodes, Packing, References

_HEAD_DROPOUT = 0.3


class BartPointer(PointerNetwork):
    def __init__(
        self,
        backbone: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        labels: Sequence[str],
        has_cues: bool = False,
    ) -> None:
        super().__init__(backbone, tokenizer, labels)
        config = backbone.config
        width = config.d_model
        decoder = backbone.get_decoder()
        self.positions: Any = decoder.embed_positions
        self.input_norm: Any = decoder.layernorm_embedding
        self.layers: Any = nn.ModuleList(
            DecoderLayer(
                width,
                config.decoder_attention_heads,
                config.decoder_ffn_dim,
                norm_first=False,
                dropout=config.dropout,
                attention_dropout=config.attention_dropout,
                activation_dropout=config.activation_dropout,
                activation=config.activation_function,
            )
            for _ in range(config.decoder_layers)
        )
        self.layers.load_state_dict(decoder.layers.state_dict(), assign=True)
        self.key_mlp = nn.Sequential(Linear(width, width), nn.Dropout(_HEAD_DROPOUT), nn.ReLU(), Linear(width, width))
        names = [self._subwords_of_name(label) for label in labels]
        self.label_embeddings = nn.Parameter(torch.stack([self._table[ids].mean(0) for ids in names]).detach())

    @property
    def _table(self) -> Tensor:
        table: Tensor = self.encoder.embed_tokens.weight
        return table

    def _subwords_of_name(self, label: str) -> list[int]:
        return [id for word in label.replace("_", " ").split() or [label] for id in self.subwords.of_word(word)]

    def new_parameters(self) -> list[nn.Parameter]:
        return [*self.key_mlp.parameters(), self.label_embeddings, *(self.scorer.parameters() if self.scorer else ())]

    def word_states(self, memory: Memory) -> Tensor:
        return memory.keys

    def _encode(self, batch: Batch) -> Memory:
        states = self._encoder_states(self.embed(batch), batch)
        words, subwords = Packing.of(batch.word_mask), Packing.of(batch.subword_mask)
        first = batch.first  # a word is its first subword
        tokens = embedding(batch.ids[first], self._table)
        start = self._table[self.backbone_config.bos_token_id]
        fixed = torch.cat([start[None], self.label_embeddings]).expand(len(batch.word_mask), -1, -1)
        return Memory(
            inputs=torch.cat([fixed, words.unpack(tokens)], dim=1) * self.encoder.embed_tokens.embed_scale,
            keys=words.unpack((self.key_mlp(states[first]) + dropout(tokens, _HEAD_DROPOUT, self.training)) / 2),
            source_mask=batch.subword_mask,
            layers=[layer.start(states, subwords) for layer in self.layers],
        )

    def decoder_states(self, memory: Memory, nodes: Nodes) -> Tensor:
        # An output longer than the position table goes on with the table's last row.
        rows = (nodes.depth + self.positions.offset).clamp(max=self.positions.num_embeddings - 1)
        inputs = memory.input_for(nodes.sentence, nodes.symbol)
        states: Tensor = self.input_norm(inputs + embedding(rows, self.positions.weight))
        states = dropout(states, self.backbone_config.dropout, self.training)
        for layer, cache in zip(self.layers, memory.layers, strict=True):
            states = layer(states, cache, nodes, memory.source_mask)
        return states

    def _logits(self, memory: Memory, nodes: Nodes | References, states: Tensor) -> Tensor:
        end = self._table[self.backbone_config.eos_token_id]
        fixed = dropout(torch.cat([end[None], self.label_embeddings]), _HEAD_DROPOUT, self.training)
        with torch.autocast(states.device.type, enabled=False):  # these products are too large for bfloat16's 8 bits
            return torch.cat([states.float() @ fixed.T, products(states, memory.keys, nodes.packing)], dim=-1)

    def _reference_logits(self, memory: Memory, references: References, states: Tensor) -> Tensor:
        return self._logits(memory, references, states)
