"""Records with their places: from JSON Lines, a JSON array, Parquet, Arrow, or a table with lists in its cells."""

import ast
import io
import json
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from rerankner._errors import quote
from rerankner.corpus.reading.columnar import columnar_rows, is_columnar
from rerankner.corpus.reading.source import Source, Where, once_a_source
from rerankner.corpus.reading.tables import Heading, corpus_records, find_heading, first_rows

Record = dict[str, Any]

_SPACE = re.compile(r"[ \t\r\n]*")
_START = re.compile(r'(\[\s*)?\{\s*["}]|\[\s*\]\s*$')

MAX_LITERAL = 10_000_000  # characters, each of which takes about a hundred bytes to parse

# For tables with lists in their cells.
_TEXTS = re.compile(r"texts?|sentences?|tokens?|words?|tokenizedtext|content")
_MENTIONS = re.compile(r"(ner?|bio|iob2?|entity|word)?(tags?|labels?)|ner|bio|iob2?|entities|ents|spans|annotations?")
_IS_LIST = re.compile(r"""\s*(\[\s*([\]\[({'"]|-?[0-9]+[\s,\]])|\{\s*['"])""")
_ITEM = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?[0-9]++)"""
_ARRAY = re.compile(rf"\[\s*+{_ITEM}(?:\s++{_ITEM})++\s*+\]")  # numpy prints no commas
_TAGS = re.compile(r"(?:(?:O|[BIELSU]-[^\s,]+)(?:[\s,]++|$)){2,}+")

# Every format asks for a file's first record in turn, and that may be the whole file.
_LAST_ASKED: WeakKeyDictionary[Source, Record] = WeakKeyDictionary()


def holds_records(source: Source) -> bool:
    return bool(is_columnar(source) or _START.match(source.head) or _heading_of_lists(source))


def first_record(source: Source) -> Record:
    """Empty if the file holds no records."""
    if (first := _LAST_ASKED.get(source)) is None:
        _LAST_ASKED.clear()
        first = next((record for _, record in records(source)), {}) if holds_records(source) else {}
    return _LAST_ASKED.setdefault(source, first)


def has_keys(*keys: str) -> Callable[[Source], bool]:
    return lambda source: first_record(source).keys() >= set(keys)


def records(source: Source) -> Iterator[tuple[Where, Record]]:
    values: Iterator[tuple[Where, Any]]
    if is_columnar(source):
        values = columnar_rows(source, io.BytesIO(source.data))
    elif not _START.match(source.head) and (heading := _heading_of_lists(source)):
        values = _records_with_lists(source, heading)
    else:
        values = json_values(source)
    for where, value in values:
        if not isinstance(value, dict):
            raise source.unexpected(where, "an object", value)
        yield where, value


def text_of(source: Source, where: Where, record: object, key: str) -> str:
    return source.string(where, source.value(where, record, key, str), "the text")


def holds_spans(value: object) -> bool:
    """As against tags. An empty list does, since a sentence has a tag for each word."""
    return isinstance(value, list) and all(isinstance(entry, list | dict) for entry in value[:1])


def is_span(value: object) -> bool:
    return isinstance(value, list) and len(value) == 2 and type(value[0]) is type(value[1]) is int


def list_under(record: Mapping[str, Any], key: str) -> list[Any]:
    """Empty unless the key holds a list."""
    return value if isinstance(value := record.get(key), list) else []


def record_id(record: Record, *keys: str) -> str | int | None:
    return next((record[key] for key in keys if type(record.get(key)) in (str, int)), None)


def json_values(source: Source, *, is_lines: bool = False) -> Iterator[tuple[Where, Any]]:
    """The values of one array, or else values that follow one another. With `is_lines`, those may be arrays."""
    text, decoder = source.text, json.JSONDecoder()
    line_end = "\n" if "\n" in text else "\r"
    line, counted, number, previous_line = 1, 0, 0, 0

    def skip(position: int) -> int:
        nonlocal line, counted
        position = _SPACE.match(text, position).end()  # type: ignore[union-attr]
        line, counted = line + text.count(line_end, counted, position), position
        return position

    position = skip(0)
    if in_array := text.startswith("[", position) and not is_lines:
        position = skip(position + 1)
    while position < len(text) and not (in_array and text[position] == "]"):
        number += 1
        where: Where = f"line {line}, record {number}" if line == previous_line else line
        previous_line = line
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            # A line of JSON Lines that is cut short shows only on the next, so name the line it started on.
            at = error.lineno if in_array else line
            problem = f"not valid JSON: {error.msg} (line {error.lineno}, column {error.colno})."
            raise source.error(at, problem) from None
        except (RecursionError, ValueError):
            raise source.error(where, "the JSON is nested too deeply, or holds too long a number.") from None
        yield where, value
        position = skip(position)
        if in_array and text.startswith(",", position):
            position = skip(position + 1)
        elif in_array and not text.startswith("]", position):
            break
    if in_array and text[position:].strip() != "]":
        rest = text[position : position + 20]
        raise source.error(line, f"not valid JSON: expected , or a final ], but found {quote(rest)}.")


@once_a_source
def _heading_of_lists(source: Source) -> Heading | None:
    """Of a table whose rows have a text or its words, and their mentions or tags in one cell, as pandas writes them."""
    if heading := find_heading(source, lambda each: each.columns(_TEXTS) and each.columns(_MENTIONS)):
        columns = heading.columns(_MENTIONS)
        cells = [row[column] for row in first_rows(source, heading) for column in columns if column < len(row)]
        # Stacked tags look like a sentence's, but are in few of the rows.
        sentences = sum(bool(_TAGS.fullmatch(cell)) for cell in cells)
        if any(map(_IS_LIST.match, cells)) or 2 * sentences * len(columns) > len(cells):
            return heading
    return None


def _records_with_lists(source: Source, heading: Heading) -> Iterator[tuple[Where, dict[str, Any]]]:
    """The headings that a reader looks for are put in lower case."""
    texts, mentions = ({heading.names[column] for column in heading.columns(each)} for each in (_TEXTS, _MENTIONS))
    for line, cells in corpus_records(source, heading):
        record: dict[str, Any] = {}
        for name, cell in cells.items():
            key = name.lower().replace(" ", "_") if name in texts or name in mentions else name
            try:
                record[key] = literal(cell.strip()) if _IS_LIST.match(cell) else cell
            except ValueError as error:
                if name in mentions or cell.rstrip().endswith(("']", '"]')):
                    raise source.error(line, f"the cell under {quote(name)} looks like a list, but {error}.") from None
                record[key] = cell  # a text may start as a list does
        yield line, record


def literal(text: str) -> Any:
    """A value as JSON, Python or numpy writes it, with lists for tuples. Nothing is run."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    if len(text) > MAX_LITERAL:
        raise ValueError(f"it is over the limit of {MAX_LITERAL:,} characters for Python's notation. Save it as JSON")
    if _ARRAY.fullmatch(text):
        text = f"[{','.join(re.findall(_ITEM, text))}]"
    try:
        with warnings.catch_warnings(action="ignore"):  # of unknown escapes
            return json.loads(json.dumps(ast.literal_eval(text)))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError) as error:
        at = f" (at {quote((error.text or '').strip())})" if isinstance(error, SyntaxError) else ""
        raise ValueError(f"it is neither JSON nor a plain Python value{at}") from None
