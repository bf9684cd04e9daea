"""Settles which facts a job learns, from what it asks for and what its training data has."""

from collections.abc import Sequence
from dataclasses import replace

from rerankner._errors import InputError
from rerankner.config.job import Job
from rerankner.corpus.document import Document
from rerankner.corpus.facts import concepts_in
from rerankner.corpus.reading.source import Notes
from rerankner.network.pairs import Kind
from rerankner.tasks.entities.task import NerTask


def _kinds(job: Job) -> list[Kind]:
    asked, kinds = job.model.outputs, list[Kind]()
    if asked is None or "attributes" in asked:
        kinds.append("attribute")
    if asked is None or "relations" in asked:
        kinds += ["relation", "concept relation"] if job.links else ["relation"]
    return kinds


def as_taught(teacher: NerTask, job: Job) -> NerTask:
    """For a job that has no annotations: the teacher's labels, and those of its facts that the job wants."""
    channels = tuple(each for each in teacher.facts.channels if each.kind in _kinds(job)) if teacher.facts else ()
    facts = replace(teacher.facts, channels=channels) if teacher.facts and channels else None
    return replace(teacher, context=job.model.context, facts=facts, terms=None, gazetteer=None)


def with_outputs(task: NerTask, job: Job, train: Sequence[Document], notes: Notes) -> NerTask:
    asked, kinds = job.model.outputs, _kinds(job)
    task = task.with_facts(train, kinds, notes)
    learnt = {channel.kind for channel in task.facts.channels} if task.facts else set()

    between_concepts = sum(each.head is None for document in train for each in document.relations or ())
    need_concepts = "They can be learnt only together with concepts: give model.vocabulary"
    if "relation" in kinds and not job.links:
        notes.add(f"Relations between concepts, not learnt. {need_concepts}", "in train", between_concepts)
    if asked is None:
        return task
    if "attributes" in asked and "attribute" not in learnt:
        raise InputError("model.outputs has attributes, but the training data has none that can be learnt.")
    if "relations" in asked and learnt <= {"attribute"}:
        if between_concepts and not job.links:
            raise InputError(f"The training data's relations are between concepts. {need_concepts}, and list concepts.")
        raise InputError("model.outputs has relations, but the training data has none that can be learnt.")
    if job.links and not (job.model.vocabulary or any(next(concepts_in(each), None) for each in train)):
        raise InputError("model.outputs has concepts, but there is no model.vocabulary, and train has no ids.")
    return task
