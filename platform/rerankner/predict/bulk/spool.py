"""Holds records in a temporary file, since a table has to know its columns before its first row."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rerankner._errors import InputError
from rerankner.corpus.formats.jsonl import to_json
from rerankner.corpus.reading.records import Record

_MOST_COLUMNS = 2000


@contextmanager
def spooled(records: Iterable[Record]) -> Iterator[tuple[dict[str, set[type]], Iterator[Record]]]:
    """The types that each key's values have, and the records again, as JSON has them."""
    types: dict[str, set[type]] = defaultdict(set)
    with tempfile.TemporaryFile() as file:
        for record in records:
            file.write(line := to_json(record) + b"\n")
            for key, value in json.loads(line).items():
                is_huge = type(value) is int and value.bit_length() > 63
                types[key].update(() if value is None else [object if is_huge else type(value)])
            if len(types) > _MOST_COLUMNS:
                raise InputError(f"The documents have over {_MOST_COLUMNS} different keys. Write .jsonl, not a table.")
        file.seek(0)
        yield types, map(json.loads, file)


def as_cell(value: object) -> str:
    """A string as it is, and anything else as JSON."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else to_json(value).decode()
