"""Changes to this whole process that last for one block: its environment, its handlers of signals, its output."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from typing import Any


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def handlers_restored() -> Iterator[list[int]]:
    """Those of the signals that ask this process to stop, which it yields. Only the main thread has any."""
    names = ("SIGINT", "SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    handlers = {n: handler for n in numbers if (handler := signal.getsignal(n)) not in (None, signal.SIG_IGN)}
    try:
        yield [*handlers]
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def signals_held() -> Iterator[None]:
    """Puts off Ctrl-C and its like until the block ends, for work that would leave a service unusable if cut short."""
    held: list[int] = []
    try:
        with handlers_restored() as numbers:
            for number in numbers:
                signal.signal(number, lambda number, frame: held.append(number))
            yield
    finally:
        if held:
            signal.raise_signal(held[0])


def stdout_reserved() -> AbstractContextManager[object]:
    """For this thread and the main one. What any other prints goes to standard error."""
    owners, stdout = (threading.current_thread(), threading.main_thread()), sys.stdout

    class ByThread:
        def __getattr__(self, name: str) -> Any:
            return getattr(stdout if threading.current_thread() in owners else sys.stderr, name)

    return redirect_stdout(ByThread())
