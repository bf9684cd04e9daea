"""Copies a model out of the registry."""

import shutil
from pathlib import Path

from rerankner._errors import InputError
from rerankner._files import replacing
from rerankner.inference.model import Location, model_folder, try_folder


def export(model: Location, folder: Path, workspace: Location | None) -> str:
    """Returns the model's exact name. The folder appears whole, or not at all."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in the way. Give a new or empty folder.")
    with model_folder(model, workspace) as (name, source):
        try_folder(source)
        try:
            folder.absolute().parent.mkdir(parents=True, exist_ok=True)
            with replacing(folder.resolve()) as draft:
                shutil.copytree(source, draft)
        except OSError as error:
            raise InputError(f"Cannot write {folder}: {error.strerror or error}.") from None
    return name
