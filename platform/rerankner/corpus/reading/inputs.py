"""The documents in what a user gives to `predict`. Texts and tables are streamed, and a corpus is read whole."""

import io
import json
import posixpath
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import IO, Any

from rerankner._errors import InputError, quote, suggest
from rerankner._files import user_path
from rerankner._settings import validate
from rerankner.corpus.document import Document
from rerankner.corpus.facts import place_of
from rerankner.corpus.formats import columns, jsonl, marked_text, span_lists, span_rows
from rerankner.corpus.formats.columns import are_words
from rerankner.corpus.formats.format import Format
from rerankner.corpus.formats.tags import is_tag
from rerankner.corpus.reading import workbooks
from rerankner.corpus.reading.columnar import columnar_rows, is_columnar, is_parquet
from rerankner.corpus.reading.detection import FORMATS, detect, is_data
from rerankner.corpus.reading.files import Files, open_file, open_location, read_whole, with_slashes
from rerankner.corpus.reading.metadata import about_texts
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.read import read_corpus, read_files, read_source
from rerankner.corpus.reading.records import Record, first_record, holds_records, records
from rerankner.corpus.reading.source import Notes, Source, Where
from rerankner.corpus.reading.streams import peek, text_lines
from rerankner.corpus.reading.tables import Heading, find_heading, first_rows, table_records


class _Options(ReadOptions):
    keeps_mentions: bool = False  # those of each record that has any
    sheet: str = ""  # of a workbook, if only that is wanted


# Takes a file's head, and the file from its start.
_Reader = Callable[[Source, IO[bytes], _Options], Iterator[Document]]
_Gold = dict[str, deque[Document]]  # by their texts

_LIKE_PROSE = (None, columns.SPREADSHEET, span_rows.SPAN_ROWS, marked_text.MARKED_TEXT, span_lists.SPACY_TUPLES)
_OPENING_TAG = re.compile(r"[BISU][-_][^\W\d_]\S*")
_MARKDOWN, _TABLES, _WORKBOOKS = (".md", ".markdown"), (".csv", ".tsv"), (".xlsx", ".xlsm")


def read_input(
    location: str | None,
    notes: Notes,
    *,
    format: str | None = None,
    text_field: str = "text",
    encoding: str | None = None,
    keeps_mentions: bool = False,
) -> Iterator[Document]:
    """No location means standard input. A missing or unknown file is an error now, and a bad line when it is met."""
    if format is not None and format not in (*_NAMED, *FORMATS):
        raise InputError(f"There is no format {format!r}. {suggest(format, [*_NAMED, *FORMATS])}")
    asked = {"format": format, "text_field": text_field, "encoding": encoding, "keeps_mentions": keeps_mentions}
    options = validate(_Options, asked | {"annotated": False}, "The input")
    if location is None:
        if sys.stdin.isatty():
            raise InputError("There is nothing to read. Name a file, or pipe JSON Lines in.")
        return _from_pipe("standard input", sys.stdin.buffer, options, notes)
    if "://" not in location and user_path(location).is_fifo():
        return _from_pipe(location, open_file(user_path(location)), options, notes)

    files = open_location(location, notes)
    options = options.model_copy(update={"sheet": files.sheet})
    alone = len(files.selected) == 1 and not user_path(location).is_dir()
    readers: dict[PurePosixPath, _Reader] = {}
    unknown, tables = [], []
    for path in files.selected:
        if alone or format in ("text", "lines") or is_data(path.name) or (not format and is_markdown(path.name)):
            with files.open(path) as file:
                head, file = peek(files.name(path), file, Notes(notes.set_aside), encoding)
                if reader := _reader(head, file, options):
                    readers[path] = reader
                    tables += [path] * (format is None and _is_metadata(head, reader, options))
                else:
                    unknown.append(files.name(path))
    if {readers[path] for path in readers.keys() - {*tables}} == {_text}:
        readers = {path: reader for path, reader in readers.items() if reader is _text}
    else:  # beside other data, Markdown is its description
        tables, readers = [], {p: r for p, r in readers.items() if format or _suffix(p.name) not in _MARKDOWN}
    if any(reader is _corpus and path.suffix.lower() != ".gz" for path, reader in readers.items()):
        return _from_corpus(files, options, notes)
    if unknown or not readers:
        raise InputError(
            f"Cannot tell what {unknown[0] if unknown else location} holds: expected .txt, .md, .csv, .xlsx, JSON "
            "Lines, Parquet or a corpus. For plain text, add --format text or --lines. Save another office document as "
            "text or CSV."
        )
    for path in sorted(set(files.selected) - {*readers, *tables}):
        notes.add("Files that are not data, passed over (see --format text)", files.name(path))
    return _from_files(files, readers, tables, alone, options, notes)


