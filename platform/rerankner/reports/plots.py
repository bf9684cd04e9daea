"""A study's plots, as PNG."""

import io
from statistics import fmean

from matplotlib.figure import Figure

from rerankner.reports.study import Study


def plot_beams(study: Study) -> bytes:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    tenths, oracle = figure.subplots(1, 2, width_ratios=(2, 1))
    depths = range(1, int(study.params["model.beams"]) + 1)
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
    figure.savefig(image := io.BytesIO(), format="png", dpi=130)
    return image.getvalue()
