"""One thread owns the model, and takes all the requests that are waiting as one batch."""

import queue
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice

from rerankner.corpus.document import Document
from rerankner.inference.model import Model

_CHARACTERS_A_BATCH = 20_000  # beyond this a batch gains no speed, and its first request only waits longer


@dataclass(frozen=True)
class Request:
    documents: Sequence[Document]
    threshold: float | None = None
    nbest: int | None = None
    answer: Future[tuple[str, list[Document]]] = field(default_factory=Future)  # with the name of the model

    @property
    def characters(self) -> int:
        return sum(len(document.text) for document in self.documents)


class Batcher:
    """Nothing waits for company: batches form while the model is busy. `model` may be replaced at any time."""

    def __init__(self, model: Model, max_queue: int) -> None:
        self.model = model
        self._waiting: queue.Queue[Request | None] = queue.Queue(max_queue)
        self._thread = threading.Thread(target=self._work, name="batcher")
        self._thread.start()

    @property
    def waiting(self) -> int:
        return self._waiting.qsize()

    def submit(self, request: Request) -> None:
        """Raises `queue.Full`."""
        self._waiting.put_nowait(request)

    def close(self) -> None:
        """Answers what has been submitted, and stops."""
        self._waiting.put(None)
        self._thread.join()

    def _work(self) -> None:
        closing = False
        while not closing:
            alike: dict[object, list[Request]] = defaultdict(list)
            characters = 0
            while not alike or (characters < _CHARACTERS_A_BATCH and not self._waiting.empty()):
                if closing := (request := self._waiting.get()) is None:
                    break
                if request and request.answer.set_running_or_notify_cancel():
                    alike[request.threshold, request.nbest].append(request)
                    characters += request.characters
            for requests in alike.values():
                _answer(self.model, requests)


def _answer(model: Model, requests: Sequence[Request]) -> None:
    documents = [document for request in requests for document in request.documents]
    try:
        found = iter(model.predict(documents, threshold=requests[0].threshold, nbest=requests[0].nbest))
    except Exception as error:
        if len(requests) == 1:
            requests[0].answer.set_exception(error)
        else:  # so that only the request at fault fails
            for request in requests:
                _answer(model, [request])
        return
    for request in requests:
        request.answer.set_result((model.name, list(islice(found, len(request.documents)))))
