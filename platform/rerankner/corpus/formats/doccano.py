"""doccano's export: `{"text", "label": [[start, end, label]]}`, or `entities` as objects in relation projects.

Other tools write the same under other keys.
"""

from collections.abc import Iterator
from typing import Any

from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.links import CARRIED, KINDS, Link, restored
from rerankner.corpus.formats.spans import annotated
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import Record, field, first_keys, record_id, records, text_of
from rerankner.corpus.reading.source import NOT_MODELLED, Source, Where

_TEXT_KEYS = ("text", "data", "sentence", "content")
_MENTION_KEYS = ("entities", "label", "labels", "ents", "spans", "annotations", "annotation")


def recognises(source: Source) -> bool:
    keys = first_keys(source)
    return bool(keys & {*_TEXT_KEYS}) and not keys & {"mentions", "annotation_id"} and bool(keys & {*_MENTION_KEYS})


def _text(source: Source, where: Where, record: Record, options: ReadOptions) -> tuple[Where, Document, list[Any]]:
    text_key = next((key for key in _TEXT_KEYS if key in record), "text")
    key = next((key for key in _MENTION_KEYS if isinstance(record.get(key), list)), "label")
    extra = {name: value for name, value in record.items() if name not in (text_key, key, "id", "tokens", "sentences")}
    document = Document(text=text_of(source, where, record, text_key), id=record_id(record, "id"), extra=extra)
    return where, document, field(source, where, record, key, list) if options.annotated else []


def _links(source: Source, where: Where, relations: object) -> Iterator[Link]:
    for relation in relations if isinstance(relations, list) else ():
        match relation:
            case {"type": str(kind), "from_id": one, "to_id": other} if kind in KINDS:
                yield Link(kind, str(one), str(other))
            case _:
                source.note(where, NOT_MODELLED)


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    texts = [_text(source, where, record, options) for where, record in records(source)]
    if not options.offsets and any(CARRIED in document.extra for _, document, _ in texts):
        options = options.model_copy(update={"offsets": "utf-16"})  # as we wrote them
    for (where, _, entries), document in zip(texts, annotated(source, texts, options), strict=True):
        ids = [str(entry.get("id")) if isinstance(entry, dict) else None for entry in entries]
        yield restored(
            source, where, document, document.extra, ids, [*_links(source, where, document.extra.get("relations"))]
        )


DOCCANO = Format("doccano", recognises, read, copies="each member")
