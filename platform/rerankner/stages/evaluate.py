"""Stage 6: each arm on the test split, once. Nothing is chosen here."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from rerankner.backends.store import Draft, Folder, Stored
from rerankner.corpus.formats.jsonl import to_line
from rerankner.reports.reliability import plot_reliability
from rerankner.scoring.confidence import confidence_scores, judge
from rerankner.stages.select import PLOT, arms, selected
from rerankner.stages.splits import Splits
from rerankner.stages.stage import Context, Report, counter
from rerankner.tasks.trained import TrainedModel

if TYPE_CHECKING:
    from rerankner.backends.tracking import Run

REVISION = 1


def locate(context: Context) -> Folder:
    models = {name: arm.checksum for name, arm in arms(context).items()}
    return context.workspace.folder("evaluate", REVISION, **models, test=context.splits.checksums.get("test"))


def build(context: Context, folder: Folder, run: "Run") -> Stored:
    if not context.splits.test:
        return folder.build(lambda draft: {"test": None})
    hear = partial(context.progress.update, "evaluate", total=len(arms(context)) * context.splits.sentences["test"])
    make = partial(_evaluate, context.job.dataset, context.splits, context.stored["select"])
    return context.build_on_worker(folder, make, hear)


def _evaluate(dataset: str, splits: Splits, models: Stored, report: Report, draft: Draft) -> dict[str, Any]:
    test, advance, scores, judged = splits.test, counter(report), {}, {}
    for name in models.summary:
        with models.open(name) as folder:
            model = TrainedModel.load(folder)
        predicted = list(model.predict((replace(d, extra={}) for d in test), on_batch=advance))
        (draft.path / f"{name}.jsonl").write_bytes(b"".join(map(to_line, predicted)))
        judged[name] = judge(test, predicted)
        scores[name] = splits.task.scores(test, predicted) | confidence_scores(judged[name])
    plot_reliability(judged, f"{dataset}, test", draft.path / PLOT)
    return {"test": scores}


def record(context: Context, summary: dict[str, Any], run: "Run") -> str:
    choice = selected(context)
    for name, arm in arms(context).items():
        with run.sibling(f"{name} scores", locate(context).key, stage="scores", arm=name) as scores:
            scores.set_tags(selected=str(name == choice).lower(), decoder=arm.decoder)
            scores.log_metrics(metrics(context, name))
    run.log_metrics(metrics(context, choice))
    if not summary["test"]:
        return "there is no test split"
    run.log_file(context.stored["evaluate"].open(PLOT))
    test = summary["test"][choice]
    return f"test F1 {test['f1']:.1%}" + (f", calibration error {test['ece']:.3f}" if "ece" in test else "")


def metrics(context: Context, arm: str) -> dict[str, float]:
    test = context.stored["evaluate"].summary["test"]
    splits = {"dev": arms(context)[arm].dev, "test": test[arm] if test else {}}
    return {f"{split}_{name}": score for split, scores in splits.items() for name, score in scores.items()}
