"""The documents in what a user gives to `predict`."""

import sys
from pathlib import Path

from rerankner._errors import InputError
from rerankner.corpus.document import Document
from rerankner.corpus.files import open_location, read_file
from rerankner.corpus.options import ReadOptions
from rerankner.corpus.reading import read_files, read_source
from rerankner.corpus.source import Notes, Source


def read_input(
    location: str | None, notes: Notes, *, lines: bool, text_field: str, format: str | None
) -> list[Document]:
    """Plain text from a .txt file or with `lines`, JSON Lines from standard input, and otherwise any corpus."""
    options = ReadOptions(format=format, annotated=False, text_field=text_field)
    if location is None:
        if sys.stdin.isatty():
            raise InputError("There is nothing to read. Name a file, or pipe JSON Lines in.")
        source = Source("standard input", sys.stdin.buffer.read(), notes)
    elif lines or (format is None and location.lower().endswith(".txt") and Path(location).is_file()):
        source = Source(location, read_file(Path(location)), notes)
    else:
        return read_files(open_location(location, notes), options, notes).documents
    if lines:
        return [Document(text=line, id=number) for number, line in source.lines()]
    if location is not None:
        return [Document(text=source.text, id=Path(location).stem)]
    return list(read_source(source, options.model_copy(update={"format": format or "documents"})))
