"""Tells layers of nested mentions from two answers for the same text, such as the gold and a model's."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from rerankner._errors import InputError
from rerankner.corpus.reading.source import Source

_Mentions = Sequence[tuple[Sequence[int], str]]

LAYERS = "layers of mentions"

_NESTED_SHARE = 0.9


def two_answers(source: Source, one: int, other: int) -> InputError:
    one, other = sorted((one + 1, other + 1))
    return InputError(
        f"{source.name}: columns {one} and {other} look like two answers for the same words, such as the gold and a "
        f"model's. Name the one to read in `tag_columns`, or [{one}, {other}] if both are layers of one answer. To "
        "score one against the other, give `rerankner score` this file alone."
    )


def checked(
    source: Source, columns: Sequence[int], sentences: Iterable[Sequence[_Mentions | None]]
) -> Iterator[Sequence[_Mentions | None]]:
    """Passes on each sentence's mentions by column, and refuses the columns at the end if they are not layers.

    Two layers have labels of their own, or else the later one's mentions nest with the earlier's and repeat none.
    """
    totals: Counter[int] = Counter()
    nested: Counter[tuple[int, int]] = Counter()
    labels: dict[int, set[str]] = defaultdict(set)
    for layers in sentences:
        found = [(column, mentions) for column, mentions in zip(columns, layers, strict=True) if mentions]
        for column, mentions in found:
            totals[column] += len(mentions)
            labels[column].update(label for _, label in mentions)
        for (one, first), (other, second) in pairwise(found):
            nested[one, other] += _nested(first, second)
        yield layers
    for one, other in pairwise(column for column in columns if totals[column]):
        if labels[one] & labels[other] and nested[one, other] < _NESTED_SHARE * totals[other]:
            raise two_answers(source, one, other)


def _nested(earlier: _Mentions, later: _Mentions) -> int:
    """How many of the later share a word with another mention."""
    at = {index: mention for mention in earlier for index in mention[0]}
    return sum(any(at.get(index, mention) != mention for index in mention[0]) for mention in later)
