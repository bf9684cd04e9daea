"""PubAnnotation's JSON: a text with `denotations`, and `attributes` and `relations` that name those by id."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from rerankner.corpus.document import Document, Span, Value
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.review import merged
from rerankner.corpus.formats.tools import groups
from rerankner.corpus.reading.annotations import Annotation, place_mentions
from rerankner.corpus.reading.facts import DANGLING, Link, details_of, is_name, linked
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import Record, first_record, list_under, record_id, records, text_of
from rerankner.corpus.reading.source import Source, Where

_CHAINED, _FRAGMENT = "_lexicallyChainedTo", "_FRAGMENT"  # the relation and the label of a mention's other parts
_OWN_KEYS = {"denotations", "sourcedb"}


def recognises(source: Source) -> bool:
    return "text" in (keys := first_record(source).keys()) and "mentions" not in keys and bool(keys & _OWN_KEYS)


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    """Each project's track is an annotator's answer."""
    for where, record in records(source):
        document = Document(text=text_of(source, where, record, "text"), id=record_id(record, "sourceid"))
        tracks = (each if isinstance(each, dict) else {} for each in list_under(record, "tracks") or [record])
        yield merged([_annotated(source, where, document, track, options) for track in tracks], options, source.notes)


def _annotated(source: Source, where: Where, document: Document, track: Record, options: ReadOptions) -> Document:
    relations = [each if isinstance(each, dict) else {} for each in list_under(track, "relations")]
    links = [Link(where, each.get("pred"), str(each.get("subj")), str(each.get("obj"))) for each in relations]
    whole = groups(link for link in links if link.label == _CHAINED)
    features: dict[str, list[tuple[str, Value]]] = defaultdict(list)
    for each in (*list_under(track, "attributes"), *list_under(track, "modifications")):
        match each:
            case {"subj": id, "pred": name, "obj": str() | int() as value} if is_name(f"{name}{value}"):
                features[str(id)].append((str(name), str(value)))
            case {"pred": name, "obj": id} if is_name(name):  # a modification, such as Negation
                features[str(id)].append((name, True))
    spans: dict[object, list[Span]] = defaultdict(list)
    ids, annotations = [], []
    for each in source.value(where, {"denotations": []} | track, "denotations", list):
        label, id = source.value(where, each, "obj", str), str(each.get("id"))
        own = spans[whole[id]] if id in whole else []
        for span in list_under(each, "span") or [each.get("span")]:
            own.append((source.value(where, span, "begin", int), source.value(where, span, "end", int)))
        if label != _FRAGMENT or id not in whole:
            ids.append(id)
            annotations.append(Annotation(where, label, own, details=details_of(features.pop(id, ()))))
    source.note(where, DANGLING, len(features))
    mentions = place_mentions(source, document.text, annotations, options)
    return linked(source, replace(document, mentions=mentions), ids, (k for k in links if k.label != _CHAINED))


PUBANNOTATION = Format("pubannotation", recognises, read, has_flags=True)
