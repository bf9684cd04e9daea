"""Stage 3: the base model's beam on every training sentence, with each candidate's F1.

A shard's sentences are fixed by position, and a shard is decoded on its own, so the files are the same
however many actors share the work. With folds, a shard holds sentences of one fold, and that fold's model decodes it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

from rerankner.backends.workspace.folders import INLINE, Draft, Part, Stored
from rerankner.config.job import Candidates
from rerankner.model.trained import TrainedModel
from rerankner.network.grammar import Example
from rerankner.network.search import beam_search
from rerankner.pipeline.stages.stage import Stage
from rerankner.pipeline.stages.train import Train, train_side_by_side
from rerankner.training import tables
from rerankner.training.fit import MODEL, Fitted
from rerankner.training.folds import Fold
from rerankner.training.tables import StoredExamples
from rerankner.training.workers import Context

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

_Shard = tuple[int, list[tables.CandidateRow]]


@dataclass(frozen=True)
class Generated:
    shards: int
    candidates: int
    first_candidate_f1: float
    best_candidate_f1: float
    folds: list[Fitted] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Generate(Stage[Generated]):
    kind, revision, summary_type = "generate", 1, Generated

    model: Part
    train: StoredExamples
    settings: Annotated[Candidates, INLINE]
    fold_models: tuple[Train, ...] = ()  # a model for each fold, in place of the base

    def build(self, context: Context, run: "Run") -> Stored[Generated]:
        return self.folder(context.workspace).build(partial(self._gather, context))

    def _gather(self, context: Context, draft: Draft) -> Generated:
        folds, shards = train_side_by_side(self.fold_models, context), len(self._shards())
        load = partial(self._load, [fold.part(MODEL) for fold in folds] or [self.model])
        folder = context.fill_shards(self.kind, draft, shards, load, tables.write_candidates)
        beams = tables.read_candidates(folder).values()
        return Generated(
            shards=shards,
            candidates=sum(map(len, beams)),
            first_candidate_f1=fmean(beam[0].f1 for beam in beams),
            best_candidate_f1=fmean(max(candidate.f1 for candidate in beam) for beam in beams),
            folds=[fold.summary for fold in folds],
        )

    def _shards(self) -> list[tuple[int, list[Example]]]:
        """Each with the number of the model that decodes it."""
        examples, size = self.train.read(), self.settings.shard_size
        groups = [train.fold.held_out(examples) for train in self.fold_models if isinstance(train.fold, Fold)] or [
            examples
        ]
        return [(n, group[at : at + size]) for n, group in enumerate(groups) for at in range(0, len(group), size)]

    def _load(self, models: Sequence[Part]) -> Callable[[int], _Shard]:
        """Runs once in each actor. Shards come in order, so it needs one model at a time."""
        shards = self._shards()

        @lru_cache(maxsize=1)
        def model(number: int) -> TrainedModel:
            return TrainedModel.in_part(models[number])

        return lambda shard: (shard, _decode(model(shards[shard][0]), shards[shard][1], self.settings.beams))

    def record(self, stored: Stored[Generated], run: "Run") -> str:
        summary = stored.summary
        for number, (train, fitted) in enumerate(zip(self.fold_models, summary.folds, strict=True), start=1):
            folder = train.folder(stored.folder.workspace)
            with run.sibling(f"fold {number}", folder.key, stage=train.kind, fingerprint=folder.key) as its_run:
                train.record(Stored(folder, {}, fitted, ran=False), its_run)
        run.log_params({f"candidates.{name}": value for name, value in self.settings})
        run.log_metrics({name: value for name, value in vars(summary).items() if name != "folds"})
        return (
            f"{summary.candidates} candidates{f' from {len(summary.folds)} folds' * bool(summary.folds)}; a training "
            f"sentence's first has a mean F1 of {summary.first_candidate_f1:.1%}, and its best "
            f"{summary.best_candidate_f1:.1%}"
        )


def _decode(model: TrainedModel, examples: Sequence[Example], beams: int) -> list[tables.CandidateRow]:
    return [
        (example.id, rank, found.symbols, found.log_prob, model.task.reward(example, found.symbols))
        for example, output in zip(examples, beam_search(model.network, examples, beams), strict=True)
        for rank, found in enumerate(output.beam)
    ]
