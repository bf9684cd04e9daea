"""A first pass over the input, which takes a thousandth of the time: how much there is to do, and what is bad in it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rerankner._errors import InputError, trying_to
from rerankner.backends.locations import Input
from rerankner.corpus.formats.jsonl import to_json
from rerankner.corpus.reading.source import BadRecord, Notes
from rerankner.predict.bulk.outputs import open_output
from rerankner.predict.bulk.parts import Checkpoint, in_parts

_log = logging.getLogger(__name__)


@dataclass
class Survey:
    documents: int = 0
    restored: int = 0  # of those documents
    size_left: int = 0


def survey(input: Input, checkpoint: Checkpoint | None, rejects: str | None) -> Survey:
    found = Survey()
    with _setting_aside(input, rejects, found) as set_aside:
        for part in in_parts(input.documents(Notes(set_aside))):
            found.documents += len(part.documents)
            if checkpoint and checkpoint.restored(part).is_restored:
                found.restored += len(part.documents)
            else:
                found.size_left += part.size
    return found


@contextmanager
def _setting_aside(input: Input, rejects: str | None, found: Survey) -> Iterator[Callable[[BadRecord], None] | None]:
    if rejects is None:
        yield None
        return
    count, first = 0, ""

    def set_aside(bad: BadRecord) -> None:
        nonlocal count, first
        name, cause = input.as_named(bad.file), input.as_named(bad.cause)
        line = int(bad.where.split()[-1]) if isinstance(bad.where, str) else bad.where  # a table's is its row
        count, first = count + 1, first or (f"{name}, line {line}: {cause}" if line else cause)
        with trying_to(f"write {rejects}"):
            file.write(to_json({"file": name, "line": line, "cause": cause, "record": bad.content}) + b"\n")

    with open_output(rejects, "--rejects") as file:
        yield set_aside
    if count and not found.documents:
        raise InputError(f"Every record is bad, and is in {rejects}. The first: {first}")
    if count:
        _log.warning("Bad records, set aside in %s: %d (first: %s)", rejects, count, first)
