"""The presets: a network, a backbone, and the recipe that trains them."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

from rerankner._settings import IGNORED

NOISY_SENTENCES, _NOISY_EPOCHS = 8000, 3  # to be seen in all the rounds, and the most that this may take
_LATER_RATE, _LATER_EPOCHS = 0.25, 0.4  # as shares of the base's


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
    min_steps: int = 0  # an epoch of few examples is several passes, so as to reach them
    passes: int = 1  # over the examples, in each epoch
    micro_batches: int = 1  # of a step, on all workers together
    checkpointing: Annotated[bool, IGNORED] = False

    def passes_over(self, examples: int) -> int:
        """In each epoch."""
        return self.passes * max(1, math.ceil(self.min_steps / (self.epochs * math.ceil(examples / self.batch_size))))

    def for_noisy(self, examples: int, rounds: int = 1) -> "Recipe":
        """Labels from a teacher or a vocabulary have mistakes, which more epochs would learn by heart."""
        epochs = max(1, round(NOISY_SENTENCES / rounds / examples))
        return replace(self, epochs=min(epochs, _NOISY_EPOCHS, self.epochs))

    def after_noisy(self) -> "Recipe":
        """For the annotations, by a model that has little left to learn."""
        return replace(
            self,
            epochs=max(1, round(_LATER_EPOCHS * self.epochs)),
            min_steps=round(_LATER_EPOCHS * self.min_steps),
            learning_rate=_LATER_RATE * self.learning_rate,
            head_learning_rate=_LATER_RATE * self.head_learning_rate,
        )


@dataclass(frozen=True)
class Preset:
    network: str
    backbone: str
    recipe: Recipe
    layers: int | None = None  # of the backbone's, that are kept


_COMPACT = Recipe(
    epochs=10,
    patience=3,
    batch_size=32,
    learning_rate=2e-4,
    head_learning_rate=1e-3,
    warmup=0.06,
    weight_decay=0.01,
    clip=1.0,
    min_steps=100,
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
_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
PRESETS = {
    "fast": Preset("small", _MINILM, replace(_COMPACT, learning_rate=3e-4), layers=3),
    "compact": Preset("small", _MINILM, _COMPACT),
    "base": Preset(
        "small",
        "FacebookAI/roberta-base",
        replace(_COMPACT, batch_size=16, learning_rate=3e-5, head_learning_rate=5e-4),
    ),
    "paper": Preset("bart", "facebook/bart-large", _PAPER),
}
