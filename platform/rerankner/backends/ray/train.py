"""Data-parallel training with Ray Train.

Ray Train places the workers together, and starts them all again when one is lost. They resume from the checkpoint in
the workspace, as any stage does. Ray Train's own processes import this file, so only a worker imports torch.
"""

import ipaddress
import os
import secrets
import socket
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

import psutil
import ray
from ray import train
from ray._common.network_utils import build_address  # type: ignore[attr-defined]
from ray.train.backend import Backend, BackendConfig
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rerankner._errors import RerankNERError
from rerankner.backends.ray.capacity import Workers, take_share

if TYPE_CHECKING:
    from rerankner.backends.team import Team

_Work = Callable[["Team", Callable[[Any], Any]], object]

_PATIENCE = timedelta(hours=2)  # for the lead, which may be waiting for a lock or storing gigabytes


def run_team(
    work: _Work,
    workers: Workers,
    retries: int,
    scratch: str,
    on_report: Callable[[Any], None],
    check_running: Callable[[], None],
) -> Any:
    """Calls `work(team, report)` on every worker, and returns the lead's result."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options: dict[str, Any] = {"max_concurrency": 2, "scheduling_strategy": here}
    director: Any = ray.remote(num_cpus=0, **options)(_Director).remote()
    try:
        own_part = ray.cloudpickle.dumps(partial(_take_part, work, workers))
        fitting = director.fit.remote(director, own_part, workers, retries, scratch)
        has_ended, result = False, None
        while not has_ended:
            check_running()
            has_ended = bool(ray.wait([fitting], timeout=1)[0])
            news = {kind: ray.cloudpickle.loads(each) for kind, each in ray.get(director.take_news.remote()).items()}
            if "error" in news:
                raise news["error"]
            if "report" in news:
                on_report(news["report"])
            result = news.get("result", result)
        ray.get(fitting)
        return result
    finally:
        ray.kill(director)


class _Director:
    """Ray Train's `fit` can be neither followed nor stopped by its caller. From an actor, its workers end with that.

    What passes through stays pickled, so that this process need not import the model's code.
    """

    def __init__(self) -> None:
        self._news: dict[str, bytes] = {}

    def fit(self, own_handle: Any, work: bytes, workers: Workers, retries: int, scratch: str) -> None:
        DataParallelTrainer(
            lambda: ray.cloudpickle.loads(work)(own_handle),
            backend_config=_SharedGpus(),
            scaling_config=train.ScalingConfig(
                num_workers=workers.count,
                use_gpu=bool(workers.gpus),
                resources_per_worker={"CPU": workers.cpus, "GPU": workers.gpus},
            ),
            run_config=train.RunConfig(
                name="train", storage_path=scratch, failure_config=train.FailureConfig(max_failures=retries)
            ),
        ).fit()

    def tell(self, kind: str, news: bytes) -> None:
        self._news[kind] = news

    def take_news(self) -> dict[str, bytes]:
        news, self._news = self._news, {}
        return news


class _SharedGpus(BackendConfig):
    """In place of Ray's backend for torch, whose rendezvous listens on every interface."""

    class _Backend(Backend):
        share_cuda_visible_devices = True  # NCCL copies directly only between the GPUs that it can see

    @property
    def backend_cls(self) -> type[Backend]:
        return self._Backend


def _take_part(work: _Work, workers: Workers, director: Any) -> None:
    """What each worker runs: it joins the others in a process group, and tells the director how it goes."""

    def tell(kind: str, news: object) -> Any:
        return director.tell.remote(kind, ray.cloudpickle.dumps(news))

    try:
        take_share(workers)
        team = _join(bool(workers.gpus))
        result = work(team, lambda update: team.leads and tell("report", update))
    except RerankNERError as error:  # Ray Train would try again, to no purpose
        ray.get(tell("error", error))
    else:
        if team.leads:
            ray.get(tell("result", result))


def _join(on_gpu: bool) -> "Team":
    """Gradients travel by the address that Ray has for the node, which in a local run is loopback."""
    import torch
    from torch import distributed

    from rerankner.backends.team import Team

    context, address = train.get_context(), ray.util.get_node_ip_address()
    team = Team(context.get_world_rank(), context.get_world_size())
    for name, addresses in psutil.net_if_addrs().items():
        if address in (each.address for each in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
            os.environ.setdefault("NCCL_SOCKET_IFNAME", name)
    if on_gpu:
        from ray.train.torch import get_device

        torch.cuda.set_device(get_device())
    backend = "cpu:gloo,cuda:nccl" if on_gpu else "gloo"
    distributed.init_process_group(
        backend, _rendezvous(address, team.leads), rank=team.rank, world_size=team.size, timeout=_PATIENCE
    )
    return team


def _rendezvous(address: str, leads: bool) -> str:
    """torch's TCP store listens on every interface and asks DNS about its peers, so one machine uses a file."""
    if ipaddress.ip_address(address).is_loopback:
        own = f"file://{ray.get_runtime_context().worker.node.get_session_dir_path()}/team-{secrets.token_hex(8)}"
    else:
        with socket.create_server((address, 0), family=socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            own = f"tcp://{build_address(address, probe.getsockname()[1])}"
    return str(broadcast_from_rank_zero(own if leads else None))
