"""What a job trains at one seed: the base, and from it the calibrated model and the student. With folds, each again."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol, TypeVar

from rerankner._checksums import fingerprint
from rerankner.backends.workspace.folders import Part, Stored, Summary
from rerankner.config.trial import Noise, TrialSettings
from rerankner.model.folder import CONCEPTS
from rerankner.pipeline.checking import CheckedJob
from rerankner.pipeline.stages.calibrate import ARMS, CALIBRATED, Calibrate
from rerankner.pipeline.stages.folds import Curve, Folds
from rerankner.pipeline.stages.generate import Generate
from rerankner.pipeline.stages.index import Index
from rerankner.pipeline.stages.label import Label
from rerankner.pipeline.stages.prepare import Prepare
from rerankner.pipeline.stages.search import BACKBONE, SearchBase
from rerankner.pipeline.stages.select import STUDENT
from rerankner.pipeline.stages.stage import Stage
from rerankner.pipeline.stages.train import CalibrateOnce, Train, TrainOnLabelled, TrainOnWeak, TrainStudent
from rerankner.tasks.entities.task import NerTask
from rerankner.training.fit import MODEL
from rerankner.training.folds import Fold
from rerankner.training.tables import LabelledExamples, StoredSplits
from rerankner.training.workers import SHARDS

_NOISE = Noise(word_masking=0.1, mention_swapping=0.3)  # for data that is scarce, or has mistakes to be learnt by heart
_MORE_NOISE = Noise(word_masking=0.2, mention_swapping=0.6)  # for a model that learns from its own labels

_Train = TypeVar("_Train", bound=Train)


class Complete(Protocol):
    """Gives a stage's result. A run builds what is missing, and a dry run stops there."""

    def __call__(self, stage: Stage[Summary]) -> Stored[Summary]: ...


class Models(NamedTuple):
    """One that has seen all the training data, and one without each fold."""

    final: Part
    by_fold: Sequence[Part] = ()

    def without(self, fold: int | None) -> Part:
        return self.final if fold is None or not self.by_fold else self.by_fold[fold]


def prepare_stage(checked: CheckedJob) -> Prepare:
    return Prepare(checksums=checked.splits.checksums, splits=checked.splits)


def train_stage(checked: CheckedJob, seed: int) -> Train:
    """The base, as it is with no weak data before it."""
    data = prepare_stage(checked).stored_in(checked.context.workspace)
    noise = _NOISE if not data.train or (checked.job.reranks and checked.has_little_data) else Noise()
    return _train(Train, checked, seed, train=data.train or data.weak, noise=noise)


def _train(kind: type[_Train], checked: CheckedJob, seed: int, **own: Any) -> _Train:
    job, data = checked.job, prepare_stage(checked).stored_in(checked.context.workspace)
    dev = None if checked.splits.folds else data.dev
    usual: dict[str, Any] = {"dev": dev, "recipe": job.recipe, "parent": checked.parent}
    return kind(
        chooses_epoch=checked.chooses_epochs,
        network=job.network,
        backbone=checked.backbone,
        track=job.model.track,
        beams=job.model.beams,
        seed=seed,
        rerank=job.reranks,
        consensus=job.model.consensus,
        precision=job.train.precision,
        workers=job.train.workers,
        preset=job.model.preset,
        **usual | own,
    )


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


