import json
import shutil
import subprocess

import pytest
import torch

from rerankner import Document, InputError
from rerankner.corpus.formats.jsonl import to_record
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.model.trained import TrainedModel
from rerankner.network.modules.scorer import ScorerShape
from rerankner.rerank.features import Features
from rerankner.rerank.lexicon import Lexicon
from rerankner.rerank.policy import Combiner, Policy
from rerankner.tasks.entities.task import NerTask


@pytest.mark.parametrize(
    ("kind", "backbone"), [("small", "bert"), ("small", "roberta"), ("small", "t5"), ("bart", "bart")]
)
def test_a_saved_model_predicts_the_same(make_network, sample, tmp_path, kind, backbone):
    model = TrainedModel(
        make_network(kind, backbone),
        NerTask(["A", "B"], 3, context=8, window=20, segmenter=Segmenter(language="de", joins={"a. ": "<"})),
        beams=3,
        policy=Policy(Combiner((1, 0.5)), threshold=0.1, length_power=1),
    )
    model.save(tmp_path)
    before, after = ([*map(to_record, m.predict(sample["dev"][:6]))] for m in (model, TrainedModel.load(tmp_path)))
    assert (after, TrainedModel.load(tmp_path).task) == (before, model.task)
    assert any(record["mentions"] for record in before)
    subprocess.run(["sha256sum", "--check", "--strict", "SHA256SUMS"], cwd=tmp_path, check=True)
    assert {file.suffix for file in tmp_path.rglob("*.*")} == {".json", ".safetensors"}


def test_so_does_one_that_reranks(make_network, sample, tmp_path):
    (network := make_network()).add_scorer(ScorerShape(width=4, gaps=True))
    lexicon = Lexicon.learn((task := NerTask.learn(sample["train"])).examples(sample["train"]), len(task.labels))
    weights = (*Features(bias=1, annotated=1), 0.5, -0.5)
    policy = Policy(Combiner(weights, True, lexicon, certainty=50), 0.01, 0.005, ("nested",))
    (model := TrainedModel(network, NerTask(["A", "B"]), 3, policy)).save(tmp_path)
    before, after = ([*map(to_record, m.predict(sample["dev"][:6]))] for m in (model, TrainedModel.load(tmp_path)))
    assert (after, TrainedModel.load(tmp_path).policy) == (before, policy)
    assert any(record["mentions"] for record in before)
    assert b"naproxen" not in (tmp_path / "lexicon.safetensors").read_bytes() + (tmp_path / "model.json").read_bytes()
    edit(scorer=None)(tmp_path)
    with pytest.raises(InputError, match="weights do not fit the model's scorer"):
        TrainedModel.load(tmp_path)


def test_reaching_the_step_limit_is_reported(make_network, caplog):
    network = make_network()
    with torch.no_grad():
        network.offset_bias.bias += 30
    list(TrainedModel(network, NerTask(["A", "B"]), beams=2).predict([Document(text="a b c d e f g h")]))
    assert "reached the step limit, and keep the mentions finished by then: 1" in caplog.text


def edit(**changes):
    def harm(folder):
        description = json.loads((folder / "model.json").read_text())
        (folder / "model.json").write_text(json.dumps(description | changes))

    return harm


def zeros(folder):
    weights = (folder / "weights.safetensors").read_bytes()
    (folder / "weights.safetensors").write_bytes(weights[: len(weights) // 2].ljust(len(weights), b"\0"))


def without_checksums(harm):
    return lambda folder: (harm(folder), (folder / "SHA256SUMS").unlink())


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (edit(format_version=99), "format version 99"),
        (edit(format_version=None), "model.json: there is no format_version"),
        (edit(beams=0), "model.json: beams is 0"),
        (edit(beams="5"), "model.json: beams is '5'"),
        (edit(length_power=2), "model.json: length_power is 2"),
        (edit(threshold=50), "model.json: threshold is 50"),
        (edit(format_version=1, calibrator={"slope": "x"}), "model.json: combiner.weights is 'x'"),
        (edit(format_version=2, reranker=3), "is damaged. In its model.json"),
        (edit(task={"name": "ner", "labels": ["A", "B"], "steps_a_word": None}), "task.steps_a_word in model.json"),
        (edit(task={"name": "ner", "labels": ["A", "B"], "joins": 3}), "task.joins in model.json"),
        (lambda folder: (folder / "model.json").write_text("{"), "model.json: not valid JSON"),
        (zeros, "damaged: weights.safetensors is missing, or is not as it was saved"),
        (lambda folder: (folder / "SHA256SUMS").write_text(""), "damaged: SHA256SUMS"),
        (lambda folder: (folder / "model.json").unlink(), "not a model folder"),
        (lambda folder: (folder / "backbone" / "tokenizer.json").unlink(), "damaged: backbone/tokenizer.json"),
        (without_checksums(lambda folder: (folder / "weights.safetensors").write_bytes(b"half")), "damaged"),
        (without_checksums(lambda folder: (folder / "backbone" / "tokenizer.json").unlink()), "damaged"),
        (without_checksums(lambda folder: shutil.rmtree(folder / "backbone")), "damaged"),
    ],
)
def test_a_folder_that_cannot_be_loaded_says_why(make_network, tmp_path, harm, cause):
    TrainedModel(make_network(), NerTask(["A", "B"]), beams=2).save(tmp_path)
    harm(tmp_path)
    with pytest.raises(InputError, match=cause):
        TrainedModel.load(tmp_path)
