"""The documents in what a user gives to `predict`. Texts and tables are streamed, and a corpus is read whole."""

import io
import json
import posixpath
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import IO, Any

from rerankner._errors import InputError, quote, suggest
from rerankner._files import user_path
from rerankner._settings import validate
from rerankner.corpus.document import Document
from rerankner.corpus.formats import columns, jsonl, marked_text, span_lists, span_rows
from rerankner.corpus.formats.columns import are_words
from rerankner.corpus.formats.tags import is_tag
from rerankner.corpus.reading.columnar import columnar_rows, is_columnar, is_parquet
from rerankner.corpus.reading.detection import FORMATS, detect, is_data
from rerankner.corpus.reading.files import Files, open_file, open_location, read_whole, with_slashes
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.read import read_files, read_source
from rerankner.corpus.reading.records import Record
from rerankner.corpus.reading.source import HEAD_BYTES, KEEP_BYTES, NOT_UTF8, Notes, Source, Where, decode
from rerankner.corpus.reading.tables import Heading, find_heading, first_rows, table_records

# Takes a file's head, and the file from its start.
_Reader = Callable[[Source, IO[bytes], ReadOptions], Iterator[Document]]

_LIKE_PROSE = (None, columns.SPREADSHEET, span_rows.SPAN_ROWS, marked_text.MARKED_TEXT, span_lists.SPACY_TUPLES)
_OPENING_TAG = re.compile(r"[BISU][-_][^\W\d_]\S*")

_LONGEST_FIRST_LINE = 64 << 20


def read_input(
    location: str | None,
    notes: Notes,
    *,
    format: str | None = None,
    text_field: str = "text",
    encoding: str | None = None,
) -> Iterator[Document]:
    """No location means standard input. A missing or unknown file is an error now, and a bad line when it is met."""
    if format is not None and format not in (*_NAMED, *FORMATS):
        raise InputError(f"There is no format {format!r}. {suggest(format, [*_NAMED, *FORMATS])}")
    options = validate(
        ReadOptions, {"format": format, "annotated": False, "text_field": text_field, "encoding": encoding}, "The input"
    )
    if location is None:
        if sys.stdin.isatty():
            raise InputError("There is nothing to read. Name a file, or pipe JSON Lines in.")
        return _from_pipe("standard input", sys.stdin.buffer, options, notes)
    if "://" not in location and user_path(location).is_fifo():
        return _from_pipe(location, open_file(user_path(location)), options, notes)

    files = open_location(location, notes)
    alone = len(files.selected) == 1 and not user_path(location).is_dir()
    readers: dict[PurePosixPath, _Reader] = {}
    unknown = []
    for path in files.selected:
        if alone or format in ("text", "lines") or is_data(path.name):
            with files.open(path) as file:
                if reader := _reader(*peek(files.name(path), file, Notes(notes.set_aside), encoding), options):
                    readers[path] = reader
                else:
                    unknown.append(files.name(path))
    if _corpus in readers.values():
        return iter(read_files(files, options, notes).documents)
    if unknown or not readers:
        raise InputError(
            f"Cannot tell what {unknown[0] if unknown else location} holds: expected .txt, .csv, JSON Lines, Parquet "
            "or a corpus. For plain text, add --format text or --lines. Save an office document as text or CSV."
        )
    for path in sorted(set(files.selected) - set(readers)):
        notes.add("Files that are not data, passed over (see --format text)", files.name(path))
    return _from_files(files, readers, alone, options, notes)


def _from_pipe(name: str, pipe: IO[bytes], options: ReadOptions, notes: Notes) -> Iterator[Document]:
    head, file = peek(name, pipe, notes, options.encoding)
    if is_parquet(head):  # its index is at its end
        file = io.BytesIO(file.read())
    yield from (_reader(head, file, options) or _json_lines)(head, file, options)


