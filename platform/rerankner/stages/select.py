"""Stage 5: all that is settled on dev. Each arm gets its confidence and its decoder, and the best arm is selected."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from rerankner._files import link_folder
from rerankner.backends.workspace.folders import Draft, Folder, Stored
from rerankner.config.job import Job
from rerankner.reports.reliability import plot_reliability
from rerankner.scoring.confidence import confidence_scores, judge
from rerankner.stages.data.splits import Splits
from rerankner.stages.stage import Context, Report, counter
from rerankner.stages.training.fit import MODEL
from rerankner.tasks.choosing import BEST_READING, CONSENSUS, DevBeams, best
from rerankner.tasks.trained import TrainedModel

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

REVISION = 1
PLOT = "reliability.png"


@dataclass(frozen=True)
class Arm:
    checksum: str
    dev: dict[str, float]
    decoder: str


def arms(context: Context) -> dict[str, Arm]:
    stored = context.stored["select"]
    return {name: Arm(stored.checksum(name), arm["dev"], arm["decoder"]) for name, arm in stored.summary.items()}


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


def build(context: Context, folder: Folder, run: "Run") -> Stored:
    trained = _trained(context)
    on_report = partial(context.progress.update, "select", total=len(trained) * context.splits.sentences["dev"])
    return context.build_on_worker(folder, partial(_select, context.job, context.splits, trained), on_report)


def _select(
    job: Job, splits: Splits, trained: dict[str, tuple[Stored, str]], report: Report, draft: Draft
) -> dict[str, Any]:
    dev, folder, advance = splits.dev, draft.path, counter(report)
    task = splits.task.for_raw_text(splits.train)
    summary, judged = {}, {}
    for name, (stored, part) in trained.items():
        with stored.open(part) as source:
            link_folder(source, folder / name)
        model = replace(TrainedModel.load(folder / name), task=task)
        beams = DevBeams(model, dev, advance)
        scores = beams.scores(beams.calibrated(BEST_READING + CONSENSUS * job.model.consensus))
        model.decoder = best(scores)
        model.describe(folder / name)
        judged[name] = judge(dev, beams.predict(model.decoder))
        summary[name] = {
            "dev": scores[model.decoder] | confidence_scores(judged[name]),
            "decoder": model.decoder.name,
            "calibrator": asdict(model.decoder.calibrator),
            "f1_by_decoder": {decoder.name: each["f1"] for decoder, each in scores.items()},
        }
    plot_reliability(judged, f"{job.dataset}, dev", folder / PLOT)
    return summary


def record(context: Context, summary: dict[str, Any], run: "Run") -> str:
    choice = selected(context)
    arm = summary[choice]
    run.log_params({"arm": choice, "decoder": arm["decoder"], **arm["calibrator"]})
    run.log_metrics(arm["dev"], prefix="dev_")
    run.log_metrics({name.replace(" ", "_"): f1 for name, f1 in arm["f1_by_decoder"].items()}, prefix="dev_f1_by_")
    run.log_file(context.stored["select"].open(PLOT))
    return f"{choice}, decoded by {arm['decoder']}: dev F1 {arm['dev']['f1']:.1%}"


def _trained(context: Context) -> dict[str, tuple[Stored, str]]:
    base, search = context.stored["train"], context.stored["calibrate"]
    return {"base": (base, MODEL), "control": (search, "control"), "calibrated": (search, "calibrated")}
