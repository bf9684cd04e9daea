"""The workers that a job may use, and the ways of giving them work."""

import gc
import os
import secrets
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import torch

from rerankner._errors import InputError, RerankNERError
from rerankner._files import read_folder, temporary_copy
from rerankner.backends.ray.capacity import (
    Machines,
    Workers,
    count_on,
    device_name,
    has_autoscaler,
    local_cpus,
    plan_workers,
    ray_machines,
    take_share,
    usable_gpus,
)
from rerankner.backends.ray.runtime import SCALE_UP_SECONDS, Ray, hushed_core
from rerankner.backends.team import Team
from rerankner.backends.threads import giving_way, threads
from rerankner.backends.workspace.folders import Workspace

RETRIES = 2  # of work whose process or machine has died

_MOST_THREADS = 1024  # a job file may name more CPUs than a laptop has, but not so many that it cannot start them
_SECONDS_TO_SCALE_UP = 1200  # for a cloud to start a machine, and for that to pull an image with CUDA
_SECONDS_TO_LOOK = 60  # at the workspace: a machine that is slower than this to start a process is taken on trust
_SECONDS_TO_STOP = 30

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Report = Callable[[Any], None]


class WorkerDiedError(RerankNERError):
    pass


@dataclass(frozen=True)
class Cluster:
    ray: Ray
    cpus: int | None
    cpus_per_worker: float
    gpus_per_worker: float | None

    def check(self, team: int = 1) -> str:
        """Refuses what the machines can never give, before there is any training to lose. Says what will work.

        It starts no machine, so what an autoscaler cannot provide shows only when work has waited for it.
        """
        if self.ray.is_remote:
            workers = self.workers()
        elif self.cpus and self.cpus > max(_MOST_THREADS, there := local_cpus()):
            raise InputError(f"resources.cpus is {self.cpus}, but this machine has {there}. Lower it, or leave it out.")
        else:
            workers = self.local_workers()
        if team > 1 and workers.gpus % 1:
            raise InputError(
                f"train.workers is {team}, and each needs a whole GPU or none: see resources.gpus_per_worker."
            )
        if team > workers.count:
            raise InputError(
                f"train.workers is {team}, but there can never be that many at once with {workers.cpus:g} CPUs and "
                f"{workers.gpus:g} GPUs each{f', within resources.cpus of {self.cpus}' * bool(self.cpus)}. "
                "With fewer, a higher train.accumulation takes the same steps."
            )
        if workers.may_grow and not _has_room(workers, team):
            return "machines that the cluster has yet to start"
        if self.ray.is_remote:
            return f"the cluster's {'GPUs' if workers.gpus else 'CPUs'}"
        if usable_gpus() and not workers.gpus:  # this process trains by itself only when it is alone
            return "CPUs" if team > 1 else f"{device_name()}, with workers on CPUs"
        return device_name()

    def local_workers(self) -> Workers:
        """Those that this machine would have. Ray is not started."""
        return self._plan([Machines(self.cpus or local_cpus(), usable_gpus())])

    def workers(self) -> Workers:
        gc.collect()
        torch.cuda.empty_cache()  # the workers need the GPU that this process has just trained on
        self.ray.start(self.cpus)
        machines = ray_machines()
        if not self.ray.is_remote and len(machines) == 1:  # the program may have started Ray, with Ray's own count
            machines = [machines[0]._replace(gpus=min(machines[0].gpus, usable_gpus()))]
        return self._plan(machines, may_grow=self.ray.is_remote and has_autoscaler())

    def ready_workers(self, at_least: int = 1) -> Workers:
        """The same, once there are machines for that many, busy or not. Those that arrive may bring the first GPUs."""
        while (workers := self.workers()).may_grow and not _has_room(workers, at_least):
            self._scale_up(workers, at_least)
        return workers

    def call(self, work: Callable[[_Report], _Result], on_report: _Report) -> _Result:
        """Calls `work(report)` on a worker, or right here if there is no cluster. `on_report` may miss some reports."""
        if not self.ray.is_remote:
            with threads(self.cpus):
                return work(on_report if self.cpus else giving_way(on_report))
        [result] = self._share(lambda report: lambda _: work(report), [None], on_report)
        return result

    def call_in_team(
        self, work: Callable[[Team, _Report], _Result | None], size: int, on_report: _Report, scratch: str
    ) -> _Result:
        """Calls `work(team, report)` on that many workers at once. Reports and the result are the lead's."""
        workers = replace(self.ready_workers(size), count=size)
        from ray.exceptions import RayError  # only now, with Ray's switches set

        from rerankner.backends.ray.train import run_team

        try:
            return cast(_Result, run_team(work, workers, RETRIES, scratch, on_report, self.ray.check_running))
        except RayError as error:
            raise died(error) from None

    def call_with_folder(self, work: Callable[[Path], _Result], folder: Path) -> _Result:
        """The same for work on a folder of this machine, which a worker gets a copy of."""
        if not self.ray.is_remote:
            return work(folder)
        files = read_folder(folder)

        def on_copy(report: _Report) -> _Result:
            with temporary_copy(files) as copy:
                return work(copy)

        return self.call(on_copy, lambda report: None)

    def map(
        self, prepare: Callable[[], Callable[[_Item], _Result]], items: Sequence[_Item]
    ) -> Generator[_Result, None, None]:
        """Each actor calls `prepare` once, and then what it returned on items. Results come in any order.

        An item may be done twice if its actor dies.
        """
        workers = self.workers()
        if self.ray.is_remote or min(workers.count, len(items)) > 1:
            yield from self._share(lambda report: prepare(), items, None)
        else:  # a lone actor on this machine would do the same, after seconds of imports
            with threads(workers.threads):
                yield from map(prepare(), items)

    def stream(
        self,
        read: Callable[[], Iterator[_Item]],
        prepare: Callable[[Path, int], Callable[[_Item], _Result]],
        folder: Path,
    ) -> Iterator[_Result]:
        """Like `map`, for more items than fit in memory and with results in order. Actors get a copy of the folder."""
        with hushed_core():
            self.ray.start(self.cpus)
        from rerankner.backends.ray.dataflow import map_in_order  # only now, with Ray's switches set

        return self.ray.enter_context(closing(map_in_order(read, prepare, folder, self.ready_workers())))

    def _plan(self, machines: Sequence[Machines], may_grow: bool = False) -> Workers:
        return plan_workers(machines, self.cpus, self.cpus_per_worker, self.gpus_per_worker, may_grow)

    def _scale_up(self, workers: Workers, count: int) -> None:
        """A placement group that cannot be placed is what makes the autoscaler start machines."""
        from ray.util import placement_group, remove_placement_group

        seconds = os.environ.get(SCALE_UP_SECONDS) or str(_SECONDS_TO_SCALE_UP)
        if not seconds.isdecimal():
            raise InputError(f"{SCALE_UP_SECONDS} is {seconds!r}, but should be a whole number.")
        deadline = time.monotonic() + float(seconds)
        demand = placement_group([{"CPU": workers.cpus, "GPU": workers.gpus}] * count)
        try:
            while not _has_room(workers, count):
                self.ray.check_running()
                if time.monotonic() > deadline:
                    raise _no_room(workers, count, seconds)
                time.sleep(1)
        finally:
            remove_placement_group(demand)

    def _share(
        self,
        prepare: Callable[[_Report], Callable[[_Item], _Result]],
        items: Sequence[_Item],
        on_report: _Report | None,
    ) -> Generator[_Result, None, None]:
        """Only an actor that has started gets an item, and one with none left ends.

        Ray's own pool does neither, so two jobs would each wait for the CPUs that the other's idle actors hold.
        """
        workers = self.ready_workers()
        import ray

        options: dict[str, Any] = {"max_restarts": RETRIES, "max_task_retries": RETRIES, "max_concurrency": 2}
        kind = ray.remote(num_cpus=workers.cpus, num_gpus=workers.gpus, **options)(_Actor)
        actors: list[Any] = [kind.remote(workers, prepare) for _ in range(min(workers.count, len(items)))]
        starting = {actor.latest.remote(): actor for actor in actors}
        waiting, working, news = deque(items), dict[Any, Any](), None
        try:
            while waiting or working:
                self.ray.check_running()
                for done in ray.wait([*working, *starting], timeout=1)[0]:
                    result = ray.get(done)
                    actor = starting.pop(done, None) or working[done]
                    if waiting:
                        working[actor.work.remote(waiting.popleft())] = actor
                    else:
                        ray.kill(actor)
                    if working.pop(done, None):
                        yield result
                if on_report and working:
                    news = news or actors[0].latest.remote()
                    if ray.wait([news], timeout=0)[0]:
                        if (report := ray.get(news)) is not None:
                            on_report(report)
                        news = None
        except ray.exceptions.RayTaskError as error:
            raise (error.cause if isinstance(error.cause, RerankNERError) else error) from None
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
            raise died(error) from None
        finally:
            for each in actors:
                ray.kill(each)


