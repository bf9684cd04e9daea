"""One job at one seed: its stages in order, and what each is given."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import yaml

from rerankner._checksums import fingerprint
from rerankner._package import __version__
from rerankner.backends.mlflow.registry import PARENT, RELEASE, Registry
from rerankner.backends.mlflow.run import Run
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Folder, LostFilesError, Stored, Summary, as_data, trained_on_file
from rerankner.pipeline.arms import Complete, Training, prepare_stage, search_stage, train_stage
from rerankner.pipeline.changes import LastRun
from rerankner.pipeline.checking import CheckedJob
from rerankner.pipeline.results import JobResult
from rerankner.pipeline.stages.calibrate import ARMS, CALIBRATED, Calibrate
from rerankner.pipeline.stages.evaluate import Evaluate, Evaluated, metrics
from rerankner.pipeline.stages.folds import Curve, Folds
from rerankner.pipeline.stages.generate import Generate
from rerankner.pipeline.stages.index import Index
from rerankner.pipeline.stages.label import Label
from rerankner.pipeline.stages.prepare import Prepare
from rerankner.pipeline.stages.register import CompareRuntimes, Register
from rerankner.pipeline.stages.select import Arms, Select, StandIns, selected
from rerankner.pipeline.stages.stage import Stage
from rerankner.pipeline.stages.train import Train, TrainOnWeak, TrainStudent
from rerankner.scoring.facts import with_report
from rerankner.tuning.average import Average
from rerankner.tuning.trial import Trial

_IN_ORDER = (
    Prepare,
    TrainOnWeak,
    Train,
    Folds,
    Generate,
    Calibrate,
    Index,
    Label,
    TrainStudent,
    Select,
    Curve,
    Evaluate,
)
STAGES = (*(stage.kind for stage in _IN_ORDER), "register")
_NO_SCORE = (
    "This model has no score, since the job has no annotated dev or test data, and its confidences are not calibrated. "
    "Annotate ten documents or more, and give them as data.dev."
)

_log = logging.getLogger(__name__)


class _PendingError(Exception):
    pass


@dataclass(frozen=True)
class _Outcome:
    arms: Arms
    evaluated: Evaluated | None
    curve: list[tuple[int, float]] | None
    register: Register


def _with_best_settings(checked: CheckedJob, seed: int, complete: Complete) -> tuple[CheckedJob, dict[str, Any] | None]:
    """The job as its search, if it has one, has settled it, and what the search found."""
    if not checked.variants:
        return checked, None
    stage = search_stage(checked, seed, complete)
    searched = complete(stage).summary
    complete(prepare_stage(best := checked.with_settings(stage.settings_of(searched.best))))
    return best, stage.result(searched)


def _after_prepare(checked: CheckedJob, seed: int, complete: Complete) -> _Outcome:
    job, data = checked.job, prepare_stage(checked).stored_in(checked.context.workspace)
    training, preferred, stand_ins = Training(checked, seed, complete), None, None
    if job.reranks and checked.calibrates:  # the paper takes the best dev F1, however narrowly
        preferred = CALIBRATED if checked.space.average else "base"  # only that is known to beat the base
    if folds := checked.splits.folds:
        by_fold = {arm: each.by_fold for arm, each in training.arms.items()}
        stand_ins = StandIns(by_fold, [len(fold.documents) for fold in folds.folds], folds.learned_names)
    chosen = complete(
        Select(
            models={arm: each.final for arm, each in training.arms.items()},
            train=data.train if job.reranks and job.model.lexicon else None,
            dev=data.dev,
            stand_ins=stand_ins,
            preferred=preferred,
            terms=checked.terms,
            concepts=training.concepts,
            dataset=job.dataset,
        )
    )
    arms, evaluated = chosen.summary, None
    models, curve = {arm: chosen.part(arm) for arm in arms}, training.curve(arms["base"].f1) if folds else None
    if gold := data.test or data.dev:
        evaluate = Evaluate(
            models=models,
            gold={gold.name: gold},
            stand_ins=None if data.test else stand_ins,
            arms=arms,
            dataset=job.dataset,
            segmenter=checked.splits.task.segmenter if job.tracking.text else None,
        )
        evaluated = complete(evaluate).summary

    arm = selected(arms)
    tags = {"arm": arm, "seed": str(seed), RELEASE: __version__} | ({"dev_f1": str(arms[arm].f1)} if data.dev else {})
    tags |= {f"data.{split}": checksum for split, checksum in checked.splits.checksums.items()}
    tags |= {PARENT: checked.parent.reference} if checked.parent else {}
    runtimes = CompareRuntimes(model=models[arm], dev=data.dev, f1=arms[arm].f1) if data.dev else None
    return _Outcome(arms, evaluated, curve, Register(name=job.name, model=models[arm], tags=tags, runtimes=runtimes))


def _states(checked: CheckedJob, otherwise: str) -> dict[str, str]:
    """Before any stage has been looked for. One that only some jobs have is left out of the others."""
    splits, calibrates = checked.splits, checked.calibrates
    listed = {
        "weak": splits.train and splits.weak,
        **dict.fromkeys(("folds", "curve"), splits.folds),
        "index": checked.vocabulary is not None,
        **dict.fromkeys(("label", "student"), checked.has_student),
    }
    needed = {
        "train": splits.train or splits.weak,
        "generate": calibrates and checked.space.reads_stored_candidates and not splits.folds,
        "calibrate": calibrates,
        "evaluate": splits.dev or splits.test,
    }
    return {stage: otherwise if needed.get(stage, True) else "skipped" for stage in STAGES if listed.get(stage, True)}


def plan_seed(checked: CheckedJob, seed: int) -> JobResult:
    states, workspace, search = _states(checked, "pending"), checked.context.workspace, None
    last, changed = LastRun(workspace, checked.job.name, seed), {}

    def find(stage: Stage[Summary]) -> Stored[Summary]:
        if (stored := (folder := stage.folder(workspace)).find()) is None:
            if changes := last.changes(folder):
                changed[stage.listed_as] = changes
            states[stage.listed_as] = "pending"  # one that comes several times may have been found before
            raise _PendingError
        states[stage.listed_as] = "cached"
        return stored

    with suppress(_PendingError):  # the later stages are named by the data itself
        find(prepare_stage(checked))
    with suppress(_PendingError):
        best, search = _with_best_settings(checked, seed, find)
        register = _after_prepare(best, seed, find).register
        if Tracker.exists(workspace) and register.find(Registry(Tracker(workspace))):
            states["register"] = "cached"
    return JobResult(
        name=checked.job.name,
        seed=seed,
        stages=states,
        changed=changed,
        sentences=checked.splits.sentences,
        search=search,
        comparable=checked.splits.comparable,
    )


def run_seed(checked: CheckedJob, seed: int, tracker: Tracker) -> JobResult:
    remade: list[Folder[Any]] = []
    states = _states(checked, "cached")
    while True:
        checked.context.progress.say(f"{checked.job.name}, seed {seed}")
        try:
            with parent_run(checked, seed, job_key(checked, seed), tracker) as parent:
                return _run_stages(checked, seed, Registry(tracker), parent, states)
        except LostFilesError as error:
            if error.folder in remade:
                raise
            _log.warning("%s They are needed, and will be made again.", error)
            remade.append(error.folder)
            error.folder.discard()


def _run_stages(checked: CheckedJob, seed: int, registry: Registry, parent: Run, states: dict[str, str]) -> JobResult:
    context, completed = checked.context, dict[str, Stored[Any]]()
    last, changed = LastRun(context.workspace, checked.job.name, seed), {}

    def announce(name: str, stage: str, ran: bool, line: str) -> None:
        states[stage] = "ran" if ran or states[stage] == "ran" else "cached"
        context.progress.remove(name)
        context.progress.say(f"  {name:<10}{states[stage]:<8}{line}")

    def complete(stage: Stage[Summary]) -> Stored[Summary]:
        if (folder := stage.folder(context.workspace)).name not in completed:
            with parent.child(stage.kind, folder.key, stage=stage.kind, fingerprint=folder.key) as run:
                if not (found := folder.find()) and (changes := last.changes(folder)):
                    changed[stage.listed_as] = changes
                    context.progress.say(f"  {stage.kind:<10}changed {', '.join(changes)}")
                stored = completed[folder.name] = found or stage.build(context, run)
                line = stage.record(stored, run)
            last.remember(folder)
            announce(stage.kind, stage.listed_as, stored.ran, line)
        return completed[folder.name]

    seen_text = "".join(f"{digest}\n" for digest in sorted(checked.splits.seen_text))
    context.workspace.storage.write(trained_on_file(parent.id), seen_text.encode())
    complete(prepare_stage(checked))
    best, search = _with_best_settings(checked, seed, complete)
    log_settings(parent, best, seed)
    if search:  # the seeds of one search differ in their settings, so a report knows them by this
        parent.set_tags(search=job_key(checked, seed=0))
    outcome = _after_prepare(best, seed, complete)
    version, ran = outcome.register.build(registry, parent, context)
    model, choice = f"{checked.job.name}/{version}", selected(outcome.arms)
    announce("register", "register", ran, model)
    parent.log_metrics(metrics(outcome.arms, outcome.evaluated, choice))
    parent.log_metrics(outcome.arms[choice].metrics, prefix="dev_")
    parent.set_tags(selected=choice, model=model)
    every_arm: dict[str, Any] = dict.fromkeys(("base", *ARMS))
    on_dev = {name: with_report(arm.dev, arm.facts) for name, arm in outcome.arms.items()}
    return JobResult(
        name=checked.job.name,
        seed=seed,
        run_id=parent.id,
        model=model,
        selected=choice,
        decoders=every_arm | {name: arm.decoder for name, arm in outcome.arms.items()},
        stages=states,
        changed=changed,
        sentences=checked.splits.sentences,
        search=search,
        dev=every_arm | on_dev if best.splits.dev else None,
        dev_f1_interval=outcome.arms[choice].interval,
        dev_too_small=checked.splits.why_dev_is_too_small,
        folds=len(folds.folds) if (folds := checked.splits.folds) else None,
        learning_curve=[{"documents": count, "f1": f1} for count, f1 in outcome.curve or ()] or None,
        no_score=None if outcome.evaluated else _NO_SCORE,
        test=every_arm | tested if (tested := outcome.evaluated and outcome.evaluated.reports) else None,
        comparable=checked.splits.comparable,
    )


def job_key(checked: CheckedJob, seed: int) -> str:
    """Equal for runs that give the same result, which therefore share one parent run.

    The later stages' fingerprints wait on files, so their settings stand in. A path never counts.
    """
    job, workspace = checked.job, checked.context.workspace
    base = search_stage(checked, seed, lambda stage: None) if checked.variants else train_stage(checked, seed)
    return fingerprint(
        [
            job.name,
            [each.revision for each in (Trial, Average, *_IN_ORDER)],
            [prepare_stage(checked).folder(workspace).key, base.folder(workspace).key],
            job.model.model_dump(exclude={"backbone", "revision", "start_from", "teacher", "terms", "vocabulary"}),
            job.calibrate.model_dump(exclude={"space", "settings"}),
            as_data([job.candidates, checked.space, checked.terms, checked.vocabulary, checked.splits.learned_names]),
            as_data([checked.teacher, checked.splits.folds]),
        ]
    )


@contextmanager
def parent_run(checked: CheckedJob, seed: int, key: str, tracker: Tracker) -> Iterator[Run]:
    job, splits = checked.job, checked.splits
    tags = {"job": job.name, "dataset": job.dataset, "seed": str(seed), "stage": "job"}
    tags |= {"task": job.task, "track": job.model.track}
    if job.data.corpus:
        tags["corpus"] = job.data.corpus
    if checked.parent:
        tags["parent"] = checked.parent.reference
    if splits.comparable is not None:
        tags["comparable"] = str(splits.comparable).lower()
    with tracker.job(job.dataset, f"{job.name} seed {seed}", key, tags) as run:
        of_base = checked.variants.space.varied if checked.variants else ()
        tracker.save_views([job.dataset], checked.space.varied, of_base)
        yield run


def log_settings(run: Run, checked: CheckedJob, seed: int) -> None:
    """After a search, they are the best trial's."""
    job, checksums, resolved = checked.job, checked.splits.checksums, _resolved(checked, seed)
    run.log_text("job.yaml", yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True))
    sections = ("model", "train", "candidates", "calibrate")
    params = {f"{section}.{name}": value for section in sections for name, value in resolved[section].items()}
    params |= {"task": job.task, "seed": seed, "data.max_train": job.data.max_train}
    params |= {"data.folds": checked.splits.folds.count} if checked.splits.folds else {}
    params |= {f"data.{split}": checksum for split, checksum in checksums.items()}
    run.log_params(params)
    for split, checksum in checksums.items():
        run.log_dataset(job.dataset, split, checksum)


def _resolved(checked: CheckedJob, seed: int) -> dict[str, Any]:
    """A job file that leaves nothing to a preset."""
    resolved = checked.job.with_settings(checked.job.first_stage).model_dump(exclude={"search"})
    resolved["seeds"] = [seed]
    resolved["data"]["folds"] = checked.job.data.folds if checked.splits.folds else 0
    named = {"backbone": checked.backbone.name, "revision": checked.backbone.revision}
    resolved["model"] |= dict.fromkeys(named) if checked.parent else named
    resolved["calibrate"]["settings"] = checked.space.settings
    return resolved
