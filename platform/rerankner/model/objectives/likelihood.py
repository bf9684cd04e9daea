"""The log-probability of given sequences, by teacher forcing."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rerankner.model.grammar import Example, Symbols
from rerankner.model.networks.network import Memory, PointerNetwork
from rerankner.model.prefixes import Prefix, root


def log_likelihoods(
    network: PointerNetwork,
    examples: Sequence[Example],
    sequences: Sequence[Sequence[Symbols]],
    memory: Memory | None = None,
) -> Tensor:
    """[sentence, sequence], and 0 where a sentence has fewer sequences than another.

    A sentence is encoded once, unless `memory` has it already, and a prefix that its sequences share is decoded once.
    """
    shape = (len(examples), max(map(len, sequences)), max(len(s) for group in sequences for s in group))
    places, symbols, used = np.zeros((3, *shape), dtype=np.int64)
    rows: list[list[Prefix]] = []
    for sentence, (example, group) in enumerate(zip(examples, sequences, strict=True)):
        row = [root(example.grammar)]
        children: dict[tuple[int, int], int] = {}
        for index, sequence in enumerate(group):
            path = [0]
            for symbol in sequence[:-1]:
                parent = path[-1]
                if (parent, symbol) not in children:
                    children[parent, symbol] = len(row)
                    row.append(row[parent].extend(symbol, parent, network.first_pointer))
                path.append(children[parent, symbol])
            steps = (sentence, index, slice(len(sequence)))
            places[steps], symbols[steps], used[steps] = path, sequence, 1
        rows.append(row)

    log_probs = network.next_log_probs(memory or network.encode(network.batch(examples)), rows)
    index_of_step = torch.from_numpy(places * log_probs.shape[2] + symbols).to(log_probs.device)
    chosen = log_probs.flatten(1).gather(1, index_of_step.flatten(1)).view(shape)
    return chosen.masked_fill(torch.from_numpy(used == 0).to(chosen.device), 0.0).sum(-1)
