"""Texts with their mentions as `[start, end, label]`, or as objects, which most annotation tools come down to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from rerankner._errors import quote
from rerankner.corpus.document import Document
from rerankner.corpus.formats.review import UNKNOWN_WORDS, is_thrown_out, keeps_unfinished
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source, Where
from rerankner.corpus.text.offsets import Annotation, place_mentions, with_crlf_counted

STARTS = ("start_offset", "start", "start_char", "begin")
_ENDS = ("end_offset", "end", "end_char")
_LABELS = ("label", "type", "entity_type", "entity_group", "tag", "entity")
_QUOTATIONS = ("text", "mention", "surface", "phrase", "quote", "span_text", "entity_text", "entity_value")


def annotation_of(source: Source, where: Where, entry: object) -> Annotation:
    values = entry
    if isinstance(entry, dict):
        values = [next((entry[key] for key in keys if key in entry), None) for keys in (STARTS, _ENDS, _LABELS)]
    match values:
        case [int(start), int(end), str(label), *_] | [str(label), int(start), int(end), *_]:
            return Annotation(where, label, [(start, end)], quotation_in(entry) or _value(entry, end - start))
    raise source.error(where, f"expected a mention as [start, end, label], but found {quote(entry)}.")


def quotation_in(entry: object) -> str | None:
    if not isinstance(entry, dict):
        return None
    return next((entry[key] for key in _QUOTATIONS if isinstance(entry.get(key), str)), None)


def _value(entry: object, length: int) -> str | None:
    """It may be a normal form, as Rasa's is, or a word's pieces. One of the mention's own length is a quotation."""
    if not isinstance(entry, dict) or ("value" in entry and "entity" in entry):
        return None
    values = (entry.get(key) for key in ("value", "word"))
    return next((value for value in values if isinstance(value, str) and len(value) == length), None)


def annotated(
    source: Source, texts: Iterable[tuple[Where, Document, Sequence[Any]]], options: ReadOptions
) -> Iterator[Document]:
    """Takes each document without its mentions, and those as the file has them."""
    documents, found = [], []
    for where, document, entries in texts:
        documents.append(replace(document, _origin=source.place(where)))
        found.append((document.text, [annotation_of(source, where, entry) for entry in entries]))
    for document, annotations in zip(documents, with_crlf_counted(source, found, options), strict=True):
        yield replace(document, mentions=place_mentions(source, document.text, annotations, options))


def gold_entries(source: Source, where: Where, entries: Iterable[Any], options: ReadOptions) -> list[Any] | None:
    """Without the mentions that were thrown out. None if the text is left out, for spaCy's mark of an unknown span."""
    if not options.annotated:
        return []
    kept = [entry for entry in entries if not is_thrown_out(source, where, entry)]
    known = [entry for entry in kept if annotation_of(source, where, entry).label != "-"]
    return known if len(known) == len(kept) or keeps_unfinished(source, where, options, UNKNOWN_WORDS) else None
