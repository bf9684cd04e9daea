"""Runs trials with Ray Tune.

Tune schedules them and nothing more. A trial keeps its own checkpoints in the workspace, so an interrupted
search resumes by being run again, and `Tuner.restore`, which forgets a searcher's state, is never needed.
"""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Protocol, Self

import torch
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from rerankner._errors import RerankNERError
from rerankner.backends.cluster import Workers
from rerankner.backends.runtime import environment

Config = dict[str, Any]


class Driver(Protocol):
    """The side of a search that stays in this process."""

    def propose(self) -> Config | None:
        """The next trial, or None if there are no more."""

    def hear(self, config: Config, update: Any) -> None:
        """Something that a trial reported on its way."""

    def finished(self, config: Config, result: Any) -> None: ...

    def failed(self, config: Config) -> None: ...


def search(
    trial: Callable[[Config, Callable[[Any], None]], Any], driver: Driver, trials: int, workers: Workers, scratch: Path
) -> None:
    """Calls `trial(config, report)` on workers. Returns only if every trial finished: the first failure ends it."""

    def trainable(config: Config) -> None:
        torch.set_num_threads(workers.threads)
        try:
            tune.report({"result": _Sealed(trial(config, lambda update: tune.report({"update": _Sealed(update)})))})
        except RerankNERError as error:
            tune.report({"error": _Sealed(error)})  # raised here, it would come with three tracebacks

    bridge = _Bridge(driver)
    with (
        environment(
            RAY_AIR_NEW_OUTPUT="0",  # the new output prints a banner even at verbosity 0
            TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1",
            TUNE_DISABLE_SIGINT_HANDLER="1",  # with its handler, fit() returns from Ctrl-C as if it had finished
            TUNE_DISABLE_STRICT_METRIC_CHECKING="1",
            TUNE_MAX_PENDING_TRIALS_PG=str(workers.count),
            TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S="0",
        ),
        redirect_stdout(sys.stderr),
    ):
        results = tune.Tuner(
            tune.with_resources(trainable, {"cpu": workers.cpus, "gpu": workers.gpus}),
            tune_config=tune.TuneConfig(
                search_alg=_Proposals(bridge),
                num_samples=trials,
                max_concurrent_trials=workers.count,
                reuse_actors=True,  # a new process would import torch again
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="tune", storage_path=str(scratch), callbacks=[bridge], stop=_Stop(bridge), verbose=0
            ),
        ).fit()
    if bridge.error:
        raise bridge.error
    if results.errors:
        raise results.errors[0]
    if bridge.unfinished:
        raise RerankNERError(
            f"The search ended with {bridge.unfinished} trials unfinished. Run the job again to resume."
        )


class _Sealed:
    """Keeps Tune from flattening a value or taking it for a metric."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Bridge(tune.Callback):
    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.unfinished = 0
        self.error: BaseException | None = None
        self.stop = False

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        if "update" in result:
            self.driver.hear(trial.config, result["update"].value)
        elif "result" in result:
            self.driver.finished(trial.config, result["result"].value)
            self.unfinished -= 1
        elif "error" in result:
            self.error = self.error or result["error"].value
            self.on_trial_error(iteration, trials, trial)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self.driver.failed(trial.config)
        self.stop = True

    # Tune copies and pickles its settings, for a restore that is never asked of it. The driver holds live
    # connections, and must be neither.
    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Proposals(Searcher):
    def __init__(self, bridge: _Bridge) -> None:
        super().__init__()
        self._bridge = bridge

    def suggest(self, trial_id: str) -> Any:
        if (config := self._bridge.driver.propose()) is None:
            return Searcher.FINISHED
        self._bridge.unfinished += 1
        return config

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        """The bridge has told the driver already."""

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _Stop(tune.Stopper):
    def __init__(self, bridge: _Bridge) -> None:
        self._bridge = bridge

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._bridge.stop