def _has_room(workers: Workers, count: int) -> bool:
    return count_on(ray_machines(), workers.cpus, workers.gpus) >= count


def _no_room(workers: Workers, count: int, seconds: str) -> RerankNERError:
    kinds = Counter(f"{machine.cpus:g} CPUs and {machine.gpus:g} GPUs" for machine in ray_machines())
    return RerankNERError(
        f"After {seconds} s, the cluster has no room for {count} {'workers' if count > 1 else 'worker'} with "
        f"{workers.cpus:g} CPUs and {workers.gpus:g} GPUs. Of machines, it has "
        f"{', '.join(f'{number} with {kind}' for kind, number in kinds.items())}. See `ray status`. Ask for less "
        f"under `resources` or `train.workers`, or set {SCALE_UP_SECONDS} to wait for longer."
    )


def died(error: BaseException) -> WorkerDiedError:
    return WorkerDiedError(
        f"A worker died {RETRIES + 1} times at the same work, perhaps for want of memory. The same command goes on "
        f"from where it got to. Ray says: {' '.join(str(error).split())[-600:]}"
    )


class _Actor:
    def __init__(self, workers: Workers, prepare: Callable[[_Report], Callable[[Any], Any]]) -> None:
        self._workers, self._latest = workers, None
        self._prepare = cache(prepare)  # called from work, where an error reaches the driver as itself

    def work(self, item: Any) -> Any:
        take_share(self._workers)
        return self._prepare(self._report)(item)

    def latest(self) -> Any:
        return self._latest

    def _report(self, report: Any) -> None:
        self._latest = report


