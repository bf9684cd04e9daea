"""The files that MLflow keeps with a run, by their address.

Its client goes by a run's id and remembers the address, and so would take a copied workspace for the original.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.file_utils import local_file_uri_to_path

from rerankner.backends.workspace.disk import keep_from_others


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
