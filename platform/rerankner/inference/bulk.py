"""Prediction over files, local or on S3: in this process, or on Ray Data."""

import logging
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from rerankner._errors import InputError
from rerankner.backends import s3
from rerankner.backends.cluster import Cluster, ray_address
from rerankner.corpus.document import Document
from rerankner.corpus.files import open_file
from rerankner.corpus.source import Notes
from rerankner.corpus.streams import in_groups
from rerankner.inference.inputs import read_input
from rerankner.inference.model import load, model_folder

_CHARACTERS_A_TASK, _CHARACTERS_A_DOCUMENT = 100_000, 40

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Input:
    location: str | None  # None for standard input
    format: str | None = None
    text_field: str = "text"
    stands_for: str | None = None  # the user's name for it, where the location is ours

    def tasks(self, notes: Notes) -> Iterator[list[Document]]:
        try:
            documents = read_input(self.location, notes, format=self.format, text_field=self.text_field)
            yield from in_groups(documents, lambda d: len(d.text) + _CHARACTERS_A_DOCUMENT, _CHARACTERS_A_TASK)
        except InputError as error:
            raise InputError(self._as_named(str(error))) from None

    def read(self) -> Iterator[list[Document]]:
        """The tasks, and then the warnings about them."""
        yield from self.tasks(notes := Notes())
        for warning in notes.warnings():
            _log.warning(self._as_named(warning))

    def _as_named(self, message: str) -> str:
        return message.replace(self.location, self.stands_for) if self.location and self.stands_for else message


@contextmanager
def predictions(
    model: str, input: Input, *, workspace: str | None, workers: int | None, threshold: float | None, nbest: int | None
) -> Iterator[Iterator[Document]]:
    """Ray does the work if `workers` is given, or if there is a cluster and more than one task for it."""
    with ExitStack() as stack:
        tasks = 0
        if workers or ray_address():
            input = stack.enter_context(_on_disk(input))
            tasks = len(list(islice(input.tasks(Notes()), 2)))
        elif s3.is_s3(input.location or ""):
            input = stack.enter_context(_on_disk(input))

        if tasks > (0 if workers else 1):
            _, folder = stack.enter_context(model_folder(model, workspace))
            _predictor(folder, threshold=threshold, nbest=nbest)([])  # a wrong model or option shows before Ray starts
            cluster = stack.enter_context(Cluster(cpus=workers, cpus_per_worker=1, gpus_per_worker=None))
            done = cluster.stream(input.read, partial(_predictor, threshold=threshold, nbest=nbest), folder)
            yield chain.from_iterable(done)
        else:
            documents = chain.from_iterable(input.read())
            first = list(islice(documents, 1))  # a wrong input shows before the model is loaded
            yield load(model, workspace=workspace).stream(chain(first, documents), threshold=threshold, nbest=nbest)


def _predictor(
    folder: Path, *, threshold: float | None, nbest: int | None
) -> Callable[[list[Document]], list[Document]]:
    return partial(load(folder).predict, threshold=threshold, nbest=nbest)


@contextmanager
def _on_disk(input: Input) -> Iterator[Input]:
    """The input at a path that another process of this machine can read, more than once."""
    location = input.location
    if location is not None and s3.is_s3(location):
        address, mark, inner = location.partition("::")
        with s3.downloaded(address) as copy:
            yield replace(input, location=f"{copy}{mark}{inner}", stands_for=location.rstrip("/"))
    elif location is None and sys.stdin.isatty():
        yield input
    elif location is None or Path(location).is_fifo():
        with tempfile.TemporaryDirectory() as scratch:
            with (copy := Path(scratch) / "input").open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer if location is None else open_file(Path(location)), file)
            yield replace(input, location=str(copy), stands_for=location or "standard input")
    else:
        yield input if "://" in location else replace(input, location=str(Path.cwd() / location), stands_for=location)
