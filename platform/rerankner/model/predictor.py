"""A network with its task and its policy, whatever runs the network."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

from rerankner.corpus.document import Document
from rerankner.corpus.overlaps import flattened
from rerankner.network.grammar import Example
from rerankner.network.search import Network, Output, Pruning, beam_search
from rerankner.rerank.policy import Policy
from rerankner.tasks.task import Search, Task

_log = logging.getLogger(__name__)


@dataclass
class Predictor:
    network: Network
    task: Task
    beams: int
    policy: Policy = field(default_factory=Policy)
    threads: int = 1  # that search batches side by side. Torch has threads of its own
    flat: bool = False  # whether `predict` leaves out mentions that overlap surer ones

    def predict(
        self,
        documents: Iterable[Document],
        policy: Policy | None = None,
        on_batch: Callable[[int], None] | None = None,
    ) -> Iterator[Document]:
        model, cut_short = replace(self, policy=policy or self.policy), 0

        def search(examples: Sequence[Example]) -> list[Output]:
            nonlocal cut_short
            outputs = model.search(examples, on_batch)
            cut_short += sum(output.cut_short for output in outputs)
            return outputs

        answers = self.task.predict(documents, search, model.policy)
        yield from map(flattened, answers) if self.flat else answers
        warn_of_step_limit(cut_short)

    def predict_with(
        self, policies: Sequence[Policy], documents: Sequence[Document], on_batch: Callable[[int], None] | None = None
    ) -> list[list[Document]]:
        """Each policy's answers, from one search."""
        widest = Pruning(*map(max, zip(*(each.pruning for each in policies), strict=True)))
        search = remembered(partial(self.search, on_batch=on_batch, pruning=widest))
        return [[*self.task.predict(documents, search, policy)] for policy in policies]

    def search(
        self, examples: Sequence[Example], on_batch: Callable[[int], None] | None = None, pruning: Pruning | None = None
    ) -> list[Output]:
        """Unless told otherwise, only as far as the policy has to look."""
        return beam_search(self.network, examples, self.beams, on_batch, pruning or self.policy.pruning, self.threads)

    def with_lines(self, lines: bool) -> Self:
        """The same network, taking each line for a sentence or not."""
        task: Any = self.task
        return replace(self, task=replace(task, segmenter=replace(self.task.segmenter, lines=lines)))


def remembered(search: Search) -> Search:
    """Searches each example only once."""
    outputs: dict[Example, Output] = {}

    def recall(examples: Sequence[Example]) -> list[Output]:
        if new := [example for example in dict.fromkeys(examples) if example not in outputs]:
            outputs.update(zip(new, search(new), strict=True))
        return [outputs[example] for example in examples]

    return recall


def warn_of_step_limit(sentences: int) -> None:
    if sentences:
        _log.warning("Sentences that reached the step limit, and keep the mentions finished by then: %d", sentences)
