"""A cluster with no workers, and Ray's own autoscaler starting them as local processes. Its test cluster class is not
used, since that ends every Ray on the machine."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID

CONFIG = f"""
cluster_name: fake
max_workers: 2
idle_timeout_minutes: 10
provider:
  type: external  # by its own name, it wants a file that Ray's wheel lacks
  module: ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider
  head_node_id: "{FAKE_HEAD_NODE_ID}"
  launch_multiple: true
  use_node_id_as_ip: true
  disable_node_updaters: true
  disable_launch_config_check: true
auth: {{}}
docker: {{}}
file_mounts: {{}}
cluster_synced_files: []
initialization_commands: []
setup_commands: []
head_setup_commands: []
worker_setup_commands: []
head_start_ray_commands: []
worker_start_ray_commands: []
head_node_type: ray.head.default
available_node_types:
  ray.head.default: {{resources: {{CPU: 0}}, node_config: {{}}, max_workers: 0}}
  small: {{resources: {{CPU: 1, object_store_memory: 100000000}}, node_config: {{}}, min_workers: 0, max_workers: 2}}
"""


@pytest.fixture(scope="module")
def variables():
    """A head with no CPUs, and up to two workers with one each. Their addresses are the namespace's LAN."""
    shared = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16), "RAY_USAGE_STATS_ENABLED": "0"}
    with tempfile.TemporaryDirectory(prefix="as", dir="/tmp", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks the metadata service where it is
        Path(home, "cluster.yaml").write_text(CONFIG)
        own = {"HOME": home, "RAY_TMPDIR": home, "RAY_USAGE_STATS_REPORT_URL": "nowhere", "RAY_FAKE_CLUSTER": "1"}
        own |= dict.fromkeys(("RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"), FAKE_HEAD_NODE_ID)
        own |= {"RAY_enable_autoscaler_v2": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
        start = [str(Path(sys.executable).with_name("ray")), "start", "--head", "--block", "--num-cpus=0"]
        start += [f"--autoscaling-config={home}/cluster.yaml", "--object-store-memory=100000000"]
        head = subprocess.Popen(
            start, env=os.environ | shared | own | {"PYTHONUNBUFFERED": "1"}, stdout=subprocess.PIPE, text=True
        )
        try:
            assert any("Ray runtime started" in line for line in head.stdout)
            yield shared | {"RAY_ADDRESS": "192.0.2.1:6379"}
        finally:
            for process in [*psutil.Process(head.pid).children(recursive=True), head]:
                process.kill()


@pytest.fixture
def run(variables, command, write_job, tmp_path):
    job = write_job(tmp_path, calibrate={"trials": 0})

    def run(*settings, options=(), seconds="300"):
        arguments = ["--json", "--workspace", tmp_path / "ws", *options, *(f"--set={each}" for each in settings)]
        return command("run", job, *arguments, env=variables | {"RERANKNER_SCALE_UP_SECONDS": seconds})

    return run


def workers():
    return sum(process.name() == "raylet" for process in psutil.process_iter()) - 1


def test_a_dry_run_starts_no_machine(run):
    run(options=["--dry-run"]).result()
    time.sleep(5)  # several of the autoscaler's rounds
    assert workers() == 0


@pytest.mark.parametrize(
    ("setting", "size"),
    [("resources.cpus_per_worker=2", "2 CPUs and 0 GPUs"), ("resources.gpus_per_worker=1", "1 CPUs and 1 GPUs")],
)
def test_a_worker_that_it_cannot_provide_fails_in_time_and_starts_no_machine(run, setting, size):
    status, error = run(setting, seconds="5").failure()
    said = f"After 5 s, the cluster has no room for 1 worker with {size}. Of machines, it has 1 with 0 CPUs and 0 GPUs."
    assert (status, said in error, workers()) == (1, True, 0), error


def test_a_search_grows_the_cluster_from_no_workers_to_both_and_a_team_spans_them(run):
    [job] = run("search.settings.train.warmup=[0.1, 0.2, 0.3]").result()["jobs"]
    assert (len(job["search"]["trials"]), job["test"]["base"]["f1"] > 0.2, workers()) == (3, True, 2)
    status, error = run("train.workers=3", seconds="5").failure()
    assert (status, "no room for 3 workers" in error, "2 with 1 CPUs" in error) == (1, True, True), error
    assert run("train.workers=2").result()["jobs"][0]["test"]["base"]["f1"] > 0.2
