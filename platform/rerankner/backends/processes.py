"""Worker processes on this machine, for work that needs neither Ray nor its seconds of start-up."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from rerankner._errors import RerankNERError

_log = logging.getLogger("rerankner")

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_AHEAD = 3  # items a worker, so that one slow item leaves the others something to do

_prepared: Callable[[], Callable[[Any], Any]]  # in a worker


@dataclass
class WorkerOutput:
    """A worker's values, with its warnings and any error, which so reach the user in order and as themselves."""

    values: list[Any] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: RerankNERError | None = None

    @contextmanager
    def capturing(self) -> Iterator[None]:
        handler = logging.Handler(logging.WARNING)
        handler.emit = lambda record: self.warnings.append(record.getMessage())  # type: ignore[method-assign]
        _log.addHandler(handler)
        try:
            yield
        except RerankNERError as error:
            self.error = error
        finally:
            _log.removeHandler(handler)

    def unwrap(self) -> list[Any]:
        for warning in self.warnings:
            _log.warning("%s", warning)
        if self.error:
            raise self.error
        return self.values


def map_in_order(
    prepare: Callable[[], Callable[[_Item], _Result]], items: Iterable[_Item], workers: int
) -> Generator[_Result, None, None]:
    """Each worker calls `prepare` once, and then what it returned on items."""
    others, pending = set(multiprocessing.active_children()), deque[Future[WorkerOutput]]()
    workers = min(workers, 61) if sys.platform == "win32" else workers  # the pool refuses more there
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, (prepare,)) as pool:
        try:
            for item in items:
                pending.append(pool.submit(_work, item))
                while pending and (pending[0].done() or len(pending) > _AHEAD * workers):
                    yield from pending.popleft().result().unwrap()
            while pending:
                yield from pending.popleft().result().unwrap()
        except BrokenExecutor:
            raise RerankNERError("A worker died, perhaps for want of memory. Try fewer --workers.") from None
        finally:
            for worker in set(multiprocessing.active_children()) - others if pending else ():
                worker.kill()  # the pool would wait for the work that it has begun


def _start(prepare: Callable[[], Callable[[Any], Any]]) -> None:
    global _prepared
    _prepared = cache(prepare)  # called from the work, where an error reaches the user as itself
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command to deal with
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(item: Any) -> WorkerOutput:
    with (output := WorkerOutput()).capturing():
        output.values = [_prepared()(item)]
    return output
