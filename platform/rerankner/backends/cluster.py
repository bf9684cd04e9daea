"""The workers that a command may use, and pools of actors on them."""

import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import torch

from rerankner._errors import InputError, RerankNERError
from rerankner.backends.runtime import hushed_core, ray_address, running_ray

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Workers:
    """How many actors or trials can run at once, and what each one gets."""

    count: int
    cpus: float
    gpus: float

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))


class Cluster(ExitStack):
    """Ray starts on first use, so a job that is wholly cached never pays for it, and stops with the `with` block."""

    def __init__(self, cpus: int | None, cpus_per_worker: float, gpus_per_worker: float | None) -> None:
        super().__init__()
        self._cpus, self._cpus_per_worker, self._gpus_per_worker = cpus, cpus_per_worker, gpus_per_worker
        if not ray_address():  # refuse what this machine can never give, before there is any training to lose
            plan_workers(cpus or os.cpu_count() or 1, torch.cuda.device_count(), cpus_per_worker, gpus_per_worker)

    def workers(self) -> Workers:
        gc.collect()
        torch.cuda.empty_cache()  # the workers need the GPU that this process has just trained on
        if "ray" not in sys.modules or not sys.modules["ray"].is_initialized():
            self.enter_context(running_ray(self._cpus))
        import ray

        total = ray.cluster_resources()
        cpus = min(total.get("CPU", 0), self._cpus or float("inf"))
        return plan_workers(cpus, total.get("GPU", 0), self._cpus_per_worker, self._gpus_per_worker)

    def map(self, prepare: Callable[[], Callable[[_Item], _Result]], items: Sequence[_Item]) -> Iterator[_Result]:
        """Each actor calls `prepare` once, and then what it returned on items. Results come in any order.

        An item may be done twice if its actor dies. The actors end with the iteration, since live ones
        would hold the CPUs that trials need next.
        """
        workers = self.workers()
        import ray
        from ray.util import ActorPool

        actor = ray.remote(num_cpus=workers.cpus, num_gpus=workers.gpus, max_restarts=2, max_task_retries=2)(_Actor)
        actors: list[Any] = [actor.remote(workers.threads, prepare) for _ in range(min(workers.count, len(items)))]
        try:
            yield from ActorPool(actors).map_unordered(lambda actor, item: actor.work.remote(item), list(items))
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, RerankNERError):
                raise error.cause from None
            raise
        finally:
            for each in actors:
                ray.kill(each)

    def stream(
        self,
        read: Callable[[], Iterator[_Item]],
        prepare: Callable[[Path], Callable[[_Item], _Result]],
        folder: Path,
    ) -> Iterator[_Result]:
        """Like `map`, for more items than fit in memory and with results in order. Actors get a copy of the folder."""
        with hushed_core():
            workers = self.workers()
        from rerankner.backends.dataflow import map_in_order  # only now, with Ray's switches set

        return self.enter_context(closing(map_in_order(read, prepare, folder, workers)))


class _Actor:
    def __init__(self, threads: int, prepare: Callable[[], Callable[[Any], Any]]) -> None:
        torch.set_num_threads(threads)
        self._prepare = cache(prepare)  # called from work, where an error reaches the driver as itself

    def work(self, item: Any) -> Any:
        return self._prepare()(item)


def plan_workers(cpus: float, gpus: float, cpus_per_worker: float, gpus_per_worker: float | None) -> Workers:
    if gpus_per_worker is None:
        gpus_per_worker = min(gpus, 1)
    for kind, wanted, there in (("cpus", cpus_per_worker, cpus), ("gpus", gpus_per_worker, gpus)):
        if wanted > there:
            raise InputError(f"resources.{kind}_per_worker is {wanted:g}, but there are only {there:g}. Lower it.")
    count = min(cpus / cpus_per_worker, gpus / gpus_per_worker if gpus_per_worker else float("inf"))
    return Workers(int(count), cpus_per_worker, gpus_per_worker)
