"""JSON records with their places, from JSON Lines, a JSON array or Parquet alike."""

import io
import json
import re
from collections.abc import Iterator
from itertools import count
from typing import IO, Any, TypeVar

from rerankner._errors import InputError, quote
from rerankner.corpus.reading.files import MAX_BYTES, too_many_bytes
from rerankner.corpus.reading.source import Source, Where, name_problem

Record = dict[str, Any]
_T = TypeVar("_T")

_SPACE = re.compile(r"[ \t\r\n]*")
_START = re.compile(r'(\[\s*)?\{\s*["}]|\[\s*\]\s*$')
_KINDS = {list: "a list", str: "a string", int: "an integer", dict: "an object"}


def is_parquet(source: Source) -> bool:
    return source.data[:4] == b"PAR1" and b"\0" in source.data


def first_keys(source: Source) -> set[str] | None:
    """The keys of the first record, or None if the file holds no records of this kind."""
    if not (is_parquet(source) or _START.match(source.head)):
        return None
    return next((set(record) for _, record in records(source)), set())


def records(source: Source) -> Iterator[tuple[Where, Record]]:
    for where, value in parquet_rows(source, io.BytesIO(source.data)) if is_parquet(source) else _json_values(source):
        if not isinstance(value, dict):
            raise source.error(where, f"expected an object, but found {quote(value)}.")
        yield where, value


def field(source: Source, where: Where, record: object, key: str, kind: type[_T]) -> _T:
    value = record.get(key) if isinstance(record, dict) else None
    if type(value) is not kind:
        raise source.error(where, f"expected {_KINDS[kind]} under {key!r}, in {quote(record)}.")
    return value


def words_of(source: Source, where: Where, words: object) -> list[str]:
    if not isinstance(words, list):
        raise source.error(where, f"expected a list of words, but found {quote(words)}.")
    if not all(type(word) is str and word.isascii() and word.strip() for word in words):
        for word in words:
            if problem := name_problem(word):
                raise source.error(where, f"a word {problem}.")
    return words


def record_id(record: Record, *keys: str) -> str | int | None:
    return next((record[key] for key in keys if type(record.get(key)) in (str, int)), None)


def _json_values(source: Source) -> Iterator[tuple[Where, Any]]:
    text, decoder = source.text, json.JSONDecoder()
    line_end = "\n" if "\n" in text else "\r"
    line, counted, number, previous_line = 1, 0, 0, 0

    def skip(position: int) -> int:
        nonlocal line, counted
        position = _SPACE.match(text, position).end()  # type: ignore[union-attr]
        line, counted = line + text.count(line_end, counted, position), position
        return position

    position = skip(0)
    if in_array := text.startswith("[", position):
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
            raise source.error(
                at, f"not valid JSON: {error.msg} (line {error.lineno}, column {error.colno})."
            ) from None
        except (RecursionError, ValueError):
            raise source.error(where, "the JSON is nested too deeply, or holds too long a number.") from None
        yield where, value
        position = skip(position)
        if in_array and text.startswith(",", position):
            position = skip(position + 1)
        elif in_array and not text.startswith("]", position):
            break
    if in_array and text[position:].strip() != "]":
        raise source.error(
            line, f"not valid JSON: expected , or a final ], but found {quote(text[position : position + 20])}."
        )


def _parquet(file: IO[bytes]) -> Any:
    import pyarrow.parquet  # a fifth of a second, which text formats need not pay

    return pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)


def _row_groups(table: Any) -> list[Any]:
    return [table.metadata.row_group(index) for index in range(table.metadata.num_row_groups)]


def count_parquet_items(source: Source) -> int:
    """Its values, and as many for a row as a record of JSON has around its own."""
    try:
        groups = _row_groups(_parquet(io.BytesIO(source.data)))
    except (OSError, ValueError, NotImplementedError):  # the reader says what is wrong
        return 0
    return sum(3 * g.num_rows + sum(g.column(index).num_values for index in range(g.num_columns)) for g in groups)


def parquet_rows(source: Source, file: IO[bytes], *, streamed: bool = False) -> Iterator[tuple[Where, Record]]:
    """A caller that keeps few rows at a time says `streamed`, and meets no limit on size."""
    try:
        table = _parquet(file)
        unpacked = 0
        if not streamed and sum(group.total_byte_size for group in _row_groups(table)) > MAX_BYTES:
            raise too_many_bytes(f"{source.name}, unpacked,")
        numbers = count(1)
        for batch in table.iter_batches(256, use_threads=False):
            # A value that recurs is stored once, so the stated size can be far too low.
            if not streamed and (unpacked := unpacked + batch.nbytes) > MAX_BYTES:
                raise too_many_bytes(f"{source.name}, unpacked,")
            for row in batch.to_pylist():
                yield f"row {next(numbers)}", row
    except (OSError, ValueError, NotImplementedError) as error:
        raise InputError(f"{source.name} is not valid Parquet: {error}") from None


def stored_class_names(source: Source, column: str) -> list[str] | None:
    """The names that Hugging Face's `datasets` keeps in a Parquet file for a column of class numbers."""
    try:
        metadata = _parquet(io.BytesIO(source.data)).schema_arrow.metadata
        feature = json.loads(metadata[b"huggingface"])["info"]["features"][column]
        return list((feature[0] if isinstance(feature, list) else feature["feature"])["names"])
    except (OSError, LookupError, TypeError, ValueError):
        return None
