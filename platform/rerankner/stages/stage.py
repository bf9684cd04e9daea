"""What a stage is, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from rerankner._progress import Progress
from rerankner.backends.ray.cluster import Cluster
from rerankner.backends.workspace.folders import Draft, Folder, Stored, Workspace
from rerankner.config.job import Job
from rerankner.config.spaces import Space
from rerankner.model.backbone import Backbone
from rerankner.stages.data.splits import Splits

if TYPE_CHECKING:  # workers import the stages, and would pay seconds for MLflow
    from rerankner.backends.mlflow.run import Run

Report = Callable[[Any], None]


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

    def build_on_worker(
        self, folder: Folder, make: Callable[[Report, Draft], dict[str, Any]], on_report: Report
    ) -> Stored:
        """`make` may run on another machine, so it must not hold this context."""
        return self.cluster.call(lambda report: folder.build(partial(make, report)), on_report)


class Stage(Protocol):
    """Each stage is a module with these three functions."""

    def locate(self, context: Context) -> Folder:
        """Names everything that the result depends on."""

    def build(self, context: Context, folder: Folder, run: "Run") -> Stored:
        """Fills the folder, going on from whatever is in it."""

    def record(self, context: Context, summary: dict[str, Any], run: "Run") -> str:
        """Logs a result, new or cached, from its summary alone. Returns a line about it for the user."""


def counter(report: Report) -> Callable[[int], None]:
    """A function that reports the sum of what it has been given, since only the latest report is sure to be heard."""
    done = 0

    def advance(amount: int) -> None:
        nonlocal done
        report(done := done + amount)

    return advance
