"""Articles that come as passages, with offsets into all of them together: PubTator, BioC and BigBio."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import SubElement

from rerankner.corpus.concept_ids import listed_ids
from rerankner.corpus.document import Document, Relation, Span
from rerankner.corpus.formats.format import UNREAD_COREFERENCE, Format, starts_with
from rerankner.corpus.reading.annotations import Annotation, place_mentions, quotations_fit
from rerankner.corpus.reading.facts import OF_RELATIONS, UNREAD_EVENTS, UNREADABLE, Link, details_of, is_name, linked
from rerankner.corpus.reading.mapping.paths import at
from rerankner.corpus.reading.markup import Node, has_root, parse_xml
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import Record, first_record, has_keys, is_span, list_under, record_id, records
from rerankner.corpus.reading.source import Source, Where, text_problem

_PASSAGE = re.compile(r"([^|\t]+)\|([ta])\|(.*)", re.DOTALL)
RELATION_LABEL = re.compile(r"[^\W\d_]{2}")  # its type stands where a mention has its start

_BIOC_JSON = "to_array(not_null(documents, PubTator3, @))"  # a collection, the answer of PubTator 3, or a document
_MAX_GAP = 10_000
# Infons about how an annotation was made. BC5CDR's marks a coordination and its parts, as their spans already do.
BOOKKEEPING = ("annotator", "updated_at", "CompositeRole")


class _Article(NamedTuple):
    id: str
    passages: list[str]
    annotations: list[Annotation]
    relations: list[Relation]


def _read_pubtator(source: Source, options: ReadOptions) -> Iterator[Document]:
    """PubTator: `id|t|title`, `id|a|abstract`, then a line for each mention, with offsets into the two together."""
    articles: list[_Article] = []
    for number, line in source.lines():
        if not line.strip():
            continue
        passage, cells = _PASSAGE.match(line), line.rstrip().split("\t")
        if passage and passage[2] == "t":
            articles.append(_Article(passage[1].strip(), [], [], []))
        if not articles or (passage[1] if passage else cells[0]).strip() != articles[-1].id:
            raise source.unexpected(number, "a title line (ID|t|...) or that title's ID", line)
        if passage:
            articles[-1].passages.append(passage[3])
        elif len(cells) >= 4 and RELATION_LABEL.match(cells[1]):
            articles[-1].relations.extend(_between_concepts(source, number, *cells[1:4]))
            source.note(number, OF_RELATIONS, len(cells[4:]))
        elif len(cells) >= 5:
            span = source.span(number, cells[1], cells[2])
            details = {"concepts": listed_ids(cells[5:6])}
            articles[-1].annotations.append(Annotation(number, cells[4], [span], cells[3], details))
        else:
            raise source.unexpected(number, "ID, start, end, text and label, parted by tabs", line)
    for article in articles:
        # Spaces at the end of a title are counted by some files, and were added by an editor to others.
        text, trimmed = "\n".join(article.passages), "\n".join(map(str.rstrip, article.passages))
        if not quotations_fit(text, article.annotations) and quotations_fit(trimmed, article.annotations):
            text = trimmed
        mentions = place_mentions(source, text, article.annotations, options)
        yield Document(text=text, id=article.id, mentions=mentions, relations=tuple(article.relations) or None)


def _between_concepts(source: Source, where: Where, label: str, head: str, tail: str) -> Iterator[Relation]:
    if all(map(is_name, (label, head, tail))):
        yield Relation(label=label.strip(), head_concept=head.strip(), tail_concept=tail.strip())
    else:
        source.note(where, UNREADABLE)


def _read_bioc(source: Source, options: ReadOptions) -> Iterator[Document]:
    """BioC: passages at stated offsets, and annotations with one `location` for each fragment."""
    for document in _bioc_documents(source):
        if document.find("text") is not None:
            raise source.unexpected(document.line, "the text in a passage", document.findtext("text"))
        passages = (
            (node.line, source.integer(node.line, node.findtext("offset"), "an offset"), node.findtext("text", ""))
            for node in document.every(".//*[offset][text]")  # passages, or the sentences in them
        )
        text = _text_of(source, passages)
        nodes = document.every(".//annotation")
        mentions = place_mentions(source, text, [_bioc_annotation(source, node) for node in nodes], options)
        found = Document(text=text, id=document.findtext("id"), mentions=mentions)
        yield linked(source, found, (node.get("id") for node in nodes), *_bioc_relations(source, document))


def _is_bioc(source: Source) -> bool:
    has_passages = f"!text && {_BIOC_JSON}[0].passages[0].offset != `null`"
    return has_root("collection")(source) or at(has_passages, first_record(source))


def _bioc_documents(source: Source) -> list[Node]:
    if source.head.startswith("<"):
        return parse_xml(source).every("document")
    return [_as_xml("document", each, where) for where, record in records(source) for each in at(_BIOC_JSON, record)]


def _as_xml(tag: str, value: object, where: Where, depth: int = 0) -> Node:
    """BioC's JSON is its XML, with a list such as `passages` for each kind of element, and `infons` as an object."""
    node = Node(tag)
    node.line = where if isinstance(where, int) else int(where.split()[1].rstrip(","))
    for key, each in value.items() if isinstance(value, dict) and depth < 5 else ():
        if key == "infons" and isinstance(each, dict):
            # PubTator 3 has an object for each end of a relation.
            node.extend(_as_xml("infon", {"key": k, "": at("identifier", v) or v}, where, 4) for k, v in each.items())
        elif isinstance(each, list):
            node.extend(_as_xml(key.removesuffix("s"), item, where, depth + 1) for item in each)
        elif isinstance(each, str | int | float) and not text_problem(text := str(each)):
            node.set(key, text)
            SubElement(node, key).text = text
    node.text = node.get("")
    return node


