"""The base, the control, the paper's method and ours, on test, with paired-bootstrap intervals.

    python benchmarks/methods.py benchmarks/calibration/*.yaml

Runs each job with both spaces, or finds it cached.
The paper's trials take our rate and passes, so one control serves both.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

import rerankner
from rerankner.backends.mlflow.tracking import Tracker, finished_jobs
from rerankner.backends.workspace.folders import Folder, Workspace
from rerankner.config.job_file import read_jobs
from rerankner.config.spaces import read_space
from rerankner.corpus.document import Document
from rerankner.pipeline.splits import read_splits
from rerankner.scoring.entities import Counts, count
from rerankner.scoring.significance import resampled_totals

ARMS = ("Base", "Control", "Paper", "Ours")
GAINS = (("Ours", "Base"), ("Ours", "Control"), ("Paper", "Control"))
DECODERS = ("Every arm decoded by `sum`", "Each arm with the decoder that it chose on dev")
RESAMPLES = 2000


def tallies(run_id: str | None, arm: str, gold: Sequence[Document]) -> Iterator[list[tuple[int, ...]]]:
    """For each document, the counts of the likeliest readings and of the arm's own answer."""
    workspace = Workspace.at(None)
    [run] = [run for run in finished_jobs(Tracker.existing(workspace)) if run.id == run_id]
    stored = Folder(workspace, "evaluate", run.of_stage("evaluate")[0].tags["fingerprint"]).find()
    assert stored
    with stored.part(f"{arm}.jsonl").open() as path:
        records = [json.loads(line) for line in path.read_bytes().splitlines()]
    for document, record in zip(gold, records, strict=True):
        likeliest = {each["sentence"][0]: each["mentions"] for each in reversed(record["rerankner"]["readings"])}
        answers = ([mention for each in likeliest.values() for mention in each], record["mentions"])
        wanted = {(mention.spans, mention.label) for mention in document.mentions or ()}
        yield [astuple(count(wanted, {(tuple(map(tuple, m["spans"])), m["label"]) for m in each})) for each in answers]


def measure(file: str, number: int) -> tuple[str, Any]:
    """F1 as [resample, seed, arm, decoder], where the first resample is the split itself."""
    [job] = read_jobs(file, {})
    shared = {name: read_space("recommended", {}).start[name] for name in ("learning_rate_scale", "passes")}
    as_paper = {"name": f"{job.name}-paper", "data.name": job.dataset, "calibrate.space": "paper"}
    ours = rerankner.run(file).jobs
    paper = rerankner.run(file, overrides={**as_paper, "calibrate.settings": shared}).jobs
    gold = read_splits(job).test
    sources = [
        [(own, "base"), (own, "control"), (theirs, "calibrated"), (own, "calibrated")]
        for own, theirs in zip(ours, paper, strict=True)
    ]
    counts = np.array([[list(tallies(result.run_id, arm, gold)) for result, arm in seed] for seed in sources])
    rows = np.moveaxis(counts, 2, 0).reshape(len(gold), -1)
    totals = np.array([rows.sum(axis=0), *resampled_totals(rows.tolist(), RESAMPLES, seed=number)])
    f1 = [100 * Counts(*total).f1 for total in totals.reshape(-1, counts.shape[-1]).tolist()]
    return job.name, np.reshape(f1, (len(totals), len(sources), len(ARMS), len(DECODERS)))


def row(name: str, f1: Any) -> list[str]:
    """`f1` is [resample, seed, arm]."""
    scores = [f"{arm.mean():.1f}" + (f" ± {arm.std(ddof=1):.1f}" if len(arm) > 1 else "") for arm in f1[0].T]
    by_arm = dict(zip(ARMS, f1.mean(axis=1).T, strict=True))
    gains = [by_arm[new] - by_arm[old] for new, old in GAINS]
    intervals = ["{:+z.1f} ({:+z.1f} to {:+z.1f})".format(g[0], *np.percentile(g[1:], [2.5, 97.5])) for g in gains]
    return [name, *scores, *intervals]


def main(files: Sequence[str]) -> None:
    results = dict(measure(file, number) for number, file in enumerate(files))
    results["Mean"] = np.mean([f1.mean(axis=1, keepdims=True) for f1 in results.values()], axis=0)
    headings = ["Corpus", *ARMS, *(f"{new} over {old.lower()}" for new, old in GAINS)]
    for index, decoder in enumerate(DECODERS):
        lines = [headings, ["---"] * len(headings), *(row(name, f1[..., index]) for name, f1 in results.items())]
        print(f"{decoder}:\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
