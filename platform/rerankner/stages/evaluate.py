"""Stage 5: each arm on the test split, once. Which arm is selected has been settled on dev by now."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rerankner.backends.store import Folder
from rerankner.corpus.formats.jsonl import to_line
from rerankner.stages.fit import MODEL
from rerankner.stages.stage import Context
from rerankner.tasks.trained import TrainedModel

if TYPE_CHECKING:
    from rerankner.backends.tracking import Run

REVISION = 1


@dataclass(frozen=True)
class Arm:
    folder: Path
    checksum: str
    dev: dict[str, float]


def arms(context: Context) -> dict[str, Arm]:
    base, search = context.stored["train"], context.stored["calibrate"]
    trials = search.summary["trials"]
    return {
        "base": Arm(base.path / MODEL, base.checksum(MODEL), base.summary["dev"]),
        **{
            name: Arm(search.path / name, search.checksum(name), trials[number]["dev"])
            for name, number in (("control", 0), ("calibrated", search.summary["best"]))
        },
    }


def selected(context: Context) -> str:
    """The arm with the best dev F1. A tie goes to the simpler one."""
    return max(arms(context).items(), key=lambda item: item[1].dev["f1"])[0]


def locate(context: Context) -> Folder:
    models = {name: arm.checksum for name, arm in arms(context).items()}
    return context.workspace.folder("evaluate", REVISION, **models, test=context.splits.checksums.get("test"))


def build(context: Context, folder: Path, run: "Run") -> dict[str, Any]:
    test = context.splits.test
    if not test:
        return {"test": None}
    models, scores, done = arms(context), {}, 0

    def advance(sentences: int) -> None:
        nonlocal done
        done += sentences
        context.progress.update("evaluate", done, len(models) * context.splits.sentences["test"])

    for name, arm in models.items():
        predicted = TrainedModel.load(arm.folder).predict([replace(d, extra={}) for d in test], advance)
        (folder / f"{name}.jsonl").write_bytes(b"".join(map(to_line, predicted)))
        scores[name] = context.splits.task.scores(test, predicted)
    return {"test": scores}


def record(context: Context, summary: dict[str, Any], run: "Run") -> str:
    choice = selected(context)
    for name in arms(context):
        with run.sibling(f"{name} scores", locate(context).key, stage="scores", arm=name) as scores:
            scores.set_tags(selected=str(name == choice).lower())
            scores.log_metrics(metrics(context, name))
    run.log_metrics(metrics(context, choice))
    return f"selected {choice} on dev" + ("" if summary["test"] else "; there is no test split")


def metrics(context: Context, arm: str) -> dict[str, float]:
    test = context.stored["evaluate"].summary["test"]
    splits = {"dev": arms(context)[arm].dev, "test": test[arm] if test else {}}
    return {f"{split}_{name}": score for split, scores in splits.items() for name, score in scores.items()}
