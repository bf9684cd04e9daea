"""Gives a trained model another vocabulary, or its first, with no training of the network."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rerankner._errors import InputError
from rerankner._files import link_folder
from rerankner._progress import show_progress
from rerankner.corpus.reading.source import Notes
from rerankner.facts.concepts.index import Names
from rerankner.facts.concepts.learned import LearnedName, still_meant
from rerankner.facts.concepts.store import check_labels, gazetteer_of, names_at, write_concepts
from rerankner.facts.concepts.vectors import NameVectors
from rerankner.model.folder import CONCEPTS, add_checksums, read_description, save_gazetteer
from rerankner.model.runtimes import load_int8

_log = logging.getLogger(__name__)


def as_names(location: str | os.PathLike[str] | None) -> Names | None:
    if location is None:
        return None
    names = names_at(os.fspath(location), notes := Notes())
    for warning in notes.warnings():
        _log.warning("%s", warning)
    return names


@contextmanager
def with_vocabulary(folder: Path, names: Names | None) -> Iterator[Path]:
    """A copy of the model that has these names in place of its own, or the model itself if there are none."""
    if names is None:
        yield folder
        return
    model = load_int8(folder)
    if model.task.traits.layer != "entities":
        raise InputError("A vocabulary is for entities, and this model finds coreference.")
    own = model.facts.linker.retriever if model.facts.linker else None
    learned = still_meant(own.learned, own.index.names, names) if own else []
    check_labels(model.task.labels, names, learned)
    is_for_matches = own is None and model.task.gazetteer is not None  # its job left concepts out
    if own is None and not is_for_matches and read_description(folder).portable:
        raise InputError(
            "This portable model has no concepts, so it cannot index names. Export it again with --vocabulary."
        )
    with tempfile.TemporaryDirectory() as scratch:
        link_folder(folder, copy := Path(scratch) / folder.name)
        if model.task.gazetteer:
            save_gazetteer(gazetteer_of(names, model.task.labels, learned), copy)
        if not is_for_matches:
            _index(copy, names, learned, own.vectors if own else None)
        add_checksums(copy)
        del model, own
        yield copy


def _index(folder: Path, names: Names, learned: Sequence[LearnedName], vectors: NameVectors | None) -> None:
    with show_progress(quiet=False) as progress:
        advance = partial(progress.update, "index")
        if vectors is None:
            from rerankner.model.trained import TrainedModel

            vectors = TrainedModel.load(folder).learn_name_vectors(names, learned, advance)
        shutil.rmtree(folder / CONCEPTS, ignore_errors=True)
        write_concepts(folder / CONCEPTS, names, learned, vectors, advance)
