"""Scores for concepts, attributes and relations. Whatever is said of a wrong mention is wrong."""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple
from typing import Any, get_args

from rerankner.config.traits import Output
from rerankner.corpus.concept_ids import ConceptIds
from rerankner.corpus.document import Document, Mention
from rerankner.corpus.facts import attributes_in, concepts_in, phrase_of, triples
from rerankner.scoring.confidence import Judged, calibration_error, is_confidence
from rerankner.scoring.entities import Counts, count

OVERALL = "overall_f1"

_Pairs = Sequence[tuple[Document, Document]]
# A document's facts, each with the name that it is scored under, and their confidences.
_Facts = dict[tuple[str, Hashable], float | None]


def overall(scores: Mapping[str, float], prefix: str = "") -> float:
    """What models are chosen by. For a model of mentions alone, it is their F1."""
    return scores[prefix + (OVERALL if prefix + OVERALL in scores else "f1")]


def fact_report(
    gold: Sequence[Document],
    predicted: Sequence[Document],
    seen: Container[str] | None = None,
    outputs: Collection[Output] | None = None,
) -> dict[str, Any]:
    """A key for each of the outputs that the gold has. They are the predictions' own, unless they are given.

    `seen` has the phrases that had a concept in training.
    """
    pairs, report = [*zip(gold, predicted, strict=True)], dict[str, Any]()
    scored = _in_both(gold, predicted, outputs)
    if "concepts" in scored:
        counts = _total(_by_name(pairs, _concepts))
        report["concepts"] = _accuracies(pairs, seen) | counts.report() | _ece(_judged_concepts(pairs))
    if "attributes" in scored:
        report["attributes"] = {
            name: counts.report() | _ece(_judged_attributes(pairs, name))
            for name, counts in _by_name(pairs, _attributes).items()
        }
    if "relations" in scored:
        by_label = _by_name(pairs, _relations)
        labels = {label: counts.report() for label, counts in by_label.items()}
        report["relations"] = {**_total(by_label).report(), **_ece(_judged_relations(pairs)), "labels": labels}
    return report


def fact_scores(
    gold: Sequence[Document], predicted: Sequence[Document], outputs: Collection[Output]
) -> dict[str, float]:
    """The main figures of the report under flat names, with all attributes as one."""
    report = fact_report(gold, predicted, outputs=outputs)
    if "attributes" in report:
        pairs = [*zip(gold, predicted, strict=True)]
        report["attributes"] = _total(_by_name(pairs, _attributes)).scores() | _ece(_judged_attributes(pairs))
    return {
        f"{output}_{name}": own[name]
        for output, own in report.items()
        for name in ("accuracy", "precision", "recall", "f1", "ece")
        if own.get(name) is not None
    }


def with_report(scores: Mapping[str, float], report: Mapping[str, Any]) -> dict[str, Any]:
    """In place of the flat names."""
    return {name: score for name, score in scores.items() if name.partition("_")[0] not in report} | dict(report)


def tallies_with_facts(
    tallies: Sequence[Sequence[float]],
    gold: Sequence[Document],
    predicted: Sequence[Document],
    outputs: Collection[Output],
) -> list[Sequence[float]]:
    """Adds each document's right, wrong and missed facts to its tally. So a fact weighs as much as a mention."""
    kinds = [_FACTS[output] for output in _in_both(gold, predicted, outputs)]
    counts = (
        [astuple(_total(_by_name([pair], facts))) for facts in kinds] for pair in zip(gold, predicted, strict=True)
    )
    return [[*map(sum, zip(tally, *own, strict=True))] for tally, own in zip(tallies, counts, strict=True)]


def outputs_in(documents: Sequence[Document]) -> list[Output]:
    """A few empty lists of relations may only have passed through `predict`, but not one in every document."""
    mentions = [mention for document in documents for mention in document.mentions or ()]
    has = (
        any(mention.concepts is not None for mention in mentions),
        any(mention.attributes for mention in mentions),
        any(each.relations for each in documents) or all(each.relations is not None for each in documents),
    )
    return [output for output, is_there in zip(get_args(Output), has, strict=True) if is_there]


def _in_both(
    gold: Sequence[Document], predicted: Sequence[Document], outputs: Collection[Output] | None
) -> list[Output]:
    given = outputs_in(predicted) if outputs is None else outputs
    return [output for output in outputs_in(gold) if output in given]


