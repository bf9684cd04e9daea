"""WebAnno TSV 3, which INCEpTION exports too: a token a line with its offsets, and a column for each feature.

`PER[1]|LOC[2]` is two mentions, whose numbers tie their tokens together. In a chain, `*->3-2` is chain 3's second.
A relation is on its tail's first token, and names its head's: `1-4[2_1]` is from mention 2, at 1-4, to mention 1.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, repeat
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from rerankner.corpus.chains import LABEL
from rerankner.corpus.document import Document, Span, mention_in
from rerankner.corpus.formats.format import UNREAD_COREFERENCE, Format, starts_with
from rerankner.corpus.reading.facts import OF_RELATIONS, UNREADABLE, Link, details_of, linked
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source
from rerankner.corpus.reading.tables import tab_splitter

_LAYER = re.compile(r'"?#T_(SP|CH|RL)=([^\t"]*)')
_PLACE = re.compile(r"([0-9]+)-[0-9]+(\.[0-9]+)? ([0-9]{1,12})-([0-9]{1,12}) .+")
_VALUE = re.compile(r"((?:\\.|[^\\|\[])++)(?:\[([0-9]+)\])?")
_LINK = re.compile(r"(?<!\\)->([0-9]+)-([0-9]+)")
_ADDRESS = re.compile(r"([0-9]+-[0-9.]+)(?:\[([0-9]+)(?:_([0-9]+))?\])?")
_STACKED, _LISTED = re.compile(r"(?<!\\)\|"), re.compile(r"(?<!\\);")
LABEL_FEATURE = re.compile(r"value|(entity_?)?(label|type|category|class|tag)s?", re.IGNORECASE)
SYNTAX = re.compile(r"\.dkpro\.core\.api\.(?!ner\.)")  # parts of speech, lemmas, chunks and so on


class _Layer(NamedTuple):
    name: str
    label: int | None  # its column
    features: Mapping[int, str]  # the others, by their columns
    targets: Mapping[int, str]  # the columns that name other annotations, with those annotations' layers

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


class _Columns(NamedTuple):
    entities: dict[int, _Layer]  # by the columns of their labels
    chains: list[int]
    relations: list[_Layer]
    width: int


class _Found(NamedTuple):
    span: Span
    label: str
    details: Mapping[str, Any]


class _Row(NamedTuple):
    line: int
    span: Span
    cells: Sequence[str]


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    columns = _columns(source, options)
    document, rows = _tokens(source, columns.width)
    found: dict[Hashable, _Found] = {}
    ids: dict[Hashable, Hashable] = {}
    links: list[Link] = []
    is_coreference = options.layer == "coreference"
    for row in rows:
        for key, id, each, slots in _chained(row, columns) if is_coreference else _mentions(row, columns):
            if key in found:
                (start, end), (other_start, other_end) = found[key].span, row.span
                each = each._replace(span=(min(start, other_start), max(end, other_end)))
            else:
                links += slots
            found[key], ids[key] = each, id
        for layer in () if is_coreference else columns.relations:
            links += _relations(source, row, layer)
    if options.layer is None and columns.chains and found:
        source.notes.add(UNREAD_COREFERENCE, source.name)
    source.count_characters(sum(end - start for (start, end), _, _ in found.values()))
    mentions = {
        key: mention_in(document.text, [span], label, **details) for key, (span, label, details) in found.items()
    }
    kept = {key: mention for key, mention in mentions.items() if mention.spans}
    yield linked(source, replace(document, mentions=tuple(kept.values())), map(ids.get, kept), links)


def _columns(source: Source, options: ReadOptions) -> _Columns:
    """Each layer has a column for each feature, and one of those is the label."""
    columns, first = _Columns({}, [], [], 0), 3
    for kind, declared in (layer.groups() for layer in map(_LAYER.match, source.head_lines) if layer):
        name, *features = declared.strip().split("|")
        own = dict(enumerate(features or [""], start=first))
        first += len(own)
        if kind == "CH":
            columns.chains.extend(own)
        elif kind == "RL":
            targets = {first - 1: own.pop(first - 1).removeprefix("BT_")}
            label = _label_column(own) if own else None
            others = {column: feature for column, feature in own.items() if column != label}
            columns.relations.extend([] if SYNTAX.search(name) else [_Layer(name, label, others, targets)])
        else:
            labels = [] if SYNTAX.search(name) else [_label_column(own)]
            labels = [column for column in own if column + 1 in options.tag_columns] if options.tag_columns else labels
            # A slot has a column of roles, and then one of targets.
            targets = {column: layer for column, layer in own.items() if own.get(column - 1, "").startswith("ROLE_")}
            taken = {*labels, *targets, *(column - 1 for column in targets)}
            others = {column: feature for column, feature in own.items() if column not in taken}
            columns.entities.update({column: _Layer(name, column, others, targets) for column in labels})
    for column, layer in columns.entities.items():
        source.notes.detect(f"the layer {layer.short_name} in column {column + 1}")
    return columns._replace(width=first)


def _label_column(features: Mapping[int, str]) -> int:
    return min(features, key=lambda c: (not LABEL_FEATURE.fullmatch(features[c]), features[c] == "identifier"))


def _tokens(source: Source, width: int) -> tuple[Document, list[_Row]]:
    """The text is made of the tokens, as far apart as their offsets are. Those count UTF-16 units."""
    parts, tokens, rows = [], [], []
    sentences: dict[str, Span] = {}
    word, span, stated, split = "", (0, 0), (0, 0), tab_splitter(source)
    for line, content in source.lines():
        if not content.strip() or content.lstrip('"').startswith("#"):
            continue
        if len(cells := split(content)) < width or not (place := _PLACE.fullmatch(" ".join(cells[:3]))):
            expected = f"{width} columns, as in '1-1<tab>0-3<tab>Ada<tab>PER'"
            raise source.unexpected(line, expected, content)
        sentence, start, end = place[1], int(place[3]), int(place[4])
        if place[2]:  # a part of the token above
            units = word.encode("utf-16-le")
            a, b = (len(units[: 2 * max(0, at - stated[0])].decode("utf-16-le", "ignore")) for at in (start, end))
            rows.append(_Row(line, (span[0] + a, span[0] + b), cells))
            continue
        line_end = "\n" if sentences and sentence not in sentences else ""
        source.count_characters(gap := max(start - stated[1], len(line_end)))
        word, stated = _unescaped(cells[2]), (start, end)
        span = (span[1] + gap, span[1] + gap + len(word))
        parts += [line_end.ljust(gap), word]
        tokens.append(span)
        sentences[sentence] = (sentences.get(sentence, span)[0], span[1])
        rows.append(_Row(line, span, cells))
    document = Document(text="".join(parts), tokens=tuple(tokens), sentences=tuple(sentences.values()))
    return replace(document, id=document_name(source), _origin=source.name), rows


def _mentions(row: _Row, columns: _Columns) -> Iterator[tuple[Hashable, Hashable, _Found, Sequence[Link]]]:
    """Each with what ties its rows together, what relations know it by, and its slots.

    Every feature lists a token's mentions in the same order. A mention with no value is labelled with its layer's name.
    """
    for column, layer in columns.entities.items():
        if not (stack := _stack(row, column)):
            continue
        features = {name: _stack(row, other) for other, name in layer.features.items()}
        for level, (value, number) in enumerate(stack):
            id = (layer.name, number or row.cells[0])
            stated = [(name, each[level][0]) for name, each in features.items() if level < len(each)]
            details = details_of((name, _unescaped(text)) for name, text in stated if text != "*")
            found = _Found(row.span, layer.short_name if value == "*" else _unescaped(value), details)
            yield (column, number or (row.line, value)), id, found, [*_slots(row, layer, level, id)]


def _chained(row: _Row, columns: _Columns) -> Iterator[tuple[Hashable, Hashable, _Found, Sequence[Link]]]:
    for column in columns.chains:
        for number, link in _LINK.findall(row.cells[column]):
            yield (column, number, link), None, _Found(row.span, LABEL, {"cluster": f"{column + 1}-{number}"}), ()


def _stack(row: _Row, column: int) -> list[tuple[str, str]]:
    """Each value, with its mention's number if it has one."""
    return _VALUE.findall(row.cells[column]) if row.cells[column] != "_" else []


