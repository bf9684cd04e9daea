"""The pages that draw mentions: the server's front page, and a file of predictions. Each stands alone."""

import base64
import hashlib
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from rerankner.corpus.chains import title
from rerankner.corpus.document import Document
from rerankner.reports.lanes import caption, cells

_FOLDER = Path(__file__).with_name("templates")
_COLOURS = 8  # as many as page.css has
_STYLE, _SCRIPT = ((_FOLDER / name).read_text(encoding="utf-8") for name in ("page.css", "front.js"))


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
_templates.globals.update(cells=cells, caption=caption, title=title, style=_STYLE)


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


def mentions_page(documents: Iterable[Document]) -> Iterator[str]:
    """In parts, so that the documents need not all be held."""
    parts = _templates.get_template("mentions.html").stream(documents=documents, colours=_Palette(), policy=_POLICY)
    parts.enable_buffering(1000)
    return parts


def standalone_page(template: str, **values: object) -> str:
    return _templates.get_template(template).render(colours=_Palette(), policy=f"{_POLICY}; img-src data:", **values)


def drawing(documents: Iterable[Document], model: str, labels: Iterable[str]) -> str:
    """What the front page shows for its text. `labels` are all of the model's."""
    return _templates.get_template("drawing.html").render(documents=documents, colours=_Palette(labels), model=model)


def front_page(*, needs_token: bool) -> str:
    return _templates.get_template("front.html").render(needs_token=needs_token, script=_SCRIPT)
