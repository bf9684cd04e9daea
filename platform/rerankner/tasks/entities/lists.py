"""Makes up lists of names with only spaces between them, which a model that has seen only prose runs together."""

import random
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from rerankner.network.grammar import Entity, Example, Grammar, first_pointer, to_entities, to_symbols

_LISTS_AN_EPOCH, _MOST = 100, 0.08  # of the examples
_FEWEST_NAMES, _SINGLE = 20, 0.75  # of a label, and the share of them that are one word

_Name = tuple[tuple[str, ...], frozenset[Entity]]  # its words, and the mentions among them, pointing from 0


class Lister:
    """A list takes a whole example's place, and is about as long. Its names have one label."""

    def __init__(self, examples: Sequence[Example], labels: int, grammar: Callable[[Sequence[str]], Grammar]) -> None:
        self._grammar, self._first = grammar, first_pointer(labels)
        self._share = min(_MOST, _LISTS_AN_EPOCH / max(1, len(examples)))
        names: dict[int, dict[_Name, None]] = defaultdict(dict)
        for example in examples:
            entities = to_entities(example.target, labels)
            for entity in sorted(entities):
                start, own = entity.pointers[0], set(entity.pointers)
                touching = [other for other in entities if not own.isdisjoint(other.pointers)]
                if not entity.has_gaps and all(own.issuperset(other.pointers) for other in touching):
                    words = example.words[start - self._first :][: len(own)]
                    names[entity.label][words, frozenset(_moved(other, -start) for other in touching)] = None
        self._lists = [[*own] for own in names.values() if _can_be_listed(own)]

    def __call__(self, example: Example, rng: random.Random) -> Example | None:
        """None for most examples."""
        if not self._lists or rng.random() >= self._share:
            return None
        [names] = rng.choices(self._lists, [*map(len, self._lists)])
        words, entities = list[str](), list[Entity]()
        while len(words) < len(example.words):
            own, inside = rng.choice(names)
            entities += [_moved(entity, self._first + len(words)) for entity in inside]
            words += own
        return Example(example.id, tuple(words), self._grammar(words), to_symbols(entities))


def _can_be_listed(names: Collection[_Name]) -> bool:
    """Nothing shows where a longer name ends in such a list, so those would only blur the ends of mentions in prose."""
    return len(names) >= _FEWEST_NAMES and sum(len(words) == 1 for words, _ in names) >= _SINGLE * len(names)


def _moved(entity: Entity, by: int) -> Entity:
    return Entity(tuple(pointer + by for pointer in entity.pointers), entity.label)
