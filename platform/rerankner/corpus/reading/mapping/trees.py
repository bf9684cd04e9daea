"""JSON, XML and tables as the same kind of thing: records of objects, lists and values, which a path can walk."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from rerankner.corpus.reading.markup import Node, parse_xml
from rerankner.corpus.reading.records import Record, holds_records, literal, records
from rerankner.corpus.reading.source import Source, Where
from rerankner.corpus.reading.tables import Heading, corpus_records, find_heading, first_rows

PARENT, KEY, TEXT = "_parent", "_key", "_text"


def is_xml(source: Source) -> bool:
    return source.head.startswith("<")


def is_tree(source: Source) -> bool:
    return is_xml(source) or holds_records(source) or _heading(source) is not None


def trees(source: Source) -> Iterator[tuple[Where, Record]]:
    if is_xml(source):
        root = parse_xml(source)
        yield root.line, _element(root)
    elif not holds_records(source) and (heading := _heading(source)):
        for line, row in corpus_records(source, heading):
            yield line, {name: _cell(cell) for name, cell in row.items()}
    else:
        yield from records(source)


def _heading(source: Source) -> Heading | None:
    """The first row of names that is as wide as most of the rows under it, which a title is not."""

    def fits(heading: Heading) -> bool:
        names = [name for name in heading.names if name]
        if len(names) < 2 or 2 * len(names) <= len(heading.names) or any(map(str.isdecimal, names)):
            return False
        rows = first_rows(source, heading)
        return 2 * sum(len(row) == len(heading.names) for row in rows) > len(rows)

    return find_heading(source, fits)


def _cell(cell: str) -> Any:
    if cell == "[]" or cell.startswith(("[[", "[(", "[{", "{")):
        with suppress(ValueError):  # a text may start as a list does
            return literal(cell)
    return cell


def _element(node: Node) -> Record:
    """Its attributes, its own text, and a list for each kind of child. A lone child with only text is that text."""
    children: dict[str, list[Node]] = defaultdict(list)
    for child in node.every("*"):
        children[_local(child.tag)].append(child)
    record: Record = {_local(name): value for name, value in node.attrib.items()}
    for tag, (first, *others) in children.items():
        is_plain = not (others or first.attrib or len(first))
        record[tag] = first.text or "" if is_plain else [*map(_element, (first, *others))]
    if (text := "".join([node.text or "", *(child.tail or "" for child in node)])).strip():
        record[TEXT] = text
    return record


def _local(name: str) -> str:
    return name.rpartition("}")[2]


class _Object(dict[str, Any]):
    """JMESPath cannot go up a tree. But it asks for a key with `get`, which can."""

    __slots__ = ("place",)
    place: dict[str, Any]

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else self.place.get(key, default)


class _List(list[Any]):
    __slots__ = ("place",)
    place: dict[str, Any]

    def get(self, key: str) -> Any:
        return self.place.get(key)


def with_places(value: Any, place: dict[str, Any] | None = None) -> Any:
    """A copy in which `_parent` is the object that holds a thing or its list, and `_key` is its key there."""
    copy: _Object | _List
    if isinstance(value, dict):
        copy = _Object()
        copy.update((key, with_places(each, {PARENT: copy, KEY: key})) for key, each in value.items())
    elif isinstance(value, list):
        copy = _List(with_places(each, place) for each in value)
    else:
        return value
    copy.place = place or {}
    return copy
