"""How many workers of a size fit on a set of machines."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from rerankner._errors import InputError

_MOST_ASKED_FOR = 64  # workers, of an autoscaler, by a job that names no resources.cpus

CanProvide = Callable[[Mapping[str, float], int], bool]
"""Whether a cluster could ever hold this many workers with these resources."""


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
    are_there: bool = True  # or else they are asked for, and an autoscaler may give fewer

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))


def plan_workers(machines: Sequence[Machines], cpus: int | None, cpus_each: float, gpus_each: float | None) -> Workers:
    """A worker cannot span machines. `cpus` limits all the workers together."""
    if gpus_each is None:
        gpus_each = float(any(kind.gpus >= 1 for kind in machines))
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
    return Workers(min(count, _fits(cpus, cpus_each)) if cpus else count, cpus_each, gpus_each)


def plan_growth(
    machines: Sequence[Machines], cpus: int | None, cpus_each: float, gpus_each: float | None, can_provide: CanProvide
) -> Workers:
    """The same where an autoscaler may add machines. It is asked only about what those that are there cannot give."""

    def can_have(gpus: float) -> bool:
        return count_on(machines, cpus_each, gpus) > 0 or can_provide({"CPU": cpus_each, "GPU": gpus}, 1)

    gpus_each = float(can_have(1)) if gpus_each is None else gpus_each
    if not can_have(gpus_each):
        raise InputError(
            f"resources.cpus_per_worker is {cpus_each:g} and resources.gpus_per_worker is {gpus_each:g}, but the "
            "cluster's autoscaler has no machine with that many."
        )
    unlimited = Machines(cpus_each, gpus_each, max(_MOST_ASKED_FOR, _fits(cpus or 0, cpus_each)))
    return replace(plan_workers([*machines, unlimited], cpus, cpus_each, gpus_each), are_there=False)


def count_on(machines: Sequence[Machines], cpus_each: float, gpus_each: float) -> int:
    return sum(kind.number * min(_fits(kind.cpus, cpus_each), _fits(kind.gpus, gpus_each)) for kind in machines)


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


def _fits(there: float, each: float) -> int:
    return int(there / each + 1e-9) if each else 1 << 30
