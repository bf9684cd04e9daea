"""`rerankner data check` and `rerankner data convert`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from rerankner._errors import InputError, visible
from rerankner._files import user_path
from rerankner.cli.options import FormatOption, JsonOption, ReadingOption, reading_settings, warn
from rerankner.cli.tables import print_statistics
from rerankner.corpus.checks import examples, find_problems, statistics
from rerankner.corpus.document import Document
from rerankner.corpus.reading.options import ReadSettings
from rerankner.corpus.reading.overwrites import refuse_folder_in_input, refuse_overwrite
from rerankner.corpus.reading.read import Corpus, read_corpus
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.writing import write_corpus

app = typer.Typer(help="Check and convert annotated corpora.", no_args_is_help=True)

_LOCATION = "A file, a folder, a glob, or ARCHIVE[::FOLDER]."


@app.command()
def check(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help=f"{_LOCATION} The training split comes first.")],
    format: FormatOption = None,
    settings: ReadingOption = None,
    as_json: JsonOption = False,
) -> None:
    """Count what a corpus holds, and list its problems. Given several splits, also compare them."""
    notes = Notes()
    corpora = {path: read_filled(path, reading_settings(format, settings), notes) for path in paths}
    splits = {path: corpus.documents for path, corpus in corpora.items()}
    find_problems(splits, notes)
    each = {path: statistics(documents) for path, documents in splits.items()}
    total = statistics([d for documents in splits.values() for d in documents]) if len(each) > 1 else each[paths[0]]
    formats = ", ".join(dict.fromkeys(corpus.format for corpus in corpora.values()))
    if as_json:
        by_path = {path: {"format": corpora[path].format, **asdict(counts)} for path, counts in each.items()}
        report = {"format": formats, **asdict(total), "warnings": notes.warnings(), "paths": by_path}
        print(json.dumps(report | {"detected": [*notes.detected], "examples": examples(splits[paths[0]])}, indent=2))
    else:
        print_statistics(formats, each | ({"all": total} if len(each) > 1 else {}))
        print_reading(splits[paths[0]], notes)
        warn(notes)


@app.command()
def convert(
    source: Annotated[str, typer.Argument(metavar="SRC", help=_LOCATION)],
    target: Annotated[Path, typer.Argument(metavar="DST", help="A .jsonl, .json, .conll or .tsv file; or see --to.")],
    format: FormatOption = None,
    to: Annotated[
        str | None,
        typer.Option(help="documents, w2ner, columns, conll2012, label-studio, doccano, or brat (a folder)."),
    ] = None,
    allow_loss: Annotated[
        bool, typer.Option("--allow-loss", help="Leave out, with a warning, mentions that the format cannot hold.")
    ] = False,
    settings: ReadingOption = None,
) -> None:
    """Write a corpus in another format."""
    notes, target = Notes(), user_path(target)
    (refuse_folder_in_input if to == "brat" else refuse_overwrite)(target, source)
    documents = read_filled(source, reading_settings(format, settings), notes).documents
    find_problems({source: documents}, notes)
    written = write_corpus(documents, target, to, notes, allow_loss=allow_loss)
    warn(notes)
    print(visible(f"Wrote {len(documents)} documents to {target} as {written}."))


def print_reading(documents: Sequence[Document], notes: Notes) -> None:
    """What lets a person see a misreading at once."""
    print(visible(f"Detected: {'; '.join(notes.detected)}."))
    shown = examples(documents)
    width = max((len(example["label"]) for example in shown), default=0)
    for example in shown:
        print(visible(f"  {example['label']:<{width}}  {example['text']}"))


def read_filled(location: str, settings: ReadSettings, notes: Notes) -> Corpus:
    corpus = read_corpus(location, settings, notes)
    if not corpus.documents:
        raise InputError(f"{location} is empty: there are no documents in it.")
    return corpus
