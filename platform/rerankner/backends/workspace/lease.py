"""A lock on S3: an object that is written only conditionally, and expires unless its holder keeps renewing it."""

import json
import os
import secrets
import socket
import threading
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from rerankner._errors import RerankNERError
from rerankner.backends import s3

SECONDS = 30


class _Holder(NamedTuple):
    token: str
    is_gone: bool
    etag: str


class Lease:
    def __init__(self, address: str) -> None:
        self._address = address
        self._object = dict(zip(("Bucket", "Key"), s3.split(address), strict=True))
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
                    f"The lock {self._address} went unrenewed for {SECONDS} s, and another process has taken over. "
                    "Run the same command again."
                )

    def release(self) -> None:
        """One that cannot be released expires."""
        with self._writing, suppress(RerankNERError):
            self._released.set()
            if self._etag and (holder := self._holder(patient=False)) and holder.token == self._token:
                with s3.connection(self._address, patient=False) as client:
                    client.delete_object(**self._object, IfMatch=holder.etag)

    def _keep_alive(self) -> None:
        while not self._released.wait(SECONDS / 4):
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
            return _Holder(body.get("token", ""), has_died or age.total_seconds() > SECONDS, found["ETag"])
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
