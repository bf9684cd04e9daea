import math
import random
from dataclasses import replace
from itertools import combinations, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rerankner import Document
from rerankner.corpus.document import TokenisedSentence, document_of_words, mention_in
from rerankner.network.grammar import END
from rerankner.network.search import Hypothesis, Output
from rerankner.rerank.policy import Policy
from rerankner.tasks.entities.task import NerTask


def perfectly(task, documents):
    """What a network that always wrote the training target would predict."""
    targets = {example.words: example.target for example in task.examples(documents)}
    blank = [replace(document, mentions=None) for document in documents]
    found = task.predict(blank, lambda asked: [Output([Hypothesis(targets[e.words], 0.0)]) for e in asked], Policy())
    return [replace(each, relations=gold.relations) for each, gold in zip(found, documents, strict=True)]


def sentence(length, mentions):
    return document_of_words([TokenisedSentence([f"w{index}" for index in range(length)], mentions)], "d")


def test_the_sample_corpus_goes_to_sequences_and_back(sample):
    task = NerTask.learn(sample["train"])
    assert perfectly(task, sample["train"]) == sample["train"]
    assert task.coverage(sample["train"], training=True).out_of_reach == []


@given(st.integers(1, 900), st.data())
def test_windows_give_each_mention_of_a_long_sentence_once(length, data):
    starts = data.draw(st.sets(st.integers(0, length - 1), min_size=1, max_size=30))
    document = sentence(length, [([start, min(start + 80, length - 1)], "A") for start in sorted(starts)])
    task = NerTask.learn([document])
    assert perfectly(task, [document]) == [document]
    assert max(len(example.words) for example in task.examples([document])) <= 256


def test_what_cannot_be_expressed_is_counted():
    text = "Took 20xy daily"
    spans = {"A": (5, 7), "B": (10, 15)}
    document = Document(id="d", text=text, mentions=tuple(mention_in(text, [s], label) for label, s in spans.items()))
    assert NerTask(["A", "B"]).coverage([document], training=True).out_of_reach == []
    assert NerTask(["A"]).coverage([document], training=False).out_of_reach == [
        "A '20' in document d",
        "B 'daily' in document d",
    ]
    assert len(NerTask(["A"]).coverage([sentence(600, [([0, 500], "A")])], training=True).out_of_reach) == 1


def test_the_step_limit_admits_the_densest_training_target():
    dense = sentence(6, [(indices, "A") for indices in combinations(range(6), 3)])
    [example] = NerTask.learn([dense]).examples([dense])
    assert len(example.target) == 81 <= example.grammar.step_limit


def test_the_reward_is_f1_and_nothing_matches_nothing():
    task = NerTask(["A"])
    two, none = task.examples([sentence(3, [([0], "A"), ([1, 2], "A")]), sentence(3, [])])
    assert [task.reward(two, s) for s in (two.target, (2, 1, END), (2, 1, 3, 1, END), (END,))] == [1, 2 / 3, 0.5, 0]
    assert [task.reward(none, s) for s in ((END,), (2, 1, END))] == [1, 0]


@pytest.mark.parametrize(
    ("training", "expected"),
    [
        ("IL-2 rose 0.5 , said Smith .", "CD-4 fell 1.25 , then - 3 . 7"),
        ("IL - 2 rose 0 . 5 , said Smith .", "CD - 4 fell 1 . 25 , then - 3 . 7"),
        ("IL -2 rose 0.5, said Smith .", "CD -4 fell 1.25, then - 3 . 7"),
    ],
)
def test_raw_text_is_cut_as_the_training_corpus_was(training, expected):
    corpus = [document_of_words([TokenisedSentence(training.split(), [([0], "A")])], None)] * 5
    task = NerTask.learn(corpus)
    task, seen = task.for_raw_text(task.examples(corpus)), []

    def search(examples):
        seen.extend(word for example in examples for word in example.words)
        return [Output([Hypothesis((END,), 0.0)]) for _ in examples]

    list(task.predict([Document(text="CD-4 fell 1.25, then-3 . 7"), *corpus[:1]], search, Policy()))
    assert " ".join(seen) == f"{expected} {training}"
    assert set("".join(task.segmenter.joins)) <= set("Aa0-., ")


def test_a_document_is_whole_wherever_the_work_is_divided(sample, monkeypatch):
    documents = [*sample["train"][:9], Document(text="", mentions=()), sentence(700, [([3], "Drug"), ([650], "Drug")])]
    monkeypatch.setattr("rerankner.tasks.entities.task.WORDS_AT_ONCE", 20)
    monkeypatch.setattr("rerankner.tasks.entities.task._WORDS_A_PASSAGE", 10)
    assert perfectly(NerTask.learn(documents), documents) == documents


