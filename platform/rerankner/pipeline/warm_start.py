"""Settles which model a job's `model.start_from` means."""

from dataclasses import dataclass
from functools import partial

from rerankner._errors import InputError
from rerankner.backends.mlflow.registry import CHAMPION, PARENT, Registry, model_checksum
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job import Job
from rerankner.model.folder import BACKBONE, backbone_config, opened
from rerankner.model.loading import is_folder, model_folder
from rerankner.network.modules.backbone import Backbone, cut
from rerankner.pipeline.splits import Splits
from rerankner.training.parent import Parent


@dataclass(frozen=True)
class WarmStart:
    parent: Parent
    backbone: Backbone  # it stands for the parent, wherever a job's backbone is named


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
    return WarmStart(Parent(reference, checksum, open_model), backbone)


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
