import json

import pytest

from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.mlflow.ui import view_links
from rerankner.backends.workspace.folders import Workspace


@pytest.fixture
def tracker(workspace):
    return Tracker(Workspace.at(workspace))


def test_jobs_of_one_name_get_runs_of_different_names_and_keep_them(tracker):
    def name_of_child(dataset, key):
        with tracker.job(dataset, "a seed 1", key, {"stage": "job"}) as run, run.child("train", key) as child:
            return tracker.client.get_run(child.id).info.run_name

    jobs = [("notes", "k1"), ("notes", "k2"), ("letters", "k3"), ("notes", "k2"), ("notes", "k1")]
    assert [name_of_child(*job) for job in jobs] == [f"a seed 1{n}: train" for n in ("", " (2)", " (3)", " (2)", "")]


def test_the_views_show_what_any_job_has_searched(tracker):
    def settings(dataset, view):
        saved = tracker.client.get_experiment_by_name(dataset).tags[f"mlflow.sharedViewState.{view}"]
        columns = json.loads(json.loads(saved)["state"])["selectedColumns"]
        return {column.split("`")[1] for column in columns if column.startswith("params.")}

    with tracker.job("letters", "b", "b", {}):
        tracker.save_views(["letters"], ["passes"])
    tracker.save_views(["notes"], ["margin"], ["train.clip"])
    tracker.save_views(["notes"], ["temperature"], ["train.warmup"])
    assert settings("notes", "trials") == {"margin", "temperature"}
    assert settings("notes", "search") == {"train.clip", "train.warmup"}
    assert [*view_links(tracker, "")] == ["arms", "trials", "models", "search"]  # and none to an empty page
    assert settings("notes", "trials") == settings("letters", "trials") > {"margin", "passes", "word_masking"}
