"""Which of a Label Studio task's texts a region is on, and where in it.

An export names the tag that showed a text, but leaves out the configuration that ties the tag to a key of the data.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from rerankner._errors import InputError, quote
from rerankner.corpus.document import Span
from rerankner.corpus.formats.html_text import Page
from rerankner.corpus.formats.links import CARRIED
from rerankner.corpus.reading.records import Record, field
from rerankner.corpus.reading.source import Source, Where, text_problem
from rerankner.corpus.text.offsets import Annotation

_ADDRESS = re.compile(r"(?:\w+://|/data/)\S+")


class Region(NamedTuple):
    id: str | None
    on: str  # the name of its text's tag; in JSON-MIN, that of its labels' tag
    value: Record

    @property
    def is_in_html(self) -> bool:
        return "globalOffsets" in self.value or str(self.value.get("start")).startswith("/")

    @property
    def quoted(self) -> str | None:
        return quoted if isinstance(quoted := self.value.get("text"), str) else None


class Task(NamedTuple):
    where: Where
    data: Record
    regions: Sequence[Region]


class Text(NamedTuple):
    content: str
    page: Page | None = None
    turns: Sequence[int] = ()  # where each paragraph of a dialogue starts

    def annotations(self, source: Source, where: Where, region: Region) -> list[Annotation]:
        if not (labels := labels_of(region.value)):
            source.note(where, "Regions with no label, skipped")
            return []
        (start, end), quoted = self._span(source, where, region), region.quoted
        if quoted and "\\n" not in self.content[start:end]:
            quoted = quoted.replace("\\n", " ")
        return [Annotation(where, label, [(start, end)], quoted) for label in labels]

    def _span(self, source: Source, where: Where, region: Region) -> Span:
        def integers(record: object, *keys: str) -> Span:
            return field(source, where, record, keys[0], int), field(source, where, record, keys[1], int)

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


def labels_of(value: object) -> list[Any] | None:
    """None unless it is a region. A taxonomy's label is the last of its path."""
    match value:
        case {"labels": labels} | {"hypertextlabels": labels} | {"htmllabels": labels} | {"paragraphlabels": labels}:
            return labels if isinstance(labels, list) else [labels]
        case {"taxonomy": [*paths], "start": _}:
            return [path[-1] if isinstance(path, list) and path else path for path in paths]
    return None


def has_text(task: Task, key: str | None) -> bool:
    return any(name == key and any(lines) for name, lines in _texts(task.data))


def text_of(source: Source, task: Task, key: str | None, *, is_html: bool) -> Text:
    """With no key, since the file has no region to go by, it is the task's only text or the one called `text`."""
    texts = dict(_texts(task.data))
    key = key or (next(iter(texts)) if len(texts) == 1 else "text")
    lines = texts.get(key)
    content = task.data.get(key) if lines is None else "\n".join(lines)
    if problem := text_problem(content):
        raise source.error(task.where, f"the task's {key!r} {problem}; its keys are {quote([*texts])}.")
    assert isinstance(content, str)
    if is_html:
        return Text((page := Page(content)).text, page)
    return Text(content, turns=[*accumulate((len(line) + 1 for line in lines or ()), initial=0)][:-1])


def paired_keys(source: Source, tasks: Sequence[Task]) -> dict[str, str]:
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


def _refuse_addresses(source: Source, tasks: Sequence[Task], keys: Mapping[str, str]) -> None:
    for task in tasks:
        for region in task.regions[:1]:
            text = task.data.get(keys[region.on])
            if isinstance(text, str) and _ADDRESS.fullmatch(text) and not (region.quoted and region.quoted in text):
                raise source.error(task.where, f"the task has only its text's address, {quote(text)}. Put the text in.")


def _signs(region: Region, text: str) -> Iterator[str]:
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
    return isinstance(value, dict) and isinstance(value.get("text"), str) and labels_of(value) is None