def _bioc_annotation(source: Source, node: Node) -> Annotation:
    spans = []
    for location in node.every("location"):
        start = source.integer(location.line, location.get("offset"), "an offset")
        spans.append((start, start + source.integer(location.line, location.get("length"), "a length")))
    if (label := node.findtext("infon[@key='type']")) is None:
        raise source.error(node.line, 'expected the label in <infon key="type">.')
    features = [(key, value) for key, value in _infons(source, node) if key != "type"]
    return Annotation(node.line, label, spans, node.findtext("text"), details_of(features))


def _infons(source: Source, node: Node) -> Iterator[tuple[str, str]]:
    for infon in node.every("infon"):
        if (key := infon.get("key", "")) in BOOKKEEPING:
            source.notes.detect(f"the infon {key}, which is no attribute")
        else:
            yield key, infon.text or ""


def _bioc_relations(source: Source, document: Node) -> tuple[list[Link], list[Relation]]:
    """Nodes name annotations, and infons name concepts, under keys that each corpus chooses."""
    links: list[Link] = []
    relations: list[Relation] = []
    for relation in document.every(".//relation"):
        infons, nodes = dict(_infons(source, relation)), relation.every("node")
        label = infons.pop("relation" if "relation" in infons else "type", "")
        if {"entity1", "entity2"} <= infons.keys():  # BioRED
            ends = [infons.pop("entity1"), infons.pop("entity2")]
        elif {"role1", "role2"} <= infons.keys():  # PubTator 3, as in Disease|MESH:D005076
            ends = [infons.pop(key).split("|", 1)[-1] for key in ("role1", "role2")]
        else:  # BC5CDR's are Chemical and Disease
            ends = [] if nodes else [infons.pop(key) for key in [*infons]]
        if len(ends) == 2:
            relations += _between_concepts(source, relation.line, label, *ends)
        elif len(nodes) == 2:
            links.append(Link(relation.line, label, *(node.get("refid") for node in nodes)))
        else:
            source.note(relation.line, UNREADABLE)
        source.note(relation.line, OF_RELATIONS, len(infons))
    return links, relations


