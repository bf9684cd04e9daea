"""Every expected value is worked out from the paper's formulas, with the sum written beside it."""

import math
from dataclasses import replace

import pytest
import torch

from rerankner.config.trial import MarginLoss, RiskLoss
from rerankner.network.grammar import END, Example
from rerankner.tasks.entities.grammar import EntityGrammar
from rerankner.training.calibration import Calibration, StoredCandidates
from rerankner.training.losses import Candidate, calibration_terms, log_likelihoods, mle_objective

SETTINGS = MarginLoss(margin_kind="fixed", margin=0.1, alpha=2, gold_alpha=3, mask_ties=True, length_power=0)

# The gold, then four candidates by falling F1. The first is the gold again, and the next two tie.
LOG_PROBS = [-2.0, -2.0, -1.0, -0.6, -2.1]
LENGTHS = [4.0, 4, 2, 3, 1]
F1 = [1.0, 0.5, 0.5, 0]


def terms(log_probs=(LOG_PROBS,), lengths=(LENGTHS,), f1=(F1,), **settings):
    found = calibration_terms(*map(torch.tensor, (log_probs, lengths, f1)), replace(SETTINGS, **settings))
    return {name: pytest.approx(value.item(), abs=1e-5) for name, value in found.items()}


def test_mle_is_the_golds_summed_log_probability_whatever_the_length_power():
    assert terms()["loss_mle"] == terms(length_power=1)["loss_mle"] == 2.0


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        # The pairs (1,2), (1,3), (1,4), (2,4), (3,4), and (2,3) when ties count.
        ({}, 1.1 + 1.5 + 0 + 0 + 0),
        ({"mask_ties": False}, 1.1 + 1.5 + 0 + 0 + 0 + 0.5),
        ({"margin_kind": "linear"}, 1.1 + 1.6 + 0.2 + 0 + 0),
        ({"margin": 1.2}, 2.2 + 2.6 + 1.1 + 0.1 + 0),
        # As means, the candidates score -0.5, -0.5, -0.2 and -2.1.
        ({"length_power": 1}, 0.1 + 0.4 + 0 + 0 + 0),
    ],
)
def test_rank_term(settings, expected):
    assert terms(**settings)["loss_rank"] == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        # Candidates 2, 3 and 4: the first is the gold's equivalent.
        ({}, 1.1 + 1.5 + 0),
        ({"margin": 0.5}, 1.5 + 1.9 + 0.4),
        ({"margin_kind": "linear"}, 1.1 + 1.5 + 0),
        ({"length_power": 1}, 0.1 + 0.4 + 0),
    ],
)
def test_gold_term(settings, expected):
    assert terms(**settings)["loss_gold"] == expected


def test_the_loss_is_the_weighted_sum():
    assert terms(margin_kind="linear")["loss"] == 2.0 + 2 * 2.9 + 3 * 2.6


def test_padding_takes_no_part_and_sentences_are_averaged():
    found = terms([LOG_PROBS, [-1.0, -0.5, 0, 0, 0]], [LENGTHS, [3.0, 1, 0, 0, 0]], [F1, [0.4, 0, 0, 0]])
    assert (found["loss_mle"], found["loss_rank"], found["loss_gold"]) == ((2 + 1) / 2, 2.6 / 2, (2.6 + 0.6) / 2)


@pytest.mark.parametrize(
    ("temperature", "expected"),
    [
        (1, (0.16 * 0.5 + 0.04 * 1) / (0.36 + 0.16 + 0.04)),
        (2, (0.4 * 0.5 + 0.2 * 1) / (0.6 + 0.4 + 0.2)),
    ],
)
def test_risk_is_the_expected_error_with_the_gold_counted_once(temperature, expected):
    log_probs = torch.tensor([[0.36, 0.36, 0.16, 0.04, 1], [0.36, 0.16, 0.04, 1, 1]]).log()
    lengths, f1 = torch.tensor([[2.0, 2, 3, 1, 0], [2, 3, 1, 0, 0]]), torch.tensor([[1, 0.5, 0, 0], [0.5, 0, 0, 0]])
    found = calibration_terms(log_probs, lengths, f1, RiskLoss(alpha=8, temperature=temperature))
    assert found["loss_risk"].item() == pytest.approx(expected)
    assert found["loss"].item() == pytest.approx(-math.log(0.36) + 8 * expected)


EXAMPLE = Example("s", ("knee", "pain"), EntityGrammar(2, 2, 20), (3, 4, 1, END))
BEAM = [Candidate((END,), 0), Candidate((4, 2, END), 0), Candidate((3, 4, 1, 4, 1, END), 2 / 3)]


def test_candidates_are_sorted_by_f1_and_ties_keep_their_beam_order(make_network):
    network = make_network()
    settings = replace(SETTINGS, margin=50, mask_ties=False)  # so wide that every pair counts
    best, second, third = log_likelihoods(network, [EXAMPLE], [[BEAM[i].symbols for i in (2, 0, 1)]])[0].tolist()
    found = Calibration(settings, StoredCandidates({"s": BEAM}))(network, [EXAMPLE])
    assert found["loss_rank"].item() == pytest.approx((second - best) + (third - best) + (third - second) + 150)


def test_with_no_weight_on_the_margins_it_is_mle(network):
    settings = replace(SETTINGS, alpha=0, gold_alpha=0)
    found = Calibration(settings, StoredCandidates({"s": BEAM}))(network, [EXAMPLE])
    assert found["loss"].item() == pytest.approx(mle_objective(network, [EXAMPLE])["loss"].item(), abs=1e-5)
