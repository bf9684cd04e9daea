"""Checks a job's data, and makes the training examples. Nothing here is stored or random."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

from rerankner._checksums import draw, fingerprint
from rerankner._errors import InputError, quote
from rerankner.config.data import Data
from rerankner.config.job import Job
from rerankner.corpus.checks import find_problems
from rerankner.corpus.document import Document
from rerankner.corpus.reading.source import LISTED, Notes
from rerankner.corpus.seen_text import digests, unseen_part
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.facts.concepts.index import Names
from rerankner.facts.concepts.learned import LearnedNames, learn_names
from rerankner.facts.concepts.store import gazetteer_of, labels_of
from rerankner.network.grammar import END, Example
from rerankner.pipeline.gathering import ENOUGH_DOCUMENTS, ENOUGH_MENTIONS, Gathered, gather, is_enough
from rerankner.pipeline.outputs import as_taught, with_outputs
from rerankner.pipeline.weak_labels import matched_examples, weak_examples
from rerankner.tasks import TASKS
from rerankner.tasks.entities.task import NerTask
from rerankner.tasks.task import Task
from rerankner.training.folds import CrossValidation


@dataclass(frozen=True)
class Splits:
    """Any may be empty, if there is something to learn from."""

    task: Task
    train: list[Example]
    weak: list[Example]
    raw: list[str]
    dev: list[Document]  # with folds, some or all of the training documents
    test: list[Document]
    folds: CrossValidation | None
    sentences: dict[str, int]
    seen_text: set[str]  # digests of the annotated documents that are trained on
    checksums: dict[str, str]  # of what was read, so that a file's name, format or line ends never count
    learned_names: LearnedNames
    warnings: list[str]
    comparable: bool | None  # with published results; None unless the corpus is from the catalogue

    @property
    def why_dev_is_too_small(self) -> str | None:
        if not self.dev or is_enough(self.dev):
            return None
        mentions = sum(len(document.mentions or ()) for document in self.dev)
        return (
            f"{'Even all the folds are' if self.folds else 'The dev split is'} too small to choose by: "
            f"{'they have' if self.folds else 'it has'} {mentions} mentions in {len(self.dev)} documents, and telling "
            f"models apart takes at least {ENOUGH_MENTIONS} in {ENOUGH_DOCUMENTS}."
        )


def read_splits(job: Job) -> Splits:
    """Of a job with no vocabulary or teacher, or as if it had none."""
    notes = Notes()
    return make_splits(job, gather(job.reading, notes), notes)


def make_splits(
    job: Job, gathered: Gathered, notes: Notes, names: Names | None = None, teacher: Task | None = None
) -> Splits:
    train, task = gathered.documents["train"], _task(job, gathered, notes, names, teacher)
    if gathered.annotated:
        find_problems(gathered.documents | {"train": gathered.annotated}, notes)
    sentences = {name: _sentences(task, name, own, job.data, notes) for name, own in gathered.documents.items() if own}
    examples = _sample(task.examples(train), job.data, by_document=bool(task.facts and task.facts.sentences_apart))
    is_whole = len(examples) == sentences.get("train", 0)
    sentences |= {"train": len(examples)} if train else {}
    used = {number: train[number] for number in sorted({example.place[0] for example in examples})}

    dev, test, folds = gathered.documents.get("dev", []), gathered.documents.get("test", []), None
    if gathered.folds:
        folds = CrossValidation.of(gathered.folds, gathered.fold_count, used, links=job.links)
        dev = [train[number] for fold in gathered.folds for number in fold]
        sentences["dev"] = task.coverage(dev, training=False).examples
    weak, raw = _unjudged(task, gathered, [*dev, *test], examples, notes)
    if not (examples or weak or teacher):
        assert isinstance(task, NerTask)
        weak = [*matched_examples(task, raw)]
    if weak and all(example.target == (END,) for example in weak) and not examples:
        raise InputError("There is nothing to learn: no mention of data.weak, or name of the vocabulary, is left.")
    sentences |= {"weak": len(weak)} if weak else {}

    of_task = [task.spec(), *([task.gazetteer.checksum] if task.gazetteer else [])]
    checksums = {
        **{
            name: fingerprint([*of_task, [*map(_content, own)]])
            for name, own in (("train", examples), ("weak", weak))
            if own
        },
        **({"raw": fingerprint([*of_task, raw])} if raw else {}),
        **{split: _checksum(documents) for split, documents in (("dev", dev), ("test", test)) if documents},
    }
    warnings, comparable = notes.warnings(), None
    if job.data.corpus:
        comparable = not gathered.not_comparable and is_whole and not (weak or raw)
        if reasons := "; ".join(gathered.not_comparable):
            warnings.append(
                f"Results on this copy of {job.data.corpus} are not comparable with published ones: {reasons}."
            )
    learned, seen = learn_names(used.values() if job.links else ()), digests([*train, *gathered.weak])
    return Splits(
        task, examples, weak, raw, dev, test, folds, sentences, seen, checksums, learned, warnings, comparable
    )


def _task(job: Job, gathered: Gathered, notes: Notes, names: Names | None, teacher: Task | None) -> Task:
    """As the annotations define it, or else the teacher, or else the vocabulary."""
    segmenter, annotated = Segmenter(language=job.data.language, lines=job.data.sentence_per_line), gathered.annotated
    if annotated:
        task = TASKS[job.task].learn(annotated, segmenter, job.model.context)
        if not isinstance(task, NerTask):
            return task
        task = with_outputs(task, job, annotated, notes)
    elif isinstance(teacher, NerTask):
        task = as_taught(teacher, job)
    else:
        assert names is not None
        judged = sorted({m.label for own in gathered.documents.values() for each in own for m in each.mentions or ()})
        task = NerTask(
            labels_of(names, job.data.labels or judged), gaps=False, context=job.model.context, segmenter=segmenter
        )
    if names is None or not job.matches:
        return task
    return replace(task, gazetteer=gazetteer_of(names, task.labels, learn_names(gathered.documents["train"])))


def _sentences(task: Task, split: str, documents: Sequence[Document], data: Data, notes: Notes) -> int:
    coverage = task.coverage(documents, training=split == "train")
    if not coverage.mentions:
        raise InputError(f"The {split} split has {len(documents)} documents but no mentions. {_advice(data, split)}")
    fate = "left out of training" if split == "train" else "scored as missed"
    for mention in coverage.out_of_reach:
        kind = f"Mentions in {split} that the model cannot express (an unseen label, or cut by segmentation), {fate}"
        notes.add(kind, mention, listed=LISTED)
    return coverage.examples


def _unjudged(
    task: Task, gathered: Gathered, judged: Sequence[Document], train: Sequence[Example], notes: Notes
) -> tuple[list[Example], list[str]]:
    """The weak examples and the raw texts, less what is also in dev or test."""
    if not (gathered.weak or gathered.raw):
        return [], []
    assert isinstance(task, NerTask)
    seen = digests(judged)
    parts = [unseen_part(text, seen) for text in gathered.raw]
    raw, task = [*filter(str.strip, parts)], task.for_raw_text(train) if train else task
    for text, part in zip(gathered.raw, parts, strict=True):
        notes.add("Texts of data.raw that are also in dev or test, left out", quote(text), not part)
    weak = weak_examples(task, gathered.weak, judged, seen, notes)
    for name, given, left in (("weak", gathered.weak, weak), ("raw", gathered.raw, raw)):
        if given and not left:
            raise InputError(f"All of data.{name} is also in dev or test. It has to be other text.")
    return weak, raw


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
