"""The user's last word: phrases that are always a certain mention, or never one."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import regex

from rerankner._checksums import fingerprint
from rerankner._errors import InputError, quote, suggest
from rerankner.corpus.document import Document, Mention, Span, mention_in
from rerankner.corpus.formats.jsonl import to_json
from rerankner.corpus.overlaps import without_clashes
from rerankner.corpus.reading.files import open_location
from rerankner.corpus.reading.named_columns import Columns, Row, data_files
from rerankner.corpus.reading.source import LISTED, Notes
from rerankner.corpus.text.words import pieces, plain

MAX_TERMS, MAX_LENGTH = 1_000_000, 1000

COLUMNS = Columns(("text",), ("label", "id"), "a table of terms, with the columns text and label")

_LONGEST_ABBREVIATION = 4  # letters
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2012\u2013\u2212", "''\"\"-----")
_BLANK_LINE = regex.compile(r"\R\s*?\R|\u2029")
_ROOT = 0


class Term(NamedTuple):
    text: str
    label: str | None  # None for a phrase that is never a mention
    id: str | None = None


class _Phrase(NamedTuple):
    """What all the terms of one spelling say."""

    words: Sequence[str]
    label: str | None
    concepts: tuple[str, ...]

    @property
    def is_abbreviation(self) -> bool:
        letters = [*filter(str.isalpha, "".join(self.words))]
        return len(letters) <= min(_LONGEST_ABBREVIATION, 2 * sum(map(str.isupper, letters)))


class Terms:
    """A trie of their words in lower case, so the time to search a text does not grow with their number."""

    def __init__(self) -> None:
        self._terms: list[Term] = []
        self._steps: dict[tuple[int, str], int] = {}
        self._phrases: dict[int, list[_Phrase]] = {}  # by the node at which they end
        self._names: dict[str, str] = {}  # each id's first phrase

    @classmethod
    def read(cls, location: str, notes: Notes) -> Self:
        files = open_location(location, notes)
        return cls.of_rows(chain.from_iterable(COLUMNS.rows(*each, files.sheet) for each in data_files(files, notes)))

    @classmethod
    def of_rows(cls, rows: Iterable[Row]) -> Self:
        terms, row = cls(), None
        for row in rows:
            term = Term(row.text("text"), row.text("label") or None, row.text("id") or None)
            if not term.text:
                row.source.note(row.where, "Terms without a text, skipped", any(term))
                continue
            try:
                terms._add(term)
            except ValueError as error:
                raise row.source.error(row.where, f"the term {quote(term.text)} {error}.") from None
        if row and "label" not in row.cells:  # under another heading, the labels would all be taken for blank
            raise InputError(
                f"{row.source.name} has no column called label. To forbid a phrase, leave its label blank."
            )
        return terms

    @classmethod
    def of(cls, given: Iterable[Term]) -> Self:
        terms = cls()
        for term in given:
            terms._add(term)
        return terms

    def __len__(self) -> int:
        return len(self._terms)

    @cached_property
    def checksum(self) -> str:
        return fingerprint(self._terms)

    @cached_property
    def labels(self) -> list[str]:
        return sorted({term.label for term in self._terms if term.label})

    def as_json(self) -> bytes:
        return b"[\n" + b",\n".join(to_json(term._asdict()) for term in self._terms) + b"\n]\n"

    def note_new_labels(self, known: Collection[str], notes: Notes) -> None:
        for label in self.labels:
            if label not in known:
                where = f"{quote(label)}. {suggest(label, known)[:200]}"
                notes.add("Labels of terms that the model lacks, added to its own", where, listed=LISTED)

    def applied(self, document: Document, overlaps: Collection[str]) -> Document:
        """Its mentions, as the terms would have them. `overlaps` are the kinds that the model's answers may have."""
        text = document.text
        forced = [
            self._mention(text, span, phrase.label, phrase.concepts)
            for span, phrase in self._matches(text)
            if phrase.label
        ]
        forced.sort(key=lambda mention: mention.spans[0][0] - mention.spans[0][1])  # the longest first
        own = [mention for mention in document.mentions or () if not self._forbids(mention.text)]
        return without_clashes(document, forced, {*overlaps} - {"same"}, others=own)

    def _mention(self, text: str, span: Span, label: str, ids: tuple[str, ...]) -> Mention:
        names = tuple(self._names[id] for id in ids)
        concepts = {"concepts": ids, "concept_names": names, "concept_confidence": 1.0} if ids else {}
        return mention_in(text, [span], label, confidence=1.0, **concepts)

    def _add(self, term: Term) -> None:
        if len(self._terms) >= MAX_TERMS:
            raise ValueError(f"is over the limit of {MAX_TERMS:,} terms")
        if len(term.text) > MAX_LENGTH:
            raise ValueError(f"is over the limit of {MAX_LENGTH:,} characters")
        if term.id and not term.label:
            raise ValueError("has an id, but no label, which would forbid it")
        if not (words := _words(term.text, pieces(term.text))):
            raise ValueError("has no visible character")
        node = _ROOT
        for word in words:
            node = self._steps.setdefault((node, word.casefold()), len(self._steps) + 1)
        phrases = self._phrases.setdefault(node, [])
        place = next((index for index, each in enumerate(phrases) if each.words == words), len(phrases))
        _, label, concepts = phrases[place] if phrases[place:] else (words, term.label, ())
        if label != term.label:
            now, before = (quote(each) if each else "forbidden" for each in (term.label, label))
            raise ValueError(f"is {now} here, but {before} in an earlier row. Keep one")
        concepts += (term.id,) if term.id and term.id not in concepts else ()
        phrases[place : place + 1] = [_Phrase(words, label, concepts)]
        self._terms.append(term)
        if term.id:
            self._names.setdefault(term.id, term.text)

    def _matches(self, text: str) -> Iterator[tuple[Span, _Phrase]]:
        spans = [*pieces(text)]
        words = _words(text, spans)
        folded = [word.casefold() for word in words]
        for first in range(len(words)):
            node, last = _ROOT, first
            while last < len(words) and (node := self._steps.get((node, folded[last]), _ROOT)):
                if last > first and _BLANK_LINE.search(text, spans[last - 1][1], spans[last][0]):
                    break
                if node in self._phrases and (phrase := self._meant(node, words[first : last + 1])):
                    yield (spans[first][0], spans[last][1]), phrase
                last += 1

    def _forbids(self, text: str) -> bool:
        node, words = _ROOT, _words(text, pieces(text))
        for word in words:
            if not (node := self._steps.get((node, word.casefold()), _ROOT)):
                return False
        return (phrase := self._meant(node, words)) is not None and phrase.label is None

    def _meant(self, node: int, words: Sequence[str]) -> _Phrase | None:
        """The one that is spelt so, or else the first whose letter case does not count."""
        phrases = self._phrases.get(node, ())
        exact = (each for each in phrases if each.words == words)
        return next(chain(exact, (each for each in phrases if not each.is_abbreviation)), None)


def _words(text: str, spans: Iterable[Span]) -> list[str]:
    words = (text[start:end] for start, end in spans)
    return [w if w.isascii() else unicodedata.normalize("NFC", plain(w)).translate(_TYPOGRAPHY) for w in words]
