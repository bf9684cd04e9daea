"""What int8 costs the selected model on dev. It is measured only for a model that is about to be registered."""

from dataclasses import dataclass
from functools import partial

from rerankner.backends.workspace.folders import Draft, Part
from rerankner.stages.data.stored import StoredDocuments
from rerankner.stages.inputs import Inputs
from rerankner.stages.stage import Context, Report, counter
from rerankner.tasks.runtimes import load_int8, load_torch

F1ByRuntime = dict[str, float]


@dataclass(frozen=True, kw_only=True)
class CompareRuntimes(Inputs[F1ByRuntime]):
    """The combiner was fitted on dev, which flatters both runtimes alike. So only their difference is kept."""

    kind, revision, summary_type = "runtimes", 1, F1ByRuntime

    model: Part
    dev: StoredDocuments
    f1: float  # as `select` measured it under torch, out of fold

    def measure(self, context: Context) -> F1ByRuntime:
        on_report = partial(context.progress.update, "register", total=2 * self.dev.sentences)
        return (
            self.folder(context.workspace).find() or context.build_on_worker(self, self._compare, on_report)
        ).summary

    def _compare(self, report: Report, draft: Draft) -> F1ByRuntime:
        dev, advance, f1 = self.dev.read(), counter(report), {}
        with self.model.open() as folder:
            for runtime, load in (("torch", load_torch), ("int8", load_int8)):
                model = load(folder)
                f1[runtime] = model.task.scores(dev, [*model.predict(dev, on_batch=advance)])["f1"]
        return {"torch": self.f1, "int8": max(0, f1["int8"] - (f1["torch"] - self.f1))}
