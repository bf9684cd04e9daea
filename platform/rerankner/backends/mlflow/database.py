"""The SQLite store that a local workspace keeps for MLflow."""

import inspect
import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from rerankner._errors import InputError
from rerankner._files import replacing, write_whole
from rerankner.backends.failures import DAMAGED_DATABASE, damaged_database
from rerankner.backends.process_state import environment, signals_held
from rerankner.backends.workspace.folders import Workspace

DATABASE = "mlflow/mlflow.db"

# MLflow would announce the choice of `_open` to every program that opens a workspace.
logging.getLogger("mlflow.store.db.utils").addFilter(lambda record: "NullPool" not in record.getMessage())

_ADDRESSES = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


class _Client(MlflowClient):
    """A query that Ctrl-C cuts short keeps its lock, and the runs could then not be marked as killed."""

    def __getattribute__(self, name: str) -> Any:
        found = super().__getattribute__(name)
        return signals_held()(found) if inspect.ismethod(found) else found


def uri_of(database: Path) -> str:
    return f"sqlite:///{quote(database.as_posix())}"


def open_database(workspace: Workspace, database: Path, artifacts: str) -> tuple[MlflowClient, str]:
    """A client, and where the database takes the artifacts to be. One that cannot be written to is read as it is."""
    marker = database.with_name("artifacts.uri")
    needed = (database, database.parent, database.parents[1] / "locks" / "mlflow", database.parents[1] / "locks")
    if database.exists() and not all(os.access(path, os.W_OK) for path in needed if path.exists()):
        return _open(database), _read(marker) or artifacts
    with workspace.lock("mlflow"):  # two processes that create or upgrade the tables at once crash
        if not database.exists():
            _create(database)
        client = _open(database)
        if (before := _read(marker)) != artifacts:
            if before:
                _follow_move(database, before, artifacts)
            write_whole(marker, artifacts.encode())
    return client, artifacts


def _open(database: Path) -> MlflowClient:
    _check(database)
    try:
        # A pool would go on writing to a file that has been deleted, or replaced by another of the same name.
        with environment(MLFLOW_SQLALCHEMYSTORE_POOLCLASS="NullPool"):
            client = _Client(uri_of(database))
            client.search_registered_models(max_results=1)  # the registry connects when it is first used
        return client
    except MlflowException as error:
        if "database schema" not in str(error):
            raise
        raise InputError(
            f"{database} was last opened by another version of MLflow, and {mlflow.__version__} cannot read it. If "
            f"that was a later one, upgrade MLflow. Otherwise run `mlflow db upgrade {uri_of(database)}`."
        ) from None


def _follow_move(database: Path, before: str, now: str) -> None:
    """MLflow stores absolute addresses, and has no call to change them when a workspace is moved or copied."""
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, column in _ADDRESSES:
            connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (before, now))


def _read(marker: Path) -> str:
    return marker.read_text(encoding="utf-8") if marker.exists() else ""


def _create(database: Path) -> None:
    """Under another name, since MLflow cannot open a database whose tables it was stopped from finishing."""
    database.parent.mkdir(exist_ok=True)
    with replacing(database) as draft:
        draft.touch()  # SQLite would keep the group from writing, whatever the umask
        MlflowClient(uri_of(draft)).search_registered_models(max_results=1)


def _check(database: Path) -> None:
    """MLflow would try a broken file again for minutes, and take an empty one for a new store."""
    database.open("rb").close()  # SQLite would not say why it cannot
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            [(page,)] = connection.execute("PRAGMA page_size")
            [(tables,)] = connection.execute("SELECT count(*) FROM sqlite_master")
    except sqlite3.DatabaseError as error:
        if not DAMAGED_DATABASE.search(str(error)):
            raise
        raise damaged_database(database) from None
    if not tables or database.stat().st_size % page:  # SQLite reads a last page that is cut short as zeros
        raise damaged_database(database)
