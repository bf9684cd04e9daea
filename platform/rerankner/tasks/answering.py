"""A document's prediction as a generator that asks for outputs, so that its caller decides what is searched when."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import islice

from rerankner.corpus.document import Document
from rerankner.corpus.reading.streams import in_groups
from rerankner.model.grammar import Example
from rerankner.model.search import Output

Search = Callable[[Sequence[Example]], list[Output]]

Answering = Generator[Sequence[Example], list[Output], Document]
"""Yields examples, is sent the network's outputs, and at last returns the document with its predicted mentions."""

# Enough to fill batches with sentences of like length. A document counts for something even if it is empty.
_CHARACTERS_AT_ONCE, _CHARACTERS_A_DOCUMENT = 1 << 19, 64


class PendingDocument:
    """One document on its way. It has either examples that wait for outputs, or its answer."""

    def __init__(self, answering: Answering) -> None:
        self._answering = answering
        self.waiting: Sequence[Example] = ()
        self.answer: Document | None = None
        self.advance(None)

    def advance(self, outputs: list[Output] | None) -> None:
        try:
            self.waiting = next(self._answering) if outputs is None else self._answering.send(outputs)
        except StopIteration as end:
            self.waiting, self.answer = (), end.value


def answer_all(
    documents: Iterable[Document], begin: Callable[[Document], Answering], search: Search
) -> Iterator[Document]:
    """In order. It holds a bounded amount of work at a time, however many or long the documents are."""
    for group in in_groups(documents, lambda each: len(each.text) + _CHARACTERS_A_DOCUMENT, _CHARACTERS_AT_ONCE):
        unfinished = begun = [PendingDocument(begin(document)) for document in group]
        while unfinished := [each for each in unfinished if each.waiting]:
            outputs = iter(search([example for each in unfinished for example in each.waiting]))
            for each in unfinished:
                each.advance([*islice(outputs, len(each.waiting))])
        yield from (each.answer for each in begun if each.answer)
