"""Stage 7: the selected model goes into the registry. It has no folder: the registry may be a new one."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from rerankner.backends.mlflow.registry import BY_RUNTIME, Registry
from rerankner.backends.mlflow.run import Run
from rerankner.backends.workspace.folders import Draft, Inputs, Part
from rerankner.model.folder import training_text_in
from rerankner.model.runtimes import load_int8, load_torch
from rerankner.training.tables import StoredDocuments
from rerankner.training.workers import Context, Report, counter

F1ByRuntime = dict[str, float]
_log = logging.getLogger(__name__)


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


@dataclass(frozen=True, kw_only=True)
class Register:
    name: str
    model: Part
    tags: Mapping[str, str]
    runtimes: CompareRuntimes | None  # with no dev, none

    def find(self, registry: Registry) -> str | None:
        """The version that holds the model, whole."""
        version = registry.find(self.name, self.model.checksum)
        return version if version and registry.is_whole(f"{self.name}/{version}") else None

    def build(self, registry: Registry, parent: Run, context: Context) -> tuple[str, bool]:
        """The version, and whether anything had to be stored."""
        with parent.child("register", self.model.checksum, stage="register") as run:
            version, ran = self.find(registry), False
            if version is None:
                f1 = self.runtimes.measure(context) if self.runtimes else {}
                run.log_metrics(f1, prefix=BY_RUNTIME)
                tags = {**self.tags, **{BY_RUNTIME + runtime: str(each) for runtime, each in f1.items()}}
                with self.model.open() as folder:
                    holds_text = bool(training_text_in(folder))
                    version, ran = registry.register(self.name, folder, parent, tags, holds_text=holds_text)
                    registry.warn_if_int8_is_worse(f"{self.name}/{version}")
                    if not ran and not registry.is_whole(reference := f"{self.name}/{version}"):
                        _log.warning("The registry's copy of %s is damaged, and will be stored again.", reference)
                        registry.restore(reference, folder, holds_text=holds_text)
                        ran = True
            run.set_tags(model=f"{self.name}/{version}")
        return version, ran
