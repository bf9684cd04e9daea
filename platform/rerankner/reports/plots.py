"""A study's plots, as PNG."""

import io
import math
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import PurePath
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure

from rerankner.reports.effects import Tried, importances, is_numeric
from rerankner.reports.study import Study

_PANELS_A_ROW, _LONGEST_VALUE = 4, 24


def plot_beams(study: Study) -> bytes:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    tenths, oracle = figure.subplots(1, 2, width_ratios=(2, 1))
    depths = range(1, study.beams + 1)
    width = 0.81 / len(study.arms)
    for shift, arm in enumerate(study.arms):
        groups = zip(*(seed.analysis.f1_by_likelihood[arm] for seed in study.seeds), strict=True)
        known = {n: f1 for n, group in enumerate(groups, start=1) if (f1 := [x for x in group if x is not None])}
        places = [n + width * (shift - (len(study.arms) - 1) / 2) for n in known]
        tenths.bar(places, [100 * fmean(f1) for f1 in known.values()], width, label=arm)
        best = [100 * spread.mean for k in depths if (spread := study.score(arm, f"oracle_f1_at_{k}"))]
        oracle.plot(depths, best, marker="o")
    tenths.set(xlabel="tenth of the sentences, by the base's likelihood", ylabel="F1 of the top reading")
    tenths.set(xticks=range(1, 11), xlim=(0.4, 10.6), ylim=(0, 100))
    oracle.set(xlabel="top k readings", ylabel="oracle F1", xticks=depths)
    figure.legend(loc="outside upper center", ncols=len(study.arms), frameon=False)
    return _png(figure)


def plot_settings(trials: Sequence[Tried]) -> bytes:
    """Every trial's gain against each setting, starting with the one that explains the most."""
    shares = importances(trials)
    rows, columns = math.ceil(len(shares) / _PANELS_A_ROW), min(len(shares), _PANELS_A_ROW)
    figure = Figure(figsize=(10, 0.4 + 2.8 * rows), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False)
    for panel, setting in zip_longest(panels.flat, shares):
        if setting is None:
            panel.remove()
            continue
        values: list[Any] = [trial.settings.get(setting, "None") for trial in trials]
        if is_numeric(values):
            values = [*map(float, values)]
            panel.set_xscale("log" if 0 < 10 * min(values) <= max(values) else "linear")
        else:  # a dollar sign would start a formula
            values = [PurePath(value).name[-_LONGEST_VALUE:].replace("$", r"\$") for value in values]
            panel.tick_params("x", labelrotation=15)
            panel.margins(x=0.3)
        fills = ["C0" if trial.finished else "none" for trial in trials]
        panel.scatter(values, [100 * trial.gain for trial in trials], facecolors=fills, edgecolors="C0")
        panel.axhline(0, color="0.8", linewidth=1, zorder=0)
        panel.set_title(f"{setting}\nexplains {shares[setting]:.0%}", fontsize="medium")
    figure.supylabel("gain in dev F1", fontsize="medium")
    if not all(trial.finished for trial in trials):
        figure.supxlabel("A hollow trial was stopped early.", fontsize="small")
    return _png(figure)


def _png(figure: Figure) -> bytes:
    figure.savefig(image := io.BytesIO(), format="png", dpi=130)
    return image.getvalue()
