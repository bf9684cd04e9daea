"""A relation between concepts has only their ids. To show it, this finds their names and their places in the text."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import pairwise, repeat
from operator import itemgetter

from rerankner.corpus.concept_ids import ConceptIds
from rerankner.corpus.document import Document, Mention, Span


def named_concepts(mention: Mention) -> Iterator[tuple[str, str]]:
    """Each id with its name, which may be empty."""
    return zip(mention.concepts or (), mention.concept_names or repeat(""), strict=False)


class ConceptMentions:
    """A document's mentions of each concept, by any spelling of its id."""

    def __init__(self, document: Document) -> None:
        self._ids, self._mentions, self._names = ConceptIds(), defaultdict[str, list[Mention]](list), dict[str, str]()
        for mention in sorted(document.mentions or ()):
            for spelling, name in named_concepts(mention):
                self._mentions[id := self._ids.intern(spelling)].append(mention)
                self._names[id] = self._names.get(id) or name

    def of(self, id: str) -> Sequence[Mention]:
        """In the text's order."""
        return self._mentions[self._ids.intern(id)]

    def name(self, id: str) -> str:
        return self._names.get(self._ids.intern(id), "")

    def nearest(self, head: str, tail: str, sentences: Sequence[Span] = ()) -> Sequence[Mention]:
        """The two mentions with the fewest sentences and then characters between, or the first of a lone concept."""

        def distance(pair: tuple[Mention, Mention]) -> tuple[int, int]:
            first, second = (mention.spans[0][0] for mention in pair)
            earlier, later = (bisect_right(sentences, offset, key=itemgetter(1)) for offset in (first, second))
            return later - earlier, second - pair[0].spans[-1][1]

        heads, tails = self.of(head), self.of(tail)
        both = merge(zip(heads, repeat("head")), zip(tails, repeat("tail")))
        pairs = [(one, other) for (one, end), (other, other_end) in pairwise(both) if end != other_end]
        return min(pairs, key=distance) if pairs else [*heads, *tails][:1]
