"""Finds a corpus's files, detects their format, and reads them."""

import glob
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from rerankner._errors import InputError, suggest
from rerankner.corpus import columns, jsonl, w2ner
from rerankner.corpus.document import Document
from rerankner.corpus.options import ReadOptions
from rerankner.corpus.source import Notes, Source, open_source, quote


class Format(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source, options: ReadOptions) -> Iterator[Document]: ...


FORMATS: dict[str, Format] = {"documents": jsonl, "w2ner": w2ner, "columns": columns}


def read_corpus(location: str, options: ReadOptions, notes: Notes) -> list[Document]:
    """The documents of a file, a folder or a glob, in the order of the files' names."""
    return [document for path in _files(location) for document in read_source(open_source(path, notes), options)]


def read_source(source: Source, options: ReadOptions) -> Iterator[Document]:
    if not source.text.strip():
        source.notes.add("Empty files", source.name)
        return
    for number, document in enumerate(_format(source, options.format).read(source, options), start=1):
        if document.mentions:
            distinct = sorted(set(document.mentions))
            for _ in range(len(document.mentions) - len(distinct)):
                source.note(f"document {number}", "Repeated mentions, counted once")
            document = replace(document, mentions=tuple(distinct))
        yield document


def _format(source: Source, name: str | None) -> Format:
    if name is not None:
        if name not in FORMATS:
            raise InputError(f"There is no format {name!r}. {suggest(name, FORMATS)}")
        return FORMATS[name]
    for format in FORMATS.values():
        if format.recognises(source):
            return format
    number, line = next((number, line) for number, line in source.lines() if line.strip())
    raise source.error(
        number,
        f"cannot tell the format of a file that starts {quote(line)}. Expected JSON Lines documents, W2NER JSON, "
        "or a word and its tags on each line, parted by tabs or spaces.",
    )


def _files(location: str) -> list[Path]:
    if "://" in location:
        raise InputError(f"{location} is an address, and only local files can be read. Copy the data here first.")
    path = Path(location)
    if path.is_dir():
        inside = (file for file in sorted(path.rglob("*")) if file.is_file())
        files = [file for file in inside if not any(part.startswith(".") for part in file.relative_to(path).parts)]
        if not files:
            raise InputError(f"The folder {location} holds no files.")
        return files
    if path.exists():
        return [path]
    # The folders that exist are taken as they are spelt, brackets and all.
    base = next(parent for parent in path.absolute().parents if parent.is_dir())
    matches = glob.glob(str(path.absolute().relative_to(base)), root_dir=base, recursive=True)  # noqa: PTH207
    if files := [base / match for match in sorted(matches) if (base / match).is_file()]:
        return files
    hint = suggest(path.name, [file.name for file in base.iterdir()]) if base == path.absolute().parent else ""
    raise InputError(f"There is no file {location}. {hint if hint.endswith('?') else 'Check the path.'}")
