"""What a stage is, and what it is given."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from rerankner._progress import Progress
from rerankner.backends.cluster import Cluster
from rerankner.backends.store import Folder, Stored, Workspace
from rerankner.model.backbone import Backbone
from rerankner.stages.settings import Job
from rerankner.stages.spaces import Space
from rerankner.stages.splits import Splits

if TYPE_CHECKING:  # workers import the stages, and would pay seconds for MLflow
    from rerankner.backends.tracking import Run


@dataclass(frozen=True)
class Context:
    """One job at one seed, checked, with the stages that are complete so far."""

    job: Job
    seed: int
    splits: Splits
    backbone: Backbone
    space: Space
    workspace: Workspace
    cluster: Cluster
    progress: Progress
    stored: dict[str, Stored] = field(default_factory=dict)


class Stage(Protocol):
    """Each stage is a module with these three functions."""

    def locate(self, context: Context) -> Folder:
        """Names everything that the result depends on."""

    def build(self, context: Context, folder: Path, run: "Run") -> dict[str, Any]:
        """Fills the folder, going on from whatever is in it, and returns a summary."""

    def record(self, context: Context, summary: dict[str, Any], run: "Run") -> str:
        """Logs a result, new or cached, from its summary alone. Returns a line about it for the user."""
