import math

import pytest

from rerankner import Document, Mention
from rerankner.network.grammar import END
from rerankner.network.search import Hypothesis, Output
from rerankner.rerank.fitting import fit_policy
from rerankner.rerank.policy import Policy
from rerankner.tasks.entities.task import NerTask

TEXT = "hip knee pain"
HIP, KNEE, PAIN, HIP_PAIN, KNEE_PAIN = (2, 1), (3, 1), (4, 1), (2, 4, 1), (3, 4, 1)


def beam(*readings):
    return [Hypothesis((*sum(mentions, ()), END), math.log(probability)) for probability, *mentions in readings]


def decode(hypotheses, **policy):
    [document] = NerTask(["A"]).predict([Document(text=TEXT)], lambda examples: [Output(hypotheses)], Policy(**policy))
    return document


def found(hypotheses, **policy):
    return {mention.text: mention.confidence for mention in decode(hypotheses, **policy).mentions}


def test_confidence_is_a_mentions_share_of_the_beam_and_of_two_more_readings():
    # 0.3 lies outside the beam, where no reading is likelier than 0.1.
    wanted = {"hip": (0.7 + 0.1) / 0.9, "knee": (0.4 + 0.1) / 0.9}
    assert found(beam((0.4, HIP, KNEE), (0.2, HIP), (0.1, HIP, PAIN))) == pytest.approx(wanted, abs=1e-6)
    # Here only 0.02 lies outside.
    assert found(beam((0.68, HIP), (0.3,))) == pytest.approx({"hip": 0.7 / 1.02}, abs=1e-6)


def test_a_beam_too_unlikely_for_floats_still_has_shares():
    hypotheses = [Hypothesis((*HIP, END), -2000.0), Hypothesis((END,), -2000.0 - math.log(2))]
    assert found(hypotheses) == {"hip": 0.6}


def test_a_reading_out_of_reach_changes_no_answer_but_is_reported_when_asked_for():
    near, far = beam((0.9, HIP), (0.05,)), beam((0.001, HIP, KNEE))
    assert found(near + far, threshold=0, nbest=3) == found(near, threshold=0)
    assert len(decode(near + far, nbest=3).readings[2].mentions) == 2
    assert Policy().pruning < Policy(nbest=1).pruning == Policy(length_power=1).pruning == (math.inf,) * 3


def test_the_length_power_chooses_the_reading():
    hypotheses = beam((0.4,), (0.2, HIP))
    assert [list(found(hypotheses, length_power=power)) for power in (0, 1)] == [[], ["hip"]]


def test_consensus_can_give_an_answer_that_no_reading_holds():
    hypotheses = beam((0.4, HIP), (0.35, KNEE), (0.25, HIP, KNEE, PAIN))
    assert [list(found(hypotheses, threshold=t)) for t in (0.7, 0.62, 0.5, 0.2)] == [
        [],
        ["hip"],
        ["hip", "knee"],
        ["hip", "knee", "pain"],
    ]


def test_a_stored_models_mentions_overlap_only_if_some_reading_has_them_together():
    rule = {"threshold": 0, "overlaps": ("read together",)}
    assert list(found(beam((0.55, KNEE_PAIN), (0.45, PAIN)), **rule)) == ["knee pain"]
    assert list(found(beam((0.55, KNEE_PAIN), (0.45, HIP_PAIN, KNEE_PAIN)), **rule)) == ["hip pain", "knee pain"]


def test_readings_are_whole_answers_with_the_networks_probabilities():
    hypotheses = beam((0.5, HIP, KNEE), (0.25,), (0.125, PAIN))
    readings = decode(hypotheses, nbest=2).readings
    assert [(r.sentence, r.probability, [m.text for m in r.mentions]) for r in readings] == [
        ((0, 13), 0.5, ["hip", "knee"]),
        ((0, 13), 0.25, []),
    ]
    assert decode(hypotheses).readings is None


def fitted(dev, hypotheses, **like):
    return fit_policy(
        NerTask(["A"]), dev, [lambda examples: [Output(hypotheses)] * len(examples)] * len(dev), Policy(**like)
    )


@pytest.mark.parametrize(("gold", "name"), [([(0, 3)], "sum"), ([(0, 3), (4, 8), (9, 13)], "mean")])
def test_the_papers_way_takes_the_length_power_that_scores_best_on_dev(gold, name):
    dev = [Document(text=TEXT, mentions=tuple(Mention(spans=(span,), label="A") for span in gold))]
    found = fitted(dev, beam((0.4, HIP), (0.35, KNEE), (0.25, HIP, KNEE, PAIN)))
    assert (found.policy.name, found.scores["f1"]) == (name, 1)


@pytest.mark.parametrize(("threshold", "name"), [(None, "sum"), (0.5, "consensus 0.41")])
def test_an_overconfident_beam_is_calibrated_to_its_precision_on_dev(threshold, name):
    dev = [Document(text=TEXT, mentions=(Mention(spans=((0, 3),), label="A"),) * (i % 50 < 35)) for i in range(500)]
    found = fitted(dev, beam((0.95, HIP), (0.05,)), threshold=threshold)
    assert (found.policy.name, found.answers[0].mentions[0].confidence) == (name, pytest.approx(0.7, abs=0.01))
