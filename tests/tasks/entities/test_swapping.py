import random
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from rerankner.corpus.document import TokenisedSentence, document_of_words
from rerankner.network.grammar import first_pointer, to_entities
from rerankner.tasks.entities.task import NerTask

TASK = NerTask(["Part", "Sign"])


def example(text, *mentions):
    return TASK.examples([document_of_words([TokenisedSentence(text.split(), mentions)], None)])[0]


def mentions(example):
    return Counter(
        (" ".join(example.words[p - first_pointer(2)] for p in pointers), TASK.labels[label - 1])
        for pointers, label in to_entities(example.target, 2)
    )


def outcomes(original, *others, share=0.5):
    swap = TASK.swapper([original, *others])
    return {" ".join(e.words): e for seed in range(200) for e in [swap(original, share, random.Random(seed))]}


def test_a_mention_around_a_swapped_one_stretches_and_one_inside_goes_with_it():
    nested = example("knee pain today", ([0], "Part"), ([0, 1], "Sign"))
    found = outcomes(nested, example("my lower back , a rash", ([1, 2], "Part"), ([5], "Sign")))
    assert {text: set(mentions(each)) for text, each in found.items()} == {
        "knee pain today": {("knee", "Part"), ("knee pain", "Sign")},
        "lower back pain today": {("lower back", "Part"), ("lower back pain", "Sign")},
        "rash today": {("rash", "Sign")},
    }
    assert list(outcomes(nested, example("a rash", ([1], "Sign")), share=0)) == ["knee pain today"]


def test_mentions_with_gaps_or_that_cross_stay_but_follow_their_words():
    shared = example("hip and knee pain", ([0], "Part"), ([0, 3], "Sign"), ([2, 3], "Sign"))
    found = outcomes(shared, example("left arm , rash", ([0, 1], "Part"), ([3], "Sign")))
    assert sorted(found) == ["hip and knee pain", "left arm and knee pain"]
    expected = {("left arm", "Part"), ("left arm pain", "Sign"), ("knee pain", "Sign")}
    assert set(mentions(found["left arm and knee pain"])) == expected


SPANS = st.lists(
    st.tuples(st.sets(st.integers(0, 5), min_size=1, max_size=3).map(sorted), st.sampled_from(TASK.labels)), max_size=4
)


@given(SPANS, SPANS, st.integers(0, 99))
def test_a_swapped_target_is_one_that_the_grammar_allows(own, others, seed):
    original = example("a b c d e f", *own)
    swapped = TASK.swapper([original, example("u v w x y z", *others)])(original, 0.9, random.Random(seed))
    state = swapped.grammar.start()
    for symbol in swapped.target:
        assert any(symbol in allowed for allowed in swapped.grammar.allowed(state))
        state = swapped.grammar.advance(state, symbol)
    assert bool(mentions(swapped)) == bool(own)


def test_mentions_that_share_words_are_coordinated_as_the_training_data_does_it():
    last = example("hip or knee pain", ([0, 3], "Sign"), ([2, 3], "Sign"))
    first = example("cleft lip and palate", ([0, 1], "Sign"), ([0, 3], "Sign"), ([0, 1, 2, 3], "Sign"))
    plain = [example(text, ([0, 1], "Sign")) for text in ("renal failure", "renal colic", "heart failure")]
    coordinate = TASK.coordinator([last, first] * 3 + plain * 20)
    original = example("no rash on the hand", ([1], "Sign"), ([4], "Part"))
    found = {" ".join(e.words[1:-3]): e for seed in range(999) for e in [coordinate(original, 1, random.Random(seed))]}
    assert found.keys() == {
        "rash",
        "renal or heart failure",
        "heart or renal failure",
        "renal failure and colic",
        "renal colic and failure",
    }
    hand = {("hand", "Part")}
    assert set(mentions(found["renal or heart failure"])) - hand == {
        ("renal failure", "Sign"),
        ("heart failure", "Sign"),
    }
    assert {text for text, _ in mentions(found["renal failure and colic"])} == {
        "renal failure",
        "renal colic",
        "renal failure and colic",
        "hand",
    }
    assert TASK.coordinator([last, *plain]) is None
    has_enough = TASK.coordinator([last, first] * 3 + plain)
    assert {has_enough(original, 1, random.Random(seed)).words for seed in range(99)} == {original.words}
