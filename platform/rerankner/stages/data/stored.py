"""A split as the stages get it: from the prepared tables, so that every model sees the same examples."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rerankner.backends.workspace.folders import Folder, LostFilesError
from rerankner.corpus.document import Document
from rerankner.model.grammar import Example
from rerankner.stages.data import tables
from rerankner.tasks.task import Task


@dataclass(frozen=True)
class _StoredSplit:
    folder: Folder[Any]  # which need not be complete until the split is read
    name: str
    checksum: str  # of what was read from the user's files
    sentences: int

    @property
    def file(self) -> str:
        return f"{self.name}.parquet"

    def _open(self) -> AbstractContextManager[Path]:
        if (stored := self.folder.find()) is None:
            raise LostFilesError(self.folder)
        return stored.part(self.file).open()


@dataclass(frozen=True)
class StoredExamples(_StoredSplit):
    task: Task

    def read(self) -> list[Example]:
        with self._open() as path:
            return tables.read_examples(path, self.task)


@dataclass(frozen=True)
class StoredDocuments(_StoredSplit):
    def read(self) -> list[Document]:
        with self._open() as path:
            return tables.read_documents(path)


@dataclass(frozen=True)
class StoredSplits:
    train: StoredExamples
    dev: StoredDocuments
    test: StoredDocuments | None
