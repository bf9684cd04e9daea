"""Searches for the base, on real Tune and MLflow. One worker takes the trials in turn, so that each run is the same."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

import rerankner
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job_file import read_jobs
from rerankner.pipeline import submission
from rerankner.tuning.search import Search
from rerankner.tuning.trial_log import TrialLog

EPOCHS = 4
SOUND, RUINOUS, DIVERGING, BETTER = RATES = [7e-4, 3.0, 1e30, 5e-3]


def run(job, workspace, overrides=(), **options):
    return rerankner.run(job, workspace=workspace, overrides=dict(overrides), quiet=True, **options).jobs[0]


def trial_runs(workspace, parent):
    client = Tracker(Workspace.at(workspace)).client
    condition = f"tags.trial != '' and tags.`mlflow.parentRunId` = '{parent}'"
    return client.search_runs([client.get_run(parent).info.experiment_id], condition, order_by=["tags.trial"])


@pytest.fixture(scope="module")
def searched(write_job, shared_ray, tmp_path_factory):
    """Of three trials, and then given a fourth."""
    folder, started = tmp_path_factory.mktemp("search"), []
    (folder / "rates.yaml").write_text(f"{{search: grid, settings: {{train.head_learning_rate: {RATES}}}}}")
    sections = {
        "train": {"epochs": EPOCHS, "learning_rate": 1e-4},
        "calibrate": {"trials": 0},
        "resources": {"cpus": 1},
    }
    job, workspace = write_job(folder, search={"space": "rates.yaml", "trials": 3}, **sections), folder / "workspace"

    def reported(self, number, update, as_usual=Search.reported):
        started.extend([number] * (update.done == 0))
        as_usual(self, number, update)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Search, "reported", reported)
        three, four = run(job, workspace), run(job, workspace, {"search.trials": 4})
    return SimpleNamespace(job=job, workspace=workspace, three=three, four=four, started=started)


@pytest.fixture
def copy(searched, tmp_path, monkeypatch):
    monkeypatch.setattr(Ray, "start", lambda *_: pytest.fail("Ray was started"))
    return shutil.copytree(searched.workspace, tmp_path / "copy")


def test_a_ruinous_trial_is_stopped_one_that_diverges_fails_and_the_best_wins(searched):
    sound, ruinous, diverging, better = trials = searched.four.search["trials"]
    assert [trial["settings"] for trial in trials] == [{"train.head_learning_rate": rate} for rate in RATES]
    assert [trial["state"] for trial in trials] == ["finished", "stopped", "failed", "finished"]
    assert (sound["epochs"], ruinous["epochs"] <= 2, diverging["dev_f1"]) == (EPOCHS, True, None)
    assert "not finite" in diverging["error"]
    assert better["dev_f1"] > sound["dev_f1"] > ruinous["dev_f1"]
    assert (searched.three.search["best"], searched.four.search["best"]) == (sound["settings"], better["settings"])
    assert (searched.four.stages["train"], searched.four.dev["control"]) == ("ran", None)


def test_no_trial_that_has_ended_is_trained_again_and_only_the_winner_keeps_its_weights(searched):
    assert searched.started == [1, 2, 3, 4]
    assert searched.four.search["trials"][:3] == searched.three.search["trials"]
    assert sorted(path.name for path in searched.workspace.glob("stages/train/*/*") if path.name != "partial") == [
        *["manifest.json"] * 2,
        "model",
    ]


def test_each_trial_has_one_run_with_a_readable_name_and_the_same_parameters(searched):
    runs = trial_runs(searched.workspace, searched.three.run_id)
    assert [each.info.run_name for each in runs] == [
        f"tiny seed 0: search {number} (head_learning_rate {rate})" for number, rate in enumerate(RATES[:3], start=1)
    ]
    assert [each.info.status for each in runs] == ["FINISHED", "FINISHED", "FAILED"]
    assert len({frozenset(each.data.params) for each in runs}) == 1
    assert [(each.data.metrics["epochs"], each.data.metrics["dev_f1"]) for each in runs] == [
        (trial["epochs"], trial["dev_f1"] or 0) for trial in searched.three.search["trials"]
    ]


def test_the_winner_is_the_plain_job_with_its_settings_and_so_is_the_logged_job_file(searched, copy):
    plain = run(searched.job, copy, {"search.trials": 0, **searched.four.search["best"]})
    assert (plain.search, plain.model, "ran" in plain.stages.values()) == (None, searched.four.model, False)
    assert run(copy / f"mlflow/artifacts/{searched.four.run_id}/artifacts/job.yaml", copy).run_id == plain.run_id


def test_a_finished_search_is_cached_even_when_packed_and_a_shorter_one_needs_no_worker(searched, copy, tmp_path):
    (packed := tmp_path / "packed").mkdir()
    submission.pack(read_jobs(searched.job, {}), packed)
    again = run(packed / submission.JOBS, copy)
    assert (again.run_id, "ran" in again.stages.values()) == (searched.three.run_id, False)
    assert run(searched.job, copy, dry_run=True).search == searched.three.search
    assert run(searched.job, copy, {"search.trials": 2}).search["trials"] == searched.three.search["trials"][:2]


def test_the_command_lists_the_trials_and_the_report_draws_them(searched, copy, cli):
    printed = cli("run", searched.job, "--workspace", copy).stdout
    assert [line.split()[-1] for line in printed.splitlines()[5:8]] == ["best", "stopped", "failed"]
    assert cli("report", "--workspace", copy, "--output", copy / "report.html").exit_code == 0
    page = (copy / "report.html").read_text()
    assert (">train.head_learning_rate<" in page, page.count("<img")) == (True, 3)


def test_trials_may_differ_in_backbone_and_context_and_another_jobs_base_is_left_whole(
    write_job, shared_ray, backbones, tmp_path
):
    sections = {"train": {"epochs": 1}, "calibrate": {"trials": 0}, "resources": {"cpus": 1}}
    job, workspace = write_job(tmp_path, data={"max_train": 40}, **sections), tmp_path / "ws"
    run(job, workspace)
    [own] = workspace.glob("stages/train/*/model")
    choices = {"model.backbone": [str(backbones["bert"]), str(backbones["roberta"])], "train.epochs": [1, 5]}
    (tmp_path / "grid.yaml").write_text(f"{{search: grid, settings: {choices | {'model.context': [0, 8]}}}}")
    result = run(job, workspace, {"search.space": str(tmp_path / "grid.yaml"), "search.trials": 4})
    assert [[*trial["settings"].values()] for trial in result.search["trials"][1:]] == [
        [str(backbones["roberta"]), 1, 0],
        [str(backbones["bert"]), 5, 0],
        [str(backbones["bert"]), 1, 8],
    ]
    assert (result.search["best"]["train.epochs"], own.exists()) == (5, True)
    assert len({each.data.tags["fingerprint"] for each in trial_runs(workspace, result.run_id)}) == 4


def test_a_search_whose_every_trial_has_failed_says_why_and_would_try_them_again(searched, copy):
    [log] = (TrialLog(Workspace.at(copy), file.stem) for file in copy.glob("searches/*"))
    log.write({1: replace(log.read()[3], number=1)})
    with pytest.raises(rerankner.RerankNERError, match=r"All 1 trials of the search failed.*not finite"):
        run(searched.job, copy, {"search.trials": 1})
    assert log.read() == {}
