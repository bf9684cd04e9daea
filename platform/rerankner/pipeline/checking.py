"""Finds all that can be found wrong with a job without training it.

Settings and files come first, because torch, Ray and MLflow take seconds to import.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

from rerankner._errors import InputError, quote
from rerankner._progress import Progress
from rerankner.backends.given import as_terms
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job import Job
from rerankner.config.presets import NOISY_SENTENCES
from rerankner.config.spaces import Space, read_search_space, read_space
from rerankner.config.trial import Point
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.terms import Terms
from rerankner.facts.concepts.index import Names
from rerankner.facts.concepts.learned import learn_names
from rerankner.facts.concepts.store import check_labels, names_at
from rerankner.pipeline.gathering import Gathered, gather

if TYPE_CHECKING:
    from rerankner.network.modules.backbone import Backbone
    from rerankner.pipeline.splits import Splits
    from rerankner.training.parent import Parent
    from rerankner.training.workers import Context


NAME_A_BACKBONE = ("model.preset", "model.backbone", "model.revision", "model.track")
FEW_EXAMPLES, _SMALL_BATCH = 1000, 16
_log = logging.getLogger(__name__)


class Variants:
    def __init__(
        self,
        job: Job,
        space: Space,
        split_up: Callable[[Job], "Splits"],
        splits: "Splits",
        find: Callable[[Job], "Backbone"],
    ) -> None:
        """Checks every backbone that a trial could have."""
        self.space, self._split_up, self._splits = space, split_up, {job.model.context: splits}
        choices = {key: space.settings[key] for key in NAME_A_BACKBONE if key in space.settings}
        jobs = [job.with_settings(dict(zip(choices, each, strict=True))) for each in product(*choices.values())]
        self._find, self._backbones = find, dict[object, "Backbone"]()
        for each in jobs:
            self.backbone(each)

    def backbone(self, job: Job) -> "Backbone":
        if (key := (job.backbone, job.model.revision, job.layers, job.network, job.model.track)) not in self._backbones:
            self._backbones[key] = self._find(job)
        return self._backbones[key]

    def splits(self, job: Job) -> "Splits":
        """The last are kept, and no others, since an interval of `model.context` has hundreds."""
        if (splits := self._splits.get(job.model.context)) is None:
            splits = self._split_up(job)
            self._splits = {job.model.context: splits}
        return splits


def checked_backbone(job: Job) -> "Backbone":
    from rerankner.network.modules.backbone import cut, find_backbone, known_by_files

    backbone = known_by_files(find_backbone(job.backbone, job.model.revision), pretrained=job.model.track == "open")
    if job.network == "bart" and backbone.model_type != "bart":
        raise InputError(
            f"The paper preset needs a BART backbone, but {backbone.name!r} is {backbone.model_type}. "
            "The base preset takes any encoder."
        )
    return cut(backbone, job.layers)


@dataclass(frozen=True)
class JobFiles:
    """A job, with the content of the files that it names."""

    job: Job
    space: Space
    search: Space | None
    data: Gathered
    notes: Notes
    terms: Terms | None
    vocabulary: Names | None  # also with no names, if it links mentions to the training data's concepts


@dataclass(frozen=True)
class CheckedJob:
    job: Job
    space: Space
    splits: "Splits"
    backbone: "Backbone"
    context: "Context"
    variants: Variants | None = None  # if it searches for its base
    parent: "Parent | None" = None
    terms: Terms | None = None
    vocabulary: Names | None = None  # if it links mentions to concepts
    teacher: "Parent | None" = None
    chooses_epochs: bool = True

    @property
    def calibrates(self) -> bool:
        return bool(self.job.calibrate.trials and self.splits.train and self.splits.dev)

    @property
    def has_student(self) -> bool:
        """A base that has learnt from a vocabulary alone has read the raw text already."""
        return bool(self.splits.raw and (self.splits.train or self.job.data.weak or self.teacher))

    @property
    def rounds(self) -> list[int | None]:
        """The student's: for each, the most sentences that are labelled. A short first one makes a better teacher."""
        return [None] if self.teacher else [NOISY_SENTENCES // 2, None]

    @property
    def has_little_data(self) -> bool:
        """And leaves it to the preset how long to train."""
        return bool(self.job.recipe.min_steps) and self.job.task == "ner" and len(self.splits.train) < FEW_EXAMPLES

    def with_settings(self, point: Point) -> "CheckedJob":
        """The job that a trial of its search stands for."""
        assert self.variants
        job = self.job.with_settings(point)
        return replace(
            self, job=job, splits=self.variants.splits(job), backbone=self.variants.backbone(job), variants=None
        )


def read_files(job: Job) -> JobFiles:
    space, search, notes = read_space(job.calibrate.space, job.calibrate.settings), read_search_space(job), Notes()
    searched = search.settings.keys() if search else set()
    if clash := searched & {"model.start_from", *(NAME_A_BACKBONE if job.model.start_from else ())}:
        raise InputError(f"{min(clash)} cannot be searched: model.start_from gives one network for all the trials.")
    try:
        terms = as_terms(job.model.terms) or None
    except InputError as error:
        raise InputError(f"model.terms: {error}") from None
    data = gather(job.reading, notes)
    if not data.documents["train"] and (job.search.count or job.model.lexicon):
        raise InputError(f"{'A search' if job.search.count else 'model.lexicon'} needs data.train.")
    if job.search.count and data.weak:
        raise InputError(
            "A search cannot go with data.weak. Search without it, and write the best settings in the job."
        )
    if terms and data.annotated:
        terms.note_new_labels(data.labels, notes)
    names = _vocabulary(job, data, notes) if job.links or job.matches else None
    return JobFiles(job, space, search, data, notes, terms, names)


def _vocabulary(job: Job, data: Gathered, notes: Notes) -> Names:
    if not job.model.vocabulary:
        return Names.of((), notes)
    learned = learn_names(data.documents["train"])
    try:
        names = names_at(job.model.vocabulary, notes)
        if data.annotated:
            check_labels(sorted(data.labels), names, learned)
    except InputError as error:
        raise InputError(f"model.vocabulary: {error}") from None
    for id in sorted({id for each in learned for id in each.concepts if job.links and names.preferred(id) is None}):
        notes.add("Ids in train that the vocabulary lacks, which are known only by their mentions there", quote(id))
    return names


def check_services(workspace: Workspace) -> None:
    """S3 and a named MLflow store. A local workspace is not created until its jobs have been checked."""
    from rerankner.backends.mlflow.tracking import Tracker

    if Tracker.exists(workspace):
        Tracker(workspace)
    if workspace.root is None:
        workspace.storage.check()


def check(files: JobFiles, workspace: Workspace, ray: Ray, progress: Progress) -> CheckedJob:
    from rerankner.backends.ray.cluster import Cluster
    from rerankner.pipeline.splits import make_splits
    from rerankner.pipeline.unseen_judges import without_seen
    from rerankner.training.workers import Context

    job, cluster = files.job, Cluster(ray, **files.job.resources.model_dump())
    device = cluster.check(job.train.workers)
    teacher, its_task = None, None
    if job.model.teacher:
        from rerankner.pipeline.teacher import find_teacher

        teacher, its_task = find_teacher(job.model.teacher, files.data.labels, workspace)

    def split_up(job: Job, data: Gathered, notes: Notes | None = None) -> "Splits":
        return make_splits(job, data, notes or Notes(), files.vocabulary, its_task)

    splits = split_up(job, files.data, files.notes)
    _check_batches(job)
    _check_folds(job, files.space, splits)
    start = None
    if job.model.start_from:
        from rerankner.pipeline.warm_start import warm_start

        start = warm_start(job, splits, workspace)
        job = job.model_copy(
            update={"model": job.model.model_copy(update={"start_from": start and start.parent.reference})}
        )
    others = {"start_from": start and start.parent, "teacher": teacher}
    models = {key: model.reference for key, model in others.items() if model}
    data, splits = without_seen(job, files.data, splits, partial(split_up, job), workspace, **models)
    find_backbone = (lambda _: start.backbone) if start else checked_backbone
    variants = (
        Variants(job, files.search, partial(split_up, data=data), splits, find_backbone) if files.search else None
    )
    backbone = variants.backbone(job.with_settings(variants.space.start)) if variants else find_backbone(job)
    for warning in splits.warnings:
        _log.warning("%s: %s", job.name, warning)
    progress.say(f"{job.name} runs on {device}.")
    checked = CheckedJob(
        job,
        files.space,
        splits,
        backbone,
        Context(workspace, cluster, progress),
        variants,
        start.parent if start else None,
        files.terms,
        files.vocabulary if job.links else None,
        teacher,
    )
    return _for_little_data(checked) if splits.train and checked.has_little_data and not variants else checked


def _for_little_data(checked: CheckedJob) -> CheckedJob:
    """A small dev split often favours an early epoch by chance, before the learning rate has fallen."""
    job = checked.job
    size = job.train.batch_size or min(job.recipe.batch_size, max(_SMALL_BATCH, job.recipe.micro_batches))
    chooses = bool(job.train.patience) or not checked.splits.why_dev_is_too_small
    return replace(checked, job=job.with_settings({"train.batch_size": size}), chooses_epochs=chooses)


def _check_batches(job: Job) -> None:
    if job.recipe.micro_batches > job.recipe.batch_size:
        raise InputError(
            f"train.workers is {job.train.workers} and train.accumulation is {job.train.accumulation}, but a "
            f"train.batch_size of {job.recipe.batch_size} cannot be cut into that many parts."
        )


def refuse_empty_folds(count: int, splits: "Splits", setting: str) -> None:
    from rerankner.training.folds import Fold

    folds = (Fold(number, count) for number in range(count))
    if not all(fold.held_out(splits.train) and fold.training(splits.train) for fold in folds):
        raise InputError(f"{setting} is {count}, but there are too few different training sentences for that.")


def _check_folds(job: Job, space: Space, splits: "Splits") -> None:
    if not (job.candidates.folds and splits.train):
        return
    refuse_empty_folds(job.candidates.folds, splits, "candidates.folds")
    if not (job.calibrate.trials and space.reads_stored_candidates):
        _log.warning(
            "%s: candidates.folds has no effect, since no trial reads stored candidates. Those of `calibrate.space: "
            "paper` do.",
            job.name,
        )
