import json
import re
import signal
import time
from urllib.parse import urlsplit

import psutil
import pytest
from mlflow.entities import Metric, Param
from playwright.sync_api import expect

from rerankner.backends.mlflow import views
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Workspace


def states(workspace):
    client = Tracker(Workspace.at(workspace)).client
    found = client.search_runs([client.get_experiment_by_name("tiny").experiment_id])
    return sorted((run.info.run_name.removeprefix("tiny seed 0: "), run.info.status) for run in found)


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
    [error] = [
        line
        for line in done.stderr.splitlines()
        if not line.startswith(("tiny runs on ", "tiny, seed 0", "  prepare "))
    ]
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
    sections = {"train": {"epochs": 5}, "calibrate": {"trials": 1, "epochs": 2}, "resources": {"cpus": 1}}
    job = write_job(folder, data={"max_train": 48}, tracking={"text": True}, **sections)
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
    assert (interrupted["status"], interrupted["alive"]) == (130, []), interrupted["errors"]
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
    assert list(job["stages"].values()) == ["cached", "cached", "skipped"] + ["ran"] * 4
    assert all(0 < job["test"][arm]["f1"] <= 1 for arm in ("base", "control", "calibrated"))
    names, statuses = zip(*states(workspace), strict=True)
    assert (len(set(names)), set(statuses)) == (len(names), {"FINISHED"})


def test_people_get_a_table(troubled, cli):
    job, workspace, _, done = troubled
    [result] = json.loads(done.stdout)["jobs"]
    lines = map(str.split, cli("run", job, "--workspace", workspace).stdout.splitlines())
    rows = {line[0]: line[1:] for line in lines if line}
    for arm, scores in result["test"].items():
        assert rows[arm][-1] == f"{100 * scores['f1']:.1f}"
        assert ("*" in rows[arm]) == (arm == result["selected"])


@pytest.fixture(scope="module")
def ui(troubled, start, free_port):
    """Its address, its links and its processes. They must all end with it."""
    process = start("ui", "--workspace", troubled[1], "--port", free_port(), "--no-browser")
    try:
        first = process.stdout.readline().strip()
        children = psutil.Process(process.pid).children(recursive=True)
        links = dict(process.stdout.readline().split() for _ in range(4))
        yield first.partition("/#")[0], links | {"first": first}, children
    finally:
        process.terminate()
        process.communicate(timeout=60)
    assert [c for c in psutil.wait_procs(children, timeout=30)[1] if c.status() != psutil.STATUS_ZOMBIE] == []


@pytest.fixture(scope="module")
def tabs(browser):
    """They share a cache, since MLflow's interface is megabytes of scripts."""
    return browser.new_context(viewport={"width": 2000, "height": 1400}, reduced_motion="reduce")


@pytest.fixture
def page(tabs):
    with tabs.new_page() as page:
        yield page


def test_the_ui_listens_on_loopback_alone(ui):
    address, _, children = ui
    listening = {tuple(c.laddr) for child in children for c in child.net_connections() if c.status == "LISTEN"}
    assert listening == {("127.0.0.1", urlsplit(address).port)}


def test_the_uis_links_lead_to_the_arms_the_trials_plot_and_the_registry(ui, page):
    links = ui[1]
    page.goto(links["first"])
    expect(page.get_by_role("link", name=re.compile("tiny seed 0: "))).to_have_text(
        [f"tiny seed 0: {arm} scores" for arm in ("base", "calibrated", "control")]
    )
    expect(page.get_by_role("columnheader", name="test_f1_over_base").first).to_be_visible()

    page.goto("about:blank")
    page.goto(links["trials"])
    expect(page.get_by_role("link", name="tiny seed 0: trial 1")).to_be_visible()
    expect(page.get_by_role("columnheader", name="word_masking").first).to_be_visible()
    page.locator(".ag-header input[type=checkbox]:visible").first.check()
    page.get_by_role("button", name="Compare", exact=True).click()
    plot = page.get_by_role("tabpanel", name="Parallel Coordinates Plot")
    plot.get_by_role("button", name="Clear All").click()
    for box, names in enumerate((["word_masking", "alpha", "mention_swapping"], ["dev_f1"])):
        for name in names:
            plot.get_by_role("combobox").nth(box).focus()
            page.keyboard.type(name)
            page.locator(f"[class*=option][title={name}]").click()
        page.keyboard.press("Escape")
    expect(plot.locator(".axis-title")).to_have_text(["word_masking", "alpha", "mention_swapping", "dev_f1"])

    page.goto("about:blank")
    page.goto(links["predictions"])
    expect(page.get_by_role("combobox").filter(has_text=re.compile(r"Compare:\s*predicted"))).to_be_visible()
    expect(page.get_by_text(re.compile(r"\(Drug\)")).first).to_be_visible()

    page.goto("about:blank")
    page.goto(links["models"])
    expect(page.locator("[role=row]", has_text="tiny")).to_contain_text(re.compile(r"@\s*champion"))


def test_the_search_view_draws_each_trial_by_its_settings_and_by_epoch(ui, troubled, page):
    client = Tracker(Workspace.at(troubled[1])).client
    tags = views.views([], base=["train.warmup", "train.clip"])
    experiment = client.create_experiment("searched", (troubled[1] / "searched").as_uri(), tags=tags)
    for number in (1, 2):
        run = client.create_run(experiment, tags={"stage": "train", "trial": str(number)}).info.run_id
        metrics = [
            Metric(name, number * epoch / 10, 0, epoch) for name in ("dev_f1", "epoch_dev_f1") for epoch in (1, 2)
        ]
        client.log_batch(run, metrics, [Param("train.warmup", str(number / 10)), Param("train.clip", str(number))])
    page.goto(views.links(ui[0], client.search_experiments())["search"])
    expect(page.locator(".parcoords .dimension")).to_have_count(3)
    expect(page.get_by_text(re.compile(r" \(epoch_dev_f1\)"))).to_have_count(2)  # the curves' legend
    curves = page.locator(".js-plotly-plot").first.locator(".scatterlayer .trace")
    expect(curves).to_have_count(4)  # MLflow makes two traces of each


def test_the_arms_of_several_datasets_are_in_one_view(ui, troubled, page):
    client = Tracker(Workspace.at(troubled[1])).client
    other = client.create_experiment("other", (troubled[1] / "other").as_uri(), tags=views.views([]))
    client.create_run(other, tags={"stage": "scores"}, run_name="other seed 0: base scores")
    page.goto(views.links(ui[0], client.search_experiments())["arms"])
    expect(page.get_by_role("link", name=re.compile("seed 0: "))).to_have_count(4)


@pytest.mark.parametrize("name", ["run", "retrain", "submit"])
@pytest.mark.parametrize("typo", ["train.epoch=3", "calibrate.settings.alfa=1", "data.format=colums"])
def test_a_typo_is_refused_before_anything_heavy_is_imported(command, write_job, tmp_path, name, typo):
    done = command(
        name, write_job(tmp_path), "--set", typo, "--workspace", tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    *imports, error = done.stderr.splitlines()
    assert (done.returncode, "Did you mean" in error) == (2, True)
    assert {line.split()[-1] for line in imports} & {"yaml", "torch", "ray", "mlflow"} == {"yaml"}
