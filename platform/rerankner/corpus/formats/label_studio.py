"""Label Studio's exports: JSON, with `data` and `annotations`; and JSON-MIN and CSV, with a record an annotation.

An export names the tag that showed a text, but leaves out the configuration that ties the tag to a key of the data.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from rerankner._errors import InputError, quote
from rerankner.corpus.document import Document, Span
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.html_text import Page
from rerankner.corpus.formats.review import merged, note_thrown_out, skip_unannotated
from rerankner.corpus.formats.tools import CARRIED, KINDS, restored
from rerankner.corpus.reading.annotations import Annotation, place_mentions
from rerankner.corpus.reading.facts import DANGLING, UNREADABLE, Link, details_of, is_name
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import Record, first_record, list_under, record_id, records
from rerankner.corpus.reading.source import Source, Where, text_problem

_ADDRESS = re.compile(r"(?:\w+://|/data/)\S+")

_OWN_KEYS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}


class _Region(NamedTuple):
    id: str | None
    on: str  # the name of its text's tag; in JSON-MIN, that of its labels' tag
    value: Record
    features: Sequence[tuple[str, str]] = ()  # the answers of `perRegion` controls, by the controls' names

    @property
    def is_in_html(self) -> bool:
        return "globalOffsets" in self.value or str(self.value.get("start")).startswith("/")

    @property
    def quoted(self) -> str | None:
        return quoted if isinstance(quoted := self.value.get("text"), str) else None


class _Answer(NamedTuple):
    regions: list[_Region]
    links: list[Link]

    def about(self, key: str | None, keys: Mapping[str, str]) -> "_Answer":
        """The part that is on one of the task's texts."""
        elsewhere = {region.id for region in self.regions if keys[region.on] != key}
        links = [link for link in self.links if link.label in KINDS or link.head not in elsewhere]
        return _Answer([region for region in self.regions if keys[region.on] == key], links)


class _Task(NamedTuple):
    where: Where
    id: str | int | None
    data: Record
    answers: list[_Answer] | None  # None if they were all thrown out
    regions: Sequence[_Region]  # of all of them


class _Text(NamedTuple):
    content: str
    page: Page | None = None
    turns: Sequence[int] = ()  # where each paragraph of a dialogue starts

    def annotations(self, source: Source, where: Where, region: _Region) -> list[Annotation]:
        if not (labels := _labels_of(region.value)):
            source.note(where, "Regions with no label, skipped")
            return []
        (start, end), quoted = self._span(source, where, region), region.quoted
        if quoted and "\\n" not in self.content[start:end]:
            quoted = quoted.replace("\\n", " ")
        return [Annotation(where, label, [(start, end)], quoted, details_of(region.features)) for label in labels]

    def _span(self, source: Source, where: Where, region: _Region) -> Span:
        def integers(record: object, *keys: str) -> Span:
            return source.value(where, record, keys[0], int), source.value(where, record, keys[1], int)

        value = region.value
        if self.page and "globalOffsets" in value:
            span = self.page.span(*integers(value["globalOffsets"], "start", "end"))
            if region.quoted in (None, self.content[span[0] : span[1]]) or "startOffset" not in value:
                return span
        elif "startOffset" not in value:
            return integers(value, "start", "end")
        first, last = (self._start_of(str(value.get(key))) for key in ("start", "end"))
        if first is None or last is None:
            if self.page and "globalOffsets" in value:
                return span
            raise source.error(where, f"the text has no part {quote(value.get('start' if first is None else 'end'))}.")
        start, end = integers(value, "startOffset", "endOffset")
        return self.page.span(first + start, last + end) if self.page else (first + start, last + end)

    def _start_of(self, part: str) -> int | None:
        if self.page:
            return self.page.start_of(part)
        return self.turns[int(part)] if re.fullmatch("[0-9]{1,9}", part) and int(part) < len(self.turns) else None


def _labels_of(value: object) -> list[Any] | None:
    """None unless it is a region. A taxonomy's label is the last of its path."""
    match value:
        case {"labels": labels} | {"hypertextlabels": labels} | {"htmllabels": labels} | {"paragraphlabels": labels}:
            return labels if isinstance(labels, list) else [labels]
        case {"taxonomy": [*paths], "start": _}:
            return [path[-1] if isinstance(path, list) and path else path for path in paths]
    return None


def _has_text(task: _Task, key: str | None) -> bool:
    return any(name == key and any(lines) for name, lines in _texts(task.data))


