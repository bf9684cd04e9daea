"""Prodigy's `db-out`: `{"text", "spans", "answer"}`. Only the accepted answers are gold."""

from collections.abc import Iterator
from typing import Any

from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.review import is_thrown_out, keeps_unfinished, note_thrown_out, skip_unannotated
from rerankner.corpus.formats.spans import annotated
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import field, first_record, record_id, records, text_of
from rerankner.corpus.reading.source import NOT_MODELLED, Source, Where

_ANSWERS = ("accept", "reject", "ignore")
_BINARY = "has a yes-or-no answer, and may hold other mentions that nobody marked"


def recognises(source: Source) -> bool:
    first = first_record(source) or {}
    return "text" in first and "mentions" not in first and (first.get("answer") in _ANSWERS or "_task_hash" in first)


def _texts(source: Source, options: ReadOptions) -> Iterator[tuple[Where, Document, list[Any]]]:
    for where, record in records(source):
        if "answer" not in record:
            skip_unannotated(source, where, options)
        elif record["answer"] != "accept":
            note_thrown_out(source, where)
        elif (
            record.get("_view_id") != "ner"
            or not options.annotated
            or keeps_unfinished(source, where, options, _BINARY)
        ):
            if isinstance(relations := record.get("relations"), list):
                source.note(where, NOT_MODELLED, len(relations))
            spans = field(source, where, record, "spans", list) if "spans" in record else []
            extra = record["meta"] if isinstance(record.get("meta"), dict) else {}
            document = Document(
                text=text_of(source, where, record, "text"),
                id=record_id(record, "_input_hash"),
                extra={key: value for key, value in extra.items() if key not in ("id", "text", "tokens", "sentences")},
            )
            yield where, document, [span for span in spans if not is_thrown_out(source, where, span)]


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    return annotated(source, _texts(source, options), options)


PRODIGY = Format("prodigy", recognises, read, copies="each answer")
