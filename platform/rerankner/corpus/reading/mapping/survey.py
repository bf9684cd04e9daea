"""A file of unknown shape as tables: one for its records, and one for each list of things that is nested in them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from rerankner.corpus.reading.mapping.reader import numbers_in
from rerankner.corpus.reading.mapping.trees import KEY, PARENT, is_xml, trees
from rerankner.corpus.reading.source import Source

MAX_DEPTH = 24  # of objects and lists
MAX_PATHS = 1000  # different ones, to lists and to values

Column = dict[int, Any]  # by the item's number. An item that lacks the value is not in it


class TooIntricateError(Exception):
    """The file is too deep or too wide for every mapping to be tried."""


@dataclass(eq=False)
class Level:
    """The things at one path. A path that ends in `*` gathers the lists under all of an object's keys."""

    path: str = ""  # from an item of the parent
    parent: "Level | None" = None
    hops: int = 0  # how many times `_parent` leads from an item to the parent's
    owners: list[int] = field(default_factory=list)  # each item's, in the parent. A record's is its file
    columns: dict[str, Column] = field(default_factory=lambda: defaultdict(dict))
    children: dict[str, "Level"] = field(default_factory=dict)

    def walk(self) -> Iterator["Level"]:
        yield self
        for child in self.children.values():
            yield from child.walk()

    def lineage(self) -> list["Level"]:
        """From itself up to the records."""
        return [self, *(self.parent.lineage() if self.parent else ())]

    def below(self, above: "Level | None") -> list["Level"]:
        """From itself up to, but without, that one or else the records."""
        lineage = self.lineage()
        return lineage[: lineage.index(above) if above else -1]

    def path_from(self, above: "Level | None") -> str | None:
        steps = [level.path for level in reversed(self.below(above))]
        if len(steps) < 2 and not self.is_gathered:
            return steps[0] if steps else None
        path = ".".join(step.removesuffix("[]") + "[]" for step in steps)
        return path + "[]" * (self.path.endswith("[]") and len(steps) > 1)  # it is a list of lists

    def path_to(self, above: "Level", path: str) -> str:
        return f"{PARENT}." * sum(level.hops for level in self.below(above)) + path

    def owners_in(self, above: "Level | None", items: Sequence[int]) -> Sequence[int]:
        """With None, the numbers of their files."""
        for level in self.below(above) if above else self.lineage():
            items = [level.owners[item] for item in items]
        return items

    @property
    def is_gathered(self) -> bool:
        return self.path.endswith("*[]")


def survey(sources: Sequence[Source]) -> Level:
    top, paths = Level(), set[tuple[Level, str]]()

    def count(level: Level, path: str) -> None:
        paths.add((level, path))
        if len(paths) > MAX_PATHS:
            raise TooIntricateError

    def add(parent: Level, path: str, hops: int, owner: int, value: object, depth: int, key: str = "") -> None:
        if (level := parent.children.get(path)) is None:
            count(parent, path)
            level = parent.children[path] = Level(path, parent, hops)
        level.owners.append(owner)
        if key:
            level.columns[KEY][len(level.owners) - 1] = key
        visit(level, len(level.owners) - 1, "", 0, value, depth + 1)

    def visit(level: Level, item: int, path: str, hops: int, value: object, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise TooIntricateError
        if isinstance(value, dict):
            visit_object(level, item, path, hops + 1, value, depth + 1)
        elif isinstance(value, list) and not path:
            for place, each in enumerate(value[:8]):
                visit(level, item, f"[{place}]", hops, each, depth + 1)
        elif isinstance(value, list) and value and all(map(_holds_objects, value)):
            for each in () if level.is_gathered else chain.from_iterable(value):
                add(level, f"{path}[]", hops, item, each, depth)
        elif isinstance(value, list) and value and isinstance(value[0], dict | list):
            for each in () if level.is_gathered else value:
                add(level, path, hops, item, each, depth)
            # One thing without offsets, such as a label or an element with attributes, is also a part of its holder.
            if len(value) == 1 and isinstance(value[0], dict) and not _has_offsets(value[0]):
                for key, each in value[0].items():
                    if isinstance(each, str) and not each[:1].isdecimal():
                        visit(level, item, _joined(f"{path}[0]", key), hops, each, depth)
        elif value is not None and path:
            if path not in level.columns:
                count(level, path)
            level.columns[path][item] = value

    def visit_object(level: Level, item: int, path: str, hops: int, value: dict[str, Any], depth: int) -> None:
        if level is top and is_alone and _is_keyed(value):
            for key, each in value.items():
                add(level, _joined(path, None), hops, item, each, depth, key)
            return
        gathers = not level.is_gathered and (in_xml or (path and all(type(each) is list for each in value.values())))
        for key, each in value.items():
            visit(level, item, _joined(path, key), hops, each, depth)
            for one in each if gathers and isinstance(each, list) else ():
                if isinstance(one, dict | list):
                    add(level, _joined(path, None) + "[]", hops, item, one, depth, key)

    for number, source in enumerate(sources):
        in_xml, records = is_xml(source), trees(source)
        ahead = [record for _, record in islice(records, 2)]
        is_alone = len(ahead) == 1 and not in_xml
        for record in chain(ahead, (record for _, record in records)):
            top.owners.append(number)
            visit(top, len(top.owners) - 1, "", 0, record, 0)
    return top


def _holds_objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _has_offsets(value: dict[str, Any]) -> bool:
    return sum(len(numbers_in(each)) for each in value.values() if not isinstance(each, list)) > 1


def _is_keyed(value: dict[str, Any]) -> bool:
    """Whether its keys are ids, each of a thing like the others."""
    first = next(iter(value.values()), None)
    is_thing = isinstance(first, dict) and any(isinstance(each, str) for each in first.values())
    return is_thing and len(value) > 1 and all(type(e) is dict and e.keys() & first.keys() for e in value.values())  # type: ignore[union-attr]


@lru_cache(maxsize=MAX_PATHS)
def _joined(path: str, key: str | None) -> str:
    """None is every key."""
    step = "*" if key is None else key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else json.dumps(key)
    return f"{path}.{step}" if path else step
