import math
from dataclasses import replace

import pytest

from rerankner import Document, Mention
from rerankner.corpus.document import mention_in
from rerankner.network.grammar import Entity, to_symbols
from rerankner.network.search import Hypothesis, Output
from rerankner.network.span_logits import FLOOR, SpanLogits
from rerankner.rerank.features import Features
from rerankner.rerank.fitting import fit_fastest_policy, fit_policy
from rerankner.rerank.lexicon import Lexicon
from rerankner.rerank.policy import Combiner, Policy
from rerankner.tasks.coreference.task import CorefTask
from rerankner.tasks.entities.task import NerTask

TEXT, TASK = "hip knee pain", NerTask(["A"])
HIP, KNEE, KNEE_PAIN, HIP_PAIN = (Entity(pointers, 1) for pointers in ((2,), (3,), (3, 4), (2, 4)))


def beam(logits, *readings):
    hypotheses = [Hypothesis(to_symbols(entities), math.log(chance)) for chance, *entities in readings]
    return Output(hypotheses, {e: SpanLogits(x, x, x, FLOOR, x > -3, False) for e, x in logits.items()})


def decode(scored, policy):
    [document] = TASK.predict([Document(text=TEXT)], lambda examples: [scored], policy)
    return document


def reranking(*overlaps, gap_threshold=None, threshold=0.4, **more):
    return Policy(Combiner((*Features(), 0), reads_scorer=True), threshold, gap_threshold, overlaps, **more)


def fitted(task, dev, scored):
    found = fit_policy(task, dev, [lambda examples: [scored] * len(examples)] * len(dev), reranking())
    return found.policy, found.answers


def texts(document):
    return [mention.text for mention in document.mentions]


def annotated(*spans):
    return Document(text=TEXT, mentions=tuple(Mention(spans=(span,), label="A") for span in spans))


def test_the_scorer_adds_what_no_reading_has_and_overrules_a_reading():
    assert texts(decode(beam({HIP: 6, KNEE: -6}, (0.9, KNEE), (0.1,)), reranking())) == ["hip"]


def test_mentions_overlap_only_as_the_training_data_does():
    scored = beam({KNEE: 3, KNEE_PAIN: 4}, (0.9, KNEE, KNEE_PAIN))
    assert [texts(decode(scored, reranking(*kinds))) for kinds in ((), ["crossing"], ["nested"])] == [
        ["knee pain"],
        ["knee pain"],
        ["knee", "knee pain"],
    ]


def test_a_users_threshold_holds_for_mentions_with_gaps_too():
    scored, policy = beam({HIP_PAIN: -1}, (0.7,), (0.3, HIP_PAIN)), reranking(gap_threshold=0.1)
    [mention] = decode(scored, policy).mentions
    assert 0.1 < mention.confidence < 0.4
    assert texts(decode(scored, policy.keeping(0.4))) == []


def test_the_unlikely_readings_that_nbest_asks_for_change_nothing():
    usual, longer = beam({HIP: 1}, (0.9, HIP)), beam({HIP: 1, KNEE: -4}, (0.9, HIP), (1e-6, HIP, KNEE))
    first, second = decode(usual, reranking(threshold=0)), decode(longer, reranking(threshold=0, nbest=2))
    assert [(m.text, m.confidence) for m in second.mentions] == [(m.text, m.confidence) for m in first.mentions]
    assert [texts(reading) for reading in second.readings] == [["hip"], ["hip", "knee"]]


def test_the_combiner_learns_whom_to_trust_and_its_confidence_is_calibrated():
    """The beam is always sure of the wrong word, and the scorer's is right four times in five."""
    dev = [annotated(*[(0, 3)] * (number % 25 < 20)) for number in range(500)]
    scored = beam({HIP: 0, KNEE: -2}, (0.99, KNEE))
    policy, held_out = fitted(TASK, dev, scored)
    [mention] = decode(scored, policy).mentions
    assert (policy.name, mention.text, mention.confidence) == ("rerank", "hip", pytest.approx(0.8, abs=0.01))
    assert (policy.threshold, TASK.scores(dev, held_out)["f1"]) == (0.44, pytest.approx(8 / 9))


def test_a_dev_sentence_is_judged_by_a_combiner_that_did_not_see_its_gold():
    def confidences(dev):
        scored = beam({HIP: 2}, (0.9, HIP))
        return [d.mentions[0].confidence for d in fitted(TASK, dev, scored)[1]]

    dev = [annotated((0, 3))] * 10
    before, after = confidences(dev), confidences([replace(dev[0], mentions=()), *dev[1:]])
    assert (after[0] == before[0], after[1] < before[1]) == (True, True)


