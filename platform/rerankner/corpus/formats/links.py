"""How annotation tools are given what they have no place for, and how it is read back.

Their regions are contiguous, so fragments and chains become relations. The rest of a document rides under one key.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rerankner._errors import quote
from rerankner.corpus.chains import LABEL
from rerankner.corpus.document import Document, Mention, mention_in
from rerankner.corpus.formats.jsonl import to_document, to_record
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source, Where

SAME_MENTION, SAME_ENTITY = KINDS = "same mention", "same entity"
CARRIED = "rerankner_document"


class Link(NamedTuple):
    kind: str
    one: Hashable  # the ids of two regions
    other: Hashable


def carried(document: Document) -> dict[str, Any]:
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
        whole = mention_in(document.text, [span for each in own for span in each.spans], labels[0])
        mentions.append(replace(whole, cluster=clusters[key] if has_chains else None))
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
