"""Documents and terms, from whatever a caller in Python has: a file, strings, dicts, or pandas' objects."""

import copy
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from rerankner._errors import InputError
from rerankner.backends.locations import Input, on_disk
from rerankner.corpus.document import Document
from rerankner.corpus.formats.jsonl import to_document, to_json, to_record
from rerankner.corpus.reading.inputs import with_id_from
from rerankner.corpus.reading.options import ReadOptions, ReadSettings
from rerankner.corpus.reading.read import read_lines
from rerankner.corpus.reading.source import Notes, Source, text_problem
from rerankner.corpus.terms import COLUMNS, Terms

Texts = Iterable[str | Document | Mapping[str, Any]] | os.PathLike[str]
Annotated = Iterable[Document | Mapping[str, Any]]
GivenTerms = str | os.PathLike[str] | Iterable[Mapping[str, Any]]

_log = logging.getLogger(__name__)


def as_documents(
    texts: Texts, text_field: str = "text", id_field: str | None = None, *, annotated: bool = False
) -> Iterator[Document]:
    """To be predicted on. If `annotated`, each has to have mentions."""
    if isinstance(texts, os.PathLike):
        return Input(os.fspath(texts), text_field=text_field, id_field=id_field, keeps_mentions=annotated).read()
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise InputError(
            "predict takes a list of texts, a Series, a DataFrame, or the Path of a file. For one text, write "
            "model.predict([text])[0]."
        )
    options = ReadOptions(annotated=annotated, text_field=text_field)
    entries = enumerate(_entries(texts, text_field, takes_ids=id_field is None))
    documents = (_document(entry, index, options) for index, entry in entries)
    return (with_id_from(id_field, each) for each in documents) if id_field else documents


def as_corpus(documents: Annotated, settings: ReadSettings, notes: Notes) -> list[Document]:
    """They are checked, and the settings applied, as if they had been read from a file."""
    if isinstance(documents, Document | Mapping) or not isinstance(documents, Iterable):
        raise InputError("Expected a list of annotated documents, or a file's name.")
    records = (to_record(each) if isinstance(each, Document) else each for each in _entries(documents))
    return read_lines("The list of documents", map(to_json, records), settings, notes)


def as_terms(given: GivenTerms | None) -> Terms | None:
    if given is None:
        return None
    notes = Notes()
    if isinstance(given, str | os.PathLike):
        with on_disk(Input(os.fspath(given))) as local:
            try:
                terms = Terms.read(str(local.location), notes)
            except InputError as error:
                raise InputError(local.as_named(str(error))) from None
        notes.reword(local.as_named)
    else:
        records = [*_entries(given, takes_ids=False)]
        if not all(isinstance(each, Mapping) for each in records):
            raise InputError(
                'terms should be a file, a DataFrame, or dicts such as {"text": "flu", "label": "Disease"}.'
            )
        numbered = ((f"index {index}", record) for index, record in enumerate(records))
        terms = Terms.of_rows(COLUMNS.of_records(Source("The list of terms", b"", notes), numbered))
    for warning in notes.warnings():
        _log.warning("%s", warning)
    return terms


def _entries(given: Any, text_field: str = "text", *, takes_ids: bool = True) -> Iterable[Any]:
    """pandas' rows become dicts of plain values. The index gives their ids, unless they have their own."""
    if not hasattr(given, "iloc"):
        if hasattr(given, "columns"):  # which would give its columns, and not its rows
            raise InputError("Of a data frame that is not pandas', give the column of texts, or its rows as dicts.")
        return given  # type: ignore[no-any-return]
    frame = given if hasattr(given, "columns") else given.to_frame(text_field)
    if frame.columns.has_duplicates:
        raise InputError(f"Two columns are called {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
    names = [*map(str, frame.columns)]

    def entry(index: object, *cells: Any) -> Any:
        if frame is not given and isinstance(cells[0], Document | Mapping):
            return cells[0]
        row = dict(zip(names, map(_plain, cells), strict=True))
        return {"id": index if isinstance(index, Integral) else str(index), **row} if takes_ids else row

    return (entry(*row) for row in frame.astype(object).where(frame.notna(), None).itertuples(name=None))


def _document(text: str | Document | Mapping[str, Any], index: int, options: ReadOptions) -> Document:
    if isinstance(text, Mapping):
        record = copy.deepcopy(dict(text)) | {"id": _id(text.get("id"))}
        return to_document(Source("The input", b""), f"index {index}", record, options)
    document = replace(text, id=_id(text.id)) if isinstance(text, Document) else Document(text=text)
    if problem := text_problem(document.text):
        raise InputError(f"The text at index {index} {problem}.")
    return document


def _id(value: object) -> Any:
    """One gap makes pandas turn a column's whole numbers into floats."""
    plain = _plain(value)
    if isinstance(plain, float) and (plain.is_integer() or plain != plain):
        return int(plain) if plain.is_integer() else None
    return plain


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return [*map(_plain, value)] if isinstance(value, list) else value
