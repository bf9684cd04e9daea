"""A request as a queue of sentences."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from rerankner.corpus.document import Document
from rerankner.inference.model import Model, as_asked
from rerankner.model.grammar import Example
from rerankner.model.search import Output
from rerankner.tasks.answering import PendingDocument


@dataclass(frozen=True)
class Request:
    documents: Sequence[Document]
    threshold: float | None = None
    nbest: int | None = None
    recall: float | None = None
    answer: Future[tuple[str, list[Document]]] = field(default_factory=Future)  # with the name of the model


@dataclass
class _Asked:
    """A document, and the outputs so far for the examples that it waits on."""

    document: PendingDocument
    outputs: dict[int, Output] = field(default_factory=dict)


class Work:
    """One model answers all of it. A document is split into sentences only when its turn comes."""

    def __init__(self, request: Request, model: Model) -> None:
        self.answer, self.model_name = request.answer, model.name
        self.predictor = as_asked(model, request.threshold, request.nbest, recall=request.recall)
        self.characters = sum(len(document.text) for document in request.documents)
        self._unread, self._begun = deque(request.documents), list[PendingDocument]()
        self._waiting, self._taken = deque[tuple[_Asked, int]](), list[tuple[_Asked, int]]()

    @property
    def documents(self) -> list[Document] | None:
        """With their mentions, once all are done."""
        return None if self._unread or self._waiting else [each.answer for each in self._begun if each.answer]

    def take(self, words: int) -> list[Example]:
        """Sentences, up to the one that brings them to this many words."""
        self._taken, examples = [], list[Example]()
        while words > 0 and (self._waiting or self._unread):
            if not self._waiting:
                answering = self.predictor.task.answering(self._unread.popleft(), self.predictor.policy, words=1)
                self._begun.append(PendingDocument(answering))
                self._ask(self._begun[-1])
                continue
            asked, index = self._waiting.popleft()
            self._taken.append((asked, index))
            examples.append(asked.document.waiting[index])
            words -= len(examples[-1].words)
        return examples

    def give(self, outputs: Sequence[Output]) -> None:
        """For the sentences that were last taken."""
        for (asked, index), output in zip(self._taken, outputs, strict=True):
            asked.outputs[index] = output
            if len(asked.outputs) == len(asked.document.waiting):
                asked.document.advance([each for _, each in sorted(asked.outputs.items())])
                self._ask(asked.document)

    def _ask(self, document: PendingDocument) -> None:
        asked, examples = _Asked(document), document.waiting
        by_length = sorted(range(len(examples)), key=lambda index: len(examples[index].words))  # for less padding
        self._waiting.extend((asked, index) for index in by_length)
