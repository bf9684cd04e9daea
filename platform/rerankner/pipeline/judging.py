"""The challenger against the champion, on dev documents that neither was trained on, and on equal terms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from rerankner._checksums import fingerprint
from rerankner._errors import quote
from rerankner.backends.mlflow.registry import CHALLENGER, CHAMPION, Registry
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.ray.cluster import Cluster
from rerankner.backends.workspace.folders import as_data
from rerankner.config.job import Job
from rerankner.config.traits import Output
from rerankner.corpus import seen_text
from rerankner.corpus.document import Document
from rerankner.corpus.facts import with_labels
from rerankner.model.folder import CONCEPTS, read_description
from rerankner.model.trained import TrainedModel
from rerankner.pipeline.results import RetrainResult
from rerankner.pipeline.splits import Splits
from rerankner.scoring.facts import outputs_in, tallies_with_facts
from rerankner.scoring.significance import paired_bootstrap, paired_interval
from rerankner.tasks import task_from_spec
from rerankner.tasks.entities.task import NerTask
from rerankner.tasks.task import Task

_CLEAR_LOSS = 0.03  # of a label's F1. Two seeds of one job differ by less, and a large dev split can tell them apart
_LABELS_NAMED = 10


@dataclass(frozen=True)
class Verdict:
    wins: bool | None  # None if the two could not be compared
    reason: str
    metrics: dict[str, float] = field(default_factory=dict)


def judge(registry: Registry, cluster: Cluster, champion: str, challenger: str, splits: Splits, job: Job) -> Verdict:
    (labels, facts), (kept, kept_facts) = (_knowledge(registry, model) for model in (champion, challenger))
    if lost := [quote(label) for label in labels if label not in kept]:
        return Verdict(False, f"{challenger} lacks labels that {champion} has: {_listed(lost)}.")
    if lost := [fact for fact in facts if fact not in kept_facts]:
        return Verdict(False, f"{challenger} lacks outputs that {champion} has: {_listed(lost)}.")

    task, fair, rule = splits.task, splits.dev, job.promotion
    for model in (champion, challenger):
        if (seen := registry.trained_on(model)) is None:
            return Verdict(
                None,
                f"This workspace has no record of what {model} was trained on, so no document is safe to judge by.",
            )
        fair = [document for document in fair if not seen_text.was_seen(document, seen)]
    annotated = sum(bool(document.mentions) for document in fair)
    if annotated < rule.min_documents:
        return Verdict(
            None,
            f"Too few documents to judge {challenger} against {champion}: of the {len(splits.dev)} in dev, {annotated} "
            f"have mentions and are new to both, and promotion.min_documents is {rule.min_documents}.",
            {"documents": len(fair)},
        )

    answers = []
    for model in (champion, challenger):
        with registry.model_folder(model) as folder:
            answers.append(cluster.call_with_folder(partial(_answers, fair), folder))
    outputs = outputs_in(answers[1])
    tallies = [tallies_with_facts(task.tallies(fair, each), fair, each, outputs) for each in answers]
    old, new = (task.f1_of(np.sum(each, axis=0).tolist()) for each in tallies)
    metrics = {"documents": len(fair), "champion_f1": old, "challenger_f1": new}
    measure = "overall F1" if outputs else "F1"
    reason = (
        f"On {len(fair)} dev documents new to both, {challenger} has {measure} {new:.2%} and {champion} has {old:.2%}."
    )
    if worse := [*_clearly_worse(task, labels, fair, *answers)]:
        return Verdict(False, f"{reason} It is clearly worse on the label {_listed(worse)}.", metrics)
    if worse := [*_worse_outputs(outputs, fair, *answers)]:
        return Verdict(False, f"{reason} It is clearly worse on {_listed(worse)}.", metrics)
    if rule.rule == "not-worse":
        return Verdict(new >= old, reason, metrics)
    share = paired_bootstrap(tallies[0], tallies[1], task.f1_of)
    reason += f" It is ahead in {share:.1%} of resamples, and needs {rule.confidence:.1%}."
    return Verdict(share >= rule.confidence, reason, metrics | {"chance_of_gain": share})


def _knowledge(registry: Registry, model: str) -> tuple[Sequence[str], list[str]]:
    """Its labels, and in words the facts that it gives."""
    with registry.model_folder(model) as folder:
        task, links = task_from_spec(read_description(folder).task), (folder / CONCEPTS).exists()
    channels = task.facts.channels if task.facts else ()
    return task.labels, ["concepts"] * links + sorted({f"the {each.kind} {quote(each.name)}" for each in channels})


def _answers(dev: Sequence[Document], folder: Path) -> list[Document]:
    """The challenger's decoder was fitted on these documents. So each model's is fitted here again, out of fold."""
    return TrainedModel.load(folder).fit_policy(dev).answers


def _clearly_worse(task: Task, labels: Sequence[str], *gold_old_new: Sequence[Document]) -> Iterator[str]:
    """The labels on which the new answers lose much, and lose across the whole 95% interval."""
    for label in labels:
        gold, *answers = ([with_labels(d, {label}) for d in documents] for documents in gold_old_new)
        if loss := _clear_loss(task.f1_of, *(task.tallies(gold, each) for each in answers)):
            yield f"{quote(label)} {loss}"


def _worse_outputs(outputs: Sequence[Output], gold: Sequence[Document], *answers: Sequence[Document]) -> Iterator[str]:
    """One with few facts weighs little in the overall F1, and may yet be what the model is for."""
    for output in outputs:
        tallies = (tallies_with_facts([(0, 0, 0)] * len(gold), gold, each, [output]) for each in answers)
        if loss := _clear_loss(NerTask.f1_of, *tallies):
            yield f"{output} {loss}"


def _clear_loss(f1_of: Callable[[Sequence[float]], float], *tallies: Sequence[Sequence[float]]) -> str | None:
    old, new = (f1_of(np.sum(each, axis=0).tolist()) for each in tallies)
    is_clear = old - new > _CLEAR_LOSS and paired_interval(tallies[0], tallies[1], f1_of)[1] < 0
    return f"({new:.1%} against {old:.1%})" if is_clear else None


def _listed(labels: Sequence[str]) -> str:
    more = len(labels) - _LABELS_NAMED
    return ", ".join(labels[:_LABELS_NAMED]) + f" and {more} more" * (more > 0)


def decide(job: Job, splits: Splits, tracker: Tracker, cluster: Cluster, had_champion: bool) -> RetrainResult:
    registry = Registry(tracker)
    champion, challenger = (registry.holder(job.name, alias) for alias in (CHAMPION, CHALLENGER))
    if champion and not had_champion:
        reason = f"{job.name} had no champion."
        registry.record_decision(champion, "promoted", reason)
        return RetrainResult(decision="promoted", reason=reason, champion=champion)
    if champion is None or challenger is None or registry.is_decided(challenger):
        return RetrainResult(decision="unchanged", reason="There is no new model to judge.", champion=champion)

    key = fingerprint([champion, challenger, splits.checksums.get("dev"), as_data(job.promotion)])
    tags = {"job": job.name, "dataset": job.dataset, "stage": "judge"}
    with tracker.job(job.dataset, f"{challenger} against {champion}", key, tags) as run:
        verdict = judge(registry, cluster, champion, challenger, splits, job)
        decision, reason = "promoted" if verdict.wins else "rejected", verdict.reason
        # Judging has loaded it, so it needs no other check.
        if verdict.wins and not registry.replace_champion(champion, challenger):
            decision, reason = "busy", f"The champion changed while {challenger} was judged. It will be judged again."
        elif verdict.wins is not None:  # one that could not be compared may be, once there are more documents
            registry.record_decision(challenger, decision, reason)
        run.log_params({"champion": champion, "challenger": challenger, **job.promotion.model_dump()})
        run.log_metrics(verdict.metrics)
        run.set_tags(decision=decision, reason=reason)
    return RetrainResult(decision=decision, reason=reason, champion=registry.holder(job.name, CHAMPION))
