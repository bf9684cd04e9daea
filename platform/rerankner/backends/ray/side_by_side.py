"""Runs several seeds at once, each in a thread that only directs the cluster's workers and writes to MLflow."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

_Result = TypeVar("_Result")

_SECONDS_TO_STOP = 30


def side_by_side(
    calls: Sequence[Callable[[], _Result]], at_once: int, stopping: threading.Event
) -> list[_Result | BaseException]:
    """Each one's result or error, in order. One that fails does not stop the others; Ctrl-C sets `stopping`."""
    waiting, outcomes = deque(enumerate(calls)), dict[int, _Result | BaseException]()

    def work(ended: threading.Event) -> None:
        with suppress(IndexError):  # none is left
            while not stopping.is_set():
                index, call = waiting.popleft()
                try:
                    outcomes[index] = call()
                except BaseException as error:
                    outcomes[index] = error
        ended.set()

    # An executor's threads would hold up the exit for as long as one of them waits for a lock.
    ends = [threading.Event() for _ in range(at_once)]
    try:
        for ended in ends:
            threading.Thread(target=work, args=[ended], daemon=True).start()
        for ended in ends:
            ended.wait()
    except KeyboardInterrupt:
        stopping.set()
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for ended in ends:
            ended.wait(deadline - time.monotonic())
        raise
    return [outcomes[index] for index in range(len(calls))]
