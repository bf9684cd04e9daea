"""The report as one page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rerankner.corpus.document import Document, Mention
from rerankner.reports.pages import standalone_page
from rerankner.reports.plots import plot_beams, plot_settings
from rerankner.reports.study import Seed, Study
from rerankner.reports.summary import details, overview, searched, versions


@dataclass(frozen=True)
class Example:
    drawn: dict[str, Document]  # the gold, and each arm's top reading
    candidates: dict[str, list[dict[str, Any]]]


def as_page(studies: Sequence[Study]) -> str:
    return standalone_page(
        "report.html",
        studies=studies,
        overview=overview(studies),
        versions=versions,
        details=details,
        plot_beams=plot_beams,
        searched=searched,
        plot_settings=plot_settings,
        examples=_examples,
    )


def _examples(seed: Seed, kind: str) -> Iterator[Example]:
    for example, text in zip(seed.analysis.examples[kind], (seed.sentences or {}).get(kind, ()), strict=False):
        candidates = {arm: example[arm] for arm in seed.analysis.scores if arm in example}
        readings = {"gold": example["gold"]} | {arm: beam[0]["mentions"] for arm, beam in candidates.items()}
        yield Example({name: _document(text, mentions) for name, mentions in readings.items()}, candidates)


def _document(text: str, mentions: Sequence[dict[str, Any]]) -> Document:
    return Document(
        text=text, mentions=tuple(Mention(spans=tuple(map(tuple, m["spans"])), label=m["label"]) for m in mentions)
    )
