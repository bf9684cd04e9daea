"""Tables with a word a row and its tags: CoNLL's columns, and spreadsheets."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter
from sys import intern
from typing import Any

from rerankner._errors import quote
from rerankner.corpus.document import Document, document_of_words
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.listed_words import sentence_of, without_affixes
from rerankner.corpus.formats.tags import are_marked, are_numbers, are_tags, is_tag, layer_mentions
from rerankner.corpus.formats.word_columns import Columns, checked_layers, choose_columns, looks_tagged, sentence_starts
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source
from rerankner.corpus.reading.tables import Heading, find_heading, first_rows, tab_splitter, table_lines

_TEXT_FIELD = "For a text a row, add --format csv, and name the column with --text-field"

_NEW_DOCUMENT = re.compile(r"-DOCSTART-|#\s*newdoc\b")
_CELL = re.compile(r"[^ \t]+")
_LABEL_WORD = re.compile(r"(?:[^\W\d]|[&/'(),.+-])+|[0-9]{1,2}")
_MOST_LABELS = 100  # with spaces. More are links or remarks

_WORD = re.compile(r"words?|tokens?|forms?|text")
_TAG = re.compile(r"(ner?|bio|iob2?|entity)?(tags?|labels?)[0-9]?|ner?[0-9]?|bio|iob2?|entity")
_SENTENCE = re.compile(r"sent(ence)?(id|idx|index|no|nr|num|number)?")
_DOCUMENT = re.compile(r"doc(ument)?(id|idx|index|no|nr|num|number|name)?")


def are_words(cells: Sequence[str]) -> bool:
    """Some corpora have a few of several parts, such as New York, or many of two, as Vietnamese has."""
    sample = cells[:1000]
    are_long = 2 * sum(cell.count(" ") > 1 for cell in sample) > len(sample)
    return not are_long and not (len(sample) > 1 and all(" " in cell for cell in sample))


class _WordRows:
    """In flat lists, since an object for each row and sentence would take several times the memory."""

    def __init__(self) -> None:
        self.rows: list[Sequence[str]] = []
        self.lines = array("I")  # of each row
        self.starts = array("I")  # the index of each sentence's first row
        self.names: list[str | int] = []  # of each sentence's document: its id, a number, or nothing if it has none

    def start_sentence(self, document: str | int) -> None:
        self.starts.append(len(self.rows))
        self.names.append(document)

    def drop_heading(self, source: Source, columns: Columns) -> None:
        """For headings that are not known by their names: a first row that has words where the others have tags."""
        first = self.rows[0]
        if not all(first[layer][:2].isalpha() for layer in columns.layers):
            return
        layers = [(first[layer], Counter(map(itemgetter(layer), self.rows[1:]))) for layer in columns.layers]
        is_tagged = any(name in below or is_tag(name) or are_marked(Counter([name])) for name, below in layers)
        if is_tagged or not any(are_marked(below) or are_numbers(below) for _, below in layers):
            return
        source.note(self.lines[0], f"First rows taken for headings, such as {quote([*first])}")
        del self.rows[0], self.lines[0]
        if self.starts[1:2].tolist() == [1]:  # a blank line follows it
            del self.starts[0], self.names[0]
        self.starts = array("I", (max(0, start - 1) for start in self.starts))

    def documents(self, source: Source, columns: Columns, options: ReadOptions) -> Iterator[Document]:
        if len(self.starts) == 1:
            self.starts = array("I", sentence_starts(self.rows, columns))
            self.names *= len(self.starts)
        words = without_affixes(source, [*map(itemgetter(columns.word), self.rows)])
        if not options.word_column and not are_words(words):
            remedy = "If they are its words, name it in `word_column`" if options.annotated else _TEXT_FIELD
            raise source.error(self.lines[0], f"column {columns.word + 1} holds texts, not a word a row. {remedy}.")
        layers = sorted(columns.layers)
        by_layer = [
            layer_mentions(source, [*map(itemgetter(layer), self.rows)], self.lines, self._bounds(), options)
            for layer in layers
        ]
        self.rows.clear()  # to make room for the documents
        found: Iterator[Sequence[Any]] = zip(*by_layer, strict=True)
        if layers[1:] and options.annotated and not options.tag_columns:
            found = checked_layers(source, layers, found)
        sentences = (
            (name, sentence_of(source, self.lines[start], words[start:stop], [*chain(*mentions)]))
            for name, (start, stop), mentions in zip(self.names, self._bounds(), found, strict=True)
            if None not in mentions
        )
        for name, group in groupby((each for each in sentences if each[1].words), key=itemgetter(0)):
            if name:
                id = name if isinstance(name, str) else None
                yield document_of_words(map(itemgetter(1), group), id, source.counted)
            else:  # where the file marks no documents, each sentence is one
                yield from (document_of_words([sentence], None, source.counted) for _, sentence in group)

    def _bounds(self) -> Iterator[tuple[int, int]]:
        return pairwise(chain(self.starts, [len(self.lines)]))


def _are_columns(source: Source) -> bool:
    lines = [line for line in source.head_lines if line.strip() and not line.startswith("#")]
    rows = [*map(str.split, lines)]
    if 2 * sum(any(map(is_tag, cells[1:])) for cells in rows) > len(rows):
        return True
    rows = [*map(tab_splitter(source), lines)] if 2 * sum("\t" in line for line in lines) > len(lines) else rows
    is_even = 10 * max(Counter(map(len, rows)).values(), default=0) > 8 * len(rows)  # as prose is not
    return is_even and looks_tagged(rows)


def _read_columns(source: Source, options: ReadOptions) -> Iterator[Document]:
    """Tag columns, as in CoNLL: a word a line with one or more layers of tags, and a blank line between sentences."""
    tabs = Counter("\t" in text for _, line in source.lines() if (text := line.strip()) and line[0] != "#")
    has_tabs = tabs[True] > tabs[False]
    table, indented = _column_rows(source, has_tabs)
    if not table.rows:
        return
    widths = Counter(map(len, table.rows))
    [(usual, _)] = widths.most_common(1)
    if len(widths) > 1:
        # Labels may have spaces in them, and then only the lines with no label are as wide as they should be.
        unlabelled = Counter(len(cells) for cells in table.rows if "O" in cells[1:]) or widths
        usual = min(usual, unlabelled.most_common(1)[0][0])
        for index in indented:
            if len(cells := table.rows[index]) == usual - 1 or (len(cells) == usual + 1 and not any(cells[:2])):
                table.rows[index] = ("", *cells[1 - usual :])  # its word is white space
        joined = _joined(source, {cells for cells in table.rows if len(cells) > usual}, usual, has_tabs, options)
        table.rows = [joined.get(cells, cells) for cells in table.rows]

    columns = choose_columns(source, table.lines[0], table.rows, options)
    needed = max(columns.word, *columns.layers) + 1
    is_regular = len(widths) == 1 and needed <= usual
    for line, cells in () if is_regular else zip(table.lines, table.rows, strict=True):
        if len(cells) < needed:
            expected = f"a word in column {columns.word + 1} and a tag in column {max(columns.layers) + 1}"
            raise source.unexpected(line, expected, [*cells])
        if len(cells) > usual and is_tag(cells[usual]):
            raise source.error(
                line, f"most lines have {usual} columns, but this one has a tag after them: {quote([*cells])}."
            )
    table.drop_heading(source, columns)
    yield from table.documents(source, columns, options)


def _joined(
    source: Source, longer: Collection[Sequence[str]], usual: int, has_tabs: bool, options: ReadOptions
) -> dict[Sequence[str], Sequence[str]]:
    """Lines that go on after a mention's tag, with what follows put into it: further tags, or the rest of its label."""
    ends = {cells: cells[usual - 1 :] for cells in longer}
    if options.tag_columns or usual < 2 or not ends or any("O" in end for end in ends.values()):
        return {}
    rest = {cell for end in ends.values() for cell in end[1:]}
    if all(is_tag(cell) for end in ends.values() for cell in end):
        between = "|"
    elif has_tabs or any(map(is_tag, rest)):
        return {}
    elif len({*ends.values()}) <= _MOST_LABELS and all(map(_LABEL_WORD.fullmatch, rest)):
        source.notes.add("Files whose labels have spaces, read to the line's end (see `tag_columns`)", source.name)
        between = " "
    else:
        source.notes.add("Files with more after some tags, not read (if it is the label's, use tabs)", source.name)
        return {}
    return {cells: (*cells[: usual - 1], between.join(end)) for cells, end in ends.items()}


