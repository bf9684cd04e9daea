"""`nlp.add_pipe("rerankner")`. Every spaCy pipeline imports this file, so it loads nothing until the pipe is made."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import tee
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans

import rerankner
from rerankner.corpus.document import Document, Mention

_DEFAULTS = {"workspace": None, "runtime": None, "threshold": None, "recall": None, "spans_key": "sc"}
# Each extension of a span, and the list in its group's `attrs` that holds it.
_FACTS = ("concepts", "concept_names", "concept_confidence", "attributes", "attribute_confidences")
_EXTENSIONS = {"confidence": "scores", "fragments": "fragments", "cluster": "clusters"} | {key: key for key in _FACTS}
_RELATIONS = "rerankner_relations"


class Pipe:
    def __init__(self, model: "rerankner.Model", spans_key: str, **options: Any) -> None:
        self._model, self._key, self._options = model, spans_key, options
        model.stream([], **options)  # a wrong option shows now

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int | None = None) -> Iterator[Doc]:
        docs, again = tee(docs)
        predicted = self._model.stream((doc.text for doc in again), **self._options)
        for doc, found in zip(docs, predicted, strict=True):
            yield fill(doc, found, self._key)


def fill(doc: Doc, found: Document, key: str) -> Doc:
    """Entities that the doc has already are kept. All else is in the span group, which spaCy stores with the doc."""
    from rerankner.corpus.formats.jsonl import to_record

    mentions, record = found.mentions or (), to_record(found)
    spans = [_span(doc, mention, f"{key}:{number}") for number, mention in enumerate(mentions)]
    doc.spans[key] = spans
    doc.spans[key].attrs.update(
        scores=[m.confidence for m in mentions],
        fragments=[[*map(list, m.spans)] for m in mentions],
        clusters=[m.cluster for m in mentions],
    )
    for fact in _FACTS:
        if any(fact in each for each in record["mentions"]):
            doc.spans[key].attrs[fact] = [each.get(fact) for each in record["mentions"]]
    if found.relations:
        doc.spans[key].attrs[_RELATIONS] = record["relations"]
    whole = (span for span, mention in zip(spans, mentions, strict=True) if len(mention.spans) == 1)
    doc.ents = (*doc.ents, *filter_spans(span for span in whole if not any(token.ent_type for token in span)))
    return doc


def _span(doc: Doc, mention: Mention, id: str) -> Any:
    """From its first token to its last. NIL is what spaCy's own linker says when no concept fits."""
    kb_id = "" if mention.concepts is None else "|".join(mention.concepts) or "NIL"
    start, end = mention.spans[0][0], mention.spans[-1][1]
    return doc.char_span(start, end, mention.label, kb_id=kb_id, alignment_mode="expand", span_id=id)


def _from_group(name: str, span: Span) -> Any:
    """By the span's id, since spaCy would store one value for all the spans that have the same ends."""
    key, _, number = span.id_.rpartition(":")
    values = span.doc.spans[key].attrs.get(name) if key in span.doc.spans and number.isdecimal() else None
    return values[int(number)] if values else None


def _relations(doc: Doc) -> list[dict[str, Any]]:
    """As in the document format, but a head and a tail are spans. One whose span was taken out is left out."""
    found = []
    for key, group in doc.spans.items():
        spans = {span.id_: span for span in group}
        for relation in group.attrs.get(_RELATIONS, ()):
            ends = {end: spans.get(f"{key}:{relation[end]}") for end in ("head", "tail") if end in relation}
            if all(span is not None for span in ends.values()):
                found.append(relation | ends)
    return found


def set_extensions() -> None:
    for extension, kept_as in _EXTENSIONS.items():
        if not Span.has_extension(extension):
            Span.set_extension(extension, getter=partial(_from_group, kept_as))
    if not Doc.has_extension("relations"):
        Doc.set_extension("relations", getter=_relations)


def make_pipe(
    nlp: Language,
    name: str,
    model: str,
    workspace: str | None,
    runtime: Any,
    threshold: float | None,
    recall: float | None,
    spans_key: str,
) -> Pipe:
    set_extensions()
    return Pipe(
        rerankner.load(model, workspace=workspace, runtime=runtime), spans_key, threshold=threshold, recall=recall
    )


Language.factory("rerankner", default_config=_DEFAULTS, assigns=["doc.spans", "doc.ents"], func=make_pipe)
