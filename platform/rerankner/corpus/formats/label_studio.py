"""Label Studio's exports: JSON, with `data` and `annotations`; and JSON-MIN and CSV, with a record an annotation."""

from collections.abc import Iterator
from typing import NamedTuple

from rerankner._errors import quote
from rerankner.corpus.document import Document
from rerankner.corpus.formats.format import Format, skip_unannotated
from rerankner.corpus.formats.links import CARRIED, KINDS, Link, restored
from rerankner.corpus.reading.annotators import merged
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.records import Record, field, first_record, record_id, records
from rerankner.corpus.reading.source import NOT_MODELLED, Source, Where, text_problem
from rerankner.corpus.text.offsets import Annotation, place_mentions

_OWN_KEYS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}


class _Answer(NamedTuple):
    regions: list[tuple[str | None, Record]]  # with their ids
    links: list[Link]


def recognises(source: Source) -> bool:
    keys = set(first := first_record(source) or {})
    is_exported = {"data", "annotations"} <= keys or {"annotation_id", "annotator"} <= keys
    return "mentions" not in keys and (is_exported or any("label" not in region for region in _regions(first)))


def _regions(record: Record) -> list[Record]:
    """Of JSON-MIN, where the project's own names are their keys."""
    return [
        r
        for value in record.values()
        if isinstance(value, list)
        for r in value
        if isinstance(r, dict) and "labels" in r
    ]


def read(source: Source, options: ReadOptions) -> Iterator[Document]:
    for where, record in records(source):
        if "annotations" in record:
            data, answers = field(source, where, record, "data", dict), _answers(source, where, record)
        else:
            regions = _regions(record)
            data = {key: value for key, value in record.items() if key not in _OWN_KEYS and value != ""}
            answers = [_Answer([(None, r) for r in regions], [])] * bool(
                regions or record.get("annotation_id") not in (None, "")
            )
            source.note(
                where,
                "Tasks exported without their relations, which join fragments and chains (export JSON)",
                CARRIED in data,
            )
        strings = [key for key, value in data.items() if isinstance(value, str)]
        key = strings[0] if len(strings) == 1 and "text" not in data else "text"
        if problem := text_problem(text := data.get(key)):
            raise source.error(where, f"the task's 'text' {problem}; its keys are {quote(strings)}.")
        assert isinstance(text, str)
        copies = []
        for answer in answers if options.annotated else [_Answer([], [])]:
            given = [(id, each) for id, region in answer.regions for each in _annotations(source, where, region)]
            found = place_mentions(source, text, [each for _, each in given], options)
            copy = Document(text=text, id=record_id(record, "id"), mentions=found, _origin=source.place(where))
            copies.append(restored(source, where, copy, data, [id for id, _ in given], answer.links))
        if copies:
            yield merged(copies, options, source.notes)
        else:
            skip_unannotated(source, where, options)


def _answers(source: Source, where: Where, record: Record) -> list[_Answer]:
    """Each annotator's labelled regions; only the ground truth's, if one is marked."""
    given = [
        a
        for a in field(source, where, record, "annotations", list)
        if not (isinstance(a, dict) and a.get("was_cancelled"))
    ]
    answers = []
    for annotation in [a for a in given if isinstance(a, dict) and a.get("ground_truth")] or given:
        results = field(source, where, annotation, "result", list)
        answer = _Answer([], [])
        for result in results:
            match result:
                case {"value": {"labels": _} as region}:
                    answer.regions.append((str(result.get("id")), region))
                case {"type": "relation", "labels": [str(kind)], "from_id": one, "to_id": other} if kind in KINDS:
                    answer.links.append(Link(kind, str(one), str(other)))
                case _:
                    source.note(where, NOT_MODELLED)
        answers.append(answer)
    return answers


def _annotations(source: Source, where: Where, region: Record) -> list[Annotation]:
    span = (field(source, where, region, "start", int), field(source, where, region, "end", int))
    quoted = region["text"].replace("\\n", " ") if isinstance(region.get("text"), str) else None
    labels = field(source, where, region, "labels", list)
    source.note(where, "Regions with no label, skipped", not labels)
    return [Annotation(where, label, [span], quoted) for label in labels]


LABEL_STUDIO = Format("label-studio", recognises, read, copies="each answer")
