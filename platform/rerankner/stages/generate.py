"""Stage 3: the base model's beam on every training sentence, with each candidate's F1.

A shard's sentences are fixed by position, and a shard is decoded on its own, so the files are the same
however many actors share the work.
"""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from rerankner.backends.store import PARTIAL, Folder, replacing
from rerankner.model.search import beam_search
from rerankner.stages import prepare, tables
from rerankner.stages.fit import MODEL
from rerankner.stages.settings import Candidates
from rerankner.stages.stage import Context
from rerankner.tasks.trained import TrainedModel

if TYPE_CHECKING:
    from rerankner.backends.tracking import Run

REVISION = 1
SHARDS = "shards"


def locate(context: Context) -> Folder:
    return context.workspace.folder(
        "generate",
        REVISION,
        model=context.stored["train"].checksum(MODEL),
        train=context.splits.checksums["train"],
        **context.job.candidates.model_dump(),
    )


def build(context: Context, folder: Path, run: "Run") -> dict[str, Any]:
    settings = context.job.candidates
    shards = math.ceil(len(context.splits.train) / settings.shard_size)
    (folder / SHARDS).mkdir(exist_ok=True)
    if missing := [shard for shard in range(shards) if not _path(folder, shard).exists()]:
        model, examples = context.stored["train"].path / MODEL, context.stored["prepare"].path / prepare.TRAIN
        context.progress.update("generate", shards - len(missing), shards)
        written = context.cluster.map(partial(shard_writer, model, examples, settings, folder), missing)
        for done, _ in enumerate(written, start=shards - len(missing) + 1):
            context.progress.update("generate", done, shards, f"shard {done} of {shards}")
    beams = tables.read_candidates(folder / SHARDS).values()
    return {
        "shards": shards,
        "candidates": sum(map(len, beams)),
        "first_candidate_f1": fmean(beam[0].f1 for beam in beams),
        "best_candidate_f1": fmean(max(candidate.f1 for candidate in beam) for beam in beams),
    }


def record(context: Context, summary: dict[str, Any], run: "Run") -> str:
    run.log_params({f"candidates.{name}": value for name, value in context.job.candidates})
    run.log_metrics(summary)
    return (
        f"{summary['candidates']} candidates; a training sentence's first has a mean F1 of "
        f"{summary['first_candidate_f1']:.1%}, and its best {summary['best_candidate_f1']:.1%}"
    )


def shard_writer(model_folder: Path, examples_file: Path, settings: Candidates, folder: Path) -> Callable[[int], None]:
    """Runs once in each actor."""
    model = TrainedModel.load(model_folder)
    everything = tables.read_examples(examples_file, model.task)

    def write(shard: int) -> None:
        examples = everything[shard * settings.shard_size : (shard + 1) * settings.shard_size]
        rows = [
            (example.id, rank, found.symbols, found.log_prob, model.task.reward(example, found.symbols))
            for example, beam in zip(examples, beam_search(model.network, examples, settings.beams), strict=True)
            for rank, found in enumerate(beam)
        ]
        with replacing(_path(folder, shard), folder / PARTIAL) as draft:
            tables.write_candidates(draft, rows)

    return write


def _path(folder: Path, shard: int) -> Path:
    return folder / SHARDS / f"{shard:05}.parquet"
