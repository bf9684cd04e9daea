"""Checks a job's data, and makes the training examples. Nothing here is stored or random."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

from rerankner._checksums import fingerprint
from rerankner._errors import InputError
from rerankner.config.job import Data, Job
from rerankner.corpus.checks import find_problems
from rerankner.corpus.document import Document
from rerankner.corpus.reading.source import LISTED, Notes
from rerankner.corpus.seen_text import digests
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.facts.concepts.learned import LearnedNames, learn_names
from rerankner.network.grammar import Example
from rerankner.pipeline.gathering import Gathered, draw, gather
from rerankner.pipeline.outputs import with_outputs
from rerankner.tasks import TASKS
from rerankner.tasks.entities.task import NerTask
from rerankner.tasks.task import Task

_ENOUGH_MENTIONS, _ENOUGH_DOCUMENTS = 500, 10  # with fewer, an F1 of 85 is unsure by over three points either way


@dataclass(frozen=True)
class Splits:
    task: Task
    train: list[Example]
    dev: list[Document]
    test: list[Document]  # empty without a test split
    sentences: dict[str, int]
    seen_text: set[str]  # digests of the training documents
    checksums: dict[str, str]  # of what was read, so that a file's name, format or line ends never count
    learned_names: LearnedNames
    warnings: list[str]
    comparable: bool | None  # with published results; None unless the corpus is from the catalogue

    @property
    def why_dev_is_too_small(self) -> str | None:
        mentions = sum(len(document.mentions or ()) for document in self.dev)
        if mentions >= _ENOUGH_MENTIONS and len(self.dev) >= _ENOUGH_DOCUMENTS:
            return None
        return (
            f"The dev split is too small to choose by: it has {mentions} mentions in {len(self.dev)} documents, and "
            f"telling models apart takes at least {_ENOUGH_MENTIONS} in {_ENOUGH_DOCUMENTS}."
        )


def read_splits(job: Job) -> Splits:
    notes = Notes()
    return make_splits(job, gather(job.reading, notes), notes)


def make_splits(job: Job, gathered: Gathered, notes: Notes) -> Splits:
    train, dev, test = (gathered.documents.get(split, []) for split in ("train", "dev", "test"))
    find_problems(gathered.documents, notes)

    segmenter = Segmenter(language=job.data.language, lines=job.data.sentence_per_line)
    task = TASKS[job.task].learn(train, segmenter, job.model.context)
    task = with_outputs(task, job, train, notes) if isinstance(task, NerTask) else task
    sentences = {}
    for split, documents in gathered.documents.items():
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
                listed=LISTED,
            )

    examples = _sample(task.examples(train), job.data, by_document=bool(task.facts and task.facts.sentences_apart))
    everything, sentences["train"] = sentences["train"], len(examples)
    checksums = {
        "train": fingerprint([task.spec(), [*map(_content, examples)]]),
        **{split: _checksum(documents) for split, documents in (("dev", dev), ("test", test)) if documents},
    }
    warnings, comparable = notes.warnings(), None
    if job.data.corpus:
        comparable = not gathered.not_comparable and sentences["train"] == everything
        if reasons := "; ".join(gathered.not_comparable):
            warnings.append(
                f"Results on this copy of {job.data.corpus} are not comparable with published ones: {reasons}."
            )
    learned = learn_names(train[n] for n in sorted({example.place[0] for example in examples}) if job.links)
    return Splits(task, examples, dev, test, sentences, digests(train), checksums, learned, warnings, comparable)


def _advice(data: Data, split: str) -> str:
    if locations := getattr(data, split):
        return f"Check that {', '.join(locations)} is annotated."
    return f"Give data.{split}, or more documents, and check data.labels."


def _sample(examples: list[Example], data: Data, by_document: bool) -> list[Example]:
    """Where relations cross sentences, a document's are taken together."""
    if data.max_train is None:
        return examples
    openings = {example.place[0]: example.words for example in reversed(examples)}
    keys = [openings[example.place[0]] if by_document else example.words for example in examples]
    kept = sorted(range(len(examples)), key=lambda index: draw([data.seed, keys[index]]))[: data.max_train]
    return [examples[index] for index in sorted(kept)]


def _content(example: Example) -> tuple[object, ...]:
    neighbours = example.neighbours if example.neighbours.subwords else ()
    return example.id, example.words, example.target, *example.grammar.given, *neighbours, *example.marks


def _checksum(documents: Sequence[Document]) -> str:
    def content(document: Document) -> tuple[object, ...]:
        mentions = [(m.label, m.spans, m.cluster, m.concepts, m.attributes) for m in document.mentions or ()]
        relations = document.relations and [*map(astuple, document.relations)]
        return document.id, document.text, document.tokens, document.sentences, mentions, relations

    return fingerprint([*map(content, documents)])
