"""A disputed mention in its stretch of text, with what each side has there."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from markupsafe import Markup

from rerankner._errors import quote
from rerankner.corpus.chains import title
from rerankner.corpus.document import Document, Mention
from rerankner.reports.direction import direction_mark

SHOWN = 100  # of each kind, on a page

_AROUND, _LONGEST_WORD = 80, 20


class SideColours(dict[str, int]):
    """By the side that a caption starts with, as numbers of page.css's colours."""

    def __missing__(self, caption: str) -> int:
        return {"gold": 2, "annotated": 2, "model": 5, "suggested": 5}.get(caption.partition(":")[0], 0)


@dataclass(frozen=True)
class Exhibit:
    heading: str
    excerpt: Document


def exhibit(
    heading: str, document: Document, about: Iterable[Mention], sides: Mapping[str, Iterable[Mention]]
) -> Exhibit:
    """Each side's mentions are captioned with its name, if they lie wholly in the stretch."""
    edges = [edge for mention in about for span in mention.spans for edge in span]
    start, end = stretch(document.text, min(edges), max(edges))
    before, after = f"{direction_mark(document.text, start)}… " * (start > 0), " …" * (end < len(document.text))
    shift = start - len(before)
    mentions = [
        replace(m, label=f"{side}: {title(m)}", spans=tuple((a - shift, b - shift) for a, b in m.spans))
        for side, own in sides.items()
        for m in own
        if start <= m.spans[0][0] and m.spans[-1][1] <= end
    ]
    text = before + document.text[start:end] + after
    return Exhibit(heading, Document(text=text, id=document.id, mentions=tuple(mentions)))


def quoted(mention: Mention) -> Markup:
    """For a heading, in which its words keep their own order."""
    return Markup("<bdi>{}</bdi>").format(quote(mention.text))


def stretch(text: str, start: int, end: int) -> tuple[int, int]:
    """Some way to each side, and out to a space if one is near."""
    start, end = max(0, start - _AROUND), min(len(text), end + _AROUND)
    before, after = text.rfind(" ", max(0, start - _LONGEST_WORD), start), text.find(" ", end, end + _LONGEST_WORD)
    is_near_end = len(text) - end < _LONGEST_WORD
    return (0 if start < _LONGEST_WORD else before + 1 or start), len(text) if is_near_end else max(after, end)
