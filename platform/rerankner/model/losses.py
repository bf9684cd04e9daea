"""The objectives: MLE, and the paper's L = L_MLE + alpha L_Rank + alpha' L_Gold (its section 2.3)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from rerankner.model.grammar import Example, Symbols
from rerankner.model.likelihood import log_likelihoods
from rerankner.model.network import PointerNetwork


@dataclass(frozen=True, slots=True)
class Candidate:
    symbols: Symbols
    f1: float


@dataclass(frozen=True, kw_only=True)
class LossSettings:
    margin_kind: Literal["linear", "fixed"]
    margin: float
    alpha: float
    gold_alpha: float
    mask_ties: bool
    length_power: float


def rank_loss(scores: Tensor, f1: Tensor, present: Tensor, settings: LossSettings) -> Tensor:
    """The sum over i < j of max(0, S(Y_j) - S(Y_i) + margin).

    Each argument is [sentence, candidate], with the candidates in order of falling F1.
    """
    place = torch.arange(scores.shape[1], device=scores.device)
    distance = place[None, :] - place[:, None]  # [i, j] holds j - i
    margin = settings.margin * distance if settings.margin_kind == "linear" else settings.margin
    pairs = (distance > 0) & present[:, :, None] & present[:, None, :]
    if settings.mask_ties:
        pairs = pairs & (f1[:, :, None] != f1[:, None, :])
    return ((scores[:, None, :] - scores[:, :, None] + margin).relu() * pairs).sum((1, 2))


def gold_loss(gold: Tensor, scores: Tensor, wrong: Tensor, settings: LossSettings) -> Tensor:
    """The sum over wrong candidates of max(0, S(Y_i) - S(Y) + margin). `gold` is [sentence]."""
    return ((scores - gold[:, None] + settings.margin).relu() * wrong).sum(1)


def calibration_terms(log_probs: Tensor, lengths: Tensor, f1: Tensor, settings: LossSettings) -> dict[str, Tensor]:
    """The loss and its terms, as means over sentences.

    `log_probs` and `lengths` are [sentence, 1 + candidate] with the gold first; length 0 marks padding.
    """
    scores = log_probs / lengths.clamp(min=1) ** settings.length_power
    present = lengths[:, 1:] > 0
    mle = -log_probs[:, 0].mean()
    rank = rank_loss(scores[:, 1:], f1, present, settings).mean()
    gold = gold_loss(scores[:, 0], scores[:, 1:], present & (f1 < 1), settings).mean()
    loss = mle + settings.alpha * rank + settings.gold_alpha * gold
    return {"loss": loss, "loss_mle": mle, "loss_rank": rank, "loss_gold": gold}


def mle_objective(network: PointerNetwork, examples: Sequence[Example]) -> dict[str, Tensor]:
    mle = -log_likelihoods(network, examples, [[example.target] for example in examples]).mean()
    return {"loss": mle, "loss_mle": mle}


def calibration_objective(
    network: PointerNetwork,
    examples: Sequence[Example],
    *,
    candidates: Mapping[str, Sequence[Candidate]],
    settings: LossSettings,
) -> dict[str, Tensor]:
    """`candidates` holds each example's in beam order, which the stable sort keeps among ties."""
    by_f1 = [sorted(candidates[example.id], key=lambda candidate: -candidate.f1) for example in examples]
    sequences = [[e.target, *(c.symbols for c in group)] for e, group in zip(examples, by_f1, strict=True)]
    log_probs = log_likelihoods(network, examples, sequences)

    def padded(rows: list[list[float]]) -> Tensor:
        width = max(map(len, rows))
        return log_probs.new_tensor([row + [0] * (width - len(row)) for row in rows])

    lengths = padded([[len(sequence) for sequence in group] for group in sequences])
    f1 = padded([[candidate.f1 for candidate in group] for group in by_f1])
    return calibration_terms(log_probs, lengths, f1, settings)
