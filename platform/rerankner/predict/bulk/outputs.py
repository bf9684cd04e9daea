"""Where predictions go: JSON Lines, a table or a page, to standard output, a file or S3."""

import importlib
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from rerankner._errors import InputError, file_error, trying_to
from rerankner._files import replacing, user_path
from rerankner.backends import s3
from rerankner.corpus.document import Document
from rerankner.corpus.formats.jsonl import to_json, to_line
from rerankner.corpus.reading.detection import is_data
from rerankner.corpus.reading.overwrites import refuse_overwrite
from rerankner.predict.bulk.rows import Layout, Rows
from rerankner.predict.bulk.tables import Table, as_csv

TABLES = (".csv", ".tsv", ".xlsx", ".parquet")

_PAGES = (".html", ".htm")
_MISLEADING = (".xls", ".xlsm", ".ods", ".gz", ".zip")
_PACKAGES = {".xlsx": "openpyxl", ".parquet": "pyarrow"}


def suffix_of(output: str | None) -> str:
    return Path(output or "").suffix.lower()


def check_output(output: str | None, asked: Rows | None, *, has_readings: bool) -> None:
    """Refuses, before any work, an output that could not be written."""
    if (suffix := suffix_of(output)) in _MISLEADING:
        raise InputError(f"--output is {output}, but predictions are written as .jsonl, {', '.join(TABLES)} or .html.")
    if asked and suffix in _PAGES:
        raise InputError(f"--rows cannot go with {output}, which is a drawing. Write {' or '.join(TABLES)}.")
    if has_readings and (asked or suffix in (".csv", ".tsv", ".xlsx")):
        raise InputError(
            "--nbest cannot go with a table of mentions or relations. Write .jsonl or .parquet, without --rows."
        )
    if suffix in _PACKAGES:
        importlib.import_module(_PACKAGES[suffix])  # which the light install may lack


def encoded(documents: Iterable[Document], output: str | None, layout: Layout) -> Iterator[bytes]:
    suffix = suffix_of(output)
    if suffix == ".xlsx":
        from rerankner.predict.bulk.excel import as_excel

        with layout.sheets(documents) as tables:
            yield from as_excel(tables)
    elif layout.rows or suffix in (".csv", ".tsv"):
        with layout.table(documents) as table:
            yield from _encoded_table(table, suffix)
    elif suffix in _PAGES:
        from rerankner.reports.pages import mentions_page

        yield from map(str.encode, mentions_page(documents))
    elif suffix == ".parquet":
        from rerankner.predict.bulk.parquet import as_parquet

        yield from as_parquet(documents)
    else:
        yield from map(to_line, documents)


def _encoded_table(table: Table, suffix: str) -> Iterator[bytes]:
    if suffix == ".parquet":
        from rerankner.predict.bulk.parquet import rows_as_parquet

        return rows_as_parquet(table)
    if suffix in (".csv", ".tsv"):
        return as_csv(table, "," if suffix == ".csv" else "\t")
    return (to_json(dict(zip(table.types, row, strict=True))) + b"\n" for row in table.rows)


@contextmanager
def open_output(output: str, option: str = "--output", drafts: Path | None = None) -> Iterator[IO[bytes]]:
    """The place is checked at once. The file appears whole when the block ends, or not at all."""
    if s3.is_s3(output):
        place = s3.uploading(output)
    elif (path := user_path(output)).is_dir() or not path.parent.is_dir():
        raise InputError(f"{option} has to be a file in a folder that exists, or an s3:// address, but is {output}.")
    else:
        place = replacing(path, drafts)
    with place as draft, ExitStack() as stack:
        with trying_to(f"write {output}"):
            file = stack.enter_context(draft.open("wb"))
        yield file


def write_all(chunks: Iterable[bytes], file: IO[bytes], name: str) -> None:
    for chunk in chunks:
        try:
            file.write(chunk)
            file.flush()  # for whoever reads the pipe, and so that a full disk shows here
        except BrokenPipeError:
            raise
        except OSError as error:
            with suppress(OSError):
                file.close()
            raise file_error(f"write {name}", error) from None


def refuse_own_input(output: str | None, input: str | None, reads_any_name: bool) -> None:
    """Standard input and output count too, where the shell has tied them to files."""
    if s3.is_s3(output or "") or s3.is_s3(input or ""):
        if output and input and _is_read_from(output, input.partition("::")[0].rstrip("/"), reads_any_name):
            raise InputError(f"The output {output} would be part of the input {input}. Write it somewhere else.")
    elif output and input:
        refuse_overwrite(user_path(output), input, reads_any_name=reads_any_name)
    elif (written := _file_at(output, sys.stdout)) and written == _file_at(input, sys.stdin):
        raise InputError(f"The output is the input, {output or input or 'one file'}. Write it somewhere else.")


def _is_read_from(address: str, folder: str, reads_any_name: bool) -> bool:
    return address == folder or (address.startswith(f"{folder}/") and (reads_any_name or is_data(Path(address).name)))


def _file_at(path: str | None, stream: IO[str]) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        found = Path(path).stat() if path else os.fstat(stream.fileno())
        return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
    return None
