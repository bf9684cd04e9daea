"""Which pairs the fact head is asked about, what it is taught, and that its graph computes what torch does."""

import random
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rerankner._errors import InputError
from rerankner.config.job import Job
from rerankner.config.trial import Noise, RiskLoss
from rerankner.corpus.document import Document, Relation, mention_in
from rerankner.corpus.reading.source import Notes
from rerankner.network.grammar import Entity
from rerankner.network.onnx.export import export_graphs
from rerankner.network.onnx.network import Session
from rerankner.network.onnx.weights import with_weights
from rerankner.network.pairs import Channel, FactSchema, Placed, Stretch, blocks
from rerankner.pipeline.outputs import with_outputs
from rerankner.tasks import task_from_spec
from rerankner.tasks.entities.task import NerTask
from rerankner.training import tables
from rerankner.training.calibration import Calibration
from rerankner.training.fact_loss import fact_loss
from rerankner.training.loop import document_batches
from rerankner.training.parent import inherit

CHANNELS = (Channel("attribute", "Negated", ((1, 1),)), Channel("relation", "Causes", ((0, 1), (1, 1))))
EVERY_KIND = ("attribute", "relation", "concept relation")


def stretches_of(labels):
    return [
        Stretch(len(own) + 40, n, [Placed([at], label) for at, label in enumerate(own)]) for n, own in enumerate(labels)
    ]


def asked(schema, stretches):
    return Counter(
        (block.first_mention + block.arrays.head[pair], block.first_mention + block.arrays.tail[pair], channel)
        for block in blocks(schema, stretches)
        for pair, channel in zip(*block.arrays.allowed.nonzero(), strict=True)
    )


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=80), max_size=20), st.integers(0, 3), st.integers(0, 9)
)
def test_each_pair_in_reach_is_asked_once(labels, sentences_apart, mentions_apart):
    mentions = [(sentence, label) for sentence, own in enumerate(labels) for label in own]
    wanted = Counter(
        (head, tail, channel)
        for head, (sentence, label) in enumerate(mentions)
        for tail in range(max(0, head - mentions_apart), min(len(mentions), head + mentions_apart + 1))
        if abs(sentence - mentions[tail][0]) <= sentences_apart
        and (label, mentions[tail][1]) in CHANNELS[channel := int(head != tail)].ends
    )
    assert asked(FactSchema(CHANNELS, sentences_apart, mentions_apart), stretches_of(labels)) == wanted


def test_a_list_costs_pairs_in_proportion_to_its_length():
    counts = [asked(FactSchema(CHANNELS, 0, 32), stretches_of([[1] * size])).total() for size in (200, 400)]
    assert counts[1] - counts[0] == 200 * 65
    assert counts[0] < 200 * 65


@pytest.fixture(scope="module")
def task(notes):
    return NerTask.learn(notes["train"]).with_facts(notes["train"], EVERY_KIND, Notes())


def test_the_schema_has_what_training_has_and_survives_json(task):
    assert task.facts == FactSchema(
        (
            Channel("attribute", "Negated", ((1, 1),)),
            Channel("attribute", "Time", ((1, 1),), "now", required=True),
            Channel("attribute", "Time", ((1, 1),), "past", required=True),
            Channel("concept relation", "Leads to", ((0, 1),)),
            Channel("relation", "Causes", ((0, 1),)),
        ),
        sentences_apart=2,
        mentions_apart=32,
    )
    assert task_from_spec(task.spec()) == task


def test_free_text_in_an_attribute_never_reaches_the_model():
    def document(number):
        attributes = {"Comment": f"ask patient {number}", "Ward": f"ward {number // 3}", "Grade": "high"}
        return Document(text="flu", id=number, mentions=(mention_in("flu", [(0, 3)], "D", attributes=attributes),))

    documents, notes = [*map(document, range(120))], Notes()
    schema = NerTask.learn(documents).with_facts(documents, EVERY_KIND, notes).facts
    assert [(each.name, each.value) for each in schema.channels] == [("Grade", "high")]
    assert ["'Comment'" in notes.warnings()[0], "'Ward'" in notes.warnings()[1]] == [True, True]


def test_marks_hold_the_facts_and_survive_the_table(task, notes, tmp_path):
    first, _, last = examples = task.examples(notes["train"][:1])
    drug, sign = first.marks
    assert drug.facts == ((3, last.marks[0].concepts[0]), (4, sign.number))
    assert sign.facts == ((2, sign.number),)
    tables.write_examples(tmp_path / "train.parquet", examples)
    assert tables.read_examples(tmp_path / "train.parquet", task) == examples


def test_a_swapped_mention_keeps_its_facts(sample):
    documents = sample["train"][:150]
    task = NerTask.learn(documents).with_facts(documents, EVERY_KIND, Notes())
    examples, rng = task.examples(documents), random.Random(0)
    for swap, example in product((task.swapper(examples), task.coordinator(examples)), examples):
        swapped = swap(example, 1, rng)
        assert {mark.entity for mark in swapped.marks} <= swapped.grammar.entities(swapped.target)
        before, after = ({(m.number, m.entity.label, m.facts) for m in each.marks} for each in (example, swapped))
        assert {mark for mark in before if task.labels[mark[1] - 1] == "Drug"} <= after <= before


