"""Trains a model into a folder, with dev scores, early stopping and a checkpoint after every epoch.

The base, the control and every trial come through here, and differ only in objective and recipe.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from rerankner._files import link_folder
from rerankner.backends.workspace.folders import PARTIAL, Draft
from rerankner.corpus.document import Document
from rerankner.model.trained import TrainedModel
from rerankner.scoring.facts import overall
from rerankner.training.loop import Trainer

MODEL = "model"

History = list[dict[str, float]]  # each epoch's loss terms and dev scores


@dataclass(frozen=True)
class Update:
    done: float  # sentences, trained on or decoded
    total: float
    history: History

    def status(self, epochs: int) -> str:
        best = f", best so far {max(curve_of(self.history)):.1%}" if any(curve_of(self.history)) else ""
        return f"epoch {min(len(self.history) + 1, epochs)} of {epochs}{best}"


@dataclass(frozen=True)
class Scored:
    dev: dict[str, float]

    @property
    def f1(self) -> float:
        return self.dev["f1"]

    @property
    def overall(self) -> float:
        return overall(self.dev)


@dataclass(frozen=True)
class Fitted(Scored):
    history: History
    best_epoch: int
    length_power: int

    @staticmethod
    def of(history: History) -> "Fitted":
        row = history[(epoch := best_epoch(history)) - 1]
        dev = {name.removeprefix("dev_"): value for name, value in row.items() if name.startswith("dev_")}
        return Fitted(dev, history, epoch, int(row["length_power"]))

    @property
    def metrics(self) -> dict[str, float]:
        dev = {f"dev_{name}": score for name, score in self.dev.items()}
        return {**dev, "best_epoch": self.best_epoch, "length_power": self.length_power}


def fit(
    draft: Draft | None,
    model: TrainedModel,
    trainer: Trainer,
    dev: Sequence[Document],
    report: Callable[[Update], None],
    *,
    chooses_epoch: bool = True,
) -> Fitted:
    """Leaves the epoch with the best dev F1 in the draft's `model`, as that would answer. The loss never decides.

    With no dev, or unless it `chooses_epoch`, that is the last, and no other is scored.

    Of a team, only the lead has the draft. No report holds the last epoch, so each is of a model that would train on.
    """
    recipe, history = trainer.recipe, _resume(draft, trainer)
    trained_an_epoch = trainer.passes * len(trainer.examples)
    work_an_epoch = trained_an_epoch + model.task.coverage(dev, training=False).examples
    done = 0.0
    if not dev:
        model.assume_policy()

    def advance(sentences: float) -> None:
        nonlocal done
        done += sentences
        report(Update(len(history) * work_an_epoch + done, recipe.epochs * work_an_epoch, list(history)))

    chooses_epoch = chooses_epoch and bool(dev)
    while len(history) < recipe.epochs and not (chooses_epoch and _epochs_without_gain(history) >= recipe.patience):
        done, steps = 0, []
        advance(0)
        for terms in trainer.epoch(len(history) + 1):
            steps.append(terms)
            advance(trained_an_epoch / trainer.steps_an_epoch)
        is_scored = dev and (chooses_epoch or len(history) + 1 == recipe.epochs)
        scores = model.choose_policy(dev, advance, trainer.team, hasty=True).scores if is_scored else {}
        history.append(
            {name: fmean(terms[name] for terms in steps) for name in steps[0]}
            | {f"dev_{name}": score for name, score in scores.items()}
            | {"length_power": model.policy.length_power}
        )
        if draft:
            _checkpoint(draft, model, trainer, history)
    if draft:
        link_folder(_best_model(draft, history), draft.path / MODEL)
    return Fitted.of(history)


def curve_of(history: History) -> list[float]:
    """Each epoch's dev F1, over all the model's outputs."""
    return [overall(row, "dev_") if "dev_f1" in row else 0 for row in history]


def best_epoch(history: History) -> int:
    """Counted from 1. A tie goes to the later, since a small dev split can be all right long before a model is."""
    return max(zip(curve_of(history), count(1)))[1]


def _epochs_without_gain(history: History) -> int:
    scores = curve_of(history)
    return len(scores) - 1 - scores.index(max(scores)) if scores else 0


def _best_model(draft: Draft, history: History) -> Path:
    return draft.path / PARTIAL / f"epoch-{best_epoch(history)}"


def _checkpoint(draft: Draft, model: TrainedModel, trainer: Trainer, history: History) -> None:
    if best_epoch(history) == len(history):
        model.save(_best_model(draft, history))
    checkpoint = draft.path / PARTIAL / f"checkpoint-{len(history)}.pt"
    with checkpoint.open("wb") as file:  # given a path, torch would not say why a write failed
        state = {"network": model.network.state_dict(), "optimizer": trainer.optimizer.state_dict()}
        torch.save({**state, "history": history}, file)
    draft.keep("checkpoint", checkpoint, _best_model(draft, history))


def _resume(draft: Draft | None, trainer: Trainer) -> History:
    """A team starts from its lead's weights even with no checkpoint, since machines may draw other random numbers."""
    state: dict[str, Any] = {}
    if draft and (kept := draft.kept("checkpoint")):
        state = torch.load(kept[0], map_location="cpu", weights_only=True)
    elif draft and trainer.team.size > 1:
        state = {"network": {name: weights.cpu() for name, weights in trainer.network.state_dict().items()}}
    if "network" in (state := trainer.team.from_lead(state)):
        trainer.network.load_state_dict(state["network"])
    if "optimizer" in state:
        trainer.optimizer.load_state_dict(state["optimizer"])
    history: History = state.get("history", [])
    return history
