"""Gathers finished jobs into studies. Figures come from MLflow, and only the examples' text from the workspace."""

import json
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rerankner._errors import InputError, suggest
from rerankner.backends.mlflow.registry import CHALLENGER, CHAMPION, Registry
from rerankner.backends.mlflow.tracking import Recorded, Tracker, finished_jobs
from rerankner.backends.workspace.folders import Folder, LostFilesError, Workspace
from rerankner.config.trial import TrialSettings
from rerankner.reports.effects import TrialGain
from rerankner.reports.study import ANALYSIS, CURVE, SENTENCES, Analysis, Seed, Study
from rerankner.tasks import TASKS

_log = logging.getLogger(__name__)


def studies(workspace: Workspace, references: Sequence[str], *, with_text: bool) -> list[Study]:
    """Of each `name`, `name@alias` or `name/version`, or else of every job. A name alone means its champion."""
    tracker = Tracker.existing(workspace)
    registry, runs = Registry(tracker), finished_jobs(tracker)
    if not (known := sorted({run.tags["job"] for run in runs})):
        raise InputError(f"No job has finished in the workspace {workspace.location}.")
    found = {}
    for reference in references or known:
        if (name := re.split("[@/]", reference)[0]) not in known:
            raise InputError(f"No job called {name!r} has finished. {suggest(name, known)}")
        own = [run for run in runs if run.tags["job"] == name]
        aliases = {alias: model for alias in (CHAMPION, CHALLENGER) if (model := registry.holder(name, alias))}
        if reference == name:  # its champion's run may have been deleted
            chosen = _run_that_made(aliases.get(CHAMPION), own) or own[0]
        elif wanted := _run_that_made(registry.resolve(reference), own):
            chosen = wanted
        else:
            raise InputError(f"MLflow has no finished run of {reference}. Run its job again.")
        if not chosen.of_stage("evaluate"):
            _log.warning("%s has no scores, since its job has no dev or test data, and is left out.", reference)
            continue
        alike = {int(run.tags["seed"]): run for run in (*own[::-1], chosen) if _settings(run) == _settings(chosen)}
        seeds = [_seed(tracker, alike[seed], with_text) for seed in sorted(alike)]
        found[chosen.id] = Study(name, chosen.tags, chosen.params, seeds, TASKS[chosen.tags["task"]].f1_of, aliases)
    if not found:
        raise InputError("There are no scores to report.")
    _warn_of_later_versions([*found.values()], runs)
    return [*found.values()]


def _run_that_made(model: str | None, runs: Sequence[Recorded]) -> Recorded | None:
    """The latest, since a job with another test split gives the same model."""
    return next((run for run in runs if run.tags["model"] == model), None)


def _warn_of_later_versions(found: Sequence[Study], runs: Sequence[Recorded]) -> None:
    shown = {seed.model for study in found for seed in study.seeds}
    latest = {run.tags["job"]: run.tags["model"] for run in reversed(runs)}
    for model in sorted({latest[study.job] for study in found} - shown):
        _log.warning("The latest run made %s, which is left out. To see it: rerankner report %s", model, model)


def _settings(run: Recorded) -> dict[str, str]:
    """Files may have been at other paths. A backbone is known by its revision, and a space by its name and settings."""
    if "search" in run.tags:
        return {"search": run.tags["search"]}
    params = run.params | {"calibrate.space": PurePath(run.params["calibrate.space"]).name}
    params |= {key: PurePath(params.get(key, "None")).name for key in ("model.terms", "model.vocabulary")}
    return {name: value for name, value in params.items() if name not in ("seed", "model.backbone")}


def _seed(tracker: Tracker, run: Recorded, with_text: bool) -> Seed:
    evaluation, trials = run.of_stage("evaluate")[0], run.of_stage("trial")
    gains = [
        _gain(_searched(trial), trial, control)
        for control in trials
        if control.tags["arm"] == "control"
        for trial in trials
        if trial is not control
    ]
    folder: Folder[Any] = Folder(tracker.workspace, "evaluate", evaluation.tags["fingerprint"])
    sentences = _stored(folder, SENTENCES) if with_text else None
    if with_text and sentences is None:
        _log.warning("%s is gone or has been cleaned, so its examples are left out.", folder.location)
    analysis = _analysis(tracker.read_artifact(evaluation.id, ANALYSIS), folder, run)
    examples = json.loads(sentences) if sentences else None
    curve = {int(name.removeprefix(CURVE)): f1 for each in run.of_stage("curve") for name, f1 in each.metrics.items()}
    return Seed(int(run.tags["seed"]), analysis, gains, examples, _base_trials(run), run.tags["model"], curve)


def _base_trials(run: Recorded) -> list[TrialGain]:
    """Without those that failed."""
    keys = [key for search in run.of_stage("search") for key in search.params["searched"].split()]
    trials = sorted((each for each in run.children if "trial" in each.tags), key=lambda each: int(each.tags["trial"]))
    return [_gain({key: trial.params[key] for key in keys}, trial, trials[0]) for trial in trials]


def _gain(settings: dict[str, str], trial: Recorded, reference: Recorded) -> TrialGain:
    gain = trial.metrics["dev_f1"] - reference.metrics["dev_f1"]
    return TrialGain(settings, gain, finished=trial.tags.get("outcome") != "stopped")


def _analysis(logged: bytes | None, folder: Folder[Any], run: Recorded) -> Analysis:
    with suppress(ValidationError):
        return TypeAdapter(Analysis).validate_json(logged or b"")
    problem = f"MLflow's {ANALYSIS} of {run.tags['job']}, seed {run.tags['seed']}, is damaged or missing"
    if (stored := _stored(folder, ANALYSIS)) is None:
        raise InputError(
            f"{problem}, and the workspace has no other copy. To make it again, delete {folder.location} if it is "
            "there, and run the job."
        )
    _log.warning("%s, so the workspace's copy is used. Running the job again will mend it.", problem)
    return TypeAdapter(Analysis).validate_json(stored)


def _searched(trial: Recorded) -> dict[str, str]:
    """The gold term's weight follows alpha unless it is set, and the rate follows its scale."""
    dependent = {"learning_rate_scale"}
    if trial.params.get("gold_alpha") == trial.params["alpha"]:
        dependent.add("gold_alpha")
    searched = TrialSettings.model_fields.keys() - dependent
    return {name: value for name, value in trial.params.items() if name in searched}


def _stored(folder: Folder[Any], name: str) -> bytes | None:
    with suppress(LostFilesError):
        if stored := folder.find():
            with stored.part(name).open() as file:
                return file.read_bytes()
    return None
