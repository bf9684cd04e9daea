"""What CI runs against the real services: a submitted job, and what is refused before any work."""

import ipaddress
import json
import os
import subprocess
import sys

import psutil
import pytest

import rerankner


def test_a_submitted_job_runs_its_shards_on_the_workers_and_its_trials_on_both(undisturbed):
    assert undisturbed.outcome()["base scores"]["test_f1"] > 0.2
    assert "  register  ran     undisturbed/1" in undisturbed.started[0].said()
    workers = {node["node_id"] for node in undisturbed.ray("nodes") if not node["is_head_node"]}
    tasks = undisturbed.ray("tasks")

    def nodes(stage, method):
        [run] = undisturbed.runs(f"tags.stage = '{stage}'")
        during = [task for task in tasks if run.info.start_time < (task["start_time_ms"] or 0) < run.info.end_time]
        return {task["node_id"] for task in during if task["func_or_class_name"] == method}

    assert set() < nodes("generate", "_Actor.work") <= workers
    assert nodes("calibrate", "ImplicitFunc.train") == workers
    assert len(workers) == 2


def test_shards_go_to_both_workers_once_both_have_started(undisturbed):
    """A job's few shards may all be done before the second actor is up. These last until it is."""
    script = """import time
from contextlib import closing
from rerankner.backends.ray.cluster import Cluster
from rerankner.backends.ray.runtime import Ray

def node(item):
    import ray
    time.sleep(0.2)
    return ray.get_runtime_context().get_node_id()

with Ray() as ray, closing(Cluster(ray, 2, 1, None).map(lambda: node, range(1000))) as nodes:
    first = next(nodes)
    print(first, next(each for each in nodes if each != first))"""
    seen = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    assert set(seen[-2:]) == {node["node_id"] for node in undisturbed.ray("nodes") if not node["is_head_node"]}


def test_it_scores_what_the_same_job_does_on_one_machine(undisturbed, job, tmp_path):
    job.workspace, alone = tmp_path, {"RAY_ADDRESS": None, "RAY_AUTH_TOKEN": None}
    job.start("run", "--set=resources.cpus=1", env=alone).result()  # one thread, as each of the cluster's workers has
    assert "average" in undisturbed.outcome()
    assert job.outcome() == undisturbed.outcome()
    assert undisturbed.runs("tags.stage = 'job'")[0].data.params["calibrate.space"] == "recommended"


def test_its_model_loads_from_the_registry_in_a_new_process(undisturbed, command, easy, tmp_path):
    (tmp_path / "text.txt").write_text(easy["train"][0].text)
    ours = command("predict", "undisturbed", tmp_path / "text.txt", env={"RAY_ADDRESS": None}).result()
    script = f"""import json, mlflow, pandas
model = mlflow.pyfunc.load_model("models:/undisturbed@champion")
print(json.dumps(model.predict(pandas.DataFrame({{"text": [{ours["text"]!r}]}}))["mentions"][0]))"""
    theirs = json.loads(subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, check=True).stdout)
    assert [m["spans"] for m in theirs] == [m["spans"] for m in ours["mentions"]] != []


def test_no_secret_is_stored_or_shown(undisturbed):
    seen = [
        undisturbed.started[0].said(),
        str(undisturbed.runs()),
        str(undisturbed.ray("jobs")),
    ]
    keys = [*undisturbed.files(), *(o["Key"] for o in undisturbed.s3.list_objects_v2(Bucket="rerankner")["Contents"])]
    seen += [undisturbed.s3.get_object(Bucket="rerankner", Key=key)["Body"].read().decode("latin-1") for key in {*keys}]
    assert any(key.startswith("mlflow/") for key in keys)
    for name in ("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID", "RAY_AUTH_TOKEN"):
        assert not any(os.environ[name] in text for text in seen), name


def test_the_stack_listens_on_loopback_only(undisturbed):
    listening = {each.laddr for each in psutil.net_connections() if each.status == "LISTEN"}
    assert {port for _, port in listening} >= {5000, 6379, 8265, 8333}
    assert [each for each in listening if not ipaddress.ip_address(each.ip.removeprefix("::ffff:")).is_loopback] == []


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "Cannot use s3://rerankner/.*SignatureDoesNotMatch"),
        ({"AWS_ENDPOINT_URL": "http://127.0.0.1:9"}, "Cannot use s3://rerankner/.*Could not connect"),
        ({"MLFLOW_TRACKING_URI": "http://me:hidden@127.0.0.1:9"}, "Cannot reach MLflow at http://127.0.0.1:9"),
        ({"MLFLOW_TRACKING_URI": ""}, "is on S3, and needs MLFLOW_TRACKING_URI"),
        ({"RAY_ADDRESS": "127.0.0.1:9"}, "Cannot reach the Ray cluster"),
    ],
)
def test_a_service_that_cannot_be_used_is_named_before_any_work(make_job, monkeypatch, variables, message):
    job = make_job("refused")
    with monkeypatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        with pytest.raises(rerankner.InputError, match=message):
            rerankner.run(job.file, workspace=job.workspace)
    assert (job.files(), job.runs()) == ([], [])


def test_what_the_cluster_can_never_give_is_refused_at_once(job):
    refusal = "Error: resources.gpus_per_worker is 0.5, but no worker can have more than 0."
    assert job.start("run", "--set=resources.gpus_per_worker=0.5").failure() == (2, refusal)
    status, message = job.start(env={"RAY_AUTH_TOKEN": "wrong"}).failure()
    assert (status, message.startswith("Error: Cannot join the Ray cluster")) == (2, True), message
    assert (job.files(), job.runs()) == ([], [])
