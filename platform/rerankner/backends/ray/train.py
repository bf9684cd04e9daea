"""Data-parallel training with Ray Train.

Ray Train places the workers together, and starts them all again when one is lost. They resume from the checkpoint in
the workspace, as any stage does. Ray Train's own processes import this file, and so it imports no torch.
"""

from collections.abc import Callable
from typing import Any

import ray
from ray import train
from ray.train.backend import Backend, BackendConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rerankner.backends.ray.capacity import Workers


def run_team(
    work: Callable[[Any], None],
    workers: Workers,
    retries: int,
    scratch: str,
    on_report: Callable[[Any], None],
    check_running: Callable[[], None],
) -> Any:
    """Calls `work(director)` on every worker, and returns the result that the director is told."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options: dict[str, Any] = {"max_concurrency": 2, "scheduling_strategy": here}
    director: Any = ray.remote(num_cpus=0, **options)(_Director).remote()
    try:
        fitting = director.fit.remote(director, ray.cloudpickle.dumps(work), workers, retries, scratch)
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
