"""The mean of the weights of the base and the best trials. They share a starting point, so it is a model too."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch

from rerankner.backends.workspace.folders import Draft, Inputs, Part, Stored
from rerankner.model.trained import TrainedModel
from rerankner.network.modules.pointer import PointerNetwork
from rerankner.training.fit import MODEL, Scored
from rerankner.training.tables import StoredDocuments
from rerankner.training.workers import Context, Report, counter


@dataclass(frozen=True, kw_only=True)
class Average(Inputs[Scored]):
    kind, revision, summary_type = "average", 2, Scored

    models: Sequence[Part]
    dev: StoredDocuments

    def build(self, context: Context) -> Stored[Scored]:
        on_report = partial(context.progress.update, "  average", total=self.dev.sentences)
        stored = self.folder(context.workspace).find() or context.build_on_worker(self, self._average, on_report)
        context.progress.remove("  average")
        return stored

    def _average(self, report: Report, draft: Draft) -> Scored:
        mean = TrainedModel.in_part(self.models[0])
        for count, model in enumerate(self.models[1:], start=2):
            move_towards(mean.network, TrainedModel.in_part(model).network, 1 / count)
        scores = mean.choose_policy(self.dev.read(), counter(report), hasty=True).scores
        mean.save(draft.path / MODEL)
        return Scored(scores)


@torch.no_grad()
def move_towards(network: PointerNetwork, other: PointerNetwork, share: float) -> None:
    for own, theirs in zip(network.parameters(), other.parameters(), strict=True):
        own.lerp_(theirs, share)
