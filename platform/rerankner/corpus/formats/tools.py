"""Documents as Label Studio and doccano import them, and how what they have no place for is read back.

Their regions are contiguous, so fragments and chains become relations. The rest of a document rides under one key.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from rerankner._errors import quote
from rerankner.corpus.chains import LABEL, chains
from rerankner.corpus.document import Document, Mention, Span, mention_in
from rerankner.corpus.formats.jsonl import to_document, to_record
from rerankner.corpus.reading.annotations import utf16_offset
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import Record
from rerankner.corpus.reading.source import Source, Where

SAME_MENTION, SAME_ENTITY = KINDS = "same mention", "same entity"
CARRIED = "rerankner_document"


class Link(NamedTuple):
    kind: str
    one: Hashable  # the ids of two regions
    other: Hashable


def _carried(document: Document) -> dict[str, Any]:
    record = to_record(replace(document, mentions=None, readings=None))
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
    if ours := isinstance(kept := data.get(CARRIED), dict):
        original = to_document(source, where, kept | {"text": document.text}, ReadOptions(annotated=False))
        document = replace(original, mentions=document.mentions)
    regions = document.mentions or ()
    has_chains = any(link.kind == SAME_ENTITY for link in links)
    has_chains |= ours and all(each.label == LABEL for each in regions)
    if not links and not has_chains:
        return document
    mention_of, chain_of = _groups(link for link in links if link.kind == SAME_MENTION), _groups(links)
    parts: dict[Hashable, list[Mention]] = defaultdict(list)
    chains: dict[Hashable, int] = {}
    clusters: dict[Hashable, int] = {}
    for number, (id, region) in enumerate(zip(ids, regions, strict=True)):
        parts[key := mention_of.get(id, (number,))].append(region)
        clusters[key] = chains.setdefault(chain_of.get(id, (number,)), len(chains))
    mentions = []
    for key, own in parts.items():
        if len(labels := sorted({each.label for each in own})) > 1:
            raise source.error(
                where, f"{quote(own[0].text)} is linked as the {SAME_MENTION} with another label: {labels}."
            )
        spans = [span for each in own for span in each.spans]
        mentions.append(mention_in(document.text, spans, labels[0], cluster=clusters[key] if has_chains else None))
    return replace(document, mentions=tuple(mentions))


def _groups(links: Iterable[Link]) -> dict[Hashable, Hashable]:
    """For each region, one that stands for all that it is linked to."""
    above: dict[Hashable, Hashable] = {}

    def top(id: Hashable) -> Hashable:
        while above.setdefault(id, id) != id:
            above[id] = above[above[id]]
            id = above[id]
        return id

    for _, one, other in links:
        above[top(other)] = top(one)
    return {id: top(id) for id in above}


class Names(NamedTuple):
    """Those in a Label Studio project's labelling configuration."""

    labels: str = "label"
    text: str = "text"


def _regions(document: Document) -> tuple[list[tuple[Mention, Span]], list[Link]]:
    """A region's id is its place in the list."""
    regions, first, links = list[tuple[Mention, Span]](), dict[Mention, int](), list[Link]()
    for mention in dict.fromkeys(document.mentions or ()):
        first[mention] = len(regions)
        regions += [(mention, span) for span in mention.spans]
        links += [Link(SAME_MENTION, *pair) for pair in pairwise(range(first[mention], len(regions)))]
    links += [
        Link(SAME_ENTITY, first[later], first[earlier]) for chain in chains(first) for earlier, later in pairwise(chain)
    ]
    return regions, links


def label_studio_answer(document: Document, names: Names) -> Record:
    """Its score, by which Label Studio can sort, is that of its least sure mention."""
    regions, links = _regions(document)
    result: list[Record] = [
        {
            **{"id": f"r{id}", "from_name": names.labels, "to_name": names.text, "type": "labels"},
            "value": {"start": start, "end": end, "text": document.text[start:end], "labels": [mention.label]},
            **({} if mention.confidence is None else {"score": mention.confidence}),
        }
        for id, (mention, (start, end)) in enumerate(regions)
    ]
    score = min((region["score"] for region in result if "score" in region), default=1.0)
    result += [
        {"type": "relation", "from_id": f"r{one}", "to_id": f"r{other}", "direction": "right", "labels": [kind]}
        for kind, one, other in links
    ]
    return {"result": result, "score": score}


def label_studio_task(document: Document, is_predicted: bool) -> Record:
    task: dict[str, Any] = {"data": {"text": document.text, **_carried(document)}}
    answer = label_studio_answer(document, Names())
    if is_predicted:
        return task | {"predictions": [{"model_version": "rerankner", **answer}]}
    return task | {"annotations": [] if document.mentions is None else [{"result": answer["result"]}]}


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
