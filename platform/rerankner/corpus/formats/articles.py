"""Documents written as BioC and as PubTator, the way that `passages` reads them back."""

import re
from collections.abc import Iterable, Iterator, Sequence
from xml.sax.saxutils import escape, quoteattr

from rerankner._errors import InputError, quote
from rerankner.corpus.concept_ids import listed_ids
from rerankner.corpus.document import Document, Mention, Relation, Value
from rerankner.corpus.formats.format import Capacity
from rerankner.corpus.formats.passages import BOOKKEEPING, RELATION_LABEL
from rerankner.corpus.reading.facts import holds_concepts

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BREAK = re.compile(r"[\t\r\n]")


def bioc_collection(documents: Sequence[Document]) -> str:
    """Each document is one passage."""
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', "<collection><source/><date/><key/>"]
    for number, document in enumerate(documents, start=1):
        content = "\n".join(_bioc_lines(document, name := _name(document, number)))
        if found := _NOT_XML.search(content):
            raise InputError(f"The document {name} holds {quote(found[0])}, which XML cannot. Write .jsonl.")
        lines.append(content)
    return "\n".join([*lines, "</collection>\n"])


def _bioc_lines(document: Document, name: str) -> Iterator[str]:
    yield f"<document><id>{_escaped(name)}</id>"
    yield f"<passage><offset>0</offset><text>{_escaped(document.text)}</text>"
    for id, mention in enumerate(document.mentions or ()):
        concepts = [] if mention.concepts is None else [("identifier", _ids_cell(mention.concepts))]
        infons = _infons([("type", mention.label), *concepts, *(mention.attributes or {}).items()])
        locations = "".join(f'<location offset="{start}" length="{end - start}"/>' for start, end in mention.spans)
        yield f'<annotation id="{id}">{infons}{locations}<text>{_escaped(mention.text)}</text></annotation>'
    yield "</passage>"
    for id, relation in enumerate(document.relations or ()):
        if relation.head_concept and relation.tail_concept:
            ends = _infons([("entity1", relation.head_concept), ("entity2", relation.tail_concept)])
        else:
            ends = f'<node refid="{relation.head}" role="head"/><node refid="{relation.tail}" role="tail"/>'
        yield f'<relation id="R{id}">{_infons([("type", relation.label)])}{ends}</relation>'
    yield "</document>"


def _infons(pairs: Iterable[tuple[str, Value]]) -> str:
    texts = ((key, value if isinstance(value, str) else str(value).lower()) for key, value in pairs)
    return "".join(f"<infon key={quoteattr(key)}>{_escaped(text)}</infon>" for key, text in texts)


def _escaped(text: str) -> str:
    return escape(text, {"\r": "&#13;"})  # which a parser would turn into a line feed


def pubtator_file(documents: Sequence[Document]) -> str:
    """The first line of a text is its title. Its later line ends, and its tabs, become spaces."""
    lines = []
    for number, document in enumerate(documents, start=1):
        name = re.sub(r"[|\s]", "_", _name(document, number))
        for kind, passage in zip("ta", document.text.split("\n", 1), strict=False):
            lines.append(f"{name}|{kind}|{_BREAK.sub(' ', passage)}")
        for mention in document.mentions or ():
            [(start, end)], ids = mention.spans, [] if mention.concepts is None else [_ids_cell(mention.concepts)]
            lines.append("\t".join([name, str(start), str(end), _BREAK.sub(" ", mention.text), mention.label, *ids]))
        lines += [f"{name}\t{r.label}\t{r.head_concept}\t{r.tail_concept}" for r in document.relations or ()]
        lines.append("")
    return "".join(f"{line}\n" for line in lines)


def _name(document: Document, number: int) -> str:
    return str(number if document.id in (None, "") else document.id)


def _ids_cell(ids: Sequence[str]) -> str:
    return "|".join(ids) or "-1"


def _fit_a_cell(ids: tuple[str, ...]) -> bool:
    return listed_ids([cell := _ids_cell(ids)]) == ids and not _BREAK.search(cell)


def _pubtator_obstacle(mention: Mention) -> str | None:
    if len(mention.spans) > 1:
        return "they are discontinuous"
    return "of the white space in their label" if _BREAK.search(mention.label) else None


def _fits_a_row(relation: Relation) -> bool:
    cells = f"{relation.label}{relation.head_concept}{relation.tail_concept}"
    return relation.head is None and bool(RELATION_LABEL.match(relation.label)) and not _BREAK.search(cells)


BIOC_CAPACITY = Capacity(
    concepts=_fit_a_cell,
    attribute=lambda name, value: name not in ("type", *BOOKKEEPING) and not holds_concepts(name),
    relation=lambda relation: True,
)
PUBTATOR_CAPACITY = Capacity(obstacle=_pubtator_obstacle, concepts=_fit_a_cell, relation=_fits_a_row)