def is_markdown(file_name: str) -> bool:
    """But for such as README.md."""
    return _suffix(file_name) in _MARKDOWN and is_data(file_name.rpartition(".")[0])


def with_id_from(key: str, document: Document) -> Document:
    """A key or column of that name, in any letter case, gives its id. The id that it had is kept as `original_id`."""
    found = [name for name in document.extra if name == key] or [
        name for name in document.extra if str(name).casefold() == key.casefold()
    ]
    if not found:
        if key.casefold() == "id" and document.id is not None:
            return document
        raise InputError(
            f"{place_of(document)}: there is no {key!r} for its id; the keys are {quote([*document.extra])}."
        )
    id = document.extra[found[0]]
    id = int(id) if isinstance(id, float) and id.is_integer() else id  # as a column of numbers is, once it has a gap
    if not (id is None or type(id) in (str, int)):
        raise InputError(f"{place_of(document)}: {key!r} must be a string or an integer, but is {quote(id)}.")
    earlier = {} if document.id is None else {"original_id": document.id}
    return replace(document, id=None if id == "" else id, extra={**earlier, **document.extra})


def _suffix(file_name: str) -> str:
    return PurePosixPath(file_name.lower().removesuffix(".gz")).suffix


def _is_metadata(head: Source, reader: _Reader, options: ReadOptions) -> bool:
    """If it lies beside texts."""
    suffix, is_named = _suffix(head.file_name), head.stem.lower() == "metadata"
    if suffix == ".jsonl":
        return is_named and options.text_field not in first_record(head)
    return suffix in _TABLES and (is_named or reader is _table) and _heading(head, options) is None


def _from_pipe(name: str, pipe: IO[bytes], options: _Options, notes: Notes) -> Iterator[Document]:
    head, file = peek(name, pipe, notes, options.encoding)
    yield from (_reader(head, file, options) or _json_lines)(head, file, options)


def _from_corpus(files: Files, options: _Options, notes: Notes) -> Iterator[Document]:
    corpus = read_files(files, options, notes)
    if not options.keeps_mentions or any(document.mentions for document in corpus.documents):
        return iter(corpus.documents)
    if corpus.format == jsonl.DOCUMENTS.name:  # of which only some may be annotated
        notes.forget(jsonl.RELATIONS_LEFT_OUT)
        sources = [files.source(path) for path in files.selected if len(files.selected) == 1 or is_data(path.name)]
        return chain.from_iterable(_of_records(each, records(each), options) for each in filter(holds_records, sources))

    def read_again(unheard: Notes) -> list[Document]:
        return read_corpus(files.location, _annotated(options), unheard).documents

    return map(partial(_with_mentions, _gold(read_again, files.location, notes)), corpus.documents)


def _from_files(
    files: Files,
    readers: Mapping[PurePosixPath, _Reader],
    tables: Iterable[PurePosixPath],
    alone: bool,
    options: _Options,
    notes: Notes,
) -> Iterator[Document]:
    folder, files.encoding = user_path(files.location), options.encoding
    root = with_slashes(folder) if folder.is_dir() else posixpath.commonpath([path.parent for path in readers])
    names = {path: str(path.relative_to(root)) for path in readers}
    about = [(source, about_texts(source, names.values())) for source in map(files.source, tables)]
    for path, reader in readers.items():
        name = re.sub(r"(?i)(?<=[^/])(\.txt)?(\.gz)?$", "", names[path], count=1)
        with files.open(path) as file:
            for document in reader(*peek(files.name(path), file, notes, options.encoding), options):
                if reader is _text:
                    document = replace(document, id=name)
                elif reader is _lines and not alone:
                    document = replace(document, id=f"{name}:{document.id}")
                for table, rows in about:
                    record = {**jsonl.to_record(document), **rows.get(names[path], {})}
                    document = jsonl.to_document(
                        table, f"the row of {names[path]}", record, ReadOptions(annotated=False)
                    )
                yield document


def _reader(head: Source, file: IO[bytes], options: ReadOptions) -> _Reader | None:
    suffix = _suffix(head.file_name)
    if suffix in _WORKBOOKS and head.data.startswith(workbooks.SIGNATURE) and options.format in (None, "csv"):
        return _workbook
    if options.format is not None and options.format != jsonl.DOCUMENTS.name:
        return _NAMED.get(options.format, _corpus)
    if is_parquet(head):
        first = next((row for _, row in columnar_rows(head, file, streamed=True)), {})
        return _parquet if _is_a_document(first, options) else _corpus
    if is_columnar(head):
        return _corpus
    if suffix in (".txt", *_MARKDOWN) and options.format is None:
        return _corpus if suffix == ".txt" and _is_surely_a_corpus(head, options) else _text
    is_table = suffix in _TABLES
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