def _slots(row: _Row, layer: _Layer, level: int, id: Hashable) -> Iterator[Link]:
    for column, target_layer in layer.targets.items():
        roles, targets = ("".join(_STACKED.split(row.cells[each])[level : level + 1]) for each in (column - 1, column))
        for role, target in zip(_LISTED.split(roles), targets.split(";"), strict=False):
            if (address := _ADDRESS.fullmatch(target)) and (name := _VALUE.match(role)):
                label = layer.short_name if name[1] == "*" else _unescaped(name[1])
                yield Link(row.line, label, id, (target_layer, address[2] or address[1]))


def _relations(source: Source, row: _Row, layer: _Layer) -> Iterator[Link]:
    [(column, between)] = layer.targets.items()
    if row.cells[column] == "_":
        return
    labels = [] if layer.label is None else _stack(row, layer.label)
    source.note(row.line, OF_RELATIONS, sum(v != "*" for other in layer.features for v, _ in _stack(row, other)))
    for target, (label, _) in zip(row.cells[column].split("|"), chain(labels, repeat(("*", ""))), strict=False):
        if address := _ADDRESS.fullmatch(target):
            head, tail = ((number or "").lstrip("0") for number in address.group(2, 3))  # 0 is a mention with no number
            name = layer.short_name if label == "*" else _unescaped(label)
            yield Link(row.line, name, (between, head or address[1]), (between, tail or row.cells[0]))
        else:
            source.note(row.line, UNREADABLE)


def _unescaped(value: str) -> str:
    return re.sub(r"\\(.)", lambda found: {"t": "\t", "n": "\n", "r": "\r"}.get(found[1], found[1]), value)


def document_name(source: Source) -> str:
    """A project's export has a folder for each document, with a file for each annotator."""
    folder = PurePosixPath(source.name.replace("::", "/")).parent
    return folder.name if folder.parent.name in ("annotation", "curation") else source.stem


WEBANNO = Format("webanno", starts_with('"*#FORMAT=WebAnno TSV 3'), read, has_two_layers=True, copies="each member")
