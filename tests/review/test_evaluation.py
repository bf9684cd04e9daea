import json
import subprocess
import sys
from functools import partial

import pytest

import rerankner
from rerankner import Document, InputError, Mention
from rerankner.corpus.formats.jsonl import to_line
from rerankner.model.export import export
from rerankner.scoring.entities import entity_scores


def test_a_jobs_test_split_gives_the_jobs_score_and_a_model_differs_from_itself_by_nothing(trained, cli, tmp_path):
    job, workspace, result = trained
    gold, there = job.with_name("test.jsonl"), ("--workspace", workspace)
    found = json.loads(cli("evaluate", "tiny", "tiny/1", "--data", gold, "--json", *there).stdout)
    assert found["differences"] == [{"model": "tiny/1", "f1": 0, "interval": [0, 0]}]
    assert found["models"][0]["f1"] == result.test["base"]["f1"] > 0.5
    assert vars(rerankner.evaluate("tiny", "tiny/1", data=gold, workspace=workspace)) == found

    cli("predict", "tiny", gold, "--nbest", 1, "--output", tmp_path / "found.jsonl", *there)
    assert {"model": "tiny/1", **json.loads(cli("score", gold, tmp_path / "found.jsonl", "--json").stdout)} == found[
        "models"
    ][0]
    assert "+0.0 (+0.0 to +0.0)" in cli("evaluate", "tiny", "tiny", "--data", gold, *there).stdout


def test_a_worse_model_is_behind_and_is_said_to_lack_the_labels(trained, eager_model):
    job, workspace, _ = trained
    found = rerankner.evaluate(
        "tiny", eager_model, data=job.with_name("test.jsonl"), workspace=workspace, runtime="int8"
    )
    [difference] = found.differences
    assert difference["interval"][0] <= difference["f1"] == -found.models[0]["f1"] <= difference["interval"][1] < 0
    assert [each.partition(". ")[0] for each in found.warnings] == [
        f"The gold has labels that {eager_model.name} lacks, which count as missed: Drug, Part, Sign"
    ]


def test_training_text_in_the_gold_is_pointed_out_even_for_an_exported_folder(trained, easy, tmp_path):
    (gold := tmp_path / "gold.jsonl").write_bytes(b"".join(map(to_line, easy["test"][:4] + easy["train"][:3])))
    export("tiny", tmp_path / "copy", trained[1])
    found = rerankner.evaluate("tiny", tmp_path / "copy", data=gold, workspace=trained[1])
    assert found.warnings == [
        f"{name} was trained on 3 of the 7 gold documents (first: 5)." for name in ("tiny/1", "copy")
    ]


@pytest.mark.parametrize(
    ("output", "message"),
    [("gold.html", "it is the input"), ("a.pdf", "end in .html"), ("no/a.html", "folder that exists")],
)
def test_a_page_that_cannot_be_written_is_refused_before_any_work(tmp_path, output, message):
    (gold := tmp_path / "gold.html").write_bytes(
        to_line(Document(text="a", mentions=(Mention(spans=((0, 1),), label="A"),)))
    )
    with pytest.raises(InputError, match=message):
        rerankner.evaluate("./absent", data=gold, output=tmp_path / output)


def test_a_portable_model_is_evaluated_and_suggests_without_what_the_light_install_lacks(
    portable_model, easy, tmp_path
):
    (tmp_path / "gold.jsonl").write_bytes(b"".join(map(to_line, easy["test"][:3])))
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["matplotlib", "mlflow", "pandas", "pyarrow", "ray", "scipy", "torch"]))
import rerankner
model = {str(portable_model)!r}
rerankner.evaluate(model, model, data="gold.jsonl", output="page.html")
rerankner.suggest(model, "gold.jsonl", count=1)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_recall_is_promised_only_as_far_as_dev_shows_it(trained, easy, eager_model):
    model = rerankner.load("tiny", workspace=trained[1])
    for wanted in (0.3, 0.6):
        assert wanted + 0.05 < entity_scores(easy["dev"], model.predict(easy["dev"], recall=wanted))["recall"] < 1
    with pytest.raises(InputError, match=r"a recall of 0\.95.* \d+ mentions .*This model can promise 0\.\d"):
        model.predict(["knee pain"], recall=0.95)
    with pytest.raises(InputError, match="only one of the two"):
        model.predict([], recall=0.5, threshold=0.5)
    with pytest.raises(InputError, match="cannot promise a recall"):
        rerankner.load(eager_model).predict([], recall=0.5)


def test_a_recall_that_needs_rivals_warns_and_takes_their_threshold(trained, easy, tmp_path, caplog):
    export("tiny", tmp_path / "copy", trained[1])
    described = json.loads((tmp_path / "copy/model.json").read_text())
    described["recalls"] |= {"thresholds": {"0.43": 0.9}, "thresholds_with_rivals": {"0.9": 0}}
    (tmp_path / "copy/model.json").write_text(json.dumps(described))
    predict = partial(rerankner.load(tmp_path / "copy").predict, easy["dev"])
    assert (predict(recall=0.4), caplog.text) == (predict(threshold=0.9), "")
    assert sum(len(d.mentions) for d in predict(recall=0.9)) > sum(len(d.mentions) for d in predict(threshold=0))
    assert "above 43.0%, this model also gives rival mentions" in caplog.text


def test_a_loaded_model_and_documents_give_what_their_names_do(trained, easy, tmp_path):
    job, workspace, _ = trained
    model, gold, reading = rerankner.load("tiny", workspace=workspace), job.with_name("test.jsonl"), {"labels": "Drug"}
    expected = rerankner.evaluate("tiny", data=gold, workspace=workspace, reading=reading)
    for data in (easy["test"], rerankner.read(gold), map(json.loads, gold.read_text().splitlines())):
        assert rerankner.evaluate(model, data=data, reading=reading).models == expected.models
    assert (
        "was trained on 2 of"
        in rerankner.evaluate(model, data=easy["train"][:2], output=tmp_path / "a.html").warnings[0]
    )
    with pytest.raises(InputError, match="line 1: there are no 'mentions'"):
        rerankner.evaluate(model, data=[Document(text="Ow.")])
