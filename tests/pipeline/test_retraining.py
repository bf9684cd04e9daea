"""Judging, on a real registry whose versions have one network and name its two labels the other way round:
the gold decides which of them is right.
"""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

import rerankner
from rerankner import Document
from rerankner.backends.mlflow.registry import Registry
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.ray.cluster import Cluster
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job import Job
from rerankner.corpus import seen_text
from rerankner.model.trained import TrainedModel
from rerankner.network.modules.scorer import ScorerShape
from rerankner.pipeline import judging
from rerankner.rerank.features import Features
from rerankner.rerank.policy import Combiner, Policy
from rerankner.tasks.entities.task import NerTask

NEW = [f"knee pain {number}" for number in range(12)]


@pytest.fixture(scope="module")
def rivals(eager_model, register, tmp_path_factory):
    workspace, model = tmp_path_factory.mktemp("rivals"), TrainedModel.load(eager_model)
    for number, labels in zip("123", ("AB", "YZ", "BA"), strict=True):
        register(replace(model, task=NerTask([*labels])), workspace, number)
    return workspace


@pytest.fixture
def workspace(rivals, tmp_path):
    return shutil.copytree(rivals, tmp_path / "workspace")


@pytest.fixture
def tracker(workspace):
    return Tracker(Workspace.at(workspace))


@pytest.fixture
def decide(tracker, workspace):
    def decide(texts_by_version, **promotion):
        dev = [
            document
            for version, texts in texts_by_version.items()
            for document in rerankner.load(f"notes/{version}", workspace=workspace).predict(texts)
        ]
        splits = SimpleNamespace(task=NerTask([]), dev=dev, checksums={"dev": str(texts_by_version)})
        job = Job.model_validate({"name": "notes", "data": {"train": "unused"}, "promotion": promotion})
        return judging.decide(job, splits, tracker, Cluster(Ray(), None, 1, 0), had_champion=True)

    return decide


@pytest.mark.parametrize(
    ("right", "decision", "champion"), [(3, "promoted", 3), (2, "promoted", 3), (1, "rejected", 1)]
)
def test_a_challenger_that_is_no_worse_is_promoted_and_each_is_judged_once(decide, tracker, right, decision, champion):
    result = decide({right: NEW})
    assert (result.decision, result.champion) == (decision, f"notes/{champion}")
    tags = tracker.client.get_model_version("notes", "3").tags
    [run] = tracker.client.search_runs(["1"], "tags.stage = 'judge'")
    assert [(each["decision"], each["reason"]) for each in (tags, run.data.tags)] == [(decision, result.reason)] * 2
    assert run.data.metrics == {"documents": 12, "champion_f1": right == 1, "challenger_f1": right == 3}
    assert decide({3: NEW}).decision == "unchanged"


def test_no_document_that_either_was_trained_on_counts(decide):
    known = [f"Known to version {version}. {ending}" for version in (1, 3) for ending in ("Yes.", "No.")] * 9
    result = decide({3: NEW, 1: known})
    assert result.decision == "promoted"
    assert result.reason.startswith("On 12 dev documents new to both, notes/3 has F1 100.00%")


def test_too_few_documents_are_refused_until_there_are_more(decide):
    result = decide({3: [*NEW[:9], "Known to version 1. Yes.", ""]})
    assert (result.decision, result.champion) == ("rejected", "notes/1")
    assert "of the 11 in dev, 9 have mentions and are new to both" in result.reason
    assert decide({3: NEW}).decision == "promoted"


def test_a_model_with_no_record_of_its_training_is_not_judged(decide, workspace):
    for record in workspace.glob("trained_on/*"):
        record.unlink()
    assert "no record of what notes/1 was trained on" in decide({3: NEW}).reason


@pytest.mark.parametrize(
    ("ahead", "rule", "decision"),
    [(3, "not-worse", "promoted"), (3, "bootstrap", "rejected"), (9, "bootstrap", "promoted")],
)
def test_the_stricter_rule_wants_more_than_luck(decide, ahead, rule, decision):
    assert decide({3: NEW[:ahead], 2: NEW[ahead:10], 1: NEW[10:]}, rule=rule).decision == decision


def test_a_challenger_that_lacks_a_label_is_rejected_however_well_it_scores(decide, tracker):
    Registry(tracker).nominate("notes", "2")
    result = decide({2: NEW})
    assert (result.decision, result.champion, Registry(tracker).is_decided("notes/2")) == ("rejected", "notes/1", True)
    assert result.reason == "notes/2 lacks labels that notes/1 has: 'A', 'B'."


def test_so_is_one_that_is_better_in_all_but_clearly_worse_on_a_label(decide):
    result = decide({3: NEW[:6], 1: NEW[6:11]})
    assert (result.decision, result.champion) == ("rejected", "notes/1")
    assert result.reason.endswith(
        "F1 54.55% and notes/1 has 45.45%. It is clearly worse on the label 'B' (0.0% against 62.5%)."
    )


def test_a_combiner_that_was_fitted_on_the_judging_documents_gains_nothing_by_it(
    decide, make_network, make_eager, register, workspace, tracker
):
    (network := make_eager(make_network())).add_scorer(ScorerShape(width=4, gaps=False))
    for number, bias in (("4", -9), ("5", 9)):  # as they stand, the first finds nothing, and the second all
        policy = Policy(Combiner((*Features(bias=bias), 0, 0), reads_scorer=True), threshold=0.5)
        register(TrainedModel(network, NerTask(["A", "B"]), 3, policy), workspace, number)
    tracker.client.set_registered_model_alias("notes", "champion", "4")
    assert not rerankner.load("notes", workspace=workspace).predict(NEW)[0].mentions
    decide({5: NEW})
    [run] = tracker.client.search_runs(["1"], "tags.stage = 'judge'")
    assert run.data.metrics["champion_f1"] == run.data.metrics["challenger_f1"] > 0.5


def test_a_champion_that_changes_during_judging_is_left_alone(decide, tracker, monkeypatch):
    def judge(*arguments, real=judging.judge):
        tracker.client.set_registered_model_alias("notes", "champion", "2")
        return real(*arguments)

    monkeypatch.setattr(judging, "judge", judge)
    result = decide({3: NEW})
    assert (result.decision, result.champion, Registry(tracker).is_decided("notes/3")) == ("busy", "notes/2", False)


def test_a_version_that_was_rolled_back_does_not_challenge_again(tracker, decide):
    registry = Registry(tracker)
    registry.promote("notes", lambda folder: None)
    registry.rollback("notes", lambda folder: None)
    assert registry.nominate("notes", "3") is None
    assert (decide({3: NEW}).decision, registry.holder("notes", "champion")) == ("unchanged", "notes/1")


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ("Knee  pain since May.\r\nNo allergies .", True),
        ("Knee pain since May. No allergies. Seen again.", True),
        ("A rash on both of the arms. No allergies.", False),
    ],
)
def test_an_edited_note_was_seen_but_a_stock_phrase_makes_no_note_so(text, seen):
    known = seen_text.digests([Document(text="Knee pain since May. No allergies.")])
    assert seen_text.was_seen(Document(text=text), known) is seen
