import re
from dataclasses import replace

import numpy as np
import pytest

from rerankner import Document, InputError, Mention
from rerankner.rerank.policy import Policy
from rerankner.scoring.recall import Recalls
from rerankner.scoring.significance import f1_interval
from rerankner.tasks.entities.task import NerTask


def documents(rows):
    """A document for each row of confidences, in which None is never found. Every mention has words of its own."""
    gold, offered = [], []
    for number, row in enumerate(rows):
        mentions = [Mention(spans=((0, 6), (7 + place, 8 + place)), label="A", cluster=0) for place in range(len(row))]
        gold.append(Document(text=f"{number:6} abcdefghijklmnopqrstuvwxyz", mentions=tuple(mentions)))
        found = (replace(m, confidence=each) for m, each in zip(mentions, row, strict=True) if each is not None)
        offered.append(replace(gold[-1], mentions=tuple(found)))
    return gold, offered


def shown_by(rows, with_rivals=None, singletons=True):
    return Recalls.shown_by(*documents(rows), documents(with_rivals or rows)[1], singletons)


@pytest.mark.parametrize(("count", "copies"), [(100, 1), (300, 1), (100, 6)])
def test_the_recall_is_reached_on_new_text_even_if_a_documents_mentions_are_missed_together(count, copies):
    """Confidences are uniform, so the threshold t has a recall of exactly 1 - t."""
    rng = np.random.default_rng(0)
    found = [shown_by(np.repeat(rng.random((count, 1)), copies, axis=1).tolist()) for _ in range(60)]
    reached = np.array([1 - each.threshold(0.9)[0] for each in found])
    assert (reached >= 0.9).mean() >= 0.95
    assert count < 300 or np.median(reached) < 0.96


def test_a_dev_split_that_is_too_small_is_refused_with_the_size_that_would_do():
    rows = [[None]] * 3 + [[0.2 + number / 100] for number in range(55)]
    with pytest.raises(InputError, match=r"too small to show a recall of 0\.9: it has 58 .* can promise 0\.8") as error:
        shown_by(rows).threshold(0.9)
    needed = int(re.search(r"about (\d+) mentions", str(error.value))[1])
    assert (3 * 58 < needed <= 4 * 58, shown_by(rows * 4).threshold(0.9)) == (True, (0, True))
    with pytest.raises(InputError, match="too small"):
        shown_by(rows * 3).threshold(0.9)


def test_one_document_says_nothing_of_others():
    with pytest.raises(InputError, match="can promise none"):
        shown_by([[0.9] * 26]).threshold(0.1)


@pytest.mark.parametrize("recall", [0.9, 1])
def test_a_recall_that_no_threshold_reaches_is_refused_however_large_dev_is(recall):
    with pytest.raises(InputError, match=r"the lowest finds 80\.0% of the 1000 mentions.*can promise 0\.76"):
        shown_by([[None], [0.5], [0.6], [0.7], [0.8]] * 200).threshold(recall)


def test_rivals_are_kept_only_for_a_recall_that_cannot_be_had_without_them():
    recalls = shown_by([[None], [0.1], [0.1], [0.1]] * 100, with_rivals=[[0.3]] * 400)
    chosen = [Policy(recalls=recalls).recalling(each) for each in (0.6, 0.9)]
    assert [(each.threshold, len(each.overlaps)) for each in chosen] == [(0.1, 0), (0.3, 3)]


def test_a_mention_goes_with_the_last_of_its_chain_if_singletons_are_not_reported():
    rows = [[0.9, 0.2]] * 200
    assert [shown_by(rows, singletons=each).threshold(0.3)[0] for each in (True, False)] == [0.9, 0.2]


def test_an_interval_shows_doubt_even_with_no_mistake_or_with_one_document():
    assert f1_interval([[2, 0, 0]] * 10, NerTask.f1_of, 20) == pytest.approx((0.912, 1), abs=1e-3)
    assert f1_interval([[80, 20, 20]], NerTask.f1_of, 100) == pytest.approx((0.739, 0.850), abs=1e-3)
    low, high = f1_interval([[50, 0, 0], [0, 50, 50]] * 5, NerTask.f1_of, 500)
    assert (low, high) == pytest.approx((0.2, 0.8))
