"""Stage 6: each arm on the test split, once, and what lies in its beams. Nothing is chosen here."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from rerankner.backends.workspace.folders import Draft, Folder, Stored
from rerankner.corpus.document import Document
from rerankner.corpus.formats.jsonl import to_line
from rerankner.reports.reliability import plot_reliability
from rerankner.scoring.beams import Beam, beam_scores, beams_of, by_likelihood, changes, without_text
from rerankner.scoring.confidence import confidence_scores, judge
from rerankner.stages.data.splits import Splits
from rerankner.stages.select import PLOT, arms, selected
from rerankner.stages.stage import Context, Report, counter
from rerankner.tasks.trained import TrainedModel

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

REVISION = 2
ANALYSIS, SENTENCES = "analysis.json", "sentences.json"  # only the second holds text, and it stays out of MLflow

_EXAMPLES = 5


def locate(context: Context) -> Folder:
    models, split = {name: arm.checksum for name, arm in arms(context).items()}, _split(context.splits)
    return context.workspace.folder("evaluate", REVISION, **models, **{split: context.splits.checksums[split]})


def build(context: Context, folder: Folder, run: "Run") -> Stored:
    total = len(arms(context)) * context.splits.sentences[_split(context.splits)]
    make = partial(_evaluate, context.job.dataset, context.splits, context.stored["select"])
    return context.build_on_worker(folder, make, partial(context.progress.update, "evaluate", total=total))


def _split(splits: Splits) -> str:
    """Without a test split, dev is analysed."""
    return "test" if splits.test else "dev"


def _evaluate(dataset: str, splits: Splits, models: Stored, report: Report, draft: Draft) -> dict[str, Any]:
    split, gold, advance = _split(splits), splits.test or splits.dev, counter(report)
    scores, in_beam, tallies, judged, beams = {}, {}, {}, {}, {}
    for name in models.summary:
        with models.open(name) as folder:
            model = TrainedModel.load(folder)
        decoder = replace(model.decoder, nbest=model.beams)
        predicted = list(model.predict((replace(d, extra={}) for d in gold), decoder, advance))
        (draft.path / f"{name}.jsonl").write_bytes(b"".join(map(to_line, predicted)))
        judged[name], beams[name] = judge(gold, predicted), beams_of(gold, predicted)
        scores[name] = splits.task.scores(gold, predicted) | confidence_scores(judged[name])
        in_beam[name], tallies[name] = beam_scores(beams[name], model.beams), splits.task.tallies(gold, predicted)
    plot_reliability(judged, f"{dataset}, {split}", draft.path / PLOT)

    changed = changes(beams["base"], beams["calibrated"])
    counts = {"sentences": len(beams["base"])} | {kind: len(pairs) for kind, pairs in changed.items()}
    shown = {kind: pairs[:: max(1, len(pairs) // _EXAMPLES)][:_EXAMPLES] for kind, pairs in changed.items()}
    analysis = {
        "split": split,
        **counts,
        "scores": {name: scores[name] | in_beam[name] for name in scores},
        "f1_by_likelihood": by_likelihood(beams, beams["base"]),
        "examples": {kind: [without_text(*pair) for pair in pairs] for kind, pairs in shown.items()},
        "tallies": tallies,
    }
    sentences = {kind: [_text(gold, old) for old, _ in pairs] for kind, pairs in shown.items()}
    for file, content in ((ANALYSIS, analysis), (SENTENCES, sentences)):
        (draft.path / file).write_text(json.dumps(content), encoding="utf-8")
    curves = analysis["f1_by_likelihood"]
    return {"test": scores if splits.test else None, "in_beam": in_beam, "changes": counts, "f1_by_likelihood": curves}


def _text(gold: Sequence[Document], beam: Beam) -> str:
    """With the rest of any mention that the sentence's end has cut."""
    end = max([beam.sentence[1], *(mention.spans[-1][1] for mention in beam.gold)])
    return gold[beam.document].text[beam.sentence[0] : end]


def record(context: Context, summary: dict[str, Any], run: "Run") -> str:
    choice, prefix = selected(context), f"{_split(context.splits)}_"
    for name, arm in arms(context).items():
        with run.sibling(f"{name} scores", locate(context).key, stage="scores", arm=name) as scores:
            scores.set_tags(selected=str(name == choice).lower(), decoder=arm.decoder)
            scores.log_metrics(metrics(context, name))
            if test := summary["test"]:
                scores.log_metrics({"test_f1_over_base": test[name]["f1"] - test["base"]["f1"]})
            scores.log_metrics(summary["in_beam"][name], prefix)
            scores.log_curve(f"{prefix}f1_by_likelihood", summary["f1_by_likelihood"][name])
    run.log_metrics(metrics(context, choice))
    run.log_metrics(summary["changes"], prefix)
    run.log_file(context.stored["evaluate"].open(ANALYSIS))
    if not summary["test"]:
        return "there is no test split"
    run.log_file(context.stored["evaluate"].open(PLOT))
    test = summary["test"][choice]
    return f"test F1 {test['f1']:.1%}" + (f", calibration error {test['ece']:.3f}" if "ece" in test else "")


def metrics(context: Context, arm: str) -> dict[str, float]:
    test = context.stored["evaluate"].summary["test"]
    splits = {"dev": arms(context)[arm].dev, "test": test[arm] if test else {}}
    return {f"{split}_{name}": score for split, scores in splits.items() for name, score in scores.items()}
