"""Pages that draw mentions, in whole documents or in excerpts around a disputed one. Each page stands alone."""

import base64
import hashlib
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from rerankner._errors import quote
from rerankner.corpus.chains import title
from rerankner.corpus.document import Document, Mention
from rerankner.corpus.facts import End, Triple, assembled
from rerankner.corpus.reading.source import Notes
from rerankner.reports import wording
from rerankner.reports.arcs import arcs, cells_under
from rerankner.reports.lanes import caption, caption_lines, direction_mark

_FOLDER = Path(__file__).with_name("templates")
_COLOURS = 8  # as many as page.css has
_STYLE, _SCRIPT = ((_FOLDER / name).read_text(encoding="utf-8") for name in ("page.css", "front.js"))
_AROUND, _LONGEST_WORD = 80, 20


def _digest(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"


# Text is escaped. Should that ever fail, the browser still runs and fetches nothing but what is named here.
_POLICY = f"default-src 'none'; base-uri 'none'; style-src {_digest(_STYLE)}"
HEADERS = {
    "Content-Security-Policy": f"{_POLICY}; script-src {_digest(_SCRIPT)}; connect-src 'self'; img-src data:",
    "X-Content-Type-Options": "nosniff",
}

_templates = Environment(
    loader=FileSystemLoader(_FOLDER), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_templates.globals.update(arcs=arcs, cells_under=cells_under, caption=caption, caption_lines=caption_lines)
_templates.globals.update(title=title, wording=wording, style=_STYLE)


class _Palette(dict[str, int]):
    """A label's colour follows from its name, unless another label has that one and some are free.

    Labels that are known beforehand choose first, so their colours do not depend on what is drawn.
    """

    def __init__(self, labels: Iterable[str] = ()) -> None:
        self._uses = Counter[int]()
        self.update({label: self[label] for label in sorted(labels)})

    def __missing__(self, label: str) -> int:
        own = zlib.crc32(label.encode())
        self[label] = min(((own + step) % _COLOURS for step in range(_COLOURS)), key=self._uses.__getitem__)
        self._uses[self[label]] += 1
        return self[label]


class _SideColours(dict[str, int]):
    """By the side that a caption starts with, as numbers of page.css's colours."""

    def __missing__(self, caption: str) -> int:
        return {"gold": 2, "annotated": 2, "model": 5, "suggested": 5}.get(caption.partition(":")[0], 0)


def mentions_page(documents: Iterable[Document]) -> Iterator[str]:
    """In parts, so that the documents need not all be held."""
    parts = _templates.get_template("mentions.html").stream(documents=documents, colours=_Palette(), policy=_POLICY)
    parts.enable_buffering(1000)
    return parts


def standalone_page(template: str, **values: object) -> str:
    policy = f"{_POLICY}; img-src data:"
    return _templates.get_template(template).render(colours=_Palette(), sides=_SideColours(), policy=policy, **values)


def drawing(documents: Iterable[Document], model: str, labels: Iterable[str]) -> str:
    """What the front page shows for its text. `labels` are all of the model's."""
    return _templates.get_template("drawing.html").render(documents=documents, colours=_Palette(labels), model=model)


def front_page(*, needs_token: bool) -> str:
    return _templates.get_template("front.html").render(needs_token=needs_token, script=_SCRIPT)


@dataclass(frozen=True)
class Excerpt:
    """A disputed mention in its context, with what each side has there."""

    heading: str
    document: Document


def excerpt(
    heading: str,
    document: Document,
    about: Iterable[Mention],
    sides: Mapping[str, Iterable[Mention]],
    relation: Triple | None = None,
) -> Excerpt:
    """Each side's mentions are captioned with its name, if they lie wholly in the excerpt."""
    edges = [edge for mention in about for span in mention.spans for edge in span] or [0]
    start, end = context_span(document.text, min(edges), max(edges))
    before, after = f"{direction_mark(document.text, start)}… " * (start > 0), " …" * (end < len(document.text))
    shift = start - len(before)
    moved = [
        (m, replace(m, label=f"{side}: {title(m)}", spans=tuple((a - shift, b - shift) for a, b in m.spans)))
        for side, own in sides.items()
        for m in own
        if start <= m.spans[0][0] and m.spans[-1][1] <= end
    ]
    new: dict[End, Mention] = dict(moved)
    related = [replace(relation, head=new.get(relation.head), tail=new.get(relation.tail))] if relation else []
    part = Document(text=before + document.text[start:end] + after, id=document.id)
    return Excerpt(heading, assembled(part, (mention for _, mention in moved), related, Notes()))


def quoted(mention: Mention) -> Markup:
    """For a heading, in which its words keep their own order."""
    return Markup("<bdi>{}</bdi>").format(quote(mention.text))


def context_span(text: str, start: int, end: int) -> tuple[int, int]:
    """Some way to each side, and out to a space if one is near."""
    start, end = max(0, start - _AROUND), min(len(text), end + _AROUND)
    before, after = text.rfind(" ", max(0, start - _LONGEST_WORD), start), text.find(" ", end, end + _LONGEST_WORD)
    is_near_end = len(text) - end < _LONGEST_WORD
    return (0 if start < _LONGEST_WORD else before + 1 or start), len(text) if is_near_end else max(after, end)
