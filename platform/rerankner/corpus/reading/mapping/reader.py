"""Reads a file by a mapping, whether that was set, inferred or taken from the table of formats."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from jmespath.exceptions import JMESPathError

from rerankner._errors import InputError, quote
from rerankner.corpus.concept_ids import listed_ids
from rerankner.corpus.document import Document, Span, document_of_words
from rerankner.corpus.formats import review
from rerankner.corpus.formats.listed_words import sentence_of
from rerankner.corpus.formats.word_json import tagged_documents
from rerankner.corpus.reading.annotations import (
    COUNTINGS,
    Annotation,
    is_quoted_as,
    place_mentions,
    with_crlf_counted,
)
from rerankner.corpus.reading.facts import UNREADABLE, Link, details_of, is_name, linked
from rerankner.corpus.reading.mapping.paths import Paths, at
from rerankner.corpus.reading.mapping.trees import KEY, PARENT, is_xml, trees, with_places
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source, Where

_Placed = tuple[Where, Any]

WORD = re.compile(r"\S+")
NO_SPAN = "-1~-1"  # MAE's and MedTator's mark of a tag on the whole document
_NUMBER = re.compile(r"\s*([0-9]{1,12})(?:\.0)?\s*")  # pandas adds .0 to a column with gaps
_NUMBERS = re.compile(r"[\[(]*[0-9]{1,12}(?:[-~:;, \[\]()]{1,5}[0-9]{1,12})+[\])]*")


@dataclass
class _Answer:
    """One annotator's work on a text."""

    annotations: list[Annotation] = field(default_factory=list)
    ids: list[Hashable] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)


@dataclass
class _Text:
    where: Where
    id: str | int | None
    content: Any  # a string, or a list of words
    answers: list[_Answer]


def read_mapped(
    paths: Paths, source: Source, options: ReadOptions, rows: Iterable[_Placed] | None = None
) -> Iterator[Document]:
    """`rows` stand in for the file's records."""
    has_offsets = paths.spans or paths.indices or (paths.start and (paths.end or paths.length))
    if not (paths.tags and paths.text) and not (paths.label and has_offsets):
        raise InputError("A mapping needs `label`, with `spans` or with `start` and `end`. Or else `text` and `tags`.")
    try:
        yield from _read(paths, source, options, rows)
    except (JMESPathError, TypeError) as error:  # the second is how JMESPath compares a string with a number
        raise InputError(f"{source.name}: a path of the mapping does not suit it: {str(error)[-200:]}") from None
    except RecursionError:
        raise InputError(f"{source.name} is nested too deeply to be read by a mapping.") from None


def _read(paths: Paths, source: Source, options: ReadOptions, rows: Iterable[_Placed] | None) -> Iterator[Document]:
    looks_up = any(name in str(paths.given) for name in (PARENT, KEY))

    def documents(source: Source) -> Iterator[_Placed]:
        return _within(source, trees(source) if rows is None else rows, paths.documents, looks_up)

    if paths.tags:
        gold = review.gold_records(source, options, documents)
        keys = {"id": paths.id, "words": paths.text, "tags": paths.tags}
        tagged = ((where, {key: at(path, each) for key, path in keys.items()}) for where, each in gold)
        yield from tagged_documents(source, tagged, "words", "tags", options)
        return
    if paths.mentions:
        texts = _texts(paths, source, review.gold_records(source, options, documents), options)
    else:
        texts = _texts_of_rows(paths, source, documents(source))
    if paths.texts_id:
        texts = _from_table(paths, source, texts, looks_up)
    elif not paths.text:
        texts = _from_files(paths, source, texts)

    plain = []
    for text in texts:
        if not isinstance(text.content, list):
            source.string(text.where, text.content, f"the text under {paths.text!r}")
            plain.append(text)
        elif copies := [*_of_words(paths, source, text, options)]:
            yield review.merged(copies, options, source.notes, source.name)
    yield from _of_characters(paths, source, plain, options)


def _within(source: Source, records: Iterable[_Placed], path: str | None, looks_up: bool) -> Iterator[_Placed]:
    for where, record in records:
        record = with_places(record) if looks_up else record
        if path is None:
            yield where, record
            continue
        for number, each in enumerate(_list_at(source, where, record, path), start=1):
            if not isinstance(each, dict):
                raise source.unexpected(where, f"objects under {path!r}", each)
            yield f"{f'line {where}' if isinstance(where, int) else where}, document {number}", each


def _list_at(source: Source, where: Where, value: object, path: str) -> list[Any]:
    if isinstance(found := at(path, value), list):
        return found
    if is_xml(source) and not str(found or "").strip():  # which has no other way to write an empty list
        return []
    raise source.unexpected(where, f"a list under {path!r}", value if found is None else found)


