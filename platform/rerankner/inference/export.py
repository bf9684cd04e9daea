"""Copies a model out of the registry."""

from pathlib import Path

from rerankner._errors import InputError, trying_to
from rerankner._files import copy_folder, replacing, user_path
from rerankner.inference.model import Location, model_folder, try_folder
from rerankner.tasks.folder import add_checksums
from rerankner.tasks.runtimes import save_portable


def export(model: Location, folder: Path, workspace: Location | None, *, portable: bool = False) -> str:
    """Returns the model's exact name. The folder appears whole, or not at all."""
    if (folder := user_path(folder)).exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in the way. Give a new or empty folder.")
    with model_folder(model, workspace, "int8" if portable else None) as (name, source):
        if not portable:
            try_folder(source)
        with trying_to(f"write {folder}"):
            folder.absolute().parent.mkdir(parents=True, exist_ok=True)
            with replacing(folder) as draft:
                if portable:
                    save_portable(source, draft)
                    try_folder(draft)
                else:
                    copy_folder(source, draft)
                    add_checksums(draft)  # an older model has none
    return name
