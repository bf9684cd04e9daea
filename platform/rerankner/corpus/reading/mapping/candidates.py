"""The ways in which a list of things could be mentions: where their texts are, and how their offsets count."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, permutations, product
from typing import Any, NamedTuple

from rerankner._errors import InputError
from rerankner.corpus.document import Span
from rerankner.corpus.reading.annotations import COUNTINGS, is_quoted_as
from rerankner.corpus.reading.bounds import splits_a_word
from rerankner.corpus.reading.mapping import names
from rerankner.corpus.reading.mapping.names import is_named
from rerankner.corpus.reading.mapping.reader import NO_SPAN, counted_spans, numbers_in, stated_spans, text_names
from rerankner.corpus.reading.mapping.survey import Column, Level, TooIntricateError
from rerankner.corpus.reading.source import Source

MAX_TRIALS = 30_000  # of a way to count in a choice of texts, each on a sample of the mentions

_SAMPLE = 24
_ROWS_A_TRIAL = 1000  # when two tables are joined
_FEW = 4  # of the keys that could hold one thing, the likeliest
_LONGEST = 2000  # characters or words in a mention


class Texts(NamedTuple):
    """Where the texts might be."""

    level: Level  # of the documents
    paths: dict[str, Any]
    contents: Column  # each document's: a string, or a list of words


@dataclass
class Candidate:
    level: Level  # of the mentions
    items: Sequence[int]
    texts: Texts
    paths: dict[str, Any]  # those for the offsets and the quotation
    counting: str | None  # the setting `offsets`
    share: float = 0  # of the mentions that fit
    spans: list[tuple[Span, ...]] = field(default_factory=list)
    found: list[str] = field(default_factory=list)  # each mention's text

    @property
    def counts_words(self) -> bool:
        return bool(self.paths.get("words")) or isinstance(next(iter(self.texts.contents.values())), list)

    @property
    def surprises(self) -> int:
        """In how many ways it goes against the keys' names, or against custom."""
        is_text = is_named(self.texts.paths.get("text", "text"), names.TEXT) or is_named(
            self.texts.paths["text"], names.WORDS
        )
        return 2 * (not is_conventional(self.paths)) + 2 * (not is_text) + ("first" in self.paths)

    @property
    def offset_paths(self) -> list[str]:
        return [self.paths[key] for key in ("start", "end", "length", "spans") if key in self.paths]


