"""Invented patients, and every place to which a job's text might get."""

import json
import os
import shutil
import stat
from itertools import product
from types import SimpleNamespace

import pytest

import rerankner
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Workspace
from rerankner.corpus import seen_text
from rerankner.corpus.document import TokenisedSentence, document_of_words
from rerankner.corpus.formats.jsonl import to_line
from rerankner.model.export import export

FIRST, LAST = ["Ysolde", "Quillon", "Marisabel", "Thaddric", "Oriabel", "Zephrin"], ["Vantreux", "Okonwick", "Drazmere"]
PATIENTS = [
    document_of_words([TokenisedSentence([*opening, first, last, "."], [([2, 3], "Name")])], f"{last}-{number}")
    for number, (opening, first, last) in enumerate(product((["seen", "today"], ["patient", ":"]), FIRST, LAST))
]


def run_under(umask, job, workspace, **overrides):
    before = os.umask(umask)
    try:
        return rerankner.run(job, workspace=workspace, overrides=overrides, quiet=True).jobs[0]
    finally:
        os.umask(before)


@pytest.fixture(scope="module")
def ward(write_job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ward")
    job = write_job(folder, calibrate={"trials": 0}, resources={"cpus": 1})
    for split, documents in (("train", PATIENTS[:24]), ("dev", PATIENTS[24:30]), ("test", PATIENTS[30:])):
        (folder / f"{split}.jsonl").write_bytes(b"".join(map(to_line, documents)))
    return SimpleNamespace(job=job, workspace=folder / "ws", result=run_under(0o002, job, folder / "ws"))


def telling(folder):
    """The files with a name in them, or with a digest against which a guess can be tried."""
    secrets = [each.lower().encode() for each in (*FIRST, *LAST, *seen_text.digests(PATIENTS))]
    files = (file for file in folder.rglob("*") if file.is_file())
    return [file for file in files if any(map(file.read_bytes().lower().__contains__, secrets))]


@pytest.mark.parametrize("portable", [False, True])
def test_an_export_holds_no_name_and_says_what_made_it(ward, tmp_path, portable):
    export("tiny", tmp_path / "first", ward.workspace, portable=portable)
    export(tmp_path / "first", tmp_path / "second", None)
    others = {file.name for file in (tmp_path / "second").iterdir() if file.suffix != ".onnx"}
    others -= {"weights.safetensors", "graphs"}
    assert (telling(tmp_path), others) == ([], {"SHA256SUMS", "about.json", "backbone", "model.json"})
    about = json.loads((tmp_path / "second/about.json").read_text())
    assert [about[key] for key in ("job", "version", "backbone", "labels")] == ["tiny", 1, "bert", ["Name"]]
    low, high = ward.result.dev_f1_interval
    assert about["dev"] == ward.result.dev["base"] | {"f1_low": low, "f1_high": high}


def test_nor_does_mlflow(ward):
    assert telling(ward.workspace / "mlflow") == []


def test_the_files_that_do_are_for_the_owner_and_the_group_alone(ward, tmp_path):
    workspace = shutil.copytree(ward.workspace, tmp_path / "ws")
    run_under(0o002, ward.job, workspace, **{"tracking.text": True})
    found = telling(workspace)
    assert {"base.jsonl", "predictions.json", f"{ward.result.run_id}.txt"} <= {file.name for file in found}
    assert {stat.S_IMODE(file.stat().st_mode) for file in (*found, *workspace.rglob("*.parquet"))} == {0o660}
    assert stat.S_IMODE((workspace / "stages").stat().st_mode) == 0o770
    assert all(
        path.stat().st_mode & stat.S_IWGRP for path in (workspace / "mlflow/mlflow.db", *workspace.glob("locks/*"))
    )


def test_a_vocabulary_that_was_learned_from_the_text_is_exported_only_if_asked_for(ward, tmp_path):
    run_under(0o022, ward.job, tmp_path / "ws", **{"model.track": "closed", "train.epochs": 1})
    with pytest.raises(rerankner.InputError, match=r"a vocabulary of its own.*--with-training-text"):
        export("tiny", tmp_path / "out", tmp_path / "ws")
    export("tiny", tmp_path / "out", tmp_path / "ws", with_training_text=True)
    assert telling(tmp_path / "out")
    assert not [file for file in telling(tmp_path / "ws") if file.stat().st_mode & stat.S_IRWXO]


def test_so_is_a_lexicon_which_a_job_keeps_only_if_asked_to(ward, tmp_path):
    workspace = shutil.copytree(ward.workspace, tmp_path / "ws")
    model = run_under(0o022, ward.job, workspace, **{"model.lexicon": True}).model
    with pytest.raises(rerankner.InputError, match=r"has a lexicon.*--with-training-text"):
        export(model, tmp_path / "out", workspace)
    assert {stat.S_IMODE(file.stat().st_mode) for file in workspace.rglob("lexicon.safetensors")} == {0o640}


def test_clean_removes_what_a_killed_process_left_but_not_what_a_live_one_is_using(ward, tmp_path, cli):
    workspace = Workspace.at(shutil.copytree(ward.workspace, tmp_path / "ws"))
    with Tracker(workspace).job("tiny", "killed", "killed", {}) as run:
        left = [".draft-register", ".draft-x1y2", f"mlflow/artifacts/{run.id}/artifacts/model", "scratch/dead"]
    for folder in (*left, "mlflow/artifacts/of-another-store/artifacts/model"):
        workspace.storage.write(f"{folder}/weights", b"half")

    def clean(*options):
        return json.loads(cli("clean", "--workspace", workspace.location, "--json", *options).stdout)

    with workspace.lock("registry"), workspace.lock("scratch-dead"):
        assert clean()["folders"] == []
    cleaned = [clean("--dry-run"), clean(), clean()]
    assert [(sorted(each["folders"]), each["bytes"]) for each in cleaned] == [(left, 16), (left, 16), ([], 0)]
    assert rerankner.load("tiny", workspace=workspace.location).labels == ("Name",)


def test_a_job_prints_one_dev_f1_with_its_interval_and_says_that_dev_is_too_small(ward, cli):
    done = cli("run", ward.job, "--workspace", ward.workspace)
    f1, (low, high) = ward.result.dev["base"]["f1"], ward.result.dev_f1_interval
    assert low < high
    assert f"Dev F1 {100 * f1:.1f}, out of fold (95% interval {100 * low:.1f} to {100 * high:.1f})." in done.stdout
    assert "dev F1" not in done.stderr
    assert "too small to choose by: it has 6 mentions in 6 documents" in done.stdout
    [listed] = json.loads(cli("models", "list", "--json", "--workspace", ward.workspace).stdout)["models"]
    assert listed["dev_f1"] == listed["dev_f1_by_runtime"]["torch"] == f1
