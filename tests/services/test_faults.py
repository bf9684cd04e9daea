"""Each fault is real, and each job ends with every score of the undisturbed one."""

import os
import signal
import subprocess
import time

import pytest
import yaml

import rerankner
from rerankner.corpus.formats.jsonl import to_line

STAGES = ("prepare", "train", "generate", "calibrate", "select", "evaluate", "register")


def test_killed_actors_and_trials_are_retried(job, undisturbed):
    process = job.start()
    for stage, sign in (("train", "journal.json"), ("generate", "00003.parquet"), ("trial", "journal.json")):
        process.wait_for(lambda stage=stage, sign=sign: job.has(stage, sign))
        for pid in process.wait_for(job.actors):
            os.kill(pid, signal.SIGKILL)
        assert job.is_in(stage)
    process.result()
    assert job.outcome() == undisturbed.outcome()


def test_a_killed_node_leaves_its_work_to_the_other(job, stack, undisturbed):
    process = job.start()
    process.wait_for(lambda: job.has("trial", "journal.json") and len(job.actors()) == 2)
    stack.down("worker-1", signal_sent=signal.SIGKILL)
    assert job.is_in("calibrate")
    process.result()
    assert job.outcome() == undisturbed.outcome()


def test_a_killed_driver_resumes_from_its_last_shard(job, undisturbed):
    process = job.start()
    process.wait_for(lambda: len(job.has("generate", ".parquet")) > 3)
    process.kill()
    first = job.has("generate", ".parquet")[0]
    written = job.s3.head_object(Bucket="rerankner", Key=first)["LastModified"]
    assert job.is_in("generate")

    # Two retrainings at once take it up, and the lock lets one through.
    both = [job.start("retrain") for _ in range(2)]
    assert sorted(process.result()["decision"] for process in both) == ["busy", "promoted"]
    assert sorted("  train     cached" in process.said() for process in both) == [False, True]
    assert job.s3.head_object(Bucket="rerankner", Key=first)["LastModified"] == written
    assert job.outcome() == undisturbed.outcome()


def test_a_driver_killed_in_every_stage(job, undisturbed):
    signs = {"train": "journal.json", "generate": "00003.parquet"}
    for stage in STAGES:
        process = job.start()
        while stage == "prepare" and not job.is_in(stage):  # it is over in a moment, so the driver goes in steps
            assert process.poll() is None, process.said()
            process.send_signal(signal.SIGCONT)
            time.sleep(0.04)
            process.send_signal(signal.SIGSTOP)
        process.wait_for(lambda stage=stage: job.is_in(stage))
        if stage in signs:
            process.wait_for(lambda stage=stage: job.has(stage, signs[stage]))
        elif stage == "calibrate":
            process.wait_for(lambda: job.has("trial", "manifest.json"))
        process.kill()
        process.wait()
        assert job.is_in(stage)
    job.start().result()
    assert job.outcome() == undisturbed.outcome()


