"""Exports the small network's own modules as the graphs that `OnnxNetwork` runs.

A graph holds no weights: it names them among its inputs. So a model keeps its graphs at no cost, and then loads in int8
with no torch. Portable models have these very inputs and outputs, which therefore cannot change.
"""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from rerankner.network.modules.layers import LayerCache
from rerankner.network.modules.pointer import Memory, PointerNetwork
from rerankner.network.modules.small import SmallPointer
from rerankner.network.modules.tensors import Nodes, Packing, References
from rerankner.network.onnx.network import OF_WORDS, Session, half_layers
from rerankner.network.onnx.weights import OPSET, PREFIX, int8_linear


@dataclass(frozen=True)
class _Rows(Packing):
    """Padding repeats some item, and is not read. ONNX Runtime gathers much faster than it scatters."""

    items: Tensor  # [row, place]

    @classmethod
    def given(cls, place: Tensor, node: Tensor) -> "_Rows":
        return cls(place, (node.shape[0], node.shape[1]), node)

    def unpack(self, packed: Tensor) -> Tensor:
        return packed[self.items]


class _OneRow(Packing):
    def unpack(self, packed: Tensor) -> Tensor:
        return packed[None]


@torch.no_grad()
def export_graphs(network: SmallPointer) -> dict[str, bytes]:
    """Its encoder must be of BERT's family. All but `step` and `references` see one sentence, or one piece of it."""
    bert = network.bert
    assert bert
    network.cpu().eval()
    # Each graph is traced on two words, or on two nodes of one sentence.
    two, flags = torch.arange(2), torch.ones(2, network.first_pointer + 2, dtype=torch.bool)
    pointers, graphs = two + network.first_pointer, {}

    def export(name: str, function: Callable[..., Sequence[Tensor]], **inputs: Tensor) -> Sequence[Tensor]:
        graphs[name] = _traced(network, function, inputs)
        return function(**inputs)

    states, *plain = export("embeddings", partial(_embeddings, network), ids=two, shapes=two, matches=two)
    halves = (partial(half, layer) for layer in bert.layers for half in (bert.attend, bert.feed_forward))
    for name, half in zip(half_layers(network.backbone_config.to_dict()), halves, strict=True):
        export(name, partial(_as_sequence, half), states=states)
    of_words = export("words", partial(_words, network), states=states, plain=[*plain, states][0], first=two, last=two)
    memory = {name: each[None] for name, each in zip(OF_WORDS, of_words, strict=False)}
    nodes = {"place": two, "node": two[None], "sentence": 0 * two, "allowed": flags, "last": pointers}
    _, decoded, *_ = export(
        "step",
        partial(_step, network),
        **(nodes | memory | {"node_keys": memory["source_keys"], "node_values": memory["source_values"]}),
        **{"symbol": pointers, "anchor": pointers, "role": two},
        word_mask=flags[:1, :2],
        visible=torch.ones(1, 2, 4, dtype=torch.bool),
    )
    if network.cues:
        referring = {"states": decoded, "first": pointers, "aliases": pointers.repeat(2, 1)}
        export("references", partial(_references, network), **nodes, **memory, **referring)
    if network.scorer:
        export("scorer", partial(_scorer, network.scorer), words=states, given=two[0])
    if network.facts:
        asked = torch.ones(2, len(network.facts.schema.channels), dtype=torch.bool)
        mentions = {"inside": torch.eye(2), "first": two, "last": two, "label": 0 * two}
        pairs = {"head": two, "tail": 1 - two, "allowed": asked}
        export("facts", partial(_facts, network.facts), states=states, sentence=0 * two, **mentions, **pairs)
    return graphs


def _as_sequence(function: Callable[[Tensor], Tensor], states: Tensor) -> Sequence[Tensor]:
    return [function(states)]


def _embeddings(network: SmallPointer, ids: Tensor, shapes: Tensor, matches: Tensor) -> Sequence[Tensor]:
    assert network.bert
    plain = network.encoder.get_input_embeddings()(ids)
    states = network.bert.add_positions(network.with_hints(plain, shapes, matches), torch.arange(ids.shape[0]))
    return [states, plain] if network.cues else [states]


def _words(network: SmallPointer, states: Tensor, plain: Tensor, first: Tensor, last: Tensor) -> Sequence[Tensor]:
    memory = network.read_words(states, plain, first, last, _OneRow(first, (1, 0)), word_mask=torch.empty(0))
    return [each.squeeze(0) for each in (memory.inputs, memory.keys, *memory.layers[0].source, *memory.features)]


def _scorer(scorer: nn.Module, words: Tensor, given: Tensor) -> Sequence[Tensor]:
    places = torch.arange(words.shape[0])
    return [scorer(words, places[-1] - places, places >= given)]


def _facts(module: nn.Module, **given: Tensor) -> Sequence[Tensor]:
    return [module(**given)[0]]


def _step(network: SmallPointer, **given: Tensor) -> Sequence[Tensor]:
    cache = LayerCache(*([given[f"{side}_keys"], given[f"{side}_values"]] for side in ("source", "node")))
    memory = Memory(given["inputs"], given["keys"], given["word_mask"], [cache])
    own = {name: given[name] for name in ("sentence", "symbol", "anchor", "role", "last", "allowed", "visible")}
    nodes = Nodes(_Rows.given(given["place"], given["node"]), depth=torch.empty(0), **own)
    return [*network.step_log_probs(memory, nodes), *cache.nodes]


def _references(network: SmallPointer, **given: Tensor) -> Sequence[Tensor]:
    memory = Memory(given["inputs"], given["keys"], torch.empty(0), [], [given[name] for name in OF_WORDS[4:]])
    own = {name: given[name] for name in ("sentence", "first", "last", "aliases", "allowed")}
    references = References(_Rows.given(given["place"], given["node"]), **own)
    return [network.reference_log_probs(memory, references, given["states"])]


def _traced(network: nn.Module, function: Callable[..., Sequence[Tensor]], inputs: dict[str, Tensor]) -> bytes:
    class Traced(nn.Module):
        def forward(self, *values: Tensor) -> Sequence[Tensor]:
            return tuple(function(**dict(zip(inputs, values, strict=True))))

    (module := Traced().eval()).add_module(PREFIX.rstrip("."), network)
    file: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of every size that is taken as fixed
        torch.onnx.export(
            module,
            tuple(each.clone() for each in inputs.values()),
            file,
            input_names=[*inputs],
            dynamic_axes={name: [*range(each.dim())] for name, each in inputs.items()},
            opset_version=OPSET,
            export_params=False,
            do_constant_folding=False,
            dynamo=False,  # which takes seconds for each graph
        )
    return bytes(file.getvalue())


def quantise_encoder(network: PointerNetwork) -> None:
    """For a network that cannot be exported: torch runs it, and ONNX Runtime its encoder's linear layers, for good."""
    network.cpu().set_precision("float32")
    network.bert, network.positions_a_pass = None, 1  # one sentence at a time, as a product's input is scaled whole
    for layer in network.encoder.modules():
        if isinstance(layer, nn.Linear):
            bias = None if layer.bias is None else layer.bias.detach().numpy()
            session = Session(int8_linear(layer.weight.detach().numpy(), bias))
            layer.forward = partial(_forward, session)  # type: ignore[method-assign]


def _forward(session: Session, input: Tensor) -> Tensor:
    return torch.from_numpy(session({"input": input.detach().numpy()})[0])
