"""One job at one seed: its stages in order, and what each is given."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol

import yaml

from rerankner._checksums import fingerprint
from rerankner._package import __version__
from rerankner.backends.mlflow.registry import PARENT, RELEASE, Registry
from rerankner.backends.mlflow.run import Run
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Folder, LostFilesError, Part, Stored, Summary, as_data, trained_on_file
from rerankner.model.folder import CONCEPTS
from rerankner.pipeline.changes import LastRun
from rerankner.pipeline.checking import CheckedJob
from rerankner.pipeline.results import JobResult
from rerankner.pipeline.stages.calibrate import ARMS, CALIBRATED, Calibrate
from rerankner.pipeline.stages.evaluate import Evaluate, Evaluated, metrics
from rerankner.pipeline.stages.generate import SHARDS, Generate
from rerankner.pipeline.stages.index import Index
from rerankner.pipeline.stages.prepare import Prepare
from rerankner.pipeline.stages.register import CompareRuntimes, Register
from rerankner.pipeline.stages.search import BACKBONE, SearchBase
from rerankner.pipeline.stages.select import Arms, Select, selected
from rerankner.pipeline.stages.stage import Stage
from rerankner.pipeline.stages.train import Train
from rerankner.scoring.facts import with_report
from rerankner.training.fit import MODEL
from rerankner.training.folds import Fold
from rerankner.tuning.average import Average
from rerankner.tuning.trial import Trial

STAGES = (*(stage.kind for stage in (Prepare, Train, Generate, Calibrate, Index, Select, Evaluate)), "register")

_log = logging.getLogger(__name__)


class _Complete(Protocol):
    """Gives a stage's result. A run builds what is missing, and a dry run stops there."""

    def __call__(self, stage: Stage[Summary]) -> Stored[Summary]: ...


class _PendingError(Exception):
    pass


@dataclass(frozen=True)
class _Outcome:
    arms: Arms
    evaluated: Evaluated
    register: Register


def prepare_stage(checked: CheckedJob) -> Prepare:
    return Prepare(checksums=checked.splits.checksums, splits=checked.splits)


def train_stage(checked: CheckedJob, seed: int) -> Train:
    job, data = checked.job, prepare_stage(checked).stored_in(checked.context.workspace)
    return Train(
        train=data.train,
        dev=data.dev,
        network=job.network,
        backbone=checked.backbone,
        track=job.model.track,
        beams=job.model.beams,
        recipe=job.recipe,
        seed=seed,
        rerank=job.reranks,
        consensus=job.model.consensus,
        precision=job.train.precision,
        parent=checked.parent,
        workers=job.train.workers,
        preset=job.model.preset,
    )


def _with_best_settings(
    checked: CheckedJob, seed: int, complete: _Complete
) -> tuple[CheckedJob, dict[str, Any] | None]:
    """The job as its search, if it has one, has settled it, and what the search found."""
    if not checked.variants:
        return checked, None
    stage = search_stage(checked, seed, complete)
    searched = complete(stage).summary
    complete(prepare_stage(best := checked.with_settings(stage.settings_of(searched.best))))
    return best, stage.result(searched)


def search_stage(checked: CheckedJob, seed: int, complete: Callable[[Prepare], object]) -> SearchBase:
    assert checked.variants
    job, space, places = checked.job, checked.variants.space, {}
    start = checked.with_settings(space.start)
    for name in space.settings.get(BACKBONE, ()):  # one is known by its content, wherever it lies
        places[checked.variants.backbone(start.job.with_settings({BACKBONE: name})).checksum] = name
    fixed = {f"train.{name}": value for name, value in job.train if name in asdict(job.recipe) and value is not None}
    return SearchBase(
        start=train_stage(start, seed),
        fixed={key: value for key, value in fixed.items() if key not in (*space.settings, "train.checkpointing")},
        space=space.model_copy(update={"settings": space.settings | ({BACKBONE: [*places]} if places else {})}),
        places=places,
        trials=job.search.count,
        stop_early=job.search.stop_early,
        job=job,
        train_for=lambda point: train_stage(checked.with_settings(point), seed),
        prepare_for=lambda point: complete(prepare_stage(checked.with_settings(point))),
    )


def _arms(checked: CheckedJob, seed: int, complete: _Complete) -> dict[str, Part]:
    job, workspace = checked.job, checked.context.workspace
    data, train = prepare_stage(checked).stored_in(workspace), train_stage(checked, seed)
    base = complete(train).part(MODEL)
    if not job.calibrate.trials:
        return {"base": base}
    folds = job.candidates.folds or 0
    fold_models = tuple(replace(train, fold=Fold(number, folds)) for number in range(folds))
    generate = Generate(model=base, train=data.train, settings=job.candidates, fold_models=fold_models)
    calibrate = Calibrate(
        model=base,
        candidates=job.candidates.beams,
        beams=job.candidates.beams,
        train=data.train,
        dev=data.dev,
        first_stage=job.recipe,
        space=checked.space,
        space_name=job.calibrate.space,
        trials=job.calibrate.trials,
        epochs=job.calibrate.epochs,
        seed=seed,
        stop_early=job.calibrate.stop_early,
    )
    if checked.space.reads_stored_candidates:
        calibrate = replace(calibrate, candidates=complete(generate).part(SHARDS))
    searched = complete(calibrate)
    return {"base": base} | {arm: searched.part(arm) for arm in ARMS}


def _concepts(checked: CheckedJob, base: Part, complete: _Complete) -> Part | None:
    if checked.vocabulary is None:
        return None
    is_frozen = checked.job.network == "small" and checked.job.model.track == "open"
    source = checked.backbone if is_frozen else base
    learned = checked.splits.learned_names
    index = Index(vocabulary=checked.vocabulary, learned_names=learned, model=base, backbone=source.checksum)
    return complete(index).part(CONCEPTS)


