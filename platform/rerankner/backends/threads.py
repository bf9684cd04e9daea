"""How many threads torch has in this process."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch

from rerankner.backends.ray.capacity import local_cpus

_SECONDS_BETWEEN_LOOKS = 1


@contextmanager
def threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or min(before, local_cpus()))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def giving_way(on_report: Callable[[Any], None]) -> Callable[[Any], None]:
    """At each report, torch is left no more threads than other programs have left cores.

    Threads wait for each other at every operation, so one that has to share its core makes all slower than one alone.
    """
    most, load = torch.get_num_threads(), Load()
    torch.set_num_threads(1)  # until it is known what is free

    def report(news: Any) -> None:
        if load.seconds > _SECONDS_BETWEEN_LOOKS:
            count = min(max(1, round(load.free_cores())), most)
            if count != torch.get_num_threads():
                torch.set_num_threads(count)
        on_report(news)

    return report


class Load:
    """Of other programs, on the cores that this process may use, since it was last asked."""

    def __init__(self) -> None:
        has_affinity = hasattr(psutil.Process, "cpu_affinity")  # macOS has none
        self._cores = set(psutil.Process().cpu_affinity() if has_affinity else range(psutil.cpu_count() or 1))
        self._start, self._busy = time.monotonic(), self._busy_seconds()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def free_cores(self) -> float:
        busy = self._busy_seconds()
        taken = (busy - self._busy) / self.seconds
        self._start, self._busy = time.monotonic(), busy
        return len(self._cores) - taken

    def _busy_seconds(self) -> float:
        cores = [times for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in self._cores]
        return sum(times.user + times.nice + times.system for times in cores) - time.process_time()
