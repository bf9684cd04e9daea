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
from rerankner.network.subwords import Subwords

_VECTORS = "vectors.safetensors"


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
