"""Stage 2: the base model, by maximum likelihood."""

import logging
import shutil
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from rerankner.backends.workspace.folders import Draft, Folder, Stored
from rerankner.config.job import Job
from rerankner.model.backbone import Backbone, load_backbone, untrained_backbone
from rerankner.model.network import best_device
from rerankner.model.objectives.losses import mle_objective
from rerankner.model.training import NonFiniteLossError, Trainer
from rerankner.stages.data.splits import Splits
from rerankner.stages.stage import Context, Report
from rerankner.stages.training.fit import MODEL, History, Update, final_metrics, fit
from rerankner.tasks.trained import NETWORKS, TrainedModel

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

REVISION = 1

_NEAR_ZERO = 0.02
_log = logging.getLogger(__name__)


def locate(context: Context) -> Folder:
    job, checksums = context.job, context.splits.checksums
    return context.workspace.folder(
        "train",
        REVISION,
        train=checksums["train"],
        dev=checksums["dev"],
        network=job.network,
        backbone=context.backbone.revision,
        track=job.model.track,
        beams=job.model.beams,
        recipe=asdict(job.recipe),
        seed=context.seed,
    )


def build(context: Context, folder: Folder, run: "Run") -> Stored:
    run.log_params(_params(context))

    def on_report(update: Update) -> None:
        context.progress.update("train", update.done, update.total, update.status(context.job.recipe.epochs))
        run.log_epochs(update.history)

    make = partial(_train, context.job, context.seed, context.splits, context.backbone, _stored_backbone(context))
    return context.build_on_worker(folder, make, on_report)


def _stored_backbone(context: Context) -> Stored | None:
    """A folder of this machine reaches the workers through the workspace. They get a hub's model for themselves."""
    source = Path(context.backbone.name)
    if not (context.cluster.ray.is_remote and source.is_absolute()):
        return None

    def copy(draft: Draft) -> dict[str, Any]:
        shutil.copytree(source, draft.path / MODEL, ignore=shutil.ignore_patterns(".*"))
        return {}

    return context.workspace.folder("backbone", 1, files=context.backbone.revision).build(copy)


def _train(
    job: Job, seed: int, splits: Splits, backbone: Backbone, copy: Stored | None, report: Report, draft: Draft
) -> dict[str, Any]:
    torch.manual_seed(seed)
    traits = splits.task.traits
    with copy.open(MODEL) if copy else nullcontext(backbone.name) as source:
        backbone = replace(backbone, name=str(source))
        if job.model.track == "closed":
            words = (word for example in splits.train for word in example.words)
            parts = untrained_backbone(backbone, words, traits.attention_dropout)
        else:
            parts = load_backbone(backbone, traits.attention_dropout)
    network = NETWORKS[job.network](*parts, splits.task.labels, traits.has_cues).to(best_device())
    trainer = Trainer(network, splits.train, mle_objective, job.recipe, seed)
    try:
        return fit(draft, TrainedModel(network, splits.task, job.model.beams), trainer, splits.dev, report)
    except NonFiniteLossError as error:
        raise NonFiniteLossError(f"{error} Lower train.learning_rate and train.head_learning_rate.") from None


def record(context: Context, summary: dict[str, Any], run: "Run") -> str:
    run.set_tags(arm="base")
    run.log_params(_params(context))
    run.log_epochs(summary["history"])
    run.log_metrics(final_metrics(summary))
    if warning := collapse_warning(summary["history"]):
        run.set_tags(collapsed="true")
        _log.warning(warning)
    return f"dev F1 {summary['dev']['f1']:.1%} at epoch {summary['best_epoch']} of {len(summary['history'])}"


def collapse_warning(history: History) -> str | None:
    best, last = max(row["dev_f1"] for row in history), history[-1]["dev_f1"]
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


def _params(context: Context) -> dict[str, object]:
    return {"preset": context.job.model.preset, "backbone": context.backbone.name, **asdict(context.job.recipe)}
