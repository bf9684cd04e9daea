"""ACE 2004 and 2005: X.sgm with the text, and X.apf.xml. A mention is its whole extent, under its entity's type.

Offsets are inclusive, and count the SGM's characters with its tags deleted and `&amp;` left as five.
"""

import re
from collections.abc import Iterator

from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import Format
from rerankner.corpus.reading.markup import Node, parse_xml, root_tag
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import NOT_MODELLED, Source
from rerankner.corpus.text.offsets import Annotation, place_mentions


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    root = parse_xml(source)
    stem = re.sub(r"([._]apf)?\.xml$", "", source.file_name, flags=re.IGNORECASE)
    text = re.sub(r"<[^<>]*>", "", source.companion(f"{stem}.sgm").text)
    annotations = [
        _annotation(source, text, mention, entity.get("TYPE", ""))
        for entity in root.every("document/entity")
        for mention in entity.every("entity_mention")
    ]
    for node in (*root.every("document/relation"), *root.every("document/event")):
        source.note(node.line, NOT_MODELLED)
    for node in (*root.every("document/value"), *root.every("document/timex2")):
        source.note(node.line, "ACE's values and times, which are not entities")
    yield Document(text=text, id=stem, mentions=place_mentions(source, text, annotations, options))


def _annotation(source: Source, text: str, mention: Node, label: str) -> Annotation:
    if len(extents := mention.every("extent/charseq")) != 1:
        raise source.error(mention.line, "expected one <extent> with one <charseq> in an <entity_mention>.")
    [extent] = extents
    start, end = (source.integer(extent.line, extent.get(name), name) for name in ("START", "END"))
    quoted = extent.text
    if quoted and "&amp;" in text[start : end + 1]:
        quoted = re.sub("&(?!amp;)", "&amp;", quoted)
    return Annotation(extent.line, label, [(start, end + 1)], quoted)


ACE = Format("ace", lambda source: root_tag(source) == "source_file", read, text_suffixes=(".sgm",))
