"""doccano's export: `{"text", "label": [[start, end, label]]}`, or `entities` as objects in relation projects."""

from collections.abc import Iterator

from rerankner._errors import quote
from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import Format
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import field, first_keys, record_id, records
from rerankner.corpus.reading.source import NOT_MODELLED, Source, Where, text_problem
from rerankner.corpus.text.offsets import Annotation, place_mentions

_MENTION_KEYS = ("entities", "label", "labels")


def recognises(source: Source) -> bool:
    keys = first_keys(source) or set()
    return bool(keys & {"text", "data"}) and not keys & {"mentions", "annotation_id"} and bool(keys & {*_MENTION_KEYS})


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    for where, record in records(source):
        text_key, key = "text" if "text" in record else "data", next((k for k in _MENTION_KEYS if k in record), "label")
        text = field(source, where, record, text_key, str)
        if problem := text_problem(text):
            raise source.error(where, f"the text {problem}.")
        entries = field(source, where, record, key, list) if options.annotated else []
        mentions = place_mentions(source, text, [_annotation(source, where, entry) for entry in entries], options)
        if isinstance(relations := record.get("relations"), list):
            source.note(where, NOT_MODELLED, len(relations))
        extra = {
            name: value for name, value in record.items() if name not in (text_key, key, "id", "tokens", "sentences")
        }
        yield Document(text=text, id=record_id(record, "id"), mentions=mentions, extra=extra)


def _annotation(source: Source, where: Where, entry: object) -> Annotation:
    match entry:
        case [int(start), int(end), str(label)] | {
            "start_offset": int(start),
            "end_offset": int(end),
            "label": str(label),
        }:
            return Annotation(where, label, [(start, end)])
        case {"start": int(start), "end": int(end), "label": str(label)}:
            return Annotation(where, label, [(start, end)])
    raise source.error(where, f"expected a mention as [start, end, label], but found {quote(entry)}.")


DOCCANO = Format("doccano", recognises, read)
