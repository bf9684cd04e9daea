from dataclasses import replace
from types import SimpleNamespace

import pytest

from rerankner.backends.workspace.folders import Workspace
from rerankner.config.presets import Recipe
from rerankner.model.trained import TrainedModel
from rerankner.pipeline.stages.train import collapse_warning
from rerankner.tasks.entities.task import NerTask
from rerankner.training.fit import fit
from rerankner.training.loop import Trainer
from rerankner.training.losses import mle_objective

RECIPE = Recipe(
    epochs=4,
    patience=9,
    batch_size=8,
    learning_rate=3e-3,
    head_learning_rate=5e-3,
    warmup=0.1,
    weight_decay=0.01,
    clip=1,
)


@pytest.fixture
def train(make_network, sample, tmp_path):
    def train(name, recipe=RECIPE, report=lambda update: None, kind="small"):
        task = NerTask.learn(sample["train"])
        network = make_network(kind, labels=task.labels)
        trainer = Trainer(network, task.examples(sample["train"][:64]), mle_objective, recipe, seed=0)
        model, dev = TrainedModel(network, task, beams=2), sample["train"][:12]
        folder = Workspace.at(tmp_path).folder(name, 1)
        stored = folder.build(lambda draft: fit(draft, model, trainer, dev, report))
        return SimpleNamespace(**stored.summary), stored.checksums["model/weights.safetensors"]

    return train


def test_resumed_equals_uninterrupted(train):
    def interrupt(update):
        if update.done > 0.6 * update.total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("resumed", report=interrupt)
    updates = []
    summary, weights = train("resumed", report=updates.append)
    assert len(updates[0].history) == 2
    assert summary.best_epoch > 2
    assert (summary, weights) == train("whole")


def test_training_stops_when_dev_does_and_keeps_the_best_epoch(train, monkeypatch):
    def scripted(scores):
        remaining = iter(scores)
        monkeypatch.setattr(
            TrainedModel, "choose_policy", lambda *_, hasty: SimpleNamespace(scores={"f1": next(remaining)})
        )

    recipe = replace(RECIPE, epochs=9, patience=2)
    scripted([0.2, 0.5, 0.4, 0.5, 0.9])
    summary, weights = train("patient", recipe)
    assert (len(summary.history), summary.best_epoch, summary.dev) == (4, 4, {"f1": 0.5})
    scripted([0.2, 0.3, 0.4, 0.5, 0.1])
    assert train("hasty", replace(recipe, patience=1))[1] == weights


@pytest.mark.parametrize(
    ("scores", "warning"),
    [([0.0, 0.01], "did not pass 1.0%"), ([0.7, 0.0], "fell from 70.0% to 0.0%"), ([0.0, 0.7], "None")],
)
def test_a_collapse_is_noticed(scores, warning):
    assert warning in str(collapse_warning([{"dev_f1": score} for score in scores]))
