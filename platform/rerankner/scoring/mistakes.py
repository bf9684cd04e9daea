"""A document's mistakes, one by one."""

from collections.abc import Iterator, Set
from itertools import pairwise
from typing import NamedTuple

from rerankner.corpus.chains import chains
from rerankner.corpus.document import Mention

ERRORS = ("wrong_label", "wrong_boundary", "wrong_label_and_boundary", "missed", "spurious")
LINK_ERRORS = ("wrong_link", "missed_link")


class Mistake(NamedTuple):
    kind: str
    gold: Mention | None
    predicted: Mention | None
    antecedent: Mention | None = None  # that a wrong link goes to, or that a missed one should


def mistakes(gold: Set[Mention], predicted: Set[Mention]) -> Iterator[Mistake]:
    """Pairs each wrong prediction with at most one unfound gold mention, the mildest kind of error first."""
    missed, spurious = set(gold - predicted), set(predicted - gold)
    near = []
    waiting: list[tuple[Mention, bool]] = []
    for mention, is_gold in sorted([*((m, True) for m in missed), *((m, False) for m in spurious)]):
        waiting = [(other, side) for other, side in waiting if other.spans[-1][1] > mention.spans[0][0]]
        for other, side in waiting:
            if side != is_gold and (shared := shared_characters(mention, other)):
                kind = 0 if mention.spans == other.spans else 1 if mention.label == other.label else 2
                near.append((kind, -shared, *((mention, other) if is_gold else (other, mention))))
        waiting.append((mention, is_gold))
    for kind, _, wanted, given in sorted(near):
        if wanted in missed and given in spurious:
            missed.remove(wanted)
            spurious.remove(given)
            yield Mistake(ERRORS[kind], wanted, given)
    yield from (Mistake("missed", mention, None) for mention in sorted(missed))
    yield from (Mistake("spurious", None, mention) for mention in sorted(spurious))


def link_mistakes(gold: Set[Mention], predicted: Set[Mention]) -> Iterator[Mistake]:
    """Of the mentions that both have: each that follows one of another chain, or starts a chain too soon."""
    wanted = chains(mention for mention in gold if mention in predicted)
    chain_of = {mention: number for number, chain in enumerate(wanted) for mention in chain}
    before = {mention: earlier for chain in wanted for earlier, mention in pairwise(chain)}
    for chain in chains(mention for mention in predicted if mention in gold):
        if chain[0] in before:
            yield Mistake("missed_link", chain[0], chain[0], before[chain[0]])
        yield from (Mistake("wrong_link", b, b, a) for a, b in pairwise(chain) if chain_of[a] != chain_of[b])


def shared_characters(one: Mention, other: Mention) -> int:
    return sum(max(0, min(a[1], b[1]) - max(a[0], b[0])) for a in one.spans for b in other.spans)
