"""What earlier releases stored, as `record.py` made it, opened by today's code."""

import csv
import json
import subprocess
import sys
import tarfile
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

import rerankner
from rerankner.backends.mlflow.registry import Registry
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Folder, Workspace
from rerankner.corpus.formats.jsonl import to_record
from rerankner.predict.server.app import Limits, create_app
from rerankner.predict.server.scheduler import Scheduler
from rerankner.tasks import task_from_spec
from rerankner.training import tables
from rerankner.tuning.trial_log import TrialLog

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


def unpack(path, folder):
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
    recorded = json.loads((folder / "recorded.json").read_text())
    texts = [record["text"] for record in recorded["predict"]["entities"]]
    names = [each["name"] for each in recorded["models"]["models"]]
    return SimpleNamespace(folder=folder, workspace=folder / "workspace", texts=texts, names=names, **recorded)


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name.partition(".")[0])
def stored(request, tmp_path_factory):
    return unpack(request.param, tmp_path_factory.mktemp("stored"))


def as_then(today, then):
    """Today's without the keys that are new, and with numbers that are within rounding as they were then."""
    if isinstance(today, dict) and isinstance(then, dict):
        return {key: as_then(today[key], then[key]) for key in then if key in today}
    if isinstance(today, list) and isinstance(then, list) and len(today) == len(then):
        return [*map(as_then, today, then)]
    return then if isinstance(then, float) and today == pytest.approx(then, abs=1e-4) else today


def test_every_released_format_version_is_here():
    versions = set()
    for path in ARCHIVES:
        with tarfile.open(path) as archive:
            described = (archive.extractfile(each) for each in archive if each.name.endswith("/model.json"))
            versions |= {json.load(file)["format_version"] for file in described}
    assert versions == {1, 2, 3}


def test_a_model_answers_as_it_did_by_its_name_and_by_its_folder(stored, cli):
    for name, then in stored.predict.items():
        assert any(record["mentions"] for record in then)
        for model in (stored.folder / "exports" / name, *[name] * (name in stored.names)):
            loaded = rerankner.load(model, workspace=stored.workspace).predict(stored.texts, nbest=2)
            assert as_then(json.loads(json.dumps([*map(to_record, loaded)])), then) == then
            done = cli("predict", model, stored.folder / "texts.jsonl", "--nbest", 2, "--workspace", stored.workspace)
            assert as_then([*map(json.loads, done.stdout.splitlines())], then) == then


def test_so_does_the_server(stored):
    limits = Limits(**{each.name: 9999 for each in fields(Limits)})
    for name, then in stored.predict.items():
        model = rerankner.load(stored.folder / "exports" / name)
        with closing(Scheduler(model, max_requests=1, max_characters=9999)) as scheduler:
            client = TestClient(create_app(scheduler, limits, None), base_url="http://localhost")
            answer = client.post("/predict", json={"documents": stored.texts, "nbest": 2}).json()
        assert as_then(answer["documents"], then) == then


def test_so_does_each_pyfunc_on_todays_package(tmp_path):
    script = """
import json, sys, mlflow, pandas
for uri, name, texts in json.load(sys.stdin):
    mlflow.set_tracking_uri(uri)
    model = mlflow.pyfunc.load_model(f"models:/{name}@champion")
    print(json.dumps(model.predict(pandas.DataFrame({"text": texts}))["mentions"].tolist()))
"""
    asked, then = [], []
    for stored in (unpack(path, tmp_path / path.name) for path in ARCHIVES):
        for name in stored.names:
            asked.append([Tracker(Workspace.at(stored.workspace)).uri, name, stored.texts])
            then.append([record["mentions"] for record in stored.predict[name]])
    done = subprocess.run([sys.executable, "-c", script], input=json.dumps(asked), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert as_then([*map(json.loads, done.stdout.splitlines())], then) == then


def test_it_can_be_made_portable_but_not_with_a_lexicon_unless_that_is_asked_for(stored, cli, tmp_path):
    for name in ("entities", "chains"):
        export = ("models", "export", name, tmp_path / name, "--portable", "--workspace", stored.workspace)
        if (stored.folder / "exports" / name / "lexicon.safetensors").exists():
            assert "has a lexicon" in str(cli(*export).exception)
            assert not (tmp_path / name).exists()
            export += ("--with-training-text",)
        assert cli(*export).exit_code == 0
        about = json.loads((tmp_path / name / "about.json").read_text())
        assert (about["model"], about["backbone"], about["dev"]["f1"] > 0) == (f"{name}/1", "bert", True)
        found = [each.mentions for each in rerankner.load(tmp_path / name).predict(stored.texts)]
        int8 = rerankner.load(name, workspace=stored.workspace, runtime="int8").predict(stored.texts)
        assert any(found)
        assert found == [each.mentions for each in int8]


def test_it_promises_no_recall_that_it_measured_in_sample(stored):
    with pytest.raises(rerankner.InputError, match="Run its job again"):
        rerankner.load("entities", workspace=stored.workspace).predict(stored.texts, recall=0.5)


def test_the_registry_and_the_runs_open_whole(stored, cli, tmp_path):
    listed = json.loads(cli("models", "list", "--json", "--workspace", stored.workspace).stdout)
    assert as_then(listed, stored.models) == stored.models
    assert all(Registry.existing(stored.workspace).trained_on(name) for name in stored.names)
    for name in ("report.csv", "report.html"):
        assert cli("report", "--workspace", stored.workspace, "--output", tmp_path / name).exit_code == 0
    now, then = ([*csv.DictReader((f / "report.csv").read_text().splitlines())] for f in (tmp_path, stored.folder))
    assert as_then(now, then) == then != []


def test_so_do_the_manifests_the_tables_and_the_logs_of_trials(stored):
    workspace = Workspace.at(stored.workspace)
    found = {path: Folder(workspace, *path.parts[-2:]).find() for path in stored.workspace.glob("stages/*/*")}
    assert all(found.values())
    for path in stored.workspace.glob("stages/prepare/*"):
        examples = tables.read_examples(path / "train.parquet", task_from_spec(found[path].summary["task"]))
        counts = {split: len(tables.read_documents(path / f"{split}.parquet")) for split in ("dev", "test")}
        assert counts | {"train": len(examples)} == found[path].summary["sentences"]
    assert all(len(tables.read_candidates(path)) == 68 for path in stored.workspace.glob("stages/generate/*/shards"))
    assert all(TrialLog(workspace, path.stem).read() for path in stored.workspace.glob("searches/*"))


def test_a_job_trains_again_and_is_judged_against_the_stored_champion(stored):
    """Nothing that was cached is trusted, since the first release gave some backbones the wrong subwords."""
    job, settings = stored.folder / "entities.yaml", {"calibrate.trials": 0}
    [planned] = rerankner.run(job, workspace=stored.workspace, overrides=settings, dry_run=True).jobs
    assert planned.stages["train"] == "pending"
    judged = rerankner.retrain(job, workspace=stored.workspace, overrides=settings, quiet=True)
    assert judged.reason.startswith("On 20 dev documents new to both, entities/2 has F1")
    assert not (stored.workspace / "stages").stat().st_mode & 0o007
