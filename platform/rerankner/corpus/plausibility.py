"""Warns of a corpus that was read without an error but is unlikely to be what its file means, whatever the format."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from rerankner._errors import quote
from rerankner.corpus.document import Document
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.syntax import are_syntax

_SAMPLE, _LONGEST = 200, 2000  # documents, and characters of each, that are enough to judge words by
_FEWEST_WORDS = 8
_NUMBER = re.compile(r"[0-9]+(?:[-.:][0-9]+)*")
_GARBLED = re.compile("Ã[\xa0-\xbf]|â€|ï»¿")  # what accented letters, quotation marks and a byte order mark become
_HALF = re.compile(r"[BIELSUbi][-_].*|.*[-_][BI]|[BIO]|.*[|+][BIELSU]-.*")


def note_misreadings(documents: Sequence[Document], location: str, notes: Notes) -> None:
    for document in documents:
        note_garbled(document, location, notes)
    for symptom, remedy in _symptoms(documents):
        notes.add(f"Corpora that look misread, as {symptom}. {remedy}", location)


def note_garbled(document: Document, location: str, notes: Notes) -> None:
    if not document.text.isascii() and (garbled := _GARBLED.search(document.text)):
        kind = "Texts in which UTF-8 was taken for Windows-1252, by `encoding` or before they were saved"
        notes.add(kind, f"{document._origin or location}, {quote(garbled[0])}")


def _symptoms(documents: Sequence[Document]) -> Iterator[tuple[str, str]]:
    sample = documents[:: len(documents) // _SAMPLE + 1]
    words = Counter(word for document in sample for word in document.text[:_LONGEST].split())
    labels = Counter(mention.label for document in sample for mention in document.mentions or ())
    if words.total() < _FEWEST_WORDS:
        return
    commonest = quote([label for label, _ in labels.most_common(3)])
    if _share(words, _NUMBER) > 0.9:
        yield "nearly all the words are numbers", "Name the words' column in `word_column`"
    elif are_syntax(words):
        yield "most words are parts of speech", "Name the words' column in `word_column`"
    if are_syntax(labels):
        yield f"the labels are parts of speech or chunks, {commonest}", "Name the entities' column in `tag_columns`"
    elif _share(labels, _HALF) > 0.5:
        yield f"the labels are parts of tags, {commonest}", "Check `format`, or merge them with `rename`"
    elif _share(labels, _NUMBER) > 0.9:
        yield f"the labels are numbers, {commonest}", "Name them with `tag_names` or `rename`"
    elif _covered(sample) > 0.9:
        remedy = "If one of the labels stands for O, list the others in `labels`; or else check `tag_columns`"
        yield f"nearly every word is in a mention, with labels such as {commonest}", remedy
    texts = Counter(document.text for document in documents if len(document.text) >= 20)  # "Thank you ." may recur
    if 3 * (texts.total() - len(texts)) > len(documents) > 1:
        [(text, count)] = texts.most_common(1)
        yield f"many texts recur, such as {quote(text)} {count} times", "Merge the copies with `annotators`"


def _share(values: Counter[str], pattern: re.Pattern[str]) -> float:
    return sum(count for value, count in values.items() if pattern.fullmatch(value)) / (values.total() or 1)


def _covered(documents: Sequence[Document]) -> float:
    """The share of the letters and digits that are in a mention."""
    inside = total = 0
    for document in documents:
        text, reach = document.text[:_LONGEST], 0
        total += sum(map(str.isalnum, text))
        for start, end in sorted(span for mention in document.mentions or () for span in mention.spans):
            inside += sum(map(str.isalnum, text[max(start, reach) : end]))
            reach = max(reach, end)
    return inside / (total or 1)
