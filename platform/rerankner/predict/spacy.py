"""`nlp.add_pipe("rerankner")`. Every spaCy pipeline imports this file, so it loads nothing until the pipe is made."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import tee
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans

import rerankner

_DEFAULTS = {"workspace": None, "runtime": None, "threshold": None, "recall": None, "spans_key": "sc"}
# Each extension of a span, and the list in its group's `attrs` that holds it.
_EXTENSIONS = {"confidence": "scores", "fragments": "fragments", "cluster": "clusters"}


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
            yield self._fill(doc, found.mentions or ())

    def _fill(self, doc: Doc, mentions: "tuple[rerankner.Mention, ...]") -> Doc:
        """A span runs from its mention's first token to its last. Entities that the doc has already are kept."""
        spans: list[Any] = [
            doc.char_span(m.spans[0][0], m.spans[-1][1], m.label, alignment_mode="expand", span_id=f"{self._key}:{n}")
            for n, m in enumerate(mentions)
        ]
        doc.spans[self._key] = spans
        doc.spans[self._key].attrs.update(
            scores=[m.confidence for m in mentions],
            fragments=[[*map(list, m.spans)] for m in mentions],
            clusters=[m.cluster for m in mentions],
        )
        whole = (span for span, mention in zip(spans, mentions, strict=True) if len(mention.spans) == 1)
        doc.ents = (*doc.ents, *filter_spans(span for span in whole if not any(token.ent_type for token in span)))
        return doc


def _from_group(name: str, span: Span) -> Any:
    """By the span's id, since spaCy would store one value for all the spans that have the same ends."""
    key, _, number = span.id_.rpartition(":")
    values = span.doc.spans[key].attrs.get(name) if key in span.doc.spans and number.isdecimal() else None
    return values[int(number)] if values else None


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
    for extension, kept_as in _EXTENSIONS.items():
        if not Span.has_extension(extension):
            Span.set_extension(extension, getter=partial(_from_group, kept_as))
    return Pipe(
        rerankner.load(model, workspace=workspace, runtime=runtime), spans_key, threshold=threshold, recall=recall
    )


Language.factory("rerankner", default_config=_DEFAULTS, assigns=["doc.spans", "doc.ents"], func=make_pipe)
