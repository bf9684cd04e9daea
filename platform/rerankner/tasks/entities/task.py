"""Flat, nested and discontinuous entities: each mention is its words' pointers, then its label."""

import math
import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, InstanceOf

from rerankner._settings import MAX_CONTEXT
from rerankner.config.traits import TRAITS
from rerankner.corpus.document import Document, Mention, Reading, Span, mention_of_words
from rerankner.corpus.reading.limits import in_groups
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.terms import Terms
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.corpus.text.words import learn_joins
from rerankner.network.grammar import Entity, Example, Neighbours, Swap, Symbols, first_pointer, to_entities, to_symbols
from rerankner.network.pairs import FactSchema, Kind
from rerankner.network.search import Output
from rerankner.scoring.entities import Counts, count, entity_scores
from rerankner.tasks.entities.facts import learn_schema, marker
from rerankner.tasks.entities.gazetteer import Gazetteer
from rerankner.tasks.entities.grammar import EntityGrammar
from rerankner.tasks.entities.lists import Lister
from rerankner.tasks.entities.swapping import Coordinator, MentionSwapper
from rerankner.tasks.entities.windows import WIDEST, Window, gold_in, windows, with_neighbours
from rerankner.tasks.task import WORDS_AT_ONCE, Answering, Coverage, Judge, Search, Sentence, Verdict, answer_all

_SPARE_STEPS, _MIN_STEPS_A_WORD = 16, 2.0
_WORDS_A_PASSAGE = 2048
_NARROWEST, _SHARE_THAT_FITS = 16, 0.995
_MATCHES_HIDDEN = 0.3  # in training, so that names which the vocabulary lacks are still found

_Passage = Sequence[tuple[Window, Example]]  # consecutive windows of one document, which are judged together


