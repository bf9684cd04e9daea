"""The default job on real Ray, Tune and MLflow. One finished workspace is copied for the tests that change it."""

import csv
import io
import json
import os
import re
import shutil
from contextlib import redirect_stderr
from pathlib import Path
from types import SimpleNamespace

import pytest
import ray
import torch
import yaml
from mlflow import MlflowClient
from safetensors.torch import load_file

import rerankner
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job_file import read_jobs
from rerankner.pipeline import submission
from rerankner.pipeline.costs import Costs
from rerankner.pipeline.stages import evaluate
from rerankner.scoring.confidence import confidence_scores, judge
from rerankner.scoring.entities import entity_scores

STAGES = ["prepare", "train", "calibrate", "select", "evaluate", "register"]  # its trials find their own candidates
SECTIONS = {"calibrate": {"trials": 3}, "resources": {"cpus": 1}}
ARMS = ["base", "control", "calibrated"]


def run(job, workspace, **overrides):
    overrides = {key.replace("__", "."): value for key, value in overrides.items()}
    return rerankner.run(job, workspace=workspace, overrides=overrides, quiet=True).jobs


def ran(result):
    return [stage for stage, state in result.stages.items() if state not in ("cached", "skipped")]


def client(workspace):
    return Tracker(Workspace.at(workspace)).client


def runs(workspace, parent=None):
    mlflow = client(workspace)
    found = mlflow.search_runs([mlflow.get_experiment_by_name("tiny").experiment_id])
    return [each for each in found if parent in (None, each.data.tags.get("mlflow.parentRunId"))]


def by_name(workspace, parent):
    return {each.info.run_name.partition(": ")[2]: each for each in runs(workspace, parent)}


@pytest.fixture(scope="module")
def first(write_job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    job, workspace = write_job(folder, **SECTIONS), folder / "work space?#%41"
    with redirect_stderr(io.StringIO()) as said:
        [result] = rerankner.run(job, workspace=workspace).jobs
    return SimpleNamespace(
        job=job, workspace=workspace, result=result, said=said.getvalue(), left_ray_running=ray.is_initialized()
    )


@pytest.fixture
def copy(first, tmp_path, monkeypatch):
    """No trial is left to train in it."""
    monkeypatch.setattr(Ray, "start", lambda *_: pytest.fail("Ray was started"))
    return shutil.copytree(first.workspace, tmp_path / "copy")


def test_a_job_runs_its_stages_and_learns(first):
    result = first.result
    assert (ran(result), result.model, result.alias) == (STAGES, "tiny/1", "champion")
    assert (result.stages["generate"], list(first.workspace.glob("stages/generate/*"))) == ("skipped", [])
    assert list(result.dev) == list(result.test) == ARMS
    assert min(result.dev[arm]["f1"] for arm in ARMS) > 0.5
    assert not first.left_ray_running
    assert not list(first.workspace.glob("stages/*/*/partial"))


def test_it_reranks_every_arm_and_prefers_the_calibrated_one(first):
    result = first.result
    assert set(result.decoders.values()) == {"rerank"}
    assert re.search(r"Gains over calibrated, as 95% intervals: base \S+ to \S+, control", first.said)
    metrics = {name: each.data.metrics for name, each in by_name(first.workspace, result.run_id).items()}
    assert all(metrics[name]["epoch_loss_scorer"] > 0 for name in ("train", "control", "trial 1"))
    assert result.selected == "calibrated" or metrics["select"][f"dev_gain_of_{result.selected}_low"] > 0
    assert metrics["select"]["dev_f1"] == metrics["select"]["dev_f1_by_rerank"]
    [description] = first.workspace.glob("mlflow/**/model.json")
    assert "naproxen" not in description.read_text()


@pytest.mark.parametrize("reference", ["tiny", "tiny@champion", "tiny/1"])
def test_the_registered_model_gives_the_reported_scores(first, easy, reference):
    model = rerankner.load(reference, workspace=first.workspace)
    predicted = model.predict([d.text for d in easy["test"]])
    scores = entity_scores(easy["test"], predicted) | confidence_scores(judge(easy["test"], predicted))
    assert scores == pytest.approx(first.result.test[first.result.selected], abs=1e-4)
    assert model.name == "tiny/1"
    assert model.predict([easy["test"][0].text], nbest=3)[0].mentions == predicted[0].mentions


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("tinny", "Did you mean 'tiny'"),
        ("tiny@best", "no alias 'best'"),
        ("tiny/7", "latest is 1"),
        ("a/b", "is not NAME"),
    ],
)
def test_an_unknown_model_is_named(first, reference, message):
    with pytest.raises(rerankner.InputError, match=message):
        rerankner.load(reference, workspace=first.workspace)


