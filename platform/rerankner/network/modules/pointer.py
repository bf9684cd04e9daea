"""What the two pointer networks have in common: encode once, then extend a tree of prefixes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import pad
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rerankner._errors import InputError
from rerankner.network.grammar import Example, first_pointer
from rerankner.network.modules.backbone import vocabulary_of
from rerankner.network.modules.bert import Bert
from rerankner.network.modules.facts import FactHead
from rerankner.network.modules.kernels import Linear, bfloat16_is_faster, keep_freed_memory
from rerankner.network.modules.layers import LayerCache
from rerankner.network.modules.scorer import MentionScorer, ScorerShape
from rerankner.network.modules.tensors import Batch, Nodes, Packing, References
from rerankner.network.pairs import FactSchema, PairArrays
from rerankner.network.prefixes import Prefix, as_arrays
from rerankner.network.subwords import Subwords

# Not cuDNN's, which plans again for each new shape. Beam search makes many.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_WIDE_ENOUGH_FOR_HALF = 256  # a narrower encoder's products are too small a part of its work


@dataclass
class Memory:
    """All that the decoder keeps about a batch of sentences."""

    inputs: Tensor  # [sentence, symbol, width]: what is fed back after each symbol, and END at the root
    keys: Tensor  # [sentence, word, width]: what a pointer's logit is computed against
    source_mask: Tensor  # [sentence, source position]
    layers: list[LayerCache]
    features: Sequence[Tensor] = ()  # each [sentence, word, feature]: for steps that refer back

    @property
    def cached(self) -> int:
        """How many nodes of each sentence have been decoded."""
        return self.layers[0].nodes[0].shape[2]

    def input_for(self, sentences: Tensor, symbols: Tensor) -> Tensor:
        return entries(self.inputs, sentences, symbols)

    def select(self, sentences: Sequence[int]) -> "Memory":
        rows = torch.tensor(sentences, dtype=torch.long, device=self.inputs.device)
        layers, features = [layer.select(rows) for layer in self.layers], [each[rows] for each in self.features]
        return Memory(self.inputs[rows], self.keys[rows], self.source_mask[rows], layers, features)


def entries(table: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return table.flatten(0, 1).index_select(0, rows * table.shape[1] + columns)


def products(queries: Tensor, keys: Tensor, packing: Packing) -> Tensor:
    """[node, word]: of each node's query with the keys of its sentence's words. They need more than 8 bits."""
    with torch.autocast(queries.device.type, enabled=False):
        return packing.pack(packing.unpack(queries.float()) @ keys.float().transpose(1, 2))


class PointerNetwork(nn.Module, ABC):
    """A `search.Network`, by its methods that run in inference mode."""

    encoder: Any
    bert: Bert | None  # runs the encoder, if it is of that family
    scorer: MentionScorer | None
    facts: FactHead | None
    subwords_a_batch = 4096
    positions_a_pass = 512  # of any other encoder. Fewer would leave a CPU's matrix products short of their speed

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
        self.scorer = self.facts = None
        self.encoder = backbone.get_encoder() if backbone.config.is_encoder_decoder else backbone
        self.bert = Bert(self.encoder) if Bert.fits(backbone.config) else None
        self._checkpointing = self._half_on_cpu = False
        for module in self.encoder.modules():
            if type(module) is nn.Linear:
                module.__class__ = Linear

    def add_scorer(self, shape: ScorerShape, *, is_flat: bool = False) -> None:
        width = self.backbone_config.hidden_size
        self.scorer = MentionScorer(width, len(self.labels), shape, is_flat=is_flat).to(self.device)

    def add_fact_head(self, schema: FactSchema) -> None:
        self.facts = FactHead(self.backbone_config.hidden_size, len(self.labels), schema).to(self.device)

    def set_precision(self, precision: str) -> None:
        """It is saved with the backbone's configuration, since one that fails in bfloat16 does so in prediction too."""
        if precision != "auto":
            self.backbone_config.update({"precision": precision})

    def use_fastest_precision(self) -> None:
        """From now on, a precision of `auto` is bfloat16 on a CPU that is faster in it. That is not saved."""
        keep_freed_memory()
        is_wide = self.backbone_config.hidden_size >= _WIDE_ENOUGH_FOR_HALF
        self._half_on_cpu = self.bert is not None and is_wide and bfloat16_is_faster()

    def prepare_to_train(self, checkpointing: bool) -> None:
        self.use_fastest_precision()
        self._checkpointing = checkpointing
        if self.bert or not checkpointing:
            return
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
        return Batch.of([*map(self.subwords.pieces, examples)], self.device)

    def embed(self, batch: Batch) -> Tensor:
        """[subword, width]"""
        embedded: Tensor = self.encoder.get_input_embeddings()(batch.ids)
        return embedded if batch.shift is None else embedded + batch.shift

    def encode(self, batch: Batch) -> Memory:
        with self._arithmetic():
            return self._encode(batch)

    def next_log_probs(self, memory: Memory, rows: Sequence[Sequence[Prefix]]) -> Tensor:
        """[sentence, prefix, symbol]: minus infinity where forbidden, and 0 as padding. Caches the prefixes."""
        arrays = as_arrays(rows, memory.cached, memory.inputs.shape[1], memory.keys.shape[1])
        nodes = Nodes.of(arrays, self.device)
        with self._arithmetic():
            log_probs, states = self.step_log_probs(memory, nodes)
            if arrays.references:
                referring = torch.from_numpy(arrays.references.nodes).to(self.device)
                references = References.of(arrays.references, self.device)
                log_probs = log_probs.index_copy(
                    0, referring, self.reference_log_probs(memory, references, states[referring])
                )
        return nodes.packing.unpack(log_probs)

    def step_log_probs(self, memory: Memory, nodes: Nodes) -> tuple[Tensor, Tensor]:
        """[node, symbol], and the decoder's states. Those of a node that refers back still have to be replaced."""
        states = self.decoder_states(memory, nodes)
        return _among_allowed(self._logits(memory, nodes, states), nodes.allowed), states

    def reference_log_probs(self, memory: Memory, references: References, states: Tensor) -> Tensor:
        logits = self._reference_logits(memory, references, states).float()
        return _among_allowed(pool_aliases(logits, references.aliases, self.first_pointer), references.allowed)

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
        packed = self.scorer.grids(self.word_states(memory), examples).cpu().numpy()
        return np.split(packed, np.cumsum([len(example.words) for example in examples[:-1]], dtype=int))

    @torch.inference_mode()
    def kept_states(self, memory: Memory) -> NDArray[np.float16] | None:
        return self.word_states(memory).half().cpu().numpy() if self.facts else None

    @torch.inference_mode()
    def pair_logits(self, states: NDArray[np.float32], arrays: PairArrays) -> NDArray[np.float32]:
        assert self.facts
        logits: Tensor = self.facts.eval()(*(torch.from_numpy(each).to(self.device) for each in (states, *arrays)))[0]
        return logits.cpu().numpy()

    def training_grids(self, memory: Memory, examples: Sequence[Example]) -> Tensor | None:
        with self._arithmetic():
            return self.scorer.grids(self.word_states(memory), examples) if self.scorer else None

    def _encoder_states(self, embedded: Tensor, batch: Batch) -> Tensor:
        """[subword, width]"""
        if self.bert:
            return self.bert(embedded, batch, self._checkpointing and self.training)

        def encode(padded: Tensor, mask: Tensor) -> Any:
            return self.encoder(inputs_embeds=padded, attention_mask=mask).last_hidden_state

        pieces = batch.pieces
        return pieces.pack(_encode_trimmed(encode, pieces.unpack(embedded), batch.mask, self.positions_a_pass))

    @contextmanager
    def _arithmetic(self) -> Iterator[None]:
        on_gpu, precision = self.device.type == "cuda", getattr(self.backbone_config, "precision", "auto")
        has_half = torch.cuda.is_bf16_supported(including_emulation=False) if on_gpu else self._half_on_cpu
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
    def decoder_states(self, memory: Memory, nodes: Nodes) -> Tensor:
        """[node, width]"""

    @abstractmethod
    def _logits(self, memory: Memory, nodes: Nodes, states: Tensor) -> Tensor:
        """[node, symbol]"""

    @abstractmethod
    def _reference_logits(self, memory: Memory, references: References, states: Tensor) -> Tensor:
        """[referring node, symbol]: for a label, which refers to nothing, and for each word."""


