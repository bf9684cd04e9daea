"""One MLflow run, and its files.

Every call can be repeated, so a resumed or cached job finds its runs and adds no others. Files go by their address:
MLflow's client goes by a run's id and remembers the address, and so would take a copied workspace for the original.
"""

import json
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag
from mlflow.entities import Run as StoredRun
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.file_utils import local_file_uri_to_path

from rerankner._checksums import checksum_of, fingerprint
from rerankner.backends.failures import failed_service
from rerankner.backends.workspace.folders import LostFilesError, Part
from rerankner.backends.workspace.storage import keep_from_others

KEY, JOB, WORKSPACE, PARENT = "rerankner.key", "rerankner.job", "rerankner.workspace", "mlflow.parentRunId"
TABLES = "mlflow.loggedArtifacts"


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
        found = client.search_runs([experiment_id], f"tags.`{KEY}` = '{key}'", max_results=1)
        run: StoredRun = found[0] if found else client.create_run(experiment_id, tags={**tags, KEY: key}, run_name=name)
        self.id: str = run.info.run_id
        self._name: str = run.info.run_name
        self.artifact_uri: str = run.info.artifact_uri
        self._metrics: dict[str, float] = dict(run.data.metrics)
        self._params: set[str] = set(run.data.params)
        self._has_table = TABLES in run.data.tags
        self._open = run.info.status != "FINISHED"
        if found and self._open:
            client.update_run(self.id, "RUNNING")
            client.set_tag(self.id, WORKSPACE, tags[WORKSPACE])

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
            self._store(name, text, holds_text=False)

    def log_table(self, name: str, rows: Callable[[], Sequence[Mapping[str, object]]]) -> None:
        """Of the corpus's text. MLflow's own `log_table` would add the rows again at a second try."""
        if not self._has_table and (table := rows()):
            content = {"columns": [*table[0]], "data": [[*row.values()] for row in table]}
            self._store(name, json.dumps(content), holds_text=True)
            self.set_tags(**{TABLES: json.dumps([{"path": name, "type": "table"}])})

    def log_file(self, file: Part) -> None:
        """A finished run gets it again if its copy is damaged, though that is not worth making a stage again for."""
        if not self._open:
            with fetched(f"{self.artifact_uri}/{file.name}", self._client.tracking_uri) as copy:
                if copy.is_file() and checksum_of(copy) == file.checksums[file.name]:
                    return
        with nullcontext() if self._open else suppress(LostFilesError), file.open() as path:
            store(path, self.artifact_uri, self._client.tracking_uri)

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

    def _store(self, name: str, text: str, holds_text: bool) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            (path := Path(scratch) / name).write_text(text, encoding="utf-8")
            store(path, self.artifact_uri, self._client.tracking_uri, holds_text=holds_text)

    def _log(self, metrics: Mapping[str, float], step: int) -> None:
        if metrics:
            now = int(time.time() * 1000)
            self._client.log_batch(self.id, [Metric(name, value, now, step) for name, value in metrics.items()])
            self._metrics.update(metrics)


@contextmanager
def fetched(address: str, tracking_uri: str) -> Iterator[Path]:
    """A file or a folder, on this machine. If there is nothing at the address, there is nothing at the path."""
    if address.startswith("file:"):
        yield Path(local_file_uri_to_path(address))
        return
    parent, _, name = address.rpartition("/")
    there = get_artifact_repository(parent, tracking_uri=tracking_uri)
    with tempfile.TemporaryDirectory() as scratch:
        if name in [file.path for file in there.list_artifacts("")]:
            there.download_artifacts(name, scratch)
        yield Path(scratch) / name


def store(path: Path, folder: str, tracking_uri: str, *, holds_text: bool = False) -> None:
    """A file, or the content of a folder. A copy on a disk gets the permissions of its original."""
    for each in (path, *path.rglob("*")) if holds_text else ():
        keep_from_others(each)
    there = get_artifact_repository(folder, tracking_uri=tracking_uri)
    if path.is_dir():
        there.log_artifacts(str(path))
    else:
        there.log_artifact(str(path))
