from collections import Counter
from types import SimpleNamespace

import psutil
import pytest
import torch

from rerankner.backends import threads


@pytest.fixture
def machine(monkeypatch):
    """Six cores, of which this process may use the first four. Each call is two seconds of work at those loads."""
    seconds = Counter()

    def work(own, others):
        seconds.update({"clock": 2, "own": 2 * own, 0: 2 * (own + others), 5: 2})

    clock = SimpleNamespace(monotonic=lambda: seconds["clock"], process_time=lambda: seconds["own"])
    monkeypatch.setattr(threads, "time", clock)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: [0, 1, 2, 3], raising=False)
    times = lambda percpu: [SimpleNamespace(user=seconds[core], nice=0, system=0) for core in range(6)]  # noqa: E731
    monkeypatch.setattr(psutil, "cpu_times", times)
    return work


def test_torch_leaves_busy_cores_to_other_programs_and_takes_them_back(machine):
    counts = []
    with threads.threads(3):
        report = threads.giving_way(lambda _: counts.append(torch.get_num_threads()))
        for own, others in [(3, 0), (2.2, 1.8), (0.3, 3.7), (1, 0.2)]:
            machine(own, others)
            report(None)
    assert counts == [3, 2, 1, 3]
