"""Gives a trained model another vocabulary, or its first, with no training of the network."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rerankner._errors import InputError
from rerankner._files import link_folder
from rerankner._progress import show_progress
from rerankner.corpus.reading.source import Notes
from rerankner.facts.concepts.index import Names
from rerankner.facts.concepts.learned import still_meant
from rerankner.facts.concepts.store import check_labels, names_at, write_concepts
from rerankner.model.folder import CONCEPTS, add_checksums, read_description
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
    if own is None and read_description(folder).portable:
        raise InputError(
            "This portable model has no concepts, so it cannot index names. Export it again with --vocabulary."
        )
    with tempfile.TemporaryDirectory() as scratch:
        link_folder(folder, copy := Path(scratch) / folder.name)
        shutil.rmtree(copy / CONCEPTS, ignore_errors=True)
        with show_progress(quiet=False) as progress:
            advance = partial(progress.update, "index")
            if own is None:
                from rerankner.model.trained import TrainedModel

            vectors = own.vectors if own else TrainedModel.load(folder).learn_name_vectors(names, learned, advance)
            write_concepts(copy / CONCEPTS, names, learned, vectors, advance)
        add_checksums(copy)
        del model, own
        yield copy