class Search:
    """Tries each choice on a sample, and stops when there are too many."""

    def __init__(self, top: Level, sources: Sequence[Source], counting: str | None) -> None:
        self.top, self._sources, self._trials = top, sources, 0
        self._countings = [counting] if counting else [None, *COUNTINGS]
        self._recounting = cache(lambda counting, text: COUNTINGS[counting](text))
        self._words: Callable[[str], list[str]] = cache(str.split)
        self._offsets = cache(lambda level: [*_offsets(level)])
        self._own_texts = cache(self._texts_at)

    def candidates(self, level: Level, table: tuple[Level, str | None] | None = None) -> list[Candidate]:
        """Those that most mentions fit. With a `table`, and its file if that is another, the texts are there."""
        if not (offsets := self._offsets(level)):
            return []
        self._count_trials(1 + (len(level.owners) + len(table[0].owners)) // _ROWS_A_TRIAL if table else 0)
        texts = [t for above in level.lineage() for t in (_joined(above, *table) if table else self._own_texts(above))]
        named = [each for each in offsets if "spans" in each or is_conventional(each)]
        found = self._tried(level, texts, named)
        if not any(each.share == 1 and not each.counts_words for each in found):
            found += self._tried(level, texts, [each for each in offsets if each not in named])
        found.sort(key=lambda each: (-each.share, "quote" not in each.paths, each.counts_words, each.surprises))
        for each in found[: 3 * _FEW]:
            self._measure(each, each.items)
        return found[: 3 * _FEW]

    def _count_trials(self, trials: int) -> None:
        self._trials += trials
        if self._trials > MAX_TRIALS:
            raise TooIntricateError

    def _tried(self, level: Level, texts: Sequence[Texts], offsets: Sequence[dict[str, Any]]) -> list[Candidate]:
        found = []
        for given in offsets:
            column = level.columns[given.get("spans") or given.get("end") or given["length"]]
            items = [item for item, value in column.items() if value not in ("", [], NO_SPAN)]
            sample = items[:: len(items) // _SAMPLE + 1]
            for own in texts:
                for paths, counting in self._ways(given, own):
                    self._count_trials(1)
                    each = Candidate(level, items, own, paths, counting)
                    self._measure(each, sample)
                    if 2 * sum(map(bool, each.found)) > len(sample) and (quote := _quotation(each, sample)):
                        each.paths["quote"] = quote
                        self._measure(each, sample)
                    found += [each] * (each.share >= 0.5)
        return found

    def _ways(self, given: dict[str, Any], texts: Texts) -> Iterator[tuple[dict[str, Any], str | None]]:
        """The usual ones first."""
        is_plain = isinstance(next(iter(texts.contents.values())), str)
        firsts: list[dict[str, Any]] = [{}, {"first": 1}]
        ends: list[dict[str, Any]] = [{}] if "length" in given else [{}, {"ends": "inclusive"}]
        for first, end, counting in product(firsts, ends, self._countings if is_plain else [None]):
            yield given | first | end, counting
        for first, end in product(firsts, ends) if is_plain else ():
            yield given | first | end | {"words": True}, None

    def _measure(self, candidate: Candidate, items: Sequence[int]) -> None:
        level, paths = candidate.level, candidate.paths
        columns, quotes = (
            [level.columns[path] for path in candidate.offset_paths],
            level.columns.get(paths.get("quote", "")),
        )
        candidate.spans, candidate.found, fitting = [], [], 0
        for item, owner in zip(items, level.owners_in(candidate.texts.level, items), strict=True):
            stated = stated_spans(*(column.get(item, 0) for column in columns))
            spans = counted_spans(stated, paths.get("first", 0), "length" in paths, "ends" in paths)
            text = candidate.texts.contents.get(owner, "")
            if paths.get("words"):
                text = self._words(text)
            elif candidate.counting in COUNTINGS and isinstance(text, str):
                recount = self._recounting(candidate.counting, text)
                spans = [(recount(start), recount(end)) for start, end in spans]
            is_inside = all(0 <= start < end <= min(len(text), start + _LONGEST) for start, end in spans)
            parts = [text[start:end] for start, end in spans[:_SAMPLE]] if is_inside else []
            found = " ".join(part if isinstance(part, str) else " ".join(part) for part in parts)
            is_trimmed = bool(found) and found == found.strip()
            if quotes and isinstance(quoted := quotes.get(item), str):
                fitting += bool(found) and (found == quoted or (is_trimmed and _agree(found, quoted)))
            elif is_trimmed:
                fitting += isinstance(text, list) or not any(splits_a_word(text, at) for span in spans for at in span)
            candidate.spans.append(tuple(spans))
            candidate.found.append(found)
        candidate.share = fitting / len(items)

    def _texts_at(self, level: Level) -> list[Texts]:
        found = [Texts(level, {"text": path}, _filled(level, path)) for path in _text_paths(level)]
        found += [
            Texts(level, {"text": path}, words) for path, words in word_lists(level) if is_named(path, names.WORDS)
        ]
        files = level.owners_in(None, range(len(level.owners)))
        choices: dict[str | None, Column] = {path: _filled(level, path) for path in _id_paths(level, files=True)}
        if level is self.top:
            choices[None] = dict.fromkeys(range(len(files)))
        for path, ids in choices.items():
            contents = {}
            with suppress(InputError):
                for item, id in ids.items():
                    source = self._sources[files[item]]
                    if (file := source.find(text_names(source, id))) is None or file in self._sources:
                        break
                    contents[item] = file.text
                else:
                    found.append(Texts(level, {"id": path} if path else {}, contents))
        return found


def is_conventional(paths: dict[str, Any]) -> bool:
    """Whether the offsets' keys are named for what the mapping takes them for."""
    if "spans" in paths:
        return False
    start, other = paths["start"], paths.get("end") or paths["length"]
    is_start = is_named(start, names.START) and not names.name_of(start).startswith("end")
    return is_start and is_named(other, names.END if "end" in paths else names.LENGTH)


def has_named_offsets(level: Level) -> bool:
    return any(map(is_conventional, _offsets(level)))


def _offsets(level: Level) -> Iterator[dict[str, Any]]:
    counts: dict[str, bool] = {}
    for path, column in level.columns.items():
        given = (value for value in column.values() if value not in ("", [], NO_SPAN))
        sizes = [len(numbers_in(value)) for value in islice(given, _SAMPLE)]
        if sizes and all(size == 1 for size in sizes):
            is_likely = any(is_named(path, each) for each in (names.START, names.END, names.LENGTH))
            if is_likely or len(column) < _FEW or len({*map(str, column.values())}) > 1:
                counts[path] = is_likely
        elif sizes and all(size and size % 2 == 0 for size in sizes):
            yield {"spans": path}
    likeliest = sorted(counts, key=lambda path: not counts[path])[: _FEW + 2]
    for start, other in permutations([path for path in counts if path in likeliest], 2):
        yield {"start": start, "end": other}
        yield {"start": start, "length": other}


def _quotation(candidate: Candidate, sample: Sequence[int]) -> str | None:
    """The key whose values are most often the mentions' texts, if half are."""
    agreeing: Counter[str] = Counter()
    for path, column in candidate.level.columns.items():
        is_text = candidate.texts.level is candidate.level and path == candidate.texts.paths.get("text")
        if not is_text and not is_named(path, names.LABEL):
            pairs = zip(candidate.found, map(column.get, sample), strict=True)
            agreeing[path] = sum(isinstance(quoted, str) and _agree(found, quoted) for found, quoted in pairs)
    return next((path for path, count in agreeing.most_common(1) if 2 * count >= len(sample)), None)


def _agree(found: str, quoted: str) -> bool:
    is_near = abs(len(found) - len(quoted)) < 20 and len(quoted) <= _LONGEST
    return is_near and bool(found.strip()) and is_quoted_as(found, quoted)


def _text_paths(level: Level) -> list[str]:
    sizes = {
        path: sum(map(len, column.values()))
        for path, column in level.columns.items()
        if all(isinstance(value, str) for value in column.values())
    }
    longest = sorted(filter(sizes.get, sizes), key=sizes.__getitem__, reverse=True)
    return sorted(longest[:_FEW], key=lambda path: not is_named(path, names.TEXT))


def _id_paths(level: Level, *, files: bool = False) -> list[str]:
    """With `files`, also any whose values look like the names of texts."""
    return [
        path
        for path, column in level.columns.items()
        if (is_named(path, names.ID) or (files and str(next(iter(column.values()))).endswith(".txt")))
        and all(type(value) in (str, int) and len(str(value)) < 1000 for value in column.values())
        and any(value != "" for value in column.values())
    ][: 2 * _FEW]


def _filled(level: Level, path: str) -> Column:
    """A table's cell may be filled in only where it changes."""
    filled, last = {}, ""
    for item, value in level.columns[path].items():
        filled[item] = last = last if value == "" else value
    return filled


def word_lists(level: Level) -> Iterator[tuple[str, Column]]:
    """Each path that gives the items a list of strings."""
    for path, column in level.columns.items():
        if all(type(value) is list and all(type(word) is str for word in value) for value in column.values()):
            yield from [(path, column)] * any(column.values())
    for child in level.children.values():
        for path, column in child.columns.items():
            if len(column) == len(child.owners) and all(type(word) is str for word in column.values()):
                lists: Column = {}
                for item, word in column.items():
                    lists.setdefault(child.owners[item], []).append(word)
                yield from [(f"{child.path}[].{path}", lists)] * (not child.is_gathered and path[0] != "[")


def _joined(level: Level, table: Level, file: str | None) -> Iterator[Texts]:
    if table in level.lineage() or (level in table.lineage() and level.parent):
        return
    for key in _id_paths(table):
        rows = {str(id): row for row, id in table.columns[key].items()}
        for id in _id_paths(level) if len(rows) == len(table.owners) else ():
            ids = _filled(level, id)
            for text in _text_paths(table) if all(str(each) in rows for each in ids.values()) else ():
                paths = {"id": id, "texts_file": file, "texts": table.path_from(None), "texts_id": key, "text": text}
                contents = {item: table.columns[text].get(rows[str(each)], "") for item, each in ids.items()}
                yield Texts(level, {name: path for name, path in paths.items() if path}, contents)
