"""The side of a search that stays in the command's process: it proposes trials, follows them, and keeps the best.

The search for a base and calibration both come through here.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from rerankner.backends.workspace.folders import Draft, Folder, Stored
from rerankner.scoring.facts import OVERALL
from rerankner.training.fit import Fitted, Update
from rerankner.training.workers import Context, Report
from rerankner.tuning.halving import falls_behind
from rerankner.tuning.proposals import Proposer
from rerankner.tuning.trial_log import TrialLog, TrialRecord

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

Make = Callable[[Report, Draft], Fitted]

CONTROL_NUMBER, FIRST_NUMBER = 0, 1  # both take the starting point's settings, and neither is ever stopped

_SECONDS_BETWEEN_REPORTS = 2


class Planned(NamedTuple):
    folder: Folder[Fitted]
    epochs: int
    get_ready: Callable[[], Make]  # stores whatever a worker will need, and gives the work


class Leaders:
    """The best trials so far. The others' weights would be most of the workspace, so only their scores are kept."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.trials: dict[int, Stored[Fitted]] = {}  # the best first; a tie goes to the earlier
        self._spared: list[Folder[Fitted]] = []

    def add(self, number: int, result: Stored[Fitted], spare: bool = False) -> None:
        self._spared += [result.folder] * spare
        # Two points of a space can be one trial.
        twins = [n for n, leader in self.trials.items() if leader.folder == result.folder]
        rivals = {n: leader for n, leader in self.trials.items() if n not in twins} | {min([number, *twins]): result}
        ranked = sorted(rivals, key=lambda n: (-rivals[n].summary.overall, n))
        self.trials = {n: rivals[n] for n in ranked[: self.size]}
        for loser in ranked[self.size :]:
            if rivals[loser].folder not in self._spared:
                rivals[loser].folder.empty()


@dataclass(kw_only=True)
class Search:
    """It is the one writer to MLflow and to its log while trials run."""

    context: Context
    name: str
    log: TrialLog
    proposer: Proposer
    numbers: range
    leaders: Leaders
    stop_early: bool
    plan: Callable[[TrialRecord], Planned]
    run_for: Callable[[TrialRecord], "Run"]
    on_failure: Callable[[TrialRecord, BaseException], None]  # it raises, unless the search should go on
    spare_found: bool = False  # whether a trial that was there already may be another job's model
    results: dict[int, Stored[Fitted]] = field(default_factory=dict)  # of those that ran to their end

    def run(self, scratch: str) -> list[TrialRecord]:
        """Ray is started only if something has to be trained."""
        with self.log.lock():
            self._records, self._shares = self.log.read(), dict[int, float]()
            self._running, self._runs = dict[int, Planned](), dict[int, "Run"]()
            self.context.progress.update(self.name, 0, len(self.numbers))
            pending = self._pending()
            if first := next(pending, None):
                self.context.cluster.workers()
                from rerankner.backends.ray.tune import run_trials  # only now, with Ray's switches set

                run_trials(chain([first], pending), self, self.context.cluster, scratch)
            return [self._records[number] for number in self.numbers if number in self._records]

    def _pending(self) -> Iterator[tuple[int, Callable[[Report], Stored[Fitted] | None]]]:
        """Each trial that needs a worker. Its point is chosen only when it is asked for, from all known by then."""
        for number in self.numbers:
            if not (record := self._records.get(number) or self._propose(number)):
                return
            planned = self._running[number] = self.plan(record)
            found = planned.folder.find()
            if record.key != planned.folder.key or (found and record.state in ("stopped", "failed")):
                record = TrialRecord(number, record.settings, planned.folder.key, planned.epochs, was_found=bool(found))
            self._records[number], self._runs[number] = record, self.run_for(record)
            if found or record.state in ("stopped", "failed"):
                self.finished(number, found)
            else:
                record.state = "running"
                self.log.write(self._records)
                yield number, partial(_train, planned.folder, planned.get_ready(), self.log, number)

    def _propose(self, number: int) -> TrialRecord | None:
        tried = [(each.settings, None if each.state == "running" else each.f1) for each in self._rivals(number)]
        point = self.proposer.start if number == CONTROL_NUMBER else self.proposer.ask(tried)
        return None if point is None else TrialRecord(number, point)

    def _rivals(self, number: int) -> list[TrialRecord]:
        return [each for n, each in self._records.items() if n in self.numbers and n not in (number, CONTROL_NUMBER)]

    def reported(self, number: int, update: Update) -> None:
        record = self._records[number]
        self.context.progress.update(f"  {title(record)}", update.done, update.total, update.status(record.epochs))
        self._advance(number, update.done / update.total)
        if len(update.history) > len(record.history):
            record.history = update.history
            may_stop = self.stop_early and number > FIRST_NUMBER
            if may_stop and falls_behind(record, self._rivals(number), self.leaders.size):
                record.state = "stopped"
            self.log.write(self._records)
        self._runs[number].log_epochs(update.history)

    def finished(self, number: int, result: Stored[Fitted] | None) -> None:
        """There is no result of a trial that was stopped, or failed."""
        record, folder = self._records[number], self._running.pop(number).folder
        if result:
            self.results[number], record.state, record.history = result, "finished", result.summary.history
            self.log.write(self._records)
            if number != CONTROL_NUMBER:
                self.leaders.add(number, result, spare=self.spare_found and record.was_found)
        elif not folder.find():
            folder.empty()
        end_run(self._runs[number], record)
        self.context.progress.remove(f"  {title(record)}")
        self._advance(number, 1)

    def failed(self, number: int, error: BaseException) -> None:
        record = self._records[number]
        try:
            self.on_failure(record, error)
        except BaseException:
            self._runs[number].end("FAILED")
            raise
        record.state, record.error = "failed", str(error)
        self.log.write(self._records)
        self.finished(number, None)

    def _advance(self, number: int, share: float) -> None:
        self._shares[number] = share
        status = f"{len(self._runs) - len(self._running)} of {len(self.numbers)} done"
        self.context.progress.update(self.name, sum(self._shares.values()), len(self.numbers), status)


def title(record: TrialRecord) -> str:
    return "control" if record.number == CONTROL_NUMBER else f"trial {record.number}"


def end_run(run: "Run", record: TrialRecord) -> None:
    """MLflow's plots leave out a run that lacks a metric, so even a trial that failed at once has these."""
    run.log_epochs(record.history)
    metrics = Fitted.of(record.history).metrics if record.history else {"best_epoch": 0, "epochs": 0}
    run.log_metrics(metrics | {f"dev_{OVERALL}" if f"dev_{OVERALL}" in metrics else "dev_f1": record.f1})
    run.set_tags(outcome=record.state, **({"error": record.error} if record.error else {}))
    run.end("FAILED" if record.state == "failed" else "FINISHED")


class _StoppedError(Exception):
    pass


def _train(folder: Folder[Fitted], make: Make, log: TrialLog, number: int, report: Report) -> Stored[Fitted] | None:
    """Runs on a worker. A report holds it up until the driver has dealt with it, and so the log has the answer."""
    last, epochs = 0.0, 0

    def now_and_then(update: Update) -> None:
        nonlocal last, epochs
        is_new_epoch, epochs = len(update.history) > epochs, len(update.history)
        if is_new_epoch or time.monotonic() - last >= _SECONDS_BETWEEN_REPORTS:
            report(update)
            last = time.monotonic()
        if is_new_epoch and (record := log.read().get(number)) and record.state == "stopped":
            raise _StoppedError

    with suppress(_StoppedError):
        return folder.build(partial(make, now_and_then))
    return None
