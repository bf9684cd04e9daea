"""Stage 2: the base model, by maximum likelihood. A fold's model and a student are the same, with other inputs."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

import torch
from transformers import AutoModel, PreTrainedModel, PreTrainedTokenizerBase

from rerankner._files import copy_folder
from rerankner._settings import IGNORED
from rerankner.backends.team import ALONE, Team
from rerankner.backends.workspace.folders import Draft, Part, Stored, Workspace
from rerankner.config.presets import Recipe
from rerankner.config.trial import LossSettings, Noise, RiskLoss
from rerankner.model.trained import NETWORKS, TrainedModel
from rerankner.network.grammar import Example
from rerankner.network.modules.backbone import Backbone, load_backbone, untrained_backbone, with_layers
from rerankner.network.modules.pointer import PointerNetwork, best_device
from rerankner.network.modules.scorer import ScorerShape
from rerankner.network.modules.small import SmallPointer
from rerankner.pipeline.stages.stage import Stage
from rerankner.rerank.policy import Policy, overlaps_in
from rerankner.tasks.task import Task
from rerankner.training.calibration import Calibration, FreshCandidates
from rerankner.training.fit import MODEL, Fitted, History, Update, fit
from rerankner.training.folds import Fold, HeldOut
from rerankner.training.loop import NonFiniteLossError, Trainer, memory_explained
from rerankner.training.parent import Parent, inherit
from rerankner.training.tables import LabelledExamples, StoredDocuments, StoredExamples
from rerankner.training.workers import Context, Report

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

LIKELIHOOD = RiskLoss(alpha=0, temperature=1)

_NEAR_ZERO = 0.02
_ANNOTATED = 0.15  # sentences for each that a teacher labelled, roughly. Each comes at least once
_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Train(Stage[Fitted]):
    kind, revision, summary_type = "train", 8, Fitted

    arm: ClassVar = "base"

    train: StoredExamples | LabelledExamples
    dev: StoredDocuments | None
    chooses_epoch: bool = True
    network: str
    backbone: Backbone
    track: str
    beams: int
    recipe: Recipe
    seed: int
    rerank: bool
    consensus: bool
    precision: str = "auto"
    fold: Fold | HeldOut | None = None  # which it does not see
    parent: Parent | Part | None = None
    noise: Noise = field(default_factory=Noise)
    loss: LossSettings = LIKELIHOOD
    trusts_matches: bool = False  # unless dev says otherwise
    workers: Annotated[int, IGNORED] = 1  # the recipe's micro-batches are the same however many take them
    preset: Annotated[str, IGNORED]

    def build(self, context: Context, run: "Run") -> Stored[Fitted]:
        run.log_params(self._params)

        def on_report(update: Update) -> None:
            context.progress.update(self.kind, update.done, update.total, update.status(self.recipe.epochs))
            run.log_epochs(update.history)

        if self.workers == 1:
            return context.build_on_worker(self, self.on_one_worker(context), on_report)
        work = partial(self._train_in_team, context.workspace, self._for_workers(context))
        with context.workspace.scratch() as scratch:
            return context.cluster.call_in_team(work, self.workers, on_report, scratch)

    def on_one_worker(self, context: Context) -> Callable[[Report, Draft], Fitted]:
        return partial(self._train, self._for_workers(context), ALONE)

    def _for_workers(self, context: Context) -> Part | None:
        if isinstance(self.parent, Parent):
            return self.parent.stored_in(context.workspace)
        return self.parent or _backbone_copy(self.backbone, context)

    def _train_in_team(
        self, workspace: Workspace, copy: Part | None, team: Team, report: Report
    ) -> Stored[Fitted] | None:
        """The lead holds the folder, and tells the others whether there is anything left to do."""
        if not team.leads:
            if team.from_lead(False):
                self._train(copy, team, report, None)
            return None

        def lead(draft: Draft) -> Fitted:
            team.from_lead(True)
            return self._train(copy, team, report, draft)

        if not (stored := self.folder(workspace).build(lead)).ran:
            team.from_lead(False)
        return stored

    @memory_explained()
    def _train(self, copy: Part | None, team: Team, report: Report, draft: Draft | None) -> Fitted:
        task, examples, dev = self.train.task, self._examples(), self.dev.read() if self.dev else []
        torch.manual_seed(self.seed)
        with copy.open() if copy else nullcontext(self.backbone.name) as source:
            backbone = replace(self.backbone, name=str(source))
            parent = TrainedModel.load(Path(source)).network if self.parent else None
            if parent:
                parts = AutoModel.from_config(with_layers(parent.backbone_config, backbone.layers)), parent.tokenizer
            elif self.track == "closed":
                words = (word for example in examples for word in example.words)
                parts = untrained_backbone(backbone, words, task.traits.attention_dropout)
            else:
                parts = load_backbone(backbone, task.traits.attention_dropout)
        network = self.network_on(*parts, task, examples)
        if parent:
            inherit(network, parent)
            del parent
        swap = task.augmenter(examples) if self.rerank else None
        swapper = task.swapper(examples) if self.noise.mention_swapping else None
        objective = Calibration(self.loss, FreshCandidates(self.beams, task.reward), self.noise, swapper)
        trainer = Trainer(network, examples, objective, self.recipe, self.seed, team=team, swap=swap)
        policy = Policy.unfitted(examples, len(task.labels), rerank=self.rerank, consensus=self.consensus)
        policy = policy.trusting_matches() if self.trusts_matches else policy
        model = TrainedModel(network, task.for_raw_text(examples), self.beams, policy)
        try:
            return fit(draft, model, trainer, dev, report, chooses_epoch=self.chooses_epoch)
        except NonFiniteLossError as error:
            raise NonFiniteLossError(f"{error} Lower train.learning_rate and train.head_learning_rate.") from None

    def _examples(self) -> list[Example]:
        return self._outside_fold(self.train.read())

    def _outside_fold(self, examples: list[Example]) -> list[Example]:
        return self.fold.training(examples) if self.fold else examples

    def network_on(
        self, backbone: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, task: Task, examples: Sequence[Example]
    ) -> PointerNetwork:
        network = NETWORKS[self.network](backbone, tokenizer, task.labels, task.traits.has_cues).to(best_device())
        network.set_precision(self.precision)
        if self.rerank:
            network.add_scorer(ScorerShape.learn(examples), is_flat=not overlaps_in(examples))
        if task.facts:
            network.add_fact_head(task.facts)
        if task.gazetteer and isinstance(network, SmallPointer):
            network.add_match_reader()
        return network

    def record(self, stored: Stored[Fitted], run: "Run") -> str:
        fitted = stored.summary
        run.set_tags(arm="fold" if self.fold else self.arm)
        run.log_params(self._params)
        run.log_epochs(fitted.history)
        run.log_metrics(fitted.metrics)
        if not self.dev:
            return f"{len(fitted.history)} epoch{'s' * (len(fitted.history) > 1)}"
        if warning := collapse_warning(fitted.history):
            run.set_tags(collapsed="true")
            _log.warning(warning)
        return f"kept epoch {fitted.best_epoch} of {len(fitted.history)}"

    @property
    def _params(self) -> dict[str, object]:
        return {
            "preset": self.preset,
            "backbone": self.backbone.name,
            **asdict(self.recipe),
            "precision": self.precision,
        }


class TrainOnWeak(Train):
    """What the base starts from, if the job has both kinds of annotation."""

    kind, arm = "weak", "weak"


@dataclass(frozen=True, kw_only=True)
class TrainOnLabelled(Train):
    """A round of the student's: on a teacher's labels, with any annotations mixed in to hold it to them."""

    kind, arm = "imitate", "imitation"
    listed_as = "student"

    annotated: StoredExamples | None  # of which a fold is left out

    def _examples(self) -> list[Example]:
        examples, own = self.train.read(), self._outside_fold(self.annotated.read()) if self.annotated else []
        for _ in range(max(1, round(_ANNOTATED * len(examples) / len(own))) if own else 0):
            first = examples[-1].place[0] + 1  # each copy is other documents, or relations would join them
            examples += [replace(each, id=f"{first + each.place[0]}.{each.place[1]}") for each in own]
        return examples


class TrainStudent(Train):
    kind, arm = "student", "student"


class CalibrateOnce(Train):
    """With folds, the first trial of calibration's space stands for the search."""

    kind, arm = "calibrated", "calibrated"
    listed_as = "calibrate"


