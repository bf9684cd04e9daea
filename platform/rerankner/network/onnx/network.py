"""The small network as the search sees it, run from its graphs."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from rerankner.network.grammar import Example, first_pointer
from rerankner.network.pairs import PairArrays
from rerankner.network.prefixes import NodeArrays, Prefix, ReferenceArrays, as_arrays
from rerankner.network.subwords import TOKENIZER_FILES, Piece, Subwords, Vocabulary, joined

Array = NDArray[Any]
Config = Mapping[str, Any]  # the backbone's

# What the `words` graph gives. The last four are only for steps that refer back.
OF_WORDS = ("inputs", "keys", "source_keys", "source_values", "word_keys", "chain_keys", "in_context", "alone")


class Session:
    """It works on the caller's thread. Sentences side by side use cores better than threads inside a product do."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.enable_mem_pattern = False  # it would keep a plan for every shape that it meets
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    def __call__(self, arrays: Mapping[str, Any]) -> list[Array]:
        """Takes those of the arrays that the graph has inputs for."""
        outputs: list[Array] = self._session.run(self._outputs, {name: arrays[name] for name in self._inputs})
        return outputs


@dataclass
class Memory:
    arrays: dict[str, Array]  # by their names in the graphs. Each has a row for each sentence

    @property
    def cached(self) -> int:
        return int(self.arrays["node_keys"].shape[2])

    def select(self, sentences: Sequence[int]) -> "Memory":
        return Memory({name: array[[*sentences]] for name, array in self.arrays.items()})


class OnnxNetwork:
    """A `search.Network`, which several threads may use at once."""

    subwords_a_batch = 4096

    def __init__(
        self, graphs: Mapping[str, bytes], config: Config, vocabulary: Vocabulary, labels: Sequence[str]
    ) -> None:
        self.subwords = Subwords(vocabulary, config.get("max_position_embeddings"))
        self.labels, self.first_pointer = tuple(labels), first_pointer(len(labels))
        self._run = {name: Session(graph) for name, graph in graphs.items()}
        self._half_layers = half_layers(config)

    def start(self, examples: Sequence[Example]) -> Memory:
        sentences = [*map(self.subwords.pieces, examples)]
        encoded = iter(self._encode([piece for pieces in sentences for piece in pieces]))
        by_sentence = [self._run["words"](_joined(pieces, [*islice(encoded, len(pieces))])) for pieces in sentences]
        arrays = dict(zip(OF_WORDS, map(_stacked, zip(*by_sentence, strict=True)), strict=False))
        words = np.array([len(example.words) for example in examples])
        arrays["word_mask"] = np.arange(words.max()) < words[:, None]
        arrays["node_keys"] = arrays["node_values"] = arrays["source_keys"][:, :, :0]
        return Memory(arrays)

    def _encode(self, pieces: Sequence[Piece]) -> list[dict[str, Array]]:
        """Half a layer's weights fit a core's cache, so all the pieces go through it before any goes on."""
        given = ({name: _integers(getattr(piece, name)) for name in ("ids", "shapes", "matches")} for piece in pieces)
        encoded = [dict(zip(("states", "plain"), self._run["embeddings"](each), strict=False)) for each in given]
        for name in self._half_layers:
            for each in encoded:
                [each["states"]] = self._run[name](each)
        return encoded

    def step(self, memory: Memory, rows: Sequence[Sequence[Prefix]]) -> Array:
        arrays = memory.arrays
        nodes = as_arrays(rows, memory.cached, arrays["inputs"].shape[1], arrays["keys"].shape[1])
        given = arrays | nodes._asdict() | {"node": _nodes_by_place(nodes)}
        log_probs, states, arrays["node_keys"], arrays["node_values"] = self._run["step"](given)
        if references := nodes.references:
            given = references._asdict() | {"node": _nodes_by_place(references), "states": states[references.nodes]}
            [log_probs[references.nodes]] = self._run["references"](arrays | given)
        padded = np.zeros((math.prod(nodes.shape), log_probs.shape[1]), np.float32)
        padded[nodes.place] = log_probs
        return padded.reshape(*nodes.shape, -1)

    def grids(self, memory: Memory, examples: Sequence[Example]) -> list[Array] | None:
        if (scorer := self._run.get("scorer")) is None:
            return None
        return [
            scorer({"words": words[: len(example.words)], "given": _integers(len(example.grammar.given))})[0]
            for example, words in zip(examples, memory.arrays["inputs"][:, self.first_pointer :], strict=True)
        ]

    def kept_states(self, memory: Memory) -> Array | None:
        return memory.arrays["inputs"][:, self.first_pointer :].astype(np.float16) if "facts" in self._run else None

    def pair_logits(self, states: Array, arrays: PairArrays) -> Array:
        return self._run["facts"](arrays._asdict() | {"states": states})[0]


def half_layers(config: Config) -> list[str]:
    """The names of the encoder's graphs, in order."""
    layers = range(config.get("num_hidden_layers") or config["n_layers"])
    return [f"{half}-{layer}" for layer in layers for half in ("attention", "feed-forward")]


def _joined(pieces: Sequence[Piece], encoded: Sequence[dict[str, Array]]) -> dict[str, Array]:
    whole, arrays = joined(pieces), {name: np.concatenate([each[name] for each in encoded]) for name in encoded[0]}
    return arrays | {"first": _integers(whole.first), "last": _integers(whole.last)}


def _integers(values: Any) -> Array:
    return np.array(values, np.int64)


def _nodes_by_place(nodes: NodeArrays | ReferenceArrays) -> Array:
    numbers = np.zeros(nodes.shape, np.int64)
    numbers.put(nodes.place, np.arange(len(nodes.place)))
    return numbers


def _stacked(arrays: Sequence[Array]) -> Array:
    """Padded with zeros along the words, which are the last axis but one."""
    *outer, _, width = arrays[0].shape
    stack = np.zeros((len(arrays), *outer, max(array.shape[-2] for array in arrays), width), np.float32)
    for padded, array in zip(stack, arrays, strict=True):
        padded[..., : array.shape[-2], :] = array
    return stack


def read_vocabulary(folder: Path) -> Vocabulary:
    rules, settings = ((folder / name).read_text(encoding="utf-8") for name in TOKENIZER_FILES)
    tokenizer = Tokenizer.from_str(rules)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True
    named = (json.loads(settings).get(name) for name in ("unk_token", "pad_token"))
    unknown = next(filter(None, (tokenizer.token_to_id(token) for token in named if token)), 0)
    wrapped = tokenizer.encode("a")
    return Vocabulary(partial(_split, tokenizer), wrapped.ids, wrapped.special_tokens_mask, unknown)


def _split(tokenizer: Tokenizer, words: list[str]) -> list[list[int]]:
    encoded, split = (
        tokenizer.encode(words, is_pretokenized=True, add_special_tokens=False),
        [list[int]() for _ in words],
    )
    for word, id in zip(encoded.word_ids, encoded.ids, strict=True):
        split[word or 0].append(id)
    return split
