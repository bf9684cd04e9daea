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