def test_mlflow_has_a_finished_run_for_each_stage_and_trial(first):
    parent = client(first.workspace).get_run(first.result.run_id)
    children = by_name(first.workspace, first.result.run_id)
    trials = {"control", "trial 1", "trial 2", "trial 3", "average"}
    assert set(children) == {*STAGES, *trials, *(f"{arm} scores" for arm in ARMS)}
    assert {each.info.status for each in runs(first.workspace)} == {"FINISHED"}

    f1 = {name: each.data.metrics.get("dev_f1") for name, each in children.items()}
    assert [f1[f"{arm} scores"] for arm in ARMS] == [first.result.dev[arm]["f1"] for arm in ARMS]
    for stage, more in (("select", []), ("evaluate", ["analysis.json"])):
        files = client(first.workspace).list_artifacts(children[stage].info.run_id)
        assert [file.path for file in files] == [*more, "reliability.png"]
    in_beam = children["base scores"].data.metrics
    assert 0 < in_beam["test_oracle_f1_at_1"] <= in_beam["test_oracle_f1_at_5"]
    assert {"test_hit_at_3", "test_rank_correlation", "test_f1_by_likelihood"} <= set(in_beam)
    assert parent.data.metrics["test_ece"] == first.result.test[first.result.selected]["ece"]
    assert parent.data.metrics["test_f1"] == first.result.test[first.result.selected]["f1"]
    for setting in ("epochs", "passes", "learning_rate", "batch_size"):
        assert children["control"].data.params[setting] == children["trial 1"].data.params[setting]
    curve = client(first.workspace).get_metric_history(children["train"].info.run_id, "epoch_dev_f1")
    assert sorted(point.step for point in curve) == [1, 2, 3]
    assert {i.dataset.digest for i in parent.inputs.dataset_inputs} == {
        parent.data.params[f"data.{split}"] for split in ("train", "dev", "test")
    }


def test_mlflow_has_each_arms_predictions_only_if_the_job_asks_for_them(first, copy, easy):
    def with_text():
        texts = [document.text.encode() for document in easy["test"]]
        return [f.name for f in copy.glob("mlflow/**/*") if f.is_file() and any(t in f.read_bytes() for t in texts)]

    assert with_text() == []
    run(first.job, copy, tracking__text=True)
    [table] = copy.glob(f"mlflow/artifacts/{by_name(copy, first.result.run_id)['base scores'].info.run_id}/*/*")
    rows = {row[0].partition("  ")[2]: row[1:] for row in json.loads(table.read_text())["data"]}
    [stored] = copy.glob("stages/evaluate/*/base.jsonl")
    for gold, predicted in zip(easy["test"], map(json.loads, stored.read_text().splitlines()), strict=True):
        assert [cell.count(" (") for cell in rows[gold.text]] == [len(predicted["mentions"]), len(gold.mentions)]
    assert with_text() == ["predictions.json"] * 3


def test_a_version_has_its_dev_f1_under_each_runtime(first, easy, cli):
    [listed] = json.loads(cli("models", "list", "--json", "--workspace", first.workspace).stdout)["models"]
    models = (rerankner.load("tiny", workspace=first.workspace, runtime=runtime) for runtime in ("torch", "int8"))
    exact, int8 = (entity_scores(easy["dev"], model.predict(easy["dev"]))["f1"] for model in models)
    f1 = first.result.dev[first.result.selected]["f1"]
    assert listed["dev_f1_by_runtime"] == pytest.approx({"torch": f1, "int8": f1 + int8 - exact})


def test_the_logged_job_file_runs_the_same_job(first):
    [logged] = first.workspace.glob("mlflow/artifacts/*/artifacts/job.yaml")
    assert yaml.safe_load(logged.read_text())["train"]["warmup"] == 0.06
    [result] = run(logged, first.workspace)
    assert (ran(result), result.run_id) == ([], first.result.run_id)


def test_a_second_run_reuses_everything_even_from_another_place(first, copy, write_job, tmp_path):
    [result] = run(write_job(tmp_path / "elsewhere", **SECTIONS), copy, resources__cpus=2)
    assert (ran(result), result.run_id, result.model) == ([], first.result.run_id, "tiny/1")
    assert (result.dev, result.test) == (first.result.dev, first.result.test)
    assert len(runs(copy)) == len(runs(first.workspace))
    assert client(copy).get_model_version("tiny", "1").source.startswith(copy.as_uri())


