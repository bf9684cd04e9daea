"""CSV or TSV from a spreadsheet: a row of headings, then a word a row. A cell is always text, `NA` included.

A sentence ends at a blank row, or where the sentence column changes. That column may be filled on a
sentence's first row alone.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rerankner._errors import quote
from rerankner.corpus.document import Document, TokenisedSentence, document_of_words
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.tags import is_tag, layer_mentions
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source

DELIMITERS = ",;\t|"
_ROLES = {
    "word": re.compile(r"words?|tokens?|forms?|text"),
    "tag": re.compile(r"(ner?|bio|iob2?|entity)?(tags?|labels?)[0-9]?|ner?[0-9]?|bio|iob2?|entity"),
    "sentence": re.compile(r"sent(ence)?(id|idx|index|no|nr|num|number)?"),
    "document": re.compile(r"doc(ument)?(id|idx|index|no|nr|num|number|name)?"),
}
TITLE_ROWS = 20


class _Layout(NamedTuple):
    delimiter: str
    columns: dict[str, list[int]]
    heading: str | None  # the line, as it is written


class _Sentence(NamedTuple):
    document: str
    rows: list[tuple[int, list[str]]]


def _layout(source: Source) -> _Layout | None:
    lines = source.head_lines
    for line in lines[:TITLE_ROWS]:
        for delimiter in DELIMITERS:
            headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in line.split(delimiter)]
            columns = {role: [i for i, h in enumerate(headings) if name.fullmatch(h)] for role, name in _ROLES.items()}
            if columns["word"] and columns["tag"]:
                columns["word"].sort(key=lambda index: headings[index] == "text")  # it may be the whole sentence's
                return _Layout(delimiter, columns, line.strip())
    for delimiter in ",;":  # with no headings, only a word and its tag can be told apart
        rows = [row for row in csv.reader(lines, delimiter=delimiter) if any(row)]
        if 2 * sum(len(row) == 2 and is_tag(row[1].strip()) for row in rows) > len(rows):
            return _Layout(delimiter, {"word": [0], "tag": [1], "sentence": [], "document": []}, None)
    return None


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    if (layout := _layout(source)) is None:
        raise source.error(1, "expected a row of headings that include Word (or Token) and Tag (or Label).")
    word = options.word_column - 1 if options.word_column else layout.columns["word"][0]
    layers = [column - 1 for column in options.tag_columns or ()] or layout.columns["tag"]
    sentences = _sentences(source, layout, word, layers)
    by_layer = [
        layer_mentions(source, [[(line, row[layer]) for line, row in sentence.rows] for sentence in sentences])
        for layer in layers
    ]
    for _, group in groupby(range(len(sentences)), key=lambda index: sentences[index].document or index):
        indices = list(group)
        parts = [
            TokenisedSentence([row[word] for _, row in sentences[i].rows], [m for found in by_layer for m in found[i]])
            for i in indices
        ]
        yield document_of_words(parts, sentences[indices[0]].document or None)


def _sentences(source: Source, layout: _Layout, word: int, layers: Sequence[int]) -> list[_Sentence]:
    sentences: list[_Sentence] = []
    keys = {"document": "", "sentence": ""}
    width = max(word, *layers, len((layout.heading or ",").split(layout.delimiter)) - 1) + 1
    current = None
    for line, row in _rows(source, layout):
        if not any(row):
            current = current if layout.columns["sentence"] else None
            continue
        row += [""] * (width - len(row))
        if any(row[width:]) or not row[word] or not all(row[layer] for layer in layers):
            raise source.error(
                line, f"expected {width} cells with a word and its tag among them, but found {quote(row)}."
            )
        for role, before in keys.items():
            keys[role] = next((row[column] for column in layout.columns[role]), "") or before
        if current != (current := tuple(keys.values())):
            sentences.append(_Sentence(keys["document"], []))
        sentences[-1].rows.append((line, row))
    return sentences


def _rows(source: Source, layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    lines = [line for _, line in source.lines()]
    skipped = next((n for n, line in enumerate(lines, start=1) if line.strip() == layout.heading), 0)
    lines = lines[skipped:]
    # Tab-separated files are mostly written with no quoting, and a lone " in one is then a word.
    unquoted = layout.delimiter == "\t" and any('"' in line.split("\t") for line in lines)
    reader = csv.reader(
        io.StringIO("\n".join(lines)),
        delimiter=layout.delimiter,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
        strict=True,
        skipinitialspace=True,
    )
    line = skipped + 1
    try:
        for row in reader:
            if any("\n" in cell for cell in row):
                raise csv.Error("a quotation mark that is not closed on its line")
            if lines[line - skipped - 1].strip() != layout.heading:  # files that were joined repeat it
                yield line, [cell.strip() for cell in row]
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise source.error(
            line, f'not valid CSV: {error}. A cell that is one quotation mark is written """".'
        ) from None


SPREADSHEET = Format("spreadsheet", lambda source: _layout(source) is not None, read)
