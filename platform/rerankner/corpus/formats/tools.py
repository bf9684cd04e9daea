"""Documents as Label Studio and doccano import them, and how what they have no place for is read back.

Their regions are contiguous, so fragments and chains become relations. The rest of a document rides under one key:
its other keys, its mentions' concepts and attributes, and the relations between concepts. But a prediction for Label
Studio has its concepts and attributes on its regions, to be corrected.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from rerankner._errors import quote
from rerankner.corpus.chains import LABEL, chains
from rerankner.corpus.document import Document, Mention, Span, mention_in
from rerankner.corpus.facts import triples, united
from rerankner.corpus.formats.format import Capacity
from rerankner.corpus.formats.jsonl import take_relations, to_document, to_record
from rerankner.corpus.formats.region_controls import CONCEPT, has_control, region_answers
from rerankner.corpus.reading.annotations import utf16_offset
from rerankner.corpus.reading.facts import Link, details_in, linked
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import Record, list_under
from rerankner.corpus.reading.source import Source, Where

SAME_MENTION, SAME_ENTITY = KINDS = "same mention", "same entity"
CARRIED = "rerankner_document"

TOOLS_CAPACITY = Capacity(
    concepts=lambda ids: True, attribute=lambda name, value: True, relation=lambda relation: relation.label not in KINDS
)

_Arrow = tuple[str, int, int]  # a label, from one region to another


def _carried(document: Document) -> dict[str, Any]:
    mentions = tuple(
        mention for mention in document.mentions or () if mention.concepts is not None or mention.attributes
    )
    relations = tuple(relation for relation in document.relations or () if relation.head is None)
    record = to_record(replace(document, mentions=mentions or None, relations=relations or None, readings=None))
    return {CARRIED: {key: value for key, value in record.items() if key != "text"}}


def restored(
    source: Source,
    where: Where,
    document: Document,
    data: Mapping[str, Any],
    ids: Sequence[Hashable],
    links: Sequence[Link],
) -> Document:
    """Its mentions are single regions so far, with these `ids`. `data` is what the tool kept beside the text."""
    mentions, kept, between_concepts = document.mentions or (), data.get(CARRIED), None
    joins = [link for link in links if link.label in KINDS]
    has_chains = any(link.label == SAME_ENTITY for link in joins)
    has_chains |= isinstance(kept, dict) and all(each.label == LABEL for each in mentions)
    mention_of = groups(link for link in joins if link.label == SAME_MENTION)
    if joins or has_chains:
        ids, mentions = _joined(source, where, document, ids, mention_of, groups(joins) if has_chains else None)
    if isinstance(kept, dict):
        fields = kept | {"text": document.text}
        between_concepts = take_relations(source, where, fields, 0)
        document = to_document(source, where, fields, ReadOptions(annotated=False))
        mentions = _with_details(source, where, mentions, list_under(kept, "mentions"))
    others = [
        link._replace(head=mention_of.get(link.head, link.head), tail=mention_of.get(link.tail, link.tail))
        for link in links
        if link.label not in KINDS
    ]
    return linked(source, replace(document, mentions=mentions), ids, others, between_concepts or ())


def _joined(
    source: Source,
    where: Where,
    document: Document,
    ids: Sequence[Hashable],
    mention_of: Mapping[Hashable, Hashable],
    chain_of: Mapping[Hashable, Hashable] | None,
) -> tuple[list[Hashable], tuple[Mention, ...]]:
    """Whole mentions, each with the id that stands for its regions."""
    parts: dict[Hashable, list[Mention]] = defaultdict(list)
    chains: dict[Hashable, int] = {}
    names: dict[Hashable, tuple[Hashable, int | None]] = {}
    for number, (id, region) in enumerate(zip(ids, document.mentions or (), strict=True)):
        parts[key := mention_of.get(id, (number,))].append(region)
        cluster = None if chain_of is None else chains.setdefault(chain_of.get(id, (number,)), len(chains))
        names[key] = mention_of.get(id, id), cluster
    mentions = []
    for own, (_, cluster) in zip(parts.values(), names.values(), strict=True):
        if len(labels := sorted({each.label for each in own})) > 1:
            raise source.error(
                where, f"{quote(own[0].text)} is linked as the {SAME_MENTION} with another label: {labels}."
            )
        whole = mention_in(document.text, [span for each in own for span in each.spans], labels[0])
        first = united(own, source.notes, source.place(where))
        mentions.append(replace(first, spans=whole.spans, text=whole.text, cluster=cluster))
    return [id for id, _ in names.values()], tuple(mentions)


def _with_details(source: Source, where: Where, mentions: Sequence[Mention], carried: list[Any]) -> tuple[Mention, ...]:
    """What the annotators said of a mention overrules what was carried."""
    known = {repr([each.get("label"), each.get("spans")]): each for each in carried if isinstance(each, dict)}
    found = []
    for mention in mentions:
        if known and (entry := known.pop(repr([mention.label, [*map(list, mention.spans)]]), None)):
            details = details_in(source, where, entry)
            concepts = details.get("concepts") if mention.concepts is None else mention.concepts
            attributes = {**(details.get("attributes") or {}), **(mention.attributes or {})}
            mention = replace(mention, concepts=concepts, attributes=attributes or None)
        found.append(mention)
    source.note(where, "Mentions that were changed in the tool, and lose their concepts and attributes", len(known))
    return tuple(found)


def groups(links: Iterable[Link]) -> dict[Hashable, Hashable]:
    """For each region, one that stands for all that it is linked to."""
    above: dict[Hashable, Hashable] = {}

    def top(id: Hashable) -> Hashable:
        while above.setdefault(id, id) != id:
            above[id] = above[above[id]]
            id = above[id]
        return id

    for link in links:
        above[top(link.tail)] = top(link.head)
    return {id: top(id) for id in above}


class Names(NamedTuple):
    """Those in a Label Studio project's labelling configuration."""

    labels: str = "label"
    text: str = "text"