def _column_rows(source: Source, has_tabs: bool) -> tuple[_WordRows, list[int]]:
    """With the rows whose lines start with white space."""
    cut = tab_splitter(source) if has_tabs else _CELL.findall
    split = lru_cache(maxsize=1 << 16)(lambda line: tuple(map(intern, cut(line))))  # most lines recur
    endings = {(len(cells), *cells[-1:]) for cells in map(split, source.head_lines) if cells and cells[0][:1] != "#"}
    table, indented = _WordRows(), []
    document, inside = 0, False
    for number, line in table_lines(source):
        if not line or line.isspace():
            inside = False
        elif line[0] in "-#" and _NEW_DOCUMENT.match(line):
            document, inside = document + 1, False
        elif line[0] not in "# " or not _is_comment(line, split(line), inside, endings):
            if not inside:
                table.start_sentence(document)
                inside = True
            if line[0] in " \t":
                indented.append(len(table.rows))
            table.rows.append(split(line))
            table.lines.append(number)
    return table, indented


def _is_comment(line: str, cells: Sequence[str], inside: bool, endings: Collection[object]) -> bool:
    """A word can start with # too, but then it is inside a sentence, has tags, or ends as other words' lines do."""
    is_word = inside or any(map(is_tag, cells[1:])) or (len(cells), cells[-1]) in endings
    return bool(re.match(r"# *[\w.:]+ = " if is_word else " ?#", line))


