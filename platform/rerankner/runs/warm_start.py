"""Settles which model a job's `model.start_from` means, and what that model has seen."""

import json
import logging
from dataclasses import dataclass
from functools import partial

from rerankner._errors import InputError
from rerankner.annotation.trained_on import trained_on
from rerankner.backends.mlflow.registry import CHAMPION, PARENT, Registry, model_checksum
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job import Job
from rerankner.inference.model import is_folder, model_folder
from rerankner.model.networks.backbone import Backbone
from rerankner.stages.data.seen_text import was_seen
from rerankner.stages.data.splits import Splits
from rerankner.stages.training.parent import Parent
from rerankner.tasks.folder import BACKBONE, opened

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WarmStart:
    parent: Parent
    backbone: Backbone  # it stands for the parent, wherever a job's backbone is named
    seen_text: set[str]


def warm_start(job: Job, splits: Splits, workspace: Workspace) -> WarmStart | None:
    try:
        if (reference := _reference(job, splits, workspace)) is None:
            return None
        open_model = partial(model_folder, reference, workspace.location)
        with open_model() as (_, folder), opened(folder) as description:
            checksum, config = model_checksum(folder), json.loads((folder / BACKBONE / "config.json").read_bytes())
        if description.portable:
            raise InputError(f"{reference} is portable, and has only int8 weights. Name the model that it came from.")
        if description.network != job.network:
            presets = "paper" if description.network == "bart" else "compact or base"
            raise InputError(f"{reference} has the network of the {presets} preset. Set model.preset to match.")
    except InputError as error:
        raise InputError(f"model.start_from: {error}") from None

    if (seen := trained_on(reference, workspace.location)) is None:
        _log.warning(
            "%s: there is no record of what %s was trained on. Keep that text out of dev and test.", job.name, reference
        )
    for split, documents in (("dev", splits.dev), ("test", splits.test)) if seen else ():
        if count := sum(was_seen(each, seen or set()) and not was_seen(each, splits.seen_text) for each in documents):
            _log.warning(
                "%s: %s was trained on %d of the %s documents, which flatters the scores.",
                job.name,
                reference,
                count,
                split,
            )
    backbone = Backbone(reference, checksum, config["model_type"])
    return WarmStart(Parent(reference, checksum, open_model), backbone, seen or set())


def _reference(job: Job, splits: Splits, workspace: Workspace) -> str | None:
    """A job may start from its own champion. That must not make it train again each time it has been promoted."""
    given = str(job.model.start_from)
    if is_folder(given):
        return given
    if given not in (job.name, f"{job.name}@{CHAMPION}"):
        return Registry.existing(workspace.location).resolve(given)
    if not Tracker.exists(workspace) or not (
        champion := (registry := Registry(Tracker(workspace))).holder(job.name, CHAMPION)
    ):
        return None
    tags = registry.tags(champion)
    return tags.get(PARENT) if tags.get("data.train") == splits.checksums["train"] else champion
