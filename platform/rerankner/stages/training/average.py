"""The mean of the weights of the base and the best trials. They share a starting point, so it is a model too."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from rerankner.backends.workspace.folders import Draft, Folder, Stored
from rerankner.corpus.document import Document
from rerankner.model.network import PointerNetwork
from rerankner.stages.stage import Context, Report, counter
from rerankner.stages.training.fit import MODEL
from rerankner.tasks.choosing import BEST_READING, DevBeams, best
from rerankner.tasks.trained import TrainedModel

REVISION = 1


def locate(context: Context, models: Sequence[Stored]) -> Folder:
    checksums = [model.checksum(MODEL) for model in models]
    return context.workspace.folder("average", REVISION, models=checksums, dev=context.splits.checksums["dev"])


def build(context: Context, models: Sequence[Stored]) -> Stored:
    folder, make = locate(context, models), partial(_average, models, context.splits.dev)
    on_report = partial(context.progress.update, "  average", total=context.splits.sentences["dev"])
    stored = folder.find() or context.build_on_worker(folder, make, on_report)
    context.progress.remove("  average")
    return stored


def _average(models: Sequence[Stored], dev: Sequence[Document], report: Report, draft: Draft) -> dict[str, Any]:
    mean = _load(models[0])
    for count, stored in enumerate(models[1:], start=2):
        move_towards(mean.network, _load(stored).network, 1 / count)
    scores = DevBeams(mean, dev, counter(report)).scores(BEST_READING)
    mean.decoder = best(scores)
    mean.save(draft.path / MODEL)
    return {"dev": scores[mean.decoder]}


@torch.no_grad()
def move_towards(network: PointerNetwork, other: PointerNetwork, share: float) -> None:
    for own, theirs in zip(network.parameters(), other.parameters(), strict=True):
        own.lerp_(theirs, share)


def _load(stored: Stored) -> TrainedModel:
    with stored.open(MODEL) as folder:
        return TrainedModel.load(folder)
