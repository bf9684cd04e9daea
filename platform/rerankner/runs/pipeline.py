"""One job at one seed: its stages in order, under a parent run in MLflow."""

import logging
from dataclasses import asdict
from typing import Any

import yaml

from rerankner.backends.mlflow.registry import Registry
from rerankner.backends.mlflow.run import Run
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Folder, LostFilesError, fingerprint
from rerankner.runs.results import JobResult
from rerankner.stages import calibrate, evaluate, generate, prepare, register, select, train
from rerankner.stages.data import seen_text
from rerankner.stages.stage import Context, Stage
from rerankner.stages.training import average, trial

STAGES: dict[str, Stage] = {
    "prepare": prepare,
    "train": train,
    "generate": generate,
    "calibrate": calibrate,
    "select": select,
    "evaluate": evaluate,
}

_log = logging.getLogger(__name__)


def plan(context: Context) -> JobResult:
    stages = dict.fromkeys([*STAGES, "register"], "pending")
    for name, stage in STAGES.items():
        if stored := stage.locate(context).find():
            context.stored[name], stages[name] = stored, "cached"
        elif name != "prepare":  # the later stages are named by the data itself, and by one another's files
            break
    else:
        if Tracker.exists(context.workspace) and register.find(context, Registry(Tracker(context.workspace))):
            stages["register"] = "cached"
    return JobResult(name=context.job.name, seed=context.seed, stages=stages, comparable=context.splits.comparable)


def run_seed(context: Context, tracker: Tracker) -> JobResult:
    remade: list[Folder] = []
    ran: set[str] = set()
    while True:
        try:
            return _run_stages(context, tracker, ran)
        except LostFilesError as error:
            if error.folder in remade:
                raise
            _log.warning("%s They are needed, and will be made again.", error)
            remade.append(error.folder)
            error.folder.discard()


def _run_stages(context: Context, tracker: Tracker, ran: set[str]) -> JobResult:
    job, progress = context.job, context.progress
    progress.say(f"{job.name}, seed {context.seed}")
    tags = {"job": job.name, "dataset": job.dataset, "seed": str(context.seed), "stage": "job"}
    tags |= {"task": job.task, "track": job.model.track}
    if job.data.corpus:
        tags["corpus"] = job.data.corpus
    if context.splits.comparable is not None:
        tags["comparable"] = str(context.splits.comparable).lower()
    stages = {}
    with tracker.job(job.dataset, f"{job.name} seed {context.seed}", _job_key(context), tags) as parent:
        _describe(context, parent)
        for name, stage in STAGES.items():
            folder = stage.locate(context)
            with parent.child(name, folder.key, stage=name, fingerprint=folder.key) as run:
                stored = context.stored[name] = folder.find() or stage.build(context, folder, run)
                line = stage.record(context, stored.summary, run)
            ran.update([name] * stored.ran)
            stages[name] = "ran" if name in ran else "cached"
            progress.remove(name)
            progress.say(f"  {name:<10}{stages[name]:<8}{line}")

        version, is_new = register.register(context, Registry(tracker), parent)
        stages["register"] = "ran" if is_new else "cached"
        model, selected = f"{job.name}/{version}", select.selected(context)
        progress.say(f"  {'register':<10}{stages['register']:<8}{model}")
        parent.log_metrics(evaluate.metrics(context, selected))
        parent.set_tags(selected=selected, model=model)
    return JobResult(
        name=job.name,
        seed=context.seed,
        run_id=parent.id,
        model=model,
        selected=selected,
        decoders={name: arm.decoder for name, arm in select.arms(context).items()},
        stages=stages,
        dev={name: arm.dev for name, arm in select.arms(context).items()},
        test=context.stored["evaluate"].summary["test"],
        comparable=context.splits.comparable,
    )


def _job_key(context: Context) -> str:
    """Equal for runs that give the same result, which therefore share one parent run."""
    job, space = context.job, context.space
    return fingerprint(
        [
            job.name,
            [stage.REVISION for stage in (generate, trial, average, calibrate, select, evaluate)],
            [stage.locate(context).key for stage in (prepare, train)],
            job.candidates.model_dump(),
            job.model.consensus,
            [space.search, list(space.settings.items()), space.average, job.calibrate.trials, job.calibrate.epochs],
        ]
    )


def _describe(context: Context, parent: Run) -> None:
    job = context.job
    resolved: dict[str, Any] = job.model_dump() | {"train": asdict(job.recipe), "seeds": [context.seed]}
    resolved["model"]["backbone"] = context.backbone.name
    resolved["model"]["revision"] = context.backbone.revision
    resolved["calibrate"]["settings"] = context.space.settings
    parent.log_text(seen_text.FILE, "".join(f"{digest}\n" for digest in sorted(context.splits.seen_text)))
    parent.log_text("job.yaml", yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True))
    sections = ("model", "train", "candidates", "calibrate")
    params = {f"{section}.{name}": value for section in sections for name, value in resolved[section].items()}
    checksums = {f"data.{split}": checksum for split, checksum in context.splits.checksums.items()}
    parent.log_params(
        {"task": job.task, "seed": context.seed, "data.max_train": job.data.max_train, **params, **checksums}
    )
    for split, checksum in context.splits.checksums.items():
        parent.log_dataset(job.dataset, split, checksum)
