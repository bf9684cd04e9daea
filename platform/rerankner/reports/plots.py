"""A study's plots, as PNG."""

import io
from statistics import fmean

from matplotlib.figure import Figure

from rerankner.reports.study import ARMS, Study


def plot_beams(study: Study) -> bytes:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    tenths, oracle = figure.subplots(1, 2, width_ratios=(2, 1))
    depths = range(1, int(study.params["model.beams"]) + 1)
    for shift, arm in enumerate(ARMS, start=-1):
        groups = zip(*(seed.analysis["f1_by_likelihood"][arm] for seed in study.seeds), strict=True)
        known = {n: f1 for n, group in enumerate(groups, start=1) if (f1 := [x for x in group if x is not None])}
        tenths.bar([n + 0.27 * shift for n in known], [100 * fmean(f1) for f1 in known.values()], 0.27, label=arm)
        best = [100 * spread.mean for k in depths if (spread := study.score(arm, f"oracle_f1_at_{k}"))]
        oracle.plot(depths, best, marker="o")
    tenths.set(xlabel="tenth of the sentences, by the base's likelihood", ylabel="F1 of the top reading")
    tenths.set(xticks=range(1, 11), xlim=(0.4, 10.6), ylim=(0, 100))
    oracle.set(xlabel="top k readings", ylabel="oracle F1", xticks=depths)
    figure.legend(loc="outside upper center", ncols=len(ARMS), frameon=False)
    figure.savefig(image := io.BytesIO(), format="png", dpi=130)
    return image.getvalue()
