"""A model's answers beside the gold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rerankner.corpus.document import Document
from rerankner.scoring.mistakes import Mistake, link_mistakes, mistakes


@dataclass(frozen=True)
class Judged:
    name: str
    is_coref: bool
    gold: Sequence[Document]
    predicted: Sequence[Document]
    offered: Sequence[Document]  # at a threshold of 0
    report: dict[str, Any]  # as `score` prints it

    @cached_property
    def mistakes(self) -> list[tuple[int, Mistake, float]]:
        """Each with its document's index and how sure the model was of it, the surest first."""
        found = []
        for index, documents in enumerate(zip(self.gold, self.predicted, self.offered, strict=True)):
            gold, predicted, offered = (set(each.mentions or ()) for each in documents)
            chances = {mention: mention.confidence or 0 for mention in offered}
            for each in (*mistakes(gold, predicted), *(link_mistakes(gold, predicted) if self.is_coref else ())):
                absent = 1 - chances.get(each.gold, 0) if each.gold else 0
                found.append((index, each, (each.predicted.confidence or 0) if each.predicted else absent))
        return sorted(found, key=lambda each: -each[2])
