"""What the trials of a search for the base may change besides their recipe: the backbone, and the examples."""

from collections.abc import Callable
from itertools import product
from typing import TYPE_CHECKING

from rerankner._errors import InputError
from rerankner.config.job import Job
from rerankner.config.spaces import Space
from rerankner.corpus.reading.source import Notes
from rerankner.stages.data.gathering import Gathered

if TYPE_CHECKING:  # these import torch
    from rerankner.model.networks.backbone import Backbone
    from rerankner.stages.data.splits import Splits

NAME_A_BACKBONE = ("model.preset", "model.backbone", "model.revision", "model.track")


class Variants:
    def __init__(
        self, job: Job, space: Space, data: Gathered, splits: "Splits", find: Callable[[Job], "Backbone"]
    ) -> None:
        """Checks every backbone that a trial could have."""
        self.space, self._data, self._splits = space, data, {job.model.context: splits}
        choices = {key: space.settings[key] for key in NAME_A_BACKBONE if key in space.settings}
        jobs = [job.with_settings(dict(zip(choices, each, strict=True))) for each in product(*choices.values())]
        self._backbones = {(each.backbone, each.model.revision): find(each) for each in jobs}

    def backbone(self, job: Job) -> "Backbone":
        return self._backbones[job.backbone, job.model.revision]

    def splits(self, job: Job) -> "Splits":
        """The last are kept, and no others, since an interval of `model.context` has hundreds."""
        from rerankner.stages.data.splits import make_splits

        if (splits := self._splits.get(job.model.context)) is None:
            splits = make_splits(job, self._data, Notes())
            self._splits = {job.model.context: splits}
        return splits


def checked_backbone(job: Job) -> "Backbone":
    from rerankner.model.networks.backbone import check_weights, find_backbone

    backbone = find_backbone(job.backbone, job.model.revision)
    if job.model.track == "open":
        check_weights(backbone)
    if job.network == "bart" and backbone.model_type != "bart":
        raise InputError(
            f"The paper preset needs a BART backbone, but {backbone.name!r} is {backbone.model_type}. "
            "The base preset takes any encoder."
        )
    return backbone
