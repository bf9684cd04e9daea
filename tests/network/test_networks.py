import pytest
import torch

from rerankner.network.grammar import END, Example, Neighbours
from rerankner.network.modules.backbone import find_backbone, load_backbone
from rerankner.network.modules.small import first_taken
from rerankner.network.search import beam_search
from rerankner.tasks.entities.grammar import EntityGrammar
from rerankner.training.losses import log_likelihoods, mle_objective


def example(words, target=(END,)):
    return Example("", tuple(words), EntityGrammar(2, len(words), 12), target)


@torch.no_grad()
def test_the_paper_network_is_transformers_bart_under_appendix_c(make_network, backbones):
    network = make_network("bart", labels=("pain", "dry mouth"))
    bart, tokenizer = load_backbone(find_backbone(str(backbones["bart"])))
    words, target = ["Xyzzy", "caused", "hiccoughs"], (3, 5, 1, 5, 2, END)
    encoded = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    first = [encoded.word_ids().index(word) for word in range(3)]
    table = bart.shared.weight
    tokens = table[encoded["input_ids"][0, first]]
    labels = torch.stack([table[tokenizer.encode(name, add_special_tokens=False)].mean(0) for name in network.labels])
    fed = torch.cat([table[[tokenizer.bos_token_id]], labels, tokens])[[0, *target[:-1]]]

    output = bart.eval()(**encoded, decoder_inputs_embeds=fed[None])
    keys = (network.key_mlp(output.encoder_last_hidden_state[0, first]) + tokens) / 2
    logits = output.last_hidden_state[0] @ torch.cat([table[[tokenizer.eos_token_id]], labels, keys]).T
    allowed = [[0, 3, 4, 5], [1, 2, 4, 5], [1, 2], [0, 3, 4, 5], [1, 2], [0]]
    expected = sum(row[symbol] - row[ok].logsumexp(0) for row, symbol, ok in zip(logits, target, allowed, strict=True))
    assert log_likelihoods(network, [example(words)], [[target]]).item() == pytest.approx(expected.item(), abs=1e-4)


def test_the_small_decoder_takes_the_first_good_word():
    chances = torch.tensor([0.9, 0.5, 0.2, 0.75])
    allowed = torch.tensor([False, True, True, False, True, True, True])  # END, two labels, four words
    probabilities = first_taken(torch.tensor([9.0, 1, 3]).log(), chances.logit(), allowed).exp()[allowed]
    none = 0.5 * 0.8 * 0.25
    assert probabilities.tolist() == pytest.approx([none / 4, none * 3 / 4, 0.5, 0.5 * 0.2, 0.5 * 0.8 * 0.75])


@pytest.mark.parametrize(
    ("kind", "backbone"),
    [("small", "bert"), ("small", "roberta"), ("small", "t5"), ("small", "bart"), ("bart", "bart")],
)
def test_any_backbone_learns_and_decodes_past_its_position_table(make_network, kind, backbone):
    network = make_network(kind, backbone)
    long = example(["pain", "Xyzzy"] * 60, target=(*range(3, 123), 1, END))
    mle_objective(network, [long, example(["rash"])])["loss"].backward()
    learning = {name: p for name, p in network.named_parameters() if p.requires_grad and "pooler" not in name}
    assert [name for name, p in learning.items() if p.grad is None or not p.grad.isfinite().all()] == []
    assert len(beam_search(network, [long], 2)[0].beam) >= 1


@pytest.mark.parametrize("backbone", ["bert", "roberta"])
def test_every_word_has_subwords_of_its_own(make_network, backbone):
    network = make_network("small", backbone)
    sentences = [["\u200b", "</s>", "[SEP]", "q7" * 200, "rash"], ["knee", "pain"] * 50]
    batch = network.batch([*map(example, sentences)])
    ids = batch.ids.tolist()
    read = [ids[first : last + 1] for first, last in zip(batch.first, batch.last, strict=True)]
    assert read == [network.subwords.of_word(word) for words in sentences for word in words]
    assert all(read)
    assert batch.mask.shape[1] <= 64
    assert ids.count(network.tokenizer.sep_token_id) == len(batch.mask)


def test_an_uncased_encoder_is_told_the_case(make_network):
    network = make_network("small", "bert")
    torch.nn.init.normal_(network.shapes.weight)
    keys = network.encode(network.batch([example([word]) for word in ("pain", "Pain", "PAIN", "pAIn")])).keys
    assert len({tuple(row.flatten().tolist()) for row in keys}) == 4
    assert make_network("small", "roberta").shapes is None


def test_mixed_precision_gives_nearly_the_same_scores(network):
    """CUDA's path, with the CPU's bfloat16 standing in for it."""
    examples = [example(["knee", "pain"], (3, 4, 1, END)), example(["rash"])]
    full = mle_objective(network, examples)["loss"].item()
    network.set_precision("bfloat16")
    loss = mle_objective(network, examples)["loss"]
    loss.backward()
    assert loss.item() != full
    assert loss.item() == pytest.approx(full, rel=0.05)
    assert all(output.beam for output in beam_search(network, examples, 3))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_cuda_agrees_with_the_cpu(network):
    examples = [example(["knee", "pain"], (3, 4, 1, END)), example(["rash"])]
    on_cpu = mle_objective(network, examples)["loss"].item()
    assert mle_objective(network.cuda(), examples)["loss"].item() == pytest.approx(on_cpu, rel=0.05)
    assert all(output.beam for output in beam_search(network, examples, 3))


@pytest.mark.parametrize(
    ("before", "after", "room", "shown"),
    [
        ("a b c", "d e f", 4, "b c pain d e"),
        ("a b c", "d", 4, "a b c pain d"),
        ("", "d e f", 2, "pain d e"),
        ("a", "", 0, "pain"),
    ],
)
def test_the_encoder_sees_the_nearest_neighbours_and_points_only_at_the_sentence(
    make_network, before, after, room, shown
):
    network, neighbours = make_network(), Neighbours(tuple(before.split()), tuple(after.split()), room)
    batch = network.batch([Example("", ("pain",), EntityGrammar(2, 1, 9), neighbours=neighbours)])
    tokens = network.tokenizer.convert_ids_to_tokens(batch.ids.tolist())
    assert (tokens[1:-1], [tokens[at] for at in batch.first]) == (shown.split(), ["pain"])


def test_typesetting_does_not_reach_the_tokenizer(make_network):
    subwords = make_network(backbone="roberta").subwords
    assert subwords.of_word("\ufb01n\xadgers") == subwords.of_word("fingers")