def test_a_dry_run_says_what_would_run_and_stores_nothing(first, tmp_path):
    def plan(workspace, **overrides):
        return ran(rerankner.run(first.job, workspace=workspace, overrides=overrides, dry_run=True).jobs[0])

    assert plan(tmp_path / "new") == STAGES
    assert not (tmp_path / "new").exists()
    assert plan(first.workspace) == []
    assert plan(first.workspace, **{"calibrate.trials": 4}) == STAGES[2:]
    assert plan(first.workspace, **{"candidates.beams": 3}) == STAGES[2:]
    assert plan(first.workspace, **{"train.epochs": 2}) == STAGES[1:]
    assert plan(first.workspace, **{"data.test": None}) == ["prepare", "evaluate", "register"]


def test_a_dry_run_gives_the_sizes_and_the_cost_of_what_is_pending(first, tmp_path, cli):
    def plan(workspace, **overrides):
        return rerankner.run(first.job, workspace=workspace, overrides=overrides, dry_run=True).jobs[0]

    short, long = (plan(tmp_path, **{"train.epochs": epochs, "calibrate.trials": 0}) for epochs in (1, 1000))
    assert short.sentences == first.result.sentences == {"train": 120, "dev": 30, "test": 30}
    assert long.estimate["minutes"] > short.estimate["minutes"] > 0
    assert plan(tmp_path).estimate["gigabytes"] > short.estimate["gigabytes"] > 0  # trials have their own processes
    assert plan(first.workspace).estimate is None
    printed = cli("run", first.job, "--dry-run", "--workspace", first.workspace, "--set=train.epochs=2").stdout
    assert "120 train, 30 dev, 30 test" in printed
    assert "train     pending  changed: epochs (3 to 2)" in printed
    assert re.search(r"about \d+ min and \d\.\d GB", printed)


@pytest.mark.parametrize(
    ("overrides", "changed"),
    [
        ({}, {}),
        ({"calibrate.settings.adversarial": 2}, {"calibrate": ["adversarial ([0.5, 0] to [2])"]}),
        ({"data.max_train": 50}, {"prepare": ["the training data"], "train": ["the training data"]}),
        ({"model.beams": 4, "train.clip": 2}, {"train": ["beams (5 to 4)", "clip (1.0 to 2.0)"]}),
        ({"model.backbone": "roberta"}, {"train": ["the backbone's files"]}),
        ({"name": "other", "train.clip": 2}, {}),
    ],
)
def test_it_says_which_input_makes_a_stage_run_again(first, backbones, overrides, changed, monkeypatch):
    monkeypatch.setattr(Costs, "estimate", lambda *_: None)
    overrides = {key: backbones.get(value, value) for key, value in overrides.items()}
    [plan] = rerankner.run(first.job, workspace=first.workspace, overrides=overrides, dry_run=True).jobs
    assert plan.changed == changed


@pytest.mark.parametrize("test_file", ["train.jsonl", None])
def test_the_test_split_takes_no_part_in_training_or_choosing(first, copy, test_file):
    [result] = run(first.job, copy, data__test=test_file and str(first.job.with_name(test_file)))
    assert (ran(result), result.model, result.selected) == (["prepare", "evaluate"], "tiny/1", first.result.selected)
    assert len(list(copy.glob("stages/evaluate/*"))) == 2
    assert ("the test data" in result.changed["evaluate"], first.result.changed) == (True, {})
    assert (result.test is None) == (test_file is None)


