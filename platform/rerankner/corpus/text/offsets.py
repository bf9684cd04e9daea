"""Character offsets as tools really write them.

An editor that changes line ends, or a browser that counts an emoji as two, shifts every later offset. Where a
format quotes each mention's text, the quotations settle how its offsets were counted.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from rerankner._errors import quote
from rerankner.corpus.document import Mention, Span, mention_in
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import LISTED, Source, Where, name_problem

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_Counting = Callable[[int], int]  # from a file's offset to a code point's


class Annotation(NamedTuple):
    where: Where
    label: str
    spans: Sequence[Span]
    quoted: str | None = None


def place_mentions(
    source: Source, text: str, annotations: Sequence[Annotation], options: ReadOptions
) -> tuple[Mention, ...]:
    for where, label, spans, _ in annotations:
        if problem := name_problem(label):
            raise source.error(where, f"a mention's label {problem}.")
        if not spans or any(not 0 <= start < end for start, end in spans):
            raise source.error(where, f"a mention needs offsets with 0 <= start < end, but has {quote(list(spans))}.")
        source.spend(sum(min(end - start, len(text)) for start, end in spans))
    counting = _counting(source, text, annotations, options)
    return tuple(_mention(source, text, _recount(annotation, counting)) for annotation in annotations)


def with_crlf_counted(
    source: Source, texts: Sequence[tuple[str, Sequence[Annotation]]], options: ReadOptions
) -> list[Sequence[Annotation]]:
    """Each text's annotations, moved if their tool counted CRLF as one character, as doccano does.

    With no quotations, whole words are the evidence. One text may have too little, so a file's are taken together.
    """
    moved = [annotations for _, annotations in texts]
    broken = still_broken = 0
    for index, (text, annotations) in enumerate(texts):
        if "\r\n" in text and not options.offsets and all(each.quoted is None for each in annotations):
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
    return all(_is_trimmed(text, annotation) and _agrees(text, annotation) for annotation in annotations)


def _mention(source: Source, text: str, annotation: Annotation) -> Mention:
    where, label, spans, quoted = annotation
    for start, end in spans:
        if end > len(text):
            raise source.error(
                where, f"[{start}, {end}] needs an end <= {len(text)}, the text's length in code points."
            )
    mention = mention_in(text, spans, label)
    if not mention.spans:
        raise source.error(where, f"the mention at {quote(list(spans))} covers no visible text.")
    if not _agrees(text, annotation):
        shifted = any(_agrees(text, annotation._replace(spans=[(s, e + by) for s, e in spans])) for by in (1, -1))
        kind = "Mentions whose quoted text differs from their offsets" + (" by an end that is off by one" * shifted)
        case = f"{source.place(where)}, {quote(quoted)} against {quote(mention.text)}"
        source.notes.add(f"{kind} (the offsets are used)", case, listed=LISTED)
    elif text[max(end for _, end in spans) - 1].isspace():
        source.note(where, "Mentions that end in white space, trimmed (if most do, their ends are off by one)")
    return mention


def _agrees(text: str, annotation: Annotation) -> bool:
    """Tools join fragments in their own order, with a space or an ellipsis, and write a line end as a space."""
    if annotation.quoted is None:
        return True
    quoted = {"".join(annotation.quoted.split()), "".join(annotation.quoted.replace(" ... ", "").split())}
    orders = (annotation.spans, sorted(annotation.spans))
    return any("".join("".join(text[s:e] for s, e in spans).split()) in quoted for spans in orders)


def _counting(source: Source, text: str, annotations: Sequence[Annotation], options: ReadOptions) -> _Counting | None:
    if options.offsets:
        return None if options.offsets == "code-points" else _NAMED[options.offsets](text)
    if any(annotation.quoted is not None for annotation in annotations):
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
    yield "count UTF-8 bytes", _shifted(text, "[^\0-\x7f]", lambda character: len(character.encode()))
    yield "are one too high, as if they count the byte order mark", lambda offset: offset - 1


def _in_utf16(text: str) -> _Counting:
    return _shifted(text, _ASTRAL.pattern, lambda _: 2)


def _crlf_as_one(text: str) -> _Counting:
    return _shifted(text, "\r\n", lambda _: 1)


_NAMED = {"utf-16": _in_utf16, "crlf-as-one": _crlf_as_one}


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


def _is_trimmed(text: str, annotation: Annotation) -> bool:
    return all(
        0 <= start < end <= len(text) and text[start:end] == text[start:end].strip() for start, end in annotation.spans
    )


def _is_whole_words(text: str, annotation: Annotation) -> bool:
    edges = [offset for span in annotation.spans for offset in span]
    return _is_trimmed(text, annotation) and not any(splits_a_word(text, offset) for offset in edges)


def splits_a_word(text: str, offset: int) -> bool:
    """Never in a script that has no spaces between its words."""
    return 0 < offset < len(text) and all(
        c.isdigit() or c.islower() or c.isupper() for c in text[offset - 1 : offset + 1]
    )
