"""Prints results: as JSON, or as people read them."""

import json
import logging
import math
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from rerankner._errors import visible
from rerankner.corpus.checks import Statistics, examples
from rerankner.corpus.document import Document
from rerankner.corpus.reading.source import Notes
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


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(result, indent=2))


def warn(notes: Notes) -> None:
    for warning in notes.warnings():
        logging.getLogger(__name__).warning(warning)


def print_job(job: JobResult, workspace: str | None) -> None:
    _out.print(f"\n{job.name}, seed {job.seed}", style="bold")
    if job.model is None:
        _print_plan(job)
        return
    if job.search:
        _print_search(job.search)
    splits = {split: trained_arms(scores) for split, scores in (("dev", job.dev), ("test", job.test)) if scores}
    table = _table("", *_figures(*(f"{split} {short}" for split in splits for short in _SCORES.values())))
    for arm in next(iter(splits.values()), ()):
        cells = [f"{100 * scores[arm][name]:.1f}" for scores in splits.values() for name in _SCORES]
        table.add_row(f"{arm} *" if arm == job.selected else arm, *cells, style="bold" if arm == job.selected else "")
    if splits:
        _out.print(table)
    _print_facts({split: scores[str(job.selected)] for split, scores in splits.items()})
    for line in _conclusions(job, splits, ["--workspace", workspace] if workspace else []):
        _out.print(line, soft_wrap=True)


def _print_facts(splits: Mapping[str, Mapping[str, Any]]) -> None:
    """The selected arm's."""
    rows: dict[str, dict[str, float | None]] = defaultdict(dict)
    for split, scores in splits.items():
        if concepts := scores.get("concepts"):
            rows["concepts, accuracy"][split] = concepts["accuracy"]
        for name, own in scores.get("attributes", {}).items():
            rows[f"{_one_line(name)}, F1"][split] = own["f1"]
        if relations := scores.get("relations"):
            rows["relations, F1"][split] = relations["f1"]
    table = _table("", *_figures(*splits))
    for name, row in rows.items():
        table.add_row(name, *("" if (score := row.get(split)) is None else f"{100 * score:.1f}" for split in splits))
    if rows:
        _out.print(table)


def _print_plan(job: JobResult) -> None:
    _out.print(f"  Sentences: {', '.join(f'{count:,} {split}' for split, count in job.sentences.items())}")
    for stage, state in job.stages.items():
        changes = f"  changed: {', '.join(job.changed[stage])}" if stage in job.changed else ""
        _out.print(visible(f"  {stage:<10}{state}{changes}"), soft_wrap=True)
    if job.estimate:
        minutes, gigabytes = job.estimate["minutes"], job.estimate["gigabytes"]
        _out.print(f"  On this machine, about {math.ceil(minutes):,} min and {gigabytes:.1f} GB of memory.")


def _conclusions(job: JobResult, splits: Mapping[str, Any], where: Sequence[str]) -> Iterator[str]:
    decoder, alias = (job.decoders or {}).get(job.selected or ""), f" ({job.alias})" if job.alias else ""
    if job.dev_f1_interval:
        f1, (low, high) = splits["dev"][job.selected]["f1"], job.dev_f1_interval
        how = f"by cross-validation over {job.folds} folds" if job.folds else "out of fold"
        yield f"* Chosen on dev, decoded by {decoder}, and registered as {job.model}{alias}."
        yield f"Dev F1 {100 * f1:.1f}, {how} (95% interval {100 * low:.1f} to {100 * high:.1f})."
    else:
        yield f"The {job.selected} is registered as {job.model}{alias}, with no dev split to choose it by."
    yield from filter(None, [job.dev_too_small, job.no_score])
    if points := [f"{100 * each['f1']:.1f} from {each['documents']}" for each in job.learning_curve or ()]:
        yield f"The base's F1 by its training documents: {', '.join(points)}."
    for arm, rival in {"base": "the base", "control": "the control, which had the same extra epochs"}.items():
        if {"calibrated", arm} <= splits.get("dev", {}).keys():
            gains = (f"{100 * (s['calibrated']['f1'] - s[arm]['f1']):+z.1f} on {split}" for split, s in splits.items())
            yield f"Calibrated against {rival}: F1 {' and '.join(gains)}."
    if job.comparable is False:
        yield "These scores are not comparable with published ones: the data differs."
    model = job.name if job.alias == "champion" else str(job.model)
    yield f"Use it:       {shlex.join(['rerankner', 'predict', model, 'FILE', *where])}"
    if job.alias == "challenger":
        yield f"Promote it:   {shlex.join(['rerankner', 'models', 'promote', model, *where])}"
    yield f"Compare runs: {shlex.join(['rerankner', 'ui', *where])}"


