"""The stage of a job with concepts: its vocabulary's index. It is the same for every seed, arm and trial."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from rerankner._settings import IGNORED
from rerankner.backends.workspace.folders import Draft, Part, Stored
from rerankner.facts.concepts.index import Names
from rerankner.facts.concepts.learned import LearnedNames
from rerankner.facts.concepts.store import write_concepts
from rerankner.model.folder import CONCEPTS
from rerankner.model.trained import TrainedModel
from rerankner.pipeline.stages.stage import Stage
from rerankner.training.workers import Context, Report

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run


@dataclass(frozen=True)
class Indexed:
    concepts: int
    names: int
    learned_names: int


@dataclass(frozen=True, kw_only=True)
class Index(Stage[Indexed]):
    kind, revision, summary_type = "index", 2, Indexed

    vocabulary: Names
    learned_names: LearnedNames
    aligns_learned: bool  # with folds they are dev's names too, which the vectors must not have learnt
    model: Annotated[Part, IGNORED]  # for its table of subwords
    backbone: str  # a checksum of where that table comes from

    def build(self, context: Context, run: "Run") -> Stored[Indexed]:
        return context.build_on_worker(self, self._index, lambda news: context.progress.update(self.kind, *news))

    def _index(self, report: Report, draft: Draft) -> Indexed:
        names, learned = self.vocabulary, self.learned_names
        vectors = TrainedModel.in_part(self.model).learn_name_vectors(
            names, learned if self.aligns_learned else (), lambda *done: report((*done, "synonyms"))
        )
        write_concepts(draft.path / CONCEPTS, names, learned, vectors, lambda *done: report((*done, "names")))
        return Indexed(len(names.arrays["preferred"]), len(names), len(learned))

    def record(self, stored: Stored[Indexed], run: "Run") -> str:
        summary = stored.summary
        run.log_metrics(vars(summary))
        return f"{summary.concepts} concepts under {summary.names} names, and {summary.learned_names} from training"
