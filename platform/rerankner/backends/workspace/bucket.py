"""A workspace's files and locks on S3."""

import json
import os
import secrets
import shutil
import socket
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from filelock import FileLock, Timeout

from rerankner._checksums import checksum_of
from rerankner._errors import InputError, RerankNERError
from rerankner.backends import s3
from rerankner.backends.workspace.storage import Lock

_CHECKSUM = "sha256"  # in an object's metadata, which whatever overwrites it does not keep
_MIRRORS = "rerankner-mirror-"
LEASE_SECONDS = 30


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
        start = self._object(f"{folder}/")["Key"]
        with self._client() as client:
            found = s3.sizes(client, f"{self.location}/{folder}/")
        return {f"{folder}/{key.removeprefix(start)}": size for key, size in found.items()}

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
        return s3.arguments_for(f"{self.location}/{name}")

    def _client(self) -> AbstractContextManager[Any]:
        return s3.connection(self.location)


def _remove_abandoned_mirrors() -> None:
    """A worker that is killed leaves its copies behind, with the corpus's text in them."""
    for files in Path(tempfile.gettempdir()).glob(f"{_MIRRORS}*/files"):
        with suppress(Timeout, OSError), FileLock(files.with_name("lock"), blocking=False):
            shutil.rmtree(files.parent)


class _Holder(NamedTuple):
    token: str
    is_gone: bool
    etag: str


class Lease:
    """A lock: an object that is written only conditionally, and expires unless its holder keeps renewing it."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._object = s3.arguments_for(address)
        self._token, self._etag = secrets.token_hex(16), ""
        self._writing, self._released = threading.Lock(), threading.Event()

    def acquire(self) -> bool:
        holder = self._holder()
        if holder and not holder.is_gone:
            return False
        if not self._write(**({"IfMatch": holder.etag} if holder else {"IfNoneMatch": "*"})):
            return False
        threading.Thread(target=self._keep_alive, daemon=True).start()
        return True

    def confirm(self) -> None:
        with self._writing:
            if self._released.is_set() or not self._write(IfMatch=self._etag):
                raise RerankNERError(
                    f"The lock {self._address} went unrenewed for {LEASE_SECONDS} s, and another process has taken "
                    "over. Run the same command again."
                )

    def release(self) -> None:
        """One that cannot be released expires."""
        with self._writing, suppress(RerankNERError):
            self._released.set()
            if self._etag and (holder := self._holder(patient=False)) and holder.token == self._token:
                with s3.connection(self._address, patient=False) as client:
                    client.delete_object(**self._object, IfMatch=holder.etag)

    def _keep_alive(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 4):
            with suppress(RerankNERError):  # the holder finds out when it next has something to store
                self.confirm()

    def _write(self, **condition: str) -> bool:
        # The nonce changes the ETag, so that a takeover fails if a renewal came first.
        body = {
            "token": self._token,
            "nonce": secrets.token_hex(8),
            "machine": _machine(),
            "process": _process(os.getpid()),
        }
        refusals = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
        with s3.connection(self._address) as client, s3.unless(*refusals):
            self._etag = client.put_object(**self._object, Body=json.dumps(body).encode(), **condition)["ETag"]
            return True
        # A write whose answer was lost is sent again, and is then refused because of itself.
        if (holder := self._holder()) and holder.token == self._token:
            self._etag = holder.etag
            return True
        return False

    def _holder(self, patient: bool = True) -> _Holder | None:
        with s3.connection(self._address, patient=patient) as client, s3.unless("NoSuchKey"):
            found = client.get_object(**self._object)
            body: dict[str, Any] = {}
            with suppress(ValueError):
                body = json.loads(found["Body"].read())
            # Both times are the server's, so the machines' clocks need not agree.
            age = parsedate_to_datetime(found["ResponseMetadata"]["HTTPHeaders"]["date"]) - found["LastModified"]
            has_died = body.get("machine") == _machine() and body["process"] != _process(body["process"][0])
            return _Holder(body.get("token", ""), has_died or age.total_seconds() > LEASE_SECONDS, found["ETag"])
        return None


def _machine() -> str:
    """Equal where process ids mean the same, which containers with one host name need not share."""
    with suppress(OSError):
        return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


def _process(pid: int) -> list[int] | None:
    """Tells a living process from a later one that was given the same id."""
    with suppress(psutil.NoSuchProcess):
        if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
            return [pid, round(process.create_time() - psutil.boot_time())]
    return None
