"""Searches for the base, and teams of workers, on the stack."""

import os
import signal
import time

import psutil
import pytest

ALONE = ("--set=calibrate.trials=0", "--set=train.epochs=8", "--set=train.patience=8")
SEARCH = (*ALONE, "--set=search.settings.train.learning_rate=[3e-3, 0.5, 1e-3, 1]", "--set=train.batch_size=2")


def trials(job):
    return {run.data.tags["trial"]: run for run in job.runs("tags.trial != ''")}


def test_a_killed_search_goes_on_through_submit_on_both_workers_and_trains_no_trial_twice(job):
    process = job.start("run", *SEARCH)
    [ended, *_] = process.wait_for(lambda: [run for run in trials(job).values() if run.info.end_time])
    process.kill()
    killed = time.time() * 1000
    assert job.is_in("search")

    again = job.start("submit", *SEARCH, env={"RAY_ADDRESS": None})
    assert again.result()["status"] == "SUCCEEDED"
    job.outcome()
    by_rate = {run.data.params["train.learning_rate"]: run for run in trials(job).values()}
    assert [by_rate[rate].data.tags["outcome"] for rate in ("0.003", "0.5", "1.0")] == [
        "finished",
        "stopped",
        "stopped",
    ]
    for run in by_rate.values():
        curve = job.mlflow.get_metric_history(run.info.run_id, "epoch_dev_f1")
        assert sorted(point.step for point in curve) == [*range(1, int(run.data.metrics["epochs"]) + 1)]
    assert job.mlflow.get_run(ended.info.run_id).data.metrics == ended.data.metrics
    workers = {node["node_id"] for node in job.ray("nodes") if not node["is_head_node"]}
    tasks = [task for task in job.ray("tasks") if (task["start_time_ms"] or 0) > killed + 1000]
    assert {task["node_id"] for task in tasks if task["func_or_class_name"] == "ImplicitFunc.train"} == workers


def test_a_team_resumes_after_a_lost_worker_and_gives_what_one_worker_does(job, make_job):
    process = job.start("run", *ALONE, "--set=train.workers=2")
    process.wait_for(lambda: job.has("train", "journal.json"))
    team = [
        actor["pid"]
        for actor in job.ray("actors")
        if actor["state"] == "ALIVE" and actor["class_name"] == "RayTrainWorker"
    ]
    listening = [each.laddr.ip for each in psutil.net_connections() if each.status == "LISTEN" and each.pid in team]
    os.kill(team[0], signal.SIGKILL)
    assert (len(team), {ip.removeprefix("::ffff:") for ip in listening}) == (2, {"127.0.0.1"})
    process.result()
    assert sum(actor["class_name"] == "RayTrainWorker" for actor in job.ray("actors")) == 4
    assert job.files("scratch") == []

    (alone := make_job("accumulated")).start("run", *ALONE, "--set=train.accumulation=2").result()
    assert job.outcome()["train"] == pytest.approx(alone.outcome()["train"], rel=1e-3)
