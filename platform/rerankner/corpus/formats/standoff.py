"""Annotations in one file, with offsets into a text in another: brat, ShARe, Knowtator and ACE."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import NOT_MODELLED, Format
from rerankner.corpus.reading.annotations import Annotation, place_mentions
from rerankner.corpus.reading.markup import Node, has_root, parse_xml
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source

_BRAT_MENTION = re.compile(r"T\S*\s+(\S+)\s+([0-9]{1,12} +[0-9]{1,12}(?: *; *[0-9]{1,12} +[0-9]{1,12})*)(?:[ \t](.*))?")
_BRAT_OTHER = re.compile(r"(?:[EARM]\S*[0-9]\S*|\*)\s+\S")
_BRAT_REMARK = re.compile(r"(?:N\S*[0-9]\S*\s+Reference\s|#)")

_SHARE_2013 = re.compile(r"([^|]+)\|\|([^|]+)\|\|[^|]*((?:\|\|[0-9]{1,12}\|\|[0-9]{1,12})+)\|*")
_SHARE_2014 = re.compile(r"([^|]+)\|([0-9]{1,12}-[0-9]{1,12}(?:, ?[0-9]{1,12}-[0-9]{1,12})*)(?:\|[^|]*(\|.*)?)?")
_LABEL_2014 = "Disease_Disorder"  # the only kind, which that year's files leave unnamed
_SHARE_SUFFIX = re.compile(r"\.pipe(\.txt)?$", re.IGNORECASE)


def annotation_names(text_name: str) -> list[str]:
    """Of the files that may annotate a text."""
    stem, _, suffix = text_name.rpartition(".")
    ends = (".ann", ".txt.knowtator.xml", ".apf.xml", ".pipe.txt")
    return [stem + end for end in ends if suffix.lower() in ("txt", "sgm")]


def _read_brat(source: Source, options: ReadOptions) -> Iterator[Document]:
    """brat's standoff: X.txt with the text, and X.ann with lines such as `T1 ⇥ ADR 0 4;15 18 ⇥ left arm`."""
    stem = source.file_name.rpartition(".")[0]
    text = source.companion(f"{stem}.txt").text
    annotations: list[Annotation] = []
    for number, line in source.lines():
        if mention := _BRAT_MENTION.fullmatch(line):
            spans = [(int(start), int(end)) for start, end in map(str.split, mention[2].split(";"))]
            annotations.append(Annotation(number, mention[1], spans, (mention[3] or "").strip() or None))
        elif _BRAT_OTHER.match(line):
            source.note(number, NOT_MODELLED)
        elif not line.strip() or _BRAT_REMARK.match(line):
            continue
        elif annotations and (last := annotations[-1]).quoted and _goes_on(text, last, line):
            annotations[-1] = last._replace(quoted=f"{last.quoted} {line}")
        else:
            raise source.unexpected(number, "a line such as 'T1<tab>Label 0 4<tab>text'", line)
    yield Document(text=text, id=stem, mentions=place_mentions(source, text, annotations, options))


def _goes_on(text: str, annotation: Annotation, line: str) -> bool:
    """Some converters quote a mention with its line ends."""
    start, end = annotation.spans[0][0], annotation.spans[-1][1]
    return line.strip() in text[start : end + len(line) + 2].partition("\n")[2]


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
            report, label, offsets = old.groups()
        elif new := _SHARE_2014.fullmatch(line.strip()):
            report, label, offsets = new[1], _LABEL_2014, new[2]
            source.note(number, NOT_MODELLED, bool(new[3]))
        elif line.strip():
            raise source.unexpected(number, "'report||Label||CUI||start||end' or 'report|start-end|CUI'", line)
        else:
            continue
        integers = [int(offset) for offset in re.findall("[0-9]+", offsets)]
        reports[report].append(Annotation(number, label, list(zip(integers[::2], integers[1::2], strict=True))))
    for report, annotations in (reports or {_SHARE_SUFFIX.sub("", source.file_name): []}).items():
        names = share_text_names(report)
        text, id = source.companion(*names).text, names[0].removesuffix(".txt")
        yield Document(text=text, id=id, mentions=place_mentions(source, text, annotations, options))


def share_text_names(report: str) -> list[str]:
    return [re.sub(r"\.te?xt$", "", report) + suffix for suffix in SHARE.text_suffixes]


def _read_knowtator(source: Source, options: ReadOptions) -> Iterator[Document]:
    """Knowtator XML, as CRAFT and ShARe 2013's training set use: X.txt, and X.txt.knowtator.xml."""
    root = parse_xml(source)
    names = knowtator_text_names(root.get("textSource"), source.file_name)
    report = source.companion(*names)
    labels = {}
    for node in root.every("classMention"):
        labels[node.get("id")] = next((kind.get("id") or kind.text for kind in node.every("mentionClass")), None)
        source.note(node.line, NOT_MODELLED, len(node.every("hasSlotMention")))
    annotations = []
    for node in root.every("annotation"):
        label = next((labels.get(mention.get("id")) for mention in node.every("mention")), None)
        if label is None:
            raise source.error(node.line, "expected a <mention> whose id is that of a <classMention> with a class.")
        spans = [source.span(span.line, span.get("start"), span.get("end")) for span in node.every("span")]
        if spans:
            annotations.append(Annotation(node.line, label, spans, node.findtext("spannedText")))
        else:
            source.note(node.line, "Annotations with no span, skipped")
    mentions = place_mentions(source, report.text, annotations, options)
    yield Document(text=report.text, id=names[0].removesuffix(".txt"), mentions=mentions)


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
    annotations = [
        _ace_annotation(source, text, mention, entity.get("TYPE", ""))
        for entity in root.every("document/entity")
        for mention in entity.every("entity_mention")
    ]
    for node in (*root.every("document/relation"), *root.every("document/event")):
        source.note(node.line, NOT_MODELLED)
    for node in (*root.every("document/value"), *root.every("document/timex2")):
        source.note(node.line, "ACE's values and times, which are not entities")
    yield Document(text=text, id=stem, mentions=place_mentions(source, text, annotations, options))


def ace_stem(file_name: str) -> str:
    return re.sub(r"([._]apf)?\.xml$", "", file_name, flags=re.IGNORECASE)


def _ace_annotation(source: Source, text: str, mention: Node, label: str) -> Annotation:
    if len(extents := mention.every("extent/charseq")) != 1:
        raise source.error(mention.line, "expected one <extent> with one <charseq> in an <entity_mention>.")
    [extent] = extents
    start, end = (source.integer(extent.line, extent.get(name), name) for name in ("START", "END"))
    quoted = extent.text
    if quoted and "&amp;" in text[start : end + 1]:
        quoted = re.sub("&(?!amp;)", "&amp;", quoted)
    return Annotation(extent.line, label, [(start, end + 1)], quoted)


BRAT = Format("brat", lambda source: source.file_name.lower().endswith(".ann"), _read_brat, text_suffixes=(".txt",))
SHARE = Format("share", _is_share, _read_share, text_suffixes=(".txt", ".text"))
KNOWTATOR = Format("knowtator", has_root("annotations"), _read_knowtator, text_suffixes=(".txt",))
ACE = Format("ace", has_root("source_file"), _read_ace, text_suffixes=(".sgm",))
