"""The paper's way, on real Ray, Tune and MLflow: BART, no scorer, stored candidates and margins."""

import shutil
from collections import Counter
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

import rerankner
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Workspace
from rerankner.model.trained import TrainedModel
from rerankner.network.search import beam_search
from rerankner.scoring.confidence import confidence_scores, judge
from rerankner.scoring.entities import entity_scores

STAGES = ["prepare", "train", "generate", "calibrate", "select", "evaluate", "register"]
ARMS = ["base", "control", "calibrated"]


def run(job, workspace, dry_run=False, **overrides):
    overrides = {key.replace("__", "."): value for key, value in overrides.items()}
    return rerankner.run(job, workspace=workspace, overrides=overrides, dry_run=dry_run, quiet=True).jobs


def ran(result):
    return [stage for stage, state in result.stages.items() if state != "cached"]


def client(workspace):
    return Tracker(Workspace.at(workspace)).client


def by_name(workspace, parent):
    runs = client(workspace).search_runs(["1"], f"tags.`mlflow.parentRunId` = '{parent}'")
    return {each.info.run_name.partition(": ")[2]: each for each in runs}


@pytest.fixture(scope="module")
def first(write_job, backbones, shared_ray, tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("paper"), {"preset": "paper", "backbone": str(backbones["bart"])}
    sections = {"candidates": {"shard_size": 32}, "calibrate": {"space": "paper", "trials": 2}}
    job, workspace = write_job(folder, model=model, resources={"cpus": 1}, **sections), folder / "workspace"
    return SimpleNamespace(job=job, workspace=workspace, result=run(job, workspace)[0])


@pytest.fixture
def copy(first, tmp_path):
    return shutil.copytree(first.workspace, tmp_path / "copy")


def test_it_runs_every_stage_learns_and_registers_the_arm_with_the_best_dev_f1(first, easy):
    result = first.result
    assert (ran(result), result.dev["base"]["f1"] > 0.2) == (STAGES, True)
    assert result.dev[result.selected]["f1"] == max(scores["f1"] for scores in result.dev.values())
    predicted = rerankner.load("tiny", workspace=first.workspace).predict([d.text for d in easy["test"]])
    scores = entity_scores(easy["test"], predicted) | confidence_scores(judge(easy["test"], predicted))
    assert scores == pytest.approx(result.test[result.selected], abs=1e-4)
    assert ran(run(first.job, first.workspace, dry_run=True, candidates__beams=3)[0]) == STAGES[2:]


def test_its_trials_follow_the_grid_and_are_judged_as_the_finished_arms_are(first):
    result, children = first.result, by_name(first.workspace, first.result.run_id)
    assert set(children) == {*STAGES, "control", "trial 1", "trial 2", *(f"{arm} scores" for arm in ARMS)}
    assert [children[f"trial {n}"].data.params["alpha"] for n in (1, 2)] == ["1.0", "5.0"]
    assert children["trial 1"].data.metrics["epoch_loss_rank"] > 0
    assert "epoch_loss_rank" not in children["control"].data.metrics
    f1 = {name: each.data.metrics.get("dev_f1") for name, each in children.items()}
    assert [f1["train"], f1["control"], max(f1["trial 1"], f1["trial 2"])] == [result.dev[a]["f1"] for a in ARMS]
    by_decoder = {name: value for name, value in children["select"].data.metrics.items() if "_by_" in name}
    decoder = result.decoders[result.selected].replace(" ", "_")
    assert (len(by_decoder), by_decoder[f"dev_f1_by_{decoder}"]) == (3, f1["select"])


def test_two_actors_write_what_one_process_did_and_a_larger_search_trains_only_its_new_trial(first, copy):
    [shards] = copy.glob("stages/generate/*/shards")
    by_one = {file.name: file.read_bytes() for file in shards.iterdir()}
    (shards / "00001.parquet").write_bytes(b"damaged")
    trials = list(copy.glob("stages/trial/*"))
    assert len(list(copy.glob("stages/trial/*/model"))) == 2  # the control, and the better trial
    made = {path.parent: path.stat().st_mtime_ns for path in copy.glob("stages/trial/*/model/weights.safetensors")}

    [result] = run(first.job, copy, resources__cpus=2, calibrate__trials=3)
    assert ran(result)[:2] == ["generate", "calibrate"]
    assert {file.name: file.read_bytes() for file in shards.iterdir()} == by_one
    assert len(by_one) == 4
    assert {path.stat().st_mtime_ns for folder in made for path in folder.glob("*.safetensors")} <= {*made.values()}
    assert len(list(copy.glob("stages/trial/*/model"))) == 2
    assert len(list(copy.glob("stages/trial/*"))) == len(trials) + 1 == 4

    rows = pq.read_table(shards).to_pylist()
    assert list(rows[0]) == ["sentence_id", "rank", "sequence", "log_prob", "f1"]
    assert Counter(row["rank"] for row in rows)[0] == 120
    assert {row["rank"] for row in rows} == {0, 1, 2, 3, 4}


def test_with_folds_each_sentences_candidates_come_from_a_model_that_did_not_see_it(first, copy, easy):
    [result] = run(first.job, copy, candidates__folds=2, calibrate__space="wide")
    assert ran(result)[:2] == ["generate", "calibrate"]
    folders = {
        n: copy / "stages/{stage}/{fingerprint}".format_map(r.data.tags)
        for n, r in by_name(copy, result.run_id).items()
        if "fingerprint" in r.data.tags
    }
    rows = pq.read_table(folders["generate"] / "shards").to_pylist()
    stored = {row["sentence_id"]: row["log_prob"] for row in rows if row["rank"] == 0}
    assert len(stored) == len(easy["train"])
    for number in range(2):
        model = TrainedModel.load(folders[f"fold {number + 1}"] / "model")
        held_out = model.task.examples(easy["train"])[number::2]
        likeliest = [beam[0].log_prob for beam, *_ in beam_search(model.network, held_out, 5)]
        assert [stored[example.id] for example in held_out] == pytest.approx(likeliest, abs=1e-4)


def test_a_trial_that_diverges_fails_the_job_and_registers_nothing(first, copy):
    with pytest.raises(rerankner.RerankNERError, match=r"not finite.*trial 2"):
        run(first.job, copy, calibrate__settings={"alpha": [1.0, 1e38]})
    [parent] = client(copy).search_runs(["1"], "attributes.status = 'FAILED' and tags.stage = 'job'")
    states = {name: each.info.status for name, each in by_name(copy, parent.info.run_id).items()}
    assert (states["generate"], states["calibrate"], states["trial 2"]) == ("FINISHED", "FAILED", "FAILED")
    assert "RUNNING" not in states.values()
    assert len(client(copy).search_model_versions()) == 1
