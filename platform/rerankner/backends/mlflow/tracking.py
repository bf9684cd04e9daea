"""The MLflow store of a workspace, and the jobs in it."""

import os
import socket
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Experiment, ViewType
from mlflow.exceptions import MlflowException

from rerankner._checksums import fingerprint
from rerankner._errors import InputError
from rerankner.backends.failures import check_listening, redacted
from rerankner.backends.mlflow.database import DATABASE, open_database, uri_of
from rerankner.backends.mlflow.run import JOB, KEY, PARENT, WORKSPACE, Run, fetched
from rerankner.backends.mlflow.views import views
from rerankner.backends.process_state import environment
from rerankner.backends.workspace.folders import Workspace

_ARTIFACTS = "mlflow/artifacts"


@dataclass(frozen=True)
class TrackedJob:
    model: str | None
    is_finished: bool
    is_running: bool
    folders: set[tuple[str, str]]  # the kind and key of each that its stages and trials use


@dataclass(frozen=True)
class Recorded:
    id: str
    tags: dict[str, str]
    params: dict[str, str]
    metrics: dict[str, float]
    children: list["Recorded"]

    def of_stage(self, stage: str) -> list["Recorded"]:
        return [child for child in self.children if child.tags["stage"] == stage]


class Tracker:
    """The store at `MLFLOW_TRACKING_URI`, or else SQLite in the workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, root = workspace, workspace.root
        self.artifacts = self._logged_artifacts = (
            (root / _ARTIFACTS).as_uri() if root else f"{workspace.location}/{_ARTIFACTS}"
        )
        if uri := os.environ.get("MLFLOW_TRACKING_URI"):
            self.uri, self.client = uri, _connect(uri)
            self._owner = fingerprint([workspace.location, root and socket.gethostname()])
            return
        if root is None:
            raise InputError(f"The workspace {workspace.location} is on S3, and needs MLFLOW_TRACKING_URI to be set.")
        self.client, self._logged_artifacts = open_database(workspace, root / DATABASE, self.artifacts)
        self.uri, self._owner = uri_of(root / DATABASE), "own"

    @staticmethod
    def exists(workspace: Workspace) -> bool:
        root = workspace.root
        return bool(os.environ.get("MLFLOW_TRACKING_URI")) or root is None or (root / DATABASE).exists()

    @classmethod
    def existing(cls, workspace: Workspace) -> "Tracker":
        """For commands that only read, so that a mistyped workspace is not created."""
        if not cls.exists(workspace):
            raise InputError(
                f"No job has run in the workspace {workspace.location}. Run one, or name another with --workspace."
            )
        return cls(workspace)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http:", "https:", "databricks"))

    @contextmanager
    def job(self, experiment: str, name: str, key: str, tags: Mapping[str, str]) -> Iterator[Run]:
        """The parent run with this key. Its children take its tags, and a name that is taken gets a number."""
        with self.workspace.lock(f"job-{key}"):
            with self.workspace.lock("mlflow"):
                experiment_id = self._experiment(experiment)
                self._end_abandoned([experiment_id], but=key)
                name = self._free_name(name, tags.get("stage"))
                run = Run(self.client, experiment_id, name, key, {**tags, WORKSPACE: self._owner, JOB: key})
            with run:
                yield run

    def experiments(self) -> list[Experiment]:
        return pages(self.client.search_experiments)

    def runs(self, condition: str, **options: Any) -> list[Any]:
        """In all the experiments."""
        experiments = [each.experiment_id for each in self.experiments()]
        return pages(partial(self.client.search_runs, experiments, condition, **options))

    def save_views(self, names: Sequence[str], calibration: Iterable[str], base: Iterable[str] = ()) -> None:
        """Gives these experiments the same views, which from now on show these searched settings too."""
        with self.workspace.lock("mlflow"):
            experiments = [each for each in self.experiments() if each.name in names]
            for tag, view in views(experiments, calibration, base).items():
                for each in experiments:
                    if each.tags.get(tag) != view:
                        self.client.set_experiment_tag(each.experiment_id, tag, view)

    def current_address(self, logged: str) -> str:
        """A workspace that has been moved, and cannot be written to, still has its old addresses."""
        return logged.replace(self._logged_artifacts, self.artifacts, 1)

    def read_artifact(self, run_id: str, name: str) -> bytes | None:
        address = self.current_address(f"{self.client.get_run(run_id).info.artifact_uri}/{name}")
        with fetched(address, self.uri) as path:
            return path.read_bytes() if path.is_file() else None

    def jobs(self) -> list[TrackedJob]:
        """All that this store knows of, since one workspace may have gone by several names."""
        self._end_abandoned([each.experiment_id for each in self.experiments()], but=None)
        runs = self.runs(f"tags.`{KEY}` != ''")
        folders = defaultdict(set)
        for tags in (run.data.tags for run in runs if "fingerprint" in run.data.tags):
            folders[tags[PARENT]].add((tags["stage"], tags["fingerprint"]))
        return [
            TrackedJob(run.data.tags.get("model"), status == "FINISHED", status == "RUNNING", folders[run.info.run_id])
            for run, status in ((run, run.info.status) for run in runs if run.info.run_id in folders)
        ]

    def _experiment(self, name: str) -> str:
        found = self.client.get_experiment_by_name(name)
        if found is None:
            # Left to itself, MLflow would put artifacts in ./mlruns.
            location = None if self.is_server else self.artifacts
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return str(self.client.create_experiment(name, location, tags))
        if found.lifecycle_stage != "active":
            raise InputError(
                f"The MLflow experiment {name!r} has been deleted. Restore it, or set data.name to another."
            )
        return str(found.experiment_id)

    def _free_name(self, name: str, stage: str | None) -> str:
        """In all the experiments, since one view shows them together. The stage leaves the many children out."""
        alike = f"attributes.run_name LIKE '{name}%'" + (f" and tags.stage = '{stage}'" if stage else "")
        taken = {run.info.run_name for run in self.runs(alike, run_view_type=ViewType.ALL)}
        return next(free for number in count(1) if (free := f"{name} ({number})" if number > 1 else name) not in taken)

    def _end_abandoned(self, experiments: list[str], but: str | None) -> None:
        """A process that is killed leaves its runs running, and its job's lock free. `but` is a job that we hold."""
        running = f"attributes.status = 'RUNNING' and tags.`{WORKSPACE}` = '{self._owner}'"
        for run in pages(partial(self.client.search_runs, experiments, running)):
            job = run.data.tags[JOB]
            with nullcontext(True) if job == but else self.workspace.try_lock(f"job-{job}") as is_abandoned:
                if is_abandoned and self.client.get_run(run.info.run_id).info.status == "RUNNING":
                    self.client.set_terminated(run.info.run_id, "KILLED")


