"""CoNLL-U with mentions in its last column: CorefUD's `Entity=(e1-person-1` ... `Entity=e1)`, or `NE=B-PER`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from rerankner._errors import quote
from rerankner.corpus.chains import LABEL
from rerankner.corpus.document import Document, Mention, TokenisedSentence, document_of_words, mention_of_words
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.tags import layer_mentions
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source
from rerankner.corpus.reading.tables import tab_splitter

_ID = re.compile(r"[0-9]+([-.][0-9]+)?")  # of a word, or else of a range of words or an empty node
_ENTITY = re.compile(r"(?:^|\|)Entity=([^|]*[()][^|]*)")
_TAG = re.compile(r"(?:^|\|)(?i:ner?|name|entity)=(O(?=\||$)|[BIELSU]-[^|]+)")
_BRACKET = re.compile(r"(\(?)([^()]+)(\)?)")
_PART = re.compile(r"(.*)\[([0-9]+)/([0-9]+)\]")  # of a discontinuous mention
_COMMENT = re.compile(r"#\s*(newdoc|global\.Entity)\b(?:[^=]*=(.*))?")


@dataclass
class _Part:
    """A document, or all of a file that marks none."""

    id: str | None
    line: int
    words: list[str] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)  # of the sentences
    lines: list[int] = field(default_factory=list)  # of the words
    tags: list[str] = field(default_factory=list)
    # Each bracket's line, the words that it may start at and end before, and its text.
    brackets: list[tuple[int, int, int, str]] = field(default_factory=list)
    fields: Sequence[str] = ("eid", "etype")


def recognises(source: Source) -> bool:
    last_cells = [cells[-1] for cells in map(tab_splitter(source), source.head_lines) if len(cells) == 10]
    return "# global.Entity" in source.head or any(_ENTITY.search(cell) or _TAG.search(cell) for cell in last_cells)


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    for part in (part for part in _parts(source) if part.words):
        bounds = list(pairwise([*part.starts, len(part.words)]))
        found = layer_mentions(source, part.tags, part.lines, bounds, options)
        sentences = [TokenisedSentence(part.words[a:b], each) for (a, b), each in zip(bounds, found, strict=True)]
        if not part.brackets and part.id is None:
            yield from (document_of_words([sentence], None, source.counted) for sentence in sentences)
            continue
        document = document_of_words(sentences, part.id or source.stem, source.counted)
        if part.brackets:
            document = replace(document, mentions=tuple(_chains(source, part, document, options)))
        yield replace(document, _origin=source.place(part.line))


def _parts(source: Source) -> Iterator[_Part]:
    part, inside, split = _Part(None, 1), False, tab_splitter(source)
    for number, line in source.lines():
        cells = split(line)
        if not any(cells) or cells[0].lstrip('"').startswith("#"):
            inside = False
            if (comment := _COMMENT.match(cells[0].strip('"'))) and comment[1] == "newdoc":
                yield part
                part = _Part((comment[2] or "").strip() or f"{source.stem}-{number}", number, fields=part.fields)
            elif comment:
                part.fields = (comment[2] or "").strip().split("-")
            continue
        if len(cells) != 10 or not (id := _ID.fullmatch(cells[0])) or not cells[1]:
            raise source.error(number, f"expected ten columns, parted by tabs, with the word second: {quote(line)}.")
        first, misc = len(part.words), cells[-1]
        if not id[1]:
            part.starts += [] if inside else [first]
            part.words.append(cells[1])
            part.lines.append(number)
            part.tags.append(tag[1] if (tag := _TAG.search(misc)) else "O")
            inside = True
        if entity := _ENTITY.search(misc):
            part.brackets.append((number, first, len(part.words), entity[1]))
    yield part


def _chains(source: Source, part: _Part, document: Document, options: ReadOptions) -> Iterator[Mention]:
    tokens = document.tokens or ()
    opened: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
    fragments: dict[str, list[int]] = defaultdict(list)
    for line, first, stop, brackets in part.brackets:
        for opens, content, closes in _BRACKET.findall(brackets):
            values = dict(zip(part.fields, content.split("-"), strict=False))
            id = values.get("eid") or values.get("GRP") or content  # a closing bracket mostly has the id alone
            if opens:
                opened[id].append((line, first, values.get("etype") or values.get("entity") or LABEL))
            if not closes:
                continue
            if not opened[id]:
                raise source.error(line, f"{id}) closes no mention in the document {document.id}.")
            _, start, label = opened[id].pop()
            words: Sequence[int] = range(start, stop)
            if piece := _PART.fullmatch(id):
                source.count_characters(len(words))
                fragments[id := piece[1]] += words
                if piece[2] != piece[3]:
                    continue
                words = fragments.pop(id)
            source.note(line, "Mentions of words that are not in the text (zeros), left out", not words)
            if words:
                label, cluster = (label, None) if options.layer == "entities" else (LABEL, id)
                yield source.counted(mention_of_words(document.text, tokens, words, label, cluster=cluster))
    if left := [(starts[0][0], id) for id, starts in opened.items() if starts] + [(part.line, id) for id in fragments]:
        raise source.error(min(left)[0], f"a mention of {min(left)[1]} is never closed in the document {document.id}.")


CONLLU = Format("conllu", recognises, read)
