"""A table with a word a row, which tag columns and spreadsheets both come down to."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import Any

from rerankner._errors import quote
from rerankner.corpus.document import Document, document_of_words
from rerankner.corpus.formats.layers import checked
from rerankner.corpus.formats.listed_words import sentence_of, without_affixes
from rerankner.corpus.formats.tags import are_marked, are_numbers, is_tag, layer_mentions
from rerankner.corpus.formats.word_columns import Columns, sentence_starts
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source

_TEXT_FIELD = "For a text a row, add --format csv, and name the column with --text-field"


def are_words(cells: Sequence[str]) -> bool:
    """Some corpora have a few of several parts, such as New York, or many of two, as Vietnamese has."""
    sample = cells[:1000]
    are_long = 2 * sum(cell.count(" ") > 1 for cell in sample) > len(sample)
    return not are_long and not (len(sample) > 1 and all(" " in cell for cell in sample))


class WordRows:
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
            found = checked(source, layers, found)
        sentences = (
            (name, sentence_of(source, self.lines[start], words[start:stop], [*chain(*mentions)]))
            for name, (start, stop), mentions in zip(self.names, self._bounds(), found, strict=True)
            if None not in mentions
        )
        for name, group in groupby((each for each in sentences if each[1].words), key=itemgetter(0)):
            if name:
                yield document_of_words(
                    map(itemgetter(1), group), name if isinstance(name, str) else None, source.count_characters
                )
            else:  # where the file marks no documents, each sentence is one
                yield from (document_of_words([sentence], None, source.count_characters) for _, sentence in group)

    def _bounds(self) -> Iterator[tuple[int, int]]:
        return pairwise(chain(self.starts, [len(self.lines)]))
