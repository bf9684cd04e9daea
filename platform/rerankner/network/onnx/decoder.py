"""The small decoder and the scorer as graphs. A property test holds each equal to its torch module.

`words` and `scorer` see one sentence, and may be int8. `step` and `references` see a batch, and stay float32.
"""

import numpy as np
from onnx import ModelProto

from rerankner.network.onnx.graph import Graph, Value
from rerankner.network.priors import FRESH, LIKENESS, POINTER


def words_graph(g: Graph, heads: int) -> ModelProto:
    """As `SmallPointer._encode`. Gives the arrays of `network.Memory`, for one sentence."""
    [states], ends = g.inputs("states"), g.inputs("first last", np.int64)
    first, last = (g.Gather(states, end) for end in ends)
    words = g.norm(first + g.linear(g.Concat(first, last, axis=-1), "word"), "word_norm")
    width = len(g.weights["key.bias"])
    keys, *source = g.split(g.linear(words, "key", "layer.encoder_attn.k_proj", "layer.encoder_attn.v_proj"), 3)
    outputs = [
        g.Concat(g.weights["fixed_inputs"], words, axis=0),
        keys * width**-0.5,
        *(g.Transpose(g.Reshape(each, [0, heads, -1]), perm=[1, 0, 2]) for each in source),
    ]
    if "cues.keys.weight" in g.weights:
        [plain] = g.inputs("plain")
        meanings = (words, g.Gather(plain, ends[0]) + g.Gather(plain, ends[1]))
        outputs += [*g.split(g.linear(words, "cues.keys"), 2), *(g.LpNormalization(each) for each in meanings)]
    return g.finish(*outputs)


def scorer_graph(g: Graph) -> ModelProto:
    """As `MentionScorer`, for one sentence whose first `given` words start no span."""
    [words], [given] = g.inputs("words"), g.inputs("given", np.int64)
    first, last, before, after, left, right, inside = g.split(g.linear(words, "scorer.parts"), 7)
    first, last = first + g.Pad(before, [1, 0, -1, 0]), last + g.Pad(after, [-1, 0, 1, 0])
    sums = g.CumSum(inside, 0)

    widths, places = g.weights["scorer.widths"], g.count_to(words, 0)
    starts, final = g.Unsqueeze(places, [1]), g.ReduceMax(places)
    ends = starts + np.arange(len(widths))
    last, right, up_to_end = (g.Gather(each, g.Min(ends, final)) for each in (last, right, sums))
    first, left, up_to_start = (g.Unsqueeze(each, [1]) for each in (first, left, sums - inside))
    mean = (up_to_end - up_to_start) * (1 / np.arange(1, len(widths) + 1))[:, None]
    hidden = g.Gelu(first + last + mean + widths + left * right)
    logits = hidden @ g.weights["scorer.output.weight"].T + g.weights["scorer.output.bias"]
    exists = g.And(g.GreaterOrEqual(starts, given), g.LessOrEqual(ends, final))
    return g.finish(g.Where(g.Unsqueeze(exists, [2]), logits, -np.inf))


class _Rows:
    """Between [node, ...] and [sentence, place, ...]. A place that is padding repeats some node, and is not read."""

    def __init__(self, g: Graph) -> None:
        self.g, (self._node, self._place) = g, g.inputs("node place", np.int64)

    def unpack(self, packed: Value) -> Value:
        return self.g.Gather(packed, self._node)

    def pack(self, padded: Value) -> Value:
        return self.g.Gather(self.g.Flatten(padded, axis=2), self._place)

    def products(self, queries: Value, keys: Value) -> Value:
        """[node, word]: of each node's query with the keys of its sentence's words."""
        return self.pack(self.unpack(queries) @ self.g.Transpose(keys, perm=[0, 2, 1]))


