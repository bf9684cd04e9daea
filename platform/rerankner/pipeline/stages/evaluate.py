"""Stage 6: each arm on the test split, once, and what lies in its beams. Nothing is chosen here."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated, Any

from rerankner._settings import IGNORED
from rerankner.backends.workspace.folders import INLINE, Draft, LostFilesError, Part, Stored
from rerankner.corpus.document import Document
from rerankner.corpus.formats import jsonl
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.model.trained import TrainedModel
from rerankner.pipeline.stages.select import PLOT, Arms, StandIns, selected
from rerankner.pipeline.stages.stage import Stage
from rerankner.reports.plots import plot_reliability
from rerankner.reports.predictions import Row, prediction_tables
from rerankner.reports.study import ANALYSIS, SENTENCES, Analysis
from rerankner.scoring.beams import Beam, beam_scores, beams_of, by_likelihood, changes, without_text
from rerankner.scoring.confidence import confidence_scores, judge
from rerankner.scoring.facts import with_report
from rerankner.training.tables import StoredDocuments
from rerankner.training.workers import Context, Report, counter

if TYPE_CHECKING:
    from rerankner.backends.mlflow.run import Run

_EXAMPLES = 5
_TABLE = "predictions.json"


@dataclass(frozen=True)
class Evaluated:
    """All but `changes` are by arm."""

    test: dict[str, dict[str, float]] | None
    in_beam: dict[str, dict[str, float]]
    changes: dict[str, int]
    f1_by_likelihood: dict[str, list[float | None]]
    facts: dict[str, dict[str, Any]] = field(default_factory=dict)  # on test, as `score` reports them

    @property
    def reports(self) -> dict[str, dict[str, Any]]:
        return {arm: with_report(scores, self.facts[arm]) for arm, scores in (self.test or {}).items()}


@dataclass(frozen=True, kw_only=True)
class Evaluate(Stage[Evaluated]):
    kind, revision, summary_type = "evaluate", 4, Evaluated

    models: Annotated[Mapping[str, Part], INLINE]  # by arm. The first is the base, and is compared with the calibrated
    gold: Annotated[Mapping[str, StoredDocuments], INLINE]  # the test split, or dev if there is none
    stand_ins: StandIns | None = None  # for dev
    arms: Annotated[Arms, IGNORED]
    dataset: Annotated[str, IGNORED]
    segmenter: Annotated[Segmenter | None, IGNORED] = None  # for MLflow's tables. Without one, it gets no text

    def build(self, context: Context, run: "Run") -> Stored[Evaluated]:
        [gold] = self.gold.values()
        on_report = partial(context.progress.update, self.kind, total=len(self.models) * gold.sentences)
        return context.build_on_worker(self, self._evaluate, on_report)

    def _evaluate(self, report: Report, draft: Draft) -> Evaluated:
        [split], advance = self.gold, counter(report)
        gold, scores, in_beam, tallies, judged, beams = self.gold[split].read(), {}, {}, {}, {}, {}
        facts = {}
        for name, part in self.models.items():
            model = TrainedModel.in_part(part)
            if split == "test":
                predicted = list(model.predict(gold, replace(model.policy, nbest=model.beams), advance))
            else:  # its own combiner was fitted on these
                model.stand_ins = [*self.stand_ins.of(name, model)] if self.stand_ins else ()
                predicted = model.fit_policy(gold, advance).mentions.changed(nbest=model.beams).answers
            (draft.path / f"{name}.jsonl").write_bytes(b"".join(map(jsonl.to_line, predicted)))
            judged[name], beams[name] = judge(gold, predicted), beams_of(gold, predicted)
            scores[name] = (model if split == "test" else model.task).scores(gold, predicted)
            scores[name] |= confidence_scores(judged[name])
            facts[name] = model.fact_report(gold, predicted) if split == "test" else {}
            in_beam[name], tallies[name] = beam_scores(beams[name], model.beams), model.task.tallies(gold, predicted)
        plot_reliability(judged, f"{self.dataset}, {split}", draft.path / PLOT)

        first, last = next(iter(beams)), "calibrated" if "calibrated" in beams else next(reversed(beams))
        changed = changes(beams[first], beams[last])
        counts = {"sentences": len(beams[first])} | {kind: len(pairs) for kind, pairs in changed.items()}
        shown = {kind: pairs[:: max(1, len(pairs) // _EXAMPLES)][:_EXAMPLES] for kind, pairs in changed.items()}
        analysis = Analysis(
            split=split,
            **counts,
            scores={name: scores[name] | in_beam[name] for name in scores},
            f1_by_likelihood=by_likelihood(beams, beams[first]),
            examples={kind: [without_text({first: a, last: b}) for a, b in pairs] for kind, pairs in shown.items()},
            tallies=tallies,
        )
        sentences = {kind: [_text(gold, old) for old, _ in pairs] for kind, pairs in shown.items()}
        for file, content in ((ANALYSIS, vars(analysis)), (SENTENCES, sentences)):
            (draft.path / file).write_text(json.dumps(content), encoding="utf-8")
        return Evaluated(scores if split == "test" else None, in_beam, counts, analysis.f1_by_likelihood, facts)

    def record(self, stored: Stored[Evaluated], run: "Run") -> str:
        summary, choice, base, [split] = stored.summary, selected(self.arms), next(iter(self.arms)), self.gold
        side_by_side = cache(partial(self._tables, stored))
        for name, arm in self.arms.items():
            with run.sibling(f"{name} scores", stored.folder.key, stage="scores", arm=name) as scores:
                scores.set_tags(selected=str(name == choice).lower(), decoder=arm.decoder)
                scores.log_metrics(metrics(self.arms, summary, name))
                if test := summary.test:
                    scores.log_metrics({"test_f1_over_base": test[name]["f1"] - test[base]["f1"]})
                scores.log_metrics(summary.in_beam[name], f"{split}_")
                scores.log_curve(f"{split}_f1_by_likelihood", summary.f1_by_likelihood[name])
                scores.log_table(_TABLE, lambda name=name: side_by_side().get(name, []))  # type: ignore[misc]
        run.log_metrics(metrics(self.arms, summary, choice))
        run.log_metrics(summary.changes, f"{split}_")
        run.log_file(stored.part(ANALYSIS))
        if not summary.test:
            return "there is no test split"
        run.log_file(stored.part(PLOT))
        chosen = summary.test[choice]
        return f"test F1 {chosen['f1']:.1%}" + (f", calibration error {chosen['ece']:.3f}" if "ece" in chosen else "")

    def _tables(self, stored: Stored[Evaluated]) -> dict[str, list[Row]]:
        """They are not worth making a cleaned stage again for."""
        [gold], predicted = self.gold.values(), {}
        if self.segmenter is None:
            return {}
        with suppress(LostFilesError):
            for name in self.arms:
                with stored.part(f"{name}.jsonl").open() as file:
                    predicted[name] = [
                        *jsonl.read(Source(str(file), file.read_bytes()), ReadOptions(offsets="code-points"))
                    ]
            return prediction_tables(gold.read(), predicted, self.segmenter)
        return {}


def metrics(arms: Arms, evaluated: Evaluated | None, arm: str) -> dict[str, float]:
    splits = {"dev": arms[arm].dev, "test": evaluated.test[arm] if evaluated and evaluated.test else {}}
    return {f"{split}_{name}": score for split, scores in splits.items() for name, score in scores.items()}


def _text(gold: Sequence[Document], beam: Beam) -> str:
    """With the rest of any mention that the sentence's end has cut."""
    end = max([beam.sentence[1], *(mention.spans[-1][1] for mention in beam.gold)])
    return gold[beam.document].text[beam.sentence[0] : end]
