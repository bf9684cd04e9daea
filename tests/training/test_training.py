import random
from dataclasses import replace

import pytest
import torch

from rerankner.config.presets import Recipe
from rerankner.corpus.document import discontinuous
from rerankner.model.trained import TrainedModel
from rerankner.tasks.entities.task import NerTask
from rerankner.training.loop import NonFiniteLossError, Trainer, TrainingError, batches, memory_explained, schedule
from rerankner.training.losses import mle_objective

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

    trainer = Trainer(make_network(labels=task.labels), examples, objective, replace(RECIPE, epochs=1, passes=2), 0)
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


def gradients(network, examples, objective=mle_objective, **recipe):
    """Of one step, and its loss."""
    trainer, found = Trainer(network, examples, objective, replace(RECIPE, batch_size=99, clip=1e9, **recipe), 0), []
    trainer.optimizer.step = lambda: found.extend(parameter.grad for parameter in network.parameters())
    return next(trainer.epoch(1)), found


@pytest.mark.parametrize("micro_batches", [3, 9])
@pytest.mark.parametrize("adversary", [False, True])
def test_micro_batches_of_unequal_sizes_take_the_whole_batchs_step(make_network, sample, micro_batches, adversary):
    task = NerTask.learn(sample["train"])
    network, examples = make_network(labels=task.labels), task.examples(sample["dev"])[:7]

    def without_dropout(network, batch):
        terms = mle_objective(network.eval(), batch)
        if adversary:  # which calls backward itself
            mle_objective(network, batch)["loss"].backward()
        return terms

    in_parts = gradients(network, examples, without_dropout, micro_batches=micro_batches)
    torch.testing.assert_close(in_parts, gradients(network, examples, without_dropout), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("kind", "backbone"), [("small", "bert"), ("small", "t5"), ("bart", "bart")])
def test_checkpointing_keeps_less_and_gives_the_same_gradients(make_network, sample, kind, backbone):
    task = NerTask.learn(sample["train"])

    def step(checkpointing):
        network, kept = make_network(kind, backbone, task.labels), []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.numel()) or t, lambda t: t):
            found = gradients(network, task.examples(sample["dev"])[:4], checkpointing=checkpointing)
        assert list(TrainedModel(network, task, beams=2).predict(sample["dev"][:1]))
        return found, sum(kept)

    (plain, more), (checkpointed, less) = step(False), step(True)
    torch.testing.assert_close(checkpointed, plain)
    assert less < more


def test_the_precision_is_used_and_saved_with_the_model(make_network, sample, tmp_path):
    task = NerTask.learn(sample["train"])
    network, examples = make_network(labels=task.labels), task.examples(sample["dev"])[:4]
    whole = mle_objective(network, examples)["loss"].item()
    network.set_precision("bfloat16")
    TrainedModel(network, task, beams=2).save(tmp_path)
    half = mle_objective(TrainedModel.load(tmp_path).network, examples)["loss"].item()
    assert whole != half == pytest.approx(whole, rel=0.02)


def test_running_out_of_memory_says_what_to_set():
    with pytest.raises(TrainingError, match=r"Raise train\.accumulation"), memory_explained():
        torch.empty(1 << 60, dtype=torch.int8)
