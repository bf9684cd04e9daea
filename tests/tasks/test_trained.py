import json
import shutil

import pytest
import torch

from rerankner import Document, InputError, Mention
from rerankner.corpus.formats.jsonl import to_record
from rerankner.model.grammar import END
from rerankner.model.search import Hypothesis
from rerankner.tasks.ner import NerTask
from rerankner.tasks.trained import TrainedModel


@pytest.mark.parametrize(
    ("kind", "backbone"), [("small", "bert"), ("small", "roberta"), ("small", "t5"), ("bart", "bart")]
)
def test_a_saved_model_predicts_the_same(make_network, sample, tmp_path, kind, backbone):
    model = TrainedModel(make_network(kind, backbone), NerTask(["A", "B"], 3), beams=3, length_power=1)
    model.save(tmp_path)
    before, after = ([*map(to_record, m.predict(sample["dev"][:6]))] for m in (model, TrainedModel.load(tmp_path)))
    assert after == before
    assert any(record["mentions"] for record in before)
    assert {file.suffix for file in tmp_path.rglob("*.*")} == {".json", ".safetensors"}


@pytest.mark.parametrize(("gold", "power"), [([(0, 4)], 0), ([(0, 4), (5, 9)], 1)])
def test_the_decoder_is_the_one_that_scores_best_on_dev(monkeypatch, gold, power):
    beam = [Hypothesis((2, 1, END), -1.0), Hypothesis((2, 1, 3, 1, END), -1.5)]
    monkeypatch.setattr("rerankner.tasks.trained.beam_search", lambda network, examples, *_: [beam for _ in examples])
    dev = [Document(text="knee pain", mentions=tuple(Mention(spans=(span,), label="A") for span in gold))]
    model = TrainedModel(None, NerTask(["A"]), beams=2, length_power=1 - power)
    assert model.choose_decoder(dev, lambda sentences: None)["f1"] == 1
    assert (model.length_power, model.predict(dev)) == (power, dev)


def test_reaching_the_step_limit_is_reported(make_network, caplog):
    network = make_network()
    with torch.no_grad():
        network.offset_bias.bias += 30
    TrainedModel(network, NerTask(["A", "B"]), beams=2).predict([Document(text="a b c d e f g h")])
    assert "reached the step limit, and keep the mentions finished by then: 1" in caplog.text


def newer(folder):
    description = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps({**description, "format_version": 99}))


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (newer, "format version 99"),
        (lambda folder: (folder / "model.json").unlink(), "not a model folder"),
        (lambda folder: (folder / "weights.safetensors").write_bytes(b"half"), "damaged"),
        (lambda folder: (folder / "backbone" / "tokenizer.json").unlink(), "damaged"),
        (lambda folder: shutil.rmtree(folder / "backbone"), "damaged"),
    ],
)
def test_a_folder_that_cannot_be_loaded_says_why(make_network, tmp_path, harm, cause):
    TrainedModel(make_network(), NerTask(["A", "B"]), beams=2).save(tmp_path)
    harm(tmp_path)
    with pytest.raises(InputError, match=cause):
        TrainedModel.load(tmp_path)