def _print_search(search: Mapping[str, Any]) -> None:
    """Each trial's gain is in dev F1, over the first that did not fail."""
    trials = search["trials"]
    first = next(trial["dev_f1"] for trial in trials if trial["dev_f1"] is not None)
    varied = [key for key, best in search["best"].items() if any(trial["settings"][key] != best for trial in trials)]
    settings = [Column(key.partition(".")[2].replace("_", " "), overflow="fold") for key in varied]
    table = _table("trial", *settings, *_figures("epochs", "gain"), "")
    for number, trial in enumerate(trials, start=1):
        is_best, f1 = trial["settings"] == search["best"], trial["dev_f1"]
        cells = [str(number), *(_one_line(str(trial["settings"][key])) for key in varied), str(trial["epochs"])]
        gain = "" if f1 is None else f"{100 * (f1 - first):+z.1f}"
        state = "best" if is_best else trial["state"].replace("finished", "")
        table.add_row(*cells, gain, state, style="bold" if is_best else "")
    _out.print(table)


def print_versions(versions: Iterable["Version"]) -> None:
    table = _table(Column("model", overflow="fold"), "aliases", "arm", "seed", *_figures("dev F1", "int8"), "created")
    for each in versions:
        f1 = "" if each.dev_f1 is None else f"{100 * each.dev_f1:.1f}"
        int8 = f"{100 * (by['int8'] - by['torch']):+z.1f}" if (by := each.dev_f1_by_runtime) else ""
        created = f"{datetime.fromisoformat(each.created).astimezone():%Y-%m-%d %H:%M}"
        cells = (f"{each.name}/{each.version}", " ".join(each.aliases), each.arm or "", str(each.seed))
        table.add_row(*map(_one_line, cells), f1, int8, created)
    _out.print(table if table.rows else "No model is registered yet.")


def print_heading(text: str) -> None:
    _out.print(f"\n{_one_line(text)}", style="bold", soft_wrap=True)


def print_rows(rows: Sequence[Sequence[object]]) -> None:
    """The first holds the headings."""
    table = _table(*(Column(str(heading), overflow="fold") for heading in rows[0]))
    for row in rows[1:]:
        table.add_row(*(_one_line(str(cell)) for cell in row))
    _out.print(table)


def print_reading(documents: Sequence[Document], notes: Notes) -> None:
    """What lets a person see a misreading at once."""
    print(visible(f"Detected: {'; '.join(notes.detected)}."))
    shown = examples(documents)
    width = max((len(example["label"]) for example in shown), default=0)
    for example in shown:
        print(visible(f"  {example['label']:<{width}}  {example['text']}"))


def print_statistics(format: str, splits: Mapping[str, Statistics], unreachable: Mapping[str, float]) -> None:
    table = _table(f"format: {format}", *_figures(*map(_one_line, splits), overflow="fold"))
    for kind in ("documents", "sentences", "mentions", "overlapping", "discontinuous"):
        table.add_row(kind, *(str(getattr(counts, kind)) for counts in splits.values()))
    table.add_row("out of reach in raw text", *(f"{unreachable[name]:.1%}" for name in splits))
    table.add_row("words a sentence", *(f"{counts.sentence_length:.2f}" for counts in splits.values()))
    table.add_row("words a mention", *(f"{counts.mention_length:.2f}" for counts in splits.values()), end_section=True)
    for label in list(splits.values())[-1].labels:
        table.add_row(_one_line(label), *(str(counts.labels.get(label, 0)) for counts in splits.values()))
    facts = [_fact_counts(counts) for counts in splits.values()]
    table.add_section()
    for (kind, name), count in facts[-1].items():
        if count:
            table.add_row(f"  {_one_line(name)}" if name else kind, *(str(each.get((kind, name), 0)) for each in facts))
    _out.print(table)


