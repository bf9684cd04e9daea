"""Stage 4: the search over calibration settings, and the control that gets the same epochs of MLE alone."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Self

from rerankner._files import link_folder
from rerankner._settings import IGNORED
from rerankner.backends.workspace.folders import INLINE, Draft, Part, Stored, Workspace
from rerankner.config.presets import Recipe
from rerankner.config.spaces import Space
from rerankner.config.trial import Point, TrialSettings
from rerankner.pipeline.stages.stage import Stage
from rerankner.training.fit import MODEL, Fitted, Scored
from rerankner.training.loop import NonFiniteLossError
from rerankner.training.tables import StoredDocuments, StoredExamples
from rerankner.training.workers import Context
from rerankner.tuning.average import Average
from rerankner.tuning.proposals import Proposer
from rerankner.tuning.search import CONTROL_NUMBER, FIRST_NUMBER, Leaders, Planned, Search, end_run, title
from rerankner.tuning.trial import Trial
from rerankner.tuning.trial_log import TrialLog, TrialRecord

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

ARMS = CONTROL, CALIBRATED = "control", "calibrated"

# The control as a trial. MLflow's plots leave out a run that lacks a parameter.
_NO_CALIBRATION = dict.fromkeys(
    ("alpha", "gold_alpha", "margin", "word_masking", "mention_swapping", "adversarial"), 0.0
)


@dataclass(frozen=True)
class Proposal:
    number: int
    settings: Point


@dataclass(frozen=True)
class FinishedTrial(Fitted):
    config: Proposal
    stopped: bool = False

    @classmethod
    def of_record(cls, record: TrialRecord) -> Self:
        config = Proposal(record.number, record.settings)
        return cls(**vars(Fitted.of(record.history)), config=config, stopped=record.state == "stopped")

    @property
    def record(self) -> TrialRecord:
        return TrialRecord(**vars(self.config), state="stopped" if self.stopped else "finished", history=self.history)


@dataclass(frozen=True)
class Averaged(Scored):
    key: str
    trials: list[int]


@dataclass(frozen=True)
class Calibrated:
    best: int
    trials: list[FinishedTrial]  # by number, and so the control first
    average: Averaged | None = None


@dataclass(frozen=True, kw_only=True)
class Calibrate(Stage[Calibrated]):
    kind, revision, summary_type = "calibrate", 2, Calibrated

    model: Part
    candidates: Part | int  # the stored ones, or `beams` if no trial reads them
    beams: Annotated[int, IGNORED]  # how many each sentence has
    train: StoredExamples
    dev: StoredDocuments
    first_stage: Recipe
    space: Annotated[Space, INLINE]
    space_name: Annotated[str, IGNORED]
    trials: int
    epochs: int
    seed: int
    stop_early: bool = True
    revisions: tuple[int, int] = (Trial.revision, Average.revision)

    def build(self, context: Context, run: "Run") -> Stored[Calibrated]:
        return self.folder(context.workspace).build(partial(self._search, context, run))

    def _search(self, context: Context, run: "Run", draft: Draft) -> Calibrated:
        search = Search(
            context=context,
            name=self.kind,
            log=TrialLog(context.workspace, replace(self, trials=0).folder(context.workspace).key),
            proposer=Proposer(self.space, self.seed),
            numbers=range(CONTROL_NUMBER, FIRST_NUMBER + int(min(self.trials, self.space.size))),
            leaders=Leaders(max(1, self.space.average)),
            stop_early=self.stop_early,
            plan=partial(self._plan, context.workspace),
            run_for=partial(self._trial_run, context.workspace, run),
            on_failure=_give_up,
        )
        records, leaders = search.run(draft.scratch), search.leaders.trials
        best, averaged = next(iter(leaders)), None
        calibrated = leaders[best].part(MODEL)
        if self.space.average:
            models = [self.model, *(leaders[number].part(MODEL) for number in sorted(leaders))]
            mean = Average(models=models, dev=self.dev).build(context)
            averaged = Averaged(mean.summary.dev, mean.folder.key, sorted(leaders))
            if averaged.overall > leaders[best].summary.overall:
                calibrated = mean.part(MODEL)
        for arm, model in ((CONTROL, search.results[CONTROL_NUMBER].part(MODEL)), (CALIBRATED, calibrated)):
            with model.open() as folder:
                link_folder(folder, draft.path / arm)
        return Calibrated(best, [*map(FinishedTrial.of_record, records)], averaged)

    def _plan(self, workspace: Workspace, record: TrialRecord) -> Planned:
        trial = self._trial(record)
        return Planned(trial.folder(workspace), self.epochs, lambda: trial.make)

    def _trial(self, record: TrialRecord) -> Trial:
        settings = TrialSettings.model_validate(record.settings)
        recipe = settings.recipe(self.first_stage, self.epochs)
        control = Trial(model=self.model, train=self.train, dev=self.dev, recipe=recipe, seed=self.seed)
        # With noise in the words, the stored candidates are answers to another input.
        candidates = self.beams if settings.noise.changes_words else self.candidates
        return (
            replace(control, loss=settings.loss, candidates=candidates, noise=settings.noise)
            if record.number != CONTROL_NUMBER
            else control
        )

    def _trial_run(self, workspace: Workspace, stage_run: "Run", record: TrialRecord) -> "Run":
        trial = self._trial(record)
        key, arm = trial.folder(workspace).key, CALIBRATED if trial.loss else CONTROL
        run = stage_run.sibling(title(record), key, stage=trial.kind, arm=arm, fingerprint=key)
        searched = TrialSettings.model_validate(record.settings).in_effect()
        switched_off = {} if trial.loss else {name: off for name, off in _NO_CALIBRATION.items() if name in searched}
        run.log_params(searched | switched_off | asdict(trial.recipe))
        return run

    def record(self, stored: Stored[Calibrated], run: "Run") -> str:
        summary = stored.summary
        control, name = summary.trials[0], f"trial {summary.best} of {len(summary.trials) - 1}"
        best: Scored = summary.trials[summary.best]
        logged: list[tuple[Run, Scored]] = []
        for trial in summary.trials:
            end_run(its_run := self._trial_run(stored.folder.workspace, run, trial.record), trial.record)
            logged.append((its_run, trial))
        if mean := summary.average:
            with run.sibling("average", mean.key, stage=Average.kind, arm=CALIBRATED, fingerprint=mean.key) as its_run:
                its_run.log_params({"trials": mean.trials})
                its_run.log_metrics(mean.dev, prefix="dev_")
            logged.append((its_run, mean))
            if mean.overall > best.overall:
                best, name = mean, "the average of the base and the best trials"
        for its_run, result in logged:
            its_run.log_metrics({"dev_f1_over_control": result.f1 - control.f1})
        run.log_params({"space": self.space_name, "search": self.space.search, "best_trial": summary.best})
        run.log_metrics(best.dev, prefix="dev_")
        return f"kept {name}"


def _give_up(record: TrialRecord, error: BaseException) -> None:
    if isinstance(error, NonFiniteLossError):
        raise NonFiniteLossError(
            f"{error} This was {title(record)}, with {record.settings}. Lower the rate or alpha in the search space."
        ) from None
    raise error
