"""What the stages and inference need from a task."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, Self

from rerankner.config.traits import Traits
from rerankner.corpus.document import Document, Mention, Span
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.model.grammar import Example, Grammar, Swap, Symbols
from rerankner.tasks.answering import Answering, Search
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.reranking.features import Candidates
from rerankner.tasks.reranking.lexicon import Lexicon


@dataclass(frozen=True)
class Coverage:
    """How much of some gold data the task can express."""

    examples: int
    mentions: int
    out_of_reach: list[str]  # a quotation of each mention that no output sequence can give


@dataclass(frozen=True, kw_only=True)
class Learning:
    """What a job says of its task."""

    rerank: bool = False
    context: int = 0
    segmenter: Segmenter = field(default_factory=Segmenter)


class Task(Protocol):
    traits: ClassVar[Traits]

    @property
    def segmenter(self) -> Segmenter: ...

    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def singletons(self) -> bool:
        """Whether a mention that is in no chain with another is reported."""

    @classmethod
    def learn(cls, documents: Sequence[Document], how: Learning) -> Self:
        """The task as these training documents define it."""

    def for_raw_text(self, examples: Sequence[Example], *, rerank: bool = False) -> Self:
        """The task, predicting on text that has no tokens by cutting it as these examples were cut."""

    def spec(self) -> dict[str, Any]:
        """JSON from which `task_from_spec` makes this task again."""

    def grammar(self, words: Sequence[str], given: Sequence[int] = ()) -> Grammar: ...

    def examples(self, documents: Sequence[Document]) -> list[Example]:
        """Independent training examples, each with an id of its own."""

    def example_spans(self, document: Document) -> list[Span]:
        """The stretch of text that each of the document's examples answers for."""

    def swapper(self, examples: Sequence[Example]) -> Swap | None:
        """What exchanges mentions among these examples, if the task's can be exchanged."""

    def reward(self, example: Example, symbols: Symbols) -> float:
        """How good a candidate is, from 0 to 1. Exactly 1 for an equivalent of the gold."""

    def coverage(self, documents: Sequence[Document], *, training: bool) -> Coverage: ...

    def answering(self, document: Document, decoder: Decoder, words: int) -> Answering:
        """It asks about this many words at a time, as nearly as the task allows. The answer does not depend on that."""

    def predict(self, documents: Iterable[Document], search: Search, decoder: Decoder) -> Iterator[Document]:
        """The documents with predicted mentions in place of their own, which are never looked at."""

    def candidates(
        self, document: Document, search: Search, lexicon: Lexicon
    ) -> Iterator[tuple[Candidates, list[Mention]]]:
        """What `predict` would put to a reranker, for each window, with the mention that each candidate stands for."""

    def scores(self, gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, float]:
        """`precision`, `recall` and `f1`, by which models are chosen, and any others worth tracking."""

    def tallies(self, gold: Sequence[Document], predicted: Sequence[Document]) -> list[Sequence[float]]:
        """Each document's counts, for a bootstrap to resample and add up."""

    @staticmethod
    def f1_of(total: Sequence[float]) -> float:
        """The `f1` of such a sum."""