def _regions(document: Document) -> tuple[list[tuple[Mention, Span]], list[_Arrow]]:
    """A region's id is its place in the list."""
    regions, first, links = list[tuple[Mention, Span]](), dict[Mention, int](), list[_Arrow]()
    for mention in dict.fromkeys(document.mentions or ()):
        first[mention] = len(regions)
        regions += [(mention, span) for span in mention.spans]
        links += [(SAME_MENTION, *pair) for pair in pairwise(range(first[mention], len(regions)))]
    links += [
        (SAME_ENTITY, first[later], first[earlier]) for chain in chains(first) for earlier, later in pairwise(chain)
    ]
    for each in triples(document):
        if isinstance(each.head, Mention) and isinstance(each.tail, Mention):
            links.append((each.label, first[each.head], first[each.tail]))
    return regions, links


def label_studio_answer(document: Document, names: Names, *, with_controls: bool = True) -> Record:
    """Its score, by which Label Studio can sort, is that of its least sure mention."""
    regions, links = _regions(document)
    result: list[Record] = []
    for id, (mention, (start, end)) in enumerate(regions):
        region = {"id": f"r{id}", "from_name": names.labels, "to_name": names.text, "type": "labels"}
        value = {"start": start, "end": end, "text": document.text[start:end]}
        confidence = {} if mention.confidence is None else {"score": mention.confidence}
        result.append({**region, "value": {**value, "labels": [mention.label]}, **confidence})
        for name, given in region_answers(mention).items() if with_controls and start == mention.spans[0][0] else ():
            kind, key = ("textarea", "text") if name == CONCEPT else ("choices", "choices")
            result.append({**region, "from_name": name, "type": kind, "value": {**value, key: given}})
    score = min((region["score"] for region in result if "score" in region), default=1.0)
    return {"result": [*result, *_arrows(links)], "score": score}


def _arrows(links: Iterable[_Arrow]) -> Iterator[Record]:
    """Label Studio drops a second arrow from one region to another, so the first has all their labels."""
    labels: dict[tuple[int, int], list[str]] = defaultdict(list)
    for label, one, other in links:
        labels[one, other].append(label)
    for (one, other), own in labels.items():
        yield {"type": "relation", "from_id": f"r{one}", "to_id": f"r{other}", "direction": "right", "labels": own}


def label_studio_task(document: Document, is_predicted: bool) -> Record:
    answer = label_studio_answer(document, Names(), with_controls=is_predicted)
    if is_predicted:  # what an annotator takes off a region must not come back from the task's data
        document = replace(document, mentions=tuple(map(_without_controls, document.mentions or ())))
    task: dict[str, Any] = {"data": {"text": document.text, **_carried(document)}}
    if is_predicted:
        return task | {"predictions": [{"model_version": "rerankner", **answer}]}
    return task | {"annotations": [] if document.mentions is None else [{"result": answer["result"]}]}


def _without_controls(mention: Mention) -> Mention:
    rest = {name: value for name, value in (mention.attributes or {}).items() if not has_control(name)}
    return replace(mention, concepts=None, attributes=rest, attribute_confidences=None)


def doccano_records(documents: Sequence[Document]) -> Iterator[Record]:
    """For a project with relations, if any document needs one."""
    found = [*map(_regions, documents)]
    has_links = any(links for _, links in found)
    for document, (regions, links) in zip(documents, found, strict=True):
        record: Record = {"text": document.text, **_carried(document)}
        count = utf16_offset(document.text)  # as its page does
        spans = [[count(start), count(end), mention.label] for mention, (start, end) in regions]
        if has_links:
            record["entities"] = [
                {"id": id, "label": label, "start_offset": start, "end_offset": end}
                for id, (start, end, label) in enumerate(spans)
            ]
            record["relations"] = [{"from_id": one, "to_id": other, "type": kind} for kind, one, other in links]
        else:
            record["label"] = spans
        yield record
