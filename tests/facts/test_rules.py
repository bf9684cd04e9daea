"""Fitting the rules on dev, and the one figure by which models with facts are chosen."""

from dataclasses import replace

import numpy as np
import pytest

from rerankner.corpus.document import Document, Relation, mention_in
from rerankner.facts.evidence import Evidence, Pair
from rerankner.facts.fitting import fit_rules
from rerankner.facts.relations import RelationFinder
from rerankner.network.pairs import Channel
from rerankner.pipeline.judging import _worse_outputs
from rerankner.scoring.confidence import chances_among, fit_logistic
from rerankner.scoring.facts import fact_scores, tallies_with_facts
from rerankner.training.fit import best_epoch

TEXT = "a b"
MENTIONS = (mention_in(TEXT, [(0, 1)], "A"), mention_in(TEXT, [(2, 3)], "A"))
RELATED = (Relation(label="R", head=0, tail=1),)


def test_rival_answers_give_back_the_weights_that_drew_them():
    rng, true = np.random.default_rng(0), np.array([-1.0, 2, -0.5])
    features, starts = np.column_stack([np.ones(12_000), rng.normal(size=(12_000, 2))]), np.arange(0, 12_000, 3)
    upper = chances_among(features @ true, starts).reshape(-1, 3).cumsum(1)
    right = np.diff(rng.random((4000, 1)) < upper, prepend=False).ravel()
    assert fit_logistic(features, right, np.zeros(3), np.ones(3), starts) == pytest.approx(true, abs=0.12)


def test_an_overconfident_head_is_calibrated_out_of_fold():
    rng, channel = np.random.default_rng(0), Channel("relation", "R", ((0, 0),))
    logits = rng.normal(0, 6, 1500)
    are_true = rng.random(1500) < 1 / (1 + np.exp(1 - logits / 4))
    gold = [Document(text=TEXT, mentions=MENTIONS, relations=RELATED * bool(each)) for each in are_true]
    evidence = [Evidence({"relation": [Pair(0, 1, channel, logit)]}) for logit in logits]
    rules, answers = fit_rules(
        [[RelationFinder()]] * len(gold), gold, [replace(each, relations=None) for each in gold], evidence
    )
    assert (rules["relations"].weights["head"], rules["relations"].weights["bias"]) == pytest.approx(
        (0.25, -1), abs=0.1
    )
    assert fact_scores(gold, answers, ["relations"])["relations_ece"] < 0.05


def test_a_fact_weighs_as_much_as_a_mention(with_facts):
    predicted = replace(with_facts, relations=with_facts.relations[:1])
    assert tallies_with_facts([(4, 0, 0)], [with_facts], [predicted], ["relations"]) == [[5, 0, 2]]
    assert tallies_with_facts([(4, 0, 0)], [with_facts], [predicted], ["concepts", "attributes", "relations"]) == [
        [11, 0, 2]
    ]


def test_the_epoch_is_chosen_by_all_the_outputs():
    assert best_epoch([{"dev_f1": 0.9, "dev_overall_f1": 0.7}, {"dev_f1": 0.89, "dev_overall_f1": 0.8}]) == 2
    assert best_epoch([{"dev_f1": 0.9}, {"dev_f1": 0.89}]) == 1


def test_a_challenger_may_not_be_clearly_worse_on_one_output():
    gold = [Document(text=TEXT, mentions=MENTIONS, relations=RELATED)] * 30
    worse = [replace(gold[0], relations=())] * 15 + gold[15:]
    assert [*_worse_outputs(["relations"], gold, gold, worse)] == ["relations (66.7% against 100.0%)"]
    assert [*_worse_outputs(["relations"], gold, worse, gold)] == []
