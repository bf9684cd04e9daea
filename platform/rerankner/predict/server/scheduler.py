"""Shares the model among the requests in hand. Each turn takes a few sentences from each, so none waits for another."""

import math
import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice

from rerankner.corpus.document import Document
from rerankner.model.loading import Model, as_asked
from rerankner.model.predictor import warn_of_step_limit
from rerankner.network.grammar import Example
from rerankner.network.search import Output
from rerankner.tasks.task import PendingDocument

_WORDS_A_TURN = 768  # more would gain little speed, and keep a newcomer waiting longer


@dataclass(frozen=True)
class Query:
    documents: Sequence[Document]
    threshold: float | None = None
    nbest: int | None = None
    recall: float | None = None
    flat: bool = False
    answer: Future[tuple[str, list[Document]]] = field(default_factory=Future)  # with the name of the model


@dataclass
class _Asked:
    """A document, and the outputs so far for the examples that it waits on."""

    document: PendingDocument
    outputs: dict[int, Output] = field(default_factory=dict)


class Work:
    """One model answers all of it. A document is split into sentences only when its turn comes."""

    def __init__(self, request: Query, model: Model) -> None:
        self.answer, self.model_name = request.answer, model.name
        self.predictor = as_asked(model, request.threshold, request.nbest, recall=request.recall, flat=request.flat)
        self.characters = sum(len(document.text) for document in request.documents)
        self._unread, self._begun = deque(request.documents), list[PendingDocument]()
        self._waiting, self._taken = deque[tuple[_Asked, int]](), list[tuple[_Asked, int]]()

    @property
    def documents(self) -> list[Document] | None:
        """With their mentions, once all are done."""
        if self._unread or self._waiting:
            return None
        return [each.answer for each in self._begun if each.answer]

    def take(self, words: int) -> list[Example]:
        """Sentences, up to the one that brings them to this many words."""
        self._taken, examples = [], list[Example]()
        while words > 0 and (self._waiting or self._unread):
            if not self._waiting:
                self._begun.append(PendingDocument(self.predictor.answering(self._unread.popleft(), words=1)))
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


class QueueFullError(Exception):
    pass


class Scheduler:
    """Nothing waits for company: batches form while the model is busy. `model` may be replaced at any time."""

    def __init__(self, model: Model, *, max_requests: int, max_characters: int, workers: int = 1) -> None:
        self.model, self.sentences_done = model, 0
        self._max_requests, self._max_characters = max_requests, max_characters
        self._in_hand, self._ready = set[Work](), deque[Work]()  # those that no worker has are ready
        self._changed, self._is_closed = threading.Condition(), False
        self._workers = [threading.Thread(target=self._serve, name="model") for _ in range(workers)]
        for worker in self._workers:
            worker.start()

    @property
    def requests(self) -> int:
        return len(self._in_hand)

    @property
    def characters(self) -> int:
        with self._changed:
            return sum(work.characters for work in self._in_hand)

    def submit(self, request: Query) -> None:
        """To withdraw it, cancel its answer. A request of any size is taken when there is no other."""
        work = Work(request, self.model)
        with self._changed:
            if self.requests >= self._max_requests + len(self._workers):
                raise QueueFullError(f"{self._max_requests} requests are waiting already.")
            if self._in_hand and self.characters + work.characters > self._max_characters:
                raise QueueFullError(f"With this request, over {self._max_characters} characters would be waiting.")
            self._in_hand.add(work)
            self._ready.append(work)
            self._changed.notify()

    def close(self) -> None:
        """Ends the turns that have begun, and drops the rest."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        for worker in self._workers:
            worker.join()
        for work in self._in_hand:
            work.answer.cancel()

    def _serve(self) -> None:
        while turn := self._next_turn():
            alike: dict[object, dict[Work, list[Example]]] = defaultdict(dict)
            for work in turn:
                with self._on_behalf_of(work):
                    if not work.answer.cancelled():
                        examples = work.take(math.ceil(_WORDS_A_TURN / len(turn)))
                        alike[id(work.predictor.network), work.predictor.policy.pruning][work] = examples
            for batch in alike.values():
                self._search(batch)
            self._end_turn(turn)

    def _next_turn(self) -> list[Work]:
        """A worker's share of the requests, those that have waited longest."""
        with self._changed:
            self._changed.wait_for(lambda: self._ready or self._is_closed)
            share = 0 if self._is_closed else min(len(self._ready), math.ceil(self.requests / len(self._workers)))
            return [self._ready.popleft() for _ in range(share)]

    def _search(self, batch: dict[Work, list[Example]]) -> None:
        first = next(iter(batch))
        try:
            outputs = first.predictor.search([example for examples in batch.values() for example in examples])
        except Exception as error:
            if len(batch) == 1:
                self._fail(first, error)
            else:  # so that only the request at fault fails
                for work, examples in batch.items():
                    self._search({work: examples})
            return
        with self._changed:
            self.sentences_done += len(outputs)
        warn_of_step_limit(sum(output.cut_short for output in outputs))
        rest = iter(outputs)
        for work, examples in batch.items():
            with self._on_behalf_of(work):
                work.give([*islice(rest, len(examples))])

    def _end_turn(self, turn: Sequence[Work]) -> None:
        with self._changed:
            for work in turn:
                if work.answer.done():
                    self._in_hand.remove(work)
                elif (documents := work.documents) is None:
                    self._ready.append(work)
                else:
                    self._in_hand.remove(work)
                    with suppress(InvalidStateError):  # it has just been cancelled
                        work.answer.set_result((work.model_name, documents))
            self._changed.notify_all()

    @contextmanager
    def _on_behalf_of(self, work: Work) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._fail(work, error)

    def _fail(self, work: Work, error: Exception) -> None:
        with suppress(InvalidStateError):
            work.answer.set_exception(error)
