"""Plots. Each of a study's is a small picture of its own, so that a narrow window can stack them."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from rerankner.reports.effects import TrialGain, importances, in_words, is_numeric
from rerankner.reports.study import Study
from rerankner.scoring.confidence import BINS, Judged, confidence_scores, reliability

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LONGEST_VALUE = 24
_PIXELS_AN_INCH, _HEIGHT = 100, 2.8


class Plot(NamedTuple):
    description: str
    width: int  # in a page's pixels; the picture has twice as many
    png: str  # in Base64


def plot_beams(study: Study) -> list[Plot]:
    left, right = _figure(4.6), _figure(4.6)
    tenths, oracle = left.subplots(), right.subplots()
    depths = range(1, study.beams + 1)
    width = 0.81 / len(study.arms)
    for shift, arm in enumerate(study.arms):
        groups = zip(*(seed.analysis.f1_by_likelihood[arm] for seed in study.seeds), strict=True)
        known = {n: f1 for n, group in enumerate(groups, start=1) if (f1 := [x for x in group if x is not None])}
        places = [n + width * (shift - (len(study.arms) - 1) / 2) for n in known]
        tenths.bar(places, [100 * fmean(f1) for f1 in known.values()], width, label=arm)
        best = [100 * spread.mean for k in depths if (spread := study.score(arm, f"oracle_f1_at_{k}"))]
        oracle.plot(depths, best, marker="o", label=arm)
    tenths.set(xlabel="tenth of the sentences, by the base's likelihood", ylabel="F1 of the top reading")
    tenths.set(xticks=range(1, 11), xlim=(0.4, 10.6), ylim=(0, 100))
    oracle.set(xlabel="top k readings", ylabel="oracle F1", xticks=depths)
    for figure in (left, right):
        figure.legend(loc="outside upper center", ncols=len(study.arms), frameon=False)
    return [_plot(left, "Each arm's F1 by tenth of likelihood"), _plot(right, "Each arm's oracle F1 by depth")]


def plot_curve(study: Study) -> list[Plot]:
    axes, curve = (figure := _figure(4.6)).subplots(), study.curve
    axes.plot([*curve], [100 * f1 for f1 in curve.values()], marker="o")
    axes.set(xlabel="training documents", ylabel="F1, out of fold", xlim=0)
    return [_plot(figure, "The base's F1 by the number of training documents")]


def plot_settings(trials: Sequence[TrialGain]) -> Iterator[Plot]:
    """Every trial's gain against each setting, starting with the one that explains the most."""
    for setting, share in importances(trials).items():
        figure = _figure(3)
        axes = figure.subplots()
        values: list[Any] = [trial.settings.get(setting, "None") for trial in trials]
        if is_numeric(values):
            values = [*map(float, values)]
            axes.set_xscale("log" if 0 < 10 * min(values) <= max(values) else "linear")
        else:  # a dollar sign would start a formula
            values = [PurePath(value).name[-_LONGEST_VALUE:].replace("$", r"\$") for value in values]
            axes.tick_params("x", labelrotation=15)
            axes.margins(x=0.3)
        fills = ["C0" if trial.finished else "none" for trial in trials]
        axes.scatter(values, [100 * trial.gain for trial in trials], facecolors=fills, edgecolors="C0")
        axes.axhline(0, color="0.8", linewidth=1, zorder=0)
        axes.set_title(f"{setting}\n{in_words(share)}", fontsize="medium")
        axes.set_ylabel("gain in dev F1")
        yield _plot(figure, f"Each trial's gain against {setting}: {in_words(share)}")


def plot_reliability(arms: Mapping[str, Sequence[Judged]], title: str, path: Path) -> None:
    """How often mentions of each confidence are right."""
    figure = _figure(5.5, 6.5)
    curves, counts = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    curves.plot([0, 1], [0, 1], color="grey", linestyle=":", label="perfect")
    for name, judged in arms.items():
        bins = reliability(judged)
        label = ", ".join([name, *(f"{key.upper()} {score:.3f}" for key, score in confidence_scores(judged).items())])
        curves.plot([each.confidence for each in bins], [each.precision for each in bins], marker="o", label=label)
    counts.hist([[each.confidence for each in judged] for judged in arms.values()], BINS, range=(0, 1))
    curves.set_title(title, parse_math=False)
    curves.set(ylabel="share that are right", xlim=(0, 1), ylim=(0, 1.02))
    curves.legend(loc="upper left", fontsize="small")
    counts.set(xlabel="confidence", ylabel="mentions")
    figure.savefig(path, dpi=120)


def _figure(width: float, height: float = _HEIGHT) -> "Figure":
    from matplotlib.figure import Figure  # a second, which a cached job need not pay

    return Figure(figsize=(width, height), layout="constrained")


def _plot(figure: "Figure", description: str) -> Plot:
    figure.savefig(image := io.BytesIO(), format="png", dpi=2 * _PIXELS_AN_INCH)
    width = round(_PIXELS_AN_INCH * figure.get_figwidth())
    return Plot(description, width, base64.b64encode(image.getvalue()).decode())
