import math

import pytest
import torch

from rerankner import RerankNERError
from rerankner.network.grammar import END, Example
from rerankner.network.search import Pruning, beam_search
from rerankner.tasks.entities.grammar import EntityGrammar
from rerankner.training.losses import log_likelihoods

SENTENCES = ["pain", "Hip and knee pain after naproxen .", "no rash", "I stopped the Xyzzyplugh tablets"]


def example(sentence, step_limit=60):
    words = tuple(sentence.split())
    return Example(sentence, words, EntityGrammar(2, len(words), step_limit))


def allowed_after(grammar, symbols):
    state = grammar.start()
    for symbol in symbols:
        state = grammar.advance(state, symbol)
    return [symbol for span in grammar.allowed(state) for symbol in span]


def every_sequence(grammar, prefix=()):
    for symbol in allowed_after(grammar, prefix):
        yield from [(*prefix, END)] if symbol == END else every_sequence(grammar, (*prefix, symbol))


@torch.no_grad()
def alone(network, example, symbols):
    """One sequence from scratch: no cache, no padding and no other branch."""
    return log_likelihoods(network, [example], [[symbols]]).item()


def beams_of(*arguments, **options):
    return [output.beam for output in beam_search(*arguments, **options)]


def plain_beam_search(network, example, size):
    live, finished = [()], []
    while live:
        grown = [(*prefix, symbol) for prefix in live for symbol in allowed_after(example.grammar, prefix)]
        scored = sorted(((alone(network, example, symbols), symbols) for symbols in grown), reverse=True)
        finished = sorted(finished + [pair for pair in scored if pair[1][-1] == END], reverse=True)[:size]
        live = [symbols for _, symbols in scored if symbols[-1] != END][:size]
    return finished


@pytest.mark.parametrize("sentence", ["no rash", "knee pain again"])
def test_cached_search_equals_uncached(network, sentence):
    [found] = beams_of(network, [example(sentence)], 3)
    expected = plain_beam_search(network, example(sentence), 3)
    assert [h.symbols for h in found] == [symbols for _, symbols in expected]
    assert [h.log_prob for h in found] == pytest.approx([score for score, _ in expected], abs=1e-4)


def test_padded_equals_alone(network):
    examples = [example(sentence) for sentence in SENTENCES]
    for each, together in zip(examples, beams_of(network, examples, 4), strict=True):
        [single] = beams_of(network, [each], 4)
        assert [h.symbols for h in together] == [h.symbols for h in single]
        assert [h.log_prob for h in together] == pytest.approx([h.log_prob for h in single], abs=1e-4)


def test_beam_scores_equal_teacher_forced_scores_shared_prefixes_or_not(network):
    examples = [example(sentence) for sentence in SENTENCES]
    beams = beams_of(network, examples, 5)
    forced = log_likelihoods(network, examples, [[h.symbols for h in beam] for beam in beams])
    assert [len(beam) for beam in beams] == [4, 5, 5, 5]  # one word and two labels have only four readings
    for each, beam, row in zip(examples, beams, forced.tolist(), strict=True):
        scores = pytest.approx([h.log_prob for h in beam], abs=1e-4)
        assert row[: len(beam)] == scores
        assert [alone(network, each, h.symbols) for h in beam] == scores


def test_a_wide_beam_equals_exhaustive_search(network):
    tiny = example("no rash")
    exact = {symbols: alone(network, tiny, symbols) for symbols in every_sequence(tiny.grammar)}
    [found] = beams_of(network, [tiny], 100)
    assert len(exact) == 2**6  # any subset of three word sets under two labels
    assert {h.symbols: h.log_prob for h in found} == pytest.approx(exact, abs=1e-4)
    assert [h.log_prob for h in found] == sorted((h.log_prob for h in found), reverse=True)
    assert sum(map(math.exp, exact.values())) == pytest.approx(1, abs=1e-4)


def test_the_step_limit_keeps_the_finished_mentions(make_network):
    network = make_network("small")
    with torch.no_grad():
        network.offset_bias.bias += 30  # it will take every word, and never choose to end
    [[best, *_]] = beams_of(network, [example("knee pain", step_limit=4)], 3)
    assert best.cut_short
    assert best.symbols in [(3, 4, 1, END), (3, 4, 2, END)]


def test_weights_that_are_not_finite_are_an_error(network):
    with torch.no_grad():
        for parameter in network.new_parameters():
            parameter.fill_(math.nan)
    with pytest.raises(RerankNERError, match="not finite"):
        beams_of(network, [example("no rash")], 3)


@pytest.mark.parametrize("reach", [0.5, 2])
def test_a_short_reach_loses_only_what_lies_beyond_it(network, reach):
    def near(beam):
        return [h.symbols for h in beam if h.log_prob > beam[0].log_prob - reach]

    examples = [example(sentence) for sentence in SENTENCES]
    whole, short = beams_of(network, examples, 8), beams_of(network, examples, 8, pruning=Pruning(reach))
    assert list(map(near, short)) == list(map(near, whole))
    assert sum(map(len, short)) < sum(map(len, whole))


def test_a_prefix_that_may_not_lag_leaves_the_greedy_reading_and_saves_work(network):
    examples = [example(sentence) for sentence in SENTENCES]
    close, greedy = beams_of(network, examples, 8, pruning=Pruning(unfinished=1e-3)), beams_of(network, examples, 1)
    assert [beam[0].symbols for beam in close] == [beam[0].symbols for beam in greedy]
    assert sum(map(len, close)) < sum(map(len, beams_of(network, examples, 8)))


def test_it_makes_no_difference_how_many_rows_the_encoder_takes_at_once(network):
    examples = [example(sentence) for sentence in SENTENCES]
    targets = [[(3, 1, END)] for _ in examples]
    at_once = log_likelihoods(network, examples, targets)
    network.positions_a_pass = 12
    torch.testing.assert_close(log_likelihoods(network, examples, targets), at_once, atol=1e-4, rtol=0)
