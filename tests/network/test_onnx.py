"""The graphs against the torch modules that they are exported from, on other shapes than they were traced on."""

import copy

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from rerankner.network.grammar import Example, Neighbours
from rerankner.network.modules.backbone import find_backbone, load_backbone
from rerankner.network.modules.bert import FAMILY, ROBERTAS
from rerankner.network.modules.scorer import ScorerShape
from rerankner.network.modules.small import SmallPointer
from rerankner.network.onnx.export import export_graphs, quantise_encoder
from rerankner.network.onnx.network import OnnxNetwork, read_vocabulary
from rerankner.network.onnx.weights import with_weights
from rerankner.network.prefixes import root
from rerankner.network.search import beam_search
from rerankner.tasks.coreference.grammar import ChainGrammar
from rerankner.tasks.entities.grammar import EntityGrammar

WORDS = st.sampled_from(["pain", "Knee", "IL-2", "the", "\u200b", "[SEP]", "</s>", "é日", "q7" * 40, "."])
SENTENCES = st.lists(st.lists(WORDS, min_size=1, max_size=9).map(tuple), min_size=1, max_size=4)
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 66}


def entities(words, neighbours=()):
    return Example("", words, EntityGrammar(2, len(words), 30), neighbours=Neighbours(neighbours, neighbours, 6))


def chains(words, neighbours=()):
    return Example("", words, ChainGrammar(len(words), (1, 1, 2)[: len(words) // 3]))


@pytest.fixture(scope="module", params=[*((kind, entities) for kind in FAMILY), ("bert", chains), ("roberta", chains)])
def twins(request, backbones, tmp_path_factory):
    """A network with every weight made to count, what makes its graphs run, and what makes its examples."""
    kind, example = request.param
    _, tokenizer = load_backbone(find_backbone(str(backbones["roberta" if kind in ROBERTAS else "bert"])))
    own = {"distilbert": {"hidden_dim": 48}, "electra": {"embedding_size": 16, "intermediate_size": 48}}
    sizes = SIZES | own.get(kind, {"intermediate_size": 48})
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **sizes)
    torch.manual_seed(0)
    labels = ("A", "B") if example is entities else ("mention",)
    network = SmallPointer(transformers.AutoModel.from_config(config), tokenizer, labels, example is chains).eval()
    network.add_scorer(ScorerShape(4, gaps=example is entities))
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    tokenizer.save_pretrained(folder := tmp_path_factory.mktemp("tokenizer"))
    weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    exported = export_graphs(network)

    def on_onnx(int8):
        graphs = with_weights(exported, weights, int8=int8)
        return OnnxNetwork(graphs, config.to_dict(), read_vocabulary(folder), labels)

    return network.eval(), on_onnx(False), on_onnx(True), example


@settings(max_examples=12)
@given(sentences=SENTENCES, neighbours=st.lists(WORDS, max_size=3).map(tuple), rng=st.randoms(use_true_random=True))
def test_in_float32_they_score_any_tree_of_prefixes_and_any_span_alike(twins, sentences, neighbours, rng):
    ours, twin, _, example = twins
    examples = [example(words, neighbours) for words in sentences]
    memory, twins_memory = ours.start(examples), twin.start(examples)
    for grids in zip(twin.grids(twins_memory, examples), ours.grids(memory, examples), strict=True):
        np.testing.assert_allclose(*grids, atol=2e-4)

    rows = [[root(each.grammar)] for each in examples]
    while any(rows) and (cached := memory.cached) < 24:
        log_probs = ours.step(memory, rows)
        np.testing.assert_allclose(twin.step(twins_memory, rows), log_probs, atol=5e-4)
        for number, row in enumerate(rows):
            allowed = [each for each in np.argwhere(log_probs[number, : len(row)] > -np.inf).tolist() if each[1]]
            chosen = rng.sample(allowed, min(len(allowed), rng.randint(1, 3)))
            rows[number] = [row[at].extend(symbol, cached + at, ours.first_pointer) for at, symbol in chosen]


def test_the_packed_encoder_is_transformers_own(twins):
    ours, _, _, example = twins
    examples = [example(tuple(text.split())) for text in ("no rash", "Hip and knee pain " * 20, "pain")]
    (theirs := copy.copy(ours)).bert = None
    torch.testing.assert_close(ours.start(examples).inputs, theirs.start(examples).inputs, atol=1e-4, rtol=0)


def test_int8_is_near_and_does_not_depend_on_the_batch(twins):
    ours, _, int8, example = twins
    examples = [example(tuple(text.split())) for text in ("no rash", "Hip and knee pain after the tablets", "pain")]
    rows = [[root(each.grammar)] for each in examples]
    exact, rounded = (np.exp(each.step(each.start(examples), rows)) for each in (ours, int8))
    assert 1e-5 < np.abs(exact - rounded).max() < 0.05
    assert_same_alone_and_together(int8, examples)


@pytest.mark.parametrize(("kind", "backbone"), [("bart", "bart"), ("small", "t5")])
def test_so_is_an_encoder_that_stays_in_torch(make_network, kind, backbone):
    examples = [entities(tuple(text.split())) for text in ("no rash", "Hip and knee pain after the tablets", "pain")]
    quantise_encoder(int8 := make_network(kind, backbone))
    exact, rounded = (each.start(examples).keys for each in (make_network(kind, backbone), int8))
    assert 1e-4 < (exact - rounded).norm() / exact.norm() < 0.1
    assert_same_alone_and_together(int8, examples)


def assert_same_alone_and_together(network, examples):
    network.subwords_a_batch = 32
    for each, (together, *_) in zip(examples, beam_search(network, examples, 3, threads=2), strict=True):
        [(alone, *_)] = beam_search(network, [each], 3)
        assert [h.symbols for h in together] == [h.symbols for h in alone]
        assert [h.log_prob for h in together] == pytest.approx([h.log_prob for h in alone], rel=1e-5, abs=1e-5)
