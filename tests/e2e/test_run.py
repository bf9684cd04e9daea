import json
import re
import signal
import time
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from rerankner.backends.store import Workspace
from rerankner.backends.tracking import Tracker


def states(workspace):
    client = Tracker(Workspace.at(workspace)).client
    found = client.search_runs([client.get_experiment_by_name("tiny").experiment_id])
    return sorted((run.info.run_name, run.info.status) for run in found)


def registered(workspace):
    place = Workspace.at(workspace)
    return Tracker.exists(place) and bool(Tracker(place).client.search_registered_models())


@pytest.mark.parametrize(
    ("settings", "status", "message"),
    [
        (["train.epoch=3"], 2, "no setting 'train.epoch'. Did you mean 'epochs'?"),
        (["data.train=absent.jsonl"], 2, "data.train: There is no file"),
        (["model.backbone=nobody/nothing"], 2, "Cannot find the backbone 'nobody/nothing'"),
        (["data.train=empty.jsonl"], 2, "data.train is empty"),
        (["train.learning_rate=1e30"], 1, "The loss is not finite"),
        (["epochs"], 2, "--set takes KEY=VALUE"),
    ],
)
def test_a_mistake_ends_in_one_message_with_nothing_registered(command, write_job, tmp_path, settings, status, message):
    (tmp_path / "empty.jsonl").touch()
    done = command("run", write_job(tmp_path), "--json", *(f"--set={setting}" for setting in settings), cwd=tmp_path)
    [error] = [line for line in done.stderr.splitlines() if not line.startswith(("tiny, seed 0", "  prepare "))]
    assert (done.returncode, done.stdout) == (status, "")
    assert error.startswith("Error: ")
    assert message in error
    assert not registered(tmp_path / "rerankner-workspace")
    if status == 1:
        expected = [("prepare", "FINISHED"), ("tiny seed 0", "FAILED"), ("train", "FAILED")]
        assert states(tmp_path / "rerankner-workspace") == expected


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)


@pytest.fixture(scope="module")
def troubled(start, command, write_job, tmp_path_factory):
    """A job killed outright in training, interrupted twice in its search, and then run to the end."""
    folder = tmp_path_factory.mktemp("troubled")
    workspace, seen = folder / "workspace", {}
    job = write_job(folder, train={"epochs": 5}, calibrate={"trials": 1, "epochs": 3}, resources={"cpus": 1})
    moments = {
        signal.SIGKILL: "train/*/partial/journal.json",
        signal.SIGTERM: "calibrate/*/partial/tune-*",
        signal.SIGINT: "trial/*/partial/journal.json",
    }
    for sent, moment in moments.items():
        # A shell has its background jobs ignore SIGINT, and they would hand that down.
        process = start(
            "run", job, "--workspace", workspace, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        )
        wait_for(lambda moment=moment: any(workspace.glob(f"stages/{moment}")), process)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(sent)
        _, errors = process.communicate(timeout=120)
        _, alive = psutil.wait_procs(children, timeout=30)
        alive = [child for child in alive if child.status() != psutil.STATUS_ZOMBIE]
        seen[sent] = {"status": process.returncode, "errors": errors, "states": states(workspace), "alive": alive}
    return job, workspace, seen, command("run", job, "--workspace", workspace, "--json")


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGINT], ids=lambda sent: sent.name)
def test_an_interrupted_job_ends_its_runs_and_processes(troubled, sent):
    interrupted = troubled[2][sent]
    assert (interrupted["status"], interrupted["alive"]) == (130, [])
    assert "The same command resumes" in interrupted["errors"]
    assert not re.search("Traceback|SIGTERM received", interrupted["errors"])
    assert {("tiny seed 0", "KILLED"), ("calibrate", "KILLED"), ("train", "FINISHED")} <= set(interrupted["states"])
    assert "RUNNING" not in dict(interrupted["states"]).values()


def test_the_same_command_finishes_it_with_no_duplicate_runs(troubled):
    _, workspace, seen, done = troubled
    assert ("train", "RUNNING") in seen[signal.SIGKILL]["states"]
    assert done.returncode == 0, done.stderr
    [job] = json.loads(done.stdout)["jobs"]
    assert {"name", "seed", "run_id", "model", "selected", "stages", "dev", "test"} <= set(job)
    assert list(job["stages"].values()) == ["cached"] * 3 + ["ran"] * 4
    assert all(0 < job["test"][arm]["f1"] <= 1 for arm in ("base", "control", "calibrated"))
    names, statuses = zip(*states(workspace), strict=True)
    assert (len(set(names)), set(statuses)) == (len(names), {"FINISHED"})


def test_people_get_a_table(troubled, command):
    job, workspace, _, done = troubled
    [result] = json.loads(done.stdout)["jobs"]
    rows = {
        line.split()[0]: line.split()[1:]
        for line in command("run", job, "--workspace", workspace).stdout.split("\n")
        if line.strip()
    }
    for arm, scores in result["test"].items():
        assert rows[arm][-1] == f"{100 * scores['f1']:.1f}"
        assert ("*" in rows[arm]) == (arm == result["selected"])


def test_the_ui_shows_the_workspace_on_loopback_and_stops(troubled, start, free_port):
    port = free_port()
    process = start("ui", "--workspace", troubled[1], "--port", port, "--no-browser")
    try:
        address = process.stdout.readline().strip()
        children = psutil.Process(process.pid).children(recursive=True)
        get = build_opener(ProxyHandler({})).open
        assert b"<title>MLflow" in get(address).read()
        assert (
            json.load(get(f"{address}/api/2.0/mlflow/registered-models/search"))["registered_models"][0]["name"]
            == "tiny"
        )
        listening = {tuple(c.laddr) for child in children for c in child.net_connections() if c.status == "LISTEN"}
        assert listening == {("127.0.0.1", port)}
    finally:
        process.terminate()
        process.communicate(timeout=60)
    assert [c for c in psutil.wait_procs(children, timeout=30)[1] if c.status() != psutil.STATUS_ZOMBIE] == []
