"""Tag columns, as in CoNLL: a word a line with one or more layers of tags, and a blank line between sentences."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rerankner._errors import quote
from rerankner.corpus.document import Document, TokenisedSentence, document_of_words
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.tags import is_tag, layer_mentions
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source

# CoNLL-2003 has a layer of syntactic chunks that is written just as the entities are.
_CHUNKS = {"ADJP", "ADVP", "CONJP", "INTJ", "LST", "NP", "PP", "PRT", "SBAR", "UCP", "VP", "NC", "PC", "VC"}
_NEW_DOCUMENT = re.compile(r"-DOCSTART-|#\s*newdoc\b")


class _Row(NamedTuple):
    line: int
    cells: list[str]


class _Sentence(NamedTuple):
    document: int  # 0 until the file has marked the start of one
    rows: list[_Row]


def recognises(source: Source) -> bool:
    rows = [line.split() for line in source.head_lines if line.strip() and not line.startswith("#")]
    return 2 * sum(any(map(is_tag, cells[1:])) for cells in rows) > len(rows)


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    sentences = _sentences(source)
    rows = [row for sentence in sentences for row in sentence.rows]
    if not rows:
        return
    word = options.word_column - 1 if options.word_column else int(_is_numbered(sentences))
    layers = [column - 1 for column in options.tag_columns or ()] or _tag_columns(source, rows, word)
    needed = max(word, *layers) + 1
    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    for line, cells in rows:
        if len(cells) < needed or not cells[word]:
            raise source.error(
                line, f"expected a word in column {word + 1} and a tag in column {needed}, but found {quote(cells)}."
            )
        if len(cells) > usual and is_tag(cells[usual]):
            raise source.error(
                line, f"most lines have {usual} columns, but this one has a tag after them: {quote(cells)}."
            )

    mentions: list[list[tuple[Sequence[int], str]]] = [[] for _ in sentences]
    for layer in layers:
        tags = [[(row.line, row.cells[layer]) for row in sentence.rows] for sentence in sentences]
        for found, in_layer in zip(mentions, layer_mentions(source, tags), strict=True):
            found += in_layer
    # Where the file marks no documents, each sentence is one.
    groups = groupby(range(len(sentences)), key=lambda index: sentences[index].document or -index - 1)
    for _, indices in groups:
        parts = [TokenisedSentence([row.cells[word] for row in sentences[i].rows], mentions[i]) for i in indices]
        yield document_of_words(parts, None)


def _sentences(source: Source) -> list[_Sentence]:
    lines = list(source.lines())
    filled = [line.strip() for _, line in lines if line.strip() and not line.startswith("#")]
    tabbed = 2 * sum("\t" in line for line in filled) > len(filled)
    sentences: list[_Sentence] = []
    document, inside = 0, False
    for number, line in lines:
        cells = [cell.strip(" ") for cell in line.rstrip().split("\t")] if tabbed else re.findall(r"[^ \t]+", line)
        if not line.strip():
            inside = False
        elif _NEW_DOCUMENT.match(line):
            document, inside = document + 1, False
        elif not inside and _is_comment(line, cells):
            continue
        elif inside:
            sentences[-1].rows.append(_Row(number, cells))
        else:
            sentences.append(_Sentence(document, [_Row(number, cells)]))
            inside = True
    return sentences


def _is_comment(line: str, cells: Sequence[str]) -> bool:
    """A word can start with # too, but then tags follow it."""
    return line.startswith("#") and (bool(re.match(r"#\s*[\w.:]+ = ", line)) or not any(map(is_tag, cells[1:])))


def _is_numbered(sentences: Sequence[_Sentence]) -> bool:
    firsts = [row.cells[0] for sentence in sentences for row in sentence.rows if len(row.cells) > 2]
    return 10 * sum(map(str.isdecimal, firsts)) > 9 * sum(len(sentence.rows) for sentence in sentences)


def _tag_columns(source: Source, rows: Sequence[_Row], word: int) -> list[int]:
    """Those that are mostly tags, so that one mistyped tag is an error and does not hide its whole layer."""
    labels: dict[int, set[str]] = {}
    for column in range(word + 1, max(len(row.cells) for row in rows)):
        values = Counter(row.cells[column] for row in rows if column < len(row.cells))
        if 2 * sum(count for value, count in values.items() if is_tag(value)) > len(rows):
            labels[column] = {value[2:] for value in values if value != "O"}
    after_tagger = [column for column in labels if column - 1 not in (word, *labels)]  # parts of speech come before
    chunks = [column for column in after_tagger if labels[column] & {"NP", "NC"} and labels[column] <= _CHUNKS]
    if len(chunks) == len(labels):
        chunks = []
    for column in chunks:
        source.note(f"column {column + 1}", "Columns of syntactic chunks, not read as entities (see data.tag_columns)")
    if not labels:
        raise source.error(
            rows[0].line, "no column holds tags such as O, B-PER and I-PER. Name one with data.tag_columns."
        )
    return [column for column in labels if column not in chunks]


COLUMNS = Format("columns", recognises, read)
