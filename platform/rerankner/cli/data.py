"""`rerankner data check` and `rerankner data convert`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from rerankner._errors import InputError, visible
from rerankner._files import user_path
from rerankner.cli import options
from rerankner.cli.printing import print_json, print_reading, print_statistics, warn
from rerankner.corpus.checks import examples, find_problems, statistics, unknown_concepts
from rerankner.corpus.concept_ids import ConceptIds
from rerankner.corpus.reading.options import ReadSettings
from rerankner.corpus.reading.overwrites import refuse_folder_in_input, refuse_overwrite, refuse_texts_file
from rerankner.corpus.reading.read import Corpus, read_corpus
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.text.reach import as_learnt, unreachable_share
from rerankner.corpus.vocabulary import read_vocabulary
from rerankner.corpus.writing import write_corpus

app = typer.Typer(help="Check and convert annotated corpora.", no_args_is_help=True)

_LOCATION = "A file, a folder, a glob, or ARCHIVE[::FOLDER]."


@app.command()
def check(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help=f"{_LOCATION} The training split comes first.")],
    format: options.Format = None,
    settings: options.Reading = None,
    vocabulary: Annotated[
        str | None, typer.Option(metavar="FILE", help="A table of id and name, or OBO. Lists the ids that it lacks.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Count what a corpus holds, and list its problems. Given several splits, also compare them."""
    notes = Notes()
    corpora = {path: read_filled(path, options.reading_settings(format, settings), notes) for path in paths}
    splits = {path: corpus.documents for path, corpus in corpora.items()}
    find_problems(splits, notes)
    each = {path: statistics(documents) for path, documents in splits.items()}
    together = [document for documents in splits.values() for document in documents]
    total = statistics(together) if len(each) > 1 else each[paths[0]]
    segmenter = as_learnt(splits[paths[0]])
    unreachable = {path: unreachable_share(documents, segmenter) for path, documents in splits.items()}
    overall = sum(unreachable[path] * each[path].mentions for path in each) / (total.mentions or 1)
    unknown = None
    if vocabulary is not None:
        unknown = unknown_concepts(together, ConceptIds(name.id for name in read_vocabulary(vocabulary, notes)), notes)
    formats = ", ".join(dict.fromkeys(corpus.format for corpus in corpora.values()))
    if as_json:
        by_path = {
            path: {"format": corpora[path].format, **asdict(counts), "unreachable": unreachable[path]}
            for path, counts in each.items()
        }
        report = {"format": formats, **asdict(total), "warnings": notes.warnings(), "paths": by_path}
        report |= {"unknown_concepts": unknown, "unreachable": overall}
        print_json(report | {"detected": [*notes.detected], "examples": examples(splits[paths[0]])})
    else:
        print_statistics(formats, each | ({"all": total} if len(each) > 1 else {}), unreachable | {"all": overall})
        print_reading(splits[paths[0]], notes)
        warn(notes)


@app.command()
def convert(
    source: Annotated[str, typer.Argument(metavar="SRC", help=_LOCATION)],
    target: Annotated[
        Path, typer.Argument(metavar="DST", help="A .jsonl, .json, .xml, .conll or .tsv file; or see --to.")
    ],
    format: options.Format = None,
    to: Annotated[
        str | None,
        typer.Option(help="documents, w2ner, columns, conll2012, bioc, pubtator, label-studio, doccano, or brat."),
    ] = None,
    allow_loss: Annotated[
        bool, typer.Option("--allow-loss", help="Leave out, with a warning, mentions that the format cannot hold.")
    ] = False,
    settings: options.Reading = None,
) -> None:
    """Write a corpus in another format."""
    notes, target = Notes(), user_path(target)
    (refuse_folder_in_input if to == "brat" else refuse_overwrite)(target, source)
    reading = options.reading_settings(format, settings)
    refuse_texts_file(target, reading.mapping.texts_file)
    documents = read_filled(source, reading, notes).documents
    find_problems({source: documents}, notes)
    written = write_corpus(documents, target, to, notes, allow_loss=allow_loss)
    warn(notes)
    print(visible(f"Wrote {len(documents)} documents to {target} as {written}."))


def read_filled(location: str, settings: ReadSettings, notes: Notes) -> Corpus:
    return filled(read_corpus(location, settings, notes), location)


def filled(corpus: Corpus, location: str) -> Corpus:
    if not corpus.documents:
        raise InputError(f"{location} is empty: there are no documents in it.")
    return corpus
