"""What the two pointer networks have in common: encode once, then extend a tree of prefixes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rerankner._errors import InputError
from rerankner.network.grammar import Example, first_pointer
from rerankner.network.modules.backbone import vocabulary_of
from rerankner.network.modules.layers import LayerCache
from rerankner.network.modules.scorer import MentionScorer, ScorerShape
from rerankner.network.modules.tensors import Batch, Nodes, encode_trimmed
from rerankner.network.prefixes import Prefix, as_arrays
from rerankner.network.subwords import Subwords

# Not cuDNN's, which plans again for each new shape. Beam search makes many.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass
class Memory:
    """All that the decoder keeps about a batch of sentences."""

    inputs: Tensor  # [sentence, symbol, width]: what is fed back after each symbol, and END at the root
    keys: Tensor  # [sentence, word, width]: what a pointer's logit is computed against
    word_mask: Tensor  # [sentence, word]
    source_mask: Tensor  # [sentence, source position]
    layers: list[LayerCache]
    features: Tensor | None = None  # [sentence, word, feature]: for steps that refer back

    @property
    def cached(self) -> int:
        """How many nodes of each sentence have been decoded."""
        return self.layers[0].filled

    def input_for(self, nodes: Nodes, symbols: Tensor) -> Tensor:
        return self.inputs.flatten(0, 1).index_select(0, nodes.sentence * self.inputs.shape[1] + symbols)

    def pointer_logits(self, queries: Tensor, nodes: Nodes) -> Tensor:
        """[node, word]"""
        return nodes.packing.pack(nodes.packing.unpack(queries) @ self.keys.to(queries.dtype).mT)

    def select(self, sentences: Sequence[int]) -> "Memory":
        rows = torch.tensor(sentences, dtype=torch.long, device=self.inputs.device)
        layers = [layer.select(rows) for layer in self.layers]
        features = None if self.features is None else self.features[rows]
        return Memory(
            self.inputs[rows], self.keys[rows], self.word_mask[rows], self.source_mask[rows], layers, features
        )


class PointerNetwork(nn.Module, ABC):
    """`start`, `step` and `grids` make it a `search.Network`."""

    encoder: Any
    scorer: MentionScorer | None
    subwords_a_batch = 4096
    positions_a_pass = 512  # of the encoder. Fewer would leave a CPU's matrix products short of their speed

    def __init__(
        self,
        backbone: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        labels: Sequence[str],
        has_cues: bool = False,
    ) -> None:
        super().__init__()
        self.backbone_config = backbone.config
        self.labels = tuple(labels)
        self.first_pointer = first_pointer(len(labels))
        self.tokenizer = tokenizer
        self.subwords = Subwords(vocabulary_of(tokenizer), getattr(backbone.config, "max_position_embeddings", None))
        self.scorer = None

    def add_scorer(self, shape: ScorerShape) -> None:
        self.scorer = MentionScorer(self.backbone_config.hidden_size, len(self.labels), shape).to(self.device)

    def set_precision(self, precision: str) -> None:
        """It is saved with the backbone's configuration, since one that fails in bfloat16 does so in prediction too."""
        if precision != "auto":
            self.backbone_config.update({"precision": precision})

    def checkpoint_encoder(self) -> None:
        if not self.encoder.supports_gradient_checkpointing:
            raise InputError(f"A {self.backbone_config.model_type} backbone cannot train with train.checkpointing.")
        # transformers renamed it during version 5.
        enable = getattr(self.encoder, "activation_checkpointing_enable", self.encoder.gradient_checkpointing_enable)
        enable({"use_reentrant": False})

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def mask_id(self) -> int:
        """What stands for a hidden word. Not every tokenizer has a token for that."""
        return int(self.tokenizer.mask_token_id or self.tokenizer.unk_token_id or self.tokenizer.pad_token_id or 0)

    def batch(self, examples: Sequence[Example]) -> Batch:
        self.subwords.lengths(examples)  # which tokenises all their new words at once
        return Batch.of([*map(self.subwords.pieces, examples)], self.tokenizer.pad_token_id or 0, self.device)

    def embed(self, batch: Batch) -> Tensor:
        """[piece, position, width]"""
        embedded: Tensor = self.encoder.get_input_embeddings()(batch.ids)
        return embedded if batch.shift is None else embedded + batch.shift

    def encode(self, batch: Batch) -> Memory:
        with self._arithmetic():
            return self._encode(batch)

    def next_log_probs(self, memory: Memory, rows: Sequence[Sequence[Prefix]]) -> Tensor:
        """[sentence, prefix, symbol]: minus infinity where forbidden, and 0 as padding. Caches the prefixes."""
        nodes = Nodes.of(as_arrays(rows, memory.cached, memory.inputs.shape[1], memory.keys.shape[1]), self.device)
        with self._arithmetic():
            logits = self._logits(memory, nodes).float()
        if (cues := nodes.cues) and len(cues.referring):
            logits = logits.index_copy(0, cues.referring, pool_aliases(logits[cues.referring], cues.aliases))
        return nodes.packing.unpack(logits.masked_fill(~nodes.allowed, -torch.inf).log_softmax(-1))

    @torch.inference_mode()
    def start(self, examples: Sequence[Example]) -> Memory:
        return self.eval().encode(self.batch(examples))

    @torch.inference_mode()
    def step(self, memory: Memory, rows: Sequence[Sequence[Prefix]]) -> NDArray[np.float32]:
        return self.next_log_probs(memory, rows).cpu().numpy()

    @torch.inference_mode()
    def grids(self, memory: Memory, examples: Sequence[Example]) -> list[NDArray[np.float32]] | None:
        if self.scorer is None:
            return None
        padded = self.scorer(self.word_states(memory), examples).cpu().numpy()
        return [grid[: len(example.words)] for grid, example in zip(padded, examples, strict=True)]

    def _encoder_states(self, embedded: Tensor, mask: Tensor) -> Tensor:
        """[piece and position, width]"""

        def encoder(embedded: Tensor, mask: Tensor) -> Any:
            return self.encoder(inputs_embeds=embedded, attention_mask=mask).last_hidden_state

        return encode_trimmed(encoder, embedded, mask, self.positions_a_pass).flatten(0, 1)

    @contextmanager
    def _arithmetic(self) -> Iterator[None]:
        on_gpu, precision = self.device.type == "cuda", getattr(self.backbone_config, "precision", "auto")
        has_half = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        is_half = has_half if precision == "auto" else precision == "bfloat16"
        with (
            torch.autocast(self.device.type, dtype=torch.bfloat16, enabled=is_half),
            sdpa_kernel(_ATTENTION) if on_gpu else nullcontext(),
        ):
            yield

    @abstractmethod
    def word_states(self, memory: Memory) -> Tensor:
        """[sentence, word, width]: each word in its context."""

    @abstractmethod
    def new_parameters(self) -> list[nn.Parameter]:
        """Those that did not come with the backbone, and may learn faster."""

    @abstractmethod
    def _encode(self, batch: Batch) -> Memory: ...

    @abstractmethod
    def _logits(self, memory: Memory, nodes: Nodes) -> Tensor:
        """[node, symbol]"""


def pool_aliases(logits: Tensor, aliases: Tensor) -> Tensor:
    """Each pointer gets the log of the summed exponentials of the words that count towards it. END's is spoilt."""
    fixed = torch.arange(logits.shape[1] - aliases.shape[1], device=logits.device)
    targets = torch.cat([fixed.expand(len(logits), -1), aliases], dim=1)
    peaks = logits.detach().scatter_reduce(1, targets, logits.detach(), "amax", include_self=False)
    sums = torch.zeros_like(logits).scatter_add(1, targets, (logits - peaks.gather(1, targets)).exp())
    return peaks + sums.clamp(min=0.5).log()  # a sum is at least 1, or else of nothing


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
