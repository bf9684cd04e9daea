"""Stage 5: all that is settled on dev. Each arm gets its scores and its recalls, and the best arm is selected."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rerankner._files import link_folder
from rerankner._settings import IGNORED
from rerankner.backends.workspace.folders import INLINE, Draft, Part, Stored
from rerankner.corpus.terms import Terms
from rerankner.facts.concepts.learned import LearnedNames
from rerankner.facts.concepts.linker import Linker
from rerankner.facts.concepts.retrieval import Retriever
from rerankner.facts.policy import FactPolicy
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

PLOT, STUDENT = "reliability.png", "student"


@dataclass(frozen=True)
class Arm(Scored):
    decoder: str
    interval: tuple[float, float] | None = None  # of its dev F1, at 95%
    f1_by_decoder: dict[str, float] = field(default_factory=dict)
    gain: tuple[float, float] | None = None  # the 95% interval of its overall F1 over any preferred arm's
    facts: dict[str, Any] = field(default_factory=dict)  # as `score` reports them

    @property
    def metrics(self) -> dict[str, float]:
        return self.dev | dict(zip(("f1_low", "f1_high"), self.interval or (), strict=False))


Arms = dict[str, Arm]


def selected(arms: Arms) -> str:
    """The best on dev, of the preferred arm, any student, and those that beat the first beyond dev's noise.

    A tie goes to the simpler. With no dev it is the last.
    """
    eligible = [name for name, arm in arms.items() if name == STUDENT or not arm.gain or arm.gain[0] > 0]
    return max(eligible, key=lambda name: arms[name].overall) if arms[eligible[0]].dev else eligible[-1]


@dataclass(frozen=True)
class StandIns:
    """In cross-validation, the models that answer on dev."""

    models: Mapping[str, Sequence[Part]]  # by arm, and then by fold
    documents: Sequence[int]  # how many of dev's each fold has
    learned_names: Sequence[LearnedNames]

    def of(self, arm: str, model: TrainedModel) -> Iterator[TrainedModel]:
        """One for each document."""
        for part, count, learned in zip(self.models[arm], self.documents, self.learned_names, strict=True):
            own = TrainedModel.in_part(part)
            if linker := model.facts.linker:
                retriever = Retriever(linker.retriever.vectors, linker.retriever.index, learned, model.task.labels)
                own.facts = FactPolicy(Linker(retriever))
            yield from [own] * count


@dataclass(frozen=True, kw_only=True)
class Select(Stage[Arms]):
    kind, revision, summary_type = "select", 6, Arms

    models: Annotated[Mapping[str, Part], INLINE]  # by arm, the simplest first
    train: StoredExamples | None  # for a lexicon, if it is to have one
    dev: StoredDocuments | None
    stand_ins: StandIns | None = None
    preferred: str | None = None  # without one, the best dev F1 wins however narrowly
    terms: Terms | None = None
    concepts: Part | None = None
    dataset: Annotated[str, IGNORED]

    def build(self, context: Context, run: "Run") -> Stored[Arms]:
        total = len(self.models) * (self.dev.sentences if self.dev else 1)
        return context.build_on_worker(self, self._select, partial(context.progress.update, self.kind, total=total))

    def _select(self, report: Report, draft: Draft) -> Arms:
        dev, folder, advance = self.dev.read() if self.dev else [], draft.path, counter(report)
        mentions, arms, judged, tallies = sum(len(each.mentions or ()) for each in dev), {}, {}, {}
        lexicon = Lexicon.learn(self.train.read(), len(self.train.task.labels)) if self.train else Lexicon()
        for name, part in self.models.items():
            model = self._assembled(part, folder / name)
            model.use_lexicon(lexicon)
            if not dev:
                model.describe(folder / name)
                arms[name] = Arm(dev={}, decoder=model.policy.name)
                continue
            model.stand_ins, task = [*self.stand_ins.of(name, model)] if self.stand_ins else (), model.task
            fitted, answers, scores = model.choose_policy(dev, advance)
            model.fit_for_given_mentions(fitted)
            replace(model, policy=replace(model.policy, recalls=fitted.recalls())).describe(folder / name)
            judged[name], tallies[name] = judge(dev, answers), model.tallies(dev, answers)
            arms[name] = Arm(
                dev=scores | confidence_scores(judged[name]),
                interval=f1_interval(task.tallies(dev, answers), task.f1_of, mentions),
                decoder=model.policy.name,
                f1_by_decoder={each.policy.name: each.scores["f1"] for each in (*fitted.best_readings(), fitted)},
                facts=model.fact_report(dev, answers),
            )
        if not dev:
            return arms
        plot_reliability(judged, f"{self.dataset}, dev", folder / PLOT)
        if self.preferred is None:
            return arms
        gains = {name: paired_interval(tallies[self.preferred], tallies[name], task.f1_of) for name in arms}
        return {name: arm if name == self.preferred else replace(arm, gain=gains[name]) for name, arm in arms.items()}

    def _assembled(self, network: Part, folder: Path) -> TrainedModel:
        with network.open() as source:
            link_folder(source, folder)
        if self.concepts:
            with self.concepts.open() as source:
                link_folder(source, folder / CONCEPTS)
        add_graphs(folder)
        model = TrainedModel.load(folder)
        return replace(model, task=model.task.with_terms(self.terms)) if self.terms else model

    def record(self, stored: Stored[Arms], run: "Run") -> str:
        arm = stored.summary[choice := selected(stored.summary)]
        run.log_params({"arm": choice, "decoder": arm.decoder})
        if not arm.dev:
            return f"{choice}, with no dev split to choose or calibrate by"
        run.log_metrics(arm.metrics, prefix="dev_")
        run.log_metrics({name.replace(" ", "_"): f1 for name, f1 in arm.f1_by_decoder.items()}, prefix="dev_f1_by_")
        run.log_file(stored.part(PLOT))
        line = f"{choice}, decoded by {arm.decoder}"
        gains = {name: each.gain for name, each in stored.summary.items() if each.gain}
        for name, (low, high) in gains.items():
            run.log_metrics({"low": low, "high": high}, prefix=f"dev_gain_of_{name}_")
        intervals = ", ".join(f"{name} {100 * low:+z.1f} to {100 * high:+z.1f}" for name, (low, high) in gains.items())
        return f"{line}. Gains over {self.preferred}, as 95% intervals: {intervals}" if gains else line