def _json_lines(head: Source, file: IO[bytes], options: _Options) -> Iterator[Document]:
    for number, line in enumerate(text_lines(head, file), start=1):
        if line.strip():
            with head.record(number, line):
                yield _document(head, number, _json_record(head, number, line), options)


def _parquet(head: Source, file: IO[bytes], options: _Options) -> Iterator[Document]:
    return _of_records(head, columnar_rows(head, file, streamed=True), options)


def _table(head: Source, file: IO[bytes], options: _Options) -> Iterator[Document]:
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
    if options.keeps_mentions and options.format is None and (format := _format_of_table(head, options)):
        kind = "Tables that may hold annotations, read as a text a row (to read those, give the `format`)"
        head.notes.add(kind, f"{head.name}, {format.name}")
    return _of_records(head, table_records(head, text_lines(head, file), heading), options)


def _format_of_table(head: Source, options: _Options) -> Format | None:
    """Its head is enough to tell, though it may end inside a row."""
    with suppress(InputError):
        return detect(replace(head, notes=Notes()), _annotated(options))
    return None


def _workbook(head: Source, file: IO[bytes], options: _Options) -> Iterator[Document]:
    """Each sheet that has the column of texts, or that is a corpus."""
    sheets = workbooks.checked_sheets(replace(head, data=read_whole(file, head.name)), options.sheet)
    tables = [sheet for sheet in sheets if _has_text_column(sheet, options)]
    corpora = [sheet for sheet in sheets if not (tables or options.format) and detect(sheet, options)]
    if len(chosen := tables or corpora or sheets[:1]) > 1:
        head.notes.add("Workbooks whose sheets are read as one (name one as BOOK.xlsx::SHEET)", head.name)
    for sheet in sheets:
        if sheet in corpora:
            yield from read_source(sheet, options)
        elif sheet in chosen:
            documents = _table(sheet, io.BytesIO(sheet.data), options)
            yield from (each for each in documents if each.text or each.id or any(each.extra.values()))
        else:
            head.notes.add("Sheets without the column of texts, passed over", sheet.name)


def _of_records(head: Source, found: Iterable[tuple[Where, Record]], options: _Options) -> Iterator[Document]:
    for where, record in found:
        with head.record(where, record):
            yield _document(head, where, record, options)


def _document(head: Source, where: Where, record: Record, options: _Options) -> Document:
    gold: _Gold = {}
    if options.keeps_mentions and any(isinstance(value, list | dict) for value in record.values()):
        gold = _gold(partial(_annotations_in, record, options), head.place(where), head.notes)
    if gold and jsonl.are_relations(record.get("relations")):  # which it keeps, so there is nothing to warn of
        record = {key: value for key, value in record.items() if key != "relations"}
    return _with_mentions(gold, jsonl.to_document(head, where, {**record}, options))


def _annotations_in(record: Record, options: _Options, notes: Notes) -> Iterable[Document]:
    """Ours, or those of any tool that has a record for each text."""
    source, annotated = Source("the record", jsonl.to_json(record), notes), _annotated(options)
    if isinstance(record.get("mentions"), list):
        return read_source(source, annotated.model_copy(update={"format": jsonl.DOCUMENTS.name}))
    return () if detect(source, annotated) in (None, jsonl.DOCUMENTS) else read_source(source, annotated)


def _annotated(options: _Options) -> _Options:
    return options.model_copy(update={"annotated": True, "missing_annotations": "keep"})


def _gold(read: Callable[[Notes], Iterable[Document]], place: str, notes: Notes) -> _Gold:
    """A fault in the annotations is no reason to withhold the text."""
    gold: _Gold = {}
    try:
        for document in read(Notes()):
            gold.setdefault(document.text, deque()).append(document)
    except InputError as error:
        notes.add("Annotations that cannot be read, left out", f"{place} ({error})")
        return {}
    return gold


def _with_mentions(gold: _Gold, document: Document) -> Document:
    if not gold.get(document.text):
        return document
    annotated = gold[document.text].popleft()
    return replace(document, mentions=annotated.mentions, relations=annotated.relations)


def _corpus(head: Source, file: IO[bytes], options: ReadOptions) -> Iterator[Document]:
    return read_source(replace(head, data=read_whole(file, head.name)), options)


_NAMED: dict[str, _Reader] = {"text": _text, "lines": _lines, "csv": _table}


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
