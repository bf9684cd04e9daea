"""Runs trials with Ray Tune.

Tune schedules them and nothing more. A trial keeps its own checkpoints in the workspace, so an interrupted
search resumes by being run again, and `Tuner.restore`, which forgets a searcher's state, is never needed.
"""

import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import torch
from ray import tune
from ray.exceptions import RayActorError
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from rerankner._errors import RerankNERError
from rerankner.backends.ray.cluster import RETRIES, Cluster, died
from rerankner.backends.services import environment

_Proposal = TypeVar("_Proposal")


class Driver(Protocol[_Proposal]):
    """The side of a search that stays in this process."""

    def propose(self) -> _Proposal | None:
        """The next trial, or None if there are no more."""

    def reported(self, proposal: _Proposal, update: Any) -> None:
        """Something that a trial reported on its way."""

    def finished(self, proposal: _Proposal, result: Any) -> None: ...

    def failed(self, proposal: _Proposal) -> None: ...


def search(
    trial: Callable[[_Proposal, Callable[[Any], None]], Any],
    driver: Driver[_Proposal],
    trials: int,
    cluster: Cluster,
    scratch: str,
) -> None:
    """Calls `trial(proposal, report)` on workers. Returns only if every trial finished: the first failure ends it."""
    workers = cluster.workers()

    def trainable(config: dict[str, Any]) -> None:
        torch.set_num_threads(workers.threads)
        try:
            result = trial(config["proposal"].value, lambda update: tune.report({"update": _Sealed(update)}))
            tune.report({"result": _Sealed(result)})
        except RerankNERError as error:
            tune.report({"error": _Sealed(error)})  # raised here, it would come with three tracebacks

    # Tune knows a function by its name, and several searches may be running.
    name = trainable.__name__ = f"tune-{secrets.token_hex(4)}"
    bridge = _Bridge(driver, cluster.ray.check_running)
    cluster.ray.enter_once(_quiet_tune)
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
            name=name,
            storage_path=scratch,
            callbacks=[bridge],
            stop=_Stop(bridge),
            failure_config=tune.FailureConfig(max_failures=RETRIES),
            verbose=0,
        ),
    ).fit()
    if error := bridge.error or next(iter(results.errors), None):
        raise died(error) if isinstance(error, RayActorError) else error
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

    def __init__(self, driver: Driver[Any], check_running: Callable[[], None]) -> None:
        self.driver, self._check_running = driver, check_running
        self.unfinished: set[str] = set()
        self.error: BaseException | None = None
        self.stop = False

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            self.error, self.stop = self.error or error, True

    def on_step_begin(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        with self.guarded():
            self._check_running()

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        if self.stop or trial.trial_id not in self.unfinished:  # one that dies as it ends is run again
            return
        with self.guarded():
            if "update" in result:
                self.driver.reported(trial.config["proposal"].value, result["update"].value)
            elif "result" in result:
                self.driver.finished(trial.config["proposal"].value, result["result"].value)
                self.unfinished.remove(trial.trial_id)
            elif "error" in result:
                self.error = result["error"].value
                self.on_trial_error(iteration, trials, trial)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self.stop = True
        with self.guarded():
            self.driver.failed(trial.config["proposal"].value)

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
        with self._bridge.guarded():
            if not self._bridge.stop and (proposal := self._bridge.driver.propose()) is not None:
                self._bridge.unfinished.add(trial_id)
                return {"proposal": _Sealed(proposal)}
        return Searcher.FINISHED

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
