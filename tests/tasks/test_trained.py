import json
import shutil

import pytest
import torch

from rerankner import Document, InputError
from rerankner.corpus.formats.jsonl import to_record
from rerankner.scoring.confidence import Calibrator
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.ner.task import NerTask
from rerankner.tasks.trained import TrainedModel


@pytest.mark.parametrize(
    ("kind", "backbone"), [("small", "bert"), ("small", "roberta"), ("small", "t5"), ("bart", "bart")]
)
def test_a_saved_model_predicts_the_same(make_network, sample, tmp_path, kind, backbone):
    model = TrainedModel(
        make_network(kind, backbone),
        NerTask(["A", "B"], 3, {"a. ": "<"}),
        beams=3,
        decoder=Decoder(1, 0.1, Calibrator(0.5, 1)),
    )
    model.save(tmp_path)
    before, after = ([*map(to_record, m.predict(sample["dev"][:6]))] for m in (model, TrainedModel.load(tmp_path)))
    assert after == before
    assert any(record["mentions"] for record in before)
    assert {file.suffix for file in tmp_path.rglob("*.*")} == {".json", ".safetensors"}


def test_reaching_the_step_limit_is_reported(make_network, caplog):
    network = make_network()
    with torch.no_grad():
        network.offset_bias.bias += 30
    list(TrainedModel(network, NerTask(["A", "B"]), beams=2).predict([Document(text="a b c d e f g h")]))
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
