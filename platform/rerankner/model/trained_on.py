"""What a model was trained on. The record is in the workspace, since a model folder holds nothing of the text."""

from importlib.util import find_spec

from rerankner._files import user_path
from rerankner.backends.workspace.folders import Workspace
from rerankner.model.loading import Location, Model, is_folder


def seen_by(model: Model, workspace: Location | None) -> set[str] | None:
    """`trained_on`, in the workspace that it was loaded with, or else in this one."""
    reference, own = model._origin
    return trained_on(reference, own or workspace)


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
    return registry.trained_on(version) if version else None
