"""A table with a word a row, which tag columns and spreadsheets both come down to."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from operator import itemgetter

from rerankner.corpus.document import TokenisedSentence
from rerankner.corpus.formats.tags import layer_mentions
from rerankner.corpus.reading.source import Source


class WordRows:
    """In flat lists, since an object for each row and sentence would take several times the memory."""

    def __init__(self) -> None:
        self.rows: list[Sequence[str]] = []
        self.lines = array("I")  # of each row
        self.starts = array("I")  # the index of each sentence's first row

    def sentences(self, source: Source, word: int, layers: Sequence[int]) -> Iterator[TokenisedSentence]:
        words = [*map(itemgetter(word), self.rows)]
        by_layer = [
            layer_mentions(source, [*map(itemgetter(layer), self.rows)], self.lines, self._bounds()) for layer in layers
        ]
        self.rows.clear()  # to make room for the documents
        for (start, stop), found in zip(self._bounds(), zip(*by_layer, strict=True), strict=True):
            yield TokenisedSentence(words[start:stop], found[0] if len(found) == 1 else [*chain(*found)])

    def _bounds(self) -> Iterator[tuple[int, int]]:
        return pairwise(chain(self.starts, [len(self.lines)]))
