"""Annotations in one file, with offsets into a text in another: ShARe, Knowtator and ACE."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from rerankner.corpus.document import Document, Value
from rerankner.corpus.formats.format import Format
from rerankner.corpus.reading.annotations import Annotation, place_mentions
from rerankner.corpus.reading.facts import DANGLING, OF_RELATIONS, UNREAD_EVENTS, Link, details_of, linked
from rerankner.corpus.reading.markup import Node, has_root, parse_xml
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source

_SHARE_2013 = re.compile(r"([^|]+)\|\|([^|]+)\|\|([^|]*)((?:\|\|[0-9]{1,12}\|\|[0-9]{1,12})+)\|*")
_SHARE_2014 = re.compile(r"([^|]+)\|([0-9]{1,12}-[0-9]{1,12}(?:, ?[0-9]{1,12}-[0-9]{1,12})*)(?:\|(.*))?")
_LABEL_2014 = "Disease_Disorder"  # the only kind, which that year's files leave unnamed
_SHARE_SUFFIX = re.compile(r"\.pipe(\.txt)?$", re.IGNORECASE)
# The cells after the spans. None is the offsets of the words that show the value before it.
_CELLS_2014 = (
    *("CUI", "Negated", None, "Subject", None, "Uncertain", None, "Course", None, "Severity", None),
    *("Conditional", None, "Generic", None, "BodyLocation", None, "DocTime", "TemporalExpression", None),
)
_ONTOLOGY_CLASS = re.compile(r"[A-Za-z_]+:[0-9]+")


def annotation_names(text_name: str) -> list[str]:
    """Of the files that may annotate a text."""
    stem, _, suffix = text_name.rpartition(".")
    ends = (".ann", ".txt.knowtator.xml", ".apf.xml", ".pipe.txt")
    return [stem + end for end in ends if suffix.lower() in ("txt", "sgm")]


def _is_share(source: Source) -> bool:
    first = source.head.partition("\n")[0].partition("\r")[0].strip()
    return bool(_SHARE_SUFFIX.search(source.file_name) or _SHARE_2013.fullmatch(first) or _SHARE_2014.fullmatch(first))


def _read_share(source: Source, options: ReadOptions) -> Iterator[Document]:
    """ShARe's pipe-delimited annotations, which name the report that holds their text.

    2013: `report.txt||Disease_Disorder||CUI||start||end[||start||end]`.
    2014: `report.txt|start-end[,start-end]|CUI|attributes...`.
    """
    reports: dict[str, list[Annotation]] = defaultdict(list)
    for number, line in source.lines():
        if old := _SHARE_2013.fullmatch(line.strip()):
            report, label, concept, offsets = old.groups()
            details = details_of([("CUI", concept)])
        elif new := _SHARE_2014.fullmatch(line.strip()):
            report, label, offsets = new[1], _LABEL_2014, new[2]
            details = details_of(_share_features(source, number, (new[3] or "").split("|")))
        elif line.strip():
            raise source.unexpected(number, "'report||Label||CUI||start||end' or 'report|start-end|CUI'", line)
        else:
            continue
        integers = [int(offset) for offset in re.findall("[0-9]+", offsets)]
        spans = list(zip(integers[::2], integers[1::2], strict=True))
        reports[report].append(Annotation(number, label, spans, details=details))
    for report, annotations in (reports or {_SHARE_SUFFIX.sub("", source.file_name): []}).items():
        names = share_text_names(report)
        text, id = source.companion(*names).text, names[0].removesuffix(".txt")
        yield Document(text=text, id=id, mentions=place_mentions(source, text, annotations, options))


def _share_features(source: Source, number: int, cells: list[str]) -> Iterator[tuple[str, Value]]:
    for name, cell in zip(_CELLS_2014, map(str.strip, cells), strict=False):
        if cell.lower() in ("", "null"):
            continue
        if name is None:
            source.note(number, "ShARe's cues, the words that show an attribute, left out")
        else:
            yield name, {"yes": True, "no": False}.get(cell.lower(), cell)


def share_text_names(report: str) -> list[str]:
    return [re.sub(r"\.te?xt$", "", report) + suffix for suffix in SHARE.text_suffixes]


def _read_knowtator(source: Source, options: ReadOptions) -> Iterator[Document]:
    """Knowtator XML, as CRAFT and ShARe 2013's training set use: X.txt, and X.txt.knowtator.xml."""
    root = parse_xml(source)
    names = knowtator_text_names(root.get("textSource"), source.file_name)
    report = source.companion(*names)
    features, links = _knowtator_slots(source, root)
    labels = {}
    for node in root.every("classMention"):
        labels[node.get("id")] = next((kind.get("id") or kind.text for kind in node.every("mentionClass")), None)
    ids, annotations = [], []
    for node in root.every("annotation"):
        mention = node.find("mention")
        if mention is None or (label := labels.get(id := mention.get("id"))) is None:
            raise source.error(node.line, "expected a <mention> whose id is that of a <classMention> with a class.")
        spans = [source.span(span.line, span.get("start"), span.get("end")) for span in node.every("span")]
        if spans:
            own = [("concept", label)] if _ONTOLOGY_CLASS.fullmatch(label) else []  # as in CRAFT
            details = details_of([*own, *features.get(id, ())])
            annotations.append(Annotation(node.line, label, spans, node.findtext("spannedText"), details))
            ids.append(id)
        else:
            source.note(node.line, "Annotations with no span, skipped")
    mentions = place_mentions(source, report.text, annotations, options)
    yield linked(source, Document(text=report.text, id=names[0].removesuffix(".txt"), mentions=mentions), ids, links)


