"""OntoNotes' `.coref` files: a tokenised sentence a line, with nested `<COREF>` tags, in `<TEXT>` parts.

They look like XML, but `&` and `<` may stand bare in them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rerankner._errors import quote
from rerankner.corpus.chains import chained
from rerankner.corpus.document import OURS, Document, TokenisedSentence, document_of_words
from rerankner.corpus.formats.format import Format
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source

_TAG = re.compile(r"(</?(?:DOC|TEXT|COREF)\b[^<>]*>)")
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
_TRACE = re.compile(r"\*(?:[A-Za-z?]+\*)?(?:[-=][0-9]+)*")


class _Link(NamedTuple):
    line: int
    attributes: dict[str, str]
    start: int
    stop: int = 0


@dataclass
class _Part:
    id: str
    line: int
    sentences: list[list[str]] = field(default_factory=list)
    words: int = 0
    opened: list[_Link] = field(default_factory=list)
    closed: list[_Link] = field(default_factory=list)


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    name, part = source.file_name.removesuffix(".coref"), None
    for number, line in source.lines():
        sentence: list[str] = []
        for piece in filter(str.strip, _TAG.split(line)):
            tag = piece.split()[0].strip("<>") if _TAG.fullmatch(piece) else None
            attributes = dict(_ATTRIBUTE.findall(piece)) if tag else {}
            if part is None:
                if tag == "DOC":
                    name = attributes.get("DOCNO", name).partition("@")[0]
                elif tag == "TEXT":
                    part = _Part(f"{name}:{attributes.get('PARTNO', '000')}", number)
                elif tag != "/DOC":
                    raise source.error(number, f"expected <TEXT> before {quote(piece)}.")
            elif tag is None:
                words = [word for word in piece.split() if not _TRACE.fullmatch(word)]
                source.note(number, "Treebank traces, such as *PRO*, left out", len(piece.split()) - len(words))
                if words and not sentence:
                    part.sentences.append(sentence)
                sentence += words
                part.words += len(words)
            elif tag == "COREF":
                if attributes.get("TYPE") not in ("IDENT", "APPOS") or "ID" not in attributes:
                    raise source.error(number, f"expected an ID, and IDENT or APPOS as TYPE, but found {quote(piece)}.")
                part.opened.append(_Link(number, attributes, part.words))
            elif tag == "/COREF":
                if not part.opened:
                    raise source.error(number, f"this </COREF> closes no mention in the document {part.id}.")
                part.closed.append(part.opened.pop()._replace(stop=part.words))
            elif tag == "/TEXT":
                yield _document(source, part)
                part, sentence = None, []
            else:
                raise source.error(number, f"expected </TEXT> to end the document {part.id} before {quote(piece)}.")
    if part:
        raise source.error(part.line, f"the document {part.id}, which begins here, has no </TEXT>.")


def _document(source: Source, part: _Part) -> Document:
    if part.opened:
        raise source.error(part.opened[0].line, f"a <COREF> is never closed in the document {part.id}.")
    document = document_of_words([TokenisedSentence(words, []) for words in part.sentences], part.id)
    mentions, appositions = [], []
    for line, attributes, start, stop in sorted(part.closed, key=lambda link: link.start):
        if start == stop:
            source.note(line, "Mentions that are only a trace, left out")
            continue
        if attributes.keys() & {"S_OFF", "E_OFF"}:
            source.note(line, "Mentions of part of a token, widened to all of it as in CoNLL's files")
        mention = chained(document, start, stop - 1, attributes["ID"])
        source.count_characters(len(mention.text))
        if attributes["TYPE"] == "IDENT":
            mentions.append(mention)
        else:
            spans = [list(span) for span in mention.spans]
            appositions.append({"id": attributes["ID"], "role": attributes.get("SUBTYPE"), "spans": spans})
    extra = {OURS: {"appositions": appositions}} if appositions else {}
    return replace(document, mentions=tuple(mentions), extra=extra, _origin=source.place(part.line))


def _recognises(source: Source) -> bool:
    return bool(re.match(r"(<DOC\b[^>]*>\s*)?<TEXT PARTNO|<DOC\b[^>]*>\s*<TEXT>.*<COREF ", source.head, re.DOTALL))


ONTONOTES_COREF = Format("ontonotes-coref", _recognises, read)
