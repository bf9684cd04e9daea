from dataclasses import replace

import pytest
import torch

from rerankner.config.trial import Noise, RiskLoss
from rerankner.network.grammar import END, Example
from rerankner.network.modules.backbone import find_backbone, load_backbone
from rerankner.network.modules.scorer import ScorerShape
from rerankner.network.modules.small import SmallPointer
from rerankner.network.search import beam_search
from rerankner.tasks.coreference.grammar import ChainGrammar, Link
from rerankner.tasks.coreference.task import CorefTask
from rerankner.tasks.entities.task import NerTask
from rerankner.training.calibration import Calibration, FreshCandidates, StoredCandidates, mask_words, with_adversary
from rerankner.training.losses import Candidate

TASK, RISK = NerTask(["A", "B"]), RiskLoss(alpha=8, temperature=2)
EXAMPLES = [
    Example(text, tuple(text.split()), TASK.grammar(text.split()), target)
    for text, target in (("knee pain", (3, 4, 1, END)), ("Xyzzy caused hiccoughs", (3, 2, 5, 1, END)))
]
FRESH = FreshCandidates(3, TASK.reward)


def gradients(network):
    found = [parameter.grad.clone() for parameter in network.parameters() if parameter.grad is not None]
    network.zero_grad()
    return found


def test_fresh_candidates_give_the_loss_and_gradient_of_the_same_beam_stored(network):
    beams = {
        example.id: [Candidate(each.symbols, TASK.reward(example, each.symbols)) for each in beam]
        for example, (beam, *_) in zip(EXAMPLES, beam_search(network, EXAMPLES, 3), strict=True)
    }
    results = []
    for source in (FRESH, StoredCandidates(beams)):
        terms = Calibration(RISK, source)(network, EXAMPLES)
        terms["loss"].backward()
        results.append((terms, gradients(network)))
    assert results[0][0]["loss_risk"] > 0
    torch.testing.assert_close(*results)


def test_a_noisy_step_follows_torchs_seed_and_leaves_the_network_training(network):
    noise = Noise(word_masking=0.3, mention_swapping=0.9, adversarial=0.5)
    calibration = Calibration(RISK, FRESH, noise, TASK.swapper(EXAMPLES))

    def loss(seed):
        torch.manual_seed(seed)
        return calibration(network.train(), EXAMPLES)["loss"].item()

    assert loss(0) == loss(0) != loss(1)
    assert all(module.training for module in network.modules())


def test_whole_words_are_masked_and_nothing_else(network):
    words = ["Xyzzy", "pain", "hiccoughs"] * 100
    batch, mask = network.batch([replace(EXAMPLES[0], words=each) for each in (words, ["pain"])]), network.mask_id
    torch.manual_seed(0)
    before, after = batch.ids, mask_words(batch, 0.3, mask).ids
    spans = [slice(a, b + 1) for a, b in zip(batch.first, batch.last, strict=True)]
    hidden = [span for span in spans if (after[span] == mask).all()]
    assert 0.2 < len(hidden) / len(spans) < 0.4
    assert (before != after).sum() == sum(span.stop - span.start for span in hidden)


def test_the_adversary_pushes_each_sentence_uphill_and_both_halves_have_a_gradient(network):
    batch = network.batch(EXAMPLES)
    embedded = torch.full_like(network.embed(batch), 2 / 32**0.5)  # each of length 2
    weight, slope = torch.ones((), requires_grad=True), torch.zeros_like(embedded)
    slope[1, :2], slope[batch.mask[0].sum() + 2, 0] = torch.tensor([3.0, 4]), -1
    terms = with_adversary(lambda each: {"loss": weight * (7 + (each.shift * slope).sum())}, batch, embedded, 0.5)
    terms["loss"].backward()
    pushed = 7 + 0.5 * 2 * (5 + 1)
    assert [terms["loss"].item(), weight.grad.item()] == pytest.approx([(7 + pushed) / 2] * 2)


def test_a_shift_reaches_the_encoder(network):
    calibration = Calibration(RISK, FRESH)
    plain = calibration(network, EXAMPLES)["loss"]
    assert replace(calibration, noise=Noise(adversarial=0.1))(network, EXAMPLES)["loss"] > plain


def test_a_coreference_window_is_calibrated_with_its_scorer(backbones):
    network = SmallPointer(*load_backbone(find_backbone(str(backbones["bert"]))), CorefTask.labels, has_cues=True)
    network.add_scorer(ScorerShape(width=3, gaps=False))
    grammar = ChainGrammar(4, (1, 0))
    window = Example("", ("Dad", ":", "he", "fell"), grammar, grammar.to_symbols([Link(2, 2, 1)]))
    noisy = Calibration(RISK, FreshCandidates(3, CorefTask().reward), Noise(word_masking=0.2, adversarial=0.1))
    assert all(0 < term < 100 for term in map(noisy(network, [window]).get, ("loss_mle", "loss_risk", "loss_scorer")))
