"""Flat, nested and discontinuous entities: each mention is its words' pointers, then its label."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import chain
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from rerankner.config.traits import TRAITS
from rerankner.corpus.document import Document, Mention, Reading
from rerankner.corpus.reading.streams import in_groups
from rerankner.corpus.text.joins import Joins, learn_joins
from rerankner.corpus.text.segmentation import pieces
from rerankner.model.grammar import Example, Symbols, first_pointer
from rerankner.model.mentions.entities import Entity, to_entities, to_symbols
from rerankner.scoring.entities import Counts, count, entity_scores
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.ner.decoding import decode
from rerankner.tasks.ner.grammar import EntityGrammar
from rerankner.tasks.ner.swapping import MentionSwapper
from rerankner.tasks.ner.windows import Window, annotated_windows, windows
from rerankner.tasks.task import Coverage, Search

_SPARE_STEPS, _MIN_STEPS_A_WORD = 16, 2.0
# Enough to fill batches with sentences of like length. A document counts for something even if it is empty.
_WORDS_AT_ONCE, _WORDS_A_DOCUMENT = 1 << 16, 8


@dataclass(frozen=True)
class NerTask:
    labels: Sequence[str]
    steps_a_word: Annotated[float, Field(gt=0, le=10_000)] = _MIN_STEPS_A_WORD
    joins: Joins | None = None
    gaps: bool = True  # whether the grammar allows them

    traits: ClassVar = TRAITS["ner"]

    @classmethod
    def learn(cls, documents: Sequence[Document], *, rerank: bool = False) -> Self:
        task = cls(sorted({mention.label for document in documents for mention in document.mentions or ()}))
        examples = task.examples(documents)
        needed = [(len(e.target) - _SPARE_STEPS) / len(e.words) for e in examples]
        gaps = not rerank or any(each.has_gaps for e in examples for each in to_entities(e.target, len(task.labels)))
        return replace(task, steps_a_word=max([_MIN_STEPS_A_WORD, *map(math.ceil, needed)]), gaps=gaps)

    def for_raw_text(self, examples: Sequence[Example]) -> Self:
        texts = (" ".join(example.words) for example in examples)
        return replace(self, joins=learn_joins((text, pieces(text)) for text in texts))

    def spec(self) -> dict[str, Any]:
        joins = {"joins": dict(self.joins)} if self.joins else {}
        gaps = {} if self.gaps else {"gaps": False}
        return {"name": "ner", "labels": list(self.labels), "steps_a_word": self.steps_a_word, **joins, **gaps}

    def grammar(self, words: Sequence[str], given: Sequence[int] = ()) -> EntityGrammar:
        return EntityGrammar(
            len(self.labels), len(words), _SPARE_STEPS + math.ceil(self.steps_a_word * len(words)), self.gaps
        )

    def examples(self, documents: Sequence[Document]) -> list[Example]:
        symbol_of = {label: symbol for symbol, label in enumerate(self.labels, start=1)}
        first = first_pointer(len(self.labels))
        examples = []
        for number, document in enumerate(documents):
            for part, (window, gold) in enumerate(annotated_windows(document, training=True)):
                entities = [Entity(tuple(first + i for i in gold[m]), symbol_of[m.label]) for m in gold]
                examples.append(self.example(document, window, f"{number}.{part}", to_symbols(entities)))
        return examples

    def swapper(self, examples: Sequence[Example]) -> MentionSwapper:
        return MentionSwapper(examples, len(self.labels), self.grammar)

    def reward(self, example: Example, symbols: Symbols) -> float:
        gold, predicted = (to_entities(s, len(self.labels)) for s in (example.target, symbols))
        return 1.0 if gold == predicted else count(gold, predicted).f1

    def coverage(self, documents: Sequence[Document], *, training: bool) -> Coverage:
        examples, mentions, out_of_reach = 0, 0, []
        for document in documents:
            left = set(document.mentions or ())
            mentions += len(left)
            for window, gold in annotated_windows(document, training):
                examples += 1
                left -= {m for m in gold if m.label in self.labels and (training or gold[m][0] in window.answers_for)}
            out_of_reach += [f"{m.label} {m.text[:60]!r} in document {document.id}" for m in sorted(left)]
        return Coverage(examples, mentions, out_of_reach)

    def predict(self, documents: Iterable[Document], search: Search, decoder: Decoder) -> Iterator[Document]:
        parts = ((document, window) for document in documents for window in chain(self.windows(document), [None]))
        mentions: list[Mention] = []
        readings: list[Reading] = []
        for group in in_groups(
            parts, lambda part: len(part[1].words) if part[1] else _WORDS_A_DOCUMENT, _WORDS_AT_ONCE
        ):
            beams = iter(search([self.example(document, window) for document, window in group if window]))
            for document, window in group:
                if window:
                    answer, alternatives = decode(document.text, window, next(beams), self.labels, decoder)
                    mentions += answer
                    readings += alternatives
                else:  # the document's end
                    yield replace(
                        document, mentions=tuple(mentions), readings=tuple(readings) if decoder.nbest else None
                    )
                    mentions, readings = [], []

    def scores(self, gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, float]:
        return entity_scores(gold, predicted)

    def tallies(self, gold: Sequence[Document], predicted: Sequence[Document]) -> list[Sequence[float]]:
        pairs = zip(gold, predicted, strict=True)
        return [astuple(count(set(g.mentions or ()), set(p.mentions or ()))) for g, p in pairs]

    @staticmethod
    def f1_of(total: Sequence[float]) -> float:
        return Counts(*map(int, total)).f1

    def windows(self, document: Document) -> Iterator[Window]:
        """As prediction cuts it."""
        return windows(document, joins=self.joins)

    def example(self, document: Document, window: Window, id: str = "", target: Symbols = ()) -> Example:
        words = tuple(document.text[start:end] for start, end in window.words)
        return Example(id, words, self.grammar(words), target)