def _fact_counts(counts: Statistics) -> dict[tuple[str, str], int]:
    """Each kind's total, and then its count for each name."""
    kinds = {
        "concepts": {"": counts.concepts},
        "attributes": {"": counts.attributes, **counts.attribute_names},
        "relations": {"": counts.relations, **counts.relation_labels},
    }
    return {(kind, name): count for kind, names in kinds.items() for name, count in names.items()}


def print_scores(report: Mapping[str, Any], by_document: bool = False) -> None:
    if "conll_f1" in report:
        _print_chain_scores(report, by_document)
    else:
        _print_entity_scores(report)


def _print_entity_scores(report: Mapping[str, Any]) -> None:
    table = _table(Column(overflow="fold"), *_figures(*_SCORES.values(), "gold", "predicted", no_wrap=True))
    kinds = {f"{kind} only": report[kind] for kind in ("overlapping", "discontinuous", "boundaries")}
    for section in ({"all": report}, report["labels"], kinds, *_fact_sections(report)):
        for name, row in section.items():
            counts = (row["tp"] + row["fn"], row["tp"] + row["fp"])
            if any(counts) or row is report:
                table.add_row(_one_line(name), *(f"{100 * row[score]:.2f}" for score in _SCORES), *map(str, counts))
        table.add_section()
    _out.print(table)
    if (concepts := report.get("concepts")) and concepts["accuracy"] is not None:
        unseen = concepts["unseen_accuracy"]
        rest = "" if unseen is None else f", and {100 * unseen:.2f} on those unseen in training"
        _out.print(f"Concepts: accuracy {100 * concepts['accuracy']:.2f} on the mentions found{rest}", soft_wrap=True)
    if intervals := report["intervals"]:
        spans = (f"{_SCORES[name]} {100 * low:.2f} to {100 * high:.2f}" for name, (low, high) in intervals.items())
        _out.print(f"95% intervals over {report['documents']} documents: {', '.join(spans)}", soft_wrap=True)
    if confidence := report["confidence"]:
        names = {"ece": "expected calibration error", "auroc": "AUROC"}
        _out.print("Confidence: " + ", ".join(f"{names[key]} {score:.3f}" for key, score in confidence.items()))
    errors = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in report["errors"].items())
    _out.print(f"Errors: {errors}\n{report['signature']}", soft_wrap=True)


def _fact_sections(report: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    if concepts := report.get("concepts"):
        yield {"each document's concepts": concepts}
    if attributes := report.get("attributes"):
        yield {f"attribute {name}": row for name, row in attributes.items()}
    if relations := report.get("relations"):
        yield {"relations": relations} | {f"  {label}": row for label, row in relations["labels"].items()}


def _print_chain_scores(report: Mapping[str, Any], by_document: bool) -> None:
    table = _table("", *_figures(*_SCORES.values()))
    for name, heading in _CHAIN_METRICS.items():
        table.add_row(heading, *(f"{100 * report[name][score]:.2f}" for score in _SCORES))
    table.add_row("CoNLL", "", "", f"{100 * report['conll_f1']:.2f}", style="bold")
    _out.print(table)
    documents = {str(row["id"]): row for row in report["documents"] if by_document}
    for kind, rows in (("genre", report["genres"]), ("document", documents)):
        first = Column(f"F1 by {kind}", overflow="fold")
        table = _table(first, *_figures("mentions", "MUC", "B-cubed", "CEAF-e", "CoNLL"))
        for name, row in rows.items():
            f1 = [*(row[metric]["f1"] for metric in ("mentions", "muc", "bcub", "ceafe")), row["conll_f1"]]
            table.add_row(_one_line(name), *(f"{100 * score:.2f}" for score in f1))
        if rows:
            _out.print(table)
    _out.print(report["signature"], soft_wrap=True)


def _table(*columns: Column | str) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD)


def _figures(*headings: str, **options: Any) -> list[Column]:
    return [Column(heading, justify="right", **options) for heading in headings]


def _one_line(text: str) -> str:
    """Control characters in a text must not drive the terminal, nor line breaks spoil a table."""
    return "".join(c if c.isprintable() else " " if c.isspace() else repr(c)[1:-1] for c in text)
