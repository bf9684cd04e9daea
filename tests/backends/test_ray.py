import os
import signal
import site
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from rerankner import InputError
from rerankner.backends.ray.capacity import Machines, Workers, plan_workers, ray_machines
from rerankner.backends.ray.cluster import Cluster
from rerankner.backends.ray.runtime import Ray


@pytest.mark.parametrize(
    ("machine", "wanted", "expected"),
    [
        ((8, 0), (1, None), Workers(8, 1, 0)),
        ((8, 0), (3, None), Workers(2, 3, 0)),
        ((8, 2), (1, None), Workers(2, 1, 1)),
        ((8, 2), (1, 0.5), Workers(4, 1, 0.5)),
        ((8, 2), (1, 0), Workers(8, 1, 0)),
    ],
)
def test_workers_fill_the_machine(machine, wanted, expected):
    assert plan_workers([Machines(*machine)], None, *wanted) == expected


def test_a_worker_cannot_span_machines_and_a_limit_counts_all_of_them():
    machines = [Machines(0, 0), Machines(3, 0, number=2), Machines(4, 1)]
    assert [plan_workers(machines, cpus, 2, 0).count for cpus in (None, 5)] == [4, 2]
    assert plan_workers(machines, None, 0.5, 0.25) == Workers(4, 0.5, 0.25)
    with pytest.raises(InputError, match=r"cpus_per_worker is 5, but no worker can have more than 4"):
        plan_workers(machines, None, 5, 0)


def test_a_local_run_counts_only_the_cores_that_it_may_use():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        with pytest.raises(InputError, match="cpus_per_worker is 2, but no worker can have more than 1"):
            Cluster(Ray(), None, 2, 0).check()
    finally:
        os.sched_setaffinity(0, allowed)


def test_actors_prepare_once_get_their_own_threads_outlive_a_crash_and_pass_errors_on(tmp_path, monkeypatch, capfd):
    def prepare(folder):
        with (folder / f"prepared-{os.getpid()}").open("x"):
            return partial(work, folder)

    def work(folder, item):
        if item == 3 and not (folder / "crashed").exists():
            (folder / "crashed").touch()
            os._exit(1)
        if item < 0:
            raise InputError("said plainly")
        return item, torch.get_num_threads()

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(
        "ray._private.accelerators.NvidiaGPUAcceleratorManager.get_current_node_num_accelerators", lambda: 1
    )
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    own = Path.home(), site.getuserbase(), signal.getsignal(signal.SIGTERM)
    with Ray() as ray:
        cluster = Cluster(ray, cpus=1, cpus_per_worker=1, gpus_per_worker=None)
        assert (cluster.workers(), ray_machines()) == (Workers(1, 1, 0), [Machines(1, 0)])  # Ray's GPU is not torch's
        assert cluster.check().startswith("the CPU, since torch")
        assert list(cluster.map(lambda: lambda _: os.getpid(), range(2))) == [os.getpid()] * 2  # a lone actor's work
        ray.is_remote = True  # on a cluster, this process does none
        assert sorted(cluster.map(partial(prepare, tmp_path), range(6))) == [(item, 1) for item in range(6)]
        assert len(list(tmp_path.glob("prepared-*"))) == 2
        assert (Path.home(), site.getuserbase(), signal.getsignal(signal.SIGTERM)) == own
        assert cluster.call(lambda report: (Path.home(), site.getuserbase()), print) == own[:2]
        with pytest.raises(InputError, match=r"^said plainly$"):
            list(cluster.map(partial(prepare, tmp_path), [-1]))
    printed = capfd.readouterr()
    assert (printed.out, "A worker died" in printed.err) == ("", True)


def test_a_worker_that_is_given_a_gpu_and_finds_no_cuda_fails_and_spoils_no_trial(tmp_path, monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("needs a machine without CUDA")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)  # in this process alone
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with Ray() as ray:
        cluster = Cluster(ray, cpus=1, cpus_per_worker=1, gpus_per_worker=None)
        assert cluster.workers() == Workers(1, 1, 1)
        ray.is_remote = True
        from rerankner.backends.ray.tune import run_trials

        with pytest.raises(InputError, match=r"was given a GPU, but torch .*CUDA"):
            cluster.call(lambda report: "trained", print)
        with pytest.raises(InputError, match="was given a GPU"):
            run_trials(iter([(1, lambda report: "trained")]), driver := Mock(), cluster, str(tmp_path))
        assert not driver.mock_calls


def test_with_an_autoscaler_any_size_is_planned_for_and_a_gpu_only_once_there_is_one():
    head = Machines(0, 0)
    assert plan_workers([head], 6, 2, None, may_grow=True) == Workers(3, 2, 0, may_grow=True)
    assert plan_workers([head, Machines(4, 1)], 6, 2, None, may_grow=True) == Workers(3, 2, 1, may_grow=True)
    assert plan_workers([head], None, 8, 2, may_grow=True) == Workers(64, 8, 2, may_grow=True)
    with pytest.raises(InputError, match=r"cpus_per_worker is 8, but no worker can have more than 6"):
        plan_workers([head], 6, 8, 0, may_grow=True)