def _texts(paths: Paths, source: Source, documents: Iterable[_Placed], options: ReadOptions) -> Iterator[_Text]:
    for where, document in documents:
        if answers := _answers(paths, source, where, document, options) if options.annotated else [_Answer()]:
            id = at(paths.id, document)
            yield _Text(where, id if type(id) in (str, int) else None, _content(paths, document), answers)


def _content(paths: Paths, document: object) -> Any:
    """The text, or else its line in another file."""
    return at(paths.line if paths.texts_id or not paths.text else paths.text, document)


def _answers(paths: Paths, source: Source, where: Where, document: Any, options: ReadOptions) -> list[_Answer]:
    """Empty if the document is left out."""
    assert paths.mentions
    if at(paths.discarded, document):
        review.note_thrown_out(source, where)
        return []
    given = [document]
    if paths.answers:
        given = _list_at(source, where, document, paths.answers) if at(paths.answers, document) else []
    if not (given := [each for each in given if is_xml(source) or at(paths.mentions, each) is not None]):
        review.skip_unannotated(source, where, options)
        return []
    if at(paths.unreviewed, document) and not review.keeps_unfinished(source, where, options, "has not been reviewed"):
        return []
    if paths.answers:
        placed = [(where, each if isinstance(each, dict) else {}) for each in given]
        given = [each for _, each in review.gold_records(source, options, lambda _: iter(placed))]
    answers = []
    for each in given:
        by_annotator: dict[str, _Answer] = defaultdict(_Answer)
        for place, entry in enumerate(_list_at(source, where, each, paths.mentions)):
            _add(paths, source, where, entry, place, by_annotator[str(at(paths.annotator, entry))])
        links = [*_links(paths, source, where, each)]
        for answer in by_annotator.values() or [_Answer()]:
            own = {*answer.ids} if len(by_annotator) > 1 else None
            answers.append(replace(answer, links=[link for link in links if own is None or link.head in own]))
    return answers


def _texts_of_rows(paths: Paths, source: Source, rows: Iterable[_Placed]) -> Iterator[_Text]:
    """A row with no offsets and no label stands for a text without mentions."""
    found: dict[Hashable, tuple[_Text, dict[str, _Answer]]] = {}
    key = ("", "")
    for place, (where, row) in enumerate(rows):
        id, content = _cell(paths.id, row).strip(), _content(paths, row)
        given = (id, "" if content is None else str(content))
        key = given if given[1] or id not in ("", key[0]) else key  # they may be filled in only once
        if key not in found:
            found[key] = _Text(where, id or None, "" if content is None else content, []), defaultdict(_Answer)
        answer = found[key][1][_cell(paths.annotator, row)]
        if any(_cell(path, row).strip() for path in (paths.start, paths.end, paths.length, paths.spans, paths.label)):
            _add(paths, source, where, row, place, answer)
    if not found:
        yield _Text(1, None, "", [_Answer()])
    for text, by_annotator in found.values():
        yield replace(text, answers=[*by_annotator.values()])


def _cell(path: str | None, row: object) -> str:
    return "" if (value := at(path, row)) is None else str(value)


def _add(paths: Paths, source: Source, where: Where, entry: object, place: int, answer: _Answer) -> None:
    if review.is_thrown_out(source, where, entry):
        return
    if at(paths.spans, entry) == NO_SPAN:
        source.note(where, "Annotations with no span, skipped")
        return
    if not (spans := _spans(paths, entry)):
        offsets = " and ".join(
            map(repr, filter(None, (paths.indices, paths.spans, paths.start, paths.end, paths.length)))
        )
        raise source.unexpected(where, f"a mention with whole numbers from 0 up under {offsets}", entry)
    labels, quoted = at(paths.label, entry), at(paths.quote, entry)
    source.note(where, "Regions with no label, skipped", labels == [])
    details = _details(paths, source, where, entry) if paths.concepts or paths.attributes else {}
    for label in labels if isinstance(labels, list) else [labels]:
        if not isinstance(label, str):
            raise source.unexpected(where, f"a mention with a label under {paths.label!r}", entry)
        label = label if paths.mentions else label.strip()
        answer.annotations.append(Annotation(where, label, spans, quoted if is_name(quoted) else None, details))
        answer.ids.append(str(at(paths.mention_id, entry) if paths.mention_id else place))


