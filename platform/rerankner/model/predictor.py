"""A network with its task and its policy, whatever runs the network."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rerankner._errors import InputError
from rerankner.config import traits
from rerankner.corpus.document import Document
from rerankner.corpus.facts import place_of
from rerankner.corpus.overlaps import flattened
from rerankner.facts.evidence import gather
from rerankner.facts.policy import FactPolicy
from rerankner.network.grammar import Example
from rerankner.network.search import Network, Output, Pruning, beam_search
from rerankner.rerank.policy import Policy
from rerankner.scoring.facts import OVERALL, fact_report, fact_scores, tallies_with_facts
from rerankner.tasks.task import WORDS_AT_ONCE, Answering, PendingDocument, Search, Task, answer_all

_WORDS_KEPT = 1 << 13

_log = logging.getLogger(__name__)


@dataclass
class Predictor:
    network: Network
    task: Task
    beams: int
    policy: Policy = field(default_factory=Policy)
    threads: int = 1  # that search batches side by side. Torch has threads of its own
    flat: bool = False  # whether `predict` leaves out mentions that overlap surer ones
    facts: FactPolicy = field(default_factory=FactPolicy)
    given_mentions: bool = False  # whether `predict` takes the documents' own, and finds only facts

    @property
    def outputs(self) -> tuple[traits.Output, ...]:
        return self.facts.outputs(self.task.facts)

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

        yield from answer_all(documents, model.answering, search)
        warn_of_step_limit(cut_short)

    def predict_with(
        self, policies: Sequence[Policy], documents: Sequence[Document], on_batch: Callable[[int], None] | None = None
    ) -> list[list[Document]]:
        """Each policy's answers, from one search. Only the first's have facts."""
        widest = Pruning(*map(max, zip(*(each.pruning for each in policies), strict=True)))
        search = remembered(partial(self.search, on_batch=on_batch, pruning=widest))
        first = [*answer_all(documents, replace(self, policy=policies[0]).answering, search)]
        return [first, *([*self.task.predict(documents, search, policy)] for policy in policies[1:])]

    def answering(self, document: Document, words: int = WORDS_AT_ONCE) -> Answering:
        """It asks about this many words at a time, as nearly as the task allows."""
        states: dict[Example, NDArray[np.float16] | None] = {}
        if self.given_mentions:
            if document.mentions is None:
                raise InputError(f"The mentions were to be given, but {place_of(document)} comes with none.")
            document = self.facts.cleared(document, self.task.facts)
        else:
            document = yield from _keeping_states(self.task.answering(document, self.policy, words), states)
            document = flattened(document) if self.flat else document
        if not self.outputs:
            return document
        evidence = yield from gather(document, self.task, self.network, states, given=self.given_mentions)
        return self.facts.answered(document, self.task.facts, evidence, "given" if self.given_mentions else "found")

    def search(
        self, examples: Sequence[Example], on_batch: Callable[[int], None] | None = None, pruning: Pruning | None = None
    ) -> list[Output]:
        """Unless told otherwise, only as far as the policy has to look."""
        needed = Pruning(certainty=-math.inf) if self.given_mentions else self.policy.pruning
        return beam_search(self.network, examples, self.beams, on_batch, pruning or needed, self.threads)

    def scores(self, gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, float]:
        """The task's. With facts, also each output's, and the `overall_f1` by which such models are chosen."""
        if not self.outputs:
            return self.task.scores(gold, predicted)
        overall = self.task.f1_of(np.sum(self.tallies(gold, predicted), axis=0).tolist())
        return self.task.scores(gold, predicted) | fact_scores(gold, predicted, self.outputs) | {OVERALL: overall}

    def fact_report(self, gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, Any]:
        return fact_report(gold, predicted, self.facts.linker.seen if self.facts.linker else None, self.outputs)

    def tallies(self, gold: Sequence[Document], predicted: Sequence[Document]) -> list[Sequence[float]]:
        """Each document's, of all the outputs together."""
        return tallies_with_facts(self.task.tallies(gold, predicted), gold, predicted, self.outputs)

    def with_lines(self, lines: bool) -> Self:
        """The same network, taking each line for a sentence or not."""
        task: Any = self.task
        return replace(self, task=replace(task, segmenter=replace(self.task.segmenter, lines=lines)))


def _keeping_states(answering: Answering, states: dict[Example, NDArray[np.float16] | None]) -> Answering:
    """For the fact head. A long document's later sentences are encoded again, so that memory stays bounded."""
    pending, words = PendingDocument(answering), 0
    while pending.answer is None:
        outputs = yield pending.waiting
        for example, output in zip(pending.waiting, outputs, strict=True):
            if output.states is not None and (words := words + len(example.words)) <= _WORDS_KEPT:
                states[example] = output.states
        pending.advance(outputs)
    return pending.answer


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
