"""The stages of cross-validation: models that stand in for an arm on dev, and the learning curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

from rerankner._files import link_folder
from rerankner._settings import IGNORED
from rerankner.backends.workspace.folders import Draft, Part, Stored
from rerankner.model.trained import TrainedModel
from rerankner.pipeline.stages.stage import Stage
from rerankner.pipeline.stages.train import Train, train_side_by_side
from rerankner.reports.study import CURVE
from rerankner.training.fit import MODEL
from rerankner.training.folds import HeldOut
from rerankner.training.tables import StoredDocuments
from rerankner.training.workers import Context, Report

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run


@dataclass(frozen=True, kw_only=True)
class Folds(Stage[int]):
    """Each model is in the part that has its number."""

    kind, revision, summary_type = "folds", 1, int

    fold_models: Sequence[Train]
    revisions: int = Train.revision
    count: Annotated[int, IGNORED]

    def build(self, context: Context, run: "Run") -> Stored[int]:
        stored = self.folder(context.workspace).build(partial(self._train, context))
        _free(self.fold_models, context)
        return stored

    def _train(self, context: Context, draft: Draft) -> int:
        for number, stored in enumerate(train_side_by_side(self.fold_models, context)):
            with stored.part(MODEL).open() as folder:
                link_folder(folder, draft.path / str(number))
        return len(self.fold_models)

    def record(self, stored: Stored[int], run: "Run") -> str:
        run.log_params({"models": self.fold_models[0].arm, "folds": self.count, "trained": stored.summary})
        return f"{self.fold_models[0].arm}, without each of {stored.summary} of {self.count} folds"


@dataclass(frozen=True, kw_only=True)
class Curve(Stage[list[tuple[int, float]]]):
    """The base's F1 on dev, by the documents that it learns from."""

    kind, revision, summary_type = "curve", 1, list[tuple[int, float]]

    points: Sequence[tuple[int, Sequence[Train]]]  # so many documents, and the models that have them
    revisions: int = Train.revision
    dev: StoredDocuments
    places: Sequence[int]  # of dev's documents, in train
    last: tuple[int, float]  # the folds' own

    def build(self, context: Context, run: "Run") -> Stored[list[tuple[int, float]]]:
        trains = [train for _, own in self.points for train in own]
        stored = iter(train_side_by_side(trains, context))
        models = [[next(stored).part(MODEL) for _ in own] for _, own in self.points]
        curve = context.build_on_worker(self, partial(self._score, models), lambda report: None)
        _free(trains, context)
        return curve

    def _score(self, models: Sequence[Sequence[Part]], report: Report, draft: Draft) -> list[tuple[int, float]]:
        dev, curve = self.dev.read(), []
        for (documents, trains), parts in zip(self.points, models, strict=True):
            unseen = [{*each.fold.documents} for each in trains if isinstance(each.fold, HeldOut)]
            loaded = [*map(TrainedModel.in_part, parts)]
            loaded[0].stand_ins = [loaded[[place in own for own in unseen].index(True)] for place in self.places]
            curve.append((documents, loaded[0].choose_policy(dev, hasty=True).scores["f1"]))
        return [*curve, self.last]

    def record(self, stored: Stored[list[tuple[int, float]]], run: "Run") -> str:
        run.log_metrics({str(documents): f1 for documents, f1 in stored.summary}, prefix=CURVE)
        return "the base's F1 is " + ", ".join(f"{f1:.1%} from {count}" for count, f1 in stored.summary) + " documents"


def _free(trains: Sequence[Train], context: Context) -> None:
    """They have no runs in MLflow, so `clean` would never find them."""
    for train in trains:
        train.folder(context.workspace).empty()
