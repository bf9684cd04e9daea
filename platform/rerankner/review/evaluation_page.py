"""What goes on the page of `evaluate`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from markupsafe import Markup

from rerankner.reports.exhibits import SHOWN, Exhibit, SideColours, exhibit, quoted
from rerankner.reports.pages import standalone_page
from rerankner.review.judged import Judged
from rerankner.scoring.mistakes import ERRORS, LINK_ERRORS, Mistake
from rerankner.scoring.thresholds import curve

_Rows = list[Sequence[object]]
_Mistakes = list[tuple[int, Mistake, float]]

_CHAIN_METRICS = {"mentions": "Mentions", "muc": "MUC", "bcub": "B-cubed", "ceafe": "CEAF-e", "lea": "LEA"}
_SHAPES = {"overlapping": "(overlapping)", "discontinuous": "(discontinuous)", "boundaries": "(labels ignored)"}
_SCORES = ("Precision", "Recall", "F1")
_NOTHING = "(nothing)"


def evaluation_page(data: str, models: Sequence[Judged], summary: _Rows, warnings: Sequence[str]) -> str:
    sections = [_section(model, models[0]) for model in models]
    return standalone_page(
        "evaluation.html", data=data, models=sections, summary=summary, warnings=warnings, sides=SideColours()
    )


def _section(model: Judged, first: Judged) -> dict[str, Any]:
    points = curve(model.gold, model.offered)
    tables: dict[str, _Rows] = {"Scores": _chain_scores(model) if model.is_coref else _label_scores(model)}
    if not model.is_coref:
        tables["Label confusions: the gold's down, and the model's across"] = _confusions(model)
    tables["Thresholds"] = [("Threshold", "Precision", "Recall"), *((p.threshold, *_percent(*p[1:])) for p in points)]
    kinds = ("missed", "spurious", "wrong_boundary", *(LINK_ERRORS if model.is_coref else ERRORS[:3:2]))
    by_kind = {_words(kind): _shown(model, [each for each in model.mistakes if each[1].kind == kind]) for kind in kinds}
    changes = {"Mended": _shown(first, _only_in(first, model)), "Broken": _shown(model, _only_in(model, first))}
    return {
        "name": model.name,
        "curve": points,
        "tables": tables,
        "mistakes": by_kind,
        "changes": model is not first and changes,
    }


def _chain_scores(model: Judged) -> _Rows:
    return [("", *_SCORES), *((name, *_scores(model.report[key])) for key, name in _CHAIN_METRICS.items())]


def _label_scores(model: Judged) -> _Rows:
    shapes = ((name, model.report[key]) for key, name in _SHAPES.items())
    rows = [("(all)", model.report), *model.report["labels"].items(), *shapes]
    return [
        ("", *_SCORES, "Gold", "Predicted"),
        *((name, *_scores(each), *_counts(each)) for name, each in rows if any(_counts(each))),
    ]


def _confusions(model: Judged) -> _Rows:
    """A mention with wrong bounds counts under its pair of labels, so the diagonal holds more than the right ones."""
    counts = Counter({(label, label): scores["tp"] for label, scores in model.report["labels"].items()})
    counts.update(
        (each.gold.label if each.gold else _NOTHING, each.predicted.label if each.predicted else _NOTHING)
        for _, each, _ in model.mistakes
    )
    labels = [*model.report["labels"], _NOTHING]
    totals = {label: _counts(scores)[0] for label, scores in model.report["labels"].items()}
    rows = ((gold, totals.get(gold, ""), *(counts[gold, label] or "" for label in labels)) for gold in labels)
    return [("", "Gold", *labels), *rows]


def _only_in(model: Judged, other: Judged) -> _Mistakes:
    """A gold mention that both get wrong, however differently, is neither mended nor broken."""

    def about(index: int, mistake: Mistake) -> Iterator[object]:
        yield from ((index, mistake.kind in LINK_ERRORS, mention) for mention in mistake[1:3] if mention)

    theirs = {key for index, mistake, _ in other.mistakes for key in about(index, mistake)}
    return [each for each in model.mistakes if next(about(*each[:2])) not in theirs]


def _shown(model: Judged, found: _Mistakes) -> tuple[int, list[Exhibit]]:
    return len(found), [_exhibit(model, index, mistake) for index, mistake, _ in found[:SHOWN]]


def _exhibit(model: Judged, index: int, mistake: Mistake) -> Exhibit:
    gold, predicted = (set(each[index].mentions or ()) for each in (model.gold, model.predicted))
    about = [mention for mention in mistake[1:3] if mention]
    heading = f"{_words(mistake.kind)} by {model.name}: " + Markup(" as ").join(dict.fromkeys(map(quoted, about)))
    agreed = [mention for mention in predicted if mention in gold]
    if mistake.antecedent:
        verb = "is" if mistake.kind == "wrong_link" else "should be"
        heading += f" {verb} joined to " + quoted(mistake.antecedent)
        gold, predicted, agreed = set(), set(about), [mention for mention in agreed if mention not in about]
    return exhibit(
        heading, model.gold[index], about, {"gold": gold - predicted, "model": predicted - gold, "both": agreed}
    )


def _words(kind: str) -> str:
    return kind.replace("_", " ").capitalize()


def _scores(scores: Mapping[str, float]) -> list[str]:
    return _percent(*(scores[name.lower()] for name in _SCORES))


def _counts(scores: Mapping[str, float]) -> tuple[float, float]:
    """Of the gold mentions, and of the predicted ones."""
    return scores["tp"] + scores["fn"], scores["tp"] + scores["fp"]


def _percent(*shares: float) -> list[str]:
    return [f"{100 * share:.1f}" for share in shares]