def _from_files(
    files: Files, readers: Mapping[PurePosixPath, _Reader], alone: bool, options: ReadOptions, notes: Notes
) -> Iterator[Document]:
    folder = user_path(files.location)
    root = with_slashes(folder) if folder.is_dir() else posixpath.commonpath([path.parent for path in readers])
    for path, reader in readers.items():
        name = str((path.with_suffix("") if path.suffix.lower() == ".txt" else path).relative_to(root))
        with files.open(path) as file:
            for document in reader(*peek(files.name(path), file, notes, options.encoding), options):
                if reader is _text:
                    document = replace(document, id=name)
                elif reader is _lines and not alone:
                    document = replace(document, id=f"{name}:{document.id}")
                yield document


def _reader(head: Source, file: IO[bytes], options: ReadOptions) -> _Reader | None:
    if options.format is not None and options.format != jsonl.DOCUMENTS.name:
        return _NAMED.get(options.format, _corpus)
    suffix = PurePosixPath(head.file_name).suffix.lower()
    if is_parquet(head):
        first = next((row for _, row in columnar_rows(head, file, streamed=True)), {})
        return _parquet if _is_a_document(first, options) else _corpus
    if is_columnar(head):
        return _corpus
    if suffix == ".txt" and options.format is None:
        return _corpus if _is_surely_a_corpus(head, options) else _text
    is_table = suffix in (".csv", ".tsv")
    if is_table and (_has_text_column(head, options) or _ends_in_grades(head)):
        return _table
    if head.head.startswith("{"):
        try:
            first = json.loads(head.first_line)
        except (RecursionError, ValueError):  # a record of several lines, or a fault that the corpus reader will name
            return _json_lines if suffix == ".jsonl" and head.notes.set_aside else _corpus
        return _json_lines if _is_a_document(first, options) else _corpus
    if head.head.startswith("[") or suffix == ".ann":
        return _corpus
    if not head.head or suffix == ".jsonl":
        return _json_lines
    if (format := detect(head, options)) is columns.SPREADSHEET and _has_text_column(head, options):
        return _table
    return _corpus if format else _table if is_table else None


def _is_a_document(record: Record, options: ReadOptions) -> bool:
    return options.format is not None or detect(Source("", jsonl.to_json(record)), options) is jsonl.DOCUMENTS


def _is_surely_a_corpus(head: Source, options: ReadOptions) -> bool:
    """Some corpora come as .txt. But prose has words such as I and B, which are also tags."""
    if head.head.startswith(("{", "[")):
        return False
    if (format := detect(head, options)) is not columns.COLUMNS:
        return format not in _LIKE_PROSE
    last_cells = [line.split()[-1] for line in head.head_lines if line.strip()]
    return 2 * last_cells.count("O") > len(last_cells)


def _heading(head: Source, options: ReadOptions) -> Heading | None:
    """The first row that names the text's column, in any letter case."""
    return find_heading(head, lambda each: options.text_field.casefold() in map(str.casefold, each.names))


def _has_text_column(head: Source, options: ReadOptions) -> bool:
    """A table with a word a row may call its words `text` too. Its tags have labels, which a grade such as B lacks."""
    if (heading := _heading(head, options)) is None:
        return False
    if options.text_field != "text":
        return True
    if heading.names[-1] == "O" and len(heading.names) > 1:  # the word "text" with its tag, and no heading
        return False
    rows = [row for row in first_rows(head, heading) if len(row) == len(heading.names)]
    column = heading.plain_names.index("text")
    last_cells = [row[-1] for row in rows]
    are_tags = "O" in last_cells and any(map(_OPENING_TAG.fullmatch, last_cells))
    return not (are_tags and 2 * sum(map(is_tag, last_cells)) > len(rows) and are_words([row[column] for row in rows]))


def _ends_in_grades(head: Source) -> bool:
    """Under headings that name no words, a last column of single letters such as I, O and B is not one of tags."""
    heading, *rows = [re.split(r"[,;|\t]", line.replace('"', "")) for line in head.head_lines if line.strip()] or [[""]]
    names_words = any(name.strip().lower().startswith(("word", "token")) for name in heading)
    if names_words or len(heading[-1]) < 2 or _OPENING_TAG.fullmatch(heading[-1]):  # the last two are a first row's tag
        return False
    return "O" in (grades := {row[-1] for row in rows if row[1:]}) and all(len(grade) < 2 for grade in grades)


