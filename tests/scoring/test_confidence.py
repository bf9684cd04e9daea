import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from rerankner import Document, Mention
from rerankner.scoring.confidence import Judged, confidence_scores, judge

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


@pytest.mark.parametrize(("confidence", "count"), [(0.5, 1), (None, 0), ("high", 0), (87, 0), (float("nan"), 0)])
def test_only_probabilities_are_judged(confidence, count):
    document = Document(text="pain", mentions=(Mention(spans=((0, 4),), label="A", confidence=confidence),))
    assert judge([document], [document]) == [Judged(0.5, True)] * count
