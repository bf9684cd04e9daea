"""GENIA's term XML, reduced as the nested NER literature does: five labels, and no coordinations.

Words are split at white space and at every term's edge. That tells a model where terms can begin and end, so
scores on GENIA overstate accuracy on raw text.
"""

from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

from rerankner.corpus.document import Document, TokenisedSentence, document_of_words
from rerankner.corpus.formats.format import Format
from rerankner.corpus.reading.markup import Node, parse_xml, root_tag
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source

_LABELS = ("DNA", "RNA", "protein", "cell_line", "cell_type")


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    """A document for each sentence, as the published splits cut through articles."""
    for article in parse_xml(source).every("article"):
        name = article.findtext("articleinfo/bibliomisc", "")
        for node in article.every(".//sentence"):
            if (sentence := _sentence(source, node)).words:
                yield replace(document_of_words([sentence], None, source.count_characters), extra={"article": name})


def _sentence(source: Source, sentence: Node) -> TokenisedSentence:
    words: list[str] = []
    labels: dict[range, str] = {}

    def visit(node: Element) -> None:
        start = len(words)
        words.extend((node.text or "").split())
        for child in node:
            visit(child)
            words.extend((child.tail or "").split())
        if (kind := node.get("sem")) is None or start == len(words):
            return
        span = range(start, len(words))
        label = next((label for label in _LABELS if kind.startswith(f"G#{label}")), None)
        if label is None:
            source.note(sentence.line, "GENIA's coordinations, and terms outside its five usual labels, left out")
        elif span not in labels or label == "protein":  # one label a span: protein, or else the inner one
            labels[span] = label

    visit(sentence)
    return TokenisedSentence(words, list(labels.items()))


GENIA = Format("genia", lambda source: root_tag(source) == "set", read)
