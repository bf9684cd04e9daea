"""MLflow runs. Every call can be repeated, so a resumed or cached job finds its runs and adds no others."""

import os
import socket
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import psutil
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag
from mlflow.entities import Run as StoredRun
from mlflow.exceptions import MlflowException

from rerankner._errors import InputError
from rerankner.backends.store import Workspace, fingerprint

_DATABASE = "mlflow/mlflow.db"
_KEY, _OWNER = "rerankner.key", "rerankner.owner"


class Tracker:
    """The store at `MLFLOW_TRACKING_URI`, or else SQLite in the workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        database = workspace.root / _DATABASE
        self.artifacts = database.with_name("artifacts")
        if uri := os.environ.get("MLFLOW_TRACKING_URI"):
            self.uri, self.client = uri, MlflowClient(uri)
            return
        self.uri = f"sqlite:///{quote(database.as_posix())}"
        with workspace.lock("mlflow"):  # two processes that create the tables at once crash
            database.parent.mkdir(exist_ok=True)
            self.client = MlflowClient(self.uri)
            self.client.search_registered_models(max_results=1)
            _follow_move(database, self.artifacts)

    @staticmethod
    def exists(workspace: Workspace) -> bool:
        return bool(os.environ.get("MLFLOW_TRACKING_URI")) or (workspace.root / _DATABASE).exists()

    @classmethod
    def existing(cls, workspace: Workspace) -> "Tracker":
        """For commands that only read, so that a mistyped workspace is not created."""
        if not cls.exists(workspace):
            raise InputError(
                f"No job has run in the workspace {workspace.root}. Run one, or name another with --workspace."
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
                self._end_abandoned(experiment_id)
            with Run(self.client, experiment_id, name, key, tags) as run:
                yield run

    def _experiment(self, name: str) -> str:
        try:
            found = self.client.get_experiment_by_name(name)
        except MlflowException as error:
            raise InputError(f"Cannot use the MLflow store at MLFLOW_TRACKING_URI: {error.message}") from None
        if found is None:
            # Left to itself, MLflow would put artifacts in ./mlruns.
            location = None if self.is_server else self.artifacts.as_uri()
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return str(self.client.create_experiment(name, location, kind))
        if found.lifecycle_stage != "active":
            raise InputError(
                f"The MLflow experiment {name!r} has been deleted. Restore it, or set data.name to another."
            )
        return str(found.experiment_id)

    def _end_abandoned(self, experiment_id: str) -> None:
        """A process that is killed outright leaves its runs running."""
        for run in self.client.search_runs([experiment_id], "attributes.status = 'RUNNING'", max_results=10_000):
            host, _, process = run.data.tags.get(_OWNER, "").partition(" ")
            if host == socket.gethostname() and process != _process(int(process.split()[0])):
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
        self._parent = parent
        self._client, self._experiment_id, self._tags = client, experiment_id, dict(tags)
        self._children: list[Run] = []
        owner = f"{socket.gethostname()} {_process(os.getpid())}"
        found = client.search_runs([experiment_id], f"tags.`{_KEY}` = '{key}'", max_results=1)
        run: StoredRun = (
            found[0]
            if found
            else client.create_run(experiment_id, tags={**tags, _KEY: key, _OWNER: owner}, run_name=name)
        )
        self.id: str = run.info.run_id
        self.artifact_uri: str = run.info.artifact_uri
        self._metrics: dict[str, float] = dict(run.data.metrics)
        self._params: set[str] = set(run.data.params)
        self._open = run.info.status != "FINISHED"
        if found and self._open:
            client.update_run(self.id, "RUNNING")
            client.set_tag(self.id, _OWNER, owner)

    def child(self, name: str, key: str, **tags: str) -> "Run":
        all_tags = {**self._tags, **tags, "mlflow.parentRunId": self.id}
        self._children.append(
            Run(self._client, self._experiment_id, name, fingerprint([self.id, name, key]), all_tags, self)
        )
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

    def log_text(self, name: str, text: str) -> None:
        if self._open:
            self._client.log_text(self.id, text, name)

    def log_file(self, path: Path) -> None:
        if self._open:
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
        self.end("FINISHED" if error is None else "FAILED" if isinstance(error, Exception) else "KILLED")

    def _log(self, metrics: Mapping[str, float], step: int) -> None:
        if metrics:
            now = int(time.time() * 1000)
            self._client.log_batch(self.id, [Metric(name, value, now, step) for name, value in metrics.items()])
            self._metrics.update(metrics)


def _process(pid: int) -> str | None:
    """Tells a living process from a later one that was given the same id."""
    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else f"{pid} {process.create_time():.0f}"
    except psutil.NoSuchProcess:
        return None


def _follow_move(database: Path, artifacts: Path) -> None:
    """MLflow stores absolute addresses, and has no call to change them when a workspace is moved or copied."""
    marker, here = database.with_name("artifacts.uri"), artifacts.as_uri()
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
