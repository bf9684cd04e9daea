import queue
import threading
from contextlib import closing

import pytest

from rerankner import Document, InputError
from rerankner.inference.server.batcher import Batcher, Request


class HeldModel:
    """Returns its input, and keeps the batcher busy with the first batch until it is released."""

    def __init__(self, name):
        self.name, self.batches = name, []
        self.busy, self.released = threading.Event(), threading.Event()

    def predict(self, documents, threshold, nbest):
        self.batches.append([document.text for document in documents])
        self.busy.set()
        assert self.released.wait(60)
        if "bad" in self.batches[-1]:
            raise InputError("bad")
        return documents


def submit(batcher, *texts, **options):
    batcher.submit(request := Request([Document(text=text) for text in texts], **options))
    return request.answer


def texts(answer):
    return [document.text for document in answer.result()[1]]


@pytest.fixture
def busy():
    with closing(Batcher(model := HeldModel("old"), max_queue=4)) as batcher:
        first = submit(batcher, "first")
        assert model.busy.wait(60)
        yield batcher, model, first
        model.released.set()


def test_waiting_requests_with_the_same_options_share_a_batch_and_get_their_own_documents(busy):
    batcher, model, _ = busy
    answers = [submit(batcher, "a", "b"), submit(batcher, "c", nbest=2), submit(batcher), submit(batcher, "d")]
    with pytest.raises(queue.Full):
        submit(batcher, "one too many")
    model.released.set()
    assert list(map(texts, answers)) == [["a", "b"], ["c"], [], ["d"]]
    assert model.batches == [["first"], ["a", "b", "d"], ["c"]]


def test_a_failure_or_a_cancellation_is_one_requests_alone(busy):
    batcher, model, _ = busy
    good, bad, cancelled = (submit(batcher, text) for text in ("good", "bad", "cancelled"))
    cancelled.cancel()
    model.released.set()
    assert (texts(good), type(bad.exception())) == (["good"], InputError)
    assert model.batches[1] == ["good", "bad"]


def test_an_answer_names_the_model_that_gave_it_and_closing_drops_nothing(busy):
    batcher, model, first = busy
    second = submit(batcher, "second")
    batcher.model = HeldModel("new")
    batcher.model.released.set()
    model.released.set()
    batcher.close()
    assert [answer.result(timeout=0)[0] for answer in (first, second)] == ["old", "new"]
