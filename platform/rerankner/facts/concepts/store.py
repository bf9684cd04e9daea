"""A model's `concepts` folder: its vocabulary's index, the table that makes names vectors, and its learned names."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from safetensors.numpy import load_file, save

from rerankner._errors import InputError, quote
from rerankner.backends.locations import Input, on_disk
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.vocabulary import read_vocabulary
from rerankner.facts.concepts.index import NameIndex, Names
from rerankner.facts.concepts.learned import LearnedName, linked_labels, read_names, write_names
from rerankner.facts.concepts.linker import Linker
from rerankner.facts.concepts.retrieval import Retriever
from rerankner.facts.concepts.vectors import NameVectors
from rerankner.network.grammar import ANY_LABEL
from rerankner.network.subwords import Subwords
from rerankner.tasks.entities.gazetteer import Gazetteer

_VECTORS = "vectors.safetensors"
_NO_LABEL = "Entity"


def names_at(location: str, notes: Notes) -> Names:
    with on_disk(Input(location)) as local:
        try:
            names = Names.of(read_vocabulary(str(local.location), notes), notes)
        except InputError as error:
            raise InputError(local.as_named(str(error))) from None
    notes.reword(local.as_named)
    return names


def check_labels(labels: Sequence[str], names: Names, learned: Sequence[LearnedName]) -> None:
    searched = {own for each in linked_labels(labels, names, learned).values() for own in each}
    if names.labels and searched.isdisjoint(names.labels):
        raise InputError(
            f"None of the vocabulary's labels, {quote(names.labels)}, is one of the model's, {quote([*labels])}. "
            "Rename them, or remove its label column so that its names are for any mention."
        )


def labels_of(names: Names, wanted: Sequence[str]) -> list[str]:
    """For a model that has nothing else to learn from: the vocabulary's own, spelt as any `wanted` ones are."""
    own = {label.casefold(): label for label in names.labels if label}
    if not own and len(wanted) > 1:
        raise InputError(f"The vocabulary has no label column, so it cannot tell {quote([*wanted])} apart.")
    check_labels(labels := sorted(wanted or own.values() or [_NO_LABEL]), names, ())
    return [label for label in labels if label.casefold() in own or not own]


def gazetteer_of(names: Names, labels: Sequence[str], learned: Sequence[LearnedName]) -> Gazetteer:
    """A name has the one label of the model's that it can be for, or any if there are several."""
    linked = linked_labels(labels, names, learned)
    symbols = [[1 + labels.index(label) for label in linked if own in linked[label]] for own in names.labels]
    rows = ((names.text(name), symbols[own]) for name, own in enumerate(names.arrays["label_of"].tolist()))
    return Gazetteer.of((text, own[0] if len(own) == 1 else ANY_LABEL) for text, own in rows if own)


def write_concepts(
    folder: Path,
    names: Names,
    learned: Sequence[LearnedName],
    vectors: NameVectors,
    on_progress: Callable[[int, int], None],
) -> None:
    folder.mkdir(exist_ok=True)
    (folder / _VECTORS).write_bytes(save(vectors.arrays))
    write_names(learned, folder)
    NameIndex.build(names, vectors, on_progress).save(folder)


def load_linker(folder: Path, subwords: Subwords, labels: Iterable[str]) -> Linker:
    vectors = NameVectors(subwords, **load_file(folder / _VECTORS))
    return Linker(Retriever(vectors, NameIndex.load(folder), read_names(folder), labels))
