"""A report's tables, and the report as Markdown and as CSV. Neither holds any of a corpus's text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rerankner.reports.effects import Tried, effects, importances, in_words
from rerankner.reports.study import GAINS, Gain, Spread, Study


class Table(NamedTuple):
    title: str
    note: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def overview(studies: Sequence[Study]) -> list[Table]:
    arms = list(dict.fromkeys(arm for study in studies for arm in study.arms))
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
        ["Model", *(f"{new.capitalize()} over {old}" for new, old in GAINS)],
        [[study.title, *(_gain(study.gains.get(pair)) for pair in GAINS)] for study in studies if study.gains],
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
    said = (
        [f"{study.model} is the {arm} arm of seed {study.tags['seed']}."] if (arm := study.tags.get("selected")) else []
    )
    if len(study.seeds) > 1:
        said.append(f"The means are over {', '.join(f'{seed.model} (seed {seed.seed})' for seed in study.seeds)}.")
    said += [f"The {alias} is {model}." for alias, model in study.aliases.items() if model != study.model]
    return " ".join(said)


def details(study: Study) -> list[Table]:
    width = study.beams
    depths = sorted({1, min(3, width), min(5, width), width})
    names = {f"oracle_f1_at_{k}": f"Oracle F1, top {k}" for k in depths}
    names |= {f"hit_at_{k}": f"Gold in top {k}, %" for k in depths}
    rows = [[heading, *(_spread(study.score(arm, name)) for arm in study.arms)] for name, heading in names.items()]
    rows += [
        ["Kendall's τ of likelihood and F1", *(_spread(study.score(a, "rank_correlation"), 1) for a in study.arms)]
    ]
    beam = Table(
        "In the beam",
        "Whole readings by falling probability, whatever each arm's decoder. The oracle takes the best of the top k."
        + " For coreference these look at the mentions' spans, and not at their chains."
        * (study.tags["task"] != "ner"),
        ["", *map(str.capitalize, study.arms)],
        rows,
    )
    return [beam]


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


def _effect_rows(trials: Sequence[Tried]) -> Iterator[list[str]]:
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
        tables = (*details(study), *searched(study).values())
        parts += [f"## {plain(study.title)}", plain(versions(study)), *(written(table, "###") for table in tables)]
    return "\n\n".join(parts) + "\n"


def as_csv(studies: Sequence[Study]) -> str:
    """A row for each job, seed and arm, with fractions."""

    def inert(text: str) -> str:
        return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text

    rows = [
        {"job": inert(s.job), "dataset": inert(s.tags["dataset"]), "split": s.split, "seed": seed.seed, "arm": arm}
        | seed.analysis.scores[arm]
        | {"model": inert(seed.model), "alias": s.alias_of(seed.model)}
        for s in studies
        for seed in s.seeds
        for arm in s.arms
    ]
    writer = csv.DictWriter(text := io.StringIO(), list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _spread(spread: Spread | None, scale: int = 100) -> str:
    if spread is None:
        return ""
    return " ± ".join(f"{scale * number:z.2f}" for number in spread if number is not None)


def _gain(gain: Gain | None) -> str:
    if gain is None:
        return ""
    interval = " ({:+z.2f} to {:+z.2f})".format(*(100 * end for end in gain.interval)) if gain.interval else ""
    return f"{100 * gain.mean:+z.2f}{interval}"