def _text_of(source: Source, task: _Task, key: str | None, *, is_html: bool) -> _Text:
    """With no key, since the file has no region to go by, it is the task's only text or the one called `text`."""
    texts = dict(_texts(task.data))
    key = key or (next(iter(texts)) if len(texts) == 1 else "text")
    lines = texts.get(key)
    content = task.data.get(key) if lines is None else "\n".join(lines)
    if problem := text_problem(content):
        raise source.error(task.where, f"the task's {key!r} {problem}; its keys are {quote([*texts])}.")
    assert isinstance(content, str)
    if is_html:
        return _Text((page := Page(content)).text, page)
    return _Text(content, turns=[*accumulate((len(line) + 1 for line in lines or ()), initial=0)][:-1])


def _paired_keys(source: Source, tasks: Sequence[_Task]) -> dict[str, str]:
    """For each name that regions are on, the key whose texts hold what they quote, or else the key of that name."""
    evidence: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for task in tasks:
        texts = {key: "\n".join(lines) for key, lines in _texts(task.data)} if task.regions else {}
        for region in task.regions:
            for key, text in (texts or {"text": ""}).items():
                evidence[region.on][key].update(_signs(region, text) if len(texts) > 1 else ())
    keys = {}
    for name, by_key in evidence.items():
        is_alone = len(evidence) == 1
        ranks = {
            key: (signs["exact"], signs["held"], key == name, signs["fits"], key == "text" and is_alone)
            for key, signs in by_key.items()
        }
        best = [key for key, rank in ranks.items() if rank == max(ranks.values())]
        if len(best) > 1 and not all(len({dict(_texts(t.data)).get(key) for key in best}) == 1 for t in tasks):
            raise InputError(
                f"{source.name}: the regions on {quote(name)} could be in the text under {quote(best[0])} or under "
                f"{quote(best[1])}. Rename the right key of the tasks to {quote(name)}."
            )
        keys[name] = "text" if "text" in best else best[0]
        source.notes.detect(f"regions on {quote(name)} in the text under {quote(keys[name])}")
    _refuse_addresses(source, tasks, keys)
    return keys


def _refuse_addresses(source: Source, tasks: Sequence[_Task], keys: Mapping[str, str]) -> None:
    for task in tasks:
        for region in task.regions[:1]:
            text = task.data.get(keys[region.on])
            if isinstance(text, str) and _ADDRESS.fullmatch(text) and not (region.quoted and region.quoted in text):
                raise source.error(task.where, f"the task has only its text's address, {quote(text)}. Put the text in.")


def _signs(region: _Region, text: str) -> Iterator[str]:
    start, end = region.value.get("start"), region.value.get("end")
    if type(start) is int and type(end) is int and end <= len(text):
        yield "fits"
        if text[start:end] == region.quoted:
            yield from ("exact", "held")
            return
    if region.quoted and region.quoted in text:
        yield "held"


def _texts(data: Record, prefix: str = "") -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each with its key, dotted if it is nested, as one string or as the turns of a dialogue."""
    for key, value in data.items():
        if isinstance(value, str):
            yield prefix + key, (value,)
        elif isinstance(value, dict) and key != CARRIED and prefix.count(".") < 5:
            yield from _texts(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and all(map(_is_turn, value)):
            yield prefix + key, tuple(turn["text"] for turn in value)


def _is_turn(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("text"), str) and _labels_of(value) is None


def recognises(source: Source) -> bool:
    keys = set(first := first_record(source))
    is_exported = {"data", "annotations"} <= keys or {"annotation_id", "annotator"} <= keys
    return "mentions" not in keys and (is_exported or any("label" not in each.value for each in _regions(first)))


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    tasks = [_task(source, where, record) for where, record in records(source)]
    keys = _paired_keys(source, tasks)
    shown: Sequence[str | None] = sorted({*keys.values()}) or (None,)
    pages = {keys[region.on] for task in tasks for region in task.regions if region.is_in_html}
    for task in tasks:
        answers = task.answers if options.annotated else [_Answer([], [])]
        if answers is None:
            note_thrown_out(source, task.where)
            continue
        if not answers:
            skip_unannotated(source, task.where, options)
            continue
        for key in shown:
            own = [answer.about(key, keys) for answer in answers]
            if len(shown) > 1 and not _has_text(task, key) and not any(answer.regions for answer in own):
                continue
            text = _text_of(source, task, key, is_html=key in pages)
            name = task.id if len(shown) == 1 or task.id is None else f"{task.id}:{key}"
            yield merged([_document(source, task, text, name, each, options) for each in own], options, source.notes)


def _document(
    source: Source, task: _Task, text: _Text, id: str | int | None, answer: _Answer, options: ReadOptions
) -> Document:
    given = [(region.id, each) for region in answer.regions for each in text.annotations(source, task.where, region)]
    found = place_mentions(source, text.content, [each for _, each in given], options)
    document = Document(text=text.content, id=id, mentions=found, _origin=source.place(task.where))
    return restored(source, task.where, document, task.data, [id for id, _ in given], answer.links)


def _task(source: Source, where: Where, record: Record) -> _Task:
    if "annotations" in record:
        data, answers = source.value(where, record, "data", dict), _answers(source, where, record)
    else:
        regions = _regions(record)
        data = {key: value for key, value in record.items() if key not in _OWN_KEYS and value != ""}
        answers = [_Answer(regions, [])] * bool(regions or record.get("annotation_id") not in (None, ""))
        kind = "Tasks exported without their relations, which join fragments and chains (export JSON)"
        source.note(where, kind, CARRIED in data)
    regions = [region for answer in answers or () for region in answer.regions]
    return _Task(where, record_id(record, "id"), data, answers, regions)


def _regions(record: Record) -> list[_Region]:
    """Of JSON-MIN, where the project's own names are their keys."""
    lists = ((name, value) for name, value in record.items() if isinstance(value, list))
    return [_Region(None, name, each) for name, value in lists for each in value if _labels_of(each) is not None]


