"""Documents as tables for people, with a row for each mention or relation."""

import logging
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import Literal

from rerankner.corpus.concept_mentions import ConceptMentions
from rerankner.corpus.document import OURS, Document, Mention, Span
from rerankner.corpus.facts import triples
from rerankner.corpus.reading.records import Record
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.predict.bulk.tables import Spool, Table, as_cell, spool

Rows = Literal["mentions", "relations"]

_CONTEXT = 500  # characters of a sentence on each side of a mention, or a text with no stops would be in every row
_OFFSETS = ("start", "end", "spans")
_OF_A_MENTION = ("label", "text", *_OFFSETS)
_OF_A_CONCEPT = ("concept", "concept_name", "concept_confidence")
_ENDS = ("head_", "tail_")
_OWN: dict[Rows | None, Sequence[str]] = {
    None: (*_OF_A_MENTION, "confidence", "cluster"),
    "mentions": (*_OF_A_MENTION, "confidence", "cluster", *_OF_A_CONCEPT, "sentence"),
    "relations": (  # what a person reads comes first
        *("head_text", "label", "tail_text", "confidence"),
        *(end + column for end in _ENDS for column in ("concept", "concept_name")),
        "sentence",
        *(end + column for end in _ENDS for column in ("label", "concept_confidence", *_OFFSETS)),
    ),
}
# Before a user's own name, in a spooled record. The first two also set a heading apart from one that is taken.
_ATTRIBUTE, _KEY, _CONFIDENCE = "attribute_", "document_", "confidence_"

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Layout:
    rows: Rows | None  # None if the output's name is to choose
    segmenter: Segmenter = field(default_factory=Segmenter)
    text_field: str = "text"

    @contextmanager
    def table(self, documents: Iterable[Document]) -> Iterator[Table]:
        """Unless rows were asked for, it has the mentions without their sentences."""
        with self._tables(documents, [self.rows]) as ([table], relations):
            if self.rows == "relations" and relations is None:
                _log.warning("The table is empty, since the documents come with no relations.")
            if self.rows is None and relations:
                advice = "Add --rows relations for a table of those, or write .xlsx, which has both."
                _log.warning("Relations, which a table of mentions leaves out: %d. %s", relations, advice)
            yield table

    @contextmanager
    def sheets(self, documents: Iterable[Document]) -> Iterator[dict[str, Table]]:
        """Unless rows were asked for, the mentions, and the relations if anything looked for those."""
        if self.rows:
            with self.table(documents) as table:
                yield {self.rows: table}
            return
        with self._tables(documents, ["mentions", "relations"]) as ([first, second], relations):
            yield {"mentions": first} | ({} if relations is None else {"relations": second})

    @contextmanager
    def _tables(
        self, documents: Iterable[Document], kinds: Sequence[Rows | None]
    ) -> Iterator[tuple[list[Table], int | None]]:
        """From one pass over the documents, with the number of their relations if any of them says."""
        with ExitStack() as stack:
            spools, relations = {rows: stack.enter_context(spool()) for rows in kinds}, None
            for number, document in enumerate(documents, start=1):
                sentences = _Sentences(document, self.segmenter)
                if document.relations is not None:
                    relations = (relations or 0) + len(document.relations)
                for rows, records in spools.items():
                    records.add(self._document(number, document))
                    for row in _rows(document, rows, sentences):
                        records.add(row)
            yield [_table(rows, records) for rows, records in spools.items()], relations

    def _document(self, number: int, document: Document) -> Record:
        others = {
            f"{_KEY}{key}": value
            for key, value in document.extra.items()
            if key != OURS and str(key).casefold() != self.text_field.casefold()
        }
        return {"document": number, "id": document.id, **others}


def _table(rows: Rows | None, records: Spool) -> Table:
    """A document's other keys are repeated on each of its rows."""
    own = ["document", "id", *_OWN[rows]]
    own += _OF_A_CONCEPT if rows is None and records.types.get("concept") else ()
    headings = dict(zip(own, own, strict=True))
    for prefix in (_ATTRIBUTE, _KEY):
        columns = [*_columns(prefix, records.types)]
        names = {name for name, _ in columns}
        for name, key in columns:
            heading = name
            while heading in headings or (heading != name and heading in names):
                heading = prefix + heading
            headings[heading] = key
    cells = ([row.get(key) for key in headings.values()] for row in _joined(records))
    return Table({heading: records.types.get(key, set()) for heading, key in headings.items()}, cells)


