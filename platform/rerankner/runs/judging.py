"""The challenger against the champion, on dev documents that neither was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rerankner._checksums import fingerprint
from rerankner.backends.mlflow.registry import CHALLENGER, CHAMPION, Registry
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.ray.cluster import Cluster
from rerankner.config.job import Job, Promotion
from rerankner.corpus.document import Document
from rerankner.runs.results import RetrainResult
from rerankner.scoring.significance import paired_bootstrap
from rerankner.stages.data import seen_text
from rerankner.stages.data.splits import Splits
from rerankner.stages.inputs import as_data
from rerankner.tasks.task import Task
from rerankner.tasks.trained import TrainedModel


@dataclass(frozen=True)
class Verdict:
    wins: bool | None  # None if the two could not be compared
    reason: str
    metrics: dict[str, float] = field(default_factory=dict)


def judge(
    registry: Registry,
    cluster: Cluster,
    champion: str,
    challenger: str,
    task: Task,
    dev: Sequence[Document],
    rule: Promotion,
) -> Verdict:
    fair = list(dev)
    for model in (champion, challenger):
        if (listed := registry.text_beside(model, seen_text.FILE)) is None:
            return Verdict(
                None, f"There is no record of what {model} was trained on, so no document is safe to judge by."
            )
        seen = set(listed.split())
        fair = [document for document in fair if not seen_text.was_seen(document, seen)]
    annotated = sum(bool(document.mentions) for document in fair)
    if annotated < rule.min_documents:
        return Verdict(
            None,
            f"Too few documents to judge {challenger} against {champion}: of the {len(dev)} in dev, {annotated} have "
            f"mentions and are new to both, and promotion.min_documents is {rule.min_documents}.",
            {"documents": len(fair)},
        )

    predictions = []
    for model in (champion, challenger):
        with registry.model_folder(model) as folder:
            predictions.append(
                cluster.call_with_folder(lambda copy: list(TrainedModel.load(copy).predict(fair)), folder)
            )
    old, new = (task.scores(fair, predicted)["f1"] for predicted in predictions)
    metrics = {"documents": len(fair), "champion_f1": old, "challenger_f1": new}
    reason = f"On {len(fair)} dev documents new to both, {challenger} has F1 {new:.2%} and {champion} has {old:.2%}."
    if rule.rule == "not-worse":
        return Verdict(new >= old, reason, metrics)
    share = paired_bootstrap(task.tallies(fair, predictions[0]), task.tallies(fair, predictions[1]), task.f1_of)
    reason += f" It is ahead in {share:.1%} of resamples, and needs {rule.confidence:.1%}."
    return Verdict(share >= rule.confidence, reason, metrics | {"chance_of_gain": share})


def decide(job: Job, splits: Splits, tracker: Tracker, cluster: Cluster, had_champion: bool) -> RetrainResult:
    registry = Registry(tracker)
    champion, challenger = (registry.holder(job.name, alias) for alias in (CHAMPION, CHALLENGER))
    if champion and not had_champion:
        reason = f"{job.name} had no champion."
        registry.record_decision(champion, "promoted", reason)
        return RetrainResult(decision="promoted", reason=reason, champion=champion)
    if champion is None or challenger is None or registry.is_decided(challenger):
        return RetrainResult(decision="unchanged", reason="There is no new model to judge.", champion=champion)

    key = fingerprint([champion, challenger, splits.checksums["dev"], as_data(job.promotion)])
    tags = {"job": job.name, "dataset": job.dataset, "stage": "judge"}
    with tracker.job(job.dataset, f"{challenger} against {champion}", key, tags) as run:
        verdict = judge(registry, cluster, champion, challenger, splits.task, splits.dev, job.promotion)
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
