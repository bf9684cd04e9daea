"""Replaces a training sentence's mentions by other phrases with the same labels.

Other mentions part a mention from its context. Made-up coordinations teach what a corpus has too few of.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, product

from rerankner.network.grammar import Entity, Example, Grammar, Mark, Symbols, first_pointer, to_entities, to_symbols

_LONGEST_JOINER, _FEWEST_COORDINATIONS = 2, 5
_MORE_COORDINATIONS = 10  # times as many are made up as the training data has
_MOST_COORDINATED = 0.2  # of a label's mentions, with its own. More would crowd out the plain ones

Words = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Phrase:
    words: Words
    entities: list[Entity]  # the mention itself and those inside it, pointing from 0


class MentionSwapper:
    """Mentions inside one go with it, and those around it stretch. One with a gap, or that another crosses, stays."""

    def __init__(self, examples: Iterable[Example], labels: int, grammar: Callable[[Sequence[str]], Grammar]) -> None:
        self._labels, self._grammar, self._first = labels, grammar, first_pointer(labels)
        self._phrases: dict[Symbols, list[_Phrase]] = defaultdict(list)
        for example in examples:
            entities = to_entities(example.target, labels)
            for span, kind in _swappable(entities).items():
                inside = [_moved(entity, -span.start) for entity in entities if _is_inside(entity, span)]
                words = example.words[span.start - self._first : span.stop - self._first]
                self._phrases[kind].append(_Phrase(words, inside))

    def __call__(self, example: Example, share: float, rng: random.Random) -> Example:
        entities, words = to_entities(example.target, self._labels), list(example.words)
        marks = example.marks
        untouched = self._first + len(words)  # going from right to left leaves the earlier spans where they were
        for span, kind in sorted(_swappable(entities).items(), key=lambda item: (-item[0].stop, item[0].start)):
            if span.stop <= untouched and rng.random() < share and (phrase := self._phrase(kind, rng)):
                untouched = span.start
                words[span.start - self._first : span.stop - self._first] = phrase.words
                others = {_around(e, span, len(phrase.words)) for e in entities if not _is_inside(e, span)}
                entities = others | {_moved(entity, span.start) for entity in phrase.entities}
                marks = tuple(moved for mark in marks for moved in _marks_after(mark, span, phrase))
        grammar, target = self._grammar(words), to_symbols(entities)
        return replace(example, words=tuple(words), grammar=grammar, target=target, marks=marks)

    def _phrase(self, kind: Symbols, rng: random.Random) -> _Phrase | None:
        return rng.choice(self._phrases[kind])


@dataclass(frozen=True, slots=True)
class _Coordination:
    """How two mentions share words: the last, as in "hip and knee pain", or the first, as in "cleft lip and palate"."""

    joiner: Words
    shares_last: bool
    marks_whole: bool  # the whole phrase is a mention too

    def of(self, shared: Words, one: Words, other: Words, label: int) -> _Phrase:
        parts = (one, self.joiner, other, shared) if self.shares_last else (shared, one, self.joiner, other)
        ends = [*accumulate(map(len, parts), initial=0)]
        a, b, c, d = (tuple(range(*bounds)) for bounds in pairwise(ends))
        mentions = [a + d, c + d] if self.shares_last else [a + b, a + d]
        whole = [a + b + c + d] if self.marks_whole else []
        return _Phrase(sum(parts, ()), [Entity(pointers, label) for pointers in mentions + whole])


class Coordinator(MentionSwapper):
    """Joins two of the training data's mentions that share words, in the ways that its own coordinations do."""

    def __init__(self, examples: Sequence[Example], labels: int, grammar: Callable[[Sequence[str]], Grammar]) -> None:
        super().__init__(examples, labels, grammar)
        seen: dict[int, list[_Coordination]] = defaultdict(list)
        for example in examples:
            entities = {_moved(entity, -self._first) for entity in to_entities(example.target, labels)}
            for label, way in _coordinations(example.words, entities):
                seen[label].append(way)
        self.ways = {label: ways for label, ways in seen.items() if len(ways) >= _FEWEST_COORDINATIONS}
        self._families = {
            (label, last): _families(self._phrases[label,], last) for label in self.ways for last in (False, True)
        }

    def _phrase(self, kind: Symbols, rng: random.Random) -> _Phrase | None:
        if len(kind) > 1 or not (ways := self.ways.get(label := kind[0])):
            return None
        own = len(ways) / len(self._phrases[kind])
        way, is_wanted = rng.choice(ways), rng.random() < min(_MORE_COORDINATIONS * own, _MOST_COORDINATED - own)
        if not (is_wanted and (families := self._families[label, way.shares_last])):
            return None
        shared, variants = rng.choice(families)
        one, other = rng.sample(variants, 2)
        return way.of(shared, one, other, label)


