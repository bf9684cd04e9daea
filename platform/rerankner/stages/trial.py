"""One continuation of the base model, trained on a worker: a calibration trial, or the control."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from rerankner.backends.store import Draft, Folder, Stored, Workspace
from rerankner.model.losses import LossSettings, calibration_objective, mle_objective
from rerankner.model.training import NonFiniteLossError, Objective, Recipe, Trainer
from rerankner.stages import generate, prepare, tables
from rerankner.stages.fit import MODEL, Update, fit
from rerankner.stages.spaces import TrialSettings
from rerankner.tasks.trained import TrainedModel

REVISION = 1

_SECONDS_BETWEEN_REPORTS = 2


@dataclass(frozen=True)
class Trials:
    """What all the trials of one search share. A trial's config is its settings, and its number: 0 for the control."""

    workspace: Workspace
    prepared: Stored
    data_checksums: dict[str, str]
    base: Stored
    candidates: Stored
    first_stage: Recipe
    epochs: int
    seed: int

    def plan(self, config: dict[str, Any]) -> tuple[Recipe, LossSettings | None]:
        settings = TrialSettings(**config["settings"])
        return settings.recipe(self.first_stage, self.epochs), settings.loss if config["number"] else None

    def locate(self, config: dict[str, Any]) -> Folder:
        recipe, loss = self.plan(config)
        return self.workspace.folder(
            "trial",
            REVISION,
            model=self.base.checksum(MODEL),
            **self.data_checksums,
            candidates=loss and self.candidates.checksum(generate.SHARDS),
            loss=loss and asdict(loss),
            recipe=asdict(recipe),
            seed=self.seed,
        )

    def run(self, config: dict[str, Any], report: Callable[[Update], None]) -> Stored:
        try:
            return self.locate(config).build(partial(self._train, *self.plan(config), _now_and_then(report)))
        except NonFiniteLossError as error:
            which = f"trial {config['number']}" if config["number"] else "the control"
            raise NonFiniteLossError(
                f"{error} This was {which}, with {config['settings']}. Lower the rate or alpha in the search space."
            ) from None

    def _train(
        self, recipe: Recipe, loss: LossSettings | None, report: Callable[[Update], None], draft: Draft
    ) -> dict[str, Any]:
        with self.base.open(MODEL) as folder:
            model = TrainedModel.load(folder)
        objective: Objective = mle_objective
        if loss:
            with self.candidates.open(generate.SHARDS) as shards:
                objective = partial(calibration_objective, candidates=tables.read_candidates(shards), settings=loss)
        with self.prepared.open(prepare.TRAIN) as train_file, self.prepared.open(prepare.DEV) as dev_file:
            examples, dev = tables.read_examples(train_file, model.task), tables.read_documents(dev_file)
        # One order of batches for every arm, so that they differ by their loss; not the base's own order.
        trainer = Trainer(model.network, examples, objective, recipe, seed=-1 - self.seed)
        return fit(draft, model, trainer, dev, report)


def _now_and_then(report: Callable[[Update], None]) -> Callable[[Update], None]:
    """A report holds the trial up until the driver has read it."""
    last = 0.0

    def sometimes(update: Update) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_REPORTS:
            report(update)
            last = time.monotonic()

    return sometimes
