"""Dataturks: `{"content", "annotation": [{"label": [...], "points": [{"start", "end"}]}]}`, with inclusive ends."""

from collections.abc import Iterator

from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.review import note_thrown_out, skip_unannotated
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import field, first_keys, records, text_of
from rerankner.corpus.reading.source import Source, Where
from rerankner.corpus.text.offsets import Annotation, place_mentions


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    for where, record in records(source):
        text = text_of(source, where, record, "content")
        match record.get("metadata") if options.annotated else None:
            case {"status": "skipped" | "deleted"} | {"evaluation": "INCORRECT"}:
                note_thrown_out(source, where)
                continue
        if options.annotated and record.get("annotation") is None:
            skip_unannotated(source, where, options)
            continue
        entries = field(source, where, record, "annotation", list) if options.annotated else []
        annotations = [each for entry in entries for each in _annotations(source, where, text, entry)]
        yield Document(text=text, mentions=place_mentions(source, text, annotations, options))


def _annotations(source: Source, where: Where, text: str, entry: object) -> Iterator[Annotation]:
    points = field(source, where, entry, "points", list)
    assert isinstance(entry, dict)
    labels = [entry["label"]] if isinstance(entry.get("label"), str) else field(source, where, entry, "label", list)
    source.note(where, "Regions with no label, skipped", not labels)
    for point in points:
        start, end = (field(source, where, point, key, int) for key in ("start", "end"))
        quoted = point["text"] if isinstance(point.get("text"), str) else None
        is_exclusive = text[start:end] == quoted  # as some converters to this format write it
        yield from (Annotation(where, label, [(start, end + (not is_exclusive))], quoted) for label in labels)


DATATURKS = Format("dataturks", lambda source: {"content", "annotation"} <= first_keys(source), read)
