"""What a stage is."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from rerankner.backends.workspace.folders import Inputs, Stored, Summary
from rerankner.training.workers import Context

if TYPE_CHECKING:  # workers import the stages, and would pay seconds for MLflow
    from rerankner.backends.mlflow.run import Run


class Stage(Inputs[Summary], ABC):
    @property
    def listed_as(self) -> str:
        """Among a job's stages."""
        return self.kind

    @abstractmethod
    def build(self, context: Context, run: "Run") -> Stored[Summary]:
        """Fills its folder, going on from whatever is in it."""

    @abstractmethod
    def record(self, stored: Stored[Summary], run: "Run") -> str:
        """Logs a result, new or cached. Returns a line about it for the user."""
