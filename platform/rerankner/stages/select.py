"""Stage 5: all that is settled on dev. Each arm gets its confidence and its decoder, and the best arm is selected."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated

from rerankner._files import link_folder
from rerankner._settings import IGNORED, Added
from rerankner.backends.workspace.folders import Draft, Part, Stored
from rerankner.corpus.document import Document
from rerankner.reports.reliability import plot_reliability
from rerankner.scoring.confidence import Calibrator, confidence_scores, judge
from rerankner.scoring.significance import paired_interval
from rerankner.scoring.thresholds import curve
from rerankner.stages.data.stored import StoredDocuments, StoredExamples
from rerankner.stages.inputs import INLINE
from rerankner.stages.stage import Context, Report, Stage, counter
from rerankner.stages.training.fit import Scored
from rerankner.tasks.choosing import BEST_READING, CONSENSUS, DevBeams, best
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.reranking.fitting import fit_reranker
from rerankner.tasks.reranking.lexicon import Lexicon
from rerankner.tasks.trained import TrainedModel

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

PLOT = "reliability.png"


@dataclass(frozen=True)
class Arm(Scored):
    decoder: str
    calibrator: Calibrator
    f1_by_decoder: dict[str, float]
    gain: tuple[float, float] | None = None  # the 95% interval of its dev F1 over the preferred arm's, if there is one


Arms = dict[str, Arm]


def selected(arms: Arms) -> str:
    """The best on dev, of the preferred arm and those that beat it beyond dev's noise. A tie goes to the simpler."""
    return max((name for name, arm in arms.items() if not arm.gain or arm.gain[0] > 0), key=lambda name: arms[name].f1)


@dataclass(frozen=True, kw_only=True)
class Select(Stage[Arms]):
    kind, revision, summary_type = "select", 1, Arms

    models: Annotated[Mapping[str, Part], INLINE]  # by arm, the simplest first
    train: StoredExamples
    dev: StoredDocuments
    consensus: bool
    preferred: Annotated[str | None, Added(released=None)] = None  # without one, the best dev F1 wins however narrowly
    lexicon: Annotated[bool, Added(released=False)] = False
    dataset: Annotated[str, IGNORED]

    def build(self, context: Context, run: "Run") -> Stored[Arms]:
        on_report = partial(context.progress.update, self.kind, total=len(self.models) * self.dev.sentences)
        return context.build_on_worker(self, self._select, on_report)

    def _select(self, report: Report, draft: Draft) -> Arms:
        train, dev, folder, advance = self.train.read(), self.dev.read(), draft.path, counter(report)
        lexicon = Lexicon.learn(train, len(self.train.task.labels)) if self.lexicon else Lexicon()
        for_raw_text = cache(partial(self.train.task.for_raw_text, train))
        arms, judged, tallies = {}, {}, {}
        for name, part in self.models.items():
            with part.open() as source:
                link_folder(source, folder / name)
            model = TrainedModel.load(folder / name)
            model.task = task = for_raw_text(rerank=bool(model.network.scorer))
            beams = DevBeams(model, dev, advance, with_evidence=True)
            scores = beams.scores(beams.calibrated(BEST_READING + CONSENSUS * self.consensus))
            model.decoder = best(scores)
            predicted = beams.predict(model.decoder)
            if model.network.scorer:
                reranking, held_out = fit_reranker(task, train, dev, beams.search, lexicon)
                scores[reranking] = task.scores(dev, held_out)
                if paired_interval(task.tallies(dev, held_out), task.tallies(dev, predicted), task.f1_of)[0] <= 0:
                    model.decoder, predicted = reranking, held_out
            replace(model, decoder=_with_recalls(model.decoder, beams, dev)).describe(folder / name)
            judged[name], tallies[name] = judge(dev, predicted), task.tallies(dev, predicted)
            arms[name] = Arm(
                dev=scores[model.decoder] | confidence_scores(judged[name]),
                decoder=model.decoder.name,
                calibrator=model.decoder.calibrator,
                f1_by_decoder={decoder.name: each["f1"] for decoder, each in scores.items()},
            )
        plot_reliability(judged, f"{self.dataset}, dev", folder / PLOT)
        if self.preferred is None:
            return arms
        gains = {name: paired_interval(tallies[self.preferred], tallies[name], task.f1_of) for name in arms}
        return {name: arm if name == self.preferred else replace(arm, gain=gains[name]) for name, arm in arms.items()}

    def record(self, stored: Stored[Arms], run: "Run") -> str:
        arm = stored.summary[choice := selected(stored.summary)]
        run.log_params({"arm": choice, "decoder": arm.decoder, **asdict(arm.calibrator)})
        run.log_metrics(arm.dev, prefix="dev_")
        run.log_metrics({name.replace(" ", "_"): f1 for name, f1 in arm.f1_by_decoder.items()}, prefix="dev_f1_by_")
        run.log_file(stored.part(PLOT))
        line = f"{choice}, decoded by {arm.decoder}: dev F1 {arm.f1:.1%}"
        gains = {name: each.gain for name, each in stored.summary.items() if each.gain}
        for name, (low, high) in gains.items():
            run.log_metrics({"low": low, "high": high}, prefix=f"dev_gain_of_{name}_")
        intervals = ", ".join(f"{name} {100 * low:+z.1f} to {100 * high:+z.1f}" for name, (low, high) in gains.items())
        return f"{line}. Against {self.preferred}, with 95% intervals: {intervals}" if gains else line


def _with_recalls(decoder: Decoder, beams: DevBeams, dev: Sequence[Document]) -> Decoder:
    usual, with_rivals = (
        tuple((round(point.recall, 6), point.threshold) for point in curve(dev, beams.predict(each)))
        for each in (decoder.keeping(0), decoder.offering_all())
    )
    most = max((recall for recall, _ in usual), default=0)
    return replace(decoder, recalls=usual, recalls_with_rivals=tuple(each for each in with_rivals if each[0] > most))
