"""Who may ask for predictions."""

import ipaddress
import secrets
from base64 import b64decode
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def local_check(request: Request) -> None:
    """A web page can point its own name at 127.0.0.1, and would then be let in as a local user."""
    if not is_loopback(request.url.hostname or ""):
        raise HTTPException(403, "With no token, only localhost is served. Behind a proxy, set RERANKNER_TOKEN.")


def token_check(token: str) -> Any:
    async def check(
        request: Request,
        bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        given = bearer.credentials.encode() if bearer else _password(request)
        if given is None or not secrets.compare_digest(given, token.encode()):
            problem = "The token is wrong." if given else "Send the server's token, as `Authorization: Bearer TOKEN`."
            raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})

    return check


def _password(request: Request) -> bytes | None:
    """Of Basic authentication, which is all that Label Studio can send."""
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        return b64decode(encoded, validate=True).partition(b":")[2] if scheme.lower() == "basic" else None
    return None
