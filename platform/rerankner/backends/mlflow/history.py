"""Finished jobs, read back from MLflow."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from rerankner.backends.mlflow.run import KEY, PARENT
from rerankner.backends.mlflow.tracking import Tracker, pages


@dataclass(frozen=True)
class Recorded:
    id: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: dict[str, float]
    children: list["Recorded"]

    def of_stage(self, stage: str) -> list["Recorded"]:
        return [child for child in self.children if child.tags["stage"] == stage]


def finished_jobs(tracker: Tracker) -> list[Recorded]:
    """The latest first."""
    experiments = [each.experiment_id for each in tracker.experiments()]
    ours = f"tags.`{KEY}` != '' and attributes.status = 'FINISHED'"
    by_parent: dict[str | None, list[Recorded]] = defaultdict(list)
    for run in pages(partial(tracker.client.search_runs, experiments, ours, order_by=["attributes.end_time DESC"])):
        id, data = run.info.run_id, run.data
        by_parent[data.tags.get(PARENT)].append(Recorded(id, data.tags, data.params, data.metrics, by_parent[id]))
    return [run for run in by_parent[None] if run.tags.get("stage") == "job"]
