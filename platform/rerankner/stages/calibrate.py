"""Stage 4: the search over calibration settings, and the control that gets the same epochs of MLE alone."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

from rerankner._files import link_folder
from rerankner.backends.workspace.folders import Draft, Folder, Stored
from rerankner.config.trial import TrialSettings
from rerankner.stages import generate
from rerankner.stages.stage import Context
from rerankner.stages.training import average, trial
from rerankner.stages.training.fit import MODEL, Update, final_metrics
from rerankner.stages.training.proposals import Proposer

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

REVISION = 2

# The control as a trial. MLflow's plots would put a missing number beyond the largest.
_NO_CALIBRATION = dict.fromkeys(("alpha", "margin", "word_masking", "mention_swapping", "adversarial"), 0.0)


def locate(context: Context) -> Folder:
    job = context.job
    return context.workspace.folder(
        "calibrate",
        REVISION,
        revisions=[trial.REVISION, average.REVISION],
        model=context.stored["train"].checksum(MODEL),
        candidates=context.stored["generate"].checksum(generate.SHARDS),
        **{split: context.splits.checksums[split] for split in ("train", "dev")},
        first_stage=asdict(job.recipe),
        search=context.space.search,
        space=list(context.space.settings.items()),  # their order is the grid's
        average=context.space.average,
        trials=job.calibrate.trials,
        epochs=job.calibrate.epochs,
        seed=context.seed,
    )


def build(context: Context, folder: Folder, run: "Run") -> Stored:
    return folder.build(partial(_search, context, run))


def _search(context: Context, run: "Run", draft: Draft) -> dict[str, Any]:
    context.cluster.workers()
    from rerankner.backends.ray.tune import search  # only now, with Ray's switches set

    driver = _Driver(context, run)
    context.progress.update("calibrate", 0, driver.count)
    search(_trials(context).run, driver, driver.count, context.cluster, draft.scratch)
    results = [driver.results[number] for number in sorted(driver.results)]
    summary = {"best": driver.leaders[0], "trials": [{"config": config, **each.summary} for config, each in results]}
    calibrated = results[driver.leaders[0]][1]
    if context.space.average:
        mean = average.build(context, [context.stored["train"], *(results[n][1] for n in sorted(driver.leaders))])
        calibrated = max(calibrated, mean, key=_f1)
        summary["average"] = {"key": mean.folder.key, "trials": sorted(driver.leaders), **mean.summary}
    for arm, stored in (("control", results[0][1]), ("calibrated", calibrated)):
        with stored.open(MODEL) as model:
            link_folder(model, draft.path / arm)
    return summary


def record(context: Context, summary: dict[str, Any], run: "Run") -> str:
    control, *trials = summary["trials"]
    best, name = summary["trials"][summary["best"]], f"trial {summary['best']} of {len(trials)}"
    logged = [(_trial_run(context, run, result["config"]), result) for result in summary["trials"]]
    for trial_run, result in logged:
        _finish(trial_run, result)
    if mean := summary.get("average"):
        with run.sibling("average", mean["key"], stage="average", arm="calibrated", fingerprint=mean["key"]) as its_run:
            its_run.log_params({"trials": mean["trials"]})
            its_run.log_metrics(mean["dev"], prefix="dev_")
        logged.append((its_run, mean))
        if mean["dev"]["f1"] > best["dev"]["f1"]:
            best, name = mean, "the average of the base and the best trials"
    for each, result in logged:
        each.log_metrics({"dev_f1_over_control": result["dev"]["f1"] - control["dev"]["f1"]})
    run.log_params(
        {"space": context.job.calibrate.space, "search": context.space.search, "best_trial": summary["best"]}
    )
    run.log_metrics(best["dev"], prefix="dev_")
    return f"dev F1 {best['dev']['f1']:.1%} in {name}, and {control['dev']['f1']:.1%} in the control"


class _Driver:
    """Proposes trials, and is the one writer to MLflow while they run."""

    def __init__(self, context: Context, run: "Run") -> None:
        self._context, self._run = context, run
        self._proposer = Proposer(context.space, context.seed)
        self._runs: dict[int, Run] = {}
        self._shares: dict[int, float] = {}
        self.count = 1 + int(min(context.job.calibrate.trials, context.space.size))
        self.results: dict[int, tuple[dict[str, Any], Stored]] = {}
        self.leaders: list[int] = []  # the trials whose weights are kept, the best first; a tie goes to the earlier

    def propose(self) -> dict[str, Any] | None:
        number = len(self._runs)
        if (settings := self._proposer.ask() if number else self._context.space.start) is None:
            return None
        config = {"number": number, "settings": settings}
        self._runs[number] = _trial_run(self._context, self._run, config)
        return config

    def on_report(self, config: dict[str, Any], update: Update) -> None:
        status = update.status(self._context.job.calibrate.epochs)
        self._context.progress.update(f"  {_name(config)}", update.done, update.total, status)
        self._runs[config["number"]].log_epochs(update.history)
        self._advance(config, update.done / update.total)

    def finished(self, config: dict[str, Any], result: Stored) -> None:
        self.results[config["number"]] = (config, result)
        if config["number"]:
            self._proposer.tell(config["settings"], _f1(result))
            self._drop_loser(config["number"])
        _finish(self._runs[config["number"]], result.summary)
        self._context.progress.remove(f"  {_name(config)}")
        self._advance(config, 1)

    def failed(self, config: dict[str, Any]) -> None:
        self._runs[config["number"]].end("FAILED")

    def _drop_loser(self, number: int) -> None:
        """Its scores stay in its manifest. Its weights, in a large search, would be most of the workspace."""
        folder = self.results[number][1].folder
        # Two points of a space can be one trial.
        twins = [n for n in self.leaders if self.results[n][1].folder == folder]
        rivals = {*self.leaders}.difference(twins) | {min([number, *twins])}
        ranked, kept = sorted(rivals, key=lambda n: (-_f1(self.results[n][1]), n)), max(1, self._context.space.average)
        self.leaders = ranked[:kept]
        for loser in ranked[kept:]:
            self.results[loser][1].folder.empty()

    def _advance(self, config: dict[str, Any], share: float) -> None:
        self._shares[config["number"]] = share
        status = f"{len(self.results)} of {self.count} done"
        self._context.progress.update("calibrate", sum(self._shares.values()), self.count, status)


def _trials(context: Context) -> trial.Trials:
    return trial.Trials(
        workspace=context.workspace,
        prepared=context.stored["prepare"],
        data_checksums={split: context.splits.checksums[split] for split in ("train", "dev")},
        base=context.stored["train"],
        candidates=context.stored["generate"],
        beams=context.job.candidates.beams,
        first_stage=context.job.recipe,
        epochs=context.job.calibrate.epochs,
        seed=context.seed,
    )


def _f1(result: Stored) -> float:
    return float(result.summary["dev"]["f1"])


def _name(config: dict[str, Any]) -> str:
    return f"trial {config['number']}" if config["number"] else "control"


def _trial_run(context: Context, stage_run: "Run", config: dict[str, Any]) -> "Run":
    trials = _trials(context)
    plan, key = trials.plan(config), trials.locate(config).key
    arm = "calibrated" if plan.loss else "control"
    run = stage_run.sibling(_name(config), key, stage="trial", arm=arm, fingerprint=key)
    searched = (
        TrialSettings(**config["settings"]).in_effect() if plan.loss else {"passes": plan.passes, **_NO_CALIBRATION}
    )
    run.log_params(searched | asdict(plan.recipe))
    return run


def _finish(run: "Run", summary: dict[str, Any]) -> None:
    run.log_epochs(summary["history"])
    run.log_metrics(final_metrics(summary))
    run.end("FINISHED")
