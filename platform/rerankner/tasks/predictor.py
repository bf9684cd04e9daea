"""A network with its task and its way of decoding, whatever runs the network."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from rerankner.corpus.document import Document
from rerankner.model.grammar import Example
from rerankner.model.search import Network, beam_search
from rerankner.tasks.answering import Beams
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.task import Task

_log = logging.getLogger(__name__)


@dataclass
class Predictor:
    network: Network
    task: Task
    beams: int
    decoder: Decoder = field(default_factory=Decoder)
    threads: int = 1  # that search batches side by side. Torch has threads of its own

    def predict(
        self,
        documents: Iterable[Document],
        decoder: Decoder | None = None,
        on_batch: Callable[[int], None] | None = None,
    ) -> Iterator[Document]:
        model, cut_short = replace(self, decoder=decoder or self.decoder), 0

        def search(examples: Sequence[Example]) -> Beams:
            nonlocal cut_short
            beams = model.search(examples, on_batch)
            cut_short += sum(beam[0].cut_short for beam in beams)
            return beams

        yield from self.task.predict(documents, search, model.decoder)
        warn_of_step_limit(cut_short)

    def predict_with(
        self, decoders: Sequence[Decoder], documents: Sequence[Document], on_batch: Callable[[int], None] | None = None
    ) -> list[list[Document]]:
        """Each decoder's answers, from one search."""
        widest, searched = replace(self, decoder=max(decoders, key=lambda each: each.reach)), dict[Example, Any]()

        def search(examples: Sequence[Example]) -> Beams:
            new = [example for example in dict.fromkeys(examples) if example not in searched]
            searched.update(zip(new, widest.search(new, on_batch), strict=True))
            return [searched[example] for example in examples]

        return [[*self.task.predict(documents, search, decoder)] for decoder in decoders]

    def search(self, examples: Sequence[Example], on_batch: Callable[[int], None] | None = None) -> Beams:
        """As far as the decoder has to look."""
        reach, with_evidence = self.decoder.reach, bool(self.decoder.reranker)
        return beam_search(self.network, examples, self.beams, on_batch, reach, with_evidence, self.threads)

    def with_lines(self, lines: bool) -> Self:
        """The same network, taking each line for a sentence or not."""
        task: Any = self.task
        return replace(self, task=replace(task, segmenter=replace(self.task.segmenter, lines=lines)))


def warn_of_step_limit(sentences: int) -> None:
    if sentences:
        _log.warning("Sentences that reached the step limit, and keep the mentions finished by then: %d", sentences)
