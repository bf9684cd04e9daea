"""Settles which model a job's `model.start_from` means, and what that model has seen."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from rerankner._errors import InputError
from rerankner.backends.mlflow.registry import CHAMPION, PARENT, Registry, model_checksum
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job import Job
from rerankner.corpus.seen_text import was_seen
from rerankner.model.folder import BACKBONE, backbone_config, opened
from rerankner.model.loading import is_folder, model_folder
from rerankner.model.trained_on import trained_on
from rerankner.network.modules.backbone import Backbone, cut
from rerankner.pipeline.gathering import Gathered
from rerankner.pipeline.splits import Splits
from rerankner.training.parent import Parent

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
            checksum, config = model_checksum(folder), backbone_config(folder)
            backbone = cut(
                Backbone(reference, checksum, config["model_type"]), job.layers, folder.absolute() / BACKBONE
            )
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
    return WarmStart(Parent(reference, checksum, open_model), backbone, seen or set())


def without_seen(
    job: Job, data: Gathered, splits: Splits, start: WarmStart, split_up: Callable[[Gathered], Splits]
) -> tuple[Gathered, Splits]:
    """Leaves out of dev and test what the parent was trained on, which would flatter the scores and the confidence."""
    documents, reasons, parent = dict(data.documents), [], start.parent.reference
    for split in [split for split in ("dev", "test") if split in documents and start.seen_text]:
        new = [d for d in documents[split] if not was_seen(d, start.seen_text) or was_seen(d, splits.seen_text)]
        if not any(document.mentions for document in new):
            raise InputError(f"model.start_from: {parent} was trained on the {split} split. Give another data.{split}.")
        if count := len(documents[split]) - len(new):
            reasons.append(f"{parent} was trained on {count} of the {split} documents, which are left out")
            _log.warning("%s: %s.", job.name, reasons[-1])
        documents[split] = new
    if reasons:
        data = replace(data, documents=documents, not_comparable=data.not_comparable + reasons)
        splits = replace(split_up(data), warnings=splits.warnings)
    return data, replace(splits, seen_text=splits.seen_text | start.seen_text)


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
    return tags.get(PARENT) if tags.get("data.train") == splits.checksums.get("train", "") else champion
