"""The challenger against the champion, on dev documents that neither was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rerankner.backends.mlflow.registry import Registry
from rerankner.backends.ray.cluster import Cluster
from rerankner.config.job import Promotion
from rerankner.corpus.document import Document
from rerankner.scoring.significance import paired_bootstrap
from rerankner.stages.data import seen_text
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
