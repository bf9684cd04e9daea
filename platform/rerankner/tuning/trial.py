"""One continuation of the base model, trained on a worker: a calibration trial, or the control."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rerankner.backends.workspace.folders import Draft, Inputs, Part
from rerankner.config.presets import Recipe
from rerankner.config.trial import LossSettings, Noise
from rerankner.model.trained import TrainedModel
from rerankner.network.grammar import Example
from rerankner.tasks.task import Task
from rerankner.training import tables
from rerankner.training.calibration import Calibration, CandidateSource, FreshCandidates, StoredCandidates
from rerankner.training.fit import Fitted, Update, fit
from rerankner.training.loop import Objective, Trainer, memory_explained
from rerankner.training.losses import mle_objective
from rerankner.training.tables import StoredDocuments, StoredExamples


@dataclass(frozen=True, kw_only=True)
class Trial(Inputs[Fitted]):
    kind, revision, summary_type = "trial", 5, Fitted

    model: Part
    train: StoredExamples
    dev: StoredDocuments
    recipe: Recipe
    seed: int
    # The control has none of these.
    loss: LossSettings | None = None
    candidates: Part | int | None = None  # the stored ones, or how many to search for at each step
    noise: Noise = field(default_factory=Noise)

    @memory_explained()
    def make(self, report: Callable[[Update], None], draft: Draft) -> Fitted:
        model, examples = TrainedModel.in_part(self.model), self.train.read()
        objective = self._objective(model.task, examples)
        swap = (
            model.task.augmenter(examples) if model.network.scorer and not isinstance(self.candidates, Part) else None
        )
        # One order of batches for every arm, so that they differ by their loss; not the base's own order.
        trainer = Trainer(model.network, examples, objective, self.recipe, -1 - self.seed, swap=swap)
        return fit(draft, model, trainer, self.dev.read(), report)

    def _objective(self, task: Task, examples: Sequence[Example]) -> Objective:
        if self.loss is None or self.candidates is None:
            return mle_objective
        candidates: CandidateSource
        if isinstance(self.candidates, int):
            candidates = FreshCandidates(self.candidates, task.reward)
        else:
            with self.candidates.open() as shards:
                candidates = StoredCandidates(tables.read_candidates(shards))
        return Calibration(self.loss, candidates, self.noise, task.swapper(examples))
