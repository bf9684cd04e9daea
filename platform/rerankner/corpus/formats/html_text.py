"""The text that a page of HTML shows, and where a browser's positions lie in it."""

from bisect import bisect_left, bisect_right
from collections import Counter
from html.parser import HTMLParser

from rerankner.corpus.document import Span

_EMPTY = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_OUTSIDE = {"html", "head", "body", "tbody"}  # which a browser adds where they are missing
_UNCOUNTED = {"script", "title"}
_SELF_ENDING = {"dd", "dt", "li", "p", "td", "th", "tr"}  # at the next of their kind
_BLOCKS = {*_SELF_ENDING, "article", "blockquote", "div", "hr", "pre", "section", *(f"h{n}" for n in range(1, 7))}


class Page(HTMLParser):
    """A browser counts the characters of the text nodes, and one for each <br>. `text` also parts the blocks."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._parts: list[str] = []
        self._counted = 0
        self._breaks: list[int] = []  # where a line end was added, as a browser counts
        self._open: list[tuple[str, int, Counter[str]]] = [("", 0, Counter())]  # a tag, its node and its children
        self._nodes: dict[tuple[int, str], int] = {}  # by the parent and a step such as p[2]
        self._starts = [0]  # of the nodes
        self._in_head = self._is_parted = False
        self.feed(html.replace("\r\n", "\n"))
        self.close()
        self.text = "".join(self._parts)

    def span(self, start: int, end: int) -> Span:
        return start + bisect_right(self._breaks, start), end + bisect_left(self._breaks, end)

    def start_of(self, path: str) -> int | None:
        """Of the node at an XPath such as /p[2]/text()[1]."""
        node: int | None = 0
        for step in filter(None, path.split("/")):
            if node is not None and step.partition("[")[0] not in _OUTSIDE:
                node = self._nodes.get((node, step if "[" in step else f"{step}[1]"))
        return None if node is None else self._starts[node]

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._in_head = tag == "head" or (self._in_head and tag != "body")
        if tag in _OUTSIDE:
            return
        if tag in _SELF_ENDING and self._open[-1][0] == tag:
            self._open.pop()
        node = self._add_node(tag)
        self._is_parted |= tag in _BLOCKS
        if tag == "br":
            self._add_text("\n")
        elif tag not in _EMPTY:
            self._open.append((tag, node, Counter()))

    def handle_endtag(self, tag: str) -> None:
        self._in_head &= tag != "head"
        self._is_parted |= tag in _BLOCKS
        near = [name for name, _, _ in self._open[:-100:-1]]
        if tag in near:
            del self._open[-near.index(tag) - 1 :]

    def handle_data(self, data: str) -> None:
        if not self._in_head and (tag := self._open[-1][0]) not in _UNCOUNTED:
            self._add_node("text()")
            self._add_text(" " * len(data) if tag == "style" else data)

    def _add_node(self, name: str) -> int:
        _, parent, children = self._open[-1]
        children[name] += 1
        self._nodes[parent, f"{name}[{children[name]}]"] = len(self._starts)
        self._starts.append(self._counted)
        return len(self._starts) - 1

    def _add_text(self, text: str) -> None:
        if self._is_parted and self._parts and "\n" not in self._parts[-1][-1:] + text[:1]:
            self._breaks.append(self._counted)
            self._parts.append("\n")
        self._is_parted = False
        self._parts.append(text)
        self._counted += len(text)
