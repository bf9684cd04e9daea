"""Texts with their mentions marked inside them: by brackets or tags on a line, in GENIA's XML, and in OntoNotes'."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from xml.etree.ElementTree import Element

from rerankner._errors import quote
from rerankner.corpus.chains import chained
from rerankner.corpus.document import OURS, Document, TokenisedSentence, document_of_words, mention_in
from rerankner.corpus.formats.format import Format, starts_with
from rerankner.corpus.formats.word_columns import looks_tagged
from rerankner.corpus.reading.markup import Node, has_root, parse_xml
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source
from rerankner.corpus.reading.tables import corpus_records, find_heading

_LABEL = r"[^\W\d_][\w .&-]{0,80}+"
# Rasa puts a mention's normal form after a colon. A link's address is no label.
_CLOSING = (
    rf"\]\((?P<label>{_LABEL})(?::[^/()]{{0,200}}+)?\)"
    rf'|\]\{{[^{{}}]{{0,200}}?"entity": *"(?P<entity>{_LABEL})"[^{{}}]{{0,200}}+\}}'
)
_BRACKETS = re.compile(rf"(?P<opening>\[)|{_CLOSING}|(?P<plain>\])")
_ELEMENTS = re.compile(
    rf'(?P<opening><START:(?P<start>{_LABEL})> ?|<\w+ (?i:type)="(?P<type>{_LABEL})"[^<>]{{0,200}}+>'
    r"|<(?!END>)(?P<name>[A-Z][\w.-]*+)>)| ?<END>|</[A-Z][\w.-]*+>"
)
_HAS_BRACKETS = re.compile(rf"\[[^\[\]\n]++(?:{_CLOSING})")
_HAS_ELEMENTS = re.compile(r"<(?:START:|[A-Z])[^<>\n]*+>[^<>\n]++(?:<END>|</[A-Z][\w.-]*+>)")
_XML = re.compile(r'(?s)<\?xml|<.*?\s(?i:start|begin|spans|offset)="[0-9][^<>]{0,500}+(?<=/)>')  # or it has offsets
_TEXT = re.compile("texts?|sentences?|utterances?")
_RASA = re.compile(r"(?:## |- )(intent|synonym|regex|lookup):")

_GENIA_LABELS = ("DNA", "RNA", "protein", "cell_line", "cell_type")

_COREF_START = r"(<DOC\b[^>]*>\s*)?<TEXT PARTNO|<DOC\b[^>]*>\s*<TEXT>.*<COREF "
_COREF_TAG = re.compile(r"(</?(?:DOC|TEXT|COREF)\b[^<>]*>)")
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
_TRACE = re.compile(r"\*(?:[A-Za-z?]+\*)?(?:[-=][0-9]+)*")


def _has_marks(source: Source) -> bool:
    has_marks = _HAS_BRACKETS.search(source.head) or _HAS_ELEMENTS.search(source.head)
    rows = (line.split() for line in source.head_lines if line.strip())
    return bool(has_marks) and not _XML.match(source.head) and not looks_tagged([*rows])


def _read_lines(source: Source, options: ReadOptions) -> Iterator[Document]:
    """A text on each line, with its mentions marked inside it. Marks may nest.

    `[Ada](PER)`, Rasa's `[Ada]{"entity": "PER"}`, `<PER>Ada</PER>`, MUC's `<ENAMEX TYPE="PER">Ada</ENAMEX>`, and
    OpenNLP's `<START:PER> Ada <END>`.
    """
    marks = _ELEMENTS if _HAS_ELEMENTS.search(source.head) and not _HAS_BRACKETS.search(source.head) else _BRACKETS
    for number, line in _texts(source):
        yield _unmarked(source, number, line, marks)


def _texts(source: Source) -> Iterator[tuple[int, str]]:
    """In a table, those are the cells of one column, and in Rasa's files the bullets under an intent."""
    if heading := find_heading(source, lambda each: each.line == 1 and each.columns(_TEXT)):
        column = heading.names[heading.columns(_TEXT)[0]]
        yield from ((number, row[column]) for number, row in corpus_records(source, heading))
        return
    is_rasa, section = any(map(_RASA.match, source.head_lines)), None
    for number, line in source.lines():
        if is_rasa and (opening := _RASA.match(line)):
            section = opening[1]
        elif is_rasa and section == "intent" and (bullet := re.match(r"\s*[-*]\s+(.*\S)", line)):
            yield number, bullet[1]
        elif not is_rasa and line.strip():
            yield number, line.strip()