def _spans(paths: Paths, entry: object) -> list[Span]:
    if paths.indices:
        return [(index, index + 1) for index in numbers_in(at(paths.indices, entry))]
    if paths.spans:
        given = stated_spans(at(paths.spans, entry))
    else:
        given = stated_spans(at(paths.start, entry), at(paths.end or paths.length, entry))
    return counted_spans(given, paths.first, bool(paths.length), paths.ends == "inclusive")


def numbers_in(value: object) -> list[int]:
    """Empty unless it is a whole number, or several in lists or in a string."""
    if isinstance(value, list):
        found = [*map(numbers_in, value)]
        return [number for each in found for number in each] if all(found) else []
    if type(value) is int:
        return [value] * (value >= 0)
    if isinstance(value, str | float) and (number := _NUMBER.fullmatch(str(value))):
        return [int(number[1])]
    return [*map(int, re.findall("[0-9]+", value))] if isinstance(value, str) and _NUMBERS.fullmatch(value) else []


def stated_spans(*values: object) -> list[Span]:
    """From starts and ends that alternate in one value, or that have a value each. Empty if they do not pair up."""
    numbers = [*map(numbers_in, values)]
    starts, ends = numbers if len(numbers) == 2 else (numbers[0][::2], numbers[0][1::2])
    return [*zip(starts, ends, strict=True)] if len(starts) == len(ends) else []


def counted_spans(stated: Iterable[Span], first: int, are_lengths: bool, is_inclusive: bool) -> list[Span]:
    return [(start - first, (start + end if are_lengths else end + is_inclusive) - first) for start, end in stated]


def _details(paths: Paths, source: Source, where: Where, entry: object) -> dict[str, Any]:
    ids, given = at(paths.concepts, entry), at(paths.attributes, entry) or []
    listed = [id for id in (ids if isinstance(ids, list) else [ids]) if id not in (None, "")]
    concepts = [str(id) for id in listed if type(id) is int or is_name(id)]
    if isinstance(given, dict):
        given = [{"name": name, "value": value} for name, value in given.items()]
    features = []
    for each in given if isinstance(given, list) else [given]:
        match each:
            case {"value": None | ""}:
                pass
            case {"name": name, "value": str() | int() | float() as value} if is_name(name) and is_name(str(value)):
                features.append((name, str(value)))
            case _:
                source.note(where, UNREADABLE)
    source.note(where, UNREADABLE, len(listed) - len(concepts))
    return details_of(features) | ({} if ids in (None, "") else {"concepts": listed_ids(concepts) or ()})


def _links(paths: Paths, source: Source, where: Where, answer: object) -> Iterator[Link]:
    for relation in found if isinstance(found := at(paths.relations, answer), list) else ():
        match relation:
            case {"label": label, "head": str(head) | int(head), "tail": str(tail) | int(tail)}:
                yield Link(where, label, str(head), str(tail))
            case _:
                source.note(where, UNREADABLE)


def _from_table(paths: Paths, source: Source, texts: Iterable[_Text], looks_up: bool) -> Iterator[_Text]:
    table = source.companion(PurePosixPath(paths.texts_file).name) if paths.texts_file else source
    contents: dict[str, Any] = {}
    for where, record in _within(table, trees(table), paths.texts, looks_up):
        id, content = _cell(paths.texts_id, record).strip(), at(paths.text, record)
        if not id or content is None or contents.setdefault(id, content) != content:
            raise table.unexpected(where, f"{paths.text!r}, and an id of its own under {paths.texts_id!r}", record)
    unused = dict(contents)
    for text in texts:
        if (id := str(text.id)) not in contents:
            raise source.error(text.where, f"{table.file_name} has no text with the id {quote(text.id)}.")
        unused.pop(id, None)
        yield replace(text, id=id, content=contents[id])
    yield from _unnamed(paths, table, unused)


def _unnamed(paths: Paths, source: Source, contents: dict[str, Any]) -> Iterator[_Text]:
    """With a mention a row, a text that has none has no row either. In other files it would have an empty list."""
    fate = "skipped" if paths.mentions else "taken to have no entities"
    for id, content in contents.items():
        source.note(f"text {quote(id)}", f"Texts that no annotation names, {fate}")
        if not paths.mentions:
            yield _Text(f"text {quote(id)}", id, content, [_Answer()])


def text_names(source: Source, id: object) -> list[str]:
    """Of the file that may hold a document's text."""
    name = PurePosixPath(str(id or "")).name
    return [f"{name.removesuffix('.txt') or source.stem}.txt", *[name] * ("." in name.strip("."))]


