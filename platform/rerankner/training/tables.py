"""The Parquet files that stages hand to one another."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from sys import intern
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from rerankner._checksums import fingerprint
from rerankner._errors import check_format_version
from rerankner.backends.workspace.folders import Folder, LostFilesError, Part
from rerankner.corpus.document import Document
from rerankner.corpus.formats import jsonl
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source
from rerankner.network.grammar import Entity, Example, Mark, Match, Neighbours
from rerankner.tasks.task import Task
from rerankner.training import tables
from rerankner.training.losses import Candidate

FORMAT_VERSION = 1

CandidateRow = tuple[str, int, Sequence[int], float, float]

_SYMBOLS = pa.list_(pa.int32())
_WORDS = pa.list_(pa.string())
_MARK = {
    "entity": _SYMBOLS,
    "number": pa.int32(),
    "concepts": _SYMBOLS,
    "facts": pa.list_(_SYMBOLS),
    "relations_known": pa.bool_(),
}
_CHANCE = {"entity": _SYMBOLS, "chance": pa.float64()}
_EXAMPLES = pa.schema(
    {"sentence_id": pa.string(), "words": _WORDS, "given": _SYMBOLS, "target": _SYMBOLS}
    | {"before": _WORDS, "after": _WORDS, "context": pa.int32(), "marks": pa.list_(pa.struct(_MARK))}
    | {"matches": pa.list_(_SYMBOLS), "chances": pa.list_(pa.struct(_CHANCE)), "partial": pa.bool_()}
)
_DOCUMENTS = pa.schema({"document": pa.string()})  # a line of the document format
_CANDIDATES = pa.schema(
    {"sentence_id": pa.string(), "rank": pa.int32(), "sequence": _SYMBOLS, "log_prob": pa.float64(), "f1": pa.float64()}
)


def write_examples(path: Path, examples: Sequence[Example]) -> None:
    _write(path, _EXAMPLES, [*map(_row, examples)])


def _row(example: Example) -> tuple[object, ...]:
    marks = [mark._asdict() | {"entity": [*mark.entity.pointers, mark.entity.label]} for mark in example.marks]
    chances = [{"entity": [*entity.pointers, entity.label], "chance": chance} for entity, chance in example.chances]
    sentence = example.id, example.words, example.grammar.given, example.target, *example.neighbours
    return *sentence, marks, example.matches, chances, example.partial


def read_examples(path: Path, task: Task) -> list[Example]:
    return [_example(task, *row) for row in _read(path, _EXAMPLES)]


def _example(
    task: Task,
    id: str,
    words: Sequence[str],
    given: Sequence[int],
    target: Sequence[int],
    before: Sequence[str] = (),  # earlier releases left these columns out
    after: Sequence[str] = (),
    subwords: int = 0,
    marks: Sequence[dict[str, Any]] = (),
    matches: Sequence[Sequence[int]] = (),
    chances: Sequence[dict[str, Any]] = (),
    partial: bool = False,
) -> Example:
    return Example(
        id,
        tuple(map(intern, words)),
        task.grammar(words, given),
        tuple(target),
        Neighbours(tuple(before), tuple(after), subwords),
        tuple(map(_mark, marks)),
        tuple(map(Match._make, matches)),
        tuple((_entity(row), row["chance"]) for row in chances),
        partial,
    )


def _entity(row: dict[str, Any]) -> Entity:
    return Entity(tuple(row["entity"][:-1]), row["entity"][-1])


def _mark(row: dict[str, Any]) -> Mark:
    facts = tuple(map(tuple, row["facts"]))
    return Mark(_entity(row), row["number"], tuple(row["concepts"]), facts, row["relations_known"])


def write_documents(path: Path, documents: Iterable[Document]) -> None:
    """Without their other keys, which nothing later needs and which may identify a patient."""
    _write(path, _DOCUMENTS, [(jsonl.to_line(replace(document, extra={})).decode(),) for document in documents])


def read_documents(path: Path, *, annotated: bool = True) -> list[Document]:
    lines = "".join(line for (line,) in _read(path, _DOCUMENTS))
    return list(jsonl.read(Source(str(path), lines.encode()), ReadOptions(offsets="code-points", annotated=annotated)))


def write_candidates(path: Path, rows: Sequence[CandidateRow]) -> None:
    _write(path, _CANDIDATES, rows)


def read_candidates(folder: Path) -> dict[str, list[Candidate]]:
    """Each sentence's candidates in beam order."""
    candidates = defaultdict(list)
    for path in sorted(folder.glob("*.parquet")):
        for id, _, sequence, _, f1 in _read(path, _CANDIDATES):
            candidates[id].append(Candidate(tuple(sequence), f1))
    return dict(candidates)


def _write(path: Path, schema: pa.Schema, rows: Sequence[tuple[Any, ...]]) -> None:
    columns = {name: [row[index] for row in rows] for index, name in enumerate(schema.names)}
    with path.open("wb") as file:
        pq.write_table(pa.table(columns, schema.with_metadata({"format_version": str(FORMAT_VERSION)})), file)


def _read(path: Path, schema: pa.Schema) -> Iterable[tuple[Any, ...]]:
    with path.open("rb") as file:
        table = pq.ParquetFile(file).read(use_threads=False)
    check_format_version(int(table.schema.metadata[b"format_version"]), FORMAT_VERSION, path)
    return zip(*(table[name].to_pylist() for name in schema.names if name in table.column_names), strict=True)


@dataclass(frozen=True)
class _StoredSplit:
    folder: Folder[Any]  # which need not be complete until the split is read
    name: str
    checksum: str  # of what was read from the user's files
    sentences: int

    @property
    def file(self) -> str:
        return f"{self.name}.parquet"

    def _open(self) -> AbstractContextManager[Path]:
        if (stored := self.folder.find()) is None:
            raise LostFilesError(self.folder)
        return stored.part(self.file).open()


@dataclass(frozen=True)
class StoredExamples(_StoredSplit):
    task: Task

    def read(self) -> list[Example]:
        with self._open() as path:
            return tables.read_examples(path, self.task)


@dataclass(frozen=True)
class StoredDocuments(_StoredSplit):
    def read(self) -> list[Document]:
        with self._open() as path:
            return tables.read_documents(path, annotated=self.name != "raw")


@dataclass(frozen=True)
class LabelledExamples:
    """Raw text, with a teacher's answers."""

    shards: Part
    task: Task
    of_task: str  # a checksum

    @property
    def checksum(self) -> str:
        return fingerprint([self.shards.checksum, self.of_task])

    def read(self) -> list[Example]:
        with self.shards.open() as folder:
            return [each for path in sorted(folder.glob("*.parquet")) for each in read_examples(path, self.task)]


@dataclass(frozen=True)
class StoredSplits:
    train: StoredExamples | None
    weak: StoredExamples | None
    raw: StoredDocuments | None
    dev: StoredDocuments | None
    test: StoredDocuments | None
