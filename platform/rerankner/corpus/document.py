"""A text, its mentions and their relations. Offsets count code points, and ends are exclusive."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple

Span = tuple[int, int]
Value = bool | str  # of an attribute

OURS = "rerankner"  # the key for what we add to the document format, since any other may be a user's


@dataclass(frozen=True, order=True, kw_only=True, slots=True)
class Mention:
    """One entity. It has several spans, its fragments, when it is discontinuous.

    Mentions are equal when their spans and labels are. `concepts` is empty if none fits, and None if nobody looked.
    The confidences of its concepts and attributes are the chances that they are right if the mention is.
    """

    spans: tuple[Span, ...]
    label: str
    text: str = field(default="", compare=False)
    confidence: float | None = field(default=None, compare=False)
    cluster: str | int | None = field(default=None, compare=False)
    concepts: tuple[str, ...] | None = field(default=None, compare=False)
    concept_names: tuple[str, ...] | None = field(default=None, compare=False)  # one for each of `concepts`
    concept_confidence: float | None = field(default=None, compare=False)
    attributes: Mapping[str, Value] | None = field(default=None, compare=False)
    attribute_confidences: Mapping[str, float] | None = field(default=None, compare=False)  # of the values as given
    extra: Mapping[str, Any] | None = field(default=None, compare=False)  # its other keys in the document format


@dataclass(frozen=True, kw_only=True, slots=True)
class Relation:
    """From a head to a tail: two places in its document's `mentions`, or else two concepts' ids."""

    label: str
    head: int | None = None
    tail: int | None = None
    head_concept: str | None = None
    tail_concept: str | None = None
    confidence: float | None = field(default=None, compare=False)


@dataclass(frozen=True, kw_only=True, slots=True)
class Reading:
    """One whole answer for a sentence, with the probability that the network gives it."""

    sentence: Span
    probability: float
    mentions: tuple[Mention, ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class Document:
    """`mentions` is None for a text that nobody has annotated, and empty for one that has no entities.

    The same goes for `relations`.
    """

    text: str
    id: str | int | None = None
    mentions: tuple[Mention, ...] | None = None
    relations: tuple[Relation, ...] | None = None
    tokens: tuple[Span, ...] | None = None
    sentences: tuple[Span, ...] | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    readings: tuple[Reading, ...] | None = None  # when a prediction was asked for them
    _origin: str | None = field(default=None, compare=False, repr=False)  # its file and line, for messages


def mention_in(text: str, spans: Iterable[Span], label: str, **details: Any) -> Mention:
    """The mention in its one normal form: fragments trimmed, sorted, and merged across white space.

    Every reader's mentions are built here. `details` are its other fields, such as `cluster`.
    """
    merged: list[Span] = []
    for start, end in sorted(spans):
        fragment = text[start:end]
        if not fragment.strip():
            continue
        start, end = end - len(fragment.lstrip()), start + len(fragment.rstrip())
        if merged and not text[merged[-1][1] : start].strip():
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    quoted = " ".join(text[start:end] for start, end in merged)
    return Mention(spans=tuple(merged), label=label, text=quoted, **details)


def mention_of_words(text: str, words: Sequence[Span], indices: Iterable[int], label: str, **details: Any) -> Mention:
    if isinstance(indices, range) and indices and indices.step == 1:  # however long, it takes no time
        return mention_in(text, [(words[indices[0]][0], words[indices[-1]][1])], label, **details)
    spans: list[Span] = []
    previous = None
    for index in sorted(set(indices)):
        start, end = words[index]
        spans.append((spans.pop()[0] if previous == index - 1 else start, end))
        previous = index
    return mention_in(text, spans, label, **details)


class TokenisedSentence(NamedTuple):
    words: Sequence[str]
    mentions: Sequence[tuple[Sequence[int], str]] | None  # word indices and label; None if not annotated
    gaps: Sequence[bool] | None = None  # whether a space follows each word; None if one always does


def document_of_words(
    sentences: Iterable[TokenisedSentence],
    id: str | int | None,
    counted: Callable[[Mention], Mention] = lambda mention: mention,
) -> Document:
    """A document for a corpus that has no text of its own: a space between words, a line a sentence.

    `counted` is shown each mention as it is made, and may refuse it.
    """
    lines: list[str] = []
    tokens: list[Span] = []
    bounds: list[Span] = []
    found: list[tuple[Sequence[Span], Sequence[int], str]] = []
    start, annotated = 0, True
    for words, mentions, gaps in sentences:
        if gaps is None:
            spans, bound = _spans_of_words(start, *map(len, words))
            lines.append(" ".join(words))
        else:
            spaced = [word + " " * gap for word, gap in zip(words, gaps, strict=True)]
            starts = accumulate(map(len, spaced), initial=start)
            spans = tuple((at, at + len(word)) for word, at in zip(words, starts, strict=False))
            bound = (start, spans[-1][1])
            lines.append("".join(spaced[:-1]) + words[-1])
        tokens += spans
        bounds.append(bound)
        start = bound[1] + 1
        annotated = annotated and mentions is not None
        for indices, label in mentions or ():
            found.append((spans, indices, label))
    text = "\n".join(lines)
    made = tuple(counted(mention_of_words(text, within, indices, label)) for within, indices, label in found)
    return Document(
        text=text,
        id=id,
        mentions=made if annotated else None,
        tokens=spans if len(bounds) == 1 else tuple(tokens),
        sentences=tuple(bounds),
    )


@lru_cache(maxsize=1024)  # short sentences, which cost the most for their size, then share their spans
def _spans_of_words(start: int, *lengths: int) -> tuple[tuple[Span, ...], Span]:
    """Each word's span, and the sentence's."""
    spans = []
    for length in lengths:
        spans.append((start, start + length))
        start += length + 1
    return tuple(spans), (spans[0][0], spans[-1][1])


def overlapping(mentions: Iterable[Mention]) -> set[Mention]:
    """The mentions that share some text with another."""
    found: set[Mention] = set()
    reach, furthest = 0, None
    for (start, end), mention in sorted((span, each) for each in set(mentions) for span in each.spans):
        if furthest is not None and start < reach:
            found |= {mention, furthest}
        if end > reach:
            reach, furthest = end, mention
    return found


def discontinuous(mentions: Iterable[Mention]) -> set[Mention]:
    return {mention for mention in mentions if len(mention.spans) > 1}


def word_indices(words: Sequence[Span], mention: Mention) -> list[int] | None:
    """The mention's words, if it is made of whole ones among these."""
    indices: list[int] = []
    for start, end in mention.spans:
        touched = _touched(words, start, end)
        if not touched or (words[touched[0]][0], words[touched[-1]][1]) != (start, end):
            return None
        indices += touched
    return indices


def words_touched(words: Sequence[Span], mention: Mention) -> list[int]:
    return [index for start, end in mention.spans for index in _touched(words, start, end)]


def _touched(words: Sequence[Span], start: int, end: int) -> range:
    return range(bisect_right(words, start, key=itemgetter(1)), bisect_left(words, end, key=itemgetter(0)))