def _from_files(paths: Paths, source: Source, texts: Iterable[_Text]) -> Iterator[_Text]:
    lines: dict[Source, dict[str, str]] = {}
    named = set()
    for text in texts:
        file = source.companion(*text_names(source, text.id))
        if not paths.line:
            yield replace(text, id=text.id or source.stem, content=file.text)
            continue
        if file not in lines:
            lines[file] = {f"{file.file_name}:{number - 1}": line for number, line in file.lines() if line.strip()}
        if (id := f"{file.file_name}:{text.content}") not in lines[file]:
            raise source.error(text.where, f"{file.file_name} has no text on line {text.content}, counted from 0.")
        named.add(id)
        yield replace(text, id=id, content=lines[file][id])
    for file, own in lines.items():
        yield from _unnamed(paths, file, {id: line for id, line in own.items() if id not in named})


def _of_characters(paths: Paths, source: Source, texts: Sequence[_Text], options: ReadOptions) -> Iterator[Document]:
    given = [(text.content, each.annotations) for text in texts for each in text.answers]
    if paths.words:
        given = [(text, [*_in_characters(paths, source, text, annotations)]) for text, annotations in given]
        options = options.model_copy(update={"offsets": None})
    if paths.words or paths.ends or paths.first:  # the mapping has settled them
        options = options.model_copy(update={"bounds": None, "votes": None})
    counted = iter(with_crlf_counted(source, given, options))
    for text in texts:
        copies = []
        for answer, annotations in zip(text.answers, counted, strict=False):
            if paths.ends == "inclusive" and options.offsets not in COUNTINGS:
                annotations = [_with_quoted_end(text.content, each) for each in annotations]
            mentions = place_mentions(source, text.content, annotations, options)
            document = Document(text=text.content, id=text.id, mentions=mentions, _origin=source.place(text.where))
            copies.append(linked(source, document, answer.ids, answer.links))
        yield review.merged(copies, options, source.notes, source.name)


def _with_quoted_end(text: str, annotation: Annotation) -> Annotation:
    """Converters to a format with inclusive ends often write exclusive ones, and the quoted text shows it."""
    shorter = [(start, end - 1) for start, end in annotation.spans]
    return annotation._replace(spans=shorter) if text[slice(*shorter[0])] == annotation.quoted else annotation


def _in_characters(paths: Paths, source: Source, text: str, annotations: Iterable[Annotation]) -> Iterator[Annotation]:
    words = [word.span() for word in WORD.finditer(text)]
    for each in annotations:
        _check_range(paths, source, each, len(words))
        yield each._replace(spans=[(words[start][0], words[end - 1][1]) for start, end in each.spans])


def _check_range(paths: Paths, source: Source, annotation: Annotation, words: int) -> None:
    if not all(0 <= start < end <= words for start, end in annotation.spans):
        ends = "" if paths.indices else f", and ends are {paths.ends or 'exclusive'}"
        numbers = f"from {paths.first} to {words - 1 + paths.first}"
        problem = f"a mention of {quote(annotation.label)} must have words {numbers}{ends}."
        raise source.misfit(annotation.where, problem)


def _of_words(paths: Paths, source: Source, text: _Text, options: ReadOptions) -> Iterator[Document]:
    words = source.words(text.where, [*text.content])
    for answer in text.answers:
        mentions, ids, details = [], [], []
        for id, each in zip(answer.ids, answer.annotations, strict=True):
            _check_range(paths, source, each, len(words))
            ranges = [range(*span) for span in each.spans]
            source.count_characters(sum(map(len, ranges[1:])))
            indices = ranges[0] if len(ranges) == 1 else [index for part in ranges for index in part]
            mentions.append((indices, source.label(each.where, each.label)))
            if each.quoted:
                _check_quotation(source, each, " ".join(words[index] for index in indices), options)
            if any(words[index] for index in indices):  # one of blank words is left out
                ids.append(id)
                details.append(each.details)
        if not (sentence := sentence_of(source, text.where, words, mentions if options.annotated else None)).words:
            source.note(text.where, "Sentences with no words, skipped")
            return
        document = document_of_words([sentence], text.id, source.counted)
        if any(details):
            detailed = (replace(each, **own) for each, own in zip(document.mentions or (), details, strict=True))
            document = replace(document, mentions=tuple(detailed))
        yield linked(source, document, ids, answer.links)


def _check_quotation(source: Source, annotation: Annotation, found: str, options: ReadOptions) -> None:
    where, quoted = annotation.where, annotation.quoted or ""
    if is_quoted_as(found, quoted):
        return
    if options.offsets in (None, "quoted"):
        advice = "Mend it, or set `offsets` to code-points to trust the numbers."
        raise source.error(where, f"a mention quotes {quote(quoted)}, but its words are {quote(found)}. {advice}")
    source.note(where, "Mentions whose quoted text differs from their offsets, which are used")
