"""Tag columns, as in CoNLL: a word a line with one or more layers of tags, and a blank line between sentences."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from sys import intern

from rerankner._errors import quote
from rerankner.corpus.document import Document, document_of_words
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.formulas import table_lines
from rerankner.corpus.formats.tags import is_tag
from rerankner.corpus.formats.word_rows import WordRows
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source

# CoNLL-2003 has a layer of syntactic chunks that is written just as the entities are.
_CHUNKS = {"ADJP", "ADVP", "CONJP", "INTJ", "LST", "NP", "PP", "PRT", "SBAR", "UCP", "VP", "NC", "PC", "VC"}
_NEW_DOCUMENT = re.compile(r"-DOCSTART-|#\s*newdoc\b")
_CELL = re.compile(r"[^ \t]+")


def recognises(source: Source) -> bool:
    rows = [line.split() for line in source.head_lines if line.strip() and not line.startswith("#")]
    return 2 * sum(any(map(is_tag, cells[1:])) for cells in rows) > len(rows)


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    table, documents = _table(source)
    if not table.rows:
        return
    word = options.word_column - 1 if options.word_column else int(_is_numbered(table.rows))
    layers = [column - 1 for column in options.tag_columns or ()] or _tag_columns(source, table, word)
    needed = max(word, *layers) + 1
    usual = Counter(map(len, table.rows)).most_common(1)[0][0]
    for line, cells in zip(table.lines, table.rows, strict=True):
        if len(cells) < needed or not cells[word]:
            raise source.error(
                line, f"expected a word in column {word + 1} and a tag in column {needed}, but found {quote([*cells])}."
            )
        if len(cells) > usual and is_tag(cells[usual]):
            raise source.error(
                line, f"most lines have {usual} columns, but this one has a tag after them: {quote([*cells])}."
            )

    sentences = zip(table.sentences(source, word, layers), documents, strict=True)
    for document, group in groupby(sentences, key=itemgetter(1)):
        if document:
            yield document_of_words(map(itemgetter(0), group), None, source.spend)
        else:  # where the file marks no documents, each sentence is one
            yield from (document_of_words([sentence], None, source.spend) for sentence, _ in group)


def _table(source: Source) -> tuple[WordRows, list[int]]:
    """With each sentence's document, which is 0 until the file has marked the start of one."""
    tabs = Counter("\t" in text for _, line in source.lines() if (text := line.strip()) and line[0] != "#")
    split = lru_cache(maxsize=1 << 16)(_at_tabs if tabs[True] > tabs[False] else _at_spaces)  # most lines recur
    table, documents = WordRows(), []
    document, inside = 0, False
    for number, line in table_lines(source):
        if not line or line.isspace():
            inside = False
        elif line[0] in "-#" and _NEW_DOCUMENT.match(line):
            document, inside = document + 1, False
        elif inside or line[0] != "#" or not _is_comment(line, split(line)):
            if not inside:
                table.starts.append(len(table.rows))
                documents.append(document)
                inside = True
            table.rows.append(split(line))
            table.lines.append(number)
    return table, documents


def _at_tabs(line: str) -> tuple[str, ...]:
    return tuple([intern(cell.strip(" ")) for cell in line.rstrip().split("\t")])


def _at_spaces(line: str) -> tuple[str, ...]:
    return tuple(map(intern, _CELL.findall(line)))


def _is_comment(line: str, cells: Sequence[str]) -> bool:
    """A word can start with # too, but then tags follow it."""
    return bool(re.match(r"#\s*[\w.:]+ = ", line)) or not any(map(is_tag, cells[1:]))


def _is_numbered(rows: Sequence[Sequence[str]]) -> bool:
    return 10 * sum(cells[0].isdecimal() for cells in rows if len(cells) > 2) > 9 * len(rows)


def _tag_columns(source: Source, table: WordRows, word: int) -> list[int]:
    """Those that are mostly tags, so that one mistyped tag is an error and does not hide its whole layer."""
    labels: dict[int, set[str]] = {}
    rows = table.rows
    for column in range(word + 1, max(map(len, rows))):
        rows = [cells for cells in rows if column < len(cells)]
        values = Counter(map(itemgetter(column), rows))
        if 2 * sum(count for value, count in values.items() if is_tag(value)) > len(table.rows):
            labels[column] = {value[2:] for value in values if value != "O"}
    after_tagger = [c for c in labels if c - 1 != word and c - 1 not in labels]  # parts of speech come before
    chunks = [column for column in after_tagger if labels[column] & {"NP", "NC"} and labels[column] <= _CHUNKS]
    if len(chunks) == len(labels):
        chunks = []
    for column in chunks:
        source.note(f"column {column + 1}", "Columns of syntactic chunks, not read as entities (see data.tag_columns)")
    if not labels:
        raise source.error(
            table.lines[0], "no column holds tags such as O, B-PER and I-PER. Name one with data.tag_columns."
        )
    return [column for column in labels if column not in chunks]


COLUMNS = Format("columns", recognises, read)
