"""Documents as Label Studio and doccano import them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from rerankner.corpus.chains import chains
from rerankner.corpus.document import Document, Mention, Span
from rerankner.corpus.formats.links import SAME_ENTITY, SAME_MENTION, Link, carried
from rerankner.corpus.reading.records import Record
from rerankner.corpus.text.offsets import utf16_offset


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
    task: dict[str, Any] = {"data": {"text": document.text, **carried(document)}}
    answer = label_studio_answer(document, Names())
    if is_predicted:
        return task | {"predictions": [{"model_version": "rerankner", **answer}]}
    return task | {"annotations": [] if document.mentions is None else [{"result": answer["result"]}]}


def doccano_records(documents: Sequence[Document]) -> Iterator[Record]:
    """For a project with relations, if any document needs one."""
    found = [*map(_regions, documents)]
    has_links = any(links for _, links in found)
    for document, (regions, links) in zip(documents, found, strict=True):
        record: Record = {"text": document.text, **carried(document)}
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
