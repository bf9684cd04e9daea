"""What each worker of a team runs: it joins the others in a process group, and tells the director how it goes."""

import ipaddress
import os
import secrets
import socket
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import psutil
import ray
import torch
from ray import train
from ray._common.network_utils import build_address  # type: ignore[attr-defined]
from ray.train.collective import broadcast_from_rank_zero
from torch import distributed

from rerankner._errors import RerankNERError
from rerankner.backends.ray.capacity import Workers
from rerankner.backends.ray.devices import take_share
from rerankner.backends.team import Team

_PATIENCE = timedelta(hours=2)  # for the lead, which may be waiting for a lock or storing gigabytes


def take_part(work: Callable[[Team, Callable[[Any], Any]], object], workers: Workers, director: Any) -> None:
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


def _join(on_gpu: bool) -> Team:
    """Gradients travel by the address that Ray has for the node, which in a local run is loopback."""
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
        backend, _rendezvous(team, address), rank=team.rank, world_size=team.size, timeout=_PATIENCE
    )
    return team


def _rendezvous(team: Team, address: str) -> str:
    """torch's TCP store listens on every interface and asks DNS about its peers, so one machine uses a file."""
    if ipaddress.ip_address(address).is_loopback:
        own = f"file://{ray.get_runtime_context().worker.node.get_session_dir_path()}/team-{secrets.token_hex(8)}"
    else:
        with socket.create_server((address, 0), family=socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            own = f"tcp://{build_address(address, probe.getsockname()[1])}"
    return str(broadcast_from_rank_zero(own if team.leads else None))