@pytest.mark.parametrize(("service", "named"), [("s3", "s3://rerankner/"), ("mlflow", "MLflow")], ids=["s3", "mlflow"])
def test_a_stopped_service(job, stack, undisturbed, service, named):
    """The first run gives up on it. The second sits out a restart, or else the third finishes."""
    process = job.start(env={"AWS_MAX_ATTEMPTS": "2", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1"})
    process.wait_for(lambda: job.has("generate", "00003.parquet"))
    stack.down(service)
    status, message = process.failure()
    assert (status, message.startswith("Error: "), named in message) == (1, True, True), message
    stack.up(service)

    process = job.start()
    process.wait_for(lambda: job.has("trial", "journal.json"))
    stack.down(service)
    stack.up(service)
    if process.wait(timeout=900):
        assert process.failure()[0] == 1
        job.start().result()
    assert job.outcome() == undisturbed.outcome()


def test_a_truncated_shard_is_made_again(job, undisturbed):
    process = job.start()
    process.wait_for(lambda: job.is_in("calibrate"))
    process.send_signal(signal.SIGINT)
    assert process.failure() == (130, "Interrupted. The same command resumes from the last finished epoch and shard.")
    assert not job.runs("attributes.status = 'RUNNING'")

    shard = {"Bucket": "rerankner", "Key": job.has("generate", "00003.parquet")[0]}
    whole = job.s3.get_object(**shard)["Body"].read()
    job.s3.put_object(**shard, Body=whole[: len(whole) // 2])
    process = job.start()
    assert process.result()["jobs"][0]["stages"]["generate"] == "ran"
    assert "is damaged, and will be made again" in process.said()
    assert job.s3.get_object(**shard)["Body"].read() == whole
    assert job.outcome() == undisturbed.outcome()


def test_a_full_disk_on_a_laptop(job, undisturbed, tmp_path):
    """Which also shows that one machine, with its own Ray and a folder, gets what the cluster gets."""
    job.workspace, variables = tmp_path, {"RAY_ADDRESS": None, "RAY_AUTH_TOKEN": None}
    one_thread = "--set=resources.cpus=1"  # as each of the cluster's workers has
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400k", "none", tmp_path], check=True)
    status, message = job.start("run", one_thread, env=variables).failure()
    assert (status, message.startswith("Error: The disk is full")) == (1, True), message
    subprocess.run(["mount", "-o", "remount,size=200m", tmp_path], check=True)
    assert job.start("run", one_thread, env=variables).result()["jobs"][0]["stages"]["prepare"] == "cached"
    assert job.outcome() == undisturbed.outcome()


def test_seeds_run_side_by_side_and_two_runs_share_a_workspace(make_job, undisturbed):
    job = make_job("twice", seeds=[0, 1])
    both = [job.start(), job.start()]
    both[0].wait_for(lambda: len(job.is_in("train")) == 2)
    first, second = ([(seed["model"], seed["test"]) for seed in process.result()["jobs"]] for process in both)
    assert first == second
    assert first[0][1]["calibrated"]["f1"] == undisturbed.outcome()["calibrated scores"]["test_f1"]
    assert len(job.runs()) == 2 * len(undisturbed.runs())


def test_three_months_of_growing_data_on_s3(make_job, easy, cli):
    job, documents = make_job("months", calibrate={"trials": 1}), [d for split in easy.values() for d in split]
    data = {"train": "s3://rerankner/notes/*.jsonl", "dev_share": 0.3}
    settings = yaml.safe_load(job.file.read_text()) | {"data": data, "candidates": {}, "train": {"epochs": 4}}
    settings["train"] |= {"batch_size": 8, "learning_rate": 3e-3, "head_learning_rate": 5e-3}
    job.file.write_text(yaml.safe_dump(settings))

    def retrain(*options):
        result = job.start("retrain", *options).result()
        return result["decision"], result["champion"]

    for month, (start, stop) in enumerate([(0, 25), (25, 70), (70, 180)], start=1):
        lines = b"".join(map(to_line, documents[start:stop]))
        job.s3.put_object(Bucket="rerankner", Key=f"notes/{month}.jsonl", Body=lines)
        assert retrain() == ("promoted", f"months/{month}")
    stored = job.files("stages/")
    assert (retrain(), job.files("stages/")) == (("unchanged", "months/3"), stored)
    assert retrain("--set=train.head_learning_rate=1e-7") == ("rejected", "months/3")

    # Had any month's dev held an earlier month's training document, fewer would have been judged than were in dev.
    in_dev = {run.data.metrics["sentences_dev"] for run in job.runs("tags.stage = 'prepare'")}
    judged = [run.data.metrics["documents"] for run in job.runs("tags.stage = 'judge'")]
    assert sorted(judged) == sorted([*sorted(in_dev)[1:], max(in_dev)])

    assert cli("models", "rollback", "months", "--workspace", job.workspace).exit_code == 0
    assert cli("clean", "--workspace", job.workspace).exit_code == 0
    assert len(job.has("train", "weights.safetensors")) == 2  # the champion's and the challenger's
    assert retrain() == ("unchanged", "months/2")
    assert len(job.has("train", "weights.safetensors")) == 2
    assert rerankner.load("months/3", workspace=job.workspace).predict([documents[0].text])[0].mentions
