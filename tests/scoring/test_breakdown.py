import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rerankner import Document, InputError, Mention
from rerankner.corpus.document import mention_in
from rerankner.scoring.alignment import align
from rerankner.scoring.entities import Counts, bootstrap, entity_report
from rerankner.scoring.mistakes import mistakes


def document(text, *mentions, id=None):
    found = [
        mention_in(text, [(text.index(p), text.index(p) + len(p)) for p in parts], label) for label, *parts in mentions
    ]
    return Document(text=text, id=id, mentions=tuple(sorted(found)))


def test_a_report_worked_out_by_hand():
    text = "hip and knee pain, rash, dry mouth, fever, cold feet, Sunday"
    gold = [
        ("S", "hip", "pain"),
        ("S", "knee pain"),
        ("S", "rash"),
        ("S", "dry mouth"),
        ("S", "fever"),
        ("S", "cold feet"),
    ]
    predicted = [
        ("S", "hip", "pain"),
        ("S", "knee pain"),
        ("D", "rash"),
        ("S", "mouth"),
        ("D", "feet"),
        ("D", "Sunday"),
    ]
    report = entity_report([document(text, *gold)], [document(text, *predicted)], 100, 0)

    def counts(row):
        return row["tp"], row["fp"], row["fn"]

    assert (counts(report), report["f1"], report["intervals"]) == ((2, 4, 4), 1 / 3, None)
    assert {label: counts(row) for label, row in report["labels"].items()} == {"D": (0, 3, 0), "S": (2, 1, 4)}
    assert [counts(report[kind]) for kind in ("overlapping", "discontinuous", "boundaries")] == [
        (2, 0, 0),
        (1, 0, 0),
        (3, 3, 3),
    ]
    assert list(report["errors"].values()) == [1, 1, 1, 1, 1]


MENTIONS = st.sets(
    st.builds(
        lambda s, n, c: Mention(spans=((s, s + n),), label=c),
        st.integers(0, 9),
        st.integers(1, 4),
        st.sampled_from("AB"),
    )
)


@given(MENTIONS, MENTIONS)
def test_every_error_is_counted_once(gold, predicted):
    errors = Counter(mistake.kind for mistake in mistakes(gold, predicted))
    paired = errors.total() - errors["missed"] - errors["spurious"]
    assert (paired + errors["missed"], paired + errors["spurious"]) == (len(gold - predicted), len(predicted - gold))


def test_the_intervals_agree_with_resampling_documents_one_by_one():
    rng = random.Random(0)
    documents = [Counts(rng.randrange(6), rng.randrange(3), rng.randrange(2)) for _ in range(60)]
    slow = [sum(rng.choices(documents, k=60), Counts()).f1 for _ in range(3000)]
    assert bootstrap(documents, 3000, 0)["f1"] == pytest.approx(np.percentile(slow, [2.5, 97.5]), abs=0.005)
    assert bootstrap(documents, 50, 0) == bootstrap(documents, 50, 0) != bootstrap(documents, 50, 1)


def test_white_space_and_the_size_of_documents_may_differ():
    gold = document("IL-2 rose.\r\nHip and knee pain.", ("P", "IL-2"), ("S", "Hip", "pain"))
    sentences = [document("IL - 2 rose .", ("P", "IL - 2")), document("Hip and knee pain .", ("S", "Hip", "pain"))]
    assert align([gold], sentences) == [gold]
    assert align(sentences, [gold]) == sentences
    across = replace(gold, mentions=(mention_in(gold.text, [(0, 15)], "P"),))
    assert entity_report(sentences, align(sentences, [across]), 0, 0)["fp"] == 1


def test_documents_with_ids_may_come_in_any_order():
    gold = [document("rash", ("S", "rash"), id="a"), document("fine", id="b")]
    assert align(gold, gold[::-1]) == gold


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["one", "too"], "gold has 'two' in document 2, and the prediction has 'too'"),
        (["one"], "prediction has ended, after 1"),
        (["one", "two", "three"], "gold has ended"),
    ],
)
def test_different_texts_are_refused(texts, message):
    with pytest.raises(InputError, match=message):
        align([document("one"), document("two")], [document(text) for text in texts])
