"""Today's code against the released code, which is taken from git and run."""

import csv
import json
import os
import runpy
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

import rerankner
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job import Job
from rerankner.config.spaces import Space
from rerankner.config.trial import TrialSettings
from rerankner.corpus.formats.jsonl import to_line
from rerankner.inference.server.app import Limits, create_app
from rerankner.inference.server.scheduler import Scheduler

RELEASE = "c19346f"
HERE = Path(__file__).parent

surface = SimpleNamespace(**runpy.run_path(str(HERE / "surface.py")))


def in_chains(document):
    """Mentions with one label are taken to corefer."""
    return replace(document, mentions=[replace(m, cluster=m.label) for m in document.mentions if len(m.spans) == 1])


@pytest.fixture(scope="module")
def released(write_job, backbones, easy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=HERE.parents[1], capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"needs a clone whose history has the release {RELEASE}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)

    # Between them: both tasks, both networks, both objectives, noise, stored candidates and an average.
    one = {"resources": {"cpus": 1}, "calibrate": {"trials": 1}}
    write_job(folder / "entities", name="entities", **one | {"calibrate": {"space": "recommended", "trials": 1}})
    write_job(folder / "chains", name="chains", task="coref", train={"epochs": 2}, **one)
    for split, documents in easy.items():
        (folder / "chains" / f"{split}.jsonl").write_bytes(b"".join(to_line(in_chains(d)) for d in documents))
    bart = {"preset": "paper", "backbone": str(backbones["bart"])}
    write_job(folder / "interrupted", name="interrupted", model=bart, train={"epochs": 2}, **one)

    variables = {**os.environ, "PYTHONPATH": str(folder / "platform")}
    script = [sys.executable, HERE / "as_released.py", folder]
    done = subprocess.run(script, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    # What the upgrade notes ask of those who want to keep an entity job's stages. The other two need nothing.
    settings = yaml.safe_load((job := folder / "entities" / "job.yaml").read_text())
    job.write_text(yaml.safe_dump(settings | {"model": settings["model"] | {"rerank": False}}))
    return SimpleNamespace(folder=folder, **json.loads((folder / "recorded.json").read_text()))


@pytest.fixture
def workspace(released, tmp_path):
    return shutil.copytree(released.folder / "workspace", tmp_path / "workspace")


def breaks(released, today):
    return list(surface.breaks(released, json.loads(json.dumps(today))))


def test_commands_and_options(released):
    assert "--no-text" in released.commands["rerankner"]["report"]
    assert breaks(released.commands, surface.commands()) == []


def test_public_names_and_signatures(released):
    assert "nbest" in released.signatures["Model"]["predict"]["parameters"]
    assert breaks(released.signatures, surface.signatures()) == []


def test_settings_and_shipped_names(released):
    assert released.settings["job"]["settings"]["model"]["settings"]["beams"]["default"] == 5
    assert breaks(released.settings, surface.settings(job=Job, space=Space, trial=TrialSettings)) == []
    assert "jobs/paper/cadec.yaml" in released.shipped
    assert breaks(released.shipped, surface.shipped()) == []


def test_routes_and_their_answers(released, workspace):
    assert released.routes["predict"]["documents"][0]["mentions"]
    limits = Limits(max_bytes=9999, max_documents=9, max_queue=1, max_queue_characters=9999)
    with closing(
        Scheduler(rerankner.load("entities", workspace=workspace), max_requests=1, max_characters=9999)
    ) as ours:
        today = surface.routes(create_app(ours, limits, None))
    assert breaks(released.routes, today) == []


def test_stages_stay_cached_and_every_command_prints_the_same_json(released, workspace, monkeypatch):
    monkeypatch.setattr("torch.optim.AdamW", lambda *_, **__: pytest.fail("A released stage is being trained again."))
    for name in surface.JOBS:
        assert set(released.answers[name]["run"]["jobs"][0]["stages"].values()) == {"cached"}
        assert released.answers[name]["predict"][1]["mentions"]
    assert breaks(released.answers, surface.answers(released.folder, workspace)) == []


def test_trials_and_their_average_stay_cached_when_the_search_is_run_again(released, workspace, shared_ray):
    shutil.rmtree(workspace / "stages/calibrate")
    before = {path: path.stat().st_mtime_ns for path in workspace.glob("stages/*/*/manifest.json")}
    jobs = (released.folder / name / "job.yaml" for name in surface.JOBS)
    for result in rerankner.run(*jobs, workspace=workspace, quiet=True).jobs:
        assert [stage for stage, state in result.stages.items() if state == "ran"] == ["calibrate"]
    after = {path: path.stat().st_mtime_ns for path in workspace.glob("stages/*/*/manifest.json")}
    assert {path: time for path, time in after.items() if path.parts[-3] != "calibrate"} == before


def test_an_interrupted_job_resumes_and_is_judged_against_a_released_champion(released, workspace, shared_ray):
    job = released.folder / "interrupted" / "job.yaml"
    [unfinished] = workspace.glob("stages/train/*/partial")
    client = Tracker(Workspace.at(workspace)).client
    experiment = client.get_experiment_by_name("interrupted").experiment_id
    [parent] = client.search_runs([experiment], "tags.stage = 'job'")

    [result] = rerankner.run(job, workspace=workspace, quiet=True).jobs
    history = json.loads(unfinished.with_name("manifest.json").read_text())["summary"]["history"]
    assert (["released" in epoch for epoch in history], result.run_id) == ([True, False], parent.info.run_id)

    judged = rerankner.retrain(job, workspace=workspace, overrides={"name": "entities"}, quiet=True)
    assert judged.reason.startswith("On 30 dev documents new to both, entities/2 has F1")


@pytest.mark.parametrize("name", surface.JOBS)
def test_a_released_model_runs_in_int8_and_as_a_portable_one(released, workspace, cli, easy, name):
    assert cli("models", "export", name, workspace / "portable", "--portable", "--workspace", workspace).exit_code == 0
    models = [rerankner.load(name, workspace=workspace, runtime=runtime) for runtime in ("torch", "int8")]
    exact, int8, portable = (model.predict(easy["dev"]) for model in (*models, rerankner.load(workspace / "portable")))
    assert [*map(to_line, portable)] == [*map(to_line, int8)]
    assert sum(bool(a.mentions) and a == b for a, b in zip(exact, int8, strict=True)) >= 0.8 * len(exact)


def test_the_report(released, workspace, cli):
    for name in ("report.csv", "report.html"):
        assert cli("report", "--workspace", workspace, "--output", workspace / name).exit_code == 0
    was, now = ([*csv.DictReader(t.splitlines())] for t in (released.report, (workspace / "report.csv").read_text()))
    assert (len(was), breaks(was, now)) == (6, [])
    assert f"<td>{100 * float(was[0]['f1']):.2f}</td>" in (workspace / "report.html").read_text()


def test_a_released_pyfunc_runs_on_todays_package(released, workspace):
    script = f"""
import json, sys
import mlflow, pandas, rerankner.corpus.formats.jsonl
mlflow.set_tracking_uri({Tracker(Workspace.at(workspace)).uri!r})
found = mlflow.pyfunc.load_model("models:/entities@champion").predict(pandas.DataFrame({{"text": {surface.TEXTS!r}}}))
print(json.dumps([sys.modules["rerankner"].__file__, found["mentions"].tolist()]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    code, mentions = json.loads(done.stdout)
    assert code == rerankner.__file__
    assert breaks([record["mentions"] for record in released.answers["entities"]["predict"]], [*mentions[:2]]) == []
