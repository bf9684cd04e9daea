"""Checks that a cluster's machines see the workspace, before any of them is given work."""

import secrets

from rerankner._errors import InputError, RerankNERError
from rerankner.backends.workspace.folders import Workspace

_SECONDS = 60  # a machine that is slower than this to start a process is taken on trust


def check_shared(workspace: Workspace) -> None:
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
        for answer in ray.wait([*asked], num_returns=len(asked), timeout=_SECONDS)[0] if asked else ():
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