def _answers(source: Source, where: Where, record: Record) -> list[_Answer] | None:
    """Each annotator's labelled regions; only the ground truth's, if one is marked."""
    given = source.value(where, record, "annotations", list)
    if not (kept := [each for each in given if not _is_thrown_out(each)]) and given:
        return None
    truth = [each for each in kept if isinstance(each, dict) and each.get("ground_truth")]
    return [_answer(source, where, source.value(where, each, "result", list)) for each in truth or kept]


def _is_thrown_out(annotation: Any) -> bool:
    match annotation:
        case {"was_cancelled": True} | {"skipped": True} | {"last_action": "rejected" | "skipped"}:
            return True
        case {"reviews": [*reviews]} if annotation.get("last_action") is None and reviews:
            return all(isinstance(review, dict) and review.get("accepted") is False for review in reviews)
    return False


def _answer(source: Source, where: Where, results: list[Any]) -> _Answer:
    regions: list[_Region] = []
    links: list[Link] = []
    values: dict[str | None, list[tuple[str, Record]]] = defaultdict(list)
    for result in results:
        match result:
            case {"value": dict(value)}:
                values[id := str(result.get("id"))].append((str(result.get("from_name")), value))
                if _labels_of(value) is not None:
                    regions.append(_Region(id, str(result.get("to_name", "text")), value))
            case {"type": "relation", "from_id": _, "to_id": _}:
                links += _links(where, result)
            case _:
                source.note(where, UNREADABLE)
    # On a region that has a label, a taxonomy is an attribute.
    labelled = {region.id for region in regions if "taxonomy" not in region.value} - {"None"}
    kept = [region for region in regions if "taxonomy" not in region.value or region.id not in labelled]
    features = {}
    for key, given in values.items():
        if key in labelled:
            features[key] = [(name, each) for name, value in given for each in _choices(value) if is_name(name + each)]
        else:
            source.note(where, DANGLING, sum(_labels_of(value) is None for _, value in given))
    return _Answer([region._replace(features=features.get(region.id, ())) for region in kept], links)


def _links(where: Where, relation: Record) -> Iterator[Link]:
    """A project need not give its relations any labels."""
    ends = str(relation["from_id"]), str(relation["to_id"])
    for label in list_under(relation, "labels") or ["Relation"]:
        if relation.get("direction") != "left":
            yield Link(where, label, *ends)
        if relation.get("direction") in ("left", "bi"):
            yield Link(where, label, *reversed(ends))


def _choices(value: Record) -> Iterator[str]:
    """What was chosen or typed. A region's own `text` is no list."""
    yield from map(str, (*list_under(value, "choices"), *list_under(value, "text")))
    yield from (str(path[-1]) for path in list_under(value, "taxonomy") if isinstance(path, list) and path)
    yield from (str(value[key]) for key in ("number", "rating", "datetime") if value.get(key) is not None)


LABEL_STUDIO = Format("label-studio", recognises, read, copies="each answer")
