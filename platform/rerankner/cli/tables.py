"""Results as people read them."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from rerankner.corpus.chains import title
from rerankner.corpus.checks import Statistics
from rerankner.corpus.document import Document, Mention
from rerankner.pipeline.results import JobResult, trained_arms

if TYPE_CHECKING:
    from rerankner.backends.mlflow.registry import Version

_SCORES = {"precision": "P", "recall": "R", "f1": "F1"}
_CHAIN_METRICS = {
    "mentions": "mentions",
    "anaphoric_mentions": "anaphoric mentions",
    "muc": "MUC",
    "bcub": "B-cubed",
    "ceafm": "CEAF-m",
    "ceafe": "CEAF-e",
    "blanc": "BLANC",
    "lea": "LEA",
}
_out = Console(markup=False, highlight=False, emoji=False)


def print_job(job: JobResult, workspace: str | None) -> None:
    _out.print(f"\n{job.name}, seed {job.seed}", style="bold")
    if job.dev is None:
        for stage, state in job.stages.items():
            _out.print(f"  {stage:<10}{state}")
        return
    if job.search:
        _print_search(job.search)
    splits = {split: trained_arms(scores) for split, scores in (("dev", job.dev), ("test", job.test)) if scores}
    columns = [Column(f"{split} {short}", justify="right") for split in splits for short in _SCORES.values()]
    table = Table("", *columns, box=box.SIMPLE_HEAD)
    for arm in splits["dev"]:
        cells = [f"{100 * scores[arm][name]:.1f}" for scores in splits.values() for name in _SCORES]
        table.add_row(f"{arm} *" if arm == job.selected else arm, *cells, style="bold" if arm == job.selected else "")
    _out.print(table)
    rivals = {"base": "the base", "control": "the control, which had the same extra epochs"}
    gains = [
        f"Calibrated against {rivals[arm]}: F1 {_gains(splits, 'calibrated', arm)}."
        for arm in rivals
        if {"calibrated", arm} <= splits["dev"].keys()
    ]
    model = job.name if job.alias == "champion" else job.model
    decoder = (job.decoders or {}).get(job.selected or "")
    low, high = job.dev_f1_interval or (0, 1)
    where = ["--workspace", workspace] if workspace else []
    for line in (
        f"* Chosen on dev, decoded by {decoder}, and registered as {job.model}"
        + (f" ({job.alias})." if job.alias else "."),
        f"Dev F1 {100 * splits['dev'][str(job.selected)]['f1']:.1f}, out of fold "
        f"(95% interval {100 * low:.1f} to {100 * high:.1f}).",
        *filter(None, [job.dev_too_small]),
        *gains,
        *["These scores are not comparable with published ones: the data differs."] * (job.comparable is False),
        f"Use it:       {shlex.join(['rerankner', 'predict', str(model), 'FILE', *where])}",
        *[f"Promote it:   {shlex.join(['rerankner', 'models', 'promote', str(model), *where])}"]
        * (job.alias == "challenger"),
        f"Compare runs: {shlex.join(['rerankner', 'ui', *where])}",
    ):
        _out.print(line, soft_wrap=True)


def _print_search(search: Mapping[str, Any]) -> None:
    """Each trial's gain is in dev F1, over the first that did not fail."""
    trials = search["trials"]
    first = next(trial["dev_f1"] for trial in trials if trial["dev_f1"] is not None)
    varied = [key for key, best in search["best"].items() if any(trial["settings"][key] != best for trial in trials)]
    settings = [Column(key.partition(".")[2].replace("_", " "), overflow="fold") for key in varied]
    table = Table(
        "trial", *settings, *(Column(h, justify="right") for h in ("epochs", "gain")), "", box=box.SIMPLE_HEAD
    )
    for number, trial in enumerate(trials, start=1):
        is_best, f1 = trial["settings"] == search["best"], trial["dev_f1"]
        cells = [str(number), *(_visible(str(trial["settings"][key])) for key in varied), str(trial["epochs"])]
        cells += [
            "" if f1 is None else f"{100 * (f1 - first):+z.1f}",
            "best" if is_best else trial["state"].replace("finished", ""),
        ]
        table.add_row(*cells, style="bold" if is_best else "")
    _out.print(table)


def _gains(splits: Mapping[str, Mapping[str, Mapping[str, float]]], new: str, old: str) -> str:
    return " and ".join(f"{100 * (s[new]['f1'] - s[old]['f1']):+z.1f} on {split}" for split, s in splits.items())


def print_mentions(documents: Iterable[Document]) -> None:
    for document in documents:
        _out.print(_visible(document.text), style="bold", soft_wrap=True)
        table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
        for mention in document.mentions or ():
            table.add_row(_visible(title(mention)), _fragments(document, mention), f"{mention.confidence:.0%}")
        _out.print(table if table.rows else "  (no mentions)")
        for _, readings in groupby(document.readings or (), key=lambda reading: reading.sentence):
            _out.print("  Readings of a sentence:", style="dim")
            for reading in readings:
                found = "; ".join(f"{_fragments(document, m)} ({_visible(title(m))})" for m in reading.mentions)
                _out.print(f"  {reading.probability:6.1%}  {found or '(no mentions)'}", soft_wrap=True)


