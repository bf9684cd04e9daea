"""The head word of a span, from the parse column, by rules after Collins (1999).

They differ from his where a dependency grammar does: a content word heads its phrase, never `'s`, a preposition or an
auxiliary; a coordination is headed by its first conjunct; and `the student Ahmed` by the noun that the name follows.
A name keeps his head, its last word, so that `Obama` matches `Barack Obama`.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rerankner._errors import InputError
from rerankner.corpus.document import OURS, Document

_NOUNS = {"NN", "NNS", "NNP", "NNPS", "NX", "NML", "PRP", "JJR"}
_VERBS = {"VB", "VBD", "VBG", "VBN", "VBP", "VBZ"}
_MARKS = {",", ".", ":", "``", "''", "-LRB-", "-RRB-", "HYPH", "NFP", "POS"}
_FIRST, _LAST = 0, -1
_NOMINAL = (
    (_LAST, _NOUNS),
    (_FIRST, {"NP"}),
    (_LAST, {"$", "ADJP", "PRN"}),
    (_LAST, {"CD"}),
    (_LAST, {"JJ", "JJS", "RB", "QP"}),
    (_FIRST, {"VP", "S"}),
)
_CLAUSAL = ((_FIRST, {"VP"}), (_FIRST, _VERBS), (_FIRST, {"S", "SQ", "SINV", "SBAR"}), (_FIRST, {"ADJP", "NP"}))
_RULES = {
    **dict.fromkeys(("S", "SINV", "SQ", "SBAR", "SBARQ", "VP", "TOP"), _CLAUSAL),
    "PP": ((_FIRST, {"NP", "S", "SBAR", "PP"}),),
    "ADJP": ((_LAST, {"JJ", "JJR", "JJS", "VBN", "VBG"}), (_FIRST, {"ADJP"})),
    "QP": ((_FIRST, {"$"}), (_LAST, {"CD"})),
}
_MAX_DEPTH = 200


class _Node(NamedTuple):
    label: str
    first: int
    last: int
    children: Sequence["_Node"] = ()


class Heads:
    """Of one document. Spans and heads count its tokens."""

    def __init__(self, document: Document) -> None:
        layers, count = document.extra.get(OURS, {}), len(document.tokens or ())
        columns = [layers.get(name) for name in ("pos", "parse")]
        where = f"the document {document.id} ({document._origin})"
        if not all(isinstance(column, list) and len(column) == count for column in columns):
            raise InputError(
                f"Matching by heads needs the gold's part-of-speech and parse columns, but {where} has none."
            )
        trees = _trees(*columns)
        if trees is None:
            raise InputError(f"The brackets of the parse column do not balance, or nest too deep, in {where}.")
        self._trees, self._starts = trees, [tree.first for tree in trees]

    def of(self, first: int, last: int) -> int:
        """A span that is no constituent is read as a noun phrase of its largest nodes."""
        trees = self._trees[bisect_right(self._starts, first) - 1 : bisect_right(self._starts, last)]
        return _head(_Node("NP", first, last, list(_largest(trees, first, last))))


def _trees(tags: Sequence[str], bits: Sequence[str]) -> list[_Node] | None:
    stack: list[tuple[str, list[_Node]]] = [("", [])]
    for index, (tag, bit) in enumerate(zip(tags, bits, strict=True)):
        stack += [(label, []) for label in re.findall(r"\(([^(*)]*)", bit)]
        stack[-1][1].append(_Node(tag, index, index))
        if not bit.count(")") < len(stack) <= _MAX_DEPTH:
            return None
        for _ in range(bit.count(")")):
            label, children = stack.pop()
            stack[-1][1].append(_Node(label.partition("-")[0], children[0].first, index, children))
    return stack[0][1] if len(stack) == 1 else None


def _largest(nodes: Sequence[_Node], first: int, last: int) -> Iterator[_Node]:
    for node in nodes:
        if first <= node.first and node.last <= last:
            yield node
        elif node.first <= last and first <= node.last:
            yield from _largest(node.children, first, last)


def _head(node: _Node) -> int:
    while node.children:
        children = [child for child in node.children if child.label not in _MARKS] or list(node.children)
        labels = [child.label for child in children]
        if "CC" in labels and _NOUNS.union(["NP"]).intersection(labels[: labels.index("CC")]):
            children = children[: labels.index("CC")]
        elif labels[-1] == "NNP" and "NN" in labels:
            noun = len(labels) - labels[::-1].index("NN")
            children = children[:noun] if set(labels[noun:]) == {"NNP"} else children
        found = (
            matches[end]
            for end, wanted in _RULES.get(node.label, _NOMINAL)
            if (matches := [child for child in children if child.label in wanted])
        )
        node = next(found, children[-1])
    return node.first
