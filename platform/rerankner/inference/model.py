"""Loads a model by name or folder, and runs it on text."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from rerankner._errors import InputError
from rerankner.corpus.document import Document
from rerankner.corpus.source import text_problem
from rerankner.tasks.trained import TrainedModel

_DOCUMENTS_AT_ONCE = 512


class Model:
    """A trained model. Get one from `rerankner.load`."""

    def __init__(self, trained: TrainedModel) -> None:
        self._trained = trained

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self._trained.task.labels)

    def predict(self, texts: Iterable[str | Document]) -> list[Document]:
        """A document for each text, in order. A `Document` keeps all it has but its mentions."""
        if isinstance(texts, str | Document):
            raise InputError("predict takes a list of texts. For one, write model.predict([text])[0].")
        return list(self._stream(texts))

    def _stream(self, texts: Iterable[str | Document]) -> Iterator[Document]:
        documents = (_document(text, index) for index, text in enumerate(texts))
        while batch := list(islice(documents, _DOCUMENTS_AT_ONCE)):
            yield from self._trained.predict(batch)


def _document(text: str | Document, index: int) -> Document:
    document = text if isinstance(text, Document) else Document(text=text)
    if problem := text_problem(document.text):
        raise InputError(f"The text at index {index} {problem}.")
    return document


def load(model: str | os.PathLike[str], *, workspace: str | os.PathLike[str] | None = None) -> Model:
    """Loads `name` (its champion), `name@alias`, `name/version`, or a folder: a path, or a string starting . or /."""
    if not isinstance(model, str) or model.startswith(".") or Path(model).is_absolute():
        return Model(TrainedModel.load(Path(model)))
    # MLflow takes seconds to import, and a folder has no need of it.
    from rerankner.backends.registry import Registry
    from rerankner.backends.store import Workspace
    from rerankner.backends.tracking import Tracker

    with Registry(Tracker.existing(Workspace.at(workspace))).model_folder(model) as folder:
        return Model(TrainedModel.load(folder))
