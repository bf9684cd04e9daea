"""WebAnno TSV 3, which INCEpTION exports too: a token a line with its offsets, and a column for each feature.

`PER[1]|LOC[2]` is two mentions, whose numbers tie their tokens together. In a chain, `*->3-2` is chain 3's second.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from rerankner.corpus.chains import LABEL
from rerankner.corpus.document import Document, Span, mention_in
from rerankner.corpus.formats.format import NOT_MODELLED, UNREAD_COREFERENCE, Format, starts_with
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source
from rerankner.corpus.reading.tables import tab_splitter

_LAYER = re.compile(r'"?#T_(SP|CH|RL)=([^\t"]*)')
_PLACE = re.compile(r"([0-9]+)-[0-9]+(\.[0-9]+)? ([0-9]{1,12})-([0-9]{1,12}) .+")
_VALUE = re.compile(r"((?:\\.|[^\\|\[])++)(?:\[([0-9]+)\])?")
_LINK = re.compile(r"(?<!\\)->([0-9]+)-([0-9]+)")
_LABEL_FEATURE = re.compile(r"value|(entity_?)?(label|type|category|class|tag)s?", re.IGNORECASE)
_SYNTAX = re.compile(r"\.dkpro\.core\.api\.(?!ner\.)")  # parts of speech, lemmas, chunks and so on


class _Columns(NamedTuple):
    entities: dict[int, str]  # with their layers' names
    chains: list[int]
    relations: list[int]
    width: int


class _Row(NamedTuple):
    line: int
    span: Span
    cells: Sequence[str]


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    columns = _columns(source, options)
    document, rows = _tokens(source, columns.width)
    found: dict[Hashable, tuple[Span, str, str | None]] = {}
    for row in rows:
        source.note(row.line, NOT_MODELLED, sum(row.cells[column] != "_" for column in columns.relations))
        for key, label, chain in _links(row, columns) if options.layer == "coreference" else _values(row, columns):
            start, end = found[key][0] if key in found else row.span
            found[key] = ((min(start, row.span[0]), max(end, row.span[1])), label, chain)
    if options.layer is None and columns.chains and found:
        source.notes.add(UNREAD_COREFERENCE, source.name)
    source.count_characters(sum(end - start for (start, end), _, _ in found.values()))
    mentions = [mention_in(document.text, [span], label, cluster=chain) for span, label, chain in found.values()]
    yield replace(document, mentions=tuple(mention for mention in mentions if mention.spans))


def _columns(source: Source, options: ReadOptions) -> _Columns:
    """Each span layer gives the column of one feature, which is the label."""
    columns, first = _Columns({}, [], [], 0), 3
    for kind, declared in (layer.groups() for layer in map(_LAYER.match, source.head_lines) if layer):
        layer, *features = declared.strip().split("|")
        name, own = layer.rpartition(".")[2], range(first, first := first + max(1, len(features)))
        if kind == "CH":
            columns.chains.extend(own)
        elif kind == "RL":
            columns.relations.append(own[0])
        elif options.tag_columns:
            columns.entities.update({column: name for column in own if column + 1 in options.tag_columns})
        elif not _SYNTAX.search(layer):
            ranks = [(not _LABEL_FEATURE.fullmatch(each), each == "identifier") for each in features or [""]]
            columns.entities[own[ranks.index(min(ranks))]] = name
    for column, name in columns.entities.items():
        source.notes.detect(f"the layer {name} in column {column + 1}")
    return columns._replace(width=first)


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
    return replace(document, id=_document_name(source), _origin=source.name), rows


def _values(row: _Row, columns: _Columns) -> Iterator[tuple[Hashable, str, None]]:
    """A mention with no value is labelled with its layer's name."""
    for column, layer in columns.entities.items():
        for value, number in _VALUE.findall(row.cells[column]) if row.cells[column] != "_" else ():
            yield (column, number or (row.line, value)), layer if value == "*" else _unescaped(value), None


def _links(row: _Row, columns: _Columns) -> Iterator[tuple[Hashable, str, str]]:
    for column in columns.chains:
        for chain, link in _LINK.findall(row.cells[column]):
            yield (column, chain, link), LABEL, f"{column + 1}-{chain}"


def _unescaped(value: str) -> str:
    return re.sub(r"\\(.)", lambda found: {"t": "\t", "n": "\n", "r": "\r"}.get(found[1], found[1]), value)


def _document_name(source: Source) -> str:
    """A project's export has a folder for each document, with a file for each annotator."""
    folder = PurePosixPath(source.name.replace("::", "/")).parent
    return folder.name if folder.parent.name in ("annotation", "curation") else source.stem


WEBANNO = Format("webanno", starts_with('"*#FORMAT=WebAnno TSV 3'), read, has_two_layers=True, copies="each member")
