"""CSV or TSV from a spreadsheet: a row of headings, then a word a row. A cell is always text, `NA` included.

A sentence ends at a blank row, or where the sentence column changes. That column may be filled on a
sentence's first row alone.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from sys import intern
from typing import NamedTuple

from rerankner._errors import quote
from rerankner.corpus.document import Document, document_of_words
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.tags import is_tag
from rerankner.corpus.formats.word_rows import WordRows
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
    table, documents = _table(source, layout, word, layers)
    sentences = zip(table.sentences(source, 0, range(1, len(layers) + 1)), documents, strict=True)
    for document, group in groupby(sentences, key=itemgetter(1)):
        if document:
            yield document_of_words(map(itemgetter(0), group), document, source.spend)
        else:
            yield from (document_of_words([sentence], None, source.spend) for sentence, _ in group)


def _table(source: Source, layout: _Layout, word: int, layers: Sequence[int]) -> tuple[WordRows, list[str]]:
    """Only the words and their tags, with each sentence's document."""
    table, documents = WordRows(), []
    wanted, in_document, in_sentence = itemgetter(word, *layers), layout.columns["document"], layout.columns["sentence"]
    document = sentence = ""
    width = max(word, *layers, len((layout.heading or ",").split(layout.delimiter)) - 1) + 1
    current = None
    for line, row in _rows(source, layout):
        if not any(row):
            current = current if in_sentence else None
            continue
        row += [""] * (width - len(row))
        if any(row[width:]) or not all(cells := wanted(row)):
            raise source.error(
                line, f"expected {width} cells with a word and its tag among them, but found {quote(row)}."
            )
        document = (in_document and row[in_document[0]]) or document
        sentence = (in_sentence and row[in_sentence[0]]) or sentence
        if current != (current := (document, sentence)):
            table.starts.append(len(table.rows))
            documents.append(document)
        table.rows.append(tuple(map(intern, cells)))
        table.lines.append(line)
    return table, documents


def _rows(source: Source, layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    skipped = next((n for n, line in source.lines() if line.strip() == layout.heading), 0) if layout.heading else 0

    def lines() -> Iterator[str]:
        return islice(map(itemgetter(1), source.lines()), skipped, None)

    # Tab-separated files are mostly written with no quoting, and a lone " in one is then a word.
    unquoted = layout.delimiter == "\t" and any('"' in line.split("\t") for line in lines() if '"' in line)
    reader = csv.reader(
        lines(),
        delimiter=layout.delimiter,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
        strict=True,
        skipinitialspace=True,
    )
    line = skipped + 1
    try:
        for row, text in zip(reader, lines(), strict=False):
            if skipped + reader.line_num > line:
                raise csv.Error("a quotation mark that is not closed on its line")
            if text.strip() != layout.heading:  # files that were joined repeat it
                yield line, [*map(str.strip, row)]
            line += 1
    except csv.Error as error:
        raise source.error(
            line, f'not valid CSV: {error}. A cell that is one quotation mark is written """".'
        ) from None


SPREADSHEET = Format("spreadsheet", lambda source: _layout(source) is not None, read)