def _text(head: Source, file: IO[bytes], options: ReadOptions) -> Iterator[Document]:
    with head.record(None):
        yield Document(text=replace(head, data=read_whole(file, head.name)).text)


def _lines(head: Source, file: IO[bytes], options: ReadOptions) -> Iterator[Document]:
    for number, line in enumerate(text_lines(head, file), start=1):
        with head.record(number, line):
            head.check_text(number, line)
            yield Document(text=line.rstrip("\r\n"), id=number)


def _json_lines(head: Source, file: IO[bytes], options: ReadOptions) -> Iterator[Document]:
    for number, line in enumerate(text_lines(head, file), start=1):
        if line.strip():
            with head.record(number, line):
                yield jsonl.to_document(head, number, _json_record(head, number, line), options)


def _parquet(head: Source, file: IO[bytes], options: ReadOptions) -> Iterator[Document]:
    return _of_records(head, columnar_rows(head, file, streamed=True), options)


def _table(head: Source, file: IO[bytes], options: ReadOptions) -> Iterator[Document]:
    if (heading := _heading(head, options)) is None:
        raise InputError(
            f"{head.name} has no column {options.text_field!r}: it starts {quote(head.first_line)}. "
            "Name the column that holds the text with --text-field."
        )
    if options.text_field not in heading.names:
        [alike, *_] = (name for name in heading.names if name.casefold() == options.text_field.casefold())
        options = options.model_copy(update={"text_field": alike})
    if "id" not in heading.names and options.text_field.lower() != "id":
        heading = heading._replace(names=["id" if name.lower() == "id" else name for name in heading.names])
    return _of_records(head, table_records(head, text_lines(head, file), heading), options)


def _of_records(head: Source, records: Iterable[tuple[Where, Record]], options: ReadOptions) -> Iterator[Document]:
    for where, record in records:
        with head.record(where, record):
            yield jsonl.to_document(head, where, {**record}, options)


def _corpus(head: Source, file: IO[bytes], options: ReadOptions) -> Iterator[Document]:
    return read_source(replace(head, data=read_whole(file, head.name)), options)


_NAMED: dict[str, _Reader] = {"text": _text, "lines": _lines, "csv": _table}


def peek(name: str, file: IO[bytes], notes: Notes, encoding: str | None = None) -> tuple[Source, IO[bytes]]:
    """A file's head, which ends with a whole line, and the file from its start, even if it is a pipe."""
    head = Source(name, file.read(HEAD_BYTES) + file.readline(_LONGEST_FIRST_LINE), notes, encoding=encoding)
    if not file.seekable():
        return head, io.BufferedReader(_Rewound(head.data, file))
    file.seek(0)
    return head, file


class _Rewound(io.RawIOBase):
    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def text_lines(source: Source, file: IO[bytes]) -> Iterator[str]:
    """With their ends. The reader of a record calls `Source.check_text`, so that a bad one can be set aside."""
    if source.known_encoding:
        yield from io.TextIOWrapper(file, source.known_encoding, KEEP_BYTES, newline="")
        return
    before, is_noted = 0, False
    # A block at a time, since the head may be all ASCII and show no encoding.
    while block := file.read(HEAD_BYTES) + file.readline():
        text, stray = decode(block if before else block.removeprefix(BOM_UTF8))
        if stray and not is_noted:
            source.note(before + stray, NOT_UTF8)
            is_noted = True
        yield from (lines := io.StringIO(text, newline="").readlines())
        before += len(lines)


def _json_record(source: Source, number: int, line: str) -> dict[str, Any]:
    source.check_text(number, line)
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        advice = " For plain text, add --lines or --format text." * (not line.lstrip().startswith("{"))
        raise source.error(number, f"not valid JSON: {error.msg} (column {error.pos + 1}).{advice}") from None
    except (RecursionError, ValueError):
        raise source.error(number, "the JSON is nested too deeply, or holds too long a number.") from None
    if not isinstance(record, dict):
        raise source.unexpected(number, "an object", record)
    return record
