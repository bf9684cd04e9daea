"""Knowtator XML, as CRAFT and ShARe 2013's training set use: X.txt, and X.txt.knowtator.xml."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import Format
from rerankner.corpus.reading.markup import parse_xml, root_tag
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import NOT_MODELLED, Source
from rerankner.corpus.text.offsets import Annotation, place_mentions


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    root = parse_xml(source)
    name = PurePosixPath(root.get("textSource") or source.file_name.removesuffix(".knowtator.xml")).name
    report = source.companion(name, f"{name}.txt")
    labels = {}
    for node in root.every("classMention"):
        labels[node.get("id")] = next((kind.get("id") or kind.text for kind in node.every("mentionClass")), None)
        source.note(node.line, NOT_MODELLED, len(node.every("hasSlotMention")))
    annotations = []
    for node in root.every("annotation"):
        label = next((labels.get(mention.get("id")) for mention in node.every("mention")), None)
        if label is None:
            raise source.error(node.line, "expected a <mention> whose id is that of a <classMention> with a class.")
        spans = [
            (
                source.integer(span.line, span.get("start"), "a start"),
                source.integer(span.line, span.get("end"), "an end"),
            )
            for span in node.every("span")
        ]
        if spans:
            annotations.append(Annotation(node.line, label, spans, node.findtext("spannedText")))
        else:
            source.note(node.line, "Annotations with no span, skipped")
    mentions = place_mentions(source, report.text, annotations, options)
    yield Document(text=report.text, id=name.removesuffix(".txt"), mentions=mentions)


KNOWTATOR = Format("knowtator", lambda source: root_tag(source) == "annotations", read, text_suffixes=(".txt",))
