"""Stage 5: all that is settled on dev. Each arm gets its confidence and its decoder, and the best arm is selected."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

from rerankner._files import link_folder
from rerankner.backends.workspace.folders import Draft, Part, Stored
from rerankner.reports.reliability import plot_reliability
from rerankner.scoring.confidence import Calibrator, confidence_scores, judge
from rerankner.stages.data.stored import StoredDocuments, StoredExamples
from rerankner.stages.inputs import IGNORED, INLINE
from rerankner.stages.stage import Context, Report, Stage, counter
from rerankner.stages.training.fit import Scored
from rerankner.tasks.choosing import BEST_READING, CONSENSUS, DevBeams, best
from rerankner.tasks.trained import TrainedModel

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

PLOT = "reliability.png"


@dataclass(frozen=True)
class Arm(Scored):
    decoder: str
    calibrator: Calibrator
    f1_by_decoder: dict[str, float]


Arms = dict[str, Arm]


def selected(arms: Mapping[str, Scored]) -> str:
    """The arm with the best dev F1. A tie goes to the simpler one."""
    return max(arms, key=lambda name: arms[name].f1)


@dataclass(frozen=True, kw_only=True)
class Select(Stage[Arms]):
    kind, revision, summary_type = "select", 1, Arms

    models: Annotated[Mapping[str, Part], INLINE]  # by arm, the simplest first
    train: StoredExamples
    dev: StoredDocuments
    consensus: bool
    dataset: Annotated[str, IGNORED]

    def build(self, context: Context, run: "Run") -> Stored[Arms]:
        on_report = partial(context.progress.update, self.kind, total=len(self.models) * self.dev.sentences)
        return context.build_on_worker(self, self._select, on_report)

    def _select(self, report: Report, draft: Draft) -> Arms:
        dev, folder, advance = self.dev.read(), draft.path, counter(report)
        task = self.train.task.for_raw_text(self.train.read())
        arms, judged = {}, {}
        for name, part in self.models.items():
            with part.open() as source:
                link_folder(source, folder / name)
            model = replace(TrainedModel.load(folder / name), task=task)
            beams = DevBeams(model, dev, advance)
            scores = beams.scores(beams.calibrated(BEST_READING + CONSENSUS * self.consensus))
            model.decoder = best(scores)
            model.describe(folder / name)
            judged[name] = judge(dev, beams.predict(model.decoder))
            arms[name] = Arm(
                dev=scores[model.decoder] | confidence_scores(judged[name]),
                decoder=model.decoder.name,
                calibrator=model.decoder.calibrator,
                f1_by_decoder={decoder.name: each["f1"] for decoder, each in scores.items()},
            )
        plot_reliability(judged, f"{self.dataset}, dev", folder / PLOT)
        return arms

    def record(self, stored: Stored[Arms], run: "Run") -> str:
        arm = stored.summary[choice := selected(stored.summary)]
        run.log_params({"arm": choice, "decoder": arm.decoder, **asdict(arm.calibrator)})
        run.log_metrics(arm.dev, prefix="dev_")
        run.log_metrics({name.replace(" ", "_"): f1 for name, f1 in arm.f1_by_decoder.items()}, prefix="dev_f1_by_")
        run.log_file(stored.part(PLOT))
        return f"{choice}, decoded by {arm.decoder}: dev F1 {arm.f1:.1%}"
