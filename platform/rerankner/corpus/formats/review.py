"""Which annotation is gold: none that was thrown out or left unfinished, and one answer of several annotators."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from rerankner._errors import InputError, quote
from rerankner.corpus.document import Document, Mention, Value
from rerankner.corpus.facts import assembled, attributes_in, concepts_in, place_of, triples
from rerankner.corpus.formats.format import Format
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import Record, records
from rerankner.corpus.reading.source import Notes, Source, Where

UNKNOWN_WORDS = "has words whose status is unknown, which are not words outside every mention"

_Rows = Callable[[Source], Iterator[tuple[Where, Record]]]
_Verdict = Literal["done", "out", "open"]
_WORDS: dict[_Verdict, str] = {
    "done": "accept accepted annotated approved complete completed confirmed correct done finished labeled labelled ok "
    "reviewed submitted valid validated verified",
    "out": "canceled cancelled deleted discard discarded excluded ignore ignored incorrect invalid reject rejected "
    "skip skipped",
    "open": "default draft edited incomplete inprogress needsreview new notreviewed notstarted pending suggested todo "
    "unannotated unlabeled unlabelled unreviewed unverified",
}
_VERDICTS = {word: verdict for verdict, words in _WORDS.items() for word in words.split()}
_STATUS_KEYS = ("status", "review_status", "annotation_status", "answer")
_OUT_IF_TRUE = ("deleted", "discarded", "killed", "rejected", "skipped", "was_cancelled")
_OPEN_IF_FALSE = ("reviewed", "validated")


def skip_unannotated(source: Source, where: Where, options: ReadOptions) -> None:
    """A text that nobody has looked at is not a text without entities."""
    if options.missing_annotations == "error":
        raise source.error(
            where, "the text has no annotation. To leave such texts out, set `missing_annotations` to skip."
        )
    source.note(where, "Texts with no annotation, skipped")


def keeps_unfinished(source: Source, where: Where, options: ReadOptions, problem: str) -> bool:
    """For a text with some annotation, which may not be all or may not be right."""
    if options.missing_annotations == "error":
        advice = "Set `missing_annotations` to skip to leave such texts out, or to keep to read them as they stand."
        raise source.error(where, f"the text {problem}. {advice}")
    is_kept = options.missing_annotations == "keep"
    source.note(where, f"Texts whose annotation is unfinished, {'read as they stand' if is_kept else 'skipped'}")
    return is_kept


def note_thrown_out(source: Source, where: Where) -> None:
    source.note(where, "Tasks that were rejected, discarded or ignored, skipped")


def gold_records(source: Source, options: ReadOptions, rows: _Rows = records) -> Iterator[tuple[Where, Record]]:
    """Those that are gold by their status. A key that has other values too, such as `admitted`, is the user's own."""
    keys: list[str] | None = None
    for where, record in rows(source):
        verdict, reason = verdict_on(record, keys) if options.annotated else ("done", "")
        if verdict != "done" and keys is None:  # most files have no status, and are read only once
            keys = _status_keys(rows(source))
            verdict, reason = verdict_on(record, keys)
        if verdict == "out":
            source.notes.detect(f"{reason} for texts that were thrown out")
            note_thrown_out(source, where)
        elif verdict == "done" or keeps_unfinished(source, where, options, f"has not been reviewed, as {reason} says"):
            yield where, record


def is_thrown_out(source: Source, where: Where, mention: object) -> bool:
    found = isinstance(mention, dict) and (verdict_on(mention)[0] == "out" or mention.get("correct") is False)
    source.note(where, "Mentions that were rejected or deleted, left out", found)
    return found


def _status_keys(rows: Iterator[tuple[Where, Record]]) -> list[str]:
    keys = [*_STATUS_KEYS]
    for _, record in rows:
        keys = [key for key in keys if record.get(key) in (None, "") or _plain(record[key]) in _VERDICTS]
    return keys


