"""Stage 1: the splits as Parquet, for every later stage to read."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from rerankner._settings import IGNORED
from rerankner.backends.workspace.folders import INLINE, Draft, Stored, Workspace
from rerankner.corpus.document import Document
from rerankner.pipeline.splits import Splits
from rerankner.pipeline.stages.stage import Stage
from rerankner.training import tables
from rerankner.training.tables import StoredDocuments, StoredExamples, StoredSplits
from rerankner.training.workers import Context

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run


@dataclass(frozen=True)
class Prepared:
    sentences: dict[str, int]
    task: dict[str, Any]  # as model.json has it


@dataclass(frozen=True, kw_only=True)
class Prepare(Stage[Prepared]):
    kind, revision, summary_type = "prepare", 1, Prepared

    checksums: Annotated[Mapping[str, str], INLINE]
    splits: Annotated[Splits, IGNORED]

    def stored_in(self, workspace: Workspace) -> StoredSplits:
        folder, sentences = self.folder(workspace), self.splits.sentences
        each = {name: (folder, name, checksum, sentences.get(name, 0)) for name, checksum in self.checksums.items()}
        train, weak = (StoredExamples(*each[n], self.splits.task) if n in each else None for n in ("train", "weak"))
        raw, dev, test = (StoredDocuments(*each[n]) if n in each else None for n in ("raw", "dev", "test"))
        return StoredSplits(train, weak, raw, dev, test)

    def build(self, context: Context, run: "Run | None" = None) -> Stored[Prepared]:
        return self.folder(context.workspace).build(partial(self._write, self.stored_in(context.workspace)))

    def _write(self, stored: StoredSplits, draft: Draft) -> Prepared:
        splits, raw = self.splits, [Document(text=text) for text in self.splits.raw]
        for table, examples in ((stored.train, splits.train), (stored.weak, splits.weak)):
            if table:
                tables.write_examples(draft.path / table.file, examples)
        for split, documents in ((stored.raw, raw), (stored.dev, splits.dev), (stored.test, splits.test)):
            if split:
                tables.write_documents(draft.path / split.file, documents)
        return Prepared(splits.sentences, splits.task.spec())

    def record(self, stored: Stored[Prepared], run: "Run") -> str:
        run.log_metrics(stored.summary.sentences, prefix="sentences_")
        counts = ", ".join(f"{count} {split}" for split, count in stored.summary.sentences.items())
        raw = [f"{len(self.splits.raw)} raw texts"] * bool(self.splits.raw)
        return ", ".join([f"{counts} {self.splits.task.traits.unit}"] * bool(counts) + raw)
