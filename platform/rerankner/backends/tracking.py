"""MLflow runs. Every call can be repeated, so a resumed or cached job finds its runs and adds no others."""

import os
import socket
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag
from mlflow.entities import Run as StoredRun
from mlflow.exceptions import MlflowException

from rerankner._errors import InputError
from rerankner.backends.failures import failed_service, redacted
from rerankner.backends.runtime import check_listening, environment
from rerankner.backends.storage import replacing
from rerankner.backends.store import Workspace, fingerprint
from rerankner.backends.views import VIEWS

_DATABASE, _ARTIFACTS = "mlflow/mlflow.db", "mlflow/artifacts"
KEY, _JOB, _WORKSPACE, PARENT = "rerankner.key", "rerankner.job", "rerankner.workspace", "mlflow.parentRunId"


@dataclass(frozen=True)
class TrackedJob:
    model: str | None
    is_finished: bool
    is_running: bool
    folders: set[tuple[str, str]]  # the kind and key of each that its stages and trials use


class Tracker:
    """The store at `MLFLOW_TRACKING_URI`, or else SQLite in the workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, root = workspace, workspace.root
        self.artifacts = (root / _ARTIFACTS).as_uri() if root else f"{workspace.location}/{_ARTIFACTS}"
        if uri := os.environ.get("MLFLOW_TRACKING_URI"):
            self.uri, self.client = uri, _connect(uri)
            self._owner = fingerprint([workspace.location, root and socket.gethostname()])
            return
        if root is None:
            raise InputError(f"The workspace {workspace.location} is on S3, and needs MLFLOW_TRACKING_URI to be set.")
        database = root / _DATABASE
        self.uri, self._owner = f"sqlite:///{quote(database.as_posix())}", "own"
        with workspace.lock("mlflow"):  # two processes that create the tables at once crash
            if not database.exists():
                _create(database)
            self.client = MlflowClient(self.uri)
            _follow_move(database, self.artifacts)

    @staticmethod
    def exists(workspace: Workspace) -> bool:
        root = workspace.root
        return bool(os.environ.get("MLFLOW_TRACKING_URI")) or root is None or (root / _DATABASE).exists()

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
    def job(self, experiment: str, name: str, key: str, tags: Mapping[str, str]) -> Iterator["Run"]:
        """The parent run with this key. Its children take its tags."""
        with self.workspace.lock(f"job-{key}"):
            with self.workspace.lock("mlflow"):
                experiment_id = self._experiment(experiment)
                self._end_abandoned([experiment_id], but=key)
            with Run(self.client, experiment_id, name, key, {**tags, _WORKSPACE: self._owner, _JOB: key}) as run:
                yield run

    def jobs(self) -> list[TrackedJob]:
        """All that this store knows of, since one workspace may have gone by several names."""
        experiments = [each.experiment_id for each in pages(self.client.search_experiments)]
        self._end_abandoned(experiments, but=None)
        runs = pages(partial(self.client.search_runs, experiments, f"tags.`{KEY}` != ''"))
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
            tags = {"mlflow.experimentKind": "custom_model_development", **VIEWS}
            return str(self.client.create_experiment(name, location, tags))
        if found.lifecycle_stage != "active":
            raise InputError(
                f"The MLflow experiment {name!r} has been deleted. Restore it, or set data.name to another."
            )
        for tag in VIEWS.keys() - found.tags.keys():
            self.client.set_experiment_tag(found.experiment_id, tag, VIEWS[tag])
        return str(found.experiment_id)

    def _end_abandoned(self, experiments: list[str], but: str | None) -> None:
        """A process that is killed leaves its runs running, and its job's lock free. `but` is a job that we hold."""
        running = f"attributes.status = 'RUNNING' and tags.`{_WORKSPACE}` = '{self._owner}'"
        for run in pages(partial(self.client.search_runs, experiments, running)):
            job = run.data.tags[_JOB]
            with nullcontext(True) if job == but else self.workspace.try_lock(f"job-{job}") as is_abandoned:
                if is_abandoned and self.client.get_run(run.info.run_id).info.status == "RUNNING":
                    self.client.set_terminated(run.info.run_id, "KILLED")


