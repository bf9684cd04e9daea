"""Stage 7: the selected model goes into the registry. It has no folder: the registry may be a new one."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from rerankner.backends.mlflow.registry import BY_RUNTIME, Registry
from rerankner.backends.mlflow.run import Run
from rerankner.backends.workspace.folders import Part
from rerankner.stages.runtimes import CompareRuntimes
from rerankner.stages.stage import Context
from rerankner.tasks.folder import training_text_in

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Register:
    name: str
    model: Part
    tags: Mapping[str, str]
    runtimes: CompareRuntimes

    def find(self, registry: Registry) -> str | None:
        """The version that holds the model, whole."""
        version = registry.find(self.name, self.model.checksum)
        return version if version and registry.is_whole(f"{self.name}/{version}") else None

    def build(self, registry: Registry, parent: Run, context: Context) -> tuple[str, bool]:
        """The version, and whether anything had to be stored."""
        with parent.child("register", self.model.checksum, stage="register") as run:
            version, ran = self.find(registry), False
            if version is None:
                f1 = self.runtimes.measure(context)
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
