import json
import shutil
from dataclasses import replace

import pytest
import torch

import rerankner
from rerankner import InputError
from rerankner.backends.mlflow.registry import Registry
from rerankner.corpus.formats.jsonl import to_line
from rerankner.network.modules.scorer import ScorerShape
from rerankner.training.parent import inherit


@pytest.fixture
def copy(shared_ray, trained, tmp_path):
    shutil.copytree(trained[0].parent, tmp_path / "copy")
    return tmp_path / "copy/job.yaml", tmp_path / "copy/workspace"


@pytest.mark.parametrize("kind", ["small", "bart"])
def test_labels_keep_their_weights_by_name(make_network, kind):
    parent, network = make_network(kind, labels=("A", "B")), make_network(kind, labels=("0", "1", "B"))
    parent.add_scorer(ScorerShape(4, gaps=True))
    network.add_scorer(ScorerShape(6, gaps=True))
    with torch.no_grad():
        for parameter in parent.parameters():
            parameter.normal_()
    fresh = network.scorer.output.weight.clone()
    inherit(network, parent)
    new, old = network.state_dict(), parent.state_dict()
    assert torch.equal(new["scorer.output.weight"][[2, 5, 6]], old["scorer.output.weight"][[1, 3, 4]])
    assert torch.equal(new["scorer.output.weight"][:2], fresh[:2])
    assert torch.equal(new["scorer.widths"][:4], old["scorer.widths"])
    name = "fixed_logits.weight" if kind == "small" else "label_embeddings"
    assert torch.equal(new[name][-1], old[name][-1])
    assert all(torch.equal(new[name], old[name]) for name in new if new[name].shape == old[name].shape)


def test_a_model_goes_on_from_another_with_a_label_added_and_one_dropped(trained, copy):
    still = {"train.epochs": 1, "train.learning_rate": 1e-9, "train.head_learning_rate": 1e-9, "model.backbone": None}
    changed = {"name": "next", "model.start_from": "tiny", "data.rename": {"Part": "Anatomy"}}
    [result] = rerankner.run(copy[0], workspace=copy[1], overrides=still | changed, quiet=True).jobs
    assert rerankner.load("next", workspace=copy[1]).labels == ("Anatomy", "Drug", "Sign")
    old, new = rerankner.evaluate("tiny", "next", data=copy[0].with_name("test.jsonl"), workspace=copy[1]).models
    assert new["labels"]["Drug"]["f1"] >= old["labels"]["Drug"]["f1"] - 0.1 > 0.7
    assert [version.parent for version in Registry.existing(copy[1]).versions("next")] == ["tiny/1"]
    assert result.stages["train"] == "ran"


def test_retraining_from_the_champion_settles_and_never_judges_on_what_an_ancestor_saw(copy, easy):
    def retrain(train, dev, **settings):
        for split, documents in (("train", train), ("dev", dev)):
            copy[0].with_name(f"{split}.jsonl").write_bytes(b"".join(to_line(replace(each)) for each in documents))
        overrides = {"model.start_from": "tiny"} | {f"train.{key}": value for key, value in settings.items()}
        return rerankner.retrain(copy[0], workspace=copy[1], overrides=overrides, quiet=True)

    assert retrain(easy["train"], easy["dev"]).decision == "unchanged"
    registry, dev = Registry.existing(copy[1]), easy["dev"] + easy["train"][:10]
    for version, train in ((2, easy["train"][40:]), (3, easy["train"][30:])):
        assert retrain(train, dev, epochs=1).reason.startswith("On 30 dev documents new to both")
        registry.promote(f"tiny/{version}", lambda folder: None)
        assert retrain(train, dev, epochs=1).decision == "unchanged"
    assert [version.parent for version in registry.versions("tiny")] == [None, "tiny/1", "tiny/2"]


def test_what_the_parent_was_trained_on_is_left_out_of_dev_and_test(copy, easy, caplog):
    def run(**splits):
        for split, documents in splits.items():
            copy[0].with_name(f"{split}.jsonl").write_bytes(b"".join(map(to_line, documents)))
        rerankner.run(
            copy[0], workspace=copy[1], overrides={"model.start_from": "tiny/1", "train.epochs": 1}, quiet=True
        )

    before = {*copy[1].glob("stages/prepare/*/manifest.json")}
    run(train=easy["train"][60:], dev=easy["dev"] + easy["train"][:10], test=easy["test"] + easy["train"][10:15])
    [new] = {*copy[1].glob("stages/prepare/*/manifest.json")} - before
    assert json.loads(new.read_text())["summary"]["sentences"] == {"train": 60, "dev": 30, "test": 30}
    assert "tiny/1 was trained on 10 of the dev documents, which are left out" in caplog.text
    with pytest.raises(InputError, match="tiny/1 was trained on the dev split"):
        run(dev=easy["train"][:10])


def test_a_parent_that_cannot_be_one_is_refused_by_name(trained, portable_model):
    for overrides, message in (
        ({"model.start_from": "tinny"}, "model.start_from: No model is registered as 'tinny'"),
        ({"model.start_from": portable_model}, "is portable"),
        ({"model.start_from": "tiny/1", "model.preset": "paper"}, "Set model.preset to match"),
        ({"model.start_from": "tiny/1", "model.track": "closed"}, "starts from random weights"),
        ({"model.start_from": "tiny/1", "search.settings": {"model.backbone": ["a", "b"]}}, "cannot be searched"),
    ):
        with pytest.raises(InputError, match=message):
            rerankner.run(trained[0], workspace=trained[1], overrides=overrides, dry_run=True)