def _columns(prefix: str, keys: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each name with its key. An attribute's confidence is next to it."""
    for key in (key for key in keys if key.startswith(prefix)):
        yield (name := key.removeprefix(prefix)), key
        if _CONFIDENCE + key in keys:
            yield f"{name}_confidence", _CONFIDENCE + key


def _rows(document: Document, rows: Rows | None, sentences: "_Sentences") -> Iterator[Record]:
    if rows == "relations":
        yield from _relations(document, sentences) if document.relations else ()
        return
    for mention in document.mentions or ():
        row = _mention(mention) | {"confidence": mention.confidence, "cluster": mention.cluster}
        yield row | {"sentence": sentences.around([mention])} if rows else row


def _relations(document: Document, sentences: "_Sentences") -> Iterator[Record]:
    concepts = ConceptMentions(document)
    for each in triples(document):
        row: Record = {"label": each.label, "confidence": each.confidence}
        if isinstance(each.head, Mention) and isinstance(each.tail, Mention):
            row |= _mention(each.head, "head_") | _mention(each.tail, "tail_")
            shown: Sequence[Mention] = (each.head, each.tail)
        else:
            head, tail = str(each.head), str(each.tail)
            row |= _concept(head, concepts, "head_") | _concept(tail, concepts, "tail_")
            shown = concepts.nearest(head, tail, sentences.bounds)
        yield row | {"sentence": sentences.around(shown) if shown else None}


def _mention(mention: Mention, end: str = "") -> Record:
    names = mention.concept_names or ()
    cells = (
        *(mention.label, mention.text, mention.spans[0][0], mention.spans[-1][1], as_cell(mention.spans)),
        *("|".join(mention.concepts or ()) or None, "|".join(names) if any(names) else None),
        mention.concept_confidence,
    )
    row: Record = {end + column: cell for column, cell in zip(_OF_A_MENTION + _OF_A_CONCEPT, cells, strict=True)}
    for prefix, values in ((_ATTRIBUTE, mention.attributes), (_CONFIDENCE + _ATTRIBUTE, mention.attribute_confidences)):
        row |= {f"{prefix}{end}{name}": value for name, value in (values or {}).items()}
    return row


def _concept(id: str, concepts: ConceptMentions, end: str) -> Record:
    """With the words of its first mention, which is seldom an abbreviation, and the confidence of its surest."""
    row: Record = {"concept": id, "concept_name": concepts.name(id) or None}
    if mentions := concepts.of(id):
        confidences = (each.concept_confidence for each in mentions if each.concept_confidence is not None)
        row |= {"label": mentions[0].label, "text": mentions[0].text}
        row["concept_confidence"] = max(confidences, default=None)
    return {end + column: cell for column, cell in row.items()}


def _joined(records: Iterable[Record]) -> Iterator[Record]:
    document: Record = {}
    for record in records:
        if "document" in record:
            document = record
        else:
            yield document | record


class _Sentences:
    def __init__(self, document: Document, segmenter: Segmenter) -> None:
        self._document, self._segmenter = document, segmenter

    @cached_property
    def bounds(self) -> Sequence[Span]:
        sentences = map(list, self._segmenter.sentences(self._document))
        return self._document.sentences or [(words[0][0], words[-1][1]) for words in sentences]

    def around(self, mentions: Iterable[Mention]) -> str:
        """The sentences that these are in, with an ellipsis wherever something is left out."""
        text, parts, done = self._document.text, list[str](), 0
        for start, end in sorted(span for mention in mentions for span in mention.spans):
            first = bisect_right(self.bounds, start, key=itemgetter(1))
            touched = self.bounds[first : bisect_left(self.bounds, end, key=itemgetter(0))] or [(start, end)]
            opening, closing = min(start, touched[0][0]), max(end, touched[-1][1])
            start, end = max(opening, start - _CONTEXT), min(closing, end + _CONTEXT)
            if not parts:
                parts, done = ["… " * (start > opening)], start
            elif start - done > _CONTEXT or text[done:start].strip():
                parts, done = [*parts, " … "], start
            parts.append(text[done:end])
            done = max(done, end)
        return "".join(parts) + " …" * (done < closing)