def finished_jobs(tracker: Tracker) -> list[Recorded]:
    """The latest first."""
    ours = f"tags.`{KEY}` != '' and attributes.status = 'FINISHED'"
    by_parent: dict[str | None, list[Recorded]] = defaultdict(list)
    for run in tracker.runs(ours, order_by=["attributes.end_time DESC"]):
        id, data = run.info.run_id, run.data
        by_parent[data.tags.get(PARENT)].append(Recorded(id, data.tags, data.params, data.metrics, by_parent[id]))
    return [run for run in by_parent[None] if run.tags.get("stage") == "job"]


def pages(search: Callable[..., Any]) -> list[Any]:
    found = list(page := search(max_results=1000))
    while page.token:
        found += (page := search(max_results=1000, page_token=page.token))
    return found


def _connect(uri: str) -> MlflowClient:
    check_listening(uri, "MLflow", "Check MLFLOW_TRACKING_URI.")
    try:
        with environment(MLFLOW_HTTP_REQUEST_MAX_RETRIES="1", MLFLOW_HTTP_REQUEST_TIMEOUT="10"):
            client = MlflowClient(uri)
            client.search_registered_models(max_results=1)
    except (MlflowException, ImportError) as error:
        raise InputError(f"Cannot use the MLflow store at MLFLOW_TRACKING_URI: {redacted(error)[:500]}") from None
    return client
