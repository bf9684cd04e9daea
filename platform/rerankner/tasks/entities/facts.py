"""Which attributes and relations the training documents can teach, and the marks that their examples carry."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from rerankner._errors import InputError, quote
from rerankner.corpus.concept_ids import ConceptIds
from rerankner.corpus.document import Document, Mention, Span, Value
from rerankner.corpus.facts import End, concepts_in, triples
from rerankner.corpus.reading.source import LISTED, Notes
from rerankner.network.grammar import Entity, Mark
from rerankner.network.pairs import Channel, FactSchema, Kind

MAX_VALUES, MAX_CHANNELS = 32, 1000

_FEWEST_OF_A_VALUE = 3  # a rarer one cannot be learnt, and may be free text that a model must not hold
_RARE, _MOST_WEIGHT = 6, 8  # a value on fewer than one mention in so many weighs more, or it would not be learnt
_COVERED = 0.99  # of the relations, by the distances that are looked at
_MOST_SENTENCES_APART, _MENTIONS_APART = 8, (32, 64)
_NO_TWO_MENTIONS = "Relations in train that are not between two mentions or two mentioned concepts, left out"


def learn_schema(
    documents: Sequence[Document],
    labels: Sequence[str],
    kinds: Collection[Kind],
    sentences: Callable[[Document], Sequence[Span]],
    notes: Notes,
) -> FactSchema | None:
    numbers = {label: number for number, label in enumerate(labels)}
    channels = [*_attributes(documents, numbers, notes)] if "attribute" in kinds else []
    ends: dict[tuple[Kind, str], set[tuple[int, int]]] = defaultdict(set)
    distances: list[tuple[int, int]] = []
    for document in documents:
        places: dict[Mention, tuple[int, int]] = {}
        for kind, label, heads, tails in _relations(document):
            if kind not in kinds:
                continue
            if not (pairs := [pair for pair in product(heads, tails) if pair[0] != pair[1]]):
                notes.add(_NO_TWO_MENTIONS, f"{quote(label)} in document {document.id}")
                continue
            places = places or _places(document, sentences(document))
            ends[kind, label] |= {(numbers[head.label], numbers[tail.label]) for head, tail in pairs}
            distances.append(min(_apart(places[head], places[tail]) for head, tail in pairs))
    channels += [Channel(kind, label, tuple(sorted(pairs))) for (kind, label), pairs in sorted(ends.items())]
    if len(channels) > MAX_CHANNELS:
        raise InputError(
            f"The training data has {len(channels):,} labels of relations and values of attributes, and the limit is "
            f"{MAX_CHANNELS:,}. Leave one kind out with model.outputs."
        )
    if not distances:
        return FactSchema(tuple(channels)) if channels else None
    usual = np.quantile(distances, _COVERED, axis=0, method="higher")
    sentences_apart, mentions_apart = (
        min(int(usual[0]), _MOST_SENTENCES_APART),
        int(np.clip(3 * usual[1], *_MENTIONS_APART)),
    )
    notes.add(
        "Relations in train between mentions that are further apart than the model will look, left out of training",
        f"over {sentences_apart} sentences or {mentions_apart} mentions",
        sum(each[0] > sentences_apart or each[1] > mentions_apart for each in distances),
    )
    return FactSchema(tuple(channels), sentences_apart, mentions_apart)


def marker(document: Document, schema: FactSchema) -> Callable[[Mention, Entity], Mark]:
    channels: dict[object, int] = {
        (each.kind, each.name, each.value): number for number, each in enumerate(schema.channels)
    }
    numbers, ids = {mention: number for number, mention in enumerate(document.mentions or ())}, ConceptIds()
    concepts: dict[str, int] = {}

    def number_of(end: End) -> int:
        return numbers[end] if isinstance(end, Mention) else concepts.setdefault(ids.intern(str(end)), len(concepts))

    tails: dict[tuple[Kind, int], list[tuple[int, int]]] = defaultdict(list)
    for each in triples(document):
        kind: Kind = "relation" if isinstance(each.head, Mention) else "concept relation"
        if (channel := channels.get((kind, each.label, True))) is not None:
            tails[kind, number_of(each.head)].append((channel, number_of(each.tail)))

    def mark(mention: Mention, entity: Entity) -> Mark:
        number, values = numbers[mention], (mention.attributes or {}).items()
        own = tuple(map(number_of, mention.concepts or ())) if schema.has("concept relation") else ()
        facts = [(channels[key], number) for name, value in values if (key := ("attribute", name, value)) in channels]
        facts += tails["relation", number] + [fact for each in own for fact in tails["concept relation", each]]
        return Mark(entity, number, own, tuple(sorted(set(facts))), document.relations is not None)

    return mark


def _attributes(documents: Sequence[Document], labels: Mapping[str, int], notes: Notes) -> Iterator[Channel]:
    mentions = [mention for document in documents for mention in document.mentions or ()]
    values, holders = defaultdict[str, Counter[Value]](Counter), defaultdict[str, Counter[str]](Counter)
    for mention in mentions:
        for name, value in (mention.attributes or {}).items():
            values[name][value] += 1
            holders[name][mention.label] += 1
    everyone = Counter(mention.label for mention in mentions)
    for name, counts in sorted(values.items()):
        kept = [value for value, count in counts.items() if value is True or (value and count >= _FEWEST_OF_A_VALUE)]
        if len(kept) > MAX_VALUES:
            notes.add(f"Attributes with over {MAX_VALUES} values, not learnt", quote(name), listed=LISTED)
            continue
        kind = f"Values of attributes that come fewer than {_FEWEST_OF_A_VALUE} times in train, not learnt"
        notes.add(kind, f"of {quote(name)}", len(counts.keys() - {False, *kept}))
        ends = tuple(sorted((labels[label], labels[label]) for label in holders[name]))
        required = True not in kept and sum(counts[value] for value in kept) == sum(everyone[k] for k in holders[name])
        for value in sorted(kept, key=str):
            weight = min(max(len(mentions) // (_RARE * counts[value]), 1), _MOST_WEIGHT)
            yield Channel("attribute", name, ends, value, required, weight)


def _relations(document: Document) -> Iterator[tuple[Kind, str, Sequence[Mention], Sequence[Mention]]]:
    """With the mentions that stand for each end."""
    ids, mentions = ConceptIds(), defaultdict[str, list[Mention]](list)
    for mention, id in concepts_in(document) if document.relations else ():
        mentions[ids.intern(id)].append(mention)
    for each in triples(document):
        if isinstance(each.head, Mention) and isinstance(each.tail, Mention):
            yield "relation", each.label, [each.head], [each.tail]
        else:
            heads, tails = (mentions[ids.intern(str(id))] for id in (each.head, each.tail))
            yield "concept relation", each.label, heads, tails


def _places(document: Document, sentences: Sequence[Span]) -> dict[Mention, tuple[int, int]]:
    starts, mentions = [start for start, _ in sentences], sorted(document.mentions or ())
    return {mention: (bisect_right(starts, mention.spans[0][0]), number) for number, mention in enumerate(mentions)}


def _apart(one: tuple[int, int], other: tuple[int, int]) -> tuple[int, int]:
    return abs(one[0] - other[0]), abs(one[1] - other[1])
