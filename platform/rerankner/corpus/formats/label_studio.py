"""Label Studio's exports: JSON, with `data` and `annotations`; and JSON-MIN and CSV, with a record an annotation."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.label_studio_texts import Region, Task, Text, has_text, labels_of, paired_keys, text_of
from rerankner.corpus.formats.links import CARRIED, KINDS, Link, restored
from rerankner.corpus.formats.review import note_thrown_out, skip_unannotated
from rerankner.corpus.reading.annotators import merged
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import Record, field, first_record, record_id, records
from rerankner.corpus.reading.source import NOT_MODELLED, Source, Where
from rerankner.corpus.text.offsets import place_mentions

_OWN_KEYS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}


class _Answer(NamedTuple):
    regions: list[Region]
    links: list[Link]


class _Answered(NamedTuple):
    id: str | int | None
    task: Task
    answers: list[_Answer] | None  # None if they were all thrown out


def recognises(source: Source) -> bool:
    keys = set(first := first_record(source) or {})
    is_exported = {"data", "annotations"} <= keys or {"annotation_id", "annotator"} <= keys
    return "mentions" not in keys and (is_exported or any("label" not in each.value for each in _regions(first)))


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    answered = [_answered(source, where, record) for where, record in records(source)]
    keys = paired_keys(source, [each.task for each in answered])
    shown: Sequence[str | None] = sorted({*keys.values()}) or (None,)
    pages = {keys[region.on] for each in answered for region in each.task.regions if region.is_in_html}
    for id, task, answers in answered:
        if not options.annotated:
            answers = [_Answer([], [])]
        if answers is None:
            note_thrown_out(source, task.where)
            continue
        if not answers:
            skip_unannotated(source, task.where, options)
            continue
        for key in shown:
            own = [answer._replace(regions=[r for r in answer.regions if keys[r.on] == key]) for answer in answers]
            if len(shown) > 1 and not has_text(task, key) and not any(answer.regions for answer in own):
                continue
            text = text_of(source, task, key, is_html=key in pages)
            name = id if len(shown) == 1 or id is None else f"{id}:{key}"
            yield merged([_document(source, task, text, name, each, options) for each in own], options, source.notes)


def _document(
    source: Source, task: Task, text: Text, id: str | int | None, answer: _Answer, options: ReadOptions
) -> Document:
    given = [(region.id, each) for region in answer.regions for each in text.annotations(source, task.where, region)]
    found = place_mentions(source, text.content, [each for _, each in given], options)
    document = Document(text=text.content, id=id, mentions=found, _origin=source.place(task.where))
    return restored(source, task.where, document, task.data, [id for id, _ in given], answer.links)


def _answered(source: Source, where: Where, record: Record) -> _Answered:
    if "annotations" in record:
        data, answers = field(source, where, record, "data", dict), _answers(source, where, record)
    else:
        regions = _regions(record)
        data = {key: value for key, value in record.items() if key not in _OWN_KEYS and value != ""}
        answers = [_Answer(regions, [])] * bool(regions or record.get("annotation_id") not in (None, ""))
        kind = "Tasks exported without their relations, which join fragments and chains (export JSON)"
        source.note(where, kind, CARRIED in data)
    task = Task(where, data, [region for answer in answers or () for region in answer.regions])
    return _Answered(record_id(record, "id"), task, answers)


def _regions(record: Record) -> list[Region]:
    """Of JSON-MIN, where the project's own names are their keys."""
    lists = ((name, value) for name, value in record.items() if isinstance(value, list))
    return [Region(None, name, each) for name, value in lists for each in value if labels_of(each) is not None]


def _answers(source: Source, where: Where, record: Record) -> list[_Answer] | None:
    """Each annotator's labelled regions; only the ground truth's, if one is marked."""
    given = field(source, where, record, "annotations", list)
    if not (kept := [each for each in given if not _is_thrown_out(each)]) and given:
        return None
    truth = [each for each in kept if isinstance(each, dict) and each.get("ground_truth")]
    return [_answer(source, where, field(source, where, each, "result", list)) for each in truth or kept]


def _is_thrown_out(annotation: Any) -> bool:
    match annotation:
        case {"was_cancelled": True} | {"skipped": True} | {"last_action": "rejected" | "skipped"}:
            return True
        case {"reviews": [*reviews]} if annotation.get("last_action") is None and reviews:
            return all(isinstance(review, dict) and review.get("accepted") is False for review in reviews)
    return False


def _answer(source: Source, where: Where, results: list[Any]) -> _Answer:
    regions, links = [], []
    for result in results:
        match result:
            case {"value": dict(value)} if labels_of(value) is not None:
                regions.append(Region(str(result.get("id")), str(result.get("to_name", "text")), value))
            case {"type": "relation", "labels": [str(kind)], "from_id": one, "to_id": other} if kind in KINDS:
                links.append(Link(kind, str(one), str(other)))
            case _:
                source.note(where, NOT_MODELLED)
    # On a region that has a label, a taxonomy is an attribute.
    labelled = {region.id for region in regions if "taxonomy" not in region.value} - {"None"}
    kept = [region for region in regions if "taxonomy" not in region.value or region.id not in labelled]
    source.note(where, NOT_MODELLED, len(regions) - len(kept))
    return _Answer(kept, links)


LABEL_STUDIO = Format("label-studio", recognises, read, copies="each answer")
