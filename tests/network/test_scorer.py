import numpy as np
import pytest
import torch
from torch.nn.functional import logsigmoid

from rerankner.network.grammar import Entity, Example, to_symbols
from rerankner.network.modules.scorer import ScorerShape
from rerankner.network.search import Pruning, beam_search
from rerankner.network.span_logits import FLOOR, SpanLogits, certainty, span_logits
from rerankner.tasks.coreference.grammar import ChainGrammar
from rerankner.tasks.entities.task import NerTask
from rerankner.training.losses import mle_objective

# With two labels, the first word is pointer 3.
HIP_PAIN, KNEE_PAIN, KNEE = Entity((3, 6), 1), Entity((5, 6), 1), Entity((5,), 2)


def example(text, *entities):
    return Example("", tuple(text.split()), NerTask(["A", "B"]).grammar(text.split()), to_symbols(entities))


EXAMPLES = [example("hip and knee pain", HIP_PAIN, KNEE_PAIN, KNEE), example("no rash on the back of either hand")]


def grids(network, examples):
    return network.grids(network.start(examples), examples)


@pytest.fixture
def network(network):
    network.add_scorer(ScorerShape(width=3, gaps=True))
    return network.eval()


def test_a_sentence_scores_the_same_alone_and_among_others(network):
    together = grids(network, EXAMPLES)
    for each, grid in zip(EXAMPLES, together, strict=True):
        np.testing.assert_allclose(grid, grids(network, [each])[0], atol=1e-5)
    assert np.isfinite(together[0][..., 0]).sum(1).tolist() == [3, 3, 2, 1]


def test_the_loss_by_hand(network):
    """The channels are A, B, a fragment of A, a fragment of B, and a gap."""
    logits = torch.from_numpy(np.concatenate(grids(network, EXAMPLES)))
    wanted = torch.zeros_like(logits, dtype=torch.bool)
    for start, extra, channel in [(2, 1, 0), (2, 0, 1), (0, 0, 2), (3, 0, 2), (1, 1, 4)]:
        wanted[start, extra, channel] = True
    terms = mle_objective(network, EXAMPLES)
    torch.testing.assert_close(terms["loss_scorer"], -logsigmoid(torch.where(wanted, logits, -logits)).sum() / 2)
    assert terms["loss"] == terms["loss_mle"] + terms["loss_scorer"]
    assert set(network.scorer.parameters()) <= set(network.new_parameters())


def test_the_shape_covers_the_training_mentions():
    long = example("w " * 30, Entity(tuple(range(3, 23)), 1))
    assert [ScorerShape.learn(each) for each in (EXAMPLES, [long])] == [ScorerShape(8, True), ScorerShape(20, False)]


def test_it_proposes_likely_spans_and_joins_likely_fragments():
    grid = np.full((4, 3, 5), -9, dtype=np.float32)
    grid[2, 0, :2], grid[0, 0, 2], grid[3, 0, 2], grid[1, 1, 4] = (-5, 3), 1, 2, 0.5
    too_long = Entity((3, 4, 5, 6), 1)
    assert span_logits(grid, 2, [KNEE_PAIN, too_long]) == {
        KNEE: SpanLogits(3, -9, FLOOR, other_label=-5, is_proposed=True, is_too_long=False),
        HIP_PAIN: SpanLogits(-9, 1.5, 0.5, other_label=-9, is_proposed=True, is_too_long=False),
        KNEE_PAIN: SpanLogits(-9, -9, FLOOR, other_label=-9, is_proposed=False, is_too_long=False),
        too_long: SpanLogits(FLOOR, FLOOR, FLOOR, other_label=FLOOR, is_proposed=False, is_too_long=True),
    }


def test_no_mention_starts_in_the_words_that_coreference_only_refers_back_to(network):
    [grid] = grids(network, [Example("", ("Ann", ":", "she", "ran"), ChainGrammar(4, (1, 0)))])
    assert np.isfinite(grid[..., 0]).sum(1).tolist() == [0, 0, 2, 1]


def test_its_certainty_is_that_of_its_most_doubtful_span_and_a_fragment_leaves_none():
    grid = np.full((4, 3, 5), -9, dtype=np.float32)
    grid[2, 0, :2], grid[0, 1, 0] = (-1.1, 3), 4
    assert certainty(grid, 2) == pytest.approx(0.5 * 2)
    grid[3, 0, 2] = -2
    assert certainty(grid, 2) == 0


def test_only_the_sentences_that_it_is_unsure_of_are_searched_and_as_if_all_were(network):
    everywhere = beam_search(network, EXAMPLES, 2)
    unsure, sure = sorted(everywhere, key=lambda output: output.certainty)
    outputs = beam_search(network, EXAMPLES, 2, pruning=Pruning(certainty=sure.certainty))
    searched, skipped = sorted(outputs, key=lambda output: output.certainty)
    assert (skipped.beam, [each.symbols for each in searched.beam]) == ([], [each.symbols for each in unsure.beam])
    assert [output.beam for output in beam_search(network, EXAMPLES, 2, pruning=Pruning(certainty=0))] == [[], []]