def _heading(source: Source) -> Heading | None:
    """Where no heading names the tags, the rows have to show them. A table with no headings has its own on line 0."""

    def has_tags(heading: Heading) -> bool:
        rows = first_rows(source, heading)
        return 2 * sum(len(row) == len(heading.names) for row in rows) > len(rows) and looks_tagged(rows)

    def names_words(each: Heading) -> bool:
        is_conll = each.delimiter == "\t" and not each.columns(_SENTENCE)
        is_a_word = each.line > 1 or any(are_tags(Counter([name])) for name in each.names)  # such as "form,O"
        return bool(each.columns(_WORD) and (each.columns(_TAG) or (not is_conll and not is_a_word and has_tags(each))))

    def starts_rows(each: Heading) -> bool:
        return each.delimiter in ",;" and any(each.names[1:]) and has_tags(each._replace(line=each.line - 1))

    if heading := find_heading(source, names_words):
        return heading
    top = find_heading(source, starts_rows)
    return top and top._replace(line=0, plain_names=())


def _read_spreadsheet(source: Source, options: ReadOptions) -> Iterator[Document]:
    """CSV or TSV from a spreadsheet: a row of headings, then a word a row. A cell is always text, `NA` included.

    A sentence ends at a blank row, or where the sentence column changes. That column may be filled on a
    sentence's first row alone.
    """
    if (heading := _heading(source)) is None:
        raise source.error(1, "expected a row of headings that include Word (or Token) and Tag (or Label).")
    if not (table := _spreadsheet_rows(source, heading, options)).rows:
        return
    # A column called text may hold the whole sentence's.
    word = min(heading.columns(_WORD), key=lambda column: heading.plain_names[column] == "text", default=None)
    named = heading.columns(_TAG)
    columns = choose_columns(source, table.lines[0], table.rows, options, word, named, heading.plain_names)
    if not heading.line:
        table.drop_heading(source, columns)
    yield from table.documents(source, columns, options)


def _spreadsheet_rows(source: Source, heading: Heading, options: ReadOptions) -> _WordRows:
    table, in_document, in_sentence = _WordRows(), heading.columns(_DOCUMENT), heading.columns(_SENTENCE)
    document = sentence = ""
    width = max(len(heading.names), options.word_column or 0, *options.tag_columns or ())
    current, is_numbered = None, bool(heading.line) and not heading.names[0]  # pandas numbers even the empty rows
    for line, row in _csv_rows(source, heading):
        if not any(row[is_numbered:]):
            current = current if in_sentence else None
            continue
        if any(row[width:]):
            raise source.unexpected(line, f"{width} cells", row)
        row = row[:width] + [""] * (width - len(row))
        document = (in_document and row[in_document[0]]) or document
        sentence = (in_sentence and row[in_sentence[0]]) or sentence
        if current != (current := (document, sentence)):
            table.start_sentence(document)
        table.rows.append(tuple(map(intern, row)))
        table.lines.append(line)
    return table


def _csv_rows(source: Source, heading: Heading) -> Iterator[tuple[int, list[str]]]:
    def lines(skipped: int = heading.line) -> Iterator[str]:
        return islice(map(itemgetter(1), source.lines()), skipped, None)

    repeated = heading.line and next(lines(heading.line - 1)).strip()  # by files that were joined
    # Tab-separated files are mostly written with no quoting, and a lone " in one is then a word.
    unquoted = heading.delimiter == "\t" and any('"' in line.split("\t") for line in lines() if '"' in line)
    reader = csv.reader(
        lines(),
        delimiter=heading.delimiter,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
        strict=True,
        skipinitialspace=True,
    )
    line = heading.line + 1
    try:
        for row, text in zip(reader, lines(), strict=False):
            if heading.line + reader.line_num > line:
                raise csv.Error("a quotation mark that is not closed on its line")
            if text.strip() != repeated:
                yield line, [*map(str.strip, row)]
            line += 1
    except csv.Error as error:
        advice = 'A cell that is one quotation mark is written """".'
        raise source.error(line, f"not valid CSV: {error}. {advice}") from None


COLUMNS = Format("columns", _are_columns, _read_columns)
SPREADSHEET = Format("spreadsheet", lambda source: _heading(source) is not None, _read_spreadsheet)
