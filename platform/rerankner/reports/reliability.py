"""The reliability plot: how often mentions of each confidence are right."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from rerankner.scoring.confidence import BINS, Judged, confidence_scores, reliability


def plot_reliability(arms: Mapping[str, Sequence[Judged]], title: str, path: Path) -> None:
    from matplotlib.figure import Figure  # a second, which a cached job need not pay

    figure = Figure(figsize=(5.5, 6.5), layout="constrained")
    curves, counts = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    curves.plot([0, 1], [0, 1], color="grey", linestyle=":", label="perfect")
    for name, judged in arms.items():
        bins = reliability(judged)
        label = ", ".join([name, *(f"{key.upper()} {score:.3f}" for key, score in confidence_scores(judged).items())])
        curves.plot([each.confidence for each in bins], [each.precision for each in bins], marker="o", label=label)
    counts.hist(
        [[each.confidence for each in judged] for judged in arms.values()], np.linspace(0, 1, BINS + 1).tolist()
    )
    curves.set_title(title, parse_math=False)
    curves.set(ylabel="share that are right", xlim=(0, 1), ylim=(0, 1.02))
    curves.legend(loc="upper left", fontsize="small")
    counts.set(xlabel="confidence", ylabel="mentions")
    figure.savefig(path, dpi=120)
