"""Brings a job's data from S3 for as long as it takes to read it."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rerankner._errors import InputError
from rerankner.backends import s3
from rerankner.config.job import Data, Ids
from rerankner.corpus.catalogue.copies import MissingCorpusError
from rerankner.corpus.reading.source import Notes


@contextmanager
def local_copies(data: Data, notes: Notes) -> Iterator[Data]:
    """The same settings with local paths. Errors and notes name the addresses all the same."""
    copies: dict[str, str] = {}

    def local(place: str) -> str:
        if not s3.is_s3(place):
            return place
        # All that a glob can match is fetched, and an archive whole.
        address = re.split(r"::|/[^/]*[*?]", place, maxsplit=1)[0].rstrip("/")
        if address not in copies:
            copies[address] = str(stack.enter_context(s3.downloaded(address)))
        return copies[address] + place.removeprefix(address)

    def as_named(message: str) -> str:
        for address, copy in copies.items():
            message = message.replace(copy, address)
        return message

    with ExitStack() as stack:
        changes: dict[str, object] = {
            split: [*map(local, places)] for split in ("train", "dev", "test") if (places := getattr(data, split))
        }
        changes["ids"] = Ids(**{split: local(place) for split, place in data.ids if place})
        if data.folder and s3.is_s3(data.folder) and not data.train:
            try:
                changes["folder"] = local(f"{data.folder.rstrip('/')}/{data.corpus}").rpartition("/")[0]
            except s3.NothingThereError as error:
                raise MissingCorpusError(f"{error} Put your copy of {data.corpus} there.") from None
        try:
            yield data.model_copy(update=changes)
        except InputError as error:
            raise type(error)(as_named(str(error))) from None
        notes.reword(as_named)
