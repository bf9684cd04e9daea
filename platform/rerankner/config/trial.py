"""The settings of one calibration trial, and the loss, noise and recipe that they stand for."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from rerankner._settings import Strict
from rerankner.config.presets import Recipe


@dataclass(frozen=True, kw_only=True)
class MarginLoss:
    margin_kind: Literal["linear", "fixed"]
    margin: float
    alpha: float
    gold_alpha: float
    mask_ties: bool
    length_power: float


@dataclass(frozen=True, kw_only=True)
class RiskLoss:
    alpha: float
    temperature: float


LossSettings = MarginLoss | RiskLoss


@dataclass(frozen=True, kw_only=True)
class Noise:
    word_masking: float = 0  # the share of words hidden
    mention_swapping: float = 0  # the share of mentions replaced by others with their labels
    adversarial: float = 0  # how far a sentence's embeddings are pushed, in lengths of one embedding

    @property
    def changes_words(self) -> bool:
        return bool(self.word_masking or self.mention_swapping)


Point = dict[str, Any]
_Share = Annotated[float, Field(ge=0, lt=1)]
ONLY_FOR = {
    "margins": {"margin_kind", "margin", "gold_term", "gold_alpha", "mask_ties", "loss_length_power"},
    "risk": {"temperature"},
}


class TrialSettings(Strict):
    objective: Literal["margins", "risk"] = "margins"
    margin_kind: Literal["linear", "fixed"] = "linear"
    margin: NonNegativeFloat = 0.1
    alpha: NonNegativeFloat = 1.0
    gold_term: bool = True
    gold_alpha: NonNegativeFloat | None = None
    mask_ties: bool = True
    loss_length_power: NonNegativeFloat = 1.0
    temperature: PositiveFloat = 2.0
    word_masking: _Share = 0.0
    mention_swapping: _Share = 0.0
    adversarial: NonNegativeFloat = 0.0
    passes: PositiveInt = 1
    learning_rate_scale: PositiveFloat = 0.25
    learning_rate: PositiveFloat | None = None
    batch_size: PositiveInt | None = None

    @property
    def loss(self) -> LossSettings:
        if self.objective == "risk":
            return RiskLoss(alpha=self.alpha, temperature=self.temperature)
        return MarginLoss(
            margin_kind=self.margin_kind,
            margin=self.margin,
            alpha=self.alpha,
            gold_alpha=0.0 if not self.gold_term else self.alpha if self.gold_alpha is None else self.gold_alpha,
            mask_ties=self.mask_ties,
            length_power=self.loss_length_power,
        )

    def in_effect(self) -> Point:
        """Without the other objective's settings."""
        unused = {name for objective, names in ONLY_FOR.items() if objective != self.objective for name in names}
        weights = {"gold_alpha": self.loss.gold_alpha} if isinstance(self.loss, MarginLoss) else {}
        return self.model_dump(exclude=unused) | weights

    @property
    def noise(self) -> Noise:
        return Noise(
            word_masking=self.word_masking, mention_swapping=self.mention_swapping, adversarial=self.adversarial
        )

    def recipe(self, first_stage: Recipe, epochs: int) -> Recipe:
        rate = self.learning_rate or self.learning_rate_scale * first_stage.learning_rate
        return replace(
            first_stage,
            epochs=epochs,
            batch_size=self.batch_size or first_stage.batch_size,
            learning_rate=rate,
            head_learning_rate=first_stage.head_learning_rate * (rate / first_stage.learning_rate),
        )
