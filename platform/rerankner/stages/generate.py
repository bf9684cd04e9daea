"""Stage 3: the base model's beam on every training sentence, with each candidate's F1.

A shard's sentences are fixed by position, and a shard is decoded on its own, so the files are the same
however many actors share the work.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

from rerankner.backends.workspace.folders import Draft, Part, Stored
from rerankner.config.job import Candidates
from rerankner.model.grammar import Example
from rerankner.model.search import beam_search
from rerankner.stages.data import tables
from rerankner.stages.data.stored import StoredExamples
from rerankner.stages.inputs import INLINE
from rerankner.stages.stage import Context, Stage
from rerankner.tasks.trained import TrainedModel

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

SHARDS = "shards"

_Shard = tuple[int, list[tables.CandidateRow]]


@dataclass(frozen=True)
class Generated:
    shards: int
    candidates: int
    first_candidate_f1: float
    best_candidate_f1: float


@dataclass(frozen=True, kw_only=True)
class Generate(Stage[Generated]):
    kind, revision, summary_type = "generate", 1, Generated

    model: Part
    train: StoredExamples
    settings: Annotated[Candidates, INLINE]

    def build(self, context: Context, run: "Run") -> Stored[Generated]:
        return self.folder(context.workspace).build(partial(self._gather, context))

    def _gather(self, context: Context, draft: Draft) -> Generated:
        """The actors decode, and only this process writes."""
        shards = math.ceil(self.train.sentences / self.settings.shard_size)
        (draft.path / SHARDS).mkdir(exist_ok=True)
        if missing := [shard for shard in range(shards) if not draft.kept(f"shard {shard}")]:
            context.progress.update(self.kind, shards - len(missing), shards)
            with closing(context.cluster.map(self._load, missing)) as decoded:
                for done, (shard, rows) in enumerate(decoded, start=shards - len(missing) + 1):
                    tables.write_candidates(path := draft.path / SHARDS / f"{shard:05}.parquet", rows)
                    draft.keep(f"shard {shard}", path)
                    context.progress.update(self.kind, done, shards, f"shard {done} of {shards}")
        beams = tables.read_candidates(draft.path / SHARDS).values()
        return Generated(
            shards=shards,
            candidates=sum(map(len, beams)),
            first_candidate_f1=fmean(beam[0].f1 for beam in beams),
            best_candidate_f1=fmean(max(candidate.f1 for candidate in beam) for beam in beams),
        )

    def _load(self) -> Callable[[int], _Shard]:
        """Runs once in each actor."""
        with self.model.open() as folder:
            return partial(decode_shard, TrainedModel.load(folder), self.train.read(), self.settings)

    def record(self, stored: Stored[Generated], run: "Run") -> str:
        summary = stored.summary
        run.log_params({f"candidates.{name}": value for name, value in self.settings})
        run.log_metrics(asdict(summary))
        return (
            f"{summary.candidates} candidates; a training sentence's first has a mean F1 of "
            f"{summary.first_candidate_f1:.1%}, and its best {summary.best_candidate_f1:.1%}"
        )


def decode_shard(model: TrainedModel, everything: Sequence[Example], settings: Candidates, shard: int) -> _Shard:
    examples = everything[shard * settings.shard_size : (shard + 1) * settings.shard_size]
    return shard, [
        (example.id, rank, found.symbols, found.log_prob, model.task.reward(example, found.symbols))
        for example, beam in zip(examples, beam_search(model.network, examples, settings.beams), strict=True)
        for rank, found in enumerate(beam)
    ]