def _among_allowed(logits: Tensor, allowed: Tensor) -> Tensor:
    return torch.where(allowed, logits.float(), -torch.inf).log_softmax(1)


def pool_aliases(logits: Tensor, aliases: Tensor, first_pointer: int) -> Tensor:
    """Each pointer gets the log of the summed exponentials of the words that count towards it."""
    words, lowest = logits[:, first_pointer:], torch.full_like(logits, torch.finfo(logits.dtype).min)
    peaks = lowest.scatter_reduce(1, aliases, words.detach(), "amax")
    sums = torch.zeros_like(logits).scatter_add(1, aliases, (words - peaks.gather(1, aliases)).exp())
    pooled = peaks + sums.clamp(min=0.5).log()  # a sum is at least 1, or else of nothing
    return torch.cat([logits[:, :first_pointer], pooled[:, first_pointer:]], dim=1)


def _encode_trimmed(encode: Callable[[Tensor, Tensor], Tensor], inputs: Tensor, mask: Tensor, positions: int) -> Tensor:
    """Runs an encoder that cannot be packed on a few rows of like length at a time, each cut to its longest."""
    if not inputs.is_cpu:  # a GPU loses more by small passes than by padding
        return encode(inputs, mask)
    lengths, order = mask.sum(1).sort(descending=True, stable=True)
    parts, start = [], 0
    while start < len(order):
        longest = int(lengths[start])
        rows = order[start : start + max(1, positions // longest)]
        parts.append(pad(encode(inputs[rows, :longest], mask[rows, :longest]), (0, 0, 0, mask.shape[1] - longest)))
        start += len(rows)
    return torch.cat(parts)[order.argsort()]


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
