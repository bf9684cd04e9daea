import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rerankner
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job_file import read_job
from rerankner.corpus.chains import chained, chains
from rerankner.corpus.document import TokenisedSentence, document_of_words
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.writing import write_corpus
from rerankner.network.grammar import END
from rerankner.network.search import Hypothesis, Output
from rerankner.rerank.policy import Policy
from rerankner.tasks.coreference.grammar import ChainGrammar, Link
from rerankner.tasks.coreference.task import CorefTask

GRAMMARS = st.builds(
    lambda new, given: ChainGrammar(len(given) + new, given),
    st.integers(1, 6),
    st.sampled_from([(), (0,), (1, 0, 2), (1, 1, 2, 0, 1)]),
)


def partition(links, given):
    return sorted(
        (chain if chain in given else 0, sorted(link[:2] for link in links if link.chain == chain))
        for chain in {link.chain for link in links}
    )


@given(GRAMMARS, st.data())
def test_no_walk_meets_a_dead_end_and_each_is_its_partitions_one_sequence(grammar, data):
    state, symbols = grammar.start(), ()
    while END not in symbols:
        choices = [symbol for span in grammar.allowed(state) for symbol in span]
        symbols += (data.draw(st.sampled_from([s for s in choices if s != END or len(symbols) > 12] or choices)),)
        state = grammar.advance(state, symbols[-1])
    links = list(grammar.to_links(symbols))
    assert len({link[:2] for link in links}) == len(links)
    assert grammar.to_symbols(links) == symbols


@given(GRAMMARS, st.data())
def test_any_spans_come_back_and_so_do_their_chains_unless_one_hides_another(grammar, data):
    word = st.integers(len(grammar.given), grammar.words - 1)
    spans = data.draw(st.dictionaries(st.tuples(word, word).map(sorted).map(tuple), st.integers(1, 4), max_size=5))
    links = sorted(Link(*span, chain) for span, chain in spans.items())
    back = list(grammar.to_links(grammar.to_symbols(links)))
    assert [link[:2] for link in back] == [link[:2] for link in links]
    if len({link.first for link in links}) == len(links):  # then each keeps its first word
        assert partition(back, grammar.given) == partition(links, grammar.given)


def story(names, id="d"):
    """Each name is followed by a pronoun for it, and a name that comes again is the same person."""
    sentences = [s for name in names for s in ([name, "was", "in", "pain", "."], ["it", "was", "better", "."])]
    document = document_of_words([TokenisedSentence(words, []) for words in sentences], id)
    mentions = [chained(document, 9 * i + at, 9 * i + at, name) for i, name in enumerate(names) for at in (0, 5)]
    return replace(document, mentions=tuple(mentions))


def test_chains_are_followed_across_the_windows_of_a_long_document():
    documents = [story(random.Random(seed).choices("abcdef", k=length)) for seed, length in enumerate((300, 2, 70))]
    task = CorefTask.learn(documents)
    targets = {example.words: example.target for example in task.examples(documents)}
    blank = [replace(document, mentions=None) for document in documents]
    found = list(
        task.predict(blank, lambda batch: [Output([Hypothesis(targets[e.words], 0.0)]) for e in batch], Policy())
    )
    assert [chains(d.mentions) for d in found] == [chains(d.mentions) for d in documents]
    assert (len(targets) > 15, max(map(len, targets)) <= 312, task.scores(documents, found)["f1"]) == (True, True, 1)


def test_the_reward_is_the_windows_conll_f1():
    [example] = (task := CorefTask()).examples([story("ab")])
    merged = example.grammar.to_symbols([Link(word, word, 1) for word in (0, 5, 9, 14)])
    muc, b_cubed, ceaf = 0.8, 2 / 3, 4 / 9
    assert task.reward(example, merged) == pytest.approx((muc + b_cubed + ceaf) / 3)
    assert (task.reward(example, example.target), task.reward(example, (END,))) == (1, 0)


def test_singletons_are_predicted_only_if_the_training_data_has_them():
    document = story("ab")
    with_one = replace(document, mentions=document.mentions[:3])
    [example] = CorefTask().examples([with_one])
    for trained_on, count in ((document, 2), (with_one, 3)):
        task = CorefTask.learn([trained_on])
        [found] = task.predict([document], lambda batch: [Output([Hypothesis(example.target, 0.0)])], Policy())
        assert len(found.mentions) == count


def test_a_closed_job_learns_from_conll_columns_and_predicts_chains(write_job, cli, tmp_path):
    rng, names = random.Random(0), ["naproxen", "ibuprofen", "aspirin"]
    for split, count in (("train", 48), ("dev", 8)):
        stories = [story(rng.choices(names, k=rng.randint(1, 3)), f"{split}{number}") for number in range(count)]
        write_corpus(stories, tmp_path / f"{split}.conll", None, Notes(), allow_loss=False)
    assert cli("init", tmp_path / "train.conll", "--output", tmp_path / "first.yaml").exit_code == 0
    assert ((first := read_job(tmp_path / "first.yaml", {})).task, first.reranks) == ("coref", True)

    data = {"train": "train.conll", "dev": "dev.conll", "test": None}
    sections = {"model": {"track": "closed", "rerank": True}, "train": {"batch_size": 2}, "calibrate": {"trials": 0}}
    job = write_job(tmp_path, task="coref", data=data, resources={"cpus": 1}, **sections)
    [result] = rerankner.run(job, workspace=tmp_path / "ws", quiet=True).jobs
    assert (result.dev["base"]["f1"] > 0.7, result.decoders["base"]) == (True, "rerank")
    tags = Tracker(Workspace.at(tmp_path / "ws")).client.get_run(result.run_id).data.tags
    assert (tags["task"], tags["track"]) == ("coref", "closed")
    [found] = rerankner.load("tiny", workspace=tmp_path / "ws").predict(["aspirin was in pain. it was better."])
    assert [(mention.text, mention.cluster) for mention in found.mentions] == [("aspirin", 0), ("it", 0)]
