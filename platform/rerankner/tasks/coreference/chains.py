"""Joins each window's answer to a document's chains so far."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rerankner.corpus.chains import LABEL
from rerankner.corpus.document import Document, Mention, Reading, Span, mention_of_words
from rerankner.network.grammar import Entity, Example
from rerankner.network.search import Hypothesis, Output
from rerankner.tasks.coreference.grammar import FIRST, ChainGrammar
from rerankner.tasks.coreference.windows import Discourse, Preamble
from rerankner.tasks.task import Judge, Sentence


def example_of(preamble: Preamble, words: Sequence[str]) -> Example:
    return Example("", (*preamble.words, *words), ChainGrammar(len(preamble.words) + len(words), preamble.owners))


class Step(NamedTuple):
    """A window, as the network is asked about it."""

    window: Sequence[Span]
    preamble: Preamble
    example: Example

    def ends(self, entity: Entity) -> tuple[int, int]:
        """Its first and last words in the window."""
        shift = FIRST + len(self.preamble.words)
        return entity.pointers[0] - shift, entity.pointers[-1] - shift


@dataclass
class ChainsSoFar:
    """One document on its way through `predict`."""

    document: Document
    windows: Iterator[list[Span]]
    discourse: Discourse = field(default_factory=Discourse)
    chains: int = 0
    mentions: list[Mention] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)

    def next_step(self) -> Step | None:
        if (window := next(self.windows, None)) is None:
            return None
        preamble = self.discourse.preamble()
        return Step(window, preamble, example_of(preamble, [self.document.text[start:end] for start, end in window]))

    def sentence(self, step: Step, output: Output) -> Sentence:
        own = range(len(step.preamble.words), len(step.example.words))
        return Sentence.of(step.example, own, 1, output, lambda entity: self._mention(step, *step.ends(entity)))

    def links(self, step: Step, hypothesis: Hypothesis) -> list[tuple[int, int, Any]]:
        """Each mention's first and last words in the window, and its chain in the document."""
        shift, known = len(step.preamble.words), step.preamble.chains
        links = ChainGrammar(len(step.example.words), step.preamble.owners).to_links(hypothesis.symbols)
        return [
            (first - shift, last - shift, known[n - 1] if n <= len(known) else self.chains + n - len(known) - 1)
            for first, last, n in links
        ]

    def follow(self, step: Step, links: Sequence[tuple[int, int, Any]]) -> None:
        self.discourse.read(step.example.words[len(step.preamble.words) :], links)
        self.chains = max([self.chains, *(chain + 1 for _, _, chain in links)])

    def answer(self, step: Step, output: Output, policy: Judge) -> None:
        """Later windows see the whole of the best reading, so a threshold removes mentions and changes no chain."""
        [verdict] = policy.judge([self.sentence(step, output)])
        confidences = {step.ends(entity): chance for entity, chance in verdict.confidences.items()}

        def mention(first: int, last: int, chain: int) -> Mention:
            return replace(self._mention(step, first, last), confidence=confidences[first, last], cluster=chain)

        self.readings += [
            Reading(
                sentence=(step.window[0][0], step.window[-1][1]),
                probability=min(1.0, math.exp(hypothesis.log_prob)),
                mentions=tuple(mention(*link) for link in self.links(step, hypothesis)),
            )
            for hypothesis in output.beam[: policy.nbest or 0]
        ]
        self.follow(step, best := self.links(step, output.beam[policy.best(output.beam)]))
        self.mentions += [mention(*link) for link in best if confidences[link[:2]] >= (policy.threshold or 0)]

    def _mention(self, step: Step, first: int, last: int) -> Mention:
        return mention_of_words(self.document.text, step.window, range(first, last + 1), LABEL)
