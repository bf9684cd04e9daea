"""Flat, nested and discontinuous entities: each mention is its words' pointers, then its label."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from rerankner.config.limits import MAX_CONTEXT
from rerankner.config.traits import TRAITS
from rerankner.corpus.document import Document, Mention, Reading, Span
from rerankner.corpus.reading.streams import in_groups
from rerankner.corpus.text.joins import learn_joins
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.model.grammar import Example, Neighbours, Symbols, first_pointer
from rerankner.model.mentions.entities import Entity, to_entities, to_symbols
from rerankner.scoring.entities import Counts, count, entity_scores
from rerankner.tasks.answering import Answering, Search, answer_all
from rerankner.tasks.decoding import Decoder
from rerankner.tasks.ner.decoding import Passage, candidates_in, decode, mention_of
from rerankner.tasks.ner.grammar import EntityGrammar
from rerankner.tasks.ner.swapping import MentionSwapper
from rerankner.tasks.ner.windows import WIDEST, Window, gold_in, windows, with_neighbours
from rerankner.tasks.reranking.features import Candidates
from rerankner.tasks.reranking.lexicon import Lexicon
from rerankner.tasks.task import Coverage, Learning

_SPARE_STEPS, _MIN_STEPS_A_WORD = 16, 2.0
_WORDS_A_PASSAGE, _WORDS_AT_ONCE = 2048, 1 << 16
_LEAST_FAMILIAR, _FAMILIAR_SHARE = 16, 0.995


@dataclass(frozen=True)
class NerTask:
    labels: Sequence[str]
    steps_a_word: Annotated[float, Field(gt=0, le=10_000)] = _MIN_STEPS_A_WORD
    gaps: bool = True  # whether the grammar allows them
    context: Annotated[int, Field(ge=0, le=MAX_CONTEXT)] = 0  # subwords
    familiar: Annotated[int, Field(ge=_LEAST_FAMILIAR, le=WIDEST)] | None = (
        None  # the words of a long training sentence
    )
    segmenter: Segmenter = field(default_factory=Segmenter)

    traits: ClassVar = TRAITS["ner"]
    singletons: ClassVar = True

    @classmethod
    def learn(cls, documents: Sequence[Document], how: Learning = Learning()) -> Self:  # noqa: B008 (it is frozen)
        labels = sorted({mention.label for document in documents for mention in document.mentions or ()})
        examples = (task := cls(labels, segmenter=how.segmenter)).examples(documents)
        needed = [(len(e.target) - _SPARE_STEPS) / len(e.words) for e in examples]
        gaps = not how.rerank or any(each.has_gaps for e in examples for each in e.grammar.entities(e.target))
        return replace(
            task, steps_a_word=max([_MIN_STEPS_A_WORD, *map(math.ceil, needed)]), gaps=gaps, context=how.context
        )

    def for_raw_text(self, examples: Sequence[Example], *, rerank: bool = False) -> Self:
        segmenter = replace(self.segmenter, joins=learn_joins(example.words for example in examples))
        long = int(np.quantile([len(example.words) for example in examples], _FAMILIAR_SHARE))
        return replace(self, segmenter=segmenter, familiar=min(max(long, _LEAST_FAMILIAR), WIDEST) if rerank else None)

    def spec(self) -> dict[str, Any]:
        added = {"gaps": (self.gaps, True), "context": (self.context, 0), "familiar": (self.familiar, None)}
        spec = {"name": "ner", "labels": list(self.labels), "steps_a_word": self.steps_a_word, **self.segmenter.spec()}
        return spec | {name: value for name, (value, released) in added.items() if value != released}

    def grammar(self, words: Sequence[str], given: Sequence[int] = ()) -> EntityGrammar:
        return EntityGrammar(
            len(self.labels), len(words), _SPARE_STEPS + math.ceil(self.steps_a_word * len(words)), self.gaps
        )

    def examples(self, documents: Sequence[Document]) -> list[Example]:
        symbol_of = {label: symbol for symbol, label in enumerate(self.labels, start=1)}
        first = first_pointer(len(self.labels))
        examples = []
        for number, document in enumerate(documents):
            gold = gold_in(document)
            for part, (window, example) in enumerate(self._inputs(document, training=True)):
                entities = [Entity(tuple(first + i for i in at), symbol_of[m.label]) for m, at in gold(window).items()]
                examples.append(replace(example, id=f"{number}.{part}", target=to_symbols(entities)))
        return examples

    def example_spans(self, document: Document) -> list[Span]:
        return [(window.own[0][0], window.own[-1][1]) for window in self._windows(document, training=True)]

    def swapper(self, examples: Sequence[Example]) -> MentionSwapper:
        return MentionSwapper(examples, len(self.labels), self.grammar)

    def reward(self, example: Example, symbols: Symbols) -> float:
        gold, predicted = (to_entities(s, len(self.labels)) for s in (example.target, symbols))
        return 1.0 if gold == predicted else count(gold, predicted).f1

    def coverage(self, documents: Sequence[Document], *, training: bool) -> Coverage:
        examples, mentions, out_of_reach = 0, 0, []
        for document in documents:
            left, gold = set(document.mentions or ()), gold_in(document)
            mentions += len(left)
            for window in self._windows(document, training):
                examples += 1
                reached = (m for m, at in gold(window).items() if training or at[0] in window.answers_for)
                left -= {mention for mention in reached if mention.label in self.labels}
            out_of_reach += [f"{m.label} {m.text[:60]!r} in document {document.id}" for m in sorted(left)]
        return Coverage(examples, mentions, out_of_reach)

    def answering(self, document: Document, decoder: Decoder, words: int) -> Answering:
        mentions: list[Mention] = []
        readings: list[Reading] = []
        for passages in in_groups(self.passages(document), _words_in, words):
            beams = iter((yield [example for passage in passages for _, example in passage]))
            for passage in passages:
                found = decode(document.text, passage, [*islice(beams, len(passage))], self.labels, decoder)
                mentions += found[0]
                readings += found[1]
        return replace(document, mentions=tuple(mentions), readings=tuple(readings) if decoder.nbest else None)

    def predict(self, documents: Iterable[Document], search: Search, decoder: Decoder) -> Iterator[Document]:
        return answer_all(documents, partial(self.answering, decoder=decoder, words=_WORDS_AT_ONCE), search)

    def candidates(
        self, document: Document, search: Search, lexicon: Lexicon
    ) -> Iterator[tuple[Candidates, list[Mention]]]:
        for passage in self.passages(document):
            offered = candidates_in(passage, search([example for _, example in passage]), len(self.labels), lexicon)
            for (window, _), each in zip(passage, offered, strict=True):
                yield each, [mention_of(document.text, window, self.labels, entity) for entity in each.entities]

    def scores(self, gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, float]:
        return entity_scores(gold, predicted)

    def tallies(self, gold: Sequence[Document], predicted: Sequence[Document]) -> list[Sequence[float]]:
        pairs = zip(gold, predicted, strict=True)
        return [astuple(count(set(g.mentions or ()), set(p.mentions or ()))) for g, p in pairs]

    @staticmethod
    def f1_of(total: Sequence[float]) -> float:
        return Counts(*map(int, total)).f1

    def passages(self, document: Document) -> Iterator[Passage]:
        """As prediction cuts it."""
        return in_groups(self._inputs(document, training=False), lambda each: len(each[1].words), _WORDS_A_PASSAGE)

    def _windows(self, document: Document, training: bool) -> Iterator[Window]:
        if training:
            return windows(document, self.segmenter, document.mentions or ())
        return windows(document, self.segmenter, familiar=self.familiar)

    def _inputs(self, document: Document, training: bool) -> Iterator[tuple[Window, Example]]:
        def words(spans: Sequence[Span]) -> tuple[str, ...]:
            return tuple([document.text[start:end] for start, end in spans])

        for window, before, after in with_neighbours(self._windows(document, training), self.context):
            own, neighbours = words(window.words), Neighbours(words(before), words(after), self.context)
            yield window, Example("", own, self.grammar(own), neighbours=neighbours)


def _words_in(passage: Passage) -> int:
    return sum(len(window.words) for window, _ in passage)