@dataclass(frozen=True)
class Training:
    """Each property completes the stages that it needs."""

    checked: CheckedJob
    seed: int
    complete: Complete

    @cached_property
    def arms(self) -> dict[str, Models]:
        """The simplest first."""
        return self._own | ({STUDENT: self._student()} if self.checked.has_student else {})

    @cached_property
    def concepts(self) -> Part | None:
        checked, splits = self.checked, self.checked.splits
        if checked.vocabulary is None:
            return None
        model = next(iter((self._own or self.arms).values())).final
        is_frozen = checked.job.network == "small" and checked.job.model.track == "open"
        index = Index(
            vocabulary=checked.vocabulary,
            learned_names=splits.learned_names,
            aligns_learned=not splits.folds,
            model=model,
            backbone=(replace(checked.backbone, layers=None) if is_frozen else model).checksum,
        )
        return self.complete(index).part(CONCEPTS)

    def curve(self, f1: float) -> list[tuple[int, float]]:
        """It ends at the folds' own bases, which have this F1."""
        folds, dev = self.checked.splits.folds, self._data.dev
        assert folds and dev
        points = [
            (folds.documents_without(pair[0]), [replace(self._base, fold=each) for each in pair])
            for pair in folds.smaller()
        ]
        last = folds.documents_without(folds.folds[0])
        fewer = [point for point in points if point[0] < last]
        return self.complete(Curve(points=fewer, dev=dev, places=folds.dev, last=(last, f1))).summary

    @cached_property
    def _data(self) -> StoredSplits:
        return prepare_stage(self.checked).stored_in(self.checked.context.workspace)

    @cached_property
    def _own(self) -> dict[str, Models]:
        """The arms that need no teacher."""
        if not (self._data.train or self._data.weak):
            return {}
        base = self._trained(lambda fold: self._base)
        if not self.checked.calibrates:
            return {"base": base}
        return {"base": base} | (self._calibrated_once(base) if base.by_fold else self._calibrated(base.final))

    @cached_property
    def _base(self) -> Train:
        base, sentences = train_stage(self.checked, self.seed), len(self.checked.splits.weak)
        if self._data.train and self._data.weak:
            first = self._first(TrainOnWeak, sentences, train=self._data.weak, dev=None)
            return replace(base, parent=self.complete(first).part(MODEL))
        if self._data.train or self.checked.job.data.weak:
            return base
        return self._first(Train, sentences, train=self._data.weak, trusts_matches=True)

    def _calibrated(self, base: Part) -> dict[str, Models]:
        job, space, data = self.checked.job, self.checked.space, self._data
        assert data.train and data.dev
        folds = job.candidates.folds or 0
        fold_models = tuple(replace(self._base, fold=Fold(number, folds)) for number in range(folds))
        generate = Generate(model=base, train=data.train, settings=job.candidates, fold_models=fold_models)
        calibrate = Calibrate(
            model=base,
            candidates=self.complete(generate).part(SHARDS) if space.reads_stored_candidates else job.candidates.beams,
            beams=job.candidates.beams,
            train=data.train,
            dev=data.dev,
            first_stage=job.recipe,
            space=space,
            space_name=job.calibrate.space,
            trials=job.calibrate.trials,
            epochs=job.calibrate.epochs,
            seed=self.seed,
            stop_early=job.calibrate.stop_early,
        )
        searched = self.complete(calibrate)
        return {arm: Models(searched.part(arm)) for arm in ARMS}

    def _calibrated_once(self, base: Models) -> dict[str, Models]:
        job, trial = self.checked.job, TrialSettings.model_validate(self.checked.space.start)
        recipe = trial.recipe(job.recipe, job.calibrate.epochs)
        own = {"train": self._data.train, "recipe": recipe, "noise": trial.noise, "loss": trial.loss}
        return {CALIBRATED: self._trained(lambda fold: self._stage(CalibrateOnce, parent=base.without(fold), **own))}

    def _student(self) -> Models:
        """It goes on from the job's last model. With no teacher, each round learns from that model's own labels."""
        student = next(reversed(self._own.values()), None)
        for sentences in self.checked.rounds:
            student = self._trained(partial(self._imitation, student, sentences))
        assert student
        if not self._data.train:
            return student
        own = {"train": self._data.train, "recipe": self.checked.job.recipe.after_noisy(), "noise": _NOISE}
        return self._trained(lambda fold: self._stage(TrainStudent, parent=student.without(fold), **own))

    def _imitation(self, start: Models | None, sentences: int | None, fold: int | None) -> Train:
        """A fold's own model labels the text for that fold's student, or dev would reach the student that way."""
        checked, splits, raw = self.checked, self.checked.splits, self._data.raw
        parent = start.without(fold) if start else checked.parent
        teacher = checked.teacher or parent
        assert teacher and raw and isinstance(splits.task, NerTask)
        task = splits.task.for_raw_text(splits.train) if splits.train else splits.task
        needs_links = not checked.teacher and task.facts and task.facts.has("concept relation")
        label = Label(
            teacher=teacher,
            concepts=self.concepts if needs_links else None,
            terms=checked.terms,
            raw=raw,
            sentences=sentences,
            shard_size=checked.job.candidates.shard_size,
            task=task,
            spec=task.spec(),
        )
        labelled = self.complete(label)
        return self._stage(
            TrainOnLabelled,
            parent=parent,
            train=LabelledExamples(labelled.part(SHARDS), splits.task, fingerprint([raw.checksum, task.spec()])),
            annotated=self._data.train,
            recipe=checked.job.recipe.for_noisy(labelled.summary.sentences, len(checked.rounds)),
            noise=_NOISE if checked.teacher else _MORE_NOISE,
        )

    def _first(self, kind: type[_Train], sentences: int, **own: Any) -> _Train:
        """On text whose annotations are not to be trusted."""
        return self._stage(kind, recipe=self.checked.job.recipe.for_noisy(sentences), noise=_NOISE, **own)

    def _stage(self, kind: type[_Train], **own: Any) -> _Train:
        return _train(kind, self.checked, self.seed, **own)

    def _trained(self, make: Callable[[int | None], Train]) -> Models:
        """`make` is told the number of the fold, which is then left out of its stage's annotations."""
        final, folds = self.complete(make(None)).part(MODEL), self.checked.splits.folds
        if not folds:
            return Models(final)
        trains = [replace(make(number), fold=fold) for number, fold in enumerate(folds.folds)]
        stored = self.complete(Folds(fold_models=trains, count=folds.count))
        return Models(final, [stored.part(str(number)) for number in range(len(trains))])
