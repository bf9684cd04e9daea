"""Where training and every other stage runs, and how it reports from there."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from rerankner._progress import Progress
from rerankner.backends.ray.cluster import Cluster
from rerankner.backends.workspace.folders import Draft, Inputs, Stored, Summary, Workspace

Report = Callable[[Any], None]


@dataclass(frozen=True)
class Context:
    """Where the work is done and kept. It holds no setting, since none of it may change a result."""

    workspace: Workspace
    cluster: Cluster
    progress: Progress

    def build_on_worker(
        self, inputs: Inputs[Summary], make: Callable[[Report, Draft], Summary], on_report: Report
    ) -> Stored[Summary]:
        """`make` may run on another machine, so it must not hold this context."""
        folder = inputs.folder(self.workspace)
        return self.cluster.call(lambda report: folder.build(partial(make, report)), on_report)


def counter(report: Report) -> Callable[[int], None]:
    """A function that reports the sum of what it has been given, since only the latest report is sure to be heard."""
    done = 0

    def advance(amount: int) -> None:
        nonlocal done
        report(done := done + amount)

    return advance
