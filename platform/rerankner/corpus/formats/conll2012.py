"""The columns of CoNLL-2011 and 2012, as OntoNotes is distributed and as LitBank and the reference scorer vary them.

The word is fourth, entities are `(ORG*` ... `*)` in the eleventh, and coreference is `(3` ... `3)` in the last.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from sys import intern

from rerankner._errors import quote
from rerankner.corpus.chains import chained
from rerankner.corpus.document import OURS, Document, Mention, TokenisedSentence, document_of_words
from rerankner.corpus.formats.format import UNREAD_COREFERENCE, Format
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source, marked_encoding
from rerankner.corpus.reading.tables import table_lines

KEPT_COLUMNS = {"pos": 4, "parse": 5, "speakers": 9}

_WORD, _ENTITIES, _COLUMNS = 3, 10, 12
_LONGEST_LINE = 1_000_000  # since the limit on items counts this format's lines, and not its cells
_BLANK = {"-", "_", "*", ""}
_BEGIN = re.compile(r"# *begin document\b\s*(?:\((.*)\);? *(?:part (\S+))?|(.*))")
_END = re.compile(r"# *end document")
_BRACKETS = re.compile(r"((?:\([^\s()*]+)*)\*?(\)*)")
_LINK = re.compile(r"\(([^\s()|*]+)\)|\(([^\s()|*]+)|([^\s()|*]+)\)")
_NUMBERED = re.compile(r"[0-9()|]*[()][0-9()|]*")
_UNLIKE = "read here, but not by the reference scorer"


_Row = tuple[int, tuple[str, ...]]  # a line's number, and its cells


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    for id, line, sentences in _parts(source, options):
        rows = [row for sentence in sentences for row in sentence]
        is_narrow = options.layer is None and all(len(cells) < _COLUMNS for _, cells in rows)
        has_entities = options.annotated and options.layer != "coreference" and not is_narrow
        words = (
            TokenisedSentence(_words(source, sentence), _entities(source, sentence) if has_entities else [])
            for sentence in sentences
        )
        document = replace(document_of_words(words, id, source.counted), _origin=source.place(line))
        if options.layer == "coreference" and options.annotated:
            document = replace(document, mentions=_chains(source, document, rows), extra=_layers(rows))
        elif options.layer is None and document.mentions and any(cells[-1] not in _BLANK for _, cells in rows):
            source.note(line, UNREAD_COREFERENCE)
        yield document


def _parts(source: Source, options: ReadOptions) -> Iterator[tuple[str, int, list[list[_Row]]]]:
    """Each one's id, first line and sentences."""

    def note(line: int, oddity: str) -> None:
        if options.layer == "coreference":
            source.note(line, oddity)

    if marked_encoding(source.data):
        note(1, f"Files with a byte order mark, {_UNLIKE}")
    id, opened_at = None, 0
    sentences: list[list[_Row]] = [[]]
    for number, line in table_lines(source):
        if len(line) > _LONGEST_LINE:
            raise source.error(number, f"the line is over the limit of {_LONGEST_LINE:,} characters.")
        is_marked = line[:1] == "#"
        if not line or line.isspace():
            if sentences[-1]:
                sentences.append([])
        elif is_marked and (begin := _BEGIN.match(line)):
            if id is not None:
                break
            name = (begin[3] or "").strip() if begin[1] is None else begin[1]
            id, opened_at, sentences = f"{name}:{begin[2]}" if begin[2] else name, number, [[]]
            if begin[2] and line != line.rstrip():
                note(number, "Document names with a space after them, which the reference scorer takes for their part")
        elif is_marked and _END.match(line) and id is not None:
            yield id, opened_at, [sentence for sentence in sentences if sentence]
            id = None
        elif is_marked and not (id is not None and _NUMBERED.fullmatch(line.split()[-1])):
            if id is not None:
                note(number, "Comment lines, which the reference scorer counts as tokens")
        elif id is None:
            raise source.error(number, "expected '#begin document (name); part 000' before the first word.")
        else:
            cells = line.split("\t")
            if " " in line or not cells[0] or not (cells[-1] or cells[-2] == "_"):  # few lines need a closer look
                cells = _cells(line)
            is_spaced = options.layer == "coreference" and "\t" not in line
            if is_spaced and any(_NUMBERED.fullmatch(cell) and len(cell) > 1 for cell in cells[:-1]):
                note(number, "Words with a bracket and a number, which the reference scorer takes for mentions")
            del cells[_COLUMNS - 1 : -1]  # the arguments of predicates
            sentences[-1].append((number, tuple(map(intern, cells))))
    if id is not None:
        raise source.error(opened_at, f"the document {id}, which begins here, has no '#end document'.")


