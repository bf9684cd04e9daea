"""How fast this machine trains a network, from a few steps of shallow ones with random weights."""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from statistics import fmean
from typing import Any

from torch import nn
from transformers import AutoModel

from rerankner.config.presets import Recipe
from rerankner.network.grammar import Example
from rerankner.network.modules.pointer import PointerNetwork
from rerankner.training.loop import Trainer
from rerankner.training.losses import mle_objective

_FEWEST_LAYERS, _MOST_LAYERS = 1, 3
_DEPTHS = ("num_hidden_layers", "decoder_layers", "num_decoder_layers")
_SAMPLE, _TRIES = 2000, 3
_BYTES_AN_ACTIVATION = 200  # that a step holds, for each of a subword's numbers in each layer


@dataclass(frozen=True)
class Pace:
    training: float  # seconds a sentence
    encoding: float  # the same, in prediction
    weights: float  # bytes, with the gradients and the optimiser's state
    activations: float  # bytes, in the step with the longest sentences


def measure_pace(
    config: Any, network_on: Callable[[Any], PointerNetwork], examples: Sequence[Example], recipe: Recipe
) -> Pace:
    """Every layer costs the same, so two depths give the cost of any."""

    def at(layers: int) -> Pace:
        shallow = copy.deepcopy(config)
        shallow.update({name: layers for name in _DEPTHS if hasattr(config, name)})
        return _measure(network_on(AutoModel.from_config(shallow).float()), examples, recipe, layers)

    if (depth := config.num_hidden_layers) <= _MOST_LAYERS:
        return at(depth)
    few, more = astuple(at(_FEWEST_LAYERS)), astuple(at(_MOST_LAYERS))
    further = (depth - _MOST_LAYERS) / (_MOST_LAYERS - _FEWEST_LAYERS)
    return Pace(*(high + further * max(0, high - low) for low, high in zip(few, more, strict=True)))


def _measure(network: PointerNetwork, examples: Sequence[Example], recipe: Recipe, layers: int) -> Pace:
    sample = examples[:: 1 + len(examples) // _SAMPLE]
    lengths = network.subwords.lengths(sample)
    mean, size = fmean(lengths), -(-recipe.batch_size // recipe.micro_batches)
    usual = [sample[index] for index in sorted(range(len(sample)), key=lambda i: abs(lengths[i] - mean))[:size]]
    encoding = _seconds(lambda: network.grids(memory := network.start(usual), usual) or memory.keys.cpu())
    standing_still = replace(recipe, min_steps=0, micro_batches=1, learning_rate=0, head_learning_rate=0)
    trainer = Trainer(network, usual, mle_objective, standing_still, seed=0)
    training = _seconds(lambda: [*trainer.epoch(1)])
    longest, width = sum(sorted(lengths)[-size:]), network.backbone_config.hidden_size
    activations = longest * width * _BYTES_AN_ACTIVATION * (1 if recipe.checkpointing else layers)
    return Pace(training / len(usual), encoding / len(usual), _bytes(network), activations)


def _seconds(work: Callable[[], object]) -> float:
    """The best of several tries, since the first also allocates and compiles."""
    times = []
    for _ in range(_TRIES):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def _bytes(network: nn.Module) -> int:
    return sum(weight.nbytes * (4 if weight.requires_grad else 1) for weight in network.parameters())
