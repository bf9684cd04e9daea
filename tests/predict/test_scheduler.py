import queue
from contextlib import closing

import pytest

import rerankner
from rerankner import Document, InputError
from rerankner.model.predictor import Predictor
from rerankner.predict.server.scheduler import Query, QueueFullError, Scheduler

LONG = "Long knee pain. " * 3000


class Turns:
    """Lets the real search run one batch at a time."""

    def __init__(self):
        self.begun, self.permits, self.are_free = queue.Queue(), queue.Queue(), False

    def wait(self, examples):
        self.begun.put([example.words[0] for example in examples])
        assert self.are_free or self.permits.get(timeout=60)
        if ("bad",) in [example.words for example in examples]:
            raise InputError("bad")

    def next(self):
        """The first words of the next batch's sentences."""
        self.permits.put(True)
        return self.begun.get(timeout=60)

    def free(self):
        self.are_free = True
        for _ in range(4):
            self.permits.put(True)


@pytest.fixture
def busy(portable_model, monkeypatch):
    turns, search = Turns(), Predictor.search
    monkeypatch.setattr(Predictor, "search", lambda self, each, *more: turns.wait(each) or search(self, each, *more))
    with closing(Scheduler(rerankner.load(portable_model), max_requests=4, max_characters=50_000)) as scheduler:
        first = submit(scheduler, LONG)
        assert set(turns.begun.get(timeout=60)) == {"Long"}
        yield scheduler, turns, first
        turns.free()


def submit(scheduler, *texts, **options):
    scheduler.submit(request := Query([Document(text=text) for text in texts], **options))
    return request.answer


def test_short_requests_overtake_a_long_one_which_still_moves_in_every_turn(busy):
    scheduler, turns, long = busy
    short = submit(scheduler, "Short")
    assert set(turns.next()) == {"Long", "Short"}
    for _ in range(3):
        later = submit(scheduler, "Short")
        batch = turns.next()
        assert (short.done(), long.done(), batch.count("Short"), "Long" in batch) == (True, False, 1, True)
        short = later


def test_each_request_gets_what_it_would_alone(busy, portable_model):
    scheduler, turns, _ = busy
    asked = [(["a b", "", "Knee pain. Rash. " * 100], {}), (["c d"], {"nbest": 2}), ([], {}), (["e"], {"threshold": 1})]
    answers = [submit(scheduler, *texts, **options) for texts, options in asked]
    turns.free()
    for (texts, options), answer in zip(asked, answers, strict=True):
        alone, (_, found) = rerankner.load(portable_model).predict(texts, **options), answer.result(60)
        assert [(d.mentions, len(d.readings or ())) for d in found] == [
            (d.mentions, len(d.readings or ())) for d in alone
        ]


def test_the_queue_is_limited_by_its_text_and_by_its_requests(busy):
    scheduler, *_ = busy
    with pytest.raises(QueueFullError, match="50000 characters"):
        submit(scheduler, "a" * 2001)
    for _ in range(4):
        submit(scheduler, "a" * 500)
    with pytest.raises(QueueFullError, match="4 requests"):
        submit(scheduler, "")


def test_a_request_that_is_withdrawn_midway_costs_nothing_more(busy):
    scheduler, turns, long = busy
    assert long.cancel()
    submit(scheduler, "Short")
    assert (turns.next(), scheduler.characters) == (["Short"], 5)


def test_a_failure_is_one_requests_alone(busy):
    scheduler, turns, _ = busy
    good, bad = submit(scheduler, "good"), submit(scheduler, "bad")
    turns.free()
    assert ([d.text for d in good.result(60)[1]], type(bad.exception(60))) == (["good"], InputError)


def test_a_request_keeps_the_model_that_it_began_with(busy, workspace):
    scheduler, turns, first = busy
    scheduler.model = rerankner.load("notes/3", workspace=workspace, runtime="int8")
    second = submit(scheduler, "Rash")
    turns.free()
    (old, [long]), (new, [short]) = first.result(120), second.result(60)
    assert (old != new, new) == (True, "notes/3")
    assert [{m.label[1:] for m in document.mentions} for document in (long, short)] == [{""}, {"3"}]
