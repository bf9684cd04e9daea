"""Where predictions go: JSON Lines or a page, to standard output, a file or S3."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from rerankner._errors import InputError, RerankNERError
from rerankner._files import replacing
from rerankner.backends import s3
from rerankner.corpus.document import Document
from rerankner.corpus.formats.jsonl import to_line

_MISLEADING = (".csv", ".tsv", ".parquet", ".xlsx", ".gz", ".zip")


@contextmanager
def writer(output: str | None) -> Iterator[Callable[[Iterable[Document]], None]]:
    """The place is checked at once. A file appears whole when the block ends, or not at all."""
    suffix = Path(output or "").suffix.lower()
    if suffix in _MISLEADING:
        raise InputError(f"--output is {output}, but predictions are written as JSON Lines (.jsonl) or as .html.")
    with ExitStack() as stack:
        file = sys.stdout.buffer if output is None else stack.enter_context(_open(output))

        def write(documents: Iterable[Document]) -> None:
            if suffix in (".html", ".htm"):
                from rerankner.reports.pages import mentions_page

                parts: Iterable[bytes] = map(str.encode, mentions_page(documents))
            else:
                parts = map(to_line, documents)
            for part in parts:
                try:
                    file.write(part)
                    file.flush()  # for whoever reads the pipe, and so that a full disk shows here
                except BrokenPipeError:
                    raise
                except OSError as error:
                    with suppress(OSError):
                        file.close()
                    raise RerankNERError(f"Cannot write {output or 'the output'}: {error.strerror}.") from None

        yield write


@contextmanager
def _open(output: str) -> Iterator[IO[bytes]]:
    path = Path(output)
    with ExitStack() as stack:
        if s3.is_s3(output):
            path = stack.enter_context(s3.uploading(output))
        elif path.is_dir() or not path.parent.is_dir():
            raise InputError(
                f"--output has to be a file in a folder that exists, or an s3:// address, but is {output}."
            )
        elif path.is_file() or not path.exists():  # a pipe or a device must not be replaced
            try:
                path = stack.enter_context(replacing(path.resolve()))
            except OSError as error:
                raise InputError(f"Cannot write {output}: {error.strerror}.") from None
        yield stack.enter_context(path.open("wb"))
