"""Documents as a table for people, with a row for each mention or relation."""

import logging
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import Literal

from rerankner.corpus.concept_ids import ConceptIds
from rerankner.corpus.document import OURS, Document, Mention, Span
from rerankner.corpus.facts import concepts_in, triples
from rerankner.corpus.reading.records import Record
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.predict.bulk.tables import Table, as_cell, spooled

Rows = Literal["mentions", "relations"]

_CONTEXT = 500  # characters of a sentence on each side of a mention, or a text with no stops would be in every row
_OF_A_MENTION = ("label", "text", "start", "end", "spans")
_OF_A_CONCEPT = ("concept", "concept_name")
_ENDS = ("head_", "tail_")
_OWN: dict[Rows | None, Sequence[str]] = {
    None: (*_OF_A_MENTION, "confidence", "cluster"),
    "mentions": (*_OF_A_MENTION, "confidence", "cluster", *_OF_A_CONCEPT, "sentence"),
    "relations": ("label", "confidence", *(e + c for e in _ENDS for c in (*_OF_A_MENTION, *_OF_A_CONCEPT)), "sentence"),
}
# Before a user's own name, in a spooled record. They also set a heading apart from one that is taken.
_ATTRIBUTE, _KEY = "attribute_", "document_"

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Layout:
    rows: Rows | None  # None for mentions without their sentences
    segmenter: Segmenter = field(default_factory=Segmenter)
    names: Mapping[str, str] = field(default_factory=dict)  # of concepts, by their ids
    text_field: str = "text"

    @contextmanager
    def table(self, documents: Iterable[Document]) -> Iterator[Table]:
        """A document's other keys are repeated on each of its rows."""
        with spooled(self._records(documents)) as (types, records):
            own = ["document", "id", *_OWN[self.rows]]
            own += _OF_A_CONCEPT if self.rows is None and types.get("concept") else ()
            headings = dict(zip(own, own, strict=True))
            for prefix in (_ATTRIBUTE, _KEY):
                names = {key.removeprefix(prefix): key for key in types if key.startswith(prefix)}
                for name, key in names.items():
                    heading = name
                    while heading in headings or (heading != name and heading in names):
                        heading = prefix + heading
                    headings[heading] = key
            rows = ([row.get(key) for key in headings.values()] for row in _joined(records))
            yield Table({heading: types.get(key, set()) for heading, key in headings.items()}, rows)

    def _records(self, documents: Iterable[Document]) -> Iterator[Record]:
        """One for each document, and then one for each of its rows."""
        has_relations = False
        for number, document in enumerate(documents, start=1):
            others = {
                f"{_KEY}{key}": value
                for key, value in document.extra.items()
                if key != OURS and str(key).casefold() != self.text_field.casefold()
            }
            yield {"document": number, "id": document.id, **others}
            sentences = _Sentences(document, self.segmenter)
            has_relations |= document.relations is not None
            yield from (self._relations if self.rows == "relations" else self._mentions)(document, sentences)
        if self.rows == "relations" and not has_relations:
            _log.warning("The table is empty, since the documents come with no relations.")

    def _mentions(self, document: Document, sentences: "_Sentences") -> Iterator[Record]:
        for mention in document.mentions or ():
            row = self._mention(mention) | {"confidence": mention.confidence, "cluster": mention.cluster}
            yield row | {"sentence": sentences.around(mention.spans)} if self.rows else row

    def _relations(self, document: Document, sentences: "_Sentences") -> Iterator[Record]:
        """A concept is shown by its first mention's text, and two concepts by the first sentence that has both."""
        ids, mentions = ConceptIds(), defaultdict[str, dict[int, Mention]](dict)
        for mention, id in concepts_in(document) if document.relations else ():
            mentions[ids.intern(id)].setdefault(sentences.number(mention), mention)
        for each in triples(document):
            row: Record = {"label": each.label, "confidence": each.confidence}
            if isinstance(each.head, Mention) and isinstance(each.tail, Mention):
                row |= self._mention(each.head, "head_") | self._mention(each.tail, "tail_")
                yield row | {"sentence": sentences.around([*each.head.spans, *each.tail.spans])}
                continue
            heads, tails = found = [mentions[ids.intern(str(id))] for id in (each.head, each.tail)]
            for end, id, own in zip(_ENDS, (str(each.head), str(each.tail)), found, strict=True):
                row |= {f"{end}label": own[min(own)].label, f"{end}text": own[min(own)].text} if own else {}
                row |= self._concepts([id], end)
            if both := heads.keys() & tails.keys():
                row["sentence"] = sentences.around([*heads[min(both)].spans, *tails[min(both)].spans])
            yield row

    def _mention(self, mention: Mention, end: str = "") -> Record:
        cells = (mention.label, mention.text, mention.spans[0][0], mention.spans[-1][1], as_cell(mention.spans))
        row: Record = {end + column: cell for column, cell in zip(_OF_A_MENTION, cells, strict=True)}
        row |= {f"{_ATTRIBUTE}{end}{name}": value for name, value in (mention.attributes or {}).items()}
        return row | self._concepts(mention.concepts or (), end)

    def _concepts(self, ids: Sequence[str], end: str) -> Record:
        names = [self.names.get(id, "") for id in ids]
        return {f"{end}concept": "|".join(ids) or None, f"{end}concept_name": "|".join(names) if any(names) else None}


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
    def _bounds(self) -> Sequence[Span]:
        sentences = map(list, self._segmenter.sentences(self._document))
        return self._document.sentences or [(words[0][0], words[-1][1]) for words in sentences]

    def number(self, mention: Mention) -> int:
        return bisect_right(self._bounds, mention.spans[0][0], key=itemgetter(1))

    def around(self, spans: Iterable[Span]) -> str:
        """The sentences that these are in, with an ellipsis wherever something is left out."""
        text, parts, done = self._document.text, list[str](), 0
        for start, end in sorted(spans):
            first = bisect_right(self._bounds, start, key=itemgetter(1))
            touched = self._bounds[first : bisect_left(self._bounds, end, key=itemgetter(0))] or [(start, end)]
            opening, closing = min(start, touched[0][0]), max(end, touched[-1][1])
            start, end = max(opening, start - _CONTEXT), min(closing, end + _CONTEXT)
            if not parts:
                parts, done = ["… " * (start > opening)], start
            elif start - done > _CONTEXT or text[done:start].strip():
                parts, done = [*parts, " … "], start
            parts.append(text[done:end])
            done = max(done, end)
        return "".join(parts) + " …" * (done < closing)