def _coordinations(words: Words, entities: Set[Entity]) -> Iterator[tuple[int, _Coordination]]:
    for gapped, other in product(sorted(entities), repeat=2):
        if len(gapped.gaps) != 1 or other.has_gaps or gapped.label != other.label:
            continue
        [(gap_start, gap_end)], (start, end) = gapped.gaps, other.fragments[0]
        whole = Entity(tuple(range(gapped.pointers[0], gapped.pointers[-1] + 1)), gapped.label)
        if shares_last := gap_start < start <= gap_end and end == whole.pointers[-1]:
            joiner = words[gap_start:start]
        elif gap_start <= end < gap_end and start == whole.pointers[0]:
            joiner = words[end + 1 : gap_end + 1]
        else:
            continue
        if len(joiner) <= _LONGEST_JOINER:
            yield gapped.label, _Coordination(joiner, shares_last, whole in entities)


def _families(phrases: Iterable[_Phrase], shares_last: bool) -> list[tuple[Words, list[Words]]]:
    """Words that several mentions end or begin with, and the rest of each. A family comes once for each member."""
    rests: dict[Words, dict[str, Words]] = defaultdict(dict)
    for words in (phrase.words for phrase in phrases if len(phrase.entities) == 1):
        for cut in range(1, len(words)):
            shared, rest = (words[cut:], words[:cut]) if shares_last else (words[:cut], words[cut:])
            rests[shared].setdefault(rest[-1 if shares_last else 0].lower(), rest)  # or the two would share more
    families = [(shared, [*each.values()]) for shared, each in rests.items() if len(each) > 1]
    return [family for family in families for _ in family[1]]


def _swappable(entities: Set[Entity]) -> dict[range, Symbols]:
    """The pointers of each such mention, and its labels."""
    covers = [set(entity.pointers) for entity in entities]
    found: dict[range, Symbols] = {}
    for pointers, label in sorted(entities):
        span, own = range(pointers[0], pointers[-1] + 1), set(pointers)
        if len(span) == len(own) and all(own <= other or own >= other or own.isdisjoint(other) for other in covers):
            found[span] = (*found.get(span, ()), label)
    return found


def _marks_after(mark: Mark, span: range, phrase: _Phrase) -> list[Mark]:
    """What was said of a mention holds for the phrase's outermost ones. What was said of one inside it is lost."""
    if not _is_inside(mark.entity, span):
        return [mark._replace(entity=_around(mark.entity, span, len(phrase.words)))]
    if len(mark.entity.pointers) < len(span):
        return []
    alike = [entity for entity in phrase.entities if entity.label == mark.entity.label]
    heirs = [entity for entity in alike if len(entity.pointers) == len(phrase.words)] or alike
    return [mark._replace(entity=_moved(entity, span.start)) for entity in heirs]


def _is_inside(entity: Entity, span: range) -> bool:
    return entity.pointers[0] in span and entity.pointers[-1] in span


def _moved(entity: Entity, by: int) -> Entity:
    return Entity(tuple(pointer + by for pointer in entity.pointers), entity.label)


def _around(entity: Entity, span: range, length: int) -> Entity:
    """An entity that has all of the span or none, once the span has this length."""
    before = [pointer for pointer in entity.pointers if pointer < span.start]
    within = range(span.start, span.start + length) if span.start in entity.pointers else ()
    after = [pointer + length - len(span) for pointer in entity.pointers if pointer >= span.stop]
    return Entity((*before, *within, *after), entity.label)
