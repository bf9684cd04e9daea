"""A document's prediction as a generator that asks for beams, so that its caller decides what is searched when."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import islice

from rerankner.corpus.document import Document
from rerankner.corpus.reading.streams import in_groups
from rerankner.model.grammar import Example
from rerankner.model.search import Hypothesis

Beams = list[list[Hypothesis]]
Search = Callable[[Sequence[Example]], Beams]
"""Gives each example's hypotheses, by falling log-probability."""

Answering = Generator[Sequence[Example], Beams, Document]
"""Yields examples, is sent their beams, and at last returns the document with its predicted mentions."""

# Enough to fill batches with sentences of like length. A document counts for something even if it is empty.
_CHARACTERS_AT_ONCE, _CHARACTERS_A_DOCUMENT = 1 << 19, 64


class Progressing:
    """One document on its way. It has either examples that wait for beams, or its answer."""

    def __init__(self, answering: Answering) -> None:
        self._answering = answering
        self.waiting: Sequence[Example] = ()
        self.answer: Document | None = None
        self.advance(None)

    def advance(self, beams: Beams | None) -> None:
        try:
            self.waiting = next(self._answering) if beams is None else self._answering.send(beams)
        except StopIteration as end:
            self.waiting, self.answer = (), end.value


def answer_all(
    documents: Iterable[Document], begin: Callable[[Document], Answering], search: Search
) -> Iterator[Document]:
    """In order. It holds a bounded amount of work at a time, however many or long the documents are."""
    for group in in_groups(documents, lambda each: len(each.text) + _CHARACTERS_A_DOCUMENT, _CHARACTERS_AT_ONCE):
        unfinished = begun = [Progressing(begin(document)) for document in group]
        while unfinished := [each for each in unfinished if each.waiting]:
            beams = iter(search([example for each in unfinished for example in each.waiting]))
            for each in unfinished:
                each.advance([*islice(beams, len(each.waiting))])
        yield from (each.answer for each in begun if each.answer)
