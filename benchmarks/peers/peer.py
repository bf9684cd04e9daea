"""Trains a peer and scores it. Its epoch and threshold are chosen on dev."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from rerankner.backends.workspace.folders import Draft, Inputs
from rerankner.corpus.document import Document
from rerankner.network.grammar import Entity, Example
from rerankner.network.search import Output
from rerankner.pipeline.stages.train import Train
from rerankner.rerank.features import Candidates
from rerankner.rerank.policy import Policy, overlaps_in
from rerankner.scoring.confidence import confidence_scores, judge
from rerankner.tasks.task import Sentence, Verdict
from rerankner.training.tables import StoredDocuments

THRESHOLDS = (0, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6)

Find = Callable[[Sequence[Example]], list[dict[Entity, float]]]
"""Gives each sentence's possible mentions, with their confidences."""


@dataclass(frozen=True)
class Result:
    dev_f1: float
    scores: dict[str, float]
    tallies: list[Sequence[float]]


class _OwnConfidence(Policy):
    """A peer's confidences stand where the scorer's logits would."""

    def judge(self, passage: Sequence[Sentence]) -> list[Verdict]:
        offered = [sentence.output.logits for sentence in passage]
        return [Verdict(self.kept(Candidates([*each], None, [True] * len(each), ()), each), each) for each in offered]


@dataclass(frozen=True)
class Peer(Inputs[Result], ABC):
    base: Train  # whose data, backbone, recipe and seed it takes
    test: StoredDocuments

    @abstractmethod
    def epochs(self, examples: Sequence[Example]) -> Iterator[Find]:
        """Trains, and yields the model as it is after each epoch."""

    def make(self, draft: Draft) -> Result:
        """Its mentions overlap only as the training data's do, like ours."""
        task, examples, dev, test = self.base.train.task, self.base.train.read(), self.base.dev.read(), self.test.read()
        task, overlaps = task.for_raw_text(examples), overlaps_in(examples)

        def predict(find: Find, documents: Sequence[Document]) -> list[Document]:
            def search(examples: Sequence[Example]) -> list[Output]:
                return [Output([], offered) for offered in find(examples)]

            return [*task.predict(documents, search, _OwnConfidence(threshold=0, overlaps=overlaps))]

        best = (-1.0, 0.0)
        for find in self.epochs(examples):
            on_dev = predict(find, dev)
            now = max((task.scores(dev, above(on_dev, each))["f1"], each) for each in THRESHOLDS)
            if now[0] > best[0]:
                best, found = now, above(predict(find, test), now[1])
        return Result(
            best[0], task.scores(test, found) | confidence_scores(judge(test, found)), task.tallies(test, found)
        )


def above(documents: Sequence[Document], threshold: float) -> list[Document]:
    return [replace(d, mentions=tuple(m for m in d.mentions if m.confidence >= threshold)) for d in documents]
