import pytest
from scipy.stats import binom

from rerankner.scoring.entities import Counts
from rerankner.scoring.significance import paired_bootstrap

RIGHT, WRONG = (1, 0, 0), (0, 1, 1)


def f1(row):
    return Counts(*row).f1


def test_where_each_document_is_a_win_or_a_loss_the_share_is_binomial():
    old, new = [WRONG] * 7 + [RIGHT] * 4, [RIGHT] * 7 + [WRONG] * 4
    assert paired_bootstrap(old, new, f1) == pytest.approx(binom.sf(5, 11, 7 / 11), abs=0.015)


def test_a_system_never_beats_itself():
    assert paired_bootstrap([RIGHT, WRONG] * 5, [RIGHT, WRONG] * 5, f1) == 0