def _knowtator_slots(source: Source, root: Node) -> tuple[Mapping[str | None, list[tuple[str, Value]]], list[Link]]:
    """A slot holds values, which are given by their class mention's id, or else other class mentions."""
    owners = {
        slot.get("id"): node.get("id") for node in root.every("classMention") for slot in node.every("hasSlotMention")
    }
    features: dict[str | None, list[tuple[str, Value]]] = defaultdict(list)
    links: list[Link] = []
    for slot in root.every("*[mentionSlot]"):
        name, owner = slot.every("mentionSlot")[0].get("id", ""), owners.get(slot.get("id"))
        values = [node.get("value", "") for node in slot.every("*[@value]")]
        if owner is None:
            source.note(slot.line, DANGLING)
        elif slot.tag == "complexSlotMention":
            links += [Link(slot.line, name, owner, value) for value in values]
            source.note(slot.line, OF_RELATIONS, len(slot.every("attribute")))
        else:
            features[owner] += [(name, value) for value in values]
    return features, links


def knowtator_text_names(stated: str | None, file_name: str) -> list[str]:
    name = PurePosixPath(stated or file_name.removesuffix(".knowtator.xml")).name
    return [name, f"{name}.txt"]


def _read_ace(source: Source, options: ReadOptions) -> Iterator[Document]:
    """ACE 2004 and 2005: X.sgm with the text, and X.apf.xml. A mention is its whole extent, under its entity's type.

    Offsets are inclusive, and count the SGM's characters with its tags deleted and `&amp;` left as five.
    """
    root = parse_xml(source)
    stem = ace_stem(source.file_name)
    text = re.sub(r"<[^<>]*>", "", source.companion(f"{stem}.sgm").text)
    ids, annotations, links = [], [], [*_ace_relations(source, root)]
    for entity in root.every("document/entity"):
        for mention in entity.every("entity_mention"):
            found = _ace_annotation(source, text, mention, "extent", entity.get("TYPE", ""))
            annotations.append(found._replace(details=details_of(_ace_features(entity, "SUBTYPE", "CLASS"))))
            ids.append(mention.get("ID"))
    for event in root.every("document/event"):
        source.note(event.line, UNREAD_EVENTS, not options.events)
        label = ".".join(value for _, value in _ace_features(event, "TYPE", "SUBTYPE"))
        details = details_of(_ace_features(event, "MODALITY", "POLARITY", "GENERICITY", "TENSE"))
        for mention in event.every("event_mention") if options.events else ():
            annotations.append(_ace_annotation(source, text, mention, "anchor", label)._replace(details=details))
            ids.append(id := mention.get("ID"))
            arguments = mention.every("event_mention_argument")
            links += [Link(each.line, each.get("ROLE"), id, each.get("REFID")) for each in arguments]
    for node in (*root.every("document/value"), *root.every("document/timex2")):
        source.note(node.line, "ACE's values and times, which are not entities")
    document = Document(text=text, id=stem, mentions=place_mentions(source, text, annotations, options))
    yield linked(source, document, ids, links)


def _ace_features(node: Node, *names: str) -> list[tuple[str, str]]:
    return [(name, node.attrib[name]) for name in names if name in node.attrib]


def _ace_relations(source: Source, root: Node) -> Iterator[Link]:
    """The arguments are spelt in one way in 2005, and in another in 2004."""
    for relation in root.every("document/relation"):
        source.note(relation.line, OF_RELATIONS, len(_ace_features(relation, "SUBTYPE", "MODALITY", "TENSE")))
        for mention in relation.every("relation_mention"):
            ends = {each.get("ROLE"): each.get("REFID") for each in mention.every("relation_mention_argument")}
            for each in mention.every("rel_mention_arg"):
                ends[f"Arg-{each.get('ARGNUM')}"] = each.get("ENTITYMENTIONID")
            yield Link(mention.line, relation.get("TYPE"), ends.pop("Arg-1", None), ends.pop("Arg-2", None))
            source.note(mention.line, OF_RELATIONS, len(ends))  # its times


def ace_stem(file_name: str) -> str:
    return re.sub(r"([._]apf)?\.xml$", "", file_name, flags=re.IGNORECASE)


def _ace_annotation(source: Source, text: str, mention: Node, part: str, label: str) -> Annotation:
    if len(extents := mention.every(f"{part}/charseq")) != 1:
        raise source.error(mention.line, f"expected one <{part}> with one <charseq> in an <{mention.tag}>.")
    [extent] = extents
    start, end = (source.integer(extent.line, extent.get(name), name) for name in ("START", "END"))
    quoted = extent.text
    if quoted and "&amp;" in text[start : end + 1]:
        quoted = re.sub("&(?!amp;)", "&amp;", quoted)
    return Annotation(extent.line, label, [(start, end + 1)], quoted)


SHARE = Format("share", _is_share, _read_share, text_suffixes=(".txt", ".text"))
KNOWTATOR = Format("knowtator", has_root("annotations"), _read_knowtator, text_suffixes=(".txt",))
ACE = Format("ace", has_root("source_file"), _read_ace, text_suffixes=(".sgm",))
