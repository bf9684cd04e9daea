import random
from dataclasses import replace

import pytest
import torch

from rerankner.config.presets import Recipe
from rerankner.corpus.document import discontinuous
from rerankner.model.objectives.losses import mle_objective
from rerankner.model.training import NonFiniteLossError, Trainer, batches, schedule
from rerankner.tasks.ner.task import NerTask
from rerankner.tasks.trained import TrainedModel

RECIPE = Recipe(
    epochs=150,
    patience=150,
    batch_size=4,
    learning_rate=4e-3,
    head_learning_rate=4e-3,
    warmup=0.1,
    weight_decay=0,
    clip=1,
)


@pytest.mark.parametrize("kind", ["small", "bart"])
def test_nested_and_discontinuous_mentions_can_be_learnt(make_network, sample, kind):
    documents = [document for document in sample["train"] if discontinuous(document.mentions)][:8]
    task = NerTask.learn(documents)
    network = make_network(kind, labels=task.labels)
    trainer = Trainer(network, task.examples(documents), mle_objective, RECIPE, seed=0)
    for epoch in range(1, RECIPE.epochs + 1):
        list(trainer.epoch(epoch))
    scores = task.scores(documents, TrainedModel(network, task, beams=3).predict(documents))
    assert min(scores["f1"], scores["overlapping_f1"], scores["discontinuous_f1"]) > 0.9


def test_a_loss_that_is_not_finite_stops_before_the_update(make_network, sample):
    task = NerTask.learn(sample["train"])
    network = make_network(labels=task.labels)
    before = [parameter.clone() for parameter in network.parameters()]

    def objective(network, examples):
        return {"loss": mle_objective(network, examples)["loss"] / 0}

    with pytest.raises(NonFiniteLossError, match="step 1 of epoch 1"):
        next(Trainer(network, task.examples(sample["dev"]), objective, RECIPE, seed=0).epoch(1))
    assert all(map(torch.equal, before, network.parameters()))


def test_passes_see_every_example_in_turn_under_one_schedule(make_network, sample):
    task, seen, rates = NerTask.learn(sample["train"]), [], []
    examples = task.examples(sample["dev"])[:8]

    def objective(network, batch):
        seen.extend(example.id for example in batch)
        rates.append(trainer.optimizer.param_groups[0]["lr"] / RECIPE.learning_rate)
        return mle_objective(network, batch)

    trainer = Trainer(make_network(labels=task.labels), examples, objective, replace(RECIPE, epochs=1), 0, passes=2)
    list(trainer.epoch(1))
    assert sorted(seen[:8]) == sorted(seen[8:]) == sorted(example.id for example in examples)
    assert rates == pytest.approx([1, 0.75, 0.5, 0.25])


def test_the_rate_rises_and_falls_in_lines():
    assert [schedule(step, 6, warmup=1 / 3) for step in range(6)] == pytest.approx([0.5, 1, 0.8, 0.6, 0.4, 0.2])
    assert schedule(0, 1, warmup=0) == schedule(0, 1, warmup=1) == 1


def test_batches_hold_every_example_once_with_little_padding():
    lengths = random.Random(0).choices(range(1, 60), k=1001)
    groups = batches(lengths, 8, random.Random(1))
    assert sorted(index for group in groups for index in group) == list(range(1001))
    assert len(groups) == 126
    assert sum(len(group) * max(lengths[i] for i in group) for group in groups) < 1.1 * sum(lengths)
