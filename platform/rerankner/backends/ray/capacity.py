"""The CPUs and GPUs that there are, and how many workers of a size fit on them.

The light install and Ray Train's own processes import this file, so torch and Ray are imported where they are needed.
"""

import os
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rerankner._errors import InputError

_MOST_ASKED_FOR = 64  # workers, of an autoscaler, by a job that names no resources.cpus


class NoCudaError(InputError):
    """The fault of a machine, and not of the work that it was given."""


class Machines(NamedTuple):
    """Some of one kind."""

    cpus: float
    gpus: float
    number: int = 1


@dataclass(frozen=True)
class Workers:
    """How many actors or trials can run at once, and what each one gets."""

    count: int
    cpus: float
    gpus: float
    may_grow: bool = False  # then the count is what to ask for, and an autoscaler may give fewer

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))


def plan_workers(
    machines: Sequence[Machines], cpus: int | None, cpus_each: float, gpus_each: float | None, may_grow: bool = False
) -> Workers:
    """A worker cannot span machines. `cpus` limits all the workers together."""
    if gpus_each is None:
        gpus_each = float(count_on(machines, cpus_each, 1) > 0)
    if may_grow:  # Ray does not say which machines an autoscaler could start
        machines = [*machines, Machines(cpus_each, gpus_each, max(_MOST_ASKED_FOR, _fits(cpus or 0, cpus_each)))]
    most = {
        "cpus": min(max((kind.cpus for kind in machines), default=0), cpus or float("inf")),
        "gpus": max((kind.gpus for kind in machines if kind.cpus >= cpus_each), default=0),
    }
    for name, wanted in (("cpus", cpus_each), ("gpus", gpus_each)):
        if wanted > most[name]:
            raise InputError(
                f"resources.{name}_per_worker is {wanted:g}, but no worker can have more than {most[name]:g}."
            )
    count = count_on(machines, cpus_each, gpus_each)
    return Workers(min(count, _fits(cpus, cpus_each)) if cpus else count, cpus_each, gpus_each, may_grow)


def count_on(machines: Sequence[Machines], cpus_each: float, gpus_each: float) -> int:
    return sum(kind.number * min(_fits(kind.cpus, cpus_each), _fits(kind.gpus, gpus_each)) for kind in machines)


def _fits(there: float, each: float) -> int:
    return int(there / each + 1e-9) if each else 1 << 30


def local_cpus() -> int:
    """Those that this process may use, which a container, Slurm or `taskset` can make fewer than the host has."""
    import joblib

    return int(joblib.cpu_count())


def ray_address() -> str | None:
    address = os.environ.get("RAY_ADDRESS")
    return None if address in ("", "local") else address


def ray_machines() -> list[Machines]:
    """Those that are there now."""
    import ray

    return [Machines(n["Resources"].get("CPU", 0), n["Resources"].get("GPU", 0)) for n in ray.nodes() if n["Alive"]]


def has_autoscaler() -> bool:
    """Nodes that were started by hand have no instance ids. KubeRay's always do, even with autoscaling off."""
    from ray.autoscaler.v2.sdk import get_cluster_resource_state
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    return any(node.instance_id for node in get_cluster_resource_state(internal_kv_get_gcs_client()).node_states)


def usable_gpus() -> int:
    """Ray also counts Apple's, and NVIDIA's where torch has no CUDA or no driver."""
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def device_name() -> str:
    """Of the one that a network goes to in this process."""
    import torch

    return f"the GPU, {torch.cuda.get_device_name()}" if usable_gpus() else f"the CPU, since {_no_cuda()}"


def take_share(workers: Workers) -> None:
    """Each worker calls it before it works."""
    import torch

    torch.set_num_threads(workers.threads)
    if workers.gpus and not usable_gpus():
        raise NoCudaError(
            f"A worker on {socket.gethostname()} was given a GPU, but {_no_cuda()}. Mend that, or start that node with "
            "`--num-gpus=0`. For a job that is to use only CPUs, set resources.gpus_per_worker to 0."
        )


def _no_cuda() -> str:
    import torch

    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is built without CUDA"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides any GPU"
    return f"torch finds no GPU with a driver for CUDA {torch.version.cuda}"