def _read_bigbio(source: Source, options: ReadOptions) -> Iterator[Document]:
    """BigBio's `kb` schema: passages and entities, each with a list of texts and of their offsets in the document."""
    for where, record in records(source):
        given = source.value(where, record, "passages", list)
        passages = [part for each in given for part in _bigbio_parts(source, where, each)]
        text = _text_of(source, ((where, span[0], content) for span, content in sorted(passages)))
        entities = source.value(where, record, "entities", list) if options.annotated else []
        chains = _bigbio_chains(source, where, record) if options.layer == "coreference" else {}
        events = list_under(record, "events") if options.annotated and options.events else []
        source.note(where, UNREAD_EVENTS, len(list_under(record, "events")) - len(events))
        ids, annotations = [], []
        for entity in (*entities, *(source.value(where, event, "trigger", dict) | event for event in events)):
            parts = _bigbio_parts(source, where, entity)
            label, quoted = source.value(where, entity, "type", str), " ".join(content for _, content in parts)
            details = {
                "cluster": chains.get(str(entity.get("id"))),
                "concepts": _bigbio_concepts(source, where, entity),
            }
            ids.append(str(entity.get("id")))
            annotations.append(Annotation(where, label, [span for span, _ in parts], quoted, details))
        mentions = place_mentions(source, text, annotations, options)
        if options.layer is None and record.get("coreferences"):
            source.note(where, UNREAD_COREFERENCE)
        document = Document(text=text, id=record_id(record, "document_id", "id"), mentions=mentions)
        yield linked(source, document, ids, _bigbio_links(source, where, record, events) if options.annotated else ())


def _bigbio_concepts(source: Source, where: Where, entity: Record) -> tuple[str, ...] | None:
    ids = []
    for entry in list_under(entity, "normalized"):
        match entry:
            case {"db_name": database, "db_id": str(id) | int(id)} if is_name(str(id)):
                ids.append(f"{database}:{id}" if is_name(database) and ":" not in str(id) else str(id))
            case _:
                source.note(where, UNREADABLE)
    return listed_ids(ids)


def _bigbio_links(source: Source, where: Where, record: Record, events: Sequence[Any]) -> Iterator[Link]:
    arguments = [(event.get("id"), argument) for event in events for argument in list_under(event, "arguments")]
    for entry in (*list_under(record, "relations"), *arguments):
        match entry:
            case {"type": label, "arg1_id": head, "arg2_id": tail} | (head, {"role": label, "ref_id": tail}):
                yield Link(where, label, str(head), str(tail))
            case _:
                source.note(where, UNREADABLE)


def _bigbio_parts(source: Source, where: Where, entry: object) -> list[tuple[Span, str]]:
    offsets, texts = (source.value(where, entry, key, list) for key in ("offsets", "text"))
    if not all(map(is_span, offsets)) or len(offsets) != len(texts) or any(map(text_problem, texts)):
        raise source.unexpected(where, "a [start, end] pair for each text", entry)
    return [((start, end), text) for (start, end), text in zip(offsets, texts, strict=True)]


def _bigbio_chains(source: Source, where: Where, record: Record) -> dict[str, int]:
    """By the entities' ids."""
    chains = enumerate(source.value(where, record, "coreferences", list))
    return {str(id): number for number, chain in chains for id in source.value(where, chain, "entity_ids", list)}


def _text_of(source: Source, passages: Iterable[tuple[Where, int, str]]) -> str:
    """Each is at its stated offset. A gap between two is filled with a line end and spaces."""
    parts: list[str] = []
    length = 0
    for where, offset, content in passages:
        if not 0 <= offset - length <= _MAX_GAP:
            raise source.error(where, f"the passage starts at {offset}, but the text before it ends at {length}.")
        source.count_characters(offset - length)
        parts += ["\n".ljust(offset - length) if offset > length else "", content]
        length = offset + len(content)
    return "".join(parts)


PUBTATOR = Format("pubtator", starts_with(r"[^|\s]+\|t\|"), _read_pubtator)
BIOC = Format("bioc", _is_bioc, _read_bioc)
BIGBIO = Format("bigbio", has_keys("passages", "entities"), _read_bigbio)
