"""Asks Ray's autoscaler what it could provide.

Nothing publishes the machines that it may start. But it says whether a standing request for resources can ever be met,
however busy the cluster is. So we make one, and take it back. If the answer is yes, it has begun to start machines.
"""

import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from rerankner._errors import RerankNERError

_Request = tuple[dict[str, float], int]  # the resources of each worker, and how many

_SECONDS_TO_ANSWER = 120
_one_question_at_a_time = threading.Lock()


def is_autoscaling() -> bool:
    """Nodes that were started by hand have no instance ids. KubeRay's always do, and with autoscaling off, the answer
    to every question is no."""
    from ray.autoscaler.v2.utils import is_autoscaler_v2

    has_ids = any(node.instance_id for node in _status().cluster_resource_state.node_states)
    return has_ids and is_autoscaler_v2(fetch_from_server=True)


def can_provide(resources: Mapping[str, float], count: int) -> bool:
    question = [({name: amount for name, amount in resources.items() if amount}, count)]
    with _one_question_at_a_time:
        standing = _requests(_status().cluster_resource_state.cluster_resource_constraints)
        deadline = time.monotonic() + _SECONDS_TO_ANSWER
        try:
            while True:
                _request(question)
                asked = _status().cluster_resource_state.cluster_resource_state_version
                while (status := _status()).autoscaling_state.last_seen_cluster_resource_state_version <= asked:
                    _wait(deadline)
                if _requests(status.cluster_resource_state.cluster_resource_constraints) == question:
                    return not status.autoscaling_state.infeasible_cluster_resource_constraints
                _wait(deadline)  # a cluster has one standing request, and another program has replaced ours
        finally:
            _request(standing)


def _wait(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise RerankNERError(f"Ray's autoscaler has not answered in {_SECONDS_TO_ANSWER} s. See `ray status`.")
    time.sleep(0.5)


def _gcs() -> Any:
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    return internal_kv_get_gcs_client()


def _status() -> Any:
    """Raw, since Ray's own parser drops what is infeasible."""
    from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply  # type: ignore[attr-defined]

    return GetClusterStatusReply.FromString(_gcs().get_cluster_status())


def _requests(constraints: Any) -> list[_Request]:
    return [(dict(r.request.resources_bundle), r.count) for each in constraints for r in each.resource_requests]


def _request(requests: Sequence[_Request]) -> None:
    bundles, counts = [bundle for bundle, _ in requests], [count for _, count in requests]
    _gcs().request_cluster_resource_constraint(bundles, [{}] * len(bundles), counts)