def train_side_by_side(trains: Sequence[Train], context: Context) -> list[Stored[Fitted]]:
    """Each on one worker, unless it is there already."""
    folders = [train.folder(context.workspace) for train in trains]
    stored = {number: found for number, folder in enumerate(folders) if (found := folder.find())}
    makers = {number: train.on_one_worker(context) for number, train in enumerate(trains) if number not in stored}

    def build(number: int) -> tuple[int, Stored[Fitted]]:
        return number, folders[number].build(partial(makers[number], lambda update: None))

    if makers:
        context.progress.update("  folds", len(stored), len(trains))
        with closing(context.cluster.map(lambda: build, [*makers])) as built:
            for number, result in built:
                stored[number] = result
                context.progress.update("  folds", len(stored), len(trains), f"{len(stored)} of {len(trains)} trained")
        context.progress.remove("  folds")
    return [stored[number] for number in range(len(trains))]


def _backbone_copy(backbone: Backbone, context: Context) -> Part | None:
    """A folder of this machine reaches the workers through the workspace. They get a hub's model for themselves."""
    source = Path(backbone.name)
    if not (context.cluster.ray.is_remote and source.is_absolute()):
        return None
    folder = context.workspace.folder("backbone", 1, files=backbone.revision)
    return folder.build(lambda draft: copy_folder(source, draft.path / MODEL)).part(MODEL)


def collapse_warning(history: History) -> str | None:
    best, last = max(row.get("dev_f1", 0) for row in history), history[-1]["dev_f1"]
    if best < _NEAR_ZERO:
        return (
            f"Training collapsed or never started: dev F1 did not pass {best:.1%}. "
            "Try another seed, a lower learning rate, more warm-up or more epochs."
        )
    if last < _NEAR_ZERO:
        return (
            f"Training collapsed: dev F1 fell from {best:.1%} to {last:.1%}. "
            "The best epoch is kept, but a lower learning rate may do better."
        )
    return None
