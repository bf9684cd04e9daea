"""Reads a job's data, checks it, and makes the training examples. Nothing here is stored or random."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rerankner._errors import InputError
from rerankner.backends.store import fingerprint
from rerankner.corpus.document import Document
from rerankner.corpus.options import ReadOptions
from rerankner.corpus.reading import read_corpus
from rerankner.corpus.source import Notes
from rerankner.model.grammar import Example
from rerankner.stages.settings import Data, Job
from rerankner.tasks import TASKS
from rerankner.tasks.task import Task


@dataclass(frozen=True)
class Splits:
    task: Task
    train: list[Example]
    dev: list[Document]
    test: list[Document]  # empty without a test split
    sentences: dict[str, int]
    checksums: dict[str, str]  # of what was read, so that a file's name, format or line ends never count
    warnings: list[str]


def read_splits(job: Job) -> Splits:
    notes = Notes()
    train = _read(job.data, "train", notes)
    if job.data.dev:
        dev = _read(job.data, "dev", notes)
    else:
        train, dev = hold_out(train, job.data)
    test = _read(job.data, "test", notes) if job.data.test else []

    task = TASKS[job.task].learn(train)
    sentences = {}
    for split, documents in (("train", train), ("dev", dev), ("test", test)):
        if not documents:
            continue
        coverage = task.coverage(documents, training=split == "train")
        if not coverage.mentions:
            raise InputError(
                f"The {split} split has {len(documents)} documents but no mentions. {_advice(job.data, split)}"
            )
        sentences[split] = coverage.examples
        fate = "left out of training" if split == "train" else "scored as missed"
        for mention in coverage.out_of_reach:
            notes.add(
                f"Mentions in {split} that the model cannot express (an unseen label, or cut by segmentation), {fate}",
                mention,
            )

    examples = _sample(task.examples(train), job.data)
    sentences["train"] = len(examples)
    checksums = {
        "train": fingerprint([task.spec(), [(e.id, e.words, e.target) for e in examples]]),
        **{split: _checksum(documents) for split, documents in (("dev", dev), ("test", test)) if documents},
    }
    return Splits(task, examples, dev, test, sentences, checksums, notes.warnings())


def hold_out(documents: Sequence[Document], data: Data) -> tuple[list[Document], list[Document]]:
    """Train and dev. A document's side depends on that document alone, so growing data never moves one."""
    train: list[Document] = []
    dev: list[Document] = []
    for document in documents:
        key: object = document.text
        if data.group is not None:
            key = document.id if data.group == "id" else document.extra.get(data.group)
            if key is None:
                raise InputError(f"data.group is {data.group!r}, but document {document.id} has no such key.")
        (dev if _draw(key) < data.dev_share else train).append(document)
    if not train or not dev:
        raise InputError(
            f"With data.dev_share {data.dev_share}, {len(dev)} of the {len(documents)} training documents go to dev, "
            "and both sides need some. Give data.dev, add documents, or change data.dev_share."
        )
    return train, dev


def _read(data: Data, split: str, notes: Notes) -> list[Document]:
    options = ReadOptions(
        format=data.format, word_column=data.word_column, tag_columns=tuple(data.tag_columns or ()) or None
    )
    locations: list[str] = getattr(data, split)
    try:
        documents = [document for location in locations for document in read_corpus(location, options, notes)]
    except InputError as error:
        raise InputError(f"data.{split}: {error}") from None
    if not any(document.text.strip() for document in documents):
        raise InputError(f"data.{split} is empty: there is no text in {', '.join(locations)}.")
    return [replace(d, id=number) if d.id is None else d for number, d in enumerate(documents, start=1)]


def _advice(data: Data, split: str) -> str:
    if locations := getattr(data, split):
        return f"Check that {', '.join(locations)} is annotated."
    return "Give data.dev, or raise data.dev_share."


def _sample(examples: list[Example], data: Data) -> list[Example]:
    if data.max_train is None:
        return examples
    kept = sorted(range(len(examples)), key=lambda i: _draw([data.seed, examples[i].words]))[: data.max_train]
    return [examples[index] for index in sorted(kept)]


def _draw(key: object) -> float:
    """A number from 0 to 1 that looks random and depends on the key alone."""
    return int.from_bytes(hashlib.sha256(json.dumps(key, sort_keys=True).encode()).digest()[:6]) / 2**48


def _checksum(documents: Sequence[Document]) -> str:
    return fingerprint(
        [
            (d.id, d.text, d.tokens, d.sentences, [(m.label, m.spans, m.cluster) for m in d.mentions or ()])
            for d in documents
        ]
    )
