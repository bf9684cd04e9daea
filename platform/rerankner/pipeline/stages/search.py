"""Stage 2, if the job asks for it: a search for the base. A trial is the `train` stage with other settings."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from rerankner._errors import RerankNERError
from rerankner._settings import IGNORED
from rerankner.backends.ray.cluster import WorkerDiedError
from rerankner.backends.workspace.folders import Draft, Stored
from rerankner.config.job import Job
from rerankner.config.spaces import Space
from rerankner.config.trial import Point
from rerankner.pipeline.stages.stage import Stage
from rerankner.pipeline.stages.train import Train
from rerankner.training.loop import TrainingError
from rerankner.training.workers import Context
from rerankner.tuning.proposals import Proposer
from rerankner.tuning.search import FIRST_NUMBER, Leaders, Make, Planned, Search, end_run, title
from rerankner.tuning.trial_log import TrialLog, TrialRecord

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

BACKBONE = "model.backbone"

_DIGITS, _LONGEST_NAME = 2, 100

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Searched:
    trials: list[TrialRecord]

    @property
    def best(self) -> TrialRecord:
        """A tie goes to the earlier. If all that were let finish failed, a stopped one wins, and is trained on."""
        return max(self.trials, key=lambda trial: (trial.state == "finished", trial.state == "stopped", trial.f1))


@dataclass(frozen=True, kw_only=True)
class SearchBase(Stage[Searched]):
    kind, revision, summary_type = "search", 1, Searched

    start: Train
    fixed: Mapping[str, Any]  # the job's own `train` settings, which a preset that is searched would otherwise set
    space: Space
    places: Annotated[Mapping[str, str], IGNORED]  # each searched backbone's name, by the checksum that `space` has
    trials: int
    stop_early: bool
    job: Annotated[Job, IGNORED]
    train_for: Annotated[Callable[[Point], Train], IGNORED]
    prepare_for: Annotated[Callable[[Point], object], IGNORED]  # stores the examples, which some settings change

    listed_as = Train.kind

    def settings_of(self, trial: TrialRecord) -> Point:
        """As a job file would have them."""
        return {key: self.places[str(value)] if key == BACKBONE else value for key, value in trial.settings.items()}

    def result(self, searched: Searched) -> dict[str, Any]:
        """As `JobResult` has it."""
        trials = [
            {"settings": self.settings_of(trial), "epochs": len(trial.history), "state": trial.state}
            | {"dev_f1": None if trial.state == "failed" else trial.f1, "error": trial.error}
            for trial in searched.trials
        ]
        return {"best": self.settings_of(searched.best), "trials": trials}

    def build(self, context: Context, run: "Run") -> Stored[Searched]:
        return self.folder(context.workspace).build(partial(self._search, context, run))

    def _search(self, context: Context, run: "Run", draft: Draft) -> Searched:
        log = TrialLog(context.workspace, replace(self, trials=0).folder(context.workspace).key)
        search = Search(
            context=context,
            name=self.kind,
            log=log,
            proposer=Proposer(self.space, self.start.seed, _DIGITS),
            numbers=range(FIRST_NUMBER, FIRST_NUMBER + int(min(self.trials, self.space.size))),
            leaders=Leaders(1),
            stop_early=self.stop_early,
            plan=partial(self._plan, context),
            run_for=partial(self._trial_run, run),
            on_failure=_go_on,
            spare_found=True,
        )
        searched = Searched(search.run(draft.scratch))
        if (first := searched.best).state == "failed":
            with log.lock():  # the cause may be the machine, so the next run tries them again
                log.write({})
            raise RerankNERError(f"All {len(searched.trials)} trials of the search failed. The first: {first.error}")
        return searched

    def _plan(self, context: Context, trial: TrialRecord) -> Planned:
        train = self.train_for(settings := self.settings_of(trial))

        def get_ready() -> Make:
            self.prepare_for(settings)
            return train.on_one_worker(context)

        return Planned(train.folder(context.workspace), train.recipe.epochs, get_ready)

    def _trial_run(self, stage_run: "Run", trial: TrialRecord) -> "Run":
        settings = self.settings_of(trial)
        name = f"search {trial.number:0{len(str(self.trials))}} ({_in_words(settings, self.space)[:_LONGEST_NAME]})"
        tags = {"stage": Train.kind, "fingerprint": trial.key, "trial": str(trial.number)}
        run = stage_run.sibling(name, f"{trial.number} {trial.key}", **tags)
        run.log_params(self.job.with_settings(settings).first_stage)
        return run

    def record(self, stored: Stored[Searched], run: "Run") -> str:
        trials, best = stored.summary.trials, stored.summary.best
        for trial in trials:
            its_run = self._trial_run(run, trial)
            its_run.set_tags(selected=str(trial is best).lower())
            end_run(its_run, trial)
            if trial.error:
                _log.warning("The search's %s, with %s, failed. %s", title(trial), self.settings_of(trial), trial.error)
        counts = {state: sum(trial.state == state for trial in trials) for state in ("stopped", "failed")}
        epochs = sum(len(trial.history) for trial in trials)
        run.log_params(
            {"search": self.space.search, "searched": " ".join(self.space.varied), "best_trial": best.number}
        )
        run.log_metrics({"dev_f1": best.f1, "trials": len(trials), "epochs_of_all": epochs, **counts})
        ends = "".join(f", {count} {state}" for state, count in counts.items() if count)
        return f"kept trial {best.number} of {len(trials)}; {epochs} epochs in all{ends}"


def _in_words(settings: Point, space: Space) -> str:
    return ", ".join(f"{key.partition('.')[2]} {str(settings[key]).rpartition('/')[2]}" for key in space.varied)


def _go_on(trial: TrialRecord, error: BaseException) -> None:
    """Anything else, such as a full disk, would fail the next trial too."""
    if not isinstance(error, TrainingError | WorkerDiedError):
        raise error
