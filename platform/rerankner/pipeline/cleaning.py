"""Frees the space that no model in service needs. Manifests stay, so every finished job stays finished."""

from dataclasses import dataclass

from rerankner.backends.mlflow.registry import Registry
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Folder, Workspace


@dataclass(frozen=True)
class Cleaned:
    folders: list[str]
    bytes: int  # a file counts under each of its hard links


def clean(workspace: Workspace, *, unfinished: bool, dry_run: bool) -> Cleaned:
    """A folder that this MLflow store knows nothing of may be another's, and is left alone."""
    tracker = Tracker.existing(workspace)
    in_service = {f"{each.name}/{each.version}" for each in Registry(tracker).versions(None) if each.aliases}
    known, needed = set(), set()
    for job in tracker.jobs():
        known |= job.folders
        if job.model in in_service or job.is_running or not (job.is_finished or unfinished):
            needed |= job.folders
    leftovers = workspace.sweep(dry_run) | Registry(tracker).sweep(dry_run)
    folders, freed = [*leftovers], sum(leftovers.values())
    for folder in (Folder[object](workspace, kind, key) for kind, key in sorted(known - needed)):
        if (files := folder.removable()) and (dry_run or folder.empty()):
            folders.append(folder.name)
            freed += sum(files.values())
    return Cleaned(folders, freed)
