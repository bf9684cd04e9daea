"""The presets: a network, a backbone, and the recipe that trains them."""

from dataclasses import dataclass, replace
from typing import Annotated

from rerankner._settings import IGNORED


@dataclass(frozen=True, kw_only=True)
class Recipe:
    epochs: int
    patience: int
    batch_size: int
    learning_rate: float
    head_learning_rate: float  # for the weights that did not come with the backbone
    warmup: float
    weight_decay: float
    clip: float
    micro_batches: int = 1  # of a step, on all workers together
    checkpointing: Annotated[bool, IGNORED] = False


@dataclass(frozen=True)
class Preset:
    network: str
    backbone: str
    recipe: Recipe


_COMPACT = Recipe(
    epochs=10,
    patience=3,
    batch_size=32,
    learning_rate=2e-4,
    head_learning_rate=1e-3,
    warmup=0.06,
    weight_decay=0.01,
    clip=1.0,
)
_PAPER = Recipe(
    epochs=30,
    patience=5,
    batch_size=16,
    learning_rate=2e-5,
    head_learning_rate=2e-5,
    warmup=0.01,
    weight_decay=0.01,
    clip=5.0,
)
PRESETS = {
    "compact": Preset("small", "sentence-transformers/all-MiniLM-L6-v2", _COMPACT),
    "base": Preset(
        "small",
        "FacebookAI/roberta-base",
        replace(_COMPACT, batch_size=16, learning_rate=3e-5, head_learning_rate=5e-4),
    ),
    "paper": Preset("bart", "facebook/bart-large", _PAPER),
}
