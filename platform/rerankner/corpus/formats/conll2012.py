"""The entities in CoNLL-2012's columns, as OntoNotes is distributed: the word fourth, and `(ORG*` ... `*)` eleventh."""

import re
from collections.abc import Iterator, Sequence

from rerankner._errors import quote
from rerankner.corpus.document import Document, TokenisedSentence, document_of_words
from rerankner.corpus.formats.format import Format
from rerankner.corpus.options import ReadOptions
from rerankner.corpus.source import Source

_WORD, _ENTITIES, _COLUMNS = 3, 10, 12
_BEGIN = re.compile(r"#begin document \((.*)\);? *(?:part (\S+))?")
_BRACKETS = re.compile(r"((?:\([^\s()*]+)*)\*?(\)*)")


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    id, opened_at = None, 0
    sentences: list[TokenisedSentence] = []
    rows: list[tuple[int, list[str]]] = []
    for number, line in source.lines():
        if line.strip() and not line.startswith("#"):
            if id is None:
                raise source.error(number, "expected '#begin document (name); part 000' before the first word.")
            rows.append((number, line.split("\t") if line.count("\t") >= _COLUMNS - 1 else line.split()))
            continue
        if rows:
            sentences.append(_sentence(source, rows))
            rows = []
        if begin := _BEGIN.match(line):
            if id is not None:
                break
            id, opened_at = f"{begin[1]}:{begin[2] or 0}", number
        elif line.startswith("#end document"):
            yield document_of_words(sentences, id)
            id, sentences = None, []
    if id is not None:
        raise source.error(opened_at, "the document that begins here has no '#end document'.")


def _sentence(source: Source, rows: Sequence[tuple[int, list[str]]]) -> TokenisedSentence:
    mentions: list[tuple[Sequence[int], str]] = []
    opened: list[tuple[int, str]] = []
    for index, (line, cells) in enumerate(rows):
        if len(cells) < _COLUMNS or not cells[_WORD].strip():
            raise source.error(
                line, f"expected {_COLUMNS} or more columns with the word fourth, but found {quote(cells)}."
            )
        if cells[_WORD] == "[WORD]":
            raise source.error(line, "this is a skeleton, whose words are masked. Read the *_conll files made from it.")
        cell = cells[_ENTITIES].strip()
        if not (brackets := _BRACKETS.fullmatch("*" if cell in ("-", "_") else cell)):
            raise source.error(line, f"expected *, (LABEL*, *) or (LABEL) in column 11, but found {quote(cell)}.")
        opened += [(index, label) for label in brackets[1].split("(")[1:]]
        for _ in brackets[2]:
            if not opened:
                raise source.error(line, "this ) in column 11 closes no mention.")
            start, label = opened.pop()
            mentions.append((range(start, index + 1), label))
    if opened:
        raise source.error(rows[opened[0][0]][0], "the mention that opens here is not closed in its sentence.")
    return TokenisedSentence([cells[_WORD].strip() for _, cells in rows], mentions)


CONLL2012 = Format("conll2012", lambda source: source.head.startswith("#begin document"), read)
