"""Stage 3: the base model's beam on every training sentence, with each candidate's F1.

A shard's sentences are fixed by position, and a shard is decoded on its own, so the files are the same
however many actors share the work.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any

from rerankner.backends.workspace.folders import Draft, Folder, Stored
from rerankner.config.job import Candidates
from rerankner.model.grammar import Example
from rerankner.model.search import beam_search
from rerankner.stages import prepare
from rerankner.stages.data import tables
from rerankner.stages.stage import Context
from rerankner.stages.training.fit import MODEL
from rerankner.tasks.trained import TrainedModel

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

REVISION = 1
SHARDS = "shards"

_Shard = tuple[int, list[tables.CandidateRow]]


def locate(context: Context) -> Folder:
    return context.workspace.folder(
        "generate",
        REVISION,
        model=context.stored["train"].checksum(MODEL),
        train=context.splits.checksums["train"],
        **context.job.candidates.model_dump(),
    )


def build(context: Context, folder: Folder, run: "Run") -> Stored:
    return folder.build(partial(_gather, context))


def _gather(context: Context, draft: Draft) -> dict[str, Any]:
    """The actors decode, and only this process writes."""
    settings = context.job.candidates
    shards = math.ceil(len(context.splits.train) / settings.shard_size)
    (draft.path / SHARDS).mkdir(exist_ok=True)
    if missing := [shard for shard in range(shards) if not draft.kept(f"shard {shard}")]:
        context.progress.update("generate", shards - len(missing), shards)
        decoder = partial(_load, context.stored["train"], context.stored["prepare"], settings)
        with closing(context.cluster.map(decoder, missing)) as decoded:
            for done, (shard, rows) in enumerate(decoded, start=shards - len(missing) + 1):
                tables.write_candidates(path := draft.path / SHARDS / f"{shard:05}.parquet", rows)
                draft.keep(f"shard {shard}", path)
                context.progress.update("generate", done, shards, f"shard {done} of {shards}")
    beams = tables.read_candidates(draft.path / SHARDS).values()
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


def _load(base: Stored, prepared: Stored, settings: Candidates) -> Callable[[int], _Shard]:
    """Runs once in each actor."""
    with base.open(MODEL) as folder, prepared.open(prepare.TRAIN) as file:
        model = TrainedModel.load(folder)
        return partial(decode_shard, model, tables.read_examples(file, model.task), settings)


def decode_shard(model: TrainedModel, everything: Sequence[Example], settings: Candidates, shard: int) -> _Shard:
    examples = everything[shard * settings.shard_size : (shard + 1) * settings.shard_size]
    return shard, [
        (example.id, rank, found.symbols, found.log_prob, model.task.reward(example, found.symbols))
        for example, beam in zip(examples, beam_search(model.network, examples, settings.beams), strict=True)
        for rank, found in enumerate(beam)
    ]
