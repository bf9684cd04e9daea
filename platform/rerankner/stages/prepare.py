"""Stage 1: the splits as Parquet, for the workers to read."""

from functools import partial
from typing import TYPE_CHECKING, Any

from rerankner.backends.workspace.folders import Draft, Folder, Stored
from rerankner.stages.data import tables
from rerankner.stages.data.splits import Splits
from rerankner.stages.stage import Context

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

REVISION = 1
TRAIN, DEV = "train.parquet", "dev.parquet"


def locate(context: Context) -> Folder:
    return context.workspace.folder("prepare", REVISION, **context.splits.checksums)


def build(context: Context, folder: Folder, run: "Run") -> Stored:
    return folder.build(partial(_write, context.splits))


def _write(splits: Splits, draft: Draft) -> dict[str, Any]:
    folder = draft.path
    tables.write_examples(folder / TRAIN, splits.train)
    tables.write_documents(folder / DEV, splits.dev)
    if splits.test:
        tables.write_documents(folder / "test.parquet", splits.test)
    return {"sentences": splits.sentences, "task": splits.task.spec()}


def record(context: Context, summary: dict[str, Any], run: "Run") -> str:
    run.log_metrics(summary["sentences"], prefix="sentences_")
    counts = ", ".join(f"{count} {split}" for split, count in summary["sentences"].items())
    return f"{counts} {context.splits.task.traits.unit}"