def test_batches_keep_documents_whole_unless_they_are_too_long():
    documents = [number for number, size in enumerate([3, 9, 1, 25, 4, 7, 10, 2]) for _ in range(size)]
    batches = document_batches(documents, 10, random.Random(0))
    assert sorted(index for batch in batches for index in batch) == [*range(len(documents))]
    spread = Counter(document for batch in batches for document in {documents[index] for index in batch})
    assert {document for document, count in spread.items() if count > 1} == {3}
    assert (len(batches) <= 7, max(map(len, batches)) < 20) == (True, True)


@pytest.fixture
def network(make_network, task):
    (network := make_network(labels=task.labels)).add_fact_head(task.facts)
    return network.eval()


def test_the_loss_leaves_out_unknown_relations_and_counts_made_up_mentions(network, task, notes):
    def loss(document, made_up=False):
        examples = task.examples([document])
        unmarked = [[Entity((network.first_pointer,), 1)] * (made_up and each is examples[0]) for each in examples]
        return fact_loss(network.facts, network.word_states(network.start(examples)).clone(), examples, unmarked).item()

    known, unknown = notes["train"][0], replace(notes["train"][0], relations=None)
    assert loss(unknown) < loss(replace(known, relations=())) < loss(known)
    assert loss(replace(known, relations=()), made_up=True) > loss(replace(known, relations=()))
    assert loss(replace(known, mentions=(), relations=())) == 0


def test_the_graph_computes_what_torch_does_for_any_size(network, task):
    weights = {name: each.numpy() for name, each in network.state_dict().items()}
    run = Session(with_weights({"facts": export_graphs(network)["facts"]}, weights, int8=False)["facts"])
    for labels in ([[1]], [[0, 1, 1], [1, 0], [0, 0, 1, 1, 1]]):
        [block] = blocks(task.facts, stretches_of(labels))
        states = np.random.default_rng(0).normal(size=(len(block.arrays.sentence), 32)).astype(np.float32)
        [logits] = run(block.arrays._asdict() | {"states": states})
        assert logits == pytest.approx(network.pair_logits(states, block.arrays), abs=1e-4)


def test_a_warm_start_finds_each_channel_by_its_name(network, make_network, task):
    (child := make_network(labels=("Dose", *task.labels))).add_fact_head(FactSchema(CHANNELS[::-1]))
    inherit(child, network)
    assert torch.equal(child.facts.output.weight, network.facts.output.weight[[4, 0]])
    assert torch.equal(child.facts.marks[1:], network.facts.marks)


@pytest.mark.parametrize(
    ("outputs", "kinds"),
    [(None, {"attribute", "relation"}), ([], set()), (["concepts", "relations"], {"relation", "concept relation"})],
)
def test_a_job_learns_what_it_asks_for(notes, outputs, kinds):
    job, said = Job(name="x", data={"train": "x"}, model={"outputs": outputs}), Notes()
    schema = with_outputs(NerTask.learn(notes["train"]), job, notes["train"], said).facts
    assert {each.kind for each in (schema.channels if schema else ())} == kinds
    assert ["give model.vocabulary" in each for each in said.warnings()] == [True] * (outputs is None)


@pytest.mark.parametrize(
    ("output", "message"),
    [("attributes", "has none"), ("relations", "are between concepts"), ("concepts", "train has no ids")],
)
def test_an_output_that_the_data_lacks_is_refused(output, message):
    relations = (Relation(label="R", head_concept="1", tail_concept="2"),)
    documents = [Document(text="flu", mentions=(mention_in("flu", [(0, 3)], "D"),), relations=relations)]
    with pytest.raises(InputError, match=message):
        with_outputs(NerTask(["D"]), Job(name="x", data={"train": "x"}, model={"outputs": output}), documents, Notes())


def test_noise_never_hides_a_word_that_a_fact_may_rest_on(network, task, notes, monkeypatch):
    examples, seen, encode = task.examples(notes["train"][:1]), [], network.encode
    monkeypatch.setattr(network, "encode", lambda batch: seen.append(batch) or encode(batch))
    Calibration(RiskLoss(alpha=0, temperature=1), None, Noise(word_masking=1))(network, examples)
    words = [word for each in examples for word in each.words]
    hidden = [word for word, id in zip(words, seen[0].ids[seen[0].first], strict=True) if id == network.mask_id]
    assert sorted(hidden) == sorted(mention.text for mention in notes["train"][0].mentions)


def test_a_rare_attribute_weighs_more(sample):
    def weight(documents):
        [channel] = NerTask.learn(documents).with_facts(documents, ["attribute"], Notes()).facts.channels
        return channel.weight

    denials = [each for each in sample["train"] if any((m.attributes or {}).get("Negated") for m in each.mentions)]
    assert (weight(sample["train"]), weight(denials)) == (8, 1)
