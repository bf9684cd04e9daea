"""From annotations as a file states them to mentions, given character offsets as tools really write them.

An editor that changes line ends, or a browser that counts an emoji as two, shifts every later offset. Where a
format quotes each mention's text, the quotations settle how its offsets were counted, and a mention that they
contradict is refused.
"""

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rerankner._errors import quote
from rerankner.corpus.document import Mention, Span, mention_in
from rerankner.corpus.reading.bounds import Bounds, is_trimmed, is_whole_words, shifted, splits_a_word
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import LISTED, Source, Where

QUOTATIONS = ("text", "mention", "surface", "phrase", "quote", "span_text", "entity_text", "entity_value")
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_UNSEEN = re.compile("[\\s\u200b\ufeff\xad]+")
_SEE_BOUNDS = "If ends are inclusive, or offsets count from 1, set `bounds`."
_Counting = Callable[[int], int]  # from a file's offset to a code point's


class Annotation(NamedTuple):
    where: Where
    label: str
    spans: Sequence[Span]
    quoted: str | None = None
    details: Mapping[str, Any] = {}  # the mention's other fields, such as `cluster`


def place_mentions(
    source: Source, text: str, annotations: Sequence[Annotation], options: ReadOptions
) -> tuple[Mention, ...]:
    annotations = _bounded(source, text, annotations, options)
    for where, label, spans, *_ in annotations:
        source.label(where, label)
        if not spans or any(not 0 <= start < end for start, end in spans):
            problem = f"a mention needs offsets with 0 <= start < end, but has {quote(list(spans))}."
            raise source.misfit(where, f"{problem} {_SEE_BOUNDS}")
        source.count_characters(sum(min(end - start, len(text)) for start, end in spans))
    counting = _counting(source, text, annotations, options)
    annotations = [_recount(annotation, counting) for annotation in annotations]
    if options.votes:
        for where, span in ((each.where, span) for each in annotations if not each.quoted for span in each.spans):
            options.votes.add(source.place(where), text, span)
    return tuple(_mention(source, text, annotation, options) for annotation in annotations)


def _bounded(source: Source, text: str, annotations: Sequence[Annotation], options: ReadOptions) -> list[Annotation]:
    """With exclusive ends, counted from 0. Quotations speak for themselves, so predictions never go by the setting."""

    def moved(annotation: Annotation, bounds: Bounds) -> Annotation:
        return annotation._replace(spans=[shifted(span, bounds) for span in annotation.spans])

    if annotations and all(each.quoted for each in annotations) and not options.offsets:
        others: tuple[Bounds, ...] = () if quotations_fit(text, annotations) else ("inclusive", "inclusive-from-1")
        for bounds in others:
            if quotations_fit(text, (moved(each, bounds) for each in annotations)):
                source.note(annotations[0].where, f"Documents whose offsets are off by one, read as {bounds}")
                return [moved(each, bounds) for each in annotations]
    return [moved(each, options.bounds) if options.bounds and not each.quoted else each for each in annotations]


def with_crlf_counted(
    source: Source, texts: Sequence[tuple[str, Sequence[Annotation]]], options: ReadOptions
) -> list[Sequence[Annotation]]:
    """Each text's annotations, moved if their tool counted CRLF as one character, as doccano does.

    With no quotations, whole words are the evidence. One text may have too little, so a file's are taken together.
    """
    moved = [annotations for _, annotations in texts]
    broken = still_broken = 0
    for index, (text, annotations) in enumerate(texts):
        if "\r\n" in text and not options.offsets and not any(each.quoted for each in annotations):
            counting = _crlf_as_one(text)
            moved[index] = [_recount(each, counting) for each in annotations]
            broken += sum(not _is_whole_words(text, each) for each in annotations)
            still_broken += sum(not _is_whole_words(text, each) for each in moved[index])
    if 2 * still_broken >= broken:
        return [annotations for _, annotations in texts]
    source.notes.add("Files whose offsets count CRLF as one character, converted (see `offsets`)", source.name)
    return moved


def utf16_offset(text: str) -> Callable[[int], int]:
    """From an offset in code points."""
    doubled = [match.start() for match in _ASTRAL.finditer(text)]
    return lambda offset: offset + bisect_left(doubled, offset)


def quotations_fit(text: str, annotations: Iterable[Annotation]) -> bool:
    return all(all(is_trimmed(text, span) for span in each.spans) and _agrees(text, each) for each in annotations)


def _mention(source: Source, text: str, annotation: Annotation, options: ReadOptions) -> Mention:
    if not _agrees(text, annotation):
        annotation = _settled(source, text, annotation, options)
    where, label, spans, _, details = annotation
    if beyond := [list(span) for span in spans if span[1] > len(text)]:
        problem = f"{beyond[0]} needs an end <= {len(text)}, the text's length in code points."
        raise source.misfit(where, f"{problem} {_SEE_BOUNDS}")
    mention = mention_in(text, spans, label, **details)
    if not mention.spans:
        raise source.misfit(where, f"the mention at {quote(list(spans))} covers no visible text.")
    if text[max(end for _, end in spans) - 1].isspace():
        source.note(where, "Mentions that end in white space, trimmed (if most do, their ends are off by one)")
    return mention


