"""Concepts: for each mention, the retrieved concept that fits it best in its document, or none."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import ClassVar, Literal, NamedTuple, get_args

from rerankner.config.traits import Output
from rerankner.corpus.concept_ids import code_of
from rerankner.corpus.document import Document, Mention
from rerankner.corpus.text.names import Words, words_of
from rerankner.facts.concepts.phrases import abbreviations, aliases, coordinations, expanded
from rerankner.facts.concepts.retrieval import Answer, Match, Retriever
from rerankner.facts.evidence import Evidence
from rerankner.facts.questions import NO_ANSWER, Decision, Question, Rule

_OF_AN_ALIAS = 3  # candidates
_SHORT = 4  # letters, of a phrase that may be an abbreviation


class Features(NamedTuple):
    """The defaults are the weights that a combiner starts from, and keeps where there are no annotated ids."""

    bias: float = -11
    spelling: float = 1  # these eight are the `Likeness`
    meaning: float = 8.5
    phrase_covered: float = 1.3
    name_covered: float = 2
    least_covered: float = 0
    other_numbers: float = -1.5
    more_words: float = -1
    fewer_words: float = 0
    in_vocabulary: float = 0.8  # and these five the rest of the `Match`
    in_training: float = 0.4
    is_name: float = 0.5
    is_in_order: float = 0.3
    learned_share: float = 1
    is_preferred: float = 0.4
    names: float = 0.1  # a concept with many is a common one
    uses: float = 0.3  # in training
    used: float = 0.8
    short: float = -1.7
    short_name: float = 2
    in_document: float = 1  # another phrase there has its very name
    shares_words: float = -0.5  # with that phrase
    several: float = 0
    of_both: float = 2.5  # it is the concept of an abbreviation and of its long form
    of_short_form: float = -1  # and these are the `Way`s
    coordinated: float = 1
    in_brackets: float = -0.6
    by_letters: float = -1.8


Way = Literal["of_short_form", "coordinated", "in_brackets", "by_letters"]


class _Candidate(NamedTuple):
    match: Match
    way: Way | None = None  # in which it was found, if not by the mention's own words
    of_both: bool = False


_Phrase = tuple[str, str]  # a mention's text and label
_Candidates = dict[Answer, _Candidate]


class Linker:
    name: ClassVar = "concepts"
    output: ClassVar[Output] = "concepts"
    prior: ClassVar = Rule(Features()._asdict(), 0.1)

    def __init__(self, retriever: Retriever) -> None:
        self.retriever, self.labels = retriever, retriever.labels.keys()

    @cached_property
    def seen(self) -> set[str]:
        """The phrases that had a concept in training."""
        return {each.text for each in self.retriever.learned}

    def questions(self, document: Document, evidence: Evidence) -> list[Question]:
        """A mention that has concepts already, as a term's may, keeps them."""
        mentions = [each for each in document.mentions or () if self._is_open(each)]
        long_forms = abbreviations(document) if mentions else {}
        texts = {(each.text, each.label): expanded(each.text, long_forms) for each in mentions}
        words = {phrase: words_of(text) for phrase, text in texts.items()}
        candidates = {phrase: self._candidates(phrase, text) for phrase, text in texts.items()}
        for (text, label), other, in_brackets in aliases(mentions, document.text):
            theirs = islice(self.retriever.matches(words[other, label], label).items(), _OF_AN_ALIAS)
            _offer(candidates[text, label], theirs, "in_brackets" if in_brackets else "by_letters")

        named: dict[Answer, set[Words]] = defaultdict(set)
        for phrase, own in candidates.items():
            for answer in (answer for answer, each in own.items() if each.match.is_exact and not each.way):
                named[answer].add(words[phrase])
        features = {
            phrase: [self._features(words[phrase], answer, each, named[answer]) for answer, each in own.items()]
            for phrase, own in candidates.items()
        }
        asked = ((mention, (mention.text, mention.label)) for mention in mentions)
        return [Question(mention, [*candidates[own]], features[own]) for mention, own in asked if candidates[own]]

    def answered(self, document: Document, decisions: Sequence[Decision]) -> Document:
        chosen = {each.about: each for each in decisions if each.is_sure}

        def linked(mention: Mention) -> Mention:
            if (decision := chosen.get(mention)) is None:
                return replace(mention, concepts=()) if self._is_open(mention) else mention
            ids, names, _ = zip(*decision.answer, strict=True)
            return replace(mention, concepts=ids, concept_names=names, concept_confidence=decision.confidence)

        return replace(document, mentions=tuple(map(linked, document.mentions or ())))

    def right_answers(self, gold: Document, questions: Sequence[Question]) -> list[int | None]:
        stated = {m: {*map(code_of, m.concepts)} for m in gold.mentions or () if m.concepts is not None}

        def place(question: Question) -> int:
            codes = [{code_of(concept.id) for concept in answer} for answer in question.answers]
            return codes.index(stated[question.about]) if stated[question.about] in codes else NO_ANSWER

        return [place(question) if question.about in stated else None for question in questions]

    def wanted(self, gold: Document) -> None:
        return None

    def _is_open(self, mention: Mention) -> bool:
        return mention.concepts is None and mention.label in self.labels

    def _candidates(self, phrase: _Phrase, long: str) -> _Candidates:
        text, label = phrase
        matches = self.retriever.matches(words_of(long), label)
        found = {answer: _Candidate(match) for answer, match in matches.items()}
        if not any(match.is_exact for match in matches.values()):
            _offer(found, self._coordinated(long, label), "coordinated")
        for answer, match in self.retriever.exact_matches(words_of(text), label).items() if long != text else ():
            known = found.get(answer)
            found[answer] = known._replace(of_both=True) if known else _Candidate(match, "of_short_form")
        return found

    def _coordinated(self, text: str, label: str) -> Iterator[tuple[Answer, Match]]:
        """For each reading, its members' best concepts, and the worst of their matches."""
        for members in coordinations(text):
            if all(matches := [self.retriever.matches(member, label) for member in members]):
                best = [max(each.items(), key=lambda it: it[1].learned_share + it[1].likeness.mean) for each in matches]
                worst = min((match.likeness for _, match in best), key=lambda likeness: likeness.mean)
                yield tuple(sorted({concept for answer, _ in best for concept in answer})), Match(worst)

    def _features(self, phrase: Words, answer: Answer, candidate: _Candidate, others: set[Words]) -> Features:
        match, others = candidate.match, others - {phrase}
        uses, is_short = min(self.retriever.uses[code_of(each.id)] for each in answer), len("".join(phrase)) <= _SHORT
        return Features(
            1,
            *match.likeness,
            in_vocabulary=match.in_vocabulary,
            in_training=match.in_training,
            is_name=match.is_name,
            is_in_order=match.is_in_order,
            learned_share=match.learned_share,
            is_preferred=match.is_name and words_of(answer[0].name) == phrase,
            names=math.log1p(min(each.names for each in answer)),
            uses=math.log1p(uses),
            used=uses > 0,
            short=is_short,
            short_name=is_short and match.is_name,
            in_document=bool(others),
            shares_words=any(not {*phrase}.isdisjoint(other) for other in others),
            several=len(answer) > 1,
            of_both=candidate.of_both,
            **{way: candidate.way == way for way in get_args(Way)},
        )


def _offer(candidates: _Candidates, matches: Iterable[tuple[Answer, Match]], way: Way) -> None:
    for answer, match in matches:
        if answer not in candidates or match.likeness.mean > candidates[answer].match.likeness.mean:
            candidates[answer] = _Candidate(match, way)
