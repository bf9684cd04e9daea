"""Some columns of a table, by their names: from CSV, TSV, Excel, Parquet, Arrow or JSON, any of them gzipped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import IO, Any, NamedTuple

from rerankner._errors import InputError, quote
from rerankner.corpus.reading import workbooks
from rerankner.corpus.reading.columnar import columnar_rows, is_columnar, is_parquet
from rerankner.corpus.reading.detection import is_data
from rerankner.corpus.reading.files import Files, read_whole
from rerankner.corpus.reading.records import records
from rerankner.corpus.reading.source import Notes, Source, Where
from rerankner.corpus.reading.streams import peek, text_lines
from rerankner.corpus.reading.tables import Heading, find_heading, table_records


class NoColumnsError(InputError):
    pass


class Row(NamedTuple):
    source: Source
    where: Where
    cells: Mapping[str, Any]

    def text(self, column: str) -> str:
        """Empty if the cell is empty or missing."""
        if (value := self.cells.get(column)) is None or type(value) in (int, float):
            return "" if value is None or value != value else str(value).removesuffix(".0")
        return self.source.string(self.where, value, f"the {column}").strip()


class Columns(NamedTuple):
    """Their names are matched in any letter case."""

    needed: Sequence[str]
    optional: Sequence[str]
    expected: str  # what a message says that the file should have been

    def rows(self, head: Source, file: IO[bytes], sheet: str = "") -> Iterator[Row]:
        """CSV and Parquet are streamed."""
        if is_parquet(head):
            return self.of_records(head, columnar_rows(head, file, streamed=True))
        if head.data.startswith(workbooks.SIGNATURE):
            return self._of_workbook(replace(head, data=read_whole(file, head.name)), sheet)
        if is_columnar(head) or head.head.startswith(("{", "[")):
            return self.of_records(head, records(replace(head, data=read_whole(file, head.name))))
        if (heading := self._heading(head)) is None:
            raise self.missing(head.name, head.first_line)
        return self.of_records(head, table_records(head, text_lines(head, file), heading, loosely=True))

    def of_records(self, source: Source, found: Iterable[tuple[Where, Mapping[str, Any]]]) -> Iterator[Row]:
        wanted, known, keys = {*self.needed, *self.optional}, set[str](), dict[str, str]()
        for where, record in found:
            if not record.keys() <= known:  # in JSON, a key may first show in any record
                known |= record.keys()
                for name, key in zip(Heading.of([*record]).plain_names, record, strict=True):
                    if name in wanted:
                        keys.setdefault(name, key)
                if not keys.keys() >= {*self.needed}:
                    raise self.missing(source.name, [*record])
            cells = {name: record.get(key) for name, key in keys.items()}
            if cells != keys:  # joined files repeat their headings
                yield Row(source, where, cells)

    def missing(self, name: str, found: object) -> NoColumnsError:
        return NoColumnsError(f"{name}: expected {self.expected}, but found {quote(found)}.")

    def _heading(self, source: Source) -> Heading | None:
        return find_heading(source, lambda each: {*self.needed} <= {*each.plain_names})

    def _of_workbook(self, book: Source, sheet: str) -> Iterator[Row]:
        headings = {each: self._heading(each) for each in workbooks.checked_sheets(book, sheet)}
        if not any(headings.values()):
            raise self.missing(book.name, next((each.first_line for each in headings), ""))
        for each, heading in headings.items():
            if heading:
                yield from self.of_records(each, table_records(each, each.lines_with_ends(), heading, loosely=True))
            else:
                book.notes.add(f"Sheets without the columns {' and '.join(self.needed)}, passed over", each.name)


def data_files(files: Files, notes: Notes) -> Iterator[tuple[Source, IO[bytes]]]:
    """Each one's head, and the file from its start."""
    for path in files.selected:
        if len(files.selected) > 1 and not is_data(path.name):
            notes.add("Files that are not data, passed over", files.name(path))
            continue
        with files.open(path) as file:
            yield peek(files.name(path), file, notes, files.encoding)
