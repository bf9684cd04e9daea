"""What the clients of Ray and MLflow both need before they connect."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from rerankner._errors import InputError
from rerankner.backends.failures import redacted


def check_listening(address: str, what: str, advice: str) -> None:
    """The clients of Ray and of databases try again for minutes before they say that nothing is there."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
        if host and port and (parts.scheme not in getproxies() or proxy_bypass(host)):
            socket.create_connection((host, port), timeout=5).close()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach {what} at {redacted(address)}: {error}. {advice}") from None


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
