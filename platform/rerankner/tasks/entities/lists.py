"""Makes up lists of names with only spaces between them, which a model that has seen only prose runs together."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from rerankner.network.grammar import Entity, Example, Grammar, first_pointer, to_entities, to_symbols

_SHARE = 0.03  # of the examples
_FEWEST_NAMES = 20  # of a label

_Name = tuple[tuple[str, ...], frozenset[Entity]]  # its words, and the mentions among them, pointing from 0


class Lister:
    """A list takes a whole example's place, and is about as long. Its names have one label."""

    def __init__(self, examples: Iterable[Example], labels: int, grammar: Callable[[Sequence[str]], Grammar]) -> None:
        self._grammar, self._first = grammar, first_pointer(labels)
        names: dict[int, dict[_Name, None]] = defaultdict(dict)
        for example in examples:
            entities = to_entities(example.target, labels)
            for entity in sorted(entities):
                start, own = entity.pointers[0], set(entity.pointers)
                touching = [other for other in entities if not own.isdisjoint(other.pointers)]
                if not entity.has_gaps and all(own.issuperset(other.pointers) for other in touching):
                    words = example.words[start - self._first :][: len(own)]
                    names[entity.label][words, frozenset(_moved(other, -start) for other in touching)] = None
        self._lists = [[*own] for own in names.values() if len(own) >= _FEWEST_NAMES]

    def __call__(self, example: Example, rng: random.Random) -> Example | None:
        """None for most examples."""
        if not self._lists or rng.random() >= _SHARE:
            return None
        names, words, entities = rng.choice(self._lists), list[str](), list[Entity]()
        while len(words) < len(example.words):
            own, inside = rng.choice(names)
            entities += [_moved(entity, self._first + len(words)) for entity in inside]
            words += own
        return Example(example.id, tuple(words), self._grammar(words), to_symbols(entities))


def _moved(entity: Entity, by: int) -> Entity:
    return Entity(tuple(pointer + by for pointer in entity.pointers), entity.label)
