"""Relations between mentions, and between concepts. Each candidate is a question whose one answer is yes."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import combinations, product
from statistics import fmean
from typing import ClassVar, NamedTuple

import numpy as np

from rerankner.config.traits import Output
from rerankner.corpus.concept_ids import ConceptIds, code_of
from rerankner.corpus.document import Document, Mention, Relation
from rerankner.corpus.facts import Triple, triples
from rerankner.corpus.text.names import words_of
from rerankner.facts.concepts.retrieval import Retriever
from rerankner.facts.evidence import Evidence, Pair
from rerankner.facts.questions import NO_ANSWER, Decision, Question, Rule, chance, log_chance

_UNSEEN = 0.6  # uses of a concept, in a relation and out of one, that are added to those in training


class Features(NamedTuple):
    """The defaults are the weights that a combiner starts from."""

    bias: float = 0
    head: float = 0.8  # the fact head's logit
    other_label: float = 0  # the best chance of another relation between the two, in either direction
    other_head: float = 0  # and of this one to the same tail
    other_tail: float = 0
    head_confidence: float = 1  # as logarithms
    tail_confidence: float = 1
    least_confidence: float = 0


class ConceptFeatures(NamedTuple):
    bias: float = 0
    pooled: float = 0.6  # the log of the summed odds of their mentions' pairs
    mean: float = 0  # of those pairs' logits
    best: float = 0
    behind: float = 0  # the document's likeliest such relation
    together: float = 0  # whether they share a sentence
    times_together: float = 0
    head_mentions: float = 0
    tail_mentions: float = 0
    head_share: float = 0  # of the mentions of the most frequent head
    tail_share: float = 0
    head_opens: float = 0  # it is in the first sentence, which is often a title
    tail_opens: float = 0
    both_open: float = 0
    head_closes: float = 0
    tail_closes: float = 0
    other_head: float = 0
    other_tail: float = 0
    heads: float = 0  # how many there are to choose from
    tails: float = 0
    head_habit: float = 0.2  # the log-odds that the concept is such an end, in the training documents that have it
    tail_habit: float = 0.3
    head_is_narrower: float = 0  # than a rival, as "acute renal failure" is than "renal failure"
    tail_is_narrower: float = 0
    head_is_broader: float = 0
    tail_is_broader: float = 0
    head_confidence: float = 1  # of its surest mention, and that mention's link
    tail_confidence: float = 1


class _Rivals:
    """The two best chances in each group, so that a member can be told the best of the others."""

    def __init__(self, members: Iterable[tuple[Hashable, float]]) -> None:
        self._best: dict[Hashable, list[float]] = defaultdict(lambda: [-math.inf] * 2)
        for group, logit in members:
            self._best[group] = sorted([*self._best[group], logit])[1:]

    def of(self, group: Hashable, logit: float) -> float:
        second, best = self._best[group]
        return chance(second if logit == best else best)


class _Relations:
    name: ClassVar[str]
    output: ClassVar[Output] = "relations"
    prior: ClassVar[Rule]
    between: ClassVar[type]

    def answered(self, document: Document, decisions: Sequence[Decision]) -> Document:
        found = [replace(each.answer, confidence=each.confidence) for each in decisions if each.is_sure]
        return replace(document, relations=(*(document.relations or ()), *found))

    def right_answers(self, gold: Document, questions: Sequence[Question]) -> list[int | None]:
        if gold.relations is None:
            return [None] * len(questions)
        ids = ConceptIds()

        def spelt_alike(each: Triple) -> Triple:
            head, tail = (ids.intern(end) if isinstance(end, str) else end for end in (each.head, each.tail))
            return Triple(each.label, head, tail)

        true = {*map(spelt_alike, triples(gold))}
        return [0 if spelt_alike(question.about) in true else NO_ANSWER for question in questions]

    def wanted(self, gold: Document) -> int:
        return sum(isinstance(each.head, self.between) for each in triples(gold))


class RelationFinder(_Relations):
    name, between = "relations", Mention
    prior = Rule(Features()._asdict(), 0.4)

    def questions(self, document: Document, evidence: Evidence) -> list[Question]:
        def groups(pair: Pair) -> list[Hashable]:
            label = pair.channel.name
            return [frozenset(pair[:2]), (None, label, pair.tail), (pair.head, label, None)]

        pairs, mentions = sorted(evidence.pairs.get("relation", ()), key=lambda pair: pair[:2]), document.mentions or ()
        rivals, questions = _Rivals((group, pair.logit) for pair in pairs for group in groups(pair)), []
        for pair in pairs:
            head, tail, label = mentions[pair.head], mentions[pair.tail], pair.channel.name
            sureness = log_chance(head.confidence), log_chance(tail.confidence)
            features = (
                1,
                pair.logit,
                *(rivals.of(each, pair.logit) for each in groups(pair)),
                *sureness,
                min(sureness),
            )
            relation = Relation(label=label, head=pair.head, tail=pair.tail)
            questions.append(Question(Triple(label, head, tail), [relation], [features]))
        return questions


class _Concept(NamedTuple):
    """In one document."""

    mentions: int
    sentences: set[int]
    confidence: float
    is_narrower: bool
    is_broader: bool


class ConceptRelationFinder(_Relations):
    name, between = "concept relations", str
    prior = Rule(ConceptFeatures()._asdict(), 0.3)

    def __init__(self, retriever: Retriever | None = None) -> None:
        self._uses = retriever.uses if retriever else Counter[str]()
        self._as_head, self._as_tail = (retriever.as_head, retriever.as_tail) if retriever else (self._uses, self._uses)

    def questions(self, document: Document, evidence: Evidence) -> list[Question]:
        mentions, logits = document.mentions or (), defaultdict[tuple[str, str, str], list[float]](list)
        for pair in evidence.pairs.get("concept relation", ()):
            for one, other in product(mentions[pair.head].concepts or (), mentions[pair.tail].concepts or ()):
                if one != other:
                    logits[pair.channel.name, one, other].append(pair.logit)
        pooled = {key: float(np.logaddexp.reduce(each)) for key, each in sorted(logits.items())}
        concepts, last = _concepts(mentions, evidence), evidence.last_sentence
        rivals = _Rivals(
            (group, logit) for (label, h, t), logit in pooled.items() for group in ((None, label, t), (h, label, None))
        )
        heads, tails = (Counter((key[0], key[end]) for key in pooled) for end in (2, 1))
        most = [max((concepts[key[end]].mentions for key in pooled), default=1) for end in (1, 2)]
        questions, likeliest = [], max(pooled.values(), default=0)
        for (label, one, other), logit in pooled.items():
            head, tail = concepts[one], concepts[other]
            together = len(head.sentences & tail.sentences)
            features = ConceptFeatures(
                bias=1,
                pooled=logit,
                mean=fmean(logits[label, one, other]),
                best=max(logits[label, one, other]),
                behind=likeliest - logit,
                together=together > 0,
                times_together=math.log1p(together),
                head_mentions=math.log(head.mentions),
                tail_mentions=math.log(tail.mentions),
                head_share=head.mentions / most[0],
                tail_share=tail.mentions / most[1],
                head_opens=0 in head.sentences,
                tail_opens=0 in tail.sentences,
                both_open=0 in head.sentences and 0 in tail.sentences,
                head_closes=last in head.sentences,
                tail_closes=last in tail.sentences,
                other_head=rivals.of((None, label, other), logit),
                other_tail=rivals.of((one, label, None), logit),
                heads=math.log(heads[label, other]),
                tails=math.log(tails[label, one]),
                head_habit=self._habit(one, self._as_head),
                tail_habit=self._habit(other, self._as_tail),
                head_is_narrower=head.is_narrower,
                tail_is_narrower=tail.is_narrower,
                head_is_broader=head.is_broader,
                tail_is_broader=tail.is_broader,
                head_confidence=head.confidence,
                tail_confidence=tail.confidence,
            )
            relation = Relation(label=label, head_concept=one, tail_concept=other)
            questions.append(Question(Triple(label, one, other), [relation], [features]))
        return questions

    def _habit(self, id: str, related: Counter[str]) -> float:
        code = code_of(id)
        return math.log((related[code] + _UNSEEN) / (self._uses[code] - related[code] + _UNSEEN))


def _concepts(mentions: Sequence[Mention], evidence: Evidence) -> dict[str, _Concept]:
    numbers: dict[str, list[int]] = defaultdict(list)
    for number in evidence.sentence_of:
        for id in mentions[number].concepts or ():
            numbers[id].append(number)
    named = {(mentions[n].label, words_of(mentions[n].text)): id for id, own in numbers.items() for n in own}
    nested = {
        (id, inner)
        for (label, words), id in named.items()
        for start, end in combinations(range(len(words) + 1), 2)
        if (inner := named.get((label, words[start:end]), id)) != id
    }
    narrower, broader = ({pair[side] for pair in nested} for side in (0, 1))
    return {
        id: _Concept(
            mentions=len(own),
            sentences={evidence.sentence_of[number] for number in own},
            confidence=max(
                log_chance(mentions[n].confidence) + log_chance(mentions[n].concept_confidence) for n in own
            ),
            is_narrower=id in narrower,
            is_broader=id in broader,
        )
        for id, own in numbers.items()
    }
