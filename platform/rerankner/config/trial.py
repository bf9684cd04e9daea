"""The settings of one calibration trial, and the loss, noise and recipe that they stand for."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from rerankner._settings import MAX_PASSES, Count, Strict, setting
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


Point = dict[str, bool | int | float | str | None]  # some of a trial's settings
_Share = Annotated[float, Field(ge=0, lt=1)]
ONLY_FOR = {
    "margins": {"margin_kind", "margin", "gold_term", "gold_alpha", "mask_ties", "loss_length_power"},
    "risk": {"temperature"},
}


class TrialSettings(Strict):
    objective: Literal["margins", "risk"] = setting("margins", "`margins` is the paper's loss, and `risk` expected F1")
    margin_kind: Literal["linear", "fixed"] = setting(
        "linear", "The margin is `fixed`, or `linear` in the distance between two candidates' ranks"
    )
    margin: NonNegativeFloat = setting(0.1, "The margin, λ in the paper")
    alpha: NonNegativeFloat = setting(1.0, "The weight of the rank term, or of the risk")
    gold_term: bool = setting(True, "Whether the gold has to beat each wrong candidate by the margin")
    gold_alpha: NonNegativeFloat | None = setting(None, "The weight of the gold term. Without it, `alpha`")
    mask_ties: bool = setting(True, "Whether pairs of candidates with equal F1 are left out")
    loss_length_power: NonNegativeFloat = setting(1.0, "1 compares mean log-probabilities, and 0 compares their sums")
    temperature: PositiveFloat = setting(2.0, "The higher it is, the more the unlikely candidates count")
    word_masking: _Share = setting(0.0, "The share of the words that are hidden from the encoder")
    mention_swapping: _Share = setting(0.0, "The share of the mentions that are replaced by others with their labels")
    adversarial: NonNegativeFloat = setting(
        0.0, "How far a sentence's embeddings are pushed, in lengths of one embedding"
    )
    passes: PositiveInt = setting(1, "Passes over the training data in each epoch", le=MAX_PASSES)
    learning_rate_scale: PositiveFloat = setting(0.25, "The learning rates, as a share of the base's")
    learning_rate: PositiveFloat | None = setting(
        None, "A learning rate in place of that share. The new weights' rate keeps its proportion to it"
    )
    batch_size: Count | None = setting(None, "The sentences in a step. Without it, the base's")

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
        return dict(self.model_dump(exclude=unused)) | weights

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
            min_steps=first_stage.min_steps * epochs // first_stage.epochs,
            passes=self.passes,
            batch_size=self.batch_size or first_stage.batch_size,
            learning_rate=rate,
            head_learning_rate=first_stage.head_learning_rate * (rate / first_stage.learning_rate),
        )
