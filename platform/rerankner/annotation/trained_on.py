"""The record of what a model was trained on. It lies in MLflow, since a model folder holds nothing of the text."""

from importlib.util import find_spec

from rerankner._files import user_path
from rerankner.backends.workspace.folders import Workspace
from rerankner.inference.model import Location, is_folder
from rerankner.stages.data import seen_text


def trained_on(model: Location, workspace: Location | None) -> set[str] | None:
    """Digests for `seen_text.was_seen`, if there is a record. A folder has that of the version it was exported from."""
    if not find_spec("mlflow"):
        return None
    from rerankner.backends.mlflow.registry import Registry
    from rerankner.backends.mlflow.tracking import Tracker

    if not Tracker.exists(Workspace.at(workspace)):
        return None
    registry = Registry.existing(workspace)
    version = registry.source_of(user_path(model)) if is_folder(model) else str(model)
    listed = registry.text_beside(version, seen_text.FILE) if version else None
    return None if listed is None else set(listed.split())