class Run:
    """As a context manager, it ends as FINISHED, FAILED or KILLED, and ends the children it leaves open."""

    def __init__(
        self,
        client: MlflowClient,
        experiment_id: str,
        name: str,
        key: str,
        tags: Mapping[str, str],
        parent: "Run | None" = None,
    ) -> None:
        self._parent, self._name = parent, name
        self._client, self._experiment_id, self._tags = client, experiment_id, dict(tags)
        self._children: list[Run] = []
        found = client.search_runs([experiment_id], f"tags.`{KEY}` = '{key}'", max_results=1)
        run: StoredRun = found[0] if found else client.create_run(experiment_id, tags={**tags, KEY: key}, run_name=name)
        self.id: str = run.info.run_id
        self.artifact_uri: str = run.info.artifact_uri
        self._metrics: dict[str, float] = dict(run.data.metrics)
        self._params: set[str] = set(run.data.params)
        self._open = run.info.status != "FINISHED"
        if found and self._open:
            client.update_run(self.id, "RUNNING")
            client.set_tag(self.id, _WORKSPACE, tags[_WORKSPACE])

    def child(self, name: str, key: str, **tags: str) -> "Run":
        """It is called by this run's name too, since MLflow's plots and comparisons show no parents."""
        all_tags, key = {**self._tags, **tags, PARENT: self.id}, fingerprint([self.id, name, key])
        self._children.append(Run(self._client, self._experiment_id, f"{self._name}: {name}", key, all_tags, self))
        return self._children[-1]

    def sibling(self, name: str, key: str, **tags: str) -> "Run":
        """Trials sit beside the stages, so that one table of the parent's children compares every arm."""
        return (self._parent or self).child(name, key, **tags)

    def log_params(self, params: Mapping[str, object]) -> None:
        """A run's parameters cannot change, so a resumed run keeps the first spelling of a path."""
        if new := {name: str(value) for name, value in params.items() if name not in self._params}:
            self._client.log_batch(self.id, params=[Param(name, value) for name, value in new.items()])
            self._params.update(new)

    def set_tags(self, **tags: str) -> None:
        self._client.log_batch(self.id, tags=[RunTag(name, value) for name, value in tags.items()])

    def log_metrics(self, metrics: Mapping[str, float], prefix: str = "") -> None:
        named = {prefix + name: value for name, value in metrics.items()}
        self._log({name: value for name, value in named.items() if self._metrics.get(name) != value}, step=0)

    def log_epochs(self, history: Sequence[Mapping[str, float]]) -> None:
        """Curves get names of their own, because the run table shows a metric's last value and not its best."""
        for epoch in range(int(self._metrics.get("epochs", 0)), len(history)):
            curves = {f"epoch_{name}": value for name, value in history[epoch].items()}
            self._log({**curves, "epochs": epoch + 1}, step=epoch + 1)

    def log_curve(self, name: str, points: Sequence[float | None]) -> None:
        if name not in self._metrics:
            now = int(time.time() * 1000)
            known = [Metric(name, value, now, step) for step, value in enumerate(points, start=1) if value is not None]
            self._client.log_batch(self.id, known)

    def log_text(self, name: str, text: str) -> None:
        if self._open:
            self._client.log_text(self.id, text, name)

    def log_file(self, file: AbstractContextManager[Path]) -> None:
        if self._open:
            with file as path:
                self._client.log_artifact(self.id, str(path))

    def log_dataset(self, name: str, split: str, digest: str) -> None:
        """Its name and digest only: corpora are often licensed or clinical."""
        if self._open:
            dataset = Dataset(f"{name} {split}", digest, source_type="local", source='{"uri": ""}')
            self._client.log_inputs(self.id, [DatasetInput(dataset, [InputTag("mlflow.data.context", split)])])

    def end(self, status: str) -> None:
        for child in self._children:
            child.end("KILLED")
        if self._open:
            self._client.set_terminated(self.id, status)
            self._open = False

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # A server that has gone would hold up each run for a minute. The next start ends them.
        if failed_service(error) != "MLflow":
            self.end("FINISHED" if error is None else "FAILED" if isinstance(error, Exception) else "KILLED")

    def _log(self, metrics: Mapping[str, float], step: int) -> None:
        if metrics:
            now = int(time.time() * 1000)
            self._client.log_batch(self.id, [Metric(name, value, now, step) for name, value in metrics.items()])
            self._metrics.update(metrics)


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


def _create(database: Path) -> None:
    """Under another name, since MLflow cannot open a database whose tables it was stopped from finishing."""
    database.parent.mkdir(exist_ok=True)
    with replacing(database) as draft:
        MlflowClient(f"sqlite:///{quote(draft.as_posix())}").search_registered_models(max_results=1)


def _follow_move(database: Path, here: str) -> None:
    """MLflow stores absolute addresses, and has no call to change them when a workspace is moved or copied."""
    marker = database.with_name("artifacts.uri")
    before = marker.read_text(encoding="utf-8") if marker.exists() else None
    if before == here:
        return
    if before:
        with closing(sqlite3.connect(database)) as connection, connection:
            for table, column in (
                ("experiments", "artifact_location"),
                ("runs", "artifact_uri"),
                ("model_versions", "source"),
                ("model_versions", "storage_location"),
            ):
                connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (before, here))
    marker.write_text(here, encoding="utf-8")
