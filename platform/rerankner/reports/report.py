"""A report's tables, and the report as a page, as Markdown and as CSV. Only the page can hold a corpus's text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rerankner.corpus.document import Document, Mention
from rerankner.corpus.reading.tables import as_text
from rerankner.reports.effects import TrialGain, effects, importances, in_words
from rerankner.reports.pages import standalone_page
from rerankner.reports.plots import plot_beams, plot_curve, plot_settings
from rerankner.reports.study import GAINS, Gain, Seed, Spread, Study


class Table(NamedTuple):
    title: str
    note: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


class Example(NamedTuple):
    drawn: dict[str, Document]  # the gold, and each arm's top reading
    candidates: dict[str, list[dict[str, Any]]]


def overview(studies: Sequence[Study]) -> list[Table]:
    arms = list(dict.fromkeys(arm for study in studies for arm in study.arms))
    pairs = [pair for pair in GAINS if any(pair in study.gains for study in studies)]
    scores = Table(
        "F1",
        "The mean over seeds, ± their standard deviation. The control had the same extra steps of plain MLE. "
        "Scores on dev are flattered, since models were chosen there.",
        ["Model", "Split", "Seeds", *map(str.capitalize, arms)],
        [[s.title, s.split, str(len(s.seeds)), *(_spread(s.score(arm)) for arm in arms)] for s in studies],
    )
    gains = Table(
        "Gains",
        "With 95% intervals from a paired bootstrap over documents, which leaves out the luck of the seeds. "
        "Calibration has helped if the interval against the control lies above 0.",
        ["Model", *(f"{new.capitalize()} over {old}" for new, old in pairs)],
        [[study.title, *(_gain(study.gains.get(pair)) for pair in pairs)] for study in studies if study.gains],
    )
    paper = Table(
        "Beside the paper",
        "Single runs of BART-large, as published by Xia et al. (ACL 2023).",
        ["Model", "Their base", "Our base", "Their calibrated", "Our calibrated", "Comparable"],
        [
            [
                study.title,
                *(f"{published[0]:.2f}", _spread(study.score("base"))),
                *(f"{published[1]:.2f}", _spread(study.score("calibrated"))),
                f"No: {', '.join(study.unlike_the_paper)}" if study.unlike_the_paper else "Yes",
            ]
            for study in studies
            if (published := study.published)
        ],
    )
    return [table for table in (scores, gains, paper) if table.rows]


def versions(study: Study) -> str:
    """Which versions the figures are of, and which others a reader may have had in mind."""
    said = []
    if arm := study.tags.get("selected"):
        said.append(f"{study.model} is the {arm} arm of seed {study.tags['seed']}.")
    if len(study.seeds) > 1:
        said.append(f"The means are over {', '.join(f'{seed.model} (seed {seed.seed})' for seed in study.seeds)}.")
    said += [f"The {alias} is {model}." for alias, model in study.aliases.items() if model != study.model]
    return " ".join(said)


def in_the_beam(study: Study) -> Table:
    width = study.beams
    depths = sorted({1, min(3, width), min(5, width), width})
    names = {f"oracle_f1_at_{k}": f"Oracle F1, top {k}" for k in depths}
    names |= {f"hit_at_{k}": f"Gold in top {k}, %" for k in depths}
    rows = [[heading, *(_spread(study.score(arm, name)) for arm in study.arms)] for name, heading in names.items()]
    correlations = (_spread(study.score(arm, "rank_correlation"), scale=1) for arm in study.arms)
    rows.append(["Kendall's τ of likelihood and F1", *correlations])
    return Table(
        "In the beam",
        "Whole readings by falling probability, whatever each arm's decoder. The oracle takes the best of the top k."
        + " For coreference these look at the mentions' spans, and not at their chains."
        * (study.tags["task"] != "ner"),
        ["", *map(str.capitalize, study.arms)],
        rows,
    )


def learning_curve(study: Study) -> list[Table]:
    """None, unless it was cross-validated."""
    note = "The base's F1 out of fold. While it still climbs at the end, more annotation is likely to pay."
    rows = [[str(documents), f"{100 * f1:.2f}"] for documents, f1 in study.curve.items()]
    return [Table("Learning curve", note, ["Training documents", "F1"], rows)] if rows else []


def searched(study: Study) -> dict[str, Table]:
    return {
        name: Table(
            f"The searched settings of {'the base' if name == 'base' else name}",
            f"The mean gain in dev F1 over {'the first trial' if name == 'base' else 'the control'}, of the trials "
            "with each value. Other settings may vary with it, and a stopped trial counts with its best so far.",
            ["Setting", "Value", "Trials", "Gain", "Effect on the trials' ranks"],
            [*_effect_rows(trials)],
        )
        for name, trials in study.searches.items()
    }


def _effect_rows(trials: Sequence[TrialGain]) -> Iterator[list[str]]:
    unsaid = {setting: in_words(share) for setting, share in importances(trials).items()}
    for each in effects(trials):
        yield [each.setting, each.value, str(each.trials), f"{100 * each.gain:+z.2f}", unsaid.pop(each.setting, "")]


def as_markdown(studies: Sequence[Study]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[\\`*_<>\[\]|&#~$!]", r"\\\g<0>", " ".join(text.split()))

    def written(table: Table, marks: str) -> str:
        lines = [map(plain, table.headings), ["---"] * len(table.headings), *(map(plain, row) for row in table.rows)]
        return f"{marks} {table.title}\n\n{table.note}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)

    parts = ["# What calibration bought", *(written(table, "##") for table in overview(studies))]
    for study in studies:
        tables = (*learning_curve(study), in_the_beam(study), *searched(study).values())
        parts += [f"## {plain(study.title)}", plain(versions(study)), *(written(table, "###") for table in tables)]
    return "\n\n".join(parts) + "\n"


def as_csv(studies: Sequence[Study]) -> str:
    """A row for each job, seed and arm, with fractions."""
    rows = [
        {"job": as_text(s.job), "dataset": as_text(s.tags["dataset"]), "split": s.split, "seed": seed.seed, "arm": arm}
        | seed.analysis.scores[arm]
        | {"model": as_text(seed.model), "alias": s.alias_of(seed.model)}
        for s in studies
        for seed in s.seeds
        for arm in s.arms
    ]
    writer = csv.DictWriter(text := io.StringIO(), list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_page(studies: Sequence[Study]) -> str:
    return standalone_page(
        "report.html",
        studies=studies,
        overview=overview(studies),
        versions=versions,
        in_the_beam=in_the_beam,
        learning_curve=learning_curve,
        plot_curve=plot_curve,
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


def _spread(spread: Spread | None, scale: int = 100) -> str:
    if spread is None:
        return ""
    return " ± ".join(f"{scale * number:z.2f}" for number in spread if number is not None)


def _gain(gain: Gain | None) -> str:
    if gain is None:
        return ""
    interval = " ({:+z.2f} to {:+z.2f})".format(*(100 * end for end in gain.interval)) if gain.interval else ""
    return f"{100 * gain.mean:+z.2f}{interval}"