@dataclass(frozen=True)
class NerTask:
    labels: Sequence[str]
    steps_a_word: Annotated[float, Field(gt=0, le=10_000)] = _MIN_STEPS_A_WORD
    gaps: bool = True  # whether the grammar allows them
    context: Annotated[int, Field(ge=0, le=MAX_CONTEXT)] = 0  # subwords
    window: Annotated[int, Field(ge=_NARROWEST, le=WIDEST)] | None = None  # the words of a long training sentence
    segmenter: Segmenter = field(default_factory=Segmenter)
    facts: FactSchema | None = None
    terms: InstanceOf[Terms] | None = None  # which are no part of its spec
    gazetteer: InstanceOf[Gazetteer] | None = None  # nor is this

    traits: ClassVar = TRAITS["ner"]
    singletons: ClassVar = True

    @classmethod
    def learn(cls, documents: Sequence[Document], segmenter: Segmenter | None = None, context: int = 0) -> Self:
        labels = sorted({mention.label for document in documents for mention in document.mentions or ()})
        examples = (task := cls(labels, segmenter=(segmenter or Segmenter()).fitted(documents))).examples(documents)
        needed = [(len(e.target) - _SPARE_STEPS) / len(e.words) for e in examples]
        gaps = any(each.has_gaps for e in examples for each in e.grammar.entities(e.target))
        return replace(task, steps_a_word=max([_MIN_STEPS_A_WORD, *map(math.ceil, needed)]), gaps=gaps, context=context)

    def with_facts(self, documents: Sequence[Document], kinds: Collection[Kind], notes: Notes) -> Self:
        """Those of these kinds that the training documents have."""
        return replace(self, facts=learn_schema(documents, self.labels, kinds, self.example_spans, notes))

    def for_raw_text(self, examples: Sequence[Example]) -> Self:
        segmenter = replace(self.segmenter, joins=learn_joins(example.words for example in examples))
        long = int(np.quantile([len(example.words) for example in examples], _SHARE_THAT_FITS))
        return replace(self, segmenter=segmenter, window=min(max(long, _NARROWEST), WIDEST))

    def with_terms(self, terms: Terms) -> Self:
        return replace(self, terms=terms or None)

    def spec(self) -> dict[str, Any]:
        own = {"steps_a_word": self.steps_a_word, "gaps": self.gaps, "context": self.context, "window": self.window}
        facts = {"facts": asdict(self.facts)} if self.facts else {}
        return {"name": "ner", "labels": list(self.labels), **own, **facts, **self.segmenter.spec()}

    def grammar(self, words: Sequence[str], given: Sequence[int] = ()) -> EntityGrammar:
        return EntityGrammar(
            len(self.labels), len(words), _SPARE_STEPS + math.ceil(self.steps_a_word * len(words)), self.gaps
        )

    def examples(self, documents: Sequence[Document]) -> list[Example]:
        examples = []
        for number, document in enumerate(documents):
            gold, mark = gold_in(document), marker(document, self.facts) if self.facts else None
            for part, (window, example) in enumerate(self._inputs(document, training=True)):
                found = self._entities(gold(window))
                marks = tuple(sorted(map(mark, found, found.values()))) if mark else ()
                examples.append(replace(example, id=f"{number}.{part}", target=to_symbols(found.values()), marks=marks))
        return examples

    def taught(self, answer: Document, weighed: Document) -> Iterator[Example]:
        """The examples of a teacher's answer, with its confidence in each mention that it weighed."""
        inside = gold_in(weighed)
        for window, example in zip(self._windows(answer, training=True), self.examples([answer]), strict=True):
            found = self._entities(inside(window)).items()
            yield replace(example, chances=tuple((each, m.confidence) for m, each in found if m.confidence is not None))

    def example_spans(self, document: Document) -> list[Span]:
        return [(window.own[0][0], window.own[-1][1]) for window in self._windows(document, training=True)]

    def swapper(self, examples: Sequence[Example]) -> Swap:
        return partial(self._swapped, MentionSwapper(examples, len(self.labels), self.grammar))

    def coordinator(self, examples: Sequence[Example]) -> Coordinator | None:
        found = Coordinator(examples, len(self.labels), self.grammar) if self.gaps else None
        return found if found and found.ways else None

    def augmenter(self, examples: Sequence[Example]) -> Swap:
        listed, coordinated = Lister(examples, len(self.labels), self.grammar), self.coordinator(examples)

        def made_up(example: Example, share: float, rng: random.Random) -> Example:
            return listed(example, rng) or (coordinated(example, share, rng) if coordinated else example)

        return lambda example, share, rng: self._swapped(made_up, _hiding_matches(example, rng), share, rng)

    def _swapped(self, swap: Swap, example: Example, share: float, rng: random.Random) -> Example:
        """Matches and a teacher's chances are of the old words."""
        if (new := swap(example, share, rng)).words == example.words:
            return example
        matches = self.gazetteer.reader()(new.words) if self.gazetteer and example.matches else ()
        return _hiding_matches(replace(new, matches=matches, chances=()), rng)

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

    def answering(self, document: Document, policy: Judge, words: int) -> Answering:
        mentions: list[Mention] = []
        readings: list[Reading] = []
        for passages in in_groups(self._passages(document), _words_in, words):
            outputs = iter((yield [example for passage in passages for _, example in passage]))
            for passage in passages:
                sentences = self._sentences(document, passage, outputs)
                for (window, _), sentence, verdict in zip(passage, sentences, policy.judge(sentences), strict=True):
                    mentions += _mentions(sentence, verdict.kept, verdict)
                    readings += _readings(window, sentence, verdict, policy.nbest) if policy.nbest else ()
        listed = tuple(readings) if policy.nbest else None
        answer = replace(document, mentions=tuple(mentions), relations=None, readings=listed)
        return self.terms.applied(answer, policy.overlaps) if self.terms else answer

    def predict(self, documents: Iterable[Document], search: Search, policy: Judge) -> Iterator[Document]:
        return answer_all(documents, partial(self.answering, policy=policy, words=WORDS_AT_ONCE), search)

    def passages(self, document: Document, search: Search) -> Iterator[list[Sentence]]:
        for passage in self._passages(document):
            yield self._sentences(document, passage, iter(search([example for _, example in passage])))

    def inputs(self, document: Document, keep_whole: Sequence[Mention]) -> Iterator[tuple[Window, Example]]:
        """As prediction reads the document, but with no sentence or word that cuts through one of these mentions."""
        return self._with_examples(document, windows(document, self.segmenter, keep_whole, self.window))

    def scores(self, gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, float]:
        return entity_scores(gold, predicted)

    def tallies(self, gold: Sequence[Document], predicted: Sequence[Document]) -> list[Sequence[float]]:
        pairs = zip(gold, predicted, strict=True)
        return [astuple(count(set(g.mentions or ()), set(p.mentions or ()))) for g, p in pairs]

    @staticmethod
    def f1_of(total: Sequence[float]) -> float:
        return Counts(*map(int, total)).f1

    def _entities(self, words: Mapping[Mention, Sequence[int]]) -> dict[Mention, Entity]:
        first = first_pointer(len(self.labels))
        return {m: Entity(tuple(first + i for i in at), 1 + self.labels.index(m.label)) for m, at in words.items()}

    def _sentences(self, document: Document, passage: _Passage, outputs: Iterator[Output]) -> list[Sentence]:
        def mention(window: Window, entity: Entity) -> Mention:
            words = [pointer - first_pointer(len(self.labels)) for pointer in entity.pointers]
            return mention_of_words(document.text, window.words, words, self.labels[entity.label - 1])

        return [
            Sentence.of(example, window.answers_for, len(self.labels), next(outputs), partial(mention, window))
            for window, example in passage
        ]

    def _passages(self, document: Document) -> Iterator[_Passage]:
        return in_groups(self._inputs(document, training=False), lambda each: len(each[1].words), _WORDS_A_PASSAGE)

    def _windows(self, document: Document, training: bool) -> Iterator[Window]:
        if training:
            return windows(document, self.segmenter, document.mentions or ())
        return windows(document, self.segmenter, width=self.window)

    def _inputs(self, document: Document, training: bool) -> Iterator[tuple[Window, Example]]:
        return self._with_examples(document, self._windows(document, training))

    def _with_examples(self, document: Document, found: Iterable[Window]) -> Iterator[tuple[Window, Example]]:
        def words(spans: Sequence[Span]) -> tuple[str, ...]:
            return tuple([document.text[start:end] for start, end in spans])

        matches = self.gazetteer.reader() if self.gazetteer else lambda words: ()
        for window, before, after in with_neighbours(found, self.context):
            own, neighbours = words(window.words), Neighbours(words(before), words(after), self.context)
            yield window, Example("", own, self.grammar(own), neighbours=neighbours, matches=matches(own))


def _hiding_matches(example: Example, rng: random.Random) -> Example:
    return replace(example, matches=tuple(match for match in example.matches if rng.random() >= _MATCHES_HIDDEN))


def _words_in(passage: _Passage) -> int:
    return sum(len(window.words) for window, _ in passage)


def _mentions(sentence: Sentence, entities: Iterable[Entity], verdict: Verdict) -> tuple[Mention, ...]:
    return tuple(sorted(replace(sentence.mention(each), confidence=verdict.confidences[each]) for each in entities))


def _readings(window: Window, sentence: Sentence, verdict: Verdict, count: int) -> list[Reading]:
    """Hypotheses that differ only outside a window's own words are one reading."""
    merged: dict[frozenset[Entity], float] = defaultdict(float)
    for hypothesis, entities in zip(sentence.output.beam, sentence.readings, strict=True):
        merged[frozenset(filter(sentence.owns, entities))] += math.exp(hypothesis.log_prob)
    return [
        Reading(
            sentence=(window.own[0][0], window.own[-1][1]),
            probability=min(1.0, merged[entities]),
            mentions=_mentions(sentence, entities, verdict),
        )
        for entities in sorted(merged, key=lambda each: -merged[each])[:count]
    ]
