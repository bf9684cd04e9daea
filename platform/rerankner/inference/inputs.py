"""The documents in what a user gives to `predict`."""

import sys
from pathlib import Path

from rerankner._errors import InputError
from rerankner.corpus.document import Document
from rerankner.corpus.options import ReadOptions
from rerankner.corpus.reading import read_source
from rerankner.corpus.source import Notes, decode, open_source


def read_input(path: Path | None, notes: Notes, *, lines: bool, text_field: str, format: str | None) -> list[Document]:
    """Plain text from a .txt file or with `lines`, JSON Lines from standard input, and otherwise any corpus."""
    if path is None and sys.stdin.isatty():
        raise InputError("There is nothing to read. Name a file, or pipe JSON Lines in.")
    source = decode("standard input", sys.stdin.buffer.read(), notes) if path is None else open_source(path, notes)
    if lines:
        return [Document(text=line, id=number) for number, line in source.lines()]
    if path is None:
        format = format or "documents"
    elif format is None and path.suffix.lower() == ".txt":
        return [Document(text=source.text, id=path.stem)]
    return list(read_source(source, ReadOptions(format=format, annotated=False, text_field=text_field)))
