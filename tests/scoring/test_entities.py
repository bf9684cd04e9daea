import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics

from rerankner import Document, Mention
from rerankner.scoring.entities import Counts, entity_scores

TAG = st.sampled_from(["O", "B-A", "I-A", "B-B", "I-B"])


@given(st.lists(st.lists(st.tuples(TAG, TAG), min_size=1, max_size=8), min_size=1, max_size=5))
def test_flat_scores_equal_seqevals(read, sentences):
    gold, predicted = ([[pair[side] for pair in sentence] for sentence in sentences] for side in (0, 1))

    def documents(tags):
        return read("\n".join("".join(f"w\t{tag}\n" for tag in sentence) for sentence in tags))[0]

    assert entity_scores(documents(gold), documents(predicted)) == pytest.approx(
        {
            name: getattr(metrics, f"{name}_score")(gold, predicted, zero_division=0)
            for name in ("precision", "recall", "f1")
        }
    )


def test_nested_and_discontinuous_mentions_are_also_scored_alone():
    def document(*mentions):
        return [Document(text="", mentions=tuple(Mention(spans=spans, label="A") for spans in mentions))]

    hip_pain, knee_pain, nausea = ((0, 3), (13, 17)), ((8, 17),), ((20, 26),)
    scores = entity_scores(document(hip_pain, knee_pain, nausea), document(hip_pain, knee_pain, ((0, 3), (8, 12))))
    assert scores == pytest.approx(
        {"precision": 2 / 3, "recall": 2 / 3, "f1": 2 / 3, "overlapping_f1": 4 / 5, "discontinuous_f1": 2 / 3}
    )


def test_equal_ratios_give_equal_floats():
    assert len({Counts(3 * k, fp, 4 * k - fp).f1 for k in range(1, 30) for fp in range(4 * k)}) == 1