def _unmarked(source: Source, number: int, line: str, marks: re.Pattern[str]) -> Document:
    opened: list[re.Match[str]] = []
    pairs = []
    for mark in marks.finditer(line):
        if mark["opening"]:
            opened.append(mark)
        elif mark.lastgroup == "plain":  # brackets that belong to the text
            del opened[-1:]
        elif opened:
            pairs.append((opened.pop(), mark))
        else:
            raise source.error(number, f"{quote(mark[0])} closes no mention.")
    if opened and marks is _ELEMENTS:
        raise source.error(number, f"{quote(opened[0][0])} is not closed on its line.")

    parts, offsets, position, length = [], {}, 0, 0
    for start, end in sorted(mark.span() for pair in pairs for mark in pair):
        parts.append(line[position:start])
        offsets[start] = length = length + start - position
        position = end
    text, mentions = "".join(parts) + line[position:], []
    for opening, closing in pairs:
        named = opening.groupdict() | {key: value for key, value in closing.groupdict().items() if value}
        label = next(value for key, value in named.items() if value and key != "opening")
        span = (offsets[opening.start()], offsets[closing.start()])
        source.count_characters(span[1] - span[0])
        if not (mention := mention_in(text, [span], label.strip())).spans:
            raise source.error(number, f"a mention of {label} has no text.")
        mentions.append(mention)
    return Document(text=text, mentions=tuple(mentions))


def _read_genia(source: Source, options: ReadOptions) -> Iterator[Document]:
    """GENIA's term XML, reduced as the nested NER literature does: five labels, and no coordinations.

    Words are split at white space and at every term's edge. That tells a model where terms can begin and end, so
    scores on GENIA overstate accuracy on raw text.
    A document for each sentence, as the published splits cut through articles.
    """
    for article in parse_xml(source).every("article"):
        name = article.findtext("articleinfo/bibliomisc", "")
        for node in article.every(".//sentence"):
            if (sentence := _genia_sentence(source, node)).words:
                yield replace(document_of_words([sentence], None, source.counted), extra={"article": name})


def _genia_sentence(source: Source, sentence: Node) -> TokenisedSentence:
    words: list[str] = []
    labels: dict[range, str] = {}

    def visit(node: Element) -> None:
        start = len(words)
        words.extend((node.text or "").split())
        for child in node:
            visit(child)
            words.extend((child.tail or "").split())
        if (kind := node.get("sem")) is None or start == len(words):
            return
        span = range(start, len(words))
        label = next((label for label in _GENIA_LABELS if kind.startswith(f"G#{label}")), None)
        if label is None:
            source.note(sentence.line, "GENIA's coordinations, and terms outside its five usual labels, left out")
        elif span not in labels or label == "protein":  # one label a span: protein, or else the inner one
            labels[span] = label

    visit(sentence)
    return TokenisedSentence(words, list(labels.items()))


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


def _read_coref(source: Source, options: ReadOptions) -> Iterator[Document]:
    """OntoNotes' `.coref` files: a tokenised sentence a line, with nested `<COREF>` tags, in `<TEXT>` parts.

    They look like XML, but `&` and `<` may stand bare in them.
    """
    name, part = source.file_name.removesuffix(".coref"), None
    for number, line in source.lines():
        sentence: list[str] = []
        for piece in filter(str.strip, _COREF_TAG.split(line)):
            tag = piece.split()[0].strip("<>") if _COREF_TAG.fullmatch(piece) else None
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
                    raise source.unexpected(number, "an ID, and IDENT or APPOS as TYPE", piece)
                part.opened.append(_Link(number, attributes, part.words))
            elif tag == "/COREF":
                if not part.opened:
                    raise source.error(number, f"this </COREF> closes no mention in the document {part.id}.")
                part.closed.append(part.opened.pop()._replace(stop=part.words))
            elif tag == "/TEXT":
                yield _coref_document(source, part)
                part, sentence = None, []
            else:
                raise source.error(number, f"expected </TEXT> to end the document {part.id} before {quote(piece)}.")
    if part:
        raise source.error(part.line, f"the document {part.id}, which begins here, has no </TEXT>.")


def _coref_document(source: Source, part: _Part) -> Document:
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
        mention = source.counted(chained(document, start, stop - 1, attributes["ID"]))
        if attributes["TYPE"] == "IDENT":
            mentions.append(mention)
        else:
            spans = [list(span) for span in mention.spans]
            appositions.append({"id": attributes["ID"], "role": attributes.get("SUBTYPE"), "spans": spans})
    extra = {OURS: {"appositions": appositions}} if appositions else {}
    return replace(document, mentions=tuple(mentions), extra=extra, _origin=source.place(part.line))


MARKED_TEXT = Format("marked-text", _has_marks, _read_lines)
GENIA = Format("genia", has_root("set"), _read_genia)
ONTONOTES_COREF = Format("ontonotes-coref", starts_with(_COREF_START), _read_coref)
