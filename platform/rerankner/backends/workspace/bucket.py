"""A workspace's files on S3."""

import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from rerankner._checksums import checksum_of
from rerankner._errors import InputError
from rerankner.backends import s3
from rerankner.backends.workspace.lease import Lease
from rerankner.backends.workspace.storage import Lock

_CHECKSUM = "sha256"  # in an object's metadata, which whatever overwrites it does not keep
_MIRRORS = "rerankner-mirror-"


@dataclass(frozen=True)
class Bucket:
    location: str

    def check(self) -> None:
        """Some servers let a conditional write pass whatever its condition, and no lock would hold on them."""
        probe = self._object(f"locks/probe-{secrets.token_hex(8)}")
        with s3.connection(self.location, patient=False) as client:
            client.put_object(**probe, Body=b"")
            try:
                with s3.unless("PreconditionFailed"):
                    client.put_object(**probe, Body=b"", IfNoneMatch="*")
                    raise InputError(
                        f"The server of {self.location} ignores If-None-Match, which locks need. Upgrade it."
                    )
            finally:
                client.delete_object(**probe)

    def sizes(self, folder: str) -> dict[str, int]:
        start = self._object(f"{folder}/")
        with self._client() as client:
            pages = client.get_paginator("list_objects_v2").paginate(Bucket=start["Bucket"], Prefix=start["Key"])
            found = [entry for page in pages for entry in page.get("Contents", ())]
        return {f"{folder}/{entry['Key'].removeprefix(start['Key'])}": entry["Size"] for entry in found}

    def read(self, name: str) -> bytes | None:
        with self._client() as client, s3.unless("NoSuchKey"):
            return bytes(client.get_object(**self._object(name))["Body"].read())
        return None

    def write(self, name: str, content: bytes) -> None:
        with self._client() as client:
            client.put_object(**self._object(name), Body=content)

    def delete(self, names: Iterable[str]) -> None:
        with self._client() as client:
            for name in sorted(names, reverse=True):  # a folder's marker after its files
                client.delete_object(**self._object(name))

    def holds(self, name: str, checksum: str) -> bool:
        with self._client() as client, s3.unless("404"):
            if client.head_object(**self._object(name))["Metadata"].get(_CHECKSUM) == checksum:
                return True
        with self.mirror(name) as folder:  # a tool that copies buckets may have dropped the metadata alone
            return self.fetch(name, folder / "copy", checksum)

    @contextmanager
    def mirror(self, folder: str) -> Iterator[Path]:
        _remove_abandoned_mirrors()
        with tempfile.TemporaryDirectory(prefix=_MIRRORS) as scratch, FileLock(Path(scratch) / "lock"):
            (files := Path(scratch) / "files").mkdir()
            yield files

    def fetch(self, name: str, path: Path, checksum: str) -> bool:
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._client() as client, s3.unless("404", "NoSuchKey"):
            client.download_file(**self._object(name), Filename=str(path))
            return checksum_of(path) == checksum
        return False

    def put(self, path: Path, name: str, checksum: str) -> None:
        with self._client() as client, path.open("rb") as file:
            client.upload_fileobj(file, **self._object(name), ExtraArgs={"Metadata": {_CHECKSUM: checksum}})

    def lock(self, name: str) -> Lock:
        return Lease(f"{self.location}/locks/{name}")

    def _object(self, name: str) -> dict[str, str]:
        return dict(zip(("Bucket", "Key"), s3.split(f"{self.location}/{name}"), strict=True))

    def _client(self) -> AbstractContextManager[Any]:
        return s3.connection(self.location)


def _remove_abandoned_mirrors() -> None:
    """A worker that is killed leaves its copies behind, with the corpus's text in them."""
    for files in Path(tempfile.gettempdir()).glob(f"{_MIRRORS}*/files"):
        with suppress(Timeout, OSError), FileLock(files.with_name("lock"), blocking=False):
            shutil.rmtree(files.parent)
