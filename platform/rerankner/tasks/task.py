"""What the stages and inference need from a task."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from rerankner.config.traits import Traits
from rerankner.corpus.document import Document, Mention, Span
from rerankner.corpus.reading.limits import in_groups
from rerankner.corpus.terms import Terms
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.network.grammar import Entity, Example, Grammar, Match, Swap, Symbols, first_pointer
from rerankner.network.pairs import FactSchema
from rerankner.network.search import Hypothesis, Output
from rerankner.tasks.entities.gazetteer import Gazetteer

Search = Callable[[Sequence[Example]], list[Output]]

Answering = Generator[Sequence[Example], list[Output], Document]
"""Yields examples, is sent the network's outputs, and at last returns the document with its predicted mentions."""

# Enough to fill batches with sentences of like length. A document counts for something even if it is empty.
WORDS_AT_ONCE = 1 << 16
_CHARACTERS_AT_ONCE, _CHARACTERS_A_DOCUMENT = 1 << 19, 64


class PendingDocument:
    """One document on its way. It has either examples that wait for outputs, or its answer."""

    def __init__(self, answering: Answering) -> None:
        self._answering = answering
        self.waiting: Sequence[Example] = ()
        self.answer: Document | None = None
        self.advance(None)

    def advance(self, outputs: list[Output] | None) -> None:
        try:
            self.waiting = next(self._answering) if outputs is None else self._answering.send(outputs)
        except StopIteration as end:
            self.waiting, self.answer = (), end.value


def answer_all(
    documents: Iterable[Document], begin: Callable[[Document], Answering], search: Search
) -> Iterator[Document]:
    """In order. It holds a bounded amount of work at a time, however many or long the documents are."""
    for group in in_groups(documents, lambda each: len(each.text) + _CHARACTERS_A_DOCUMENT, _CHARACTERS_AT_ONCE):
        unfinished = begun = [PendingDocument(begin(document)) for document in group]
        while unfinished := [each for each in unfinished if each.waiting]:
            outputs = iter(search([example for each in unfinished for example in each.waiting]))
            for each in unfinished:
                each.advance([*islice(outputs, len(each.waiting))])
        yield from (each.answer for each in begun if each.answer)


class Sentence(NamedTuple):
    """A window of a document, once the network has seen it."""

    words: Sequence[str]
    own: range  # the words at which its mentions may start
    labels: int
    output: Output
    readings: Sequence[Set[Entity]]  # of each hypothesis
    mention: Callable[[Entity], Mention]  # what an entity is in the document
    matches: Sequence[Match] = ()

    @classmethod
    def of(
        cls, example: Example, own: range, labels: int, output: Output, mention: Callable[[Entity], Mention]
    ) -> "Sentence":
        readings = [example.grammar.entities(each.symbols) for each in output.beam]
        return cls(example.words, own, labels, output, readings, mention, example.matches)

    def owns(self, entity: Entity) -> bool:
        return entity.pointers[0] - first_pointer(self.labels) in self.own


class Verdict(NamedTuple):
    kept: Sequence[Entity]
    confidences: Mapping[Entity, float]  # of these, and of every other mention in the sentence's readings


class Judge(Protocol):
    """What a task asks of a model's policy."""

    @property
    def threshold(self) -> float | None: ...

    @property
    def nbest(self) -> int | None: ...

    @property
    def overlaps(self) -> Sequence[str]: ...

    def best(self, beam: Sequence[Hypothesis]) -> int: ...

    def judge(self, passage: Sequence[Sentence]) -> list[Verdict]: ...


@dataclass(frozen=True)
class Coverage:
    """How much of some gold data the task can express."""

    examples: int
    mentions: int
    out_of_reach: list[str]  # a quotation of each mention that no output sequence can give


class Task(Protocol):
    traits: ClassVar[Traits]

    @property
    def segmenter(self) -> Segmenter: ...

    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def terms(self) -> Terms | None:
        """The user's, which overrule the predicted mentions."""

    @property
    def facts(self) -> FactSchema | None:
        """The attributes and relations that the network learns."""

    @property
    def gazetteer(self) -> Gazetteer | None:
        """The names whose matches the network is shown."""

    @property
    def singletons(self) -> bool:
        """Whether a mention that is in no chain with another is reported."""

    @classmethod
    def learn(cls, documents: Sequence[Document], segmenter: Segmenter, context: int) -> Self:
        """The task as these training documents define it."""

    def for_raw_text(self, examples: Sequence[Example]) -> Self:
        """The task, predicting on text that has no tokens by cutting it as these examples were cut."""

    def with_terms(self, terms: Terms) -> Self: ...

    def spec(self) -> dict[str, Any]:
        """JSON from which `task_from_spec` makes this task again."""

    def grammar(self, words: Sequence[str], given: Sequence[int] = ()) -> Grammar: ...

    def examples(self, documents: Sequence[Document]) -> list[Example]:
        """Independent training examples, each with an id of its own."""

    def example_spans(self, document: Document) -> list[Span]:
        """The stretch of text that each of the document's examples answers for."""

    def swapper(self, examples: Sequence[Example]) -> Swap | None:
        """What exchanges mentions among these examples, if the task's can be exchanged."""

    def augmenter(self, examples: Sequence[Example]) -> Swap | None:
        """What makes up the things that these examples have too few of: lists, and "hip and knee pain"."""

    def reward(self, example: Example, symbols: Symbols) -> float:
        """How good a candidate is, from 0 to 1. Exactly 1 for an equivalent of the gold."""

    def coverage(self, documents: Sequence[Document], *, training: bool) -> Coverage: ...

    def answering(self, document: Document, policy: Judge, words: int) -> Answering:
        """It asks about this many words at a time, as nearly as the task allows. The answer does not depend on that."""

    def predict(self, documents: Iterable[Document], search: Search, policy: Judge) -> Iterator[Document]:
        """The documents with predicted mentions in place of their own, which are never looked at."""

    def passages(self, document: Document, search: Search) -> Iterator[list[Sentence]]:
        """The runs of sentences that `predict` would have judged together."""

    def scores(self, gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, float]:
        """`precision`, `recall` and `f1`, by which models are chosen, and any others worth tracking."""

    def tallies(self, gold: Sequence[Document], predicted: Sequence[Document]) -> list[Sequence[float]]:
        """Each document's counts, for a bootstrap to resample and add up."""

    @staticmethod
    def f1_of(total: Sequence[float]) -> float:
        """The `f1` of such a sum."""
