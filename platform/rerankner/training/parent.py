"""A model from outside the job: one that a base starts from, or a teacher."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

import torch

from rerankner._files import copy_folder
from rerankner.backends.workspace.folders import Draft, Part, Workspace
from rerankner.network.modules.pointer import PointerNetwork
from rerankner.training.fit import MODEL


@dataclass(frozen=True)
class Parent:
    reference: str  # name/version, or a folder
    checksum: str  # by which a fingerprint knows it
    open: Callable[[], AbstractContextManager[tuple[str, Path]]] = field(compare=False)

    def stored_in(self, workspace: Workspace) -> Part:
        """Where any worker can read it."""

        def copy(draft: Draft) -> None:
            with self.open() as (_, folder):
                copy_folder(folder, draft.path / MODEL)

        return workspace.folder("parent", 1, files=self.checksum).build(copy).part(MODEL)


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
    if layer in ("fixed_inputs", "fixed_logits", "matches.labels"):
        return [None, *labels]
    if layer == "label_embeddings":
        return [*labels]
    if layer == "facts.marks":
        return [*labels]
    if network.facts and layer in ("facts.draft", "facts.output"):
        return [(channel.kind, channel.name, channel.value) for channel in network.facts.schema.channels]
    if scorer and layer == "scorer.widths":
        return [*range(scorer.shape.width)]
    if scorer and layer == "scorer.output":
        return [*labels, *([*(("fragment", label) for label in labels), None] if scorer.shape.gaps else ())]
    return None
