"""A table with a mention a row: its start, end and label, and either its whole text or the name of that text's file."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from rerankner.corpus.document import Document, Span
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.tags import are_tags
from rerankner.corpus.formats.word_columns import values_by_column
from rerankner.corpus.reading.mapping.paths import Paths
from rerankner.corpus.reading.mapping.reader import read_mapped, stated_spans
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import first_record, holds_records, records
from rerankner.corpus.reading.source import Source, Where
from rerankner.corpus.reading.tables import Heading, corpus_records, find_heading, first_rows

_OF = "(span|char|character|entity|ent|mention|offset|off|pos|position|idx|index)*"
_START = re.compile(f"{_OF}(start|begin){_OF}|off0")
_END = re.compile(f"{_OF}(end|stop){_OF}|off1")
_LABELS = (re.compile("(entity|ent|ner|span|mention)?(labels?|type|tag|category|class)"), re.compile("entity|ner"))
_TEXT = re.compile("(full|raw|doc|document|note)?(text|sentence|content|document|context|abstract|paragraph)")
_QUOTATION = re.compile("text|(span|mention|entity|surface|term|word|token|phrase|quote|extraction)(text|form|name)?")
_NAMES = (re.compile("file(name|id)?"), re.compile("(doc|document|note|text|article|sent|sentence)(id|name)?|pmid"))
_ANNOTATOR = re.compile("(annotator|user|rater|coder)(id|name)?")


def _heading(source: Source) -> Heading | None:
    """Records of JSON or Parquet are a table too, and their keys its headings."""

    def fits(each: Heading) -> object:
        return each.columns(_START) and each.columns(_END) and _named(each, *_LABELS)

    if not holds_records(source):
        return find_heading(source, fits)
    first = first_record(source)
    is_flat = not any(isinstance(value, list) for value in first.values())
    return heading if is_flat and fits(heading := Heading.of([*first])) else None


def _rows(source: Source, heading: Heading) -> Iterator[tuple[Where, dict[str, str]]]:
    if heading.delimiter:
        yield from corpus_records(source, heading)
        return
    for where, record in records(source):
        row = {name: "" if record.get(name) is None else str(record[name]) for name in heading.names}
        source.string(where, "".join(row.values()), "the record")
        yield where, row


def _named(heading: Heading, *patterns: re.Pattern[str]) -> list[str]:
    return [heading.names[column] for pattern in patterns for column in heading.columns(pattern)]


def recognises(source: Source) -> bool:
    """A table with a word a row may give each one's offsets too, and shows itself by its tags."""
    if (heading := _heading(source)) is None:
        return False
    rows = first_rows(source, heading) if heading.delimiter else []
    return not any(values["O"] and are_tags(values) for values in values_by_column(rows))


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    if (heading := _heading(source)) is None:
        raise source.error(1, "expected a row of headings that include start, end and label.")
    start, end, label = (_named(heading, *patterns)[0] for patterns in ([_START], [_END], _LABELS))
    rows = list(_rows(source, heading))
    spans = [(row, span) for _, row in rows for span in stated_spans(row[start], row[end])]
    whole, quotation = _text_columns(heading, spans, label)
    source.notes.detect(f"texts in the column {whole!r}" if whole else "texts in files of their own")
    name = next((column for column in _named(heading, *_NAMES) if column not in (whole, quotation)), None)
    annotator = next(iter(_named(heading, _ANNOTATOR)), None)
    columns = {"id": name, "text": whole, "start": start, "end": end, "label": label}
    columns |= {"quote": quotation, "annotator": annotator}
    if {"file", "line", "beginoffset"} <= {*heading.plain_names}:  # Amazon Comprehend's, with a document a line
        columns["line"] = heading.names[heading.plain_names.index("line")]
    paths = Paths.model_validate({key: json.dumps(column) for key, column in columns.items() if column})
    return read_mapped(paths, source, options, rows)


def _text_columns(
    heading: Heading, rows: Sequence[tuple[Mapping[str, str], Span]], label: str
) -> tuple[str | None, str | None]:
    """Of the whole texts, and of the mentions' own. Either may be headed `text`, so their lengths tell."""

    def is_quotation(column: str) -> bool:
        return 2 * sum(abs(len(row[column]) - (end - start)) <= 1 for row, (start, end) in rows) > len(rows)

    def is_whole(column: str) -> bool:
        fits = [len(row[column]) >= end for row, (_, end) in rows if row[column]]
        return 2 * sum(fits) > len(fits) and not is_quotation(column)

    def is_part(column: str) -> bool:
        return 2 * sum(row[column] in row.get(whole or "", "") for row, _ in rows if row[column]) > len(rows)

    whole = next(filter(is_whole, _named(heading, _TEXT)), None)
    others = (column for column in _named(heading, _QUOTATION) if column not in (label, whole))
    return whole, next((column for column in others if is_quotation(column) or is_part(column)), None)


SPAN_ROWS = Format("span-rows", recognises, read, text_suffixes=(".txt",))