def check_shared(workspace: Workspace) -> None:
    """That the cluster's machines see the workspace, before any of them is given work."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    marker, look = f"locks/reach-{secrets.token_hex(8)}", ray.remote(num_cpus=0)(_problem)
    workspace.storage.write(marker, b"")
    try:
        asked = {
            look.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)).remote(
                workspace, marker
            ): node["NodeManagerHostname"]
            for node in ray.nodes()
            if node["Alive"] and node["Resources"].get("CPU")
        }
        for answer in ray.wait([*asked], num_returns=len(asked), timeout=_SECONDS_TO_LOOK)[0] if asked else ():
            try:
                problem = ray.get(answer)
            except ray.exceptions.RayError as error:
                problem = f"{str(error).strip().splitlines()[-1]} It needs rerankner's dependencies."
            if problem:
                raise InputError(
                    f"The Ray node {asked[answer]} cannot use the workspace {workspace.location}. {problem}"
                )
    finally:
        workspace.storage.delete([marker])


def _problem(workspace: Workspace, marker: str) -> str | None:
    try:
        if workspace.root is None:
            workspace.storage.check()
        if workspace.storage.read(marker) is not None:
            return None
    except (RerankNERError, OSError) as error:
        return f"{error} Each node needs its own access, since no secret is sent to it."
    return "It does not see this machine's files there. Give an s3:// workspace, or a folder that all nodes share."


def side_by_side(
    calls: Sequence[Callable[[], _Result]], at_once: int, stopping: threading.Event
) -> list[_Result | BaseException]:
    """Makes the calls in threads, which only direct the cluster's workers, and gives each one's result or error.

    One that fails does not stop the others. Ctrl-C sets `stopping`.
    """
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
