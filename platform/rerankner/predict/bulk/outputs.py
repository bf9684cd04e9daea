"""Where predictions go: JSON Lines, a table or a page, to standard output, a file or S3."""

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from rerankner._errors import InputError, file_error, trying_to
from rerankner._files import replacing, user_path
from rerankner.backends import s3
from rerankner.corpus.document import Document
from rerankner.corpus.formats.jsonl import to_line
from rerankner.corpus.reading.detection import is_data
from rerankner.corpus.reading.overwrites import refuse_overwrite
from rerankner.predict.bulk.tables import mention_rows

_Encoder = Callable[[Iterable[Document]], Iterable[bytes]]

_MISLEADING = (".xlsx", ".gz", ".zip")


def encoder_for(output: str | None, *, has_readings: bool, text_field: str) -> _Encoder:
    suffix = Path(output or "").suffix.lower()
    if suffix in _MISLEADING:
        raise InputError(f"--output is {output}, but predictions are written as .jsonl, .csv, .tsv, .parquet or .html.")
    if suffix in (".html", ".htm"):
        from rerankner.reports.pages import mentions_page

        return lambda documents: map(str.encode, mentions_page(documents))
    if suffix == ".parquet":
        from rerankner.predict.bulk.parquet import as_parquet

        return as_parquet
    if suffix in (".csv", ".tsv"):
        if has_readings:
            raise InputError(f"--nbest cannot go with {output}, whose rows are mentions. Write .jsonl or .parquet.")
        return partial(mention_rows, delimiter="," if suffix == ".csv" else "\t", text_field=text_field)
    return partial(map, to_line)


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
