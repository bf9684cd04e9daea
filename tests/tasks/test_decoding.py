import math

import pytest

from rerankner import Document, Mention
from rerankner.model.grammar import END
from rerankner.model.search import Hypothesis
from rerankner.tasks.choosing import BEST_READING, CONSENSUS, DevBeams, best
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.ner.task import NerTask
from rerankner.tasks.trained import TrainedModel

TEXT = "hip knee pain"
HIP, KNEE, PAIN, HIP_PAIN, KNEE_PAIN = (2, 1), (3, 1), (4, 1), (2, 4, 1), (3, 4, 1)


def beam(*readings):
    return [Hypothesis((*sum(mentions, ()), END), math.log(probability)) for probability, *mentions in readings]


def decode(hypotheses, **decoder):
    [document] = NerTask(["A"]).predict([Document(text=TEXT)], lambda examples: [hypotheses], Decoder(**decoder))
    return document


def found(hypotheses, **decoder):
    return {mention.text: mention.confidence for mention in decode(hypotheses, **decoder).mentions}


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
    assert Decoder().reach < Decoder(nbest=1).reach == Decoder(length_power=1).reach == (math.inf, math.inf)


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


def test_mentions_overlap_only_if_some_reading_has_them_together():
    assert list(found(beam((0.55, KNEE_PAIN), (0.45, PAIN)), threshold=0)) == ["knee pain"]
    assert list(found(beam((0.55, KNEE_PAIN), (0.45, HIP_PAIN, KNEE_PAIN)), threshold=0)) == ["hip pain", "knee pain"]


def test_readings_are_whole_answers_with_the_networks_probabilities():
    hypotheses = beam((0.5, HIP, KNEE), (0.25,), (0.125, PAIN))
    readings = decode(hypotheses, nbest=2).readings
    assert [(r.sentence, r.probability, [m.text for m in r.mentions]) for r in readings] == [
        ((0, 13), 0.5, ["hip", "knee"]),
        ((0, 13), 0.25, []),
    ]
    assert decode(hypotheses).readings is None


@pytest.mark.parametrize(
    ("gold", "name"), [([(0, 3)], "sum"), ([(0, 3), (4, 8), (9, 13)], "mean"), ([(0, 3), (4, 8)], "consensus 0.5")]
)
def test_the_decoder_is_the_one_that_scores_best_on_dev_which_is_searched_once(monkeypatch, gold, name):
    searched = []

    def search(network, examples, *_):
        searched.extend(examples)
        return [beam((0.4, HIP), (0.35, KNEE), (0.25, HIP, KNEE, PAIN)) for _ in examples]

    monkeypatch.setattr("rerankner.tasks.choosing.beam_search", search)
    dev = [Document(text=TEXT, mentions=tuple(Mention(spans=(span,), label="A") for span in gold))]
    scores = DevBeams(TrainedModel(None, NerTask(["A"]), beams=3), dev, None).scores(BEST_READING + CONSENSUS)
    assert (best(scores).name, scores[best(scores)]["f1"], len(searched)) == (name, 1, 1)


def test_an_overconfident_beam_is_calibrated_to_its_precision_on_dev(monkeypatch):
    monkeypatch.setattr(
        "rerankner.tasks.choosing.beam_search", lambda _, new, *__: [beam((0.95, HIP), (0.05,)) for _ in new]
    )
    dev = [Document(text=TEXT, mentions=(Mention(spans=((0, 3),), label="A"),) * (i % 10 < 7)) for i in range(500)]
    beams = DevBeams(TrainedModel(None, NerTask(["A"]), beams=2), dev, None)
    [decoder] = beams.calibrated([Decoder()])
    assert beams.predict(decoder)[0].mentions[0].confidence == pytest.approx(0.7, abs=0.01)
