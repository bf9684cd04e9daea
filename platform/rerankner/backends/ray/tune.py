"""Runs trials with Ray Tune.

Tune schedules them and nothing more. A trial keeps its own checkpoints in the workspace, so an interrupted
search resumes by being run again, and `Tuner.restore`, which forgets a searcher's state, is never needed.
"""

import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, Protocol, Self

from ray import tune
from ray.exceptions import OutOfMemoryError, RayActorError
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from rerankner._errors import RerankNERError
from rerankner.backends.process_state import environment
from rerankner.backends.ray.capacity import NoCudaError, take_share
from rerankner.backends.ray.cluster import RETRIES, Cluster, died

Work = Callable[[Callable[[Any], None]], Any]
"""Runs on a worker, and is given a function to report with."""

_LEAST_WAITING = 2


class Driver(Protocol):
    """The side of a search that stays in this process. It knows each trial by a number."""

    def reported(self, number: int, update: Any) -> None: ...

    def finished(self, number: int, result: Any) -> None: ...

    def failed(self, number: int, error: BaseException) -> None:
        """Raising ends the search."""


def run_trials(trials: Iterator[tuple[int, Work]], driver: Driver, cluster: Cluster, scratch: str) -> None:
    """Takes a trial only when there may be room for it, and returns only if the driver has heard the end of each."""
    workers = cluster.ready_workers()

    def trainable(config: dict[str, Any]) -> None:
        try:
            take_share(workers)
            result = config["work"].value(lambda update: tune.report({"update": _Sealed(update)}))
            tune.report({"result": _Sealed(result)})
        except RerankNERError as error:
            tune.report({"error": _Sealed(error)})  # raised here, it would come with three tracebacks

    # Tune knows a function by its name, and several searches may be running.
    name = trainable.__name__ = f"tune-{secrets.token_hex(4)}"
    bridge = _Bridge(trials, driver, cluster.ray.check_running)
    cluster.ray.enter_once(_quiet_tune)
    tune.Tuner(
        tune.with_resources(trainable, {"cpu": workers.cpus, "gpu": workers.gpus}),
        tune_config=tune.TuneConfig(
            search_alg=_Proposals(bridge),
            num_samples=-1,
            max_concurrent_trials=workers.count,
            reuse_actors=True,  # a new process would import torch again
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=name,
            storage_path=scratch,
            callbacks=[bridge],
            stop=_Stop(bridge),
            failure_config=tune.FailureConfig(max_failures=RETRIES),
            verbose=0,
        ),
    ).fit()
    if bridge.error:
        raise bridge.error
    if bridge.unfinished:
        raise RerankNERError(
            f"The search ended with {len(bridge.unfinished)} trials unfinished. Run the job again to resume."
        )


@contextmanager
def _quiet_tune() -> Iterator[None]:
    with (
        environment(
            RAY_AIR_NEW_OUTPUT="0",  # the new output prints a banner even at verbosity 0
            TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1",
            TUNE_DISABLE_SIGINT_HANDLER="1",  # with its handler, fit() returns from Ctrl-C as if it had finished
            TUNE_DISABLE_STRICT_METRIC_CHECKING="1",
            TUNE_MAX_PENDING_TRIALS_PG="1000",  # each search has its own limit
            TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S="0",
        ),
        redirect_stdout(sys.stderr),
    ):
        yield


class _Sealed:
    """Keeps Tune from flattening a value or taking it for a metric."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Bridge(tune.Callback):
    """An error in the driver ends the search through Tune, which otherwise leaves its trials running."""

    def __init__(self, trials: Iterator[tuple[int, Work]], driver: Driver, check_running: Callable[[], None]) -> None:
        self._trials, self._driver, self._check_running = trials, driver, check_running
        self._waiting: set[str] = set()  # for a worker
        self.unfinished: dict[str, int] = {}
        self.error: BaseException | None = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            self.error = self.error or error

    def suggest(self, trial_id: str) -> Any:
        """Waiting trials make an autoscaler add machines. But they are chosen blind, so no more wait than run."""
        if len(self._waiting) >= max(_LEAST_WAITING, len(self.unfinished) - len(self._waiting)):
            return None
        with self._guarded():
            if not self.error and (trial := next(self._trials, None)):
                self.unfinished[trial_id] = trial[0]
                self._waiting.add(trial_id)
                return {"work": _Sealed(trial[1])}
        return Searcher.FINISHED

    def on_step_begin(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        with self._guarded():
            self._check_running()

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._waiting.discard(trial.trial_id)

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        if self.error or trial.trial_id not in self.unfinished:  # one that dies as it ends is run again
            return
        with self._guarded():
            if "update" in result:
                self._driver.reported(self.unfinished[trial.trial_id], result["update"].value)
            elif "result" in result:
                self._driver.finished(self.unfinished.pop(trial.trial_id), result["result"].value)
            elif "error" in result:
                if isinstance(result["error"].value, NoCudaError):  # the trial is not to be recorded as failed
                    raise result["error"].value
                self._driver.failed(self.unfinished.pop(trial.trial_id), result["error"].value)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._waiting.discard(trial.trial_id)
        error = trial.get_error() or RerankNERError("Ray Tune ended a trial, and gave no reason.")
        with self._guarded():
            if trial.trial_id in self.unfinished:
                has_died = isinstance(error, RayActorError | OutOfMemoryError)
                self._driver.failed(self.unfinished.pop(trial.trial_id), died(error) if has_died else error)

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
        return self._bridge.suggest(trial_id)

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
        return self._bridge.error is not None
