"""Attributes: for each of a mention's, one of the values that it took in training, or none."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

from rerankner.config.traits import Output
from rerankner.corpus.document import Document, Mention, Value
from rerankner.facts.evidence import Evidence, Pair
from rerankner.facts.questions import NO_ANSWER, Decision, Question, Rule


class Features(NamedTuple):
    """The defaults are the weights that a combiner starts from."""

    bias: float = 0
    head: float = 0.8  # the fact head's logit
    required: float = 4


class _About(NamedTuple):
    mention: Mention
    name: str
    is_flag: bool
    required: bool


class AttributeFinder:
    name: ClassVar = "attributes"
    output: ClassVar[Output] = "attributes"
    prior: ClassVar = Rule(Features()._asdict(), 0.5)

    def questions(self, document: Document, evidence: Evidence) -> list[Question]:
        rivals: dict[tuple[int, str], list[Pair]] = defaultdict(list)
        for pair in evidence.pairs.get("attribute", ()):
            rivals[pair.head, pair.channel.name].append(pair)
        questions = []
        for (number, name), pairs in rivals.items():
            values, required = [pair.channel.value for pair in pairs], pairs[0].channel.required
            about = _About((document.mentions or ())[number], name, True in values, required)
            questions.append(Question(about, values, [Features(1, pair.logit, required) for pair in pairs]))
        return questions

    def answered(self, document: Document, decisions: Sequence[Decision]) -> Document:
        """A flag that is not found is false. Any other attribute is then left out."""
        values, confidences = defaultdict[Mention, dict[str, Value]](dict), defaultdict[Mention, dict[str, float]](dict)
        for (mention, name, is_flag, required), value, confidence, is_sure in decisions:
            if is_sure or required:
                values[mention][name], confidences[mention][name] = value, confidence
            elif is_flag:
                values[mention][name], confidences[mention][name] = False, round(1 - confidence, 6)
        mentions = (
            replace(m, attributes={**(m.attributes or {}), **values[m]}, attribute_confidences=confidences[m])
            if m in values
            else m
            for m in document.mentions or ()
        )
        return replace(document, mentions=tuple(mentions))

    def right_answers(self, gold: Document, questions: Sequence[Question]) -> list[int | None]:
        stated = {mention: mention.attributes or {} for mention in gold.mentions or ()}

        def place(question: Question) -> int:
            value = stated[question.about.mention].get(question.about.name)
            return question.answers.index(value) if value in question.answers else NO_ANSWER

        return [place(question) if question.about.mention in stated else None for question in questions]

    def wanted(self, gold: Document) -> None:
        return None
