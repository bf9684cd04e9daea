"""A table with a mention a row: its start, end and label, and either its whole text or the name of that text's file."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from rerankner.corpus.document import Document, Span
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.review import is_thrown_out, merged
from rerankner.corpus.formats.tags import are_tags
from rerankner.corpus.formats.word_columns import values_by_column
from rerankner.corpus.reading.annotations import Annotation, place_mentions, quotations_fit, with_crlf_counted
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
    spans = {
        line: source.span(line, _offset(row[start]), _offset(row[end]))
        for line, row in rows
        if (row[start] + row[end] + row[label]).strip()  # or else its text has no mentions
    }

    whole, quotation = _text_columns(heading, [(row, spans[line]) for line, row in rows if line in spans], label)
    name = next((column for column in _named(heading, *_NAMES) if column not in (whole, quotation)), None)
    annotator = next(iter(_named(heading, _ANNOTATOR)), "")
    source.notes.detect(f"texts in the column {whole!r}" if whole else "texts in files of their own")

    # By the text's name and content, and then by who annotated it.
    found: dict[tuple[str, str], dict[str | None, list[Annotation]]] = defaultdict(lambda: defaultdict(list))
    key = ("", "")
    for line, row in rows:
        given = (row[name].strip() if name else "", row[whole] if whole else "")
        key = given if given[1] or given[0] not in ("", key[0]) else key  # they may be filled in only once
        annotations = found[key][row.get(annotator)]
        if line in spans and not is_thrown_out(source, line, row):
            quoted = quotation and row[quotation].strip()
            annotations.append(Annotation(line, row[label].strip(), [spans[line]], quoted))

    answers = [
        (number, id, text if whole else _text_beside(source, id), annotations)
        for number, ((id, text), by_annotator) in enumerate((found or {key: {None: []}}).items())
        for annotations in by_annotator.values()
    ]
    counted = with_crlf_counted(source, [answer[2:] for answer in answers], options)
    copies = defaultdict(list)
    for (number, id, text, _), moved in zip(answers, counted, strict=True):
        mentions = place_mentions(source, text, _with_exclusive_ends(text, moved), options)
        copies[number].append(Document(text=text, id=id or (None if whole else source.stem), mentions=mentions))
    return (merged(each, options, source.notes, source.name) for each in copies.values())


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


def _offset(cell: str) -> str:
    return cell.strip().removesuffix(".0")  # pandas adds that to a column with gaps


def _text_beside(source: Source, name: str) -> str:
    return source.companion(f"{PurePosixPath(name).name.removesuffix('.txt') or source.stem}.txt").text


def _with_exclusive_ends(text: str, annotations: Sequence[Annotation]) -> Sequence[Annotation]:
    longer = [each._replace(spans=[(start, end + 1) for start, end in each.spans]) for each in annotations]
    is_inclusive = all(each.quoted for each in annotations) and quotations_fit(text, longer)
    return longer if is_inclusive else annotations


SPAN_ROWS = Format("span-rows", recognises, read, text_suffixes=(".txt",))
