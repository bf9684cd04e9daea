"""Replaces a training sentence's mentions by others with the same labels, to part a mention from its context."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, replace

from rerankner.network.grammar import Entity, Example, Grammar, Symbols, first_pointer, to_entities, to_symbols


@dataclass(frozen=True, slots=True)
class _Phrase:
    words: tuple[str, ...]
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
        untouched = self._first + len(words)  # going from right to left leaves the earlier spans where they were
        for span, kind in sorted(_swappable(entities).items(), key=lambda item: (-item[0].stop, item[0].start)):
            if span.stop <= untouched and rng.random() < share:
                phrase, untouched = rng.choice(self._phrases[kind]), span.start
                words[span.start - self._first : span.stop - self._first] = phrase.words
                others = {_around(e, span, len(phrase.words)) for e in entities if not _is_inside(e, span)}
                entities = others | {_moved(entity, span.start) for entity in phrase.entities}
        return replace(example, words=tuple(words), grammar=self._grammar(words), target=to_symbols(entities))


def _swappable(entities: Set[Entity]) -> dict[range, Symbols]:
    """The pointers of each such mention, and its labels."""
    covers = [set(entity.pointers) for entity in entities]
    found: dict[range, Symbols] = {}
    for pointers, label in sorted(entities):
        span, own = range(pointers[0], pointers[-1] + 1), set(pointers)
        if len(span) == len(own) and all(own <= other or own >= other or own.isdisjoint(other) for other in covers):
            found[span] = (*found.get(span, ()), label)
    return found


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
