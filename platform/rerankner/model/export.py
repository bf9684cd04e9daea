"""Copies a model out of the registry, with a record of what made it and no training text that is not listed."""

import json
import logging
from pathlib import Path
from typing import Any

from rerankner._errors import InputError, trying_to
from rerankner._files import copy_folder, replacing, user_path
from rerankner._package import __version__
from rerankner.corpus.terms import Terms
from rerankner.facts.concepts.index import Names
from rerankner.facts.policy import FactPolicy
from rerankner.model.folder import (
    CONCEPTS,
    LEARNED_NAMES,
    add_checksums,
    backbone_config,
    load_task,
    opened,
    save_terms,
    training_text_in,
)
from rerankner.model.loading import Location, is_folder, model_folder, try_folder, with_terms
from rerankner.model.runtimes import save_portable
from rerankner.model.vocabulary import with_vocabulary

ABOUT = "about.json"

_log = logging.getLogger(__name__)


def export(
    model: Location,
    folder: Path,
    workspace: Location | None,
    *,
    portable: bool = False,
    with_training_text: bool = False,
    terms: Terms | None = None,
    names: Names | None = None,
) -> str:
    """Returns the model's exact name. The folder appears whole, or not at all, with any terms or names given."""
    if (folder := user_path(folder)).exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in the way. Give a new or empty folder.")
    with (
        model_folder(model, workspace, "int8" if portable else None) as (name, original),
        with_vocabulary(original, names) as source,
    ):
        about = _about(source, None if is_folder(model) else name, workspace, terms)
        if (hidden := [part for part in about["training_text"] if part != LEARNED_NAMES]) and not with_training_text:
            raise InputError(
                f"{name} has {' and '.join(hidden)}, from which words of its training data, such as "
                "people's names, can be recovered. If all who get the export may read that data, add "
                "--with-training-text. Otherwise train the model again, with no lexicon and a pretrained backbone."
            )
        if not portable:
            try_folder(source)
        with trying_to(f"write {folder}"):
            folder.absolute().parent.mkdir(parents=True, exist_ok=True)
            with replacing(folder) as draft:
                (save_portable if portable else copy_folder)(source, draft)
                if terms is not None:
                    save_terms(terms, draft)
                (draft / ABOUT).write_text(json.dumps(about, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
                add_checksums(draft)
                if portable:
                    try_folder(draft)
    if LEARNED_NAMES in about["training_text"]:
        _log.warning("The export holds %s. Read them before you share it.", LEARNED_NAMES)
    return name


def _about(folder: Path, version: str | None, workspace: Location | None, terms: Terms | None) -> dict[str, Any]:
    with opened(folder) as description:
        about: dict[str, Any] = json.loads((folder / ABOUT).read_bytes()) if (folder / ABOUT).exists() else {}
        task = with_terms(load_task(description, folder), terms)
        about |= {
            "architecture": backbone_config(folder)["model_type"],
            "task": description.task["name"],
            "labels": [*task.labels],
            "outputs": ["concepts"] * (folder / CONCEPTS).exists() + [*FactPolicy().outputs(task.facts)],
            "terms": len(task.terms or ()),
            "training_text": training_text_in(folder),
            "exported_with": __version__,
        }
    if version:
        from rerankner.backends.mlflow.registry import Registry  # a folder has no need of MLflow

        return Registry.existing(workspace).origin(version) | about
    return about
