import shutil

import pytest

import rerankner
from rerankner.config.job_file import read_job
from rerankner.pipeline.submission import pack


def test_terms_train_nothing_and_the_scores_are_those_of_the_model_that_ships(trained, tmp_path):
    job, workspace, plain = trained
    workspace = shutil.copytree(workspace, tmp_path / "workspace")
    (terms := tmp_path / "terms.csv").write_text("text,label,id\naspirin,,\nnaproxen,,\ncaused,Sign,C1\n")

    def run(terms):
        return rerankner.run(job, workspace=workspace, overrides={"model.terms": str(terms)}, quiet=True).jobs[0]

    result = run(terms)
    assert [stage for stage, state in result.stages.items() if state == "ran"] == ["select", "evaluate", "register"]
    assert (result.changed["select"], result.run_id == plain.run_id) == (["the terms"], False)
    assert result.dev["base"]["f1"] < plain.dev["base"]["f1"]
    model = rerankner.load(result.model, workspace=workspace)
    [scores] = rerankner.evaluate(model, data=job.with_name("test.jsonl")).models
    assert scores["f1"] == result.test["base"]["f1"] < plain.test["base"]["f1"]
    [found] = rerankner.load(result.model, workspace=workspace, runtime="int8").predict(["aspirin caused"])
    assert [(m.text, m.concepts) for m in found.mentions] == [("caused", ("C1",))]
    moved = run(terms.rename(tmp_path / "moved.csv"))
    assert (moved.model, moved.run_id, "ran" in moved.stages.values()) == (result.model, result.run_id, False)
    with pytest.raises(rerankner.InputError, match=r"model\.terms: There is no file"):
        run(terms)


def test_a_submitted_job_takes_its_terms_along(trained, write):
    folder = write({"terms.csv": "text,label\naspirin,Drug\n"})
    pack([read_job(trained[0], {"model.terms": str(folder / "terms.csv")})], folder)
    (folder / "terms.csv").unlink()
    model = rerankner.load("tiny", workspace=trained[1], terms=read_job(folder / "jobs", {}).model.terms)
    assert [(m.label, m.confidence) for m in model.predict(["aspirin"])[0].mentions] == [("Drug", 1)]