@pytest.mark.parametrize(
    "texts", [repeat("Knee pain."), repeat(""), ["word " * 300_000]], ids=["many", "empty", "long"]
)
def test_only_so_much_is_searched_at_once(texts):
    sizes = []

    def search(examples):
        sizes.append(sum(len(example.words) for example in examples))
        return [Output([Hypothesis((END,), 0.0)]) for _ in examples]

    assert next(NerTask(["A"]).predict((Document(text=text) for text in texts), search, Policy())).mentions == ()
    assert max(sizes, default=0) < 70_000


def test_the_readings_of_a_long_sentence_cover_it_once_and_merge_what_differs_elsewhere():
    beam = [Hypothesis((END,), math.log(0.5)), Hypothesis((2, 1, END), math.log(0.25))]
    long = sentence(300, [])
    [found] = NerTask(["A"]).predict([long], lambda examples: [Output(beam) for _ in examples], Policy(nbest=2))
    assert [(long.text[slice(*r.sentence)].split()[0], r.probability, len(r.mentions)) for r in found.readings] == [
        ("w0", 0.5, 0),
        ("w0", 0.25, 1),
        ("w176", 0.75, 0),
    ]
    assert [found.readings[0].sentence[1] + 1, len(long.text)] == list(found.readings[2].sentence)


def searched(task, *texts):
    seen = []

    def search(examples):
        seen.extend(examples)
        return [Output([Hypothesis((END,), 0.0)]) for _ in examples]

    list(task.predict([Document(text=text) for text in texts], search, Policy()))
    return seen


def test_a_bullet_is_not_read_unless_a_training_mention_starts_at_it():
    text = "Plan:\n  - rest\n2) ice - daily\n* [x] 5 mg\n•"
    assert [" ".join(e.words) for e in searched(NerTask(["A"]), text)] == ["Plan :", "rest", "ice - daily", "5 mg"]
    document = Document(text=text, mentions=(mention_in(text, [(15, 21)], "A"),))
    assert [" ".join(e.words) for e in NerTask(["A"]).examples([document])][1:3] == ["rest", "2 ) ice - daily"]


@pytest.mark.parametrize(("knows", "kept", "window"), [(True, 40, 20), (False, 128, 32)])
def test_raw_text_far_longer_than_the_training_sentences_is_read_in_windows_of_their_length(knows, kept, window):
    task = NerTask(["A"])
    task = task.for_raw_text(task.examples([sentence(20, [])] * 3)) if knows else task
    assert [max(len(e.words) for e in searched(task, "w " * length)) for length in (kept, kept + 1)] == [kept, window]
    text = " ".join(f"w{index}" for index in range(333))
    every_word = lambda e: (*(s for at in range(len(e.words)) for s in (2 + at, 1)), END)  # noqa: E731
    [found] = task.predict(
        [Document(text=text)], lambda batch: [Output([Hypothesis(every_word(e), 0)]) for e in batch], Policy()
    )
    assert [mention.text for mention in found.mentions] == text.split()


def test_context_is_alike_in_training_and_prediction_and_never_crosses_documents():
    texts = ["A b! Cc! Dd e f g! Hh!", "Xx y!"]
    documents = [Document(text=text, mentions=(mention_in(text, [(0, 1)], "A"),)) for text in texts]
    task = NerTask.learn(documents, context=4)
    expected = [("", "Cc ! Dd e"), ("A b !", "Dd e f g"), ("b ! Cc !", "Hh !"), ("e f g !", ""), ("", "")]
    for examples in (task.examples(documents), searched(task, *texts)):
        assert [(" ".join(e.neighbours.before), " ".join(e.neighbours.after)) for e in examples] == expected
    [first, *_] = examples = task.examples(documents)
    assert task.swapper(examples)(first, 1, random.Random(0)).neighbours == first.neighbours


def test_a_window_of_a_long_sentence_has_the_words_next_to_it_as_context():
    for example in NerTask(["A"], context=3).examples([sentence(700, [])]):
        numbers = [int(word[1:]) for word in (*example.neighbours.before, *example.words, *example.neighbours.after)]
        assert numbers == [*range(numbers[0], numbers[-1] + 1)]
        assert (len(example.neighbours.before), len(example.neighbours.after)) in ((0, 3), (3, 3), (3, 0))
