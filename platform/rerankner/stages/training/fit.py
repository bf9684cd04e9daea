"""Trains a model into a folder, with dev scores, early stopping and a checkpoint after every epoch.

The base, the control and every trial come through here, and differ only in objective and recipe.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import torch

from rerankner._files import link_folder
from rerankner.backends.workspace.folders import PARTIAL, Draft
from rerankner.corpus.document import Document
from rerankner.model.training import Trainer
from rerankner.tasks.choosing import BEST_READING, DevBeams, best
from rerankner.tasks.trained import TrainedModel

MODEL = "model"

History = list[dict[str, float]]  # each epoch's loss terms and dev scores


@dataclass(frozen=True)
class Update:
    done: float  # sentences, trained on or decoded
    total: float
    history: History

    def status(self, epochs: int) -> str:
        best = f", best dev F1 {max(row['dev_f1'] for row in self.history):.1%}" if self.history else ""
        return f"epoch {min(len(self.history) + 1, epochs)} of {epochs}{best}"


@dataclass(frozen=True)
class Scored:
    dev: dict[str, float]

    @property
    def f1(self) -> float:
        return self.dev["f1"]


@dataclass(frozen=True)
class Fitted(Scored):
    history: History
    best_epoch: int
    length_power: int

    @property
    def metrics(self) -> dict[str, float]:
        dev = {f"dev_{name}": score for name, score in self.dev.items()}
        return {**dev, "best_epoch": self.best_epoch, "length_power": self.length_power}


def fit(
    draft: Draft, model: TrainedModel, trainer: Trainer, dev: Sequence[Document], report: Callable[[Update], None]
) -> Fitted:
    """Leaves the epoch with the best decoded dev F1 in the draft's `model`. The loss never decides."""
    partial, recipe = draft.path / PARTIAL, trainer.recipe
    history: History = _restore(kept[0], trainer) if (kept := draft.kept("checkpoint")) else []
    trained_an_epoch = trainer.passes * len(trainer.examples)
    work_an_epoch = trained_an_epoch + model.task.coverage(dev, training=False).examples
    done = 0.0

    def advance(sentences: float) -> None:
        nonlocal done
        done += sentences
        report(Update(len(history) * work_an_epoch + done, recipe.epochs * work_an_epoch, list(history)))

    while len(history) < recipe.epochs and len(history) - best_epoch(history) < recipe.patience:
        steps = []
        for terms in trainer.epoch(len(history) + 1):
            steps.append(terms)
            advance(trained_an_epoch / trainer.steps_an_epoch)
        scores = DevBeams(model, dev, advance).scores(BEST_READING)
        model.decoder = best(scores)
        history.append(
            {name: fmean(terms[name] for terms in steps) for name in steps[0]}
            | {f"dev_{name}": score for name, score in scores[model.decoder].items()}
            | {"length_power": model.decoder.length_power}
        )
        checkpoint, best_model = partial / f"checkpoint-{len(history)}.pt", partial / f"epoch-{best_epoch(history)}"
        if best_epoch(history) == len(history):
            model.save(best_model)
        with checkpoint.open("wb") as file:  # given a path, torch would not say why a write failed
            state = {"network": model.network.state_dict(), "optimizer": trainer.optimizer.state_dict()}
            torch.save({**state, "history": history}, file)
        draft.keep("checkpoint", checkpoint, best_model)
        done = 0
        advance(0)

    epoch = best_epoch(history)
    link_folder(partial / f"epoch-{epoch}", draft.path / MODEL)
    row = history[epoch - 1]
    dev_scores = {name.removeprefix("dev_"): value for name, value in row.items() if name.startswith("dev_")}
    return Fitted(dev_scores, history, epoch, int(row["length_power"]))


def best_epoch(history: History) -> int:
    """The first of the best, counted from 1; 0 before there are any."""
    return max(range(1, len(history) + 1), key=lambda epoch: history[epoch - 1]["dev_f1"], default=0)


def _restore(checkpoint: Path, trainer: Trainer) -> History:
    state = torch.load(checkpoint, map_location="cpu", weights_only=True)
    trainer.network.load_state_dict(state["network"])
    trainer.optimizer.load_state_dict(state["optimizer"])
    history: History = state["history"]
    return history