def print_versions(versions: Iterable["Version"]) -> None:
    scores = (Column(name, justify="right") for name in ("dev F1", "int8"))
    table = Table("model", "aliases", "arm", "seed", *scores, "created", box=box.SIMPLE_HEAD)
    table.columns[0].overflow = "fold"
    for each in versions:
        f1 = "" if each.dev_f1 is None else f"{100 * each.dev_f1:.1f}"
        int8 = f"{100 * (by['int8'] - by['torch']):+z.1f}" if (by := each.dev_f1_by_runtime) else ""
        created = f"{datetime.fromisoformat(each.created).astimezone():%Y-%m-%d %H:%M}"
        cells = (f"{each.name}/{each.version}", " ".join(each.aliases), each.arm or "", str(each.seed))
        table.add_row(*map(_visible, cells), f1, int8, created)
    _out.print(table if table.rows else "No model is registered yet.")


def print_heading(text: str) -> None:
    _out.print(f"\n{_visible(text)}", style="bold", soft_wrap=True)


def print_rows(rows: Sequence[Sequence[object]]) -> None:
    """The first holds the headings."""
    table = Table(*(Column(str(heading), overflow="fold") for heading in rows[0]), box=box.SIMPLE_HEAD)
    for row in rows[1:]:
        table.add_row(*(_visible(str(cell)) for cell in row))
    _out.print(table)


def _fragments(document: Document, mention: Mention) -> str:
    return _visible(" … ".join(document.text[start:end] for start, end in mention.spans))


def _visible(text: str) -> str:
    """Control characters in a text must not drive the terminal."""
    return "".join(c if c.isprintable() else " " if c.isspace() else repr(c)[1:-1] for c in text)


def print_statistics(format: str, splits: Mapping[str, Statistics]) -> None:
    table = Table(
        f"format: {format}",
        *(Column(_visible(name), justify="right", overflow="fold") for name in splits),
        box=box.SIMPLE_HEAD,
    )
    for kind in ("documents", "sentences", "mentions", "overlapping", "discontinuous"):
        table.add_row(kind, *(str(getattr(counts, kind)) for counts in splits.values()))
    table.add_row("words a sentence", *(f"{counts.sentence_length:.2f}" for counts in splits.values()))
    table.add_row("words a mention", *(f"{counts.mention_length:.2f}" for counts in splits.values()), end_section=True)
    for label in list(splits.values())[-1].labels:
        table.add_row(_visible(label), *(str(counts.labels.get(label, 0)) for counts in splits.values()))
    _out.print(table)


def print_scores(report: Mapping[str, Any]) -> None:
    headings = (*_SCORES.values(), "gold", "predicted")
    figures = (Column(heading, justify="right", no_wrap=True) for heading in headings)
    table = Table(Column(overflow="fold"), *figures, box=box.SIMPLE_HEAD)
    kinds = {f"{kind} only": report[kind] for kind in ("overlapping", "discontinuous", "boundaries")}
    for section in ({"all": report}, report["labels"], kinds):
        for name, row in section.items():
            counts = (row["tp"] + row["fn"], row["tp"] + row["fp"])
            if any(counts) or row is report:
                table.add_row(_visible(name), *(f"{100 * row[score]:.2f}" for score in _SCORES), *map(str, counts))
        table.add_section()
    _out.print(table)
    if intervals := report["intervals"]:
        spans = (f"{_SCORES[name]} {100 * low:.2f} to {100 * high:.2f}" for name, (low, high) in intervals.items())
        _out.print(f"95% intervals over {report['documents']} documents: {', '.join(spans)}", soft_wrap=True)
    if confidence := report["confidence"]:
        names = {"ece": "expected calibration error", "auroc": "AUROC"}
        _out.print("Confidence: " + ", ".join(f"{names[key]} {score:.3f}" for key, score in confidence.items()))
    errors = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in report["errors"].items())
    _out.print(f"Errors: {errors}\n{report['signature']}", soft_wrap=True)


def print_chain_scores(report: Mapping[str, Any], by_document: bool) -> None:
    table = Table("", *(Column(heading, justify="right") for heading in _SCORES.values()), box=box.SIMPLE_HEAD)
    for name, heading in _CHAIN_METRICS.items():
        table.add_row(heading, *(f"{100 * report[name][score]:.2f}" for score in _SCORES))
    table.add_row("CoNLL", "", "", f"{100 * report['conll_f1']:.2f}", style="bold")
    _out.print(table)
    documents = {str(row["id"]): row for row in report["documents"] if by_document}
    for kind, rows in (("genre", report["genres"]), ("document", documents)):
        headings = (Column(heading, justify="right") for heading in ("mentions", "MUC", "B-cubed", "CEAF-e", "CoNLL"))
        table = Table(Column(f"F1 by {kind}", overflow="fold"), *headings, box=box.SIMPLE_HEAD)
        for name, row in rows.items():
            f1 = [*(row[metric]["f1"] for metric in ("mentions", "muc", "bcub", "ceafe")), row["conll_f1"]]
            table.add_row(_visible(name), *(f"{100 * score:.2f}" for score in f1))
        if rows:
            _out.print(table)
    _out.print(report["signature"], soft_wrap=True)
