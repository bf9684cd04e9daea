"""The stage of a job with raw text: a teacher's answers to it, as examples for a student.

A shard's texts are fixed by position, and it is labelled on its own, so the files are the same however many actors
share the work, and however often it is interrupted.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import pyarrow.parquet as pq

from rerankner._settings import IGNORED
from rerankner.backends.workspace.folders import Draft, Part, Stored
from rerankner.corpus.document import Document
from rerankner.corpus.reading.limits import in_groups
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.terms import Terms
from rerankner.facts.concepts.store import load_linker
from rerankner.model.predictor import Predictor
from rerankner.model.runtimes import load_int8, runtime_for
from rerankner.model.trained import TrainedModel
from rerankner.network.grammar import Example
from rerankner.pipeline.stages.stage import Stage
from rerankner.pipeline.weak_labels import expressible
from rerankner.tasks.entities.task import NerTask
from rerankner.training import tables
from rerankner.training.parent import Parent
from rerankner.training.tables import StoredDocuments
from rerankner.training.workers import Context

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

SENTENCE = 140  # characters, roughly
_THRESHOLD = 0.4  # at most. A model with no dev has a higher one, and each round would lose recall
_LEAST_CHANCE = 0.05  # under which a mention is taught as none


@dataclass(frozen=True)
class Labelled:
    shards: int
    sentences: int


@dataclass(frozen=True, kw_only=True)
class Label(Stage[Labelled]):
    kind, revision, summary_type = "label", 1, Labelled

    teacher: Parent | Part
    concepts: Part | None  # for a teacher that has none yet
    terms: Terms | None
    raw: StoredDocuments
    sentences: int | None  # about so many of its first, or else all
    shard_size: int  # in sentences
    task: Annotated[NerTask, IGNORED]  # the student's
    spec: dict[str, Any]

    def build(self, context: Context, run: "Run") -> Stored[Labelled]:
        return self.folder(context.workspace).build(partial(self._gather, context))

    def _gather(self, context: Context, draft: Draft) -> Labelled:
        teacher = self.teacher.stored_in(context.workspace) if isinstance(self.teacher, Parent) else self.teacher
        shards = len(self._shards())
        folder = context.fill_shards(self.kind, draft, shards, partial(self._load, teacher), tables.write_examples)
        return Labelled(shards, sum(pq.read_metadata(path).num_rows for path in folder.glob("*.parquet")))

    def _shards(self) -> list[Sequence[tuple[int, Document]]]:
        shards = in_groups(enumerate(self.raw.read()), lambda each: len(each[1].text), SENTENCE * self.shard_size)
        return [*islice(shards, self.sentences and math.ceil(self.sentences / self.shard_size))]

    def _load(self, stored: Part) -> Callable[[int], tuple[int, list[Example]]]:
        """Runs once in each actor."""
        with stored.open() as folder:
            teacher = load_int8(folder) if runtime_for(folder, None) == "int8" else TrainedModel.load(folder)
        if isinstance(teacher, TrainedModel):
            teacher.network.use_fastest_precision()
        if self.concepts:
            with self.concepts.open() as folder:
                linker = load_linker(folder, teacher.network.subwords, teacher.task.labels)
            teacher.facts = replace(teacher.facts, linker=linker)
        teacher.task, shards = teacher.task.with_terms(self.terms) if self.terms else teacher.task, self._shards()
        return lambda shard: (
            shard,
            [*_taught(teacher.with_lines(self.task.segmenter.lines), self.task, shards[shard])],
        )

    def record(self, stored: Stored[Labelled], run: "Run") -> str:
        run.log_metrics(vars(stored.summary))
        return f"{stored.summary.sentences} {self.task.traits.unit}"


def _taught(teacher: Predictor, task: NerTask, shard: Sequence[tuple[int, Document]]) -> Iterator[Example]:
    """The target is the teacher's answer, and the chances are of that and of every other mention that it weighed."""
    policy = teacher.policy.keeping(_THRESHOLD) if (teacher.policy.threshold or 0) > _THRESHOLD else teacher.policy
    answers = teacher.predict_with([policy, policy.keeping_rivals(_LEAST_CHANCE)], [document for _, document in shard])
    lacks_labels = not {*task.labels} <= {*teacher.task.labels}
    for (number, _), *both in zip(shard, *answers, strict=True):
        answer, weighed = (expressible(each, task, Notes()) for each in both)
        for example in task.taught(answer, weighed):
            yield replace(example, id=f"{number}.{example.place[1]}", partial=lacks_labels)
