"""Ray: a private instance that stays on loopback, or the cluster at `RAY_ADDRESS`; and a pool of actors."""

import gc
import logging
import os
import secrets
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

import torch

from rerankner._errors import InputError, RerankNERError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_OBJECT_STORE_BYTES = 128 << 20  # small, so that Ray Data reads little ahead; a larger object goes to disk
_TOKEN = secrets.token_hex(32)  # one a process, because Ray's core remembers the first it sees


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
            self.enter_context(_remote_ray() if ray_address() else _local_ray(self._cpus))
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
        with _hushed_core():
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


def ray_address() -> str | None:
    address = os.environ.get("RAY_ADDRESS")
    return None if address in ("", "local") else address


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
def _local_ray(cpus: int | None) -> Iterator[None]:
    """A plain `ray.init()` listens on the LAN, and asks the cloud's metadata service where it is running."""
    with (
        environment(
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # despite the name, this is what keeps Linux on loopback
            RAY_USAGE_STATS_ENABLED="0",
            RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
            RAY_AUTH_MODE="token",  # or any user of the machine could run code through its ports
            RAY_AUTH_TOKEN=_TOKEN,
        ),
        # Ray's sockets go in here, and a socket's path may not pass 107 bytes.
        tempfile.TemporaryDirectory(prefix="ray-", dir=_short_temp_folder(), ignore_cleanup_errors=True) as folder,
    ):
        import ray

        try:
            with (
                # The first switch is read on import, which the caller may have done before it was set.
                mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
                # The metadata requests come from the API server, which starts even with no dashboard.
                mock.patch("ray._private.node.Node.start_api_server"),
            ):
                _init(
                    address="local",
                    num_cpus=cpus,
                    include_dashboard=False,
                    object_store_memory=_OBJECT_STORE_BYTES,
                    _temp_dir=folder,
                )
            yield
        finally:
            ray.shutdown()


@contextmanager
def _remote_ray() -> Iterator[None]:
    import ray

    try:
        _init(address=ray_address())
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join the Ray cluster at RAY_ADDRESS={ray_address()}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def _init(**options: Any) -> None:
    import ray

    handler = signal.getsignal(signal.SIGTERM)
    ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
    # Ray has replaced the program's handler with one that prints a native stack trace.
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)


@contextmanager
def _hushed_core() -> Iterator[None]:
    """Ray's core logs a false alarm about each pool of Ray Data, and told as it starts not to, it logs that instead."""
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere, environment(RAY_BACKEND_LOG_LEVEL="fatal"):
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _short_temp_folder() -> str:
    usual = tempfile.gettempdir()
    return usual if len(os.fsencode(usual)) <= 24 or os.name == "nt" else "/tmp"