def _concepts(document: Document, ids: ConceptIds) -> _Facts:
    return {("", ids.intern(id)): None for _, id in concepts_in(document)}


def _attributes(document: Document, ids: ConceptIds) -> _Facts:
    return {(name, (mention, value)): None for mention, name, value in attributes_in(document)}


def _relations(document: Document, ids: ConceptIds) -> _Facts:
    return {
        (each.label, tuple(ids.intern(e) if isinstance(e, str) else e for e in (each.head, each.tail))): each.confidence
        for each in triples(document)
    }


_FACTS: dict[Output, Callable[[Document, ConceptIds], _Facts]] = {
    "concepts": _concepts,
    "attributes": _attributes,
    "relations": _relations,
}


def _both(pairs: _Pairs, facts: Callable[[Document, ConceptIds], _Facts]) -> Iterator[tuple[_Facts, _Facts]]:
    """The two sides share the ids, and so their spellings."""
    for gold, predicted in pairs:
        ids = ConceptIds()
        yield facts(gold, ids), facts(predicted, ids)


def _by_name(pairs: _Pairs, facts: Callable[[Document, ConceptIds], _Facts]) -> dict[str, Counts]:
    counts: dict[str, Counts] = defaultdict(Counts)
    for wanted, given in _both(pairs, facts):
        for fact in wanted | given:
            counts[fact[0]] += count(wanted.keys() & {fact}, given.keys() & {fact})
    return dict(sorted(counts.items()))


def _total(by_name: dict[str, Counts]) -> Counts:
    return sum(by_name.values(), Counts())


def found_rightly(pairs: _Pairs) -> Iterator[tuple[Mention, Mention]]:
    """Each such gold mention, and the prediction of it."""
    for gold, predicted in pairs:
        answers = {mention: mention for mention in predicted.mentions or ()}
        yield from ((mention, answers[mention]) for mention in gold.mentions or () if mention in answers)


def has_same_concepts(gold: Mention, predicted: Mention) -> bool:
    ids = ConceptIds()
    return {*map(ids.intern, gold.concepts or ())} == {*map(ids.intern, predicted.concepts or ())}


def _accuracies(pairs: _Pairs, seen: Container[str] | None) -> dict[str, Any]:
    """Over the rightly found mentions whose gold has a concept. One is right if it has all of those and no other."""
    by_label: dict[str, list[tuple[bool, bool]]] = defaultdict(list)
    for gold, answer in found_rightly(pairs):
        if gold.concepts:
            is_unseen = seen is not None and phrase_of(gold.text) not in seen
            by_label[gold.label].append((has_same_concepts(gold, answer), is_unseen))
    labels = {label: _shares(by_label[label]) for label in sorted(by_label)}
    return {**_shares([each for judged in by_label.values() for each in judged]), "labels": labels}


def _shares(judged: Sequence[tuple[bool, bool]]) -> dict[str, float | None]:
    """Of mentions that are each right or not, and unseen or not."""
    return {
        "accuracy": _mean(is_right for is_right, _ in judged),
        "unseen_accuracy": _mean(is_right for is_right, is_unseen in judged if is_unseen),
    }


def _mean(values: Iterable[bool]) -> float | None:
    return sum(listed) / len(listed) if (listed := [*values]) else None


def _judged_concepts(pairs: _Pairs) -> Iterator[tuple[Any, bool]]:
    for gold, answer in found_rightly(pairs):
        if gold.concepts is not None and answer.concepts:
            yield answer.concept_confidence, has_same_concepts(gold, answer)


def _judged_attributes(pairs: _Pairs, only: str | None = None) -> Iterator[tuple[Any, bool]]:
    for gold, answer in found_rightly(pairs):
        for name, value in (answer.attributes or {}).items():
            if only in (None, name):
                yield (answer.attribute_confidences or {}).get(name), (gold.attributes or {}).get(name, False) == value


def _judged_relations(pairs: _Pairs) -> Iterator[tuple[Any, bool]]:
    for wanted, given in _both(pairs, _relations):
        yield from ((confidence, fact in wanted) for fact, confidence in given.items())


def _ece(answers: Iterable[tuple[Any, bool]]) -> dict[str, float]:
    """Of those that have a confidence, if any have."""
    judged = [Judged(confidence, is_right) for confidence, is_right in answers if is_confidence(confidence)]
    return {"ece": calibration_error(judged)} if judged else {}
