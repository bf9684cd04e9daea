"""The reranked base against the base with no scorer, on test, with paired-bootstrap intervals.

    python benchmarks/reranking.py benchmarks/reranking/*.yaml

Trains both for each job, or finds them cached. Each chooses its decoder on dev, and nothing is calibrated.
"""

import sys
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from pydantic import TypeAdapter

from rerankner._progress import show_progress
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.job_file import read_job
from rerankner.reports.analysis import ANALYSIS, Analysis
from rerankner.runs.checking import CheckedJob, check, read_files
from rerankner.runs.pipeline import prepare_stage, train_stage
from rerankner.scoring.significance import resampled_totals
from rerankner.stages.evaluate import Evaluate
from rerankner.stages.select import Select
from rerankner.stages.training.fit import MODEL
from rerankner.tasks.ner.task import NerTask

RESAMPLES = 2000
SCORES = ("overlapping_f1", "discontinuous_f1", "ece", "auroc")


def base_alone(checked: CheckedJob, seed: int) -> Analysis:
    context, name = checked.context, checked.job.name
    data, train = prepare_stage(checked).stored_in(context.workspace), train_stage(checked, seed)
    assert data.test
    with Tracker(context.workspace).job("reranking", name, train.folder(context.workspace).key, {}) as run:
        prepare_stage(checked).build(context, run)
        models = {"base": train.build(context, run).part(MODEL)}
        chosen = Select(models=models, train=data.train, dev=data.dev, consensus=True, dataset=name).build(context, run)
        print(name, seed, chosen.summary["base"].decoder, chosen.summary["base"].f1_by_decoder, file=sys.stderr)
        models = {"base": chosen.part("base")}
        stage = Evaluate(models=models, gold={"test": data.test}, arms=chosen.summary, dataset=name)
        with stage.build(context, run).part(ANALYSIS).open() as file:
            return TypeAdapter(Analysis).validate_json(file.read_bytes())


def measure(file: str, rerank: bool) -> list[Analysis]:
    with show_progress() as progress:
        checked = check(read_files(read_job(file, {"model.rerank": rerank})), Workspace.at(None), Ray(), progress)
        return [base_alone(checked, seed) for seed in checked.job.seeds]


def resampled_f1(systems: Sequence[Sequence[Analysis]], seed: int) -> np.ndarray:
    """[resample, system], as the mean over seeds. The first resample is the split itself."""
    counts = np.array([[each.tallies["base"] for each in seeds] for seeds in systems])
    rows = np.moveaxis(counts, 2, 0).reshape(counts.shape[2], -1)
    totals = np.array([rows.sum(axis=0), *resampled_totals(rows.tolist(), RESAMPLES, seed)])
    f1 = [100 * NerTask.f1_of(total) for total in totals.reshape(-1, counts.shape[-1]).tolist()]
    return np.reshape(f1, (len(totals), *counts.shape[:2])).mean(axis=2)


def row(name: str, f1: np.ndarray) -> str:
    gains = (f1[:, -1:] - f1[:, :-1]).T
    intervals = ["{:+z.1f} ({:+z.1f} to {:+z.1f})".format(g[0], *np.percentile(g[1:], [2.5, 97.5])) for g in gains]
    return f"| {' | '.join([name, *(f'{each:.1f}' for each in f1[0]), *intervals])} |"


def main(files: Sequence[str]) -> None:
    results = {file: [measure(file, rerank) for rerank in (False, True)] for file in files}
    f1 = {file: resampled_f1(systems, number) for number, (file, systems) in enumerate(results.items())}
    print("| Corpus | No scorer | Reranked | Gain |\n|---|---|---|---|")
    print(*(row(file, each) for file, each in f1.items()), row("Mean", np.mean([*f1.values()], axis=0)), sep="\n")
    for file, systems in results.items():
        for score in (score for score in SCORES if score in systems[0][0].scores["base"]):
            print(file, score, *(f"{fmean(each.scores['base'][score] for each in seeds):.3f}" for seeds in systems))


if __name__ == "__main__":
    main(sys.argv[1:])