def step_graph(g: Graph, heads: int) -> ModelProto:
    """As `SmallPointer._logits`, but for references. Gives log-probabilities, states, and the longer caches."""
    rows, first_pointer, width = _Rows(g), *g.weights["fixed_inputs"].shape
    inputs, keys, source_keys, source_values = g.inputs("inputs keys source_keys source_values")
    caches, (allowed, visible, word_mask) = (
        g.inputs("node_keys node_values"),
        g.inputs("allowed visible word_mask", bool),
    )
    sentence, symbol, anchor = g.inputs("sentence symbol anchor", np.int64)

    def by_head(states: Value) -> Value:
        return g.Transpose(rows.unpack(g.Reshape(states, [0, heads, -1])), perm=[0, 2, 1, 3])

    def attend(queries: Value, keys: Value, values: Value, mask: Value, name: str) -> Value:
        scores = by_head(queries) @ g.Transpose(keys, perm=[0, 1, 3, 2]) * (width // heads) ** -0.5
        mixed = g.Softmax(scores + g.Where(mask, 0.0, -np.inf)) @ values
        return g.linear(rows.pack(g.Transpose(mixed, perm=[0, 2, 1, 3])), f"{name}.out_proj")

    states = _entry(inputs, sentence, symbol) + g.linear(_entry(inputs, sentence, anchor), "last_word")
    if "cues.keys.weight" in g.weights:
        role, last = g.inputs("role last", np.int64)
        states += g.Gather(g.weights["cues.roles.weight"], role)
        states += g.linear(_entry(inputs, sentence, last), "cues.span_end")

    projections = (f"layer.self_attn.{each}_proj" for each in "qkv")
    queries, *new = g.split(g.linear(g.norm(states, "layer.self_attn_layer_norm"), *projections), 3)
    node_keys, node_values = (g.Concat(old, by_head(each), axis=2) for old, each in zip(caches, new, strict=True))
    states += attend(queries, node_keys, node_values, g.Unsqueeze(visible, [1]), "layer.self_attn")
    queries = g.linear(g.norm(states, "layer.encoder_attn_layer_norm"), "layer.encoder_attn.q_proj")
    states += attend(queries, source_keys, source_values, g.Unsqueeze(word_mask, [1, 2]), "layer.encoder_attn")
    states += g.linear(g.Gelu(g.linear(g.norm(states, "layer.final_layer_norm"), "layer.fc1")), "layer.fc2")
    states = g.norm(states, "output_norm")

    farthest = len(g.weights["offset_bias.bias"]) // 2
    offsets = g.count_to(keys, 1) - g.Unsqueeze(g.Max(anchor - first_pointer, -1), [1])
    bias = g.GatherElements(g.linear(states, "offset_bias"), g.Clip(offsets, -farthest, farthest) + farthest, axis=1)
    pointers = rows.products(g.linear(states, "query"), keys) + bias + POINTER
    logits = _first_taken(g.linear(states, "fixed_logits"), pointers, allowed, first_pointer)
    return g.finish(g.LogSoftmax(g.Where(allowed, logits, -np.inf)), states, node_keys, node_values)


def _first_taken(fixed: Value, pointers: Value, allowed: Value, first_pointer: int) -> Value:
    g = fixed.graph
    refusals = g.Where(_columns(allowed, first_pointer), g.Neg(g.Softplus(pointers)), 0.0)
    fixed = g.LogSoftmax(g.Where(_columns(allowed, 0, first_pointer), fixed, np.finfo(np.float32).min))
    passed = g.CumSum(refusals, 1)
    return g.Concat(fixed + _columns(passed, -1), pointers + passed, axis=1)


def references_graph(g: Graph) -> ModelProto:
    """As `CueReader.references` and `pool_aliases`. Its nodes are those that refer back."""
    rows, first_pointer = _Rows(g), len(g.weights["fixed_inputs"])
    states, inputs, word_keys, chain_keys, *meanings = g.inputs("states inputs word_keys chain_keys in_context alone")
    [allowed], (sentence, first, last, aliases) = (
        g.inputs("allowed", bool),
        g.inputs("sentence first last aliases", np.int64),
    )
    focus = g.Concat(states, _entry(inputs, sentence, first), _entry(inputs, sentence, last), axis=1)
    focus = g.norm(g.Gelu(g.linear(focus, "cues.focus.0")), "cues.focus.2")

    word_query, chain_query = g.split(
        g.linear(focus, "cues.queries") * (len(g.weights["cues.queries.bias"]) // 2) ** -0.5, 2
    )
    pointers, votes = rows.products(word_query, word_keys), rows.products(chain_query, chain_keys)
    gates, first, last = (
        g.split((g.linear(focus, "cues.gates") + 1.0) * LIKENESS, 4),
        first - first_pointer,
        last - first_pointer,
    )
    for meaning, opening, closing in zip(meanings, gates[::2], gates[1::2], strict=True):
        query = opening * _entry(meaning, sentence, first) + closing * _entry(meaning, sentence, last)
        pointers += rows.products(query, meaning)

    def by_chain(values: Value, start: float, reduction: str = "add") -> Value:
        """[node, symbol]"""
        return g.ScatterElements(g.Expand(start, g.Shape(allowed)), aliases, values, axis=1, reduction=reduction)

    sizes = by_chain(g.Expand(1.0, g.Shape(votes)), 0.0)
    pointers += g.GatherElements(by_chain(votes, 0.0) / g.Max(sizes, 1.0), aliases, axis=1)
    back = g.Max(g.Unsqueeze(first, [1]) - g.count_to(aliases, 1), 0)
    pointers += g.GatherElements(g.linear(focus, "cues.distances"), _buckets(back), axis=1)

    peaks = by_chain(pointers, float(np.finfo(np.float32).min), "max")
    sums = by_chain(g.Exp(pointers - g.GatherElements(peaks, aliases, axis=1)), 0.0)
    pooled = _columns(peaks + g.Log(g.Max(sums, 0.5)), first_pointer)
    fresh = g.Tile(g.linear(focus, "cues.fresh") + FRESH, [1, first_pointer])
    return g.finish(g.LogSoftmax(g.Where(allowed, g.Concat(fresh, pooled, axis=1), -np.inf)))


def _buckets(distances: Value) -> Value:
    """Four to each doubling. From a table, since ONNX has no exact logarithm to base 2."""
    g = distances.graph
    count = len(g.weights["cues.distances.bias"])
    table = np.minimum(4 * np.log2(np.arange(2 ** (count // 4)) + 1), count - 1).astype(np.int64)
    return g.Gather(table, g.Min(distances, len(table) - 1))


def _entry(table: Value, sentence: Value, index: Value) -> Value:
    g = table.graph
    return g.GatherND(table, g.Concat(g.Unsqueeze(sentence, [1]), g.Unsqueeze(index, [1]), axis=1))


def _columns(matrix: Value, start: int, stop: int = np.iinfo(np.int64).max) -> Value:
    return matrix.graph.Slice(matrix, [start], [stop], [1])