def verdict_on(record: Mapping[str, Any], keys: list[str] | None = None) -> tuple[_Verdict, str]:
    for key in _OUT_IF_TRUE:
        if record.get(key) is True:
            return "out", f"{key}: true"
    for key in _STATUS_KEYS if keys is None else keys:
        if key in record and (verdict := _VERDICTS.get(_plain(record[key]), "done")) != "done":
            return verdict, f"{key}: {quote(record[key])}"
    return next((("open", f"{key}: false") for key in _OPEN_IF_FALSE if record.get(key) is False), ("done", ""))


def _plain(value: object) -> str:
    return "".join(filter(str.isalpha, value.lower())) if isinstance(value, str) and len(value) < 20 else ""


def without_copies(
    documents: Sequence[Document], format: Format, location: str, options: ReadOptions, notes: Notes
) -> list[Document]:
    """Sentences may well recur, so a copy has the same name as well as the same text, unless `annotators` is set."""
    names = (str,) if format.copies == "one" else (str, int)
    by_text: dict[Hashable, list[Document]] = defaultdict(list)
    for index, document in enumerate(documents):
        key = (str(document.id), document.text) if isinstance(document.id, names) else index
        by_text[document.text if options.annotators else key].append(document)
    if len(by_text) == len(documents):
        return list(documents)
    kept = []
    for copies in by_text.values():
        if len(copies) > 1:
            notes.add("Documents that occur twice or more, read once", f"{location}, {_shown(copies[0])}")
        if format.copies == "each member":  # so an empty copy only means that its member has not come to it
            copies = [copy for copy in copies if copy.mentions] or copies
        kept.append(merged(copies, options, notes, location))
    return kept


def merged(copies: Sequence[Document], options: ReadOptions, notes: Notes, location: str = "") -> Document:
    first = copies[0]
    if len(copies) == 1:
        return first
    votes = Counter((mention, mention.cluster) for copy in copies for mention in dict.fromkeys(copy.mentions or ()))
    on_facts = Counter(fact for copy in copies for fact in {*concepts_in(copy), *attributes_in(copy), *triples(copy)})
    if disputed := [mention for (mention, _), count in votes.items() if count < len(copies)]:
        case = f"{first._origin or location}: the document {_shown(first)} has annotations that disagree"
        case += f", as on {disputed[0].label} {quote(disputed[0].text)}"
        if options.annotators is None:
            raise InputError(
                f"{case}. Set `annotators` to majority, union, intersection or first. Or, if each annotator or layer "
                "has a folder, name one of those (in an archive, as ARCHIVE::FOLDER)."
            )
        if options.annotators != "first" and any(cluster is not None for _, cluster in votes):
            raise InputError(f"{case}. Chains cannot be merged, so set `annotators` to first.")
    elif any(count < len(copies) for count in on_facts.values()):
        case = f"{place_of(first, location)}, on concepts, attributes or relations"
    else:
        return first
    rule = options.annotators or "first"
    notes.add(f"Texts whose annotators disagree, merged by `annotators: {rule}`", case)
    if rule == "first":
        return first
    needed = {"union": 1, "majority": len(copies) // 2 + 1, "intersection": len(copies)}[rule]
    agreed = {fact for fact, count in on_facts.items() if count >= needed}
    mentions = [_agreed(m, agreed) for copy in copies for m in copy.mentions or () if votes[m, m.cluster] >= needed]
    related = dict.fromkeys(triple for copy in copies for triple in triples(copy) if triple in agreed)
    has_relations = any(copy.relations is not None for copy in copies)
    return assembled(first, mentions, related if has_relations else None, notes, location)


def _agreed(mention: Mention, agreed: Container[Hashable]) -> Mention:
    """A concept that was voted down leaves the question open, and a flag that was is false."""
    concepts = mention.concepts and (tuple(id for id in mention.concepts if (mention, id) in agreed) or None)
    attributes: dict[str, Value] = {}
    for name, value in (mention.attributes or {}).items():
        if isinstance(value, bool):
            attributes[name] = (mention, name, True) in agreed
        elif (mention, name, value) in agreed:
            attributes[name] = value
    return replace(mention, concepts=concepts, attributes=attributes or None)


def _shown(document: Document) -> object:
    return quote(document.text) if document.id is None else document.id
