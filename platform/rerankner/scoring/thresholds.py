"""What each threshold on confidence would keep."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from rerankner.corpus.document import Document
from rerankner.scoring.confidence import judge

_STEP, _FINE_STEP, _FINE_ABOVE = 0.01, 0.001, 0.95


class Point(NamedTuple):
    threshold: float
    precision: float
    recall: float


def curve(gold: Sequence[Document], offered: Sequence[Document]) -> list[Point]:
    """The highest threshold for each step of recall, and for the most that is reached. `offered` are at threshold 0."""
    wanted, judged = sum(len(set(each.mentions or ())) for each in gold), sorted(judge(gold, offered), reverse=True)
    points, kept, right = dict[float, Point](), 0, 0
    for threshold, alike in groupby(judged, key=lambda each: each.confidence):
        flags = [each.right for each in alike]
        kept, right = kept + len(flags), right + sum(flags)
        if any(flags):
            step = _FINE_STEP if (recall := right / wanted) >= _FINE_ABOVE else _STEP
            points.setdefault(
                round(int(recall / step + 1e-9) * step, 3), last := Point(threshold, right / kept, recall)
            )
    return [*dict.fromkeys([*points.values(), last])] if points else []
