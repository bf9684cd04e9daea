"""Stage 5: all that is settled on dev. Each arm gets its confidence and its decoder, and the best arm is selected."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rerankner.backends.store import Folder, Stored, link_folder
from rerankner.reports.reliability import plot_reliability
from rerankner.scoring.confidence import confidence_scores, judge
from rerankner.stages.fit import MODEL
from rerankner.stages.stage import Context
from rerankner.tasks.choosing import BEST_READING, CONSENSUS, DevBeams, best
from rerankner.tasks.trained import TrainedModel

if TYPE_CHECKING:
    from rerankner.backends.tracking import Run

REVISION = 1
PLOT = "reliability.png"


@dataclass(frozen=True)
class Arm:
    folder: Path
    checksum: str
    dev: dict[str, float]
    decoder: str


def arms(context: Context) -> dict[str, Arm]:
    stored = context.stored["select"]
    return {
        name: Arm(stored.path / name, stored.checksum(name), arm["dev"], arm["decoder"])
        for name, arm in stored.summary.items()
    }


def selected(context: Context) -> str:
    """The arm with the best dev F1. A tie goes to the simpler one."""
    return max(arms(context).items(), key=lambda item: item[1].dev["f1"])[0]


def locate(context: Context) -> Folder:
    return context.workspace.folder(
        "select",
        REVISION,
        **{name: stored.checksum(part) for name, (stored, part) in _trained(context).items()},
        **{split: context.splits.checksums[split] for split in ("train", "dev")},
        consensus=context.job.model.consensus,
    )


def build(context: Context, folder: Path, run: "Run") -> dict[str, Any]:
    dev, trained = context.splits.dev, _trained(context)
    advance = context.progress.counter("select", len(trained) * context.splits.sentences["dev"])
    task = context.splits.task.for_raw_text(context.splits.train)
    summary, judged = {}, {}
    for name, (stored, part) in trained.items():
        model = replace(TrainedModel.load(stored.path / part), task=task)
        beams = DevBeams(model, dev, advance)
        scores = beams.scores(beams.calibrated(BEST_READING + CONSENSUS * context.job.model.consensus))
        model.decoder = best(scores)
        link_folder(stored.path / part, folder / name)
        model.describe(folder / name)
        judged[name] = judge(dev, beams.predict(model.decoder))
        summary[name] = {
            "dev": scores[model.decoder] | confidence_scores(judged[name]),
            "decoder": model.decoder.name,
            "calibrator": asdict(model.decoder.calibrator),
            "f1_by_decoder": {decoder.name: each["f1"] for decoder, each in scores.items()},
        }
    plot_reliability(judged, f"{context.job.dataset}, dev", folder / PLOT)
    return summary


def record(context: Context, summary: dict[str, Any], run: "Run") -> str:
    choice = selected(context)
    arm = summary[choice]
    run.log_params({"arm": choice, "decoder": arm["decoder"], **arm["calibrator"]})
    run.log_metrics(arm["dev"], prefix="dev_")
    run.log_metrics({name.replace(" ", "_"): f1 for name, f1 in arm["f1_by_decoder"].items()}, prefix="dev_f1_by_")
    run.log_file(context.stored["select"].path / PLOT)
    return f"{choice}, decoded by {arm['decoder']}: dev F1 {arm['dev']['f1']:.1%}"


def _trained(context: Context) -> dict[str, tuple[Stored, str]]:
    base, search = context.stored["train"], context.stored["calibrate"]
    return {"base": (base, MODEL), "control": (search, "control"), "calibrated": (search, "calibrated")}
