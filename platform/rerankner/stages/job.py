"""Runs jobs: checks them all first, and then chains each one's stages under a parent run."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import torch
import yaml

from rerankner._errors import InputError
from rerankner._progress import Progress, show_progress
from rerankner.backends.cluster import Cluster
from rerankner.backends.registry import Registry
from rerankner.backends.store import Workspace, fingerprint
from rerankner.backends.tracking import Run, Tracker
from rerankner.corpus.copies import MissingCorpusError
from rerankner.model.backbone import find_backbone
from rerankner.stages import calibrate, evaluate, exposure, generate, prepare, register, select, train, trial
from rerankner.stages.job_file import read_jobs
from rerankner.stages.results import JobResult, RunResult
from rerankner.stages.settings import Job
from rerankner.stages.spaces import read_space
from rerankner.stages.splits import read_splits
from rerankner.stages.stage import Context, Stage

STAGES: dict[str, Stage] = {
    "prepare": prepare,
    "train": train,
    "generate": generate,
    "calibrate": calibrate,
    "select": select,
    "evaluate": evaluate,
}

_log = logging.getLogger(__name__)


def run(
    *jobs: str | os.PathLike[str],
    workspace: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    dry_run: bool = False,
    quiet: bool = False,
) -> RunResult:
    """Runs or resumes jobs, each a job file, a folder of them, or a shipped name.

    A job whose catalogued corpus is missing is skipped, unless they all are.

    `overrides` maps dotted keys to values, as `--set` does. A dry run checks the settings and the data and
    says which stages are cached. `quiet` turns progress off; warnings go to the `rerankner` logger.
    """
    if not jobs:
        raise InputError("Name at least one job to run.")
    place = Workspace.at(workspace)
    settings = [job for reference in jobs for job in read_jobs(reference, overrides or {})]
    results: list[JobResult] = []
    checked, skipped = [], {}
    with show_progress(quiet) as progress:
        for job in settings:
            try:
                checked.append(check(job, place, progress))
            except MissingCorpusError as error:
                skipped[job.name] = str(error)
        if not checked:
            raise InputError("\n".join(skipped.values()))
        for name, reason in skipped.items():
            _log.warning("%s is skipped. %s", name, reason)
        for seeds in checked:
            results += map(_plan, seeds) if dry_run else run_job(seeds)
    return RunResult(jobs=results, skipped=skipped)


def check(job: Job, workspace: Workspace, progress: Progress) -> list[Context]:
    """Everything that can be found wrong without training."""
    space = read_space(job.calibrate.space, job.calibrate.settings)
    cluster = Cluster(**job.resources.model_dump())
    splits = read_splits(job)
    backbone = find_backbone(job.backbone, job.model.revision)
    if job.network == "bart" and backbone.model_type != "bart":
        raise InputError(
            f"The paper preset needs a BART backbone, but {backbone.name!r} is {backbone.model_type}. "
            "The base preset takes any encoder."
        )
    for warning in splits.warnings:
        _log.warning("%s: %s", job.name, warning)
    return [Context(job, seed, splits, backbone, space, workspace, cluster, progress) for seed in job.seeds]


def _plan(context: Context) -> JobResult:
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


def run_job(seeds: list[Context]) -> list[JobResult]:
    job = seeds[0].job
    tracker = Tracker(seeds[0].workspace)
    with seeds[0].cluster, _threads(job.resources.cpus):
        results, versions = zip(*(_run_seed(context, tracker) for context in seeds), strict=True)
    dev_f1 = [evaluate.metrics(context, select.selected(context))["dev_f1"] for context in seeds]
    best = dev_f1.index(max(dev_f1))
    alias = Registry(tracker).nominate(job.name, versions[best])
    return [replace(result, alias=alias if index == best else None) for index, result in enumerate(results)]


def _run_seed(context: Context, tracker: Tracker) -> tuple[JobResult, str]:
    job, progress = context.job, context.progress
    progress.say(f"{job.name}, seed {context.seed}")
    tags = {"job": job.name, "dataset": job.dataset, "seed": str(context.seed), "stage": "job"}
    tags |= {"task": job.task, "track": job.model.track}
    if context.splits.comparable is not None:
        tags["comparable"] = str(context.splits.comparable).lower()
    stages = {}
    with tracker.job(job.dataset, f"{job.name} seed {context.seed}", _job_key(context), tags) as parent:
        _describe(context, parent)
        for name, stage in STAGES.items():
            folder = stage.locate(context)
            with parent.child(name, folder.key, stage=name, fingerprint=folder.key) as run:
                stored = context.stored[name] = folder.build(partial(stage.build, context, run=run))
                line = stage.record(context, stored.summary, run)
            stages[name] = "ran" if stored.ran else "cached"
            progress.remove(name)
            progress.say(f"  {name:<10}{stages[name]:<8}{line}")

        version, is_new = register.register(context, Registry(tracker), parent)
        stages["register"] = "ran" if is_new else "cached"
        model, selected = f"{job.name}/{version}", select.selected(context)
        progress.say(f"  {'register':<10}{stages['register']:<8}{model}")
        parent.log_metrics(evaluate.metrics(context, selected))
        parent.set_tags(selected=selected, model=model)
    result = JobResult(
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
    return result, version


def _job_key(context: Context) -> str:
    """Equal for runs that give the same result, which therefore share one parent run."""
    job, space = context.job, context.space
    return fingerprint(
        [
            job.name,
            [stage.REVISION for stage in (generate, trial, calibrate, select, evaluate)],
            [stage.locate(context).key for stage in (prepare, train)],
            job.candidates.model_dump(),
            job.model.consensus,
            [space.search, list(space.settings.items()), job.calibrate.trials, job.calibrate.epochs],
        ]
    )


def _describe(context: Context, parent: Run) -> None:
    job = context.job
    resolved: dict[str, Any] = job.model_dump() | {"train": asdict(job.recipe), "seeds": [context.seed]}
    resolved["model"]["backbone"] = context.backbone.name
    resolved["model"]["revision"] = context.backbone.revision
    resolved["calibrate"]["settings"] = context.space.settings
    parent.log_text(exposure.FILE, "".join(f"{digest}\n" for digest in sorted(context.splits.exposure)))
    parent.log_text("job.yaml", yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True))
    sections = ("model", "train", "candidates", "calibrate")
    params = {f"{section}.{name}": value for section in sections for name, value in resolved[section].items()}
    checksums = {f"data.{split}": checksum for split, checksum in context.splits.checksums.items()}
    parent.log_params(
        {"task": job.task, "seed": context.seed, "data.max_train": job.data.max_train, **params, **checksums}
    )
    for split, checksum in context.splits.checksums.items():
        parent.log_dataset(job.dataset, split, checksum)


@contextmanager
def _threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