def test_the_grammar_has_gaps_only_if_the_training_data_has(easy):
    flat = [replace(d, mentions=tuple(m for m in d.mentions if len(m.spans) == 1)) for d in easy["train"]]
    assert [NerTask.learn(each).grammar(["a"]).gaps for each in (easy["train"], flat)] == [True, False]


def test_a_name_that_is_sure_elsewhere_in_its_document_is_found_where_it_is_doubtful():
    sure, doubtful = beam({HIP: 5}, (0.99, HIP)), beam({HIP: -1}, (0.7,), (0.3, HIP))

    def found(*texts):
        beams = iter([sure, sure, doubtful])
        documents = TASK.predict(
            [Document(text=text) for text in texts], lambda e: [next(beams) for _ in e], reranking()
        )
        return sum(len(document.mentions) for document in documents)

    assert [
        found("Hip up. Hip down. HIP too."),
        found("Hip up. Hip down. Leg too."),
        found("Hip up. Hip down.", "Hip."),
    ] == [3, 2, 2]


def test_the_lexicon_counts_phrases_and_their_ends_and_answers_for_few_others():
    sentences = [("Knee pain", [(0, 9)]), ("no knee pain", [(3, 12)]), ("knee pain score", []), ("in pain", [])]
    documents = [Document(text=t, mentions=tuple(mention_in(t, [s], "A") for s in spans)) for t, spans in sentences]
    lexicon = Lexicon.learn(TASK.examples(documents), 1)
    assert [*map(math.exp, lexicon.familiarity(("knee", "pain"), 1))] == pytest.approx([3, 2, 21 / 4, 21 / 5])
    by_chance = sum(lexicon.familiarity((f"name{number}",), 1).annotated > 0 for number in range(5000))
    assert 25 < by_chance < 75


def test_a_coreference_mention_has_the_combiners_confidence_and_a_doubtful_one_is_dropped():
    task, she, her = CorefTask(), Entity((2,), 1), Entity((4,), 1)
    logits = {entity: SpanLogits(logit, 0, 0, FLOOR, True, False) for entity, logit in ((she, 4), (her, -4))}
    scored = Output([Hypothesis((2, 2, 1, 4, 4, 2, 0), 0)], logits)
    dev = [Document(text="she lost her", mentions=(Mention(spans=((0, 3),), label=task.labels[0], cluster=0),))] * 50
    policy, held_out = fitted(task, dev, scored)
    assert {(m.text, m.confidence > 0.9) for document in held_out for m in document.mentions} == {("she", True)}
    [found] = task.predict(dev[:1], lambda examples: [scored], policy.keeping(0))
    assert [(m.text, m.cluster, m.confidence < 0.1) for m in found.mentions] == [("she", 0, False), ("her", 0, True)]


def test_a_sentence_that_the_scorer_is_sure_of_has_one_answer_whether_it_was_searched_or_not():
    searched = beam({HIP: 2, KNEE: -6}, (0.9, KNEE), (0.1,))._replace(certainty=2.6)
    unsearched = Output([], {HIP: searched.logits[HIP]}, 2.6)
    [hip] = decode(unsearched, reranking().trusting(2)).mentions
    assert (hip.text, hip.confidence) == ("hip", pytest.approx(1 / (1 + math.exp(-2))))
    assert decode(searched, reranking(nbest=2).trusting(2)).mentions == (hip,)
    assert decode(searched, reranking().trusting(3)).mentions == ()


@pytest.mark.parametrize(("gold", "certainty"), [((0, 3), 0.5), ((4, 8), 4)])
def test_the_beam_is_left_out_only_where_dev_shows_that_it_adds_nothing(gold, certainty):
    scored = beam({HIP: 2, KNEE: -6}, (0.9, KNEE), (0.1,))._replace(certainty=2.6)
    found = fit_fastest_policy(
        TASK, [annotated(gold)] * 50, [lambda examples: [scored] * len(examples)] * 50, reranking()
    )
    assert (found.policy.pruning.certainty, found.scores["f1"]) == (certainty, 1)


def test_nor_where_it_finds_mentions_with_gaps_however_few_they_are():
    usual = beam({HIP: 2}, (1, HIP))._replace(certainty=9)
    logits = {HIP_PAIN: SpanLogits(0, 2, 2, FLOOR, is_proposed=False, is_too_long=False)}
    rare = Output([Hypothesis(to_symbols([HIP_PAIN]), 0)], logits, certainty=1.5)
    gapped = Document(text="hip knee ache", mentions=(Mention(spans=((0, 3), (9, 13)), label="A"),))

    def search(examples):
        return [rare if "ache" in example.words else usual for example in examples]

    found = fit_fastest_policy(TASK, [annotated((0, 3))] * 400 + [gapped], [search] * 401, reranking())
    assert (found.policy.pruning.certainty, found.scores["discontinuous_f1"]) == (2, 1)