def _cells(line: str) -> list[str]:
    """LitBank's empty cell is empty, and so has to be told from a stray tab after the last one."""
    if "\t" not in line.strip():
        return line.split()
    cells = [cell.strip() for cell in line.split("\t")]
    while not cells[-1] and (cells[-2] in ("", "-") or _NUMBERED.fullmatch(cells[-2])):
        cells.pop()
    return cells


def _words(source: Source, rows: Sequence[_Row]) -> list[str]:
    """Files that are only meant for scoring may have as little as a name and the last column."""
    words = [cells[_WORD if len(cells) > _WORD + 1 else max(0, len(cells) - 2)] or "_" for _, cells in rows]
    if "[WORD]" in words:
        problem = "this is a skeleton, whose words are masked. Read the *_conll files made from it."
        raise source.error(rows[words.index("[WORD]")][0], problem)
    return words


def _entities(source: Source, rows: Sequence[_Row]) -> list[tuple[Sequence[int], str]]:
    mentions: list[tuple[Sequence[int], str]] = []
    opened: list[tuple[int, str]] = []
    for index, (line, cells) in enumerate(rows):
        if len(cells) < _COLUMNS or not cells[_WORD]:
            raise source.unexpected(line, f"{_COLUMNS} or more columns with the word fourth", [*cells])
        if (cell := cells[_ENTITIES]) in _BLANK:
            continue
        if not (brackets := _BRACKETS.fullmatch(cell)):
            raise source.unexpected(line, "*, (LABEL*, *) or (LABEL) in column 11", cell)
        opened += [(index, label) for label in brackets[1].split("(")[1:]]
        for _ in brackets[2]:
            if not opened:
                raise source.error(line, "this ) in column 11 closes no mention.")
            start, label = opened.pop()
            mentions.append((range(start, index + 1), label))
    if opened:
        raise source.error(rows[opened[0][0]][0], "the mention that opens here is not closed in its sentence.")
    return mentions


def _chains(source: Source, document: Document, rows: Sequence[_Row]) -> tuple[Mention, ...]:
    """By chain, in the order that the chains are met, since a span that is in two stays in the first."""
    spans: dict[str, list[tuple[int, int]]] = {}
    opened: dict[str, list[int]] = defaultdict(list)
    for index, line, cell in [(i, line, cells[-1]) for i, (line, cells) in enumerate(rows) if cells[-1] not in _BLANK]:
        if (links := _links(cell)) is None:
            expected = "expected -, (3, 3) or (3) in the last column"
            raise source.error(line, f"{expected} of the document {document.id}, but found {quote(cell)}.")
        if not _NUMBERED.fullmatch(cell):
            source.note(line, f"Chains whose id is not a number, {_UNLIKE}")
        whole, opening, closing = links  # in the order that the reference takes them
        for id in whole:
            spans.setdefault(id, []).append((index, index))
        for id in opening:
            spans.setdefault(id, [])
            opened[id].append(index)
        for id in closing:
            if not opened[id]:
                raise source.error(line, f"{id}) closes no mention in the document {document.id}.")
            spans[id].append((opened[id].pop(), index))
    if left := [(starts[0], id) for id, starts in opened.items() if starts]:
        start, id = min(left)
        raise source.error(rows[start][0], f"({id} is never closed in the document {document.id}.")
    clusters = {id: int(id) if re.fullmatch("0|[1-9][0-9]{0,17}", id) else id for id in spans}
    return tuple(source.counted(chained(document, *span, clusters[id])) for id in spans for span in spans[id])


@lru_cache(maxsize=4096)
def _links(cell: str) -> list[list[str]] | None:
    """The chains that have a mention of this one token, that open one, and that close one."""
    if _LINK.sub("", cell).strip("|"):
        return None
    return [[*filter(None, ids)] for ids in zip(*_LINK.findall(cell), ("", "", ""), strict=True)]


def _layers(rows: Sequence[_Row]) -> dict[str, object]:
    """A cell for each token, of the columns that are filled in."""
    table = [cells for _, cells in rows]
    if min(map(len, table), default=0) < _COLUMNS:
        return {}
    columns = {name: itemgetter(place) for name, place in KEPT_COLUMNS.items()}
    filled = {name: [*map(cell, table)] for name, cell in columns.items() if not _BLANK.issuperset(map(cell, table))}
    return {OURS: filled} if filled else {}


def _recognises(source: Source) -> bool:
    first = (line for line in source.head_lines if _BEGIN.match(line) or line[:1] not in ("#", ""))
    return bool(_BEGIN.match(next(first, "")))


CONLL2012 = Format("conll2012", _recognises, read, has_two_layers=True)
