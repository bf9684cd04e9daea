"""XML with line numbers, no entity expansion, and a limit on nesting."""

import re
from collections.abc import Callable
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from rerankner.corpus.reading.source import Source

MAX_DEPTH = 100

_BLOCK = 1 << 24
_FIRST_TAG = re.compile(r"<([A-Za-z_][\w.-]*)")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


class Node(Element):
    __slots__ = ("line",)
    line: int

    def every(self, path: str) -> list["Node"]:
        return [node for node in self.iterfind(path) if isinstance(node, Node)]


def has_root(tag: str) -> Callable[[Source], bool]:
    def recognises(source: Source) -> bool:
        first = _FIRST_TAG.search(_COMMENT.sub("", source.head)) if source.head.startswith("<") else None
        return first is not None and first[1] == tag

    return recognises


def parse_xml(source: Source) -> Node:
    class Builder(TreeBuilder):
        depth = 0

        def start(self, tag: str, attributes: dict[str, str], /) -> Element:
            node = super().start(tag, attributes)
            assert isinstance(node, Node)
            node.line, self.depth = parser.parser.CurrentLineNumber, self.depth + 1
            if self.depth > MAX_DEPTH:
                raise source.error(node.line, f"the XML is nested beyond the limit of {MAX_DEPTH} elements.")
            return node

        def end(self, tag: str, /) -> Element:
            self.depth -= 1
            return super().end(tag)

    parser = DefusedXMLParser(target=Builder(element_factory=Node))
    text = source.text
    start = len(text) - len(text.lstrip())
    try:
        # Blank lines before the declaration are harmless, and move behind it so that line numbers hold.
        end = text.find(">") + 1 or len(text)
        parser.feed(text[start:end] + text[:start])
        for position in range(end, len(text), _BLOCK):
            parser.feed(text[position : position + _BLOCK])
        root = parser.close()
    except ParseError as error:
        raise source.error(error.position[0], f"not valid XML: {str(error).partition(':')[0]}.") from None
    except DefusedXmlException:
        problem = "the XML declares an entity, and entities are never expanded. Write out its text instead."
        raise source.error(parser.parser.CurrentLineNumber, problem) from None
    assert isinstance(root, Node)
    return root