def _settled(source: Source, text: str, annotation: Annotation, options: ReadOptions) -> Annotation:
    """For a mention whose offsets and quotation disagree."""
    where, _, spans, quoted, _ = annotation
    found = " ".join(text[start:end] for start, end in spans)
    case = f"{quote(quoted)} against {quote(found)}"
    if options.offsets in (None, "quoted") and (mended := _mended(text, annotation)):
        kind, annotation = "whose offsets are off by one or a few and cut a word, mended from their quoted text", mended
    elif options.offsets == "quoted":
        source.count_characters(len(text) // 10)  # for the search
        if not (span := _nearest(text, quoted or "", spans[0][0])):
            raise source.error(where, f"a mention quotes {quote(quoted)}, which is not in its text.")
        kind, annotation = "that were moved to their quoted text", annotation._replace(spans=[span])
    elif options.offsets or not options.annotated:
        kind = "whose quoted text differs from their offsets, which are used"
    else:
        raise source.error(
            where,
            f"a mention quotes {quote(quoted)}, but its offsets {quote(list(spans))} hold {quote(found)}. Mend it, or "
            "set `offsets` to quoted to trust the quotations, or to code-points to trust the offsets.",
        )
    source.notes.add(f"Mentions {kind}", f"{source.place(where)}, {case}", listed=LISTED)
    return annotation


def _mended(text: str, annotation: Annotation) -> Annotation | None:
    """Where offsets that cut a word are a few characters from their quotation, as whole words, both signs agree."""
    spans = annotation.spans
    if not any(splits_a_word(text, edge) for span in spans for edge in span):
        return None
    longer = [(start, end + splits_a_word(text, end)) for start, end in spans]
    shifted = ([(start + by, end + by) for start, end in spans] for by in (1, -1, 2, -2, 3, -3))
    for each in (annotation._replace(spans=moved) for moved in (longer, *shifted)):
        edges = [edge for span in each.spans for edge in span]
        if min(edges) >= 0 and _agrees(text, each) and not any(splits_a_word(text, edge) for edge in edges):
            return each
    return None


def _nearest(text: str, quoted: str, offset: int) -> Span | None:
    """Whole words if there are any."""
    spans = (found.span() for found in re.finditer(r"\s+".join(map(re.escape, quoted.split())), text))
    return min(spans, key=lambda s: (any(splits_a_word(text, edge) for edge in s), abs(s[0] - offset)), default=None)


def quotation_in(entry: object) -> str | None:
    if not isinstance(entry, dict):
        return None
    return next((entry[key] for key in QUOTATIONS if isinstance(entry.get(key), str)), None)


def is_quoted_as(found: str, quoted: str) -> bool:
    """Tools write a line end as a space, join fragments with an ellipsis, and may change case or escape markup."""
    return found == quoted or _plain(found) in map(_plain, (quoted, quoted.replace(" ... ", "")))


def _plain(text: str) -> str:
    return _UNSEEN.sub("", unicodedata.normalize("NFKC", html.unescape(text)).casefold())


def _agrees(text: str, annotation: Annotation) -> bool:
    """Tools list fragments in their own order."""
    spans, quoted = annotation.spans, annotation.quoted
    if not quoted:
        return True
    return any(is_quoted_as("".join(text[s:e] for s, e in order), quoted) for order in (spans, sorted(spans)))


def _counting(source: Source, text: str, annotations: Sequence[Annotation], options: ReadOptions) -> _Counting | None:
    if options.offsets:
        return COUNTINGS[options.offsets](text) if options.offsets in COUNTINGS else None
    if any(annotation.quoted for annotation in annotations):
        if not quotations_fit(text, annotations):
            for description, counting in _other_countings(text):
                if quotations_fit(text, (_recount(annotation, counting) for annotation in annotations)):
                    source.note(annotations[0].where, f"Documents whose offsets {description}, converted")
                    return counting
    elif _ASTRAL.search(text):
        in_utf16 = _in_utf16(text)
        broken = [annotation for annotation in annotations if not _is_whole_words(text, annotation)]
        if broken and all(_is_whole_words(text, _recount(annotation, in_utf16)) for annotation in annotations):
            raise source.error(
                broken[0].where,
                f"{quote(list(broken[0].spans))} is not whole words when counted in code points, but is when an emoji "
                "counts as two. Set `offsets` to utf-16 or to code-points.",
            )
    return None


def _other_countings(text: str) -> Iterator[tuple[str, _Counting]]:
    yield "count UTF-16 units", _in_utf16(text)
    yield "count CRLF as one character", _crlf_as_one(text)
    yield "count a line end as two characters", _shifted(text, "(?<!\r)\n|\r(?!\n)", lambda _: 2)
    yield "count UTF-8 bytes", _in_utf8(text)
    yield "are one too high, as if they count the byte order mark", lambda offset: offset - 1


def _in_utf16(text: str) -> _Counting:
    return _shifted(text, _ASTRAL.pattern, lambda _: 2)


def _in_utf8(text: str) -> _Counting:
    return _shifted(text, "[^\0-\x7f]", lambda character: len(character.encode(errors="surrogatepass")))


def _crlf_as_one(text: str) -> _Counting:
    return _shifted(text, "\r\n", lambda _: 1)


COUNTINGS = {"utf-16": _in_utf16, "utf-8": _in_utf8, "crlf-as-one": _crlf_as_one}


def _shifted(text: str, pattern: str, size: Callable[[str], int]) -> _Counting:
    """For offsets in which each match of the pattern counts as its `size`."""
    ends, excess = [0], [0]
    for match in re.finditer(pattern, text):
        excess.append(excess[-1] + size(match[0]) - len(match[0]))
        ends.append(match.end() + excess[-1])
    return lambda offset: offset - excess[bisect_right(ends, offset) - 1]


def _recount(annotation: Annotation, counting: _Counting | None) -> Annotation:
    if counting is None:
        return annotation
    return annotation._replace(spans=[(counting(start), counting(end)) for start, end in annotation.spans])


def _is_whole_words(text: str, annotation: Annotation) -> bool:
    return all(is_whole_words(text, span) for span in annotation.spans)
