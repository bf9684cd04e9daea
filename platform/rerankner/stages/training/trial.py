"""One continuation of the base model, trained on a worker: a calibration trial, or the control."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from rerankner.backends.workspace.folders import Draft, Folder, Stored, Workspace
from rerankner.config.presets import Recipe
from rerankner.config.trial import LossSettings, Noise, TrialSettings
from rerankner.model.grammar import Example
from rerankner.model.objectives.calibration import Calibration, CandidateSource, FreshCandidates, StoredCandidates
from rerankner.model.objectives.losses import mle_objective
from rerankner.model.training import NonFiniteLossError, Objective, Trainer
from rerankner.stages import generate, prepare
from rerankner.stages.data import tables
from rerankner.stages.training.fit import MODEL, Update, fit
from rerankner.tasks.task import Task
from rerankner.tasks.trained import TrainedModel

REVISION = 1

_SECONDS_BETWEEN_REPORTS = 2


@dataclass(frozen=True)
class Plan:
    """All of a trial's settings that bear on its result."""

    recipe: Recipe
    passes: int
    loss: LossSettings | None = None  # None for the control
    noise: Noise = field(default_factory=Noise)


@dataclass(frozen=True)
class Trials:
    """What all the trials of one search share. A trial's config is its settings, and its number: 0 for the control."""

    workspace: Workspace
    prepared: Stored
    data_checksums: dict[str, str]
    base: Stored
    candidates: Stored
    beams: int
    first_stage: Recipe
    epochs: int
    seed: int

    def plan(self, config: dict[str, Any]) -> Plan:
        settings = TrialSettings(**config["settings"])
        shared = (settings.recipe(self.first_stage, self.epochs), settings.passes)
        return Plan(*shared, settings.loss, settings.noise) if config["number"] else Plan(*shared)

    def locate(self, config: dict[str, Any]) -> Folder:
        plan = self.plan(config)
        candidates = self.beams if plan.noise.changes_words else self.candidates.checksum(generate.SHARDS)
        return self.workspace.folder(
            "trial",
            REVISION,
            model=self.base.checksum(MODEL),
            **self.data_checksums,
            candidates=plan.loss and candidates,
            **asdict(plan),
            seed=self.seed,
        )

    def run(self, config: dict[str, Any], report: Callable[[Update], None]) -> Stored:
        try:
            return self.locate(config).build(partial(self._train, self.plan(config), _now_and_then(report)))
        except NonFiniteLossError as error:
            which = f"trial {config['number']}" if config["number"] else "the control"
            raise NonFiniteLossError(
                f"{error} This was {which}, with {config['settings']}. Lower the rate or alpha in the search space."
            ) from None

    def _train(self, plan: Plan, report: Callable[[Update], None], draft: Draft) -> dict[str, Any]:
        with self.base.open(MODEL) as folder:
            model = TrainedModel.load(folder)
        with self.prepared.open(prepare.TRAIN) as train_file, self.prepared.open(prepare.DEV) as dev_file:
            examples, dev = tables.read_examples(train_file, model.task), tables.read_documents(dev_file)
        objective = self._objective(plan, model.task, examples)
        # One order of batches for every arm, so that they differ by their loss; not the base's own order.
        trainer = Trainer(model.network, examples, objective, plan.recipe, -1 - self.seed, plan.passes)
        return fit(draft, model, trainer, dev, report)

    def _objective(self, plan: Plan, task: Task, examples: Sequence[Example]) -> Objective:
        if plan.loss is None:
            return mle_objective
        candidates: CandidateSource
        if plan.noise.changes_words:  # the stored ones are answers to another input
            candidates = FreshCandidates(self.beams, task.reward)
        else:
            with self.candidates.open(generate.SHARDS) as shards:
                candidates = StoredCandidates(tables.read_candidates(shards))
        return Calibration(plan.loss, candidates, plan.noise, task.swapper(examples))


def _now_and_then(report: Callable[[Update], None]) -> Callable[[Update], None]:
    """A report holds the trial up until the driver has read it."""
    last = 0.0

    def sometimes(update: Update) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_REPORTS:
            report(update)
            last = time.monotonic()

    return sometimes
