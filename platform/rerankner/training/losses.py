"""The losses: MLE, the paper's L_MLE + alpha L_Rank + alpha' L_Gold (its section 2.3), and L_MLE + alpha L_Risk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from rerankner.config.trial import LossSettings, MarginLoss, RiskLoss
from rerankner.network.grammar import Entity, Example, Symbols, to_symbols
from rerankner.network.modules.pointer import Memory, PointerNetwork
from rerankner.network.prefixes import Prefix, root
from rerankner.training.fact_loss import fact_loss


@dataclass(frozen=True, slots=True)
class Candidate:
    symbols: Symbols
    f1: float


def rank_loss(scores: Tensor, f1: Tensor, present: Tensor, settings: MarginLoss) -> Tensor:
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


def gold_loss(gold: Tensor, scores: Tensor, wrong: Tensor, settings: MarginLoss) -> Tensor:
    """The sum over wrong candidates of max(0, S(Y_i) - S(Y) + margin). `gold` is [sentence]."""
    return ((scores - gold[:, None] + settings.margin).relu() * wrong).sum(1)


def risk_loss(log_probs: Tensor, f1: Tensor, present: Tensor, temperature: float) -> Tensor:
    """The expected 1 - F1, if one of these sequences is drawn by its tempered probability."""
    return ((log_probs / temperature).masked_fill(~present, -torch.inf).softmax(1) * (1 - f1)).sum(1)


def calibration_terms(log_probs: Tensor, lengths: Tensor, f1: Tensor, settings: LossSettings) -> dict[str, Tensor]:
    """The loss and its terms, as means over sentences.

    `log_probs` and `lengths` are [sentence, 1 + candidate] with the gold first; length 0 marks padding.
    """
    present = lengths[:, 1:] > 0
    mle, wrong = -log_probs[:, 0].mean(), present & (f1 < 1)
    if isinstance(settings, RiskLoss):  # the gold takes part once, whether the beam has it or not
        with_gold = partial(pad, pad=(1, 0), value=1)
        risk = risk_loss(log_probs, with_gold(f1), with_gold(wrong), settings.temperature).mean()
        return {"loss": mle + settings.alpha * risk, "loss_mle": mle, "loss_risk": risk}
    scores = log_probs / lengths.clamp(min=1) ** settings.length_power
    rank = rank_loss(scores[:, 1:], f1, present, settings).mean()
    gold = gold_loss(scores[:, 0], scores[:, 1:], wrong, settings).mean()
    loss = mle + settings.alpha * rank + settings.gold_alpha * gold
    return {"loss": loss, "loss_mle": mle, "loss_rank": rank, "loss_gold": gold}


def mle_objective(network: PointerNetwork, examples: Sequence[Example]) -> dict[str, Tensor]:
    return mle_terms(network, network.encode(network.batch(examples)), examples)


def mle_terms(network: PointerNetwork, memory: Memory, examples: Sequence[Example]) -> dict[str, Tensor]:
    """A partial target is completed by the scorer, since the decoder has to be shown a whole answer."""
    heads, unmarked = _head_terms(network, memory, examples)
    targets = [
        [to_symbols([*example.grammar.entities(example.target), *found]) if example.partial else example.target]
        for example, found in zip(examples, unmarked, strict=True)
    ]
    mle = -log_likelihoods(network, examples, targets, memory).mean()
    return _together({"loss": mle, "loss_mle": mle}, heads)


def _head_terms(
    network: PointerNetwork, memory: Memory, examples: Sequence[Example]
) -> tuple[dict[str, Tensor], list[list[Entity]]]:
    """Also the scorer's mentions that each target lacks, where something needs them."""
    terms, unmarked = {}, [list[Entity]() for _ in examples]
    if network.scorer and (grids := network.training_grids(memory, examples)) is not None:
        terms["loss_scorer"] = network.scorer.loss(grids, examples)
        by_example = grids.detach().split([len(example.words) for example in examples])
        for found, example, grid in zip(unmarked, examples, by_example, strict=True):
            found += network.scorer.unmarked(grid, example) if network.facts or example.partial else ()
    if network.facts:
        terms["loss_facts"] = fact_loss(network.facts, network.word_states(memory), examples, unmarked)
    return terms, unmarked


def _together(terms: dict[str, Tensor], heads: dict[str, Tensor]) -> dict[str, Tensor]:
    return terms | heads | {"loss": sum(heads.values(), terms["loss"])}


def candidate_terms(
    network: PointerNetwork,
    memory: Memory,
    examples: Sequence[Example],
    beams: Sequence[Sequence[Candidate]],
    settings: LossSettings,
) -> dict[str, Tensor]:
    """`beams` holds each example's candidates in beam order, which the stable sort keeps among ties."""
    by_f1 = [sorted(beam, key=lambda candidate: -candidate.f1) for beam in beams]
    sequences = [[e.target, *(c.symbols for c in group)] for e, group in zip(examples, by_f1, strict=True)]
    log_probs = log_likelihoods(network, examples, sequences, memory)

    def padded(rows: list[list[float]]) -> Tensor:
        width = max(map(len, rows))
        return log_probs.new_tensor([row + [0] * (width - len(row)) for row in rows])

    lengths = padded([[len(sequence) for sequence in group] for group in sequences])
    f1 = padded([[candidate.f1 for candidate in group] for group in by_f1])
    return _together(calibration_terms(log_probs, lengths, f1, settings), _head_terms(network, memory, examples)[0])


def log_likelihoods(
    network: PointerNetwork,
    examples: Sequence[Example],
    sequences: Sequence[Sequence[Symbols]],
    memory: Memory | None = None,
) -> Tensor:
    """[sentence, sequence], and 0 where a sentence has fewer sequences than another.

    A sentence is encoded once, unless `memory` has it already, and a prefix that its sequences share is decoded once.
    """
    shape = (len(examples), max(map(len, sequences)), max(len(s) for group in sequences for s in group))
    places, symbols, used = np.zeros((3, *shape), dtype=np.int64)
    rows: list[list[Prefix]] = []
    for sentence, (example, group) in enumerate(zip(examples, sequences, strict=True)):
        row = [root(example.grammar)]
        children: dict[tuple[int, int], int] = {}
        for index, sequence in enumerate(group):
            path = [0]
            for symbol in sequence[:-1]:
                parent = path[-1]
                if (parent, symbol) not in children:
                    children[parent, symbol] = len(row)
                    row.append(row[parent].extend(symbol, parent, network.first_pointer))
                path.append(children[parent, symbol])
            steps = (sentence, index, slice(len(sequence)))
            places[steps], symbols[steps], used[steps] = path, sequence, 1
        rows.append(row)

    log_probs = network.next_log_probs(memory or network.encode(network.batch(examples)), rows)
    index_of_step = torch.from_numpy(places * log_probs.shape[2] + symbols).to(log_probs.device)
    chosen = log_probs.flatten(1).gather(1, index_of_step.flatten(1)).view(shape)
    return chosen.masked_fill(torch.from_numpy(used == 0).to(chosen.device), 0.0).sum(-1)
