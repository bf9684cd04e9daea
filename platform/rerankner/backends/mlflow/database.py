"""The SQLite store that a local workspace keeps for MLflow."""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from mlflow import MlflowClient

from rerankner._files import replacing


def create(database: Path) -> None:
    """Under another name, since MLflow cannot open a database whose tables it was stopped from finishing."""
    database.parent.mkdir(exist_ok=True)
    with replacing(database) as draft:
        MlflowClient(f"sqlite:///{quote(draft.as_posix())}").search_registered_models(max_results=1)


def follow_move(database: Path, here: str) -> None:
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