def test_a_new_registry_is_filled_from_the_cache(first, copy, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/other.db")
    [result] = run(first.job, copy)
    assert ran(result) == ["register"]
    assert (
        MlflowClient(f"sqlite:///{tmp_path}/other.db").get_model_version_by_alias("tiny", "champion").run_id
        == result.run_id
    )
    there = {name: each.data.metrics for name, each in by_name(copy, result.run_id).items()}
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert there == {name: each.data.metrics for name, each in by_name(copy, first.result.run_id).items()}


def test_it_trains_on_noise_and_offers_the_average_of_its_best_trials(first, copy, cli):
    result, children = first.result, by_name(copy, first.result.run_id)
    metrics = {name: each.data.metrics for name, each in children.items()}
    leaders = sorted(sorted((1, 2, 3), key=lambda n: -metrics[f"trial {n}"]["dev_f1"])[:2])
    assert children["average"].data.params["trials"] == str(leaders)
    # Epochs and trials are judged as the finished arms are, though those may search more beams.
    best = max(metrics[name]["dev_f1"] for name in ("average", f"trial {leaders[0]}", f"trial {leaders[1]}"))
    judged = [metrics["train"]["dev_f1"], metrics["control"]["dev_f1"], best]
    assert [result.dev[arm]["f1"] for arm in ARMS] == pytest.approx(judged, abs=0.03)
    assert metrics["average"]["dev_f1_over_control"] == metrics["average"]["dev_f1"] - metrics["control"]["dev_f1"]
    assert ["epoch_loss_risk" in metrics[f"trial {n}"] for n in (1, 2, 3)] == [False, False, True]
    assert "margin" not in children["trial 1"].data.params

    def weights(name):
        tags = children[name].data.tags
        return load_file(copy / "stages" / tags["stage"] / tags["fingerprint"] / "model/weights.safetensors")

    parts = [weights(name) for name in ("train", *(f"trial {n}" for n in leaders))]
    torch.testing.assert_close(weights("average"), {name: sum(part[name] for part in parts) / 3 for name in parts[0]})
    assert cli("report", result.model, "--workspace", copy, "--output", copy / "report.md").exit_code == 0
    assert "| adversarial | 0.5 | 2 |" in (copy / "report.md").read_text()


def test_each_seed_is_registered_and_the_best_challenges_the_champion(first, copy, cli, caplog):
    results = run(first.job, copy, seeds=[1, 2], train__epochs=1, calibrate__trials=0)
    assert [(result.seed, result.model) for result in results] == [(1, "tiny/2"), (2, "tiny/3")]
    best = max(results, key=lambda result: result.dev[result.selected]["f1"])
    aliases = {alias: f"tiny/{v}" for alias, v in client(copy).get_registered_model("tiny").aliases.items()}
    assert aliases == {"champion": "tiny/1", "challenger": best.model}
    assert [result.alias for result in results] == ["challenger" if r is best else None for r in results]

    for asked, shown in (([], [first.result]), (["tiny@challenger"], results)):
        assert cli("report", *asked, "--workspace", copy, "--output", copy / "report.csv").exit_code == 0
        rows = csv.DictReader((copy / "report.csv").read_text().splitlines())
        assert [(row["model"], float(row["f1"])) for row in rows] == [
            (result.model, result.test[arm]["f1"]) for result in shown for arm in ARMS if result.test[arm]
        ]
    assert caplog.text.count("The latest run made tiny/3, which is left out.") == 1


def test_a_report_has_the_corpuss_text_only_if_wanted(first, copy, cli, monkeypatch):
    def report(*options):
        done = cli("report", *options, "--workspace", copy, "--output", copy / "report.html")
        return done.exception or (copy / "report.html").read_text()

    shutil.rmtree(copy / "stages/evaluate")
    # So short a calibration changes no sentence, and so all are taken for corrected.
    monkeypatch.setattr(evaluate, "changes", lambda *arms: {"corrected": [*zip(*arms, strict=True)], "broken": []})
    [result] = run(first.job, copy, data__test=str(first.job.with_name("dev.jsonl")))
    [stored] = copy.glob("stages/evaluate/*/sentences.json")
    sentences = [text for texts in json.loads(stored.read_text()).values() for text in texts]
    whole, bare = report("--text"), report()
    assert f">{100 * result.test['control']['f1']:.2f}<" in bare
    assert (whole.count('class="example"'), bare.count('class="example"')) == (len(sentences), 0)
    assert [(text in whole, text in bare) for text in sentences] == [(True, False)] * len(sentences) != []
    assert "Did you mean 'tiny'?" in str(report("tinny"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model.preset": "paper"}, "needs a BART backbone"),
        ({"resources.gpus_per_worker": 99}, "gpus_per_worker is 99"),
        ({"train.workers": 3, "resources.cpus": 2}, "train.workers is 3, but there can never be"),
        ({"train.accumulation": 9}, "train.batch_size of 8 cannot be cut"),
        ({"candidates.folds": 1}, "candidates.folds is 1"),
        ({"candidates.folds": 9, "data.max_train": 8}, "candidates.folds is 9, but there are too few"),
        ({"search.settings.model.backbone": ["./absent"]}, "Cannot find the backbone"),
        ({"search.settings.model.preset": ["compact", "paper"]}, "needs a BART backbone"),
    ],
)
def test_what_can_never_run_is_refused_at_once(first, tmp_path, overrides, message):
    with pytest.raises(rerankner.InputError, match=message):
        rerankner.run(first.job, workspace=tmp_path / "new", overrides=overrides)
    assert not (tmp_path / "new").exists()


def test_every_job_is_checked_before_any_is_trained(first, write_job, tmp_path):
    broken = write_job(tmp_path, data={"test": "absent.jsonl"})
    with pytest.raises(rerankner.InputError, match=r"data\.test: There is no file"):
        rerankner.run(first.job, broken, workspace=tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_cleaning_frees_a_model_with_no_alias_and_causes_no_training(first, copy, cli):
    def clean(*options):
        return len(json.loads(cli("clean", "--workspace", copy, "--json", *options).stdout)["folders"])

    assert clean() == 0
    client(copy).delete_registered_model_alias("tiny", "champion")
    assert (clean("--dry-run"), clean(), clean()) == (9, 9, 0)
    assert {path.name for path in copy.glob("stages/*/*/*")} == {"manifest.json"}
    [result] = run(first.job, copy)
    assert (ran(result), result.test) == ([], first.result.test)
    assert rerankner.load("tiny/1", workspace=copy).predict(["naproxen caused knee pain."])[0].mentions


@pytest.mark.parametrize("harm", [lambda file: os.truncate(file, 1000), Path.unlink], ids=["truncated", "deleted"])
def test_a_damaged_registered_model_is_restored_from_the_workspace(first, copy, harm, caplog):
    [weights] = copy.glob("mlflow/**/weights.safetensors")
    harm(weights)
    with pytest.raises(rerankner.InputError, match=r"tiny/1 is damaged.*Run its job again"):
        rerankner.load("tiny", workspace=copy)
    assert ran(rerankner.run(first.job, workspace=copy, dry_run=True).jobs[0]) == ["register"]
    [result] = run(first.job, copy)
    assert (ran(result), result.model, "will be stored again" in caplog.text) == (["register"], "tiny/1", True)
    assert rerankner.load("tiny", workspace=copy).predict(["naproxen caused knee pain."])[0].mentions


def test_a_report_outlives_one_damaged_analysis_and_says_how_to_mend_two(first, copy, cli, caplog):
    def report():
        done = cli("report", "--workspace", copy, "--output", copy / "report.csv")
        return done.exception or (copy / "report.csv").read_text()

    whole, [logged], [stored] = report(), copy.glob("mlflow/**/analysis.json"), copy.glob("stages/**/analysis.json")
    os.truncate(logged, 100)
    assert (report(), "the workspace's copy is used" in caplog.text) == (whole, True)
    os.truncate(stored, 100)
    assert isinstance(error := report(), rerankner.InputError)
    assert f"delete {stored.parent}" in str(error)
    assert ran(run(first.job, copy)[0]) == ["evaluate"]
    assert logged.read_bytes() == stored.read_bytes()


def test_a_database_that_was_moved_away_is_filled_again_without_training(first, copy):
    (copy / "mlflow/mlflow.db").unlink()
    [result] = run(first.job, copy)
    assert (ran(result), result.alias, result.test) == (["register"], "champion", first.result.test)


def test_a_packed_job_is_the_same_run(first, copy, tmp_path):
    (packed := tmp_path / "packed").mkdir()
    submission.pack(read_jobs(first.job, {}), packed)
    [result] = run(packed / submission.JOBS, copy)
    assert (ran(result), result.run_id) == ([], first.result.run_id)


def test_with_no_trials_the_base_alone_is_registered_and_ray_is_not_started(first, copy, cli):
    [result] = run(first.job, copy, calibrate__trials=0)
    assert [*result.stages.values()][:6] == ["cached", "cached", "skipped", "skipped", "ran", "ran"]
    for field in ("dev", "test", "decoders"):
        assert getattr(result, field) == dict.fromkeys(ARMS) | {"base": getattr(first.result, field)["base"]}
    printed = cli("run", first.job, "--set", "calibrate.trials=0", "--workspace", copy).stdout
    assert ("base *" in printed, "control" in printed) == (True, False)
    assert cli("report", result.model, "--workspace", copy, "--output", copy / "report.html").exit_code == 0
    assert "What changed" not in (copy / "report.html").read_text()
