"""Stage 5: all that is settled on dev. Each arm gets its scores and its recalls, and the best arm is selected."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from rerankner._files import link_folder
from rerankner._settings import IGNORED
from rerankner.backends.workspace.folders import INLINE, Draft, Part, Stored
from rerankner.corpus.terms import Terms
from rerankner.model.folder import CONCEPTS
from rerankner.model.runtimes import add_graphs
from rerankner.model.trained import TrainedModel
from rerankner.pipeline.stages.stage import Stage
from rerankner.reports.plots import plot_reliability
from rerankner.rerank.lexicon import Lexicon
from rerankner.scoring.confidence import confidence_scores, judge
from rerankner.scoring.significance import f1_interval, paired_interval
from rerankner.training.fit import Scored
from rerankner.training.tables import StoredDocuments, StoredExamples
from rerankner.training.workers import Context, Report, counter

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

PLOT = "reliability.png"


@dataclass(frozen=True)
class Arm(Scored):
    interval: tuple[float, float]  # of its dev F1, at 95%
    decoder: str
    f1_by_decoder: dict[str, float]
    gain: tuple[float, float] | None = None  # the 95% interval of its overall F1 over any preferred arm's
    facts: dict[str, Any] = field(default_factory=dict)  # as `score` reports them

    @property
    def metrics(self) -> dict[str, float]:
        return self.dev | {"f1_low": self.interval[0], "f1_high": self.interval[1]}


Arms = dict[str, Arm]


def selected(arms: Arms) -> str:
    """The best on dev, of the preferred arm and those that beat it beyond dev's noise. A tie goes to the simpler."""
    return max(
        (name for name, arm in arms.items() if not arm.gain or arm.gain[0] > 0), key=lambda name: arms[name].overall
    )


@dataclass(frozen=True, kw_only=True)
class Select(Stage[Arms]):
    kind, revision, summary_type = "select", 5, Arms

    models: Annotated[Mapping[str, Part], INLINE]  # by arm, the simplest first
    train: StoredExamples
    dev: StoredDocuments
    preferred: str | None = None  # without one, the best dev F1 wins however narrowly
    lexicon: bool = False
    terms: Terms | None = None
    concepts: Part | None = None
    dataset: Annotated[str, IGNORED]

    def build(self, context: Context, run: "Run") -> Stored[Arms]:
        on_report = partial(context.progress.update, self.kind, total=len(self.models) * self.dev.sentences)
        return context.build_on_worker(self, self._select, on_report)

    def _select(self, report: Report, draft: Draft) -> Arms:
        task, dev, folder, advance = self.train.task, self.dev.read(), draft.path, counter(report)
        mentions, arms, judged, tallies = sum(len(each.mentions or ()) for each in dev), {}, {}, {}
        lexicon = Lexicon.learn(self.train.read(), len(task.labels)) if self.lexicon else Lexicon()
        for name, part in self.models.items():
            with part.open() as source:
                link_folder(source, folder / name)
            if self.concepts:
                with self.concepts.open() as source:
                    link_folder(source, folder / name / CONCEPTS)
            model = TrainedModel.load(folder / name)
            model.use_lexicon(lexicon)
            model.task = model.task.with_terms(self.terms) if self.terms else model.task
            fitted, answers, scores = model.choose_policy(dev, advance)
            model.fit_for_given_mentions(fitted)
            replace(model, policy=replace(model.policy, recalls=fitted.recalls())).describe(folder / name)
            add_graphs(folder / name)
            judged[name], tallies[name] = judge(dev, answers), model.tallies(dev, answers)
            arms[name] = Arm(
                dev=scores | confidence_scores(judged[name]),
                interval=f1_interval(task.tallies(dev, answers), task.f1_of, mentions),
                decoder=model.policy.name,
                f1_by_decoder={each.policy.name: each.scores["f1"] for each in (*fitted.best_readings(), fitted)},
                facts=model.fact_report(dev, answers),
            )
        plot_reliability(judged, f"{self.dataset}, dev", folder / PLOT)
        if self.preferred is None:
            return arms
        gains = {name: paired_interval(tallies[self.preferred], tallies[name], task.f1_of) for name in arms}
        return {name: arm if name == self.preferred else replace(arm, gain=gains[name]) for name, arm in arms.items()}

    def record(self, stored: Stored[Arms], run: "Run") -> str:
        arm = stored.summary[choice := selected(stored.summary)]
        run.log_params({"arm": choice, "decoder": arm.decoder})
        run.log_metrics(arm.metrics, prefix="dev_")
        run.log_metrics({name.replace(" ", "_"): f1 for name, f1 in arm.f1_by_decoder.items()}, prefix="dev_f1_by_")
        run.log_file(stored.part(PLOT))
        line = f"{choice}, decoded by {arm.decoder}"
        gains = {name: each.gain for name, each in stored.summary.items() if each.gain}
        for name, (low, high) in gains.items():
            run.log_metrics({"low": low, "high": high}, prefix=f"dev_gain_of_{name}_")
        intervals = ", ".join(f"{name} {100 * low:+z.1f} to {100 * high:+z.1f}" for name, (low, high) in gains.items())
        return f"{line}. Gains over {self.preferred}, as 95% intervals: {intervals}" if gains else line
