"""The side of a search that stays in the command's process: it proposes trials, follows them, and keeps the best."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from rerankner.backends.workspace.folders import Stored, Workspace
from rerankner.config.spaces import Space
from rerankner.config.trial import Point
from rerankner.model.training import NonFiniteLossError
from rerankner.stages.stage import Context
from rerankner.stages.training.fit import Fitted, Update
from rerankner.stages.training.proposals import Proposer
from rerankner.stages.training.trial import Trial

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

_SECONDS_BETWEEN_REPORTS = 2


@dataclass(frozen=True)
class Proposal:
    number: int  # 0 is the control, which takes the starting point's settings
    settings: Point

    @property
    def name(self) -> str:
        return f"trial {self.number}" if self.number else "control"


class Leaders:
    """The best trials so far. The others' weights would be most of the workspace, so only their scores are kept."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.trials: dict[int, Stored[Fitted]] = {}  # the best first; a tie goes to the earlier

    def add(self, number: int, result: Stored[Fitted]) -> None:
        # Two points of a space can be one trial.
        twins = [n for n, leader in self.trials.items() if leader.folder == result.folder]
        rivals = {n: leader for n, leader in self.trials.items() if n not in twins} | {min([number, *twins]): result}
        ranked = sorted(rivals, key=lambda n: (-rivals[n].summary.f1, n))
        self.trials = {n: rivals[n] for n in ranked[: self._size]}
        for loser in ranked[self._size :]:
            rivals[loser].folder.empty()


class Search:
    """It is the one writer to MLflow while trials run."""

    def __init__(
        self,
        context: Context,
        space: Space,
        trials: int,
        seed: int,
        trial_for: Callable[[Proposal], Trial],
        run_for: Callable[[Proposal], "Run"],
    ) -> None:
        self._context, self._space, self._trial_for, self._run_for = context, space, trial_for, run_for
        self._proposer, self._count = Proposer(space, seed), 1 + int(min(trials, space.size))
        self._runs: dict[int, Run] = {}
        self._shares: dict[int, float] = {}
        self.results: dict[int, tuple[Proposal, Stored[Fitted]]] = {}
        self.leaders = Leaders(max(1, space.average))

    def run(self, scratch: str) -> None:
        self._context.cluster.workers()
        from rerankner.backends.ray.tune import search  # only now, with Ray's switches set

        self._context.progress.update("calibrate", 0, self._count)
        work = partial(_train, self._context.workspace, self._trial_for)
        search(work, self, self._count, self._context.cluster, scratch)

    def propose(self) -> Proposal | None:
        number = len(self._runs)
        if (settings := self._proposer.ask() if number else self._space.start) is None:
            return None
        self._runs[number] = self._run_for(proposal := Proposal(number, settings))
        return proposal

    def reported(self, proposal: Proposal, update: Update) -> None:
        status = update.status(self._trial_for(proposal).recipe.epochs)
        self._context.progress.update(f"  {proposal.name}", update.done, update.total, status)
        self._runs[proposal.number].log_epochs(update.history)
        self._advance(proposal, update.done / update.total)

    def finished(self, proposal: Proposal, result: Stored[Fitted]) -> None:
        self.results[proposal.number] = (proposal, result)
        if proposal.number:
            self._proposer.tell(proposal.settings, result.summary.f1)
            self.leaders.add(proposal.number, result)
        finish_run(self._runs[proposal.number], result.summary)
        self._context.progress.remove(f"  {proposal.name}")
        self._advance(proposal, 1)

    def failed(self, proposal: Proposal) -> None:
        self._runs[proposal.number].end("FAILED")

    def _advance(self, proposal: Proposal, share: float) -> None:
        self._shares[proposal.number] = share
        status = f"{len(self.results)} of {self._count} done"
        self._context.progress.update("calibrate", sum(self._shares.values()), self._count, status)


def finish_run(run: "Run", fitted: Fitted) -> None:
    run.log_epochs(fitted.history)
    run.log_metrics(fitted.metrics)
    run.end("FINISHED")


def _train(
    workspace: Workspace, trial_for: Callable[[Proposal], Trial], proposal: Proposal, report: Callable[[Update], None]
) -> Stored[Fitted]:
    """Runs on a worker."""
    trial = trial_for(proposal)
    try:
        return trial.folder(workspace).build(partial(trial.make, _now_and_then(report)))
    except NonFiniteLossError as error:
        which = proposal.name if proposal.number else "the control"
        raise NonFiniteLossError(
            f"{error} This was {which}, with {proposal.settings}. Lower the rate or alpha in the search space."
        ) from None


def _now_and_then(report: Callable[[Update], None]) -> Callable[[Update], None]:
    """A report holds the trial up until the driver has read it."""
    last = 0.0

    def sometimes(update: Update) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_REPORTS:
            report(update)
            last = time.monotonic()

    return sometimes
