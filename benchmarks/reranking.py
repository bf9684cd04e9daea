"""The reranked base against the base with no scorer and against peers, on test, with paired-bootstrap intervals.

    python benchmarks/reranking.py benchmarks/reranking/{ncbi,genia,phee,wnut17}.yaml --peers span token

Trains each for every job and seed, or finds it cached. Nothing is calibrated. A peer takes the learning rate that does
best on the first job's dev split, just as our preset has one rate for all corpora.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from checked import prepared_job
from peers.classifiers import SpanClassifier, TokenClassifier
from peers.peer import Peer, Result

import rerankner
from rerankner.backends.workspace.folders import Workspace
from rerankner.pipeline.arms import prepare_stage, train_stage
from rerankner.reports.gathering import studies
from rerankner.scoring.significance import resampled_totals
from rerankner.tasks.entities.task import NerTask

PEERS = {"token": TokenClassifier, "span": SpanClassifier}
RATES = (2e-4, 4e-4)
RESAMPLES = 2000
SCORES = ("overlapping_f1", "discontinuous_f1", "ece", "auroc")


def ours(file: str, rerank: bool, seeds: list[int]) -> list[Result]:
    name = f"{Path(file).stem} {'reranked' if rerank else 'with no scorer'}"
    jobs = rerankner.run(file, overrides={"name": name, "model.rerank": rerank, "seeds": seeds}).jobs
    [study] = studies(Workspace.at(None), [name], with_text=False)
    analyses = {seed.seed: seed.analysis for seed in study.seeds}
    return [Result(job.dev["base"]["f1"], job.test["base"], analyses[job.seed].tallies["base"]) for job in jobs]


def peer(kind: type[Peer], file: str, rate: float, seeds: Sequence[int]) -> list[Result]:
    with prepared_job(file, {"train.learning_rate": rate}) as checked:
        workspace = checked.context.workspace
        test = prepare_stage(checked).stored_in(workspace).test
        runs = (kind(train_stage(checked, seed), test) for seed in seeds)
        return [run.folder(workspace).build(run.make).summary for run in runs]


def tuned_peer(kind: type[Peer], files: Sequence[str], seeds: Sequence[int]) -> list[list[Result]]:
    dev_f1 = {rate: peer(kind, files[0], rate, seeds[:1])[0].dev_f1 for rate in RATES}
    print(kind.kind, "on dev, by learning rate:", dev_f1, file=sys.stderr)
    return [peer(kind, file, max(dev_f1, key=dev_f1.get), seeds) for file in files]


def resampled_f1(systems: Sequence[Sequence[Result]], seed: int) -> np.ndarray:
    """[resample, system], as the mean over seeds. The first resample is the split itself."""
    counts = np.array([[each.tallies for each in seeds] for seeds in systems])
    rows = np.moveaxis(counts, 2, 0).reshape(counts.shape[2], -1)
    totals = np.array([rows.sum(axis=0), *resampled_totals(rows.tolist(), RESAMPLES, seed)])
    f1 = [100 * NerTask.f1_of(total) for total in totals.reshape(-1, counts.shape[-1]).tolist()]
    return np.reshape(f1, (len(totals), *counts.shape[:2])).mean(axis=2)


def row(name: str, f1: np.ndarray) -> str:
    gains = (f1[:, -1:] - f1[:, :-1]).T
    intervals = ["{:+z.1f} ({:+z.1f} to {:+z.1f})".format(g[0], *np.percentile(g[1:], [2.5, 97.5])) for g in gains]
    return f"| {' | '.join([name, *(f'{each:.1f}' for each in f1[0]), *intervals])} |"


def main(files: Sequence[str], peers: Sequence[str], seeds: list[int]) -> None:
    systems = {name: tuned_peer(PEERS[name], files, seeds) for name in peers}
    systems |= {name: [ours(file, name == "reranked", seeds) for file in files] for name in ("no scorer", "reranked")}
    by_file = dict(zip(files, zip(*systems.values(), strict=True), strict=True))
    f1 = {file: resampled_f1(results, number) for number, (file, results) in enumerate(by_file.items())}
    print("| Corpus |", " | ".join([*systems, *(f"Gain over {name}" for name in [*systems][:-1])]), "|")
    print(*(row(file, each) for file, each in f1.items()), row("Mean", np.mean([*f1.values()], axis=0)), sep="\n")
    for file, results in by_file.items():
        print(file, "f1 by seed", *([round(100 * each.scores["f1"], 1) for each in seeds] for seeds in results))
        for score in (score for score in SCORES if score in results[-1][0].scores):
            print(file, score, *(f"{fmean(each.scores.get(score, 0) for each in seeds):.3f}" for seeds in results))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=[])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    main(**vars(parser.parse_args()))
