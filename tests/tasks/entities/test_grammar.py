from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rerankner.network.grammar import END, Entity, longest_complete, to_entities, to_symbols
from rerankner.tasks.entities.grammar import EntityGrammar


def allowed(grammar, state):
    return [symbol for span in grammar.allowed(state) for symbol in span]


def admits(grammar, symbols):
    state = grammar.start()
    for symbol in symbols:
        if symbol not in allowed(grammar, state):
            return False
        state = grammar.advance(state, symbol)
    return True


GRAMMARS = st.builds(EntityGrammar, st.integers(1, 3), st.integers(1, 7), st.just(1000))


@st.composite
def mention_sets(draw):
    grammar = draw(GRAMMARS)
    pointers = st.sets(st.integers(1 + grammar.labels, grammar.labels + grammar.words), min_size=1)
    entity = st.builds(Entity, pointers.map(sorted).map(tuple), st.integers(1, grammar.labels))
    return grammar, draw(st.sets(entity, max_size=6))


@given(mention_sets())
def test_every_mention_set_has_a_sequence_that_decodes_to_it(case):
    grammar, entities = case
    assert admits(grammar, to_symbols(entities))
    assert to_entities(to_symbols(entities), grammar.labels) == entities


@given(mention_sets(), st.randoms())
def test_no_other_order_is_admitted(case, rng):
    grammar, entities = case
    shuffled = rng.sample(sorted(entities), len(entities))
    symbols = (*(s for e in shuffled for s in (*rng.sample(e.pointers, len(e.pointers)), e.label)), END)
    assert admits(grammar, symbols) == (symbols == to_symbols(entities))


@given(GRAMMARS, st.booleans(), st.data())
def test_no_walk_meets_a_dead_end_and_each_is_its_sets_one_sequence(grammar, gaps, data):
    grammar = replace(grammar, gaps=gaps)
    state, symbols = grammar.start(), ()
    while END not in symbols:
        choices = allowed(grammar, state)
        assert choices
        symbols += (data.draw(st.sampled_from([s for s in choices if s != END or len(symbols) > 12] or [END])),)
        state = grammar.advance(state, symbols[-1])
    assert to_symbols(to_entities(symbols, grammar.labels)) == symbols


@pytest.mark.parametrize(("labels", "words"), [(1, 1), (3, 1), (1, 2), (3, 2), (1, 3), (2, 3), (1, 4)])
@pytest.mark.parametrize("gaps", [True, False])
def test_small_grammars_in_full(labels, words, gaps):
    grammar = EntityGrammar(labels, words, 1000, gaps)

    def endings(state):
        choices = allowed(grammar, state)
        assert choices
        return sum(1 if symbol == END else endings(grammar.advance(state, symbol)) for symbol in choices)

    subsets = [each for size in range(1, words + 1) for each in combinations(range(words), size)]
    possible = labels * sum(gaps or each[-1] - each[0] < len(each) for each in subsets)
    assert endings(grammar.start()) == 2**possible


def test_an_unfinished_mention_is_dropped_from_a_cut_sequence():
    grammar = EntityGrammar(1, 4, 1000)
    assert longest_complete(grammar, (2, 3, 1, 4, 5)) == (2, 3, 1, END)
    assert longest_complete(grammar, (2, 3)) == (END,)
