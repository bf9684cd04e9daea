"""The memory that a training step needs, by counting what autograd keeps on a CPU, in float32.

python benchmarks/memory.py paper --words 100
"""

import argparse
from dataclasses import replace

import torch
from check_gpu import random_network

from rerankner.config.job_file import read_job
from rerankner.config.presets import PRESETS
from rerankner.network.grammar import Entity, Example, first_pointer, to_symbols
from rerankner.network.modules.pointer import PointerNetwork
from rerankner.pipeline.splits import read_splits
from rerankner.training.losses import mle_objective


def activations(network: PointerNetwork, example: Example) -> int:
    """In bytes, for one sentence in float32."""
    weights, kept = {each.untyped_storage().data_ptr() for each in network.parameters()}, {}

    def keep(tensor: torch.Tensor) -> torch.Tensor:
        if (storage := tensor.untyped_storage()).data_ptr() not in weights:
            kept[storage.data_ptr()] = storage
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        mle_objective(network.train(), [example])
    return sum(storage.nbytes() for storage in kept.values())


def main(preset: str, words: int) -> None:
    splits = read_splits(read_job("quickstart", {}))
    network, first = random_network(preset, splits), first_pointer(len(splits.task.labels))
    sentence = (splits.train[0].words[0],) * words
    target = to_symbols(Entity((first + word, first + word + 1), 1) for word in range(0, words - 1, 6))
    example = replace(splits.train[0], words=sentence, grammar=splits.task.grammar(sentence), target=target)
    count = sum(each.numel() for each in network.parameters())
    learning = sum(each.numel() for each in network.parameters() if each.requires_grad)
    fixed = 4 * count + 12 * learning
    print(f"{count / 1e6:.0f}M weights, with their gradients and AdamW's two moments: {fixed / 1e9:.2f} GB")
    print(f"A sentence of {words} subwords and {len(target)} symbols: {activations(network, example) / 1e6:.0f} MB")
    network.prepare_to_train(checkpointing=True)
    print(f"With train.checkpointing: {activations(network, example) / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", choices=PRESETS)
    parser.add_argument("--words", type=int, default=100)
    main(**vars(parser.parse_args()))
