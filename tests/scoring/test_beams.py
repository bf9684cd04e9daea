from dataclasses import replace

import pytest

from rerankner import Document, Mention, Reading
from rerankner.scoring.beams import beam_scores, beams_of, by_likelihood, changes, without_text

A, B, C = (Mention(spans=((start, start + 1),), label="X") for start in (0, 2, 4))
GOLD = [Document(text="a b c", mentions=mentions) for mentions in ((A, B), (), (C,))]


def beams(*by_document):
    predicted = [
        replace(gold, readings=tuple(Reading(sentence=(0, 5), probability=p, mentions=m) for p, m in readings))
        for gold, readings in zip(GOLD, by_document, strict=True)
    ]
    return beams_of(GOLD, predicted)


BEFORE = beams(
    [(0.5, (A,)), (0.3, (A, B)), (0.1, ())],  # F1 of 2/3, 1 and 0
    [(0.4, (A, B)), (0.3, (A,)), (0.2, ())],  # 0, 0 and 1
    [(0.9, (C,)), (0.1, ())],  # 1 and 0
)
AFTER = beams([(0.6, (A, B))], [(0.6, (A,))], [(0.6, ())])


def test_the_oracle_the_hits_and_the_correlation_by_hand():
    assert beam_scores(BEFORE, 3) == pytest.approx(
        {
            **{"oracle_f1_at_1": 4 / 7, "oracle_f1_at_2": 6 / 7, "oracle_f1_at_3": 1},
            **{"hit_at_1": 1 / 3, "hit_at_2": 2 / 3, "hit_at_3": 1},
            "rank_correlation": (1 / 3 - 2 / 6**0.5 + 1) / 3,
        }
    )


def test_both_arms_are_grouped_by_the_likelihood_before():
    curves = by_likelihood({"before": BEFORE, "after": AFTER}, BEFORE)
    assert {arm: [f1 for f1 in curve if f1 is not None] for arm, curve in curves.items()} == {
        "before": [0, 2 / 3, 1],
        "after": [0, 1, 0],
    }


def test_what_was_corrected_and_what_was_broken():
    changed = changes(BEFORE, AFTER)
    assert {kind: [old.document for old, _ in pairs] for kind, pairs in changed.items()} == {
        "corrected": [0],
        "broken": [2],
    }
    example = without_text(dict(zip(("base", "calibrated"), changed["broken"][0], strict=True)))
    assert example["gold"] == example["base"][0]["mentions"] == [{"label": "X", "spans": [[4, 5]]}]
    assert example["calibrated"] == [{"probability": 0.6, "f1": 0, "mentions": []}]