def _after_prepare(checked: CheckedJob, seed: int, complete: _Complete) -> _Outcome:
    job, data = checked.job, prepare_stage(checked).stored_in(checked.context.workspace)
    models, preferred = _arms(checked, seed, complete), None
    if job.reranks and job.calibrate.trials:  # the paper takes the best dev F1, however narrowly
        preferred = CALIBRATED if checked.space.average else "base"  # only that is known to beat the base
    chosen = complete(
        Select(
            models=models,
            train=data.train,
            dev=data.dev,
            preferred=preferred,
            lexicon=job.reranks and job.model.lexicon,
            terms=checked.terms,
            concepts=_concepts(checked, models["base"], complete),
            dataset=job.dataset,
        )
    )
    arms, gold = chosen.summary, data.test or data.dev
    models = {arm: chosen.part(arm) for arm in arms}
    segmenter = checked.splits.task.segmenter if job.tracking.text else None
    evaluated = complete(
        Evaluate(models=models, gold={gold.name: gold}, arms=arms, dataset=job.dataset, segmenter=segmenter)
    )

    arm = selected(arms)
    tags = {"arm": arm, "seed": str(seed), "dev_f1": str(arms[arm].f1), RELEASE: __version__}
    tags |= {f"data.{split}": checksum for split, checksum in checked.splits.checksums.items()}
    tags |= {PARENT: checked.parent.reference} if checked.parent else {}
    runtimes = CompareRuntimes(model=models[arm], dev=data.dev, f1=arms[arm].f1)
    return _Outcome(arms, evaluated.summary, Register(name=job.name, model=models[arm], tags=tags, runtimes=runtimes))


def _states(checked: CheckedJob, otherwise: str) -> dict[str, str]:
    """Before any stage has been looked for."""
    calibrates = bool(checked.job.calibrate.trials)
    stages = [stage for stage in STAGES if stage != Index.kind or checked.job.links]
    needed = {Generate.kind: calibrates and checked.space.reads_stored_candidates, Calibrate.kind: calibrates}
    return {stage: otherwise if needed.get(stage, True) else "skipped" for stage in stages}


def plan_seed(checked: CheckedJob, seed: int) -> JobResult:
    states, workspace, search = _states(checked, "pending"), checked.context.workspace, None
    last, changed = LastRun(workspace, checked.job.name, seed), {}

    def find(stage: Stage[Summary]) -> Stored[Summary]:
        if (stored := (folder := stage.folder(workspace)).find()) is None:
            if changes := last.changes(folder):
                changed[_listed_as(stage.kind)] = changes
            raise _PendingError
        if stage.kind in states:
            states[stage.kind] = "cached"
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


def _listed_as(kind: str) -> str:
    """A search is the stage `train`, many times over."""
    return Train.kind if kind == SearchBase.kind else kind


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

    def announce(name: str, ran: bool, line: str) -> None:
        stage = _listed_as(name)
        states[stage] = "ran" if ran or states[stage] == "ran" else "cached"
        context.progress.remove(name)
        context.progress.say(f"  {name:<10}{states[stage]:<8}{line}")

    def complete(stage: Stage[Summary]) -> Stored[Summary]:
        if (folder := stage.folder(context.workspace)).name not in completed:
            with parent.child(stage.kind, folder.key, stage=stage.kind, fingerprint=folder.key) as run:
                if not (found := folder.find()) and (changes := last.changes(folder)):
                    changed[_listed_as(stage.kind)] = changes
                    context.progress.say(f"  {stage.kind:<10}changed {', '.join(changes)}")
                stored = completed[folder.name] = found or stage.build(context, run)
                line = stage.record(stored, run)
            last.remember(folder)
            announce(stage.kind, stored.ran, line)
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
    announce("register", ran, model)
    parent.log_metrics(metrics(outcome.arms, outcome.evaluated, choice))
    parent.log_metrics(outcome.arms[choice].metrics, prefix="dev_")
    parent.set_tags(selected=choice, model=model)
    every_arm: dict[str, Any] = dict.fromkeys(("base", *ARMS))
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
        dev=every_arm | {name: with_report(arm.dev, arm.facts) for name, arm in outcome.arms.items()},
        dev_f1_interval=outcome.arms[choice].interval,
        dev_too_small=checked.splits.why_dev_is_too_small,
        test=every_arm | tested if (tested := outcome.evaluated.reports) else None,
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
            [each.revision for each in (Generate, Trial, Average, Calibrate, Index, Select, Evaluate)],
            [prepare_stage(checked).folder(workspace).key, base.folder(workspace).key],
            job.model.model_dump(exclude={"backbone", "revision", "start_from", "terms", "vocabulary"}),
            job.calibrate.model_dump(exclude={"space", "settings"}),
            as_data([job.candidates, checked.space, checked.terms, checked.vocabulary, checked.splits.learned_names]),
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
    params |= {f"data.{split}": checksum for split, checksum in checksums.items()}
    run.log_params(params)
    for split, checksum in checksums.items():
        run.log_dataset(job.dataset, split, checksum)


def _resolved(checked: CheckedJob, seed: int) -> dict[str, Any]:
    """A job file that leaves nothing to a preset."""
    resolved = checked.job.with_settings(checked.job.first_stage).model_dump(exclude={"search"})
    resolved["seeds"] = [seed]
    named = {"backbone": checked.backbone.name, "revision": checked.backbone.revision}
    resolved["model"] |= dict.fromkeys(named) if checked.parent else named
    resolved["calibrate"]["settings"] = checked.space.settings
    return resolved
