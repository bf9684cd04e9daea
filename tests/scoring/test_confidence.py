import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from rerankner import Document, Mention
from rerankner.scoring.confidence import Calibrator, Judged, confidence_scores, judge

JUDGED = st.lists(st.builds(Judged, st.sampled_from([0, 0.3, 0.5, 1]) | st.floats(0, 1), st.booleans()), max_size=30)


def test_expected_calibration_error_by_hand():
    judged = [Judged(1.0, True), Judged(0.9, False), Judged(0.25, True), Judged(0.21, False), Judged(0.55, True)]
    assert confidence_scores(judged)["ece"] == pytest.approx((2 * 0.45 + 2 * 0.27 + 0.45) / 5)


@given(JUDGED)
def test_auroc_equals_scikit_learns_where_it_exists(judged):
    if len({each.right for each in judged}) < 2:
        assert set(confidence_scores(judged)) == ({"ece"} if judged else set())
    else:
        confidences, right = zip(*judged, strict=True)
        assert confidence_scores(judged)["auroc"] == pytest.approx(roc_auc_score(right, confidences))


def test_the_calibrator_finds_the_line_that_made_the_data():
    rng = np.random.default_rng(0)
    masses = expit(rng.normal(1, 3, 20_000))
    right = rng.random(len(masses)) < expit(0.5 * logit(masses) - 0.4)
    calibrator = Calibrator.fit(list(map(Judged, masses.tolist(), right.tolist())))
    assert (calibrator.slope, calibrator.intercept) == pytest.approx((0.5, -0.4), abs=0.04)


@given(JUDGED)
def test_whatever_dev_holds_the_calibrator_keeps_the_order_and_is_never_certain_of_a_toss_up(judged):
    calibrator = Calibrator.fit(judged)
    mapped = [calibrator(mass) for mass in (0, 0.4, 0.5, 0.6, 1)]
    assert 0 <= mapped[0] < mapped[1] < mapped[2] < mapped[3] < mapped[4] <= 1
    assert 0.01 < mapped[2] < 0.99


@pytest.mark.parametrize(("confidence", "count"), [(0.5, 1), (None, 0), ("high", 0), (87, 0), (float("nan"), 0)])
def test_only_probabilities_are_judged(confidence, count):
    document = Document(text="pain", mentions=(Mention(spans=((0, 4),), label="A", confidence=confidence),))
    assert judge([document], [document]) == [Judged(0.5, True)] * count
