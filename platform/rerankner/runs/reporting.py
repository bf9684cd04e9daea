"""Gathers finished jobs into studies. Figures come from MLflow, and only the examples' text from the workspace."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rerankner._errors import InputError, suggest
from rerankner.backends.mlflow.history import Recorded, finished_jobs
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Folder, LostFilesError, Workspace
from rerankner.config.trial import TrialSettings
from rerankner.reports.analysis import ANALYSIS, SENTENCES, Analysis
from rerankner.reports.effects import Tried
from rerankner.reports.study import Seed, Study
from rerankner.tasks import TASKS

_log = logging.getLogger(__name__)


def studies(workspace: Workspace, names: Sequence[str], *, with_text: bool) -> list[Study]:
    """Of each job, the seeds that share the data and the settings of its latest run."""
    tracker = Tracker.existing(workspace)
    runs = finished_jobs(tracker)
    known = sorted({run.tags["job"] for run in runs})
    for name in set(names).difference(known):
        raise InputError(f"No job called {name!r} has finished. {suggest(name, known)}")
    if not known:
        raise InputError(f"No job has finished in the workspace {workspace.location}.")
    found = []
    for name in dict.fromkeys(names) or known:
        latest, *earlier = own = [run for run in runs if run.tags["job"] == name]
        alike = {int(run.tags["seed"]): run for run in reversed(own) if _settings(run) == _settings(latest)}
        if left_out := 1 + len(earlier) - len(alike):
            _log.warning("%s: earlier runs with other data or settings, left out: %d", name, left_out)
        seeds = [_seed(tracker, alike[seed], with_text) for seed in sorted(alike)]
        found.append(Study(name, latest.tags, latest.params, seeds, TASKS[latest.tags["task"]].f1_of))
    return found


def _settings(run: Recorded) -> dict[str, str]:
    """Files may have been at other paths. A backbone is known by its revision, and a space by its name and settings."""
    if "search" in run.tags:
        return {"search": run.tags["search"]}
    params = run.params | {"calibrate.space": PurePath(run.params["calibrate.space"]).name}
    return {name: value for name, value in params.items() if name not in ("seed", "model.backbone")}


def _seed(tracker: Tracker, run: Recorded, with_text: bool) -> Seed:
    evaluation, trials = run.of_stage("evaluate")[0], run.of_stage("trial")
    gains = [
        _tried(_searched(trial), trial, control)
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
    return Seed(int(run.tags["seed"]), analysis, gains, json.loads(sentences) if sentences else None, _base_trials(run))


def _base_trials(run: Recorded) -> list[Tried]:
    """Without those that failed."""
    keys = [key for search in run.of_stage("search") for key in search.params["searched"].split()]
    trials = sorted((each for each in run.children if "trial" in each.tags), key=lambda each: int(each.tags["trial"]))
    return [_tried({key: trial.params[key] for key in keys}, trial, trials[0]) for trial in trials]


def _tried(settings: dict[str, str], trial: Recorded, reference: Recorded) -> Tried:
    return Tried(
        settings, trial.metrics["dev_f1"] - reference.metrics["dev_f1"], trial.tags.get("outcome") != "stopped"
    )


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
    follows = {"learning_rate_scale"} | (
        {"gold_alpha"} if trial.params.get("gold_alpha") == trial.params["alpha"] else set()
    )
    settings = {name: value for name, value in trial.params.items() if name in TrialSettings.model_fields}
    return {name: value for name, value in settings.items() if name not in follows}


def _stored(folder: Folder[Any], name: str) -> bytes | None:
    with suppress(LostFilesError):
        if stored := folder.find():
            with stored.part(name).open() as file:
                return file.read_bytes()
    return None
