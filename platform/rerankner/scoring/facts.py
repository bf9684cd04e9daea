"""Scores for concepts, attributes and relations. Whatever is said of a wrong mention is wrong."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence, Set
from typing import Any

from rerankner.corpus.concept_ids import ConceptIds
from rerankner.corpus.document import Document, Mention
from rerankner.corpus.facts import attributes_in, concepts_in, triples
from rerankner.scoring.entities import Counts, count

_Pairs = Sequence[tuple[Document, Document]]
# A document's facts, each with the name that it is scored under. Both sides share the ids, and so their spellings.
_Facts = Callable[[Document, ConceptIds], Set[tuple[str, Hashable]]]


def fact_report(
    gold: Sequence[Document], predicted: Sequence[Document], train: Sequence[Document] | None = None
) -> dict[str, Any]:
    """A key for each kind that both sides have. `train` tells which mentions are unseen."""
    pairs, report = [*zip(gold, predicted, strict=True)], dict[str, Any]()
    if _has_concepts(gold) and _has_concepts(predicted):
        report["concepts"] = _accuracies(pairs, train) | _total(_by_name(pairs, _concepts)).report()
    if _has_attributes(gold) and _has_attributes(predicted):
        report["attributes"] = {name: counts.report() for name, counts in _by_name(pairs, _attributes).items()}
    if _has_relations(gold) and _has_relations(predicted):
        by_label = _by_name(pairs, _relations)
        labels = {label: counts.report() for label, counts in by_label.items()}
        report["relations"] = {**_total(by_label).report(), "labels": labels}
    return report


def _has_concepts(documents: Sequence[Document]) -> bool:
    return any(mention.concepts is not None for document in documents for mention in document.mentions or ())


def _has_attributes(documents: Sequence[Document]) -> bool:
    return any(mention.attributes for document in documents for mention in document.mentions or ())


def _has_relations(documents: Sequence[Document]) -> bool:
    """Or says of every document that it has none. A few empty lists may only have passed through `predict`."""
    return any(document.relations for document in documents) or all(d.relations is not None for d in documents)


def _concepts(document: Document, ids: ConceptIds) -> set[tuple[str, Hashable]]:
    return {("", ids.intern(id)) for _, id in concepts_in(document)}


def _attributes(document: Document, ids: ConceptIds) -> set[tuple[str, Hashable]]:
    return {(name, (mention, value)) for mention, name, value in attributes_in(document)}


def _relations(document: Document, ids: ConceptIds) -> set[tuple[str, Hashable]]:
    return {
        (each.label, tuple(ids.intern(end) if isinstance(end, str) else end for end in (each.head, each.tail)))
        for each in triples(document)
    }


def _by_name(pairs: _Pairs, facts: _Facts) -> dict[str, Counts]:
    counts: dict[str, Counts] = defaultdict(Counts)
    for gold, predicted in pairs:
        ids = ConceptIds()
        wanted, given = facts(gold, ids), facts(predicted, ids)
        for fact in wanted | given:
            counts[fact[0]] += count(wanted & {fact}, given & {fact})
    return dict(sorted(counts.items()))


def _total(by_name: dict[str, Counts]) -> Counts:
    return sum(by_name.values(), Counts())


def _accuracies(pairs: _Pairs, train: Sequence[Document] | None) -> dict[str, Any]:
    """Over the rightly found mentions whose gold has a concept. One is right if it has all of those and no other."""
    seen = {_phrase(mention) for document in train or () for mention, _ in concepts_in(document)}
    by_label: dict[str, list[tuple[bool, bool]]] = defaultdict(list)
    for gold, predicted in pairs:
        answers = {mention: mention.concepts or () for mention in predicted.mentions or ()}
        for mention in gold.mentions or ():
            if mention.concepts and mention in answers:
                ids = ConceptIds()
                is_right = {*map(ids.intern, mention.concepts)} == {*map(ids.intern, answers[mention])}
                by_label[mention.label].append((is_right, train is not None and _phrase(mention) not in seen))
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


def _phrase(mention: Mention) -> str:
    return " ".join(mention.text.casefold().split())
