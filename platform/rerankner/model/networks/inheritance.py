"""Gives a new network a trained one's weights. Labels are matched by name, and a new label keeps its fresh weights."""

from collections.abc import Hashable

import torch

from rerankner.model.networks.network import PointerNetwork


@torch.no_grad()
def inherit(network: PointerNetwork, parent: PointerNetwork) -> None:
    theirs = parent.state_dict()
    for name, weight in network.state_dict().items():
        if name not in theirs:  # such as a scorer that the parent lacks
            continue
        if (rows := _rows(network, name)) is None:
            weight.copy_(theirs[name])
            continue
        old_rows = dict(zip(_rows(parent, name) or (), theirs[name], strict=True))
        for row, meaning in enumerate(rows):
            weight[row] = old_rows.get(meaning, weight[row])


def _rows(network: PointerNetwork, name: str) -> list[Hashable] | None:
    """What each row stands for, in the weights whose size depends on the training data."""
    layer, labels, scorer = name.removesuffix(".weight").removesuffix(".bias"), network.labels, network.scorer
    if layer in ("fixed_inputs", "fixed_logits"):
        return [None, *labels]
    if layer == "label_embeddings":
        return [*labels]
    if scorer and layer == "scorer.widths":
        return [*range(scorer.shape.width)]
    if scorer and layer == "scorer.output":
        return [*labels, *([*(("fragment", label) for label in labels), None] if scorer.shape.gaps else ())]
    return None
