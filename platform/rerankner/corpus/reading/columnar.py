"""The rows of Parquet and Arrow files, which is how Hugging Face's `datasets` stores a corpus."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import IO, Any

from rerankner._errors import InputError
from rerankner.corpus.reading import limits
from rerankner.corpus.reading.source import Source, Where

_DAMAGED = (OSError, ValueError, NotImplementedError)
_ARROW_FILE, _ARROW_STREAM = b"ARROW1\0\0", b"\xff\xff\xff\xff"
_COMPRESSED = re.compile(rb"\x28\xb5\x2f\xfd|\x04\x22\x4d\x18")  # how zstd and LZ4 begin
_ROWS = 256  # that become Python's objects at a time


def is_parquet(source: Source) -> bool:
    return source.data[:4] == b"PAR1" and b"\0" in source.data


def is_columnar(source: Source) -> bool:
    return is_parquet(source) or source.data.startswith((_ARROW_FILE, _ARROW_STREAM))


def columnar_rows(source: Source, file: IO[bytes], *, streamed: bool = False) -> Iterator[tuple[Where, dict[str, Any]]]:
    """A caller that keeps few rows at a time says `streamed`, and meets no limit on size."""
    numbers = count(1)
    for batch in _batches(source, file, streamed):
        for start in range(0, batch.num_rows, _ROWS):
            for row in batch.slice(start, _ROWS).to_pylist():
                yield f"row {next(numbers)}", row


def count_items(source: Source) -> int:
    """Its values, and as many for a row as a record of JSON has around its own."""
    file = io.BytesIO(source.data)
    if not is_parquet(source):
        return sum(3 * batch.num_rows + sum(map(_values, batch.columns)) for batch in _batches(source, file))
    try:
        groups = _row_groups(_parquet(file))
    except _DAMAGED:  # the reader says what is wrong
        return 0
    return sum(3 * g.num_rows + sum(g.column(index).num_values for index in range(g.num_columns)) for g in groups)


def stored_class_names(source: Source, column: str) -> list[str] | None:
    """The names that `datasets` keeps for a column of class numbers: in the file, or in one beside it."""
    described = []
    with suppress(*_DAMAGED, LookupError, TypeError):
        if is_columnar(source):
            file = io.BytesIO(source.data)
            schema = _parquet(file).schema_arrow if is_parquet(source) else _arrow(source).schema
            described.append(json.loads(schema.metadata[b"huggingface"])["info"])
    with suppress(ValueError, RecursionError):
        beside = None if described else source.find(["dataset_info.json"])
        if beside and beside.name.removesuffix(beside.file_name) == source.name.removesuffix(source.file_name):
            described.append(json.loads(beside.text))
    with suppress(LookupError, TypeError):
        feature = described[0]["features"][column]
        return [*map(str, (feature[0] if isinstance(feature, list) else feature["feature"])["names"])]
    return None


def _batches(source: Source, file: IO[bytes], streamed: bool = False) -> Iterator[Any]:
    try:
        if is_parquet(source):
            table = _parquet(file)
            stated = sum(group.total_byte_size for group in _row_groups(table))
            batches = table.iter_batches(_ROWS, use_threads=False)
        else:  # a compressed buffer follows its size, which pyarrow does not tell before it unpacks
            starts = (found.start() for found in _COMPRESSED.finditer(source.data) if found.start() % 8 == 0)
            stated = sum(int.from_bytes(source.data[start - 8 : start], "little") for start in starts)
            batches = _arrow(source)
        if not streamed:
            limits.check_bytes(f"{source.name}, unpacked,", stated)
        unpacked = 0
        for batch in batches:
            batch.validate(full=True)
            if not streamed:  # a value that recurs is stored once, so the stated size can be far too low
                unpacked += batch.nbytes
                limits.check_bytes(f"{source.name}, unpacked,", unpacked)
            yield batch
    except _DAMAGED as error:
        kind = "Parquet" if is_parquet(source) else "Arrow"
        raise InputError(f"{source.name} is not valid {kind}: {error}") from None


def _parquet(file: IO[bytes]) -> Any:
    import pyarrow.parquet  # a fifth of a second, which text formats need not pay

    return pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)


def _arrow(source: Source) -> Any:
    """An Arrow file is a stream, between a signature and an index."""
    import pyarrow.ipc

    return pyarrow.ipc.open_stream(pyarrow.py_buffer(source.data)[source.data.find(_ARROW_STREAM, 0, 68) :])


def _row_groups(table: Any) -> list[Any]:
    return [table.metadata.row_group(index) for index in range(table.metadata.num_row_groups)]


def _values(column: Any) -> int:
    import pyarrow

    if isinstance(column, pyarrow.StructArray):
        return len(column) + sum(map(_values, column.flatten()))
    return len(column) + (_values(column.values) if hasattr(column, "values") else 0)
