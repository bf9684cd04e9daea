import json
import shutil
import subprocess
import sys

import pytest

import rerankner
from rerankner import InputError
from rerankner.corpus.formats.jsonl import to_line
from rerankner.model.export import export
from rerankner.model.folder import add_checksums
from rerankner.model.trained import TrainedModel
from rerankner.tasks.entities.task import NerTask

TEXTS = ["", "👩‍⚕️ Cafe\u0301\u200b </s> [SEP]\r\nKnee pain.\x00", "word " * 300, "No rash."]


def test_a_portable_model_is_the_int8_runtime_and_has_no_torch_weights(eager_model, portable_model):
    models = rerankner.load(eager_model, runtime="int8"), rerankner.load(portable_model)
    assert [model.runtime for model in (*models, rerankner.load(eager_model))] == ["int8", "int8", "torch"]
    int8, portable = ([*map(to_line, model.predict(TEXTS, nbest=2))] for model in models)
    assert (portable, b"confidence" in int8[-1]) == (int8, True)
    assert {file.suffix for file in portable_model.rglob("*.*")} == {".json", ".onnx"}
    assert json.loads((portable_model / "model.json").read_text())["portable"]


def test_a_runtime_that_a_model_cannot_have_is_named(eager_model, portable_model):
    with pytest.raises(InputError, match="is portable, and has only int8 weights"):
        rerankner.load(portable_model, runtime="torch")
    with pytest.raises(InputError, match="Did you mean 'int8'"):
        rerankner.load(eager_model, runtime="int")


@pytest.mark.parametrize("has_checksums", [True, False])
@pytest.mark.parametrize("name", ["feed-forward-0.onnx", "backbone/tokenizer.json"])
@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_bytes(file.read_bytes()[:99])])
def test_a_damaged_portable_model_says_so(portable_model, tmp_path, harm, name, has_checksums):
    harm((copy := shutil.copytree(portable_model, tmp_path / "copy")) / name)
    if not has_checksums:
        (copy / "SHA256SUMS").unlink()
    with pytest.raises(InputError, match="is damaged"):
        rerankner.load(copy)


def test_the_papers_network_runs_in_int8_but_cannot_be_made_portable(make_network, tmp_path):
    TrainedModel(make_network("bart"), NerTask(["A", "B"]), beams=2).save(tmp_path / "bart")
    assert rerankner.load(tmp_path / "bart", runtime="int8").predict(["Knee pain"], nbest=2)[0].readings
    with pytest.raises(InputError, match="on a bart backbone, cannot be made portable"):
        export(tmp_path / "bart", tmp_path / "portable", None, portable=True)
    assert [path.name for path in tmp_path.iterdir()] == ["bart"]


def test_int8_warns_if_it_cost_that_model_over_half_a_point(workspace, caplog):
    for name, runtime in (("notes/1", "int8"), ("notes/2", None), ("notes/2", "int8")):
        rerankner.load(name, workspace=workspace, runtime=runtime)
    assert caplog.messages == ["In int8, notes/2 loses 0.6 points of F1 on dev, against --runtime torch."]


def test_a_model_that_keeps_its_graphs_runs_in_int8_with_no_torch_and_as_it_would_without_them(eager_model, tmp_path):
    add_checksums(without := shutil.copytree(eager_model, tmp_path / "model", ignore=shutil.ignore_patterns("graphs")))
    program = (
        "import sys; sys.modules['torch'] = None; import rerankner; "
        "print(rerankner.load(sys.argv[1], runtime='int8').predict(['No rash.'])[0].mentions)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, eager_model], text=True)
    expected = rerankner.load(without, runtime="int8").predict(["No rash."])[0].mentions
    assert (printed.strip(), len(expected) > 0) == (str(expected), True)
