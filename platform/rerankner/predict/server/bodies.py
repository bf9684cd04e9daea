"""Bodies on their way in and out. A large one waits in a file with no name, so a slow client holds little memory."""

import asyncio
import mimetypes
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryFile
from typing import IO, Any

from fastapi import HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

CHUNK_BYTES = 16 << 10

_DISCARDED_BYTES = 64 << 20  # a client that is cut off while it sends sees a reset, and not the reason


def too_large(limit: int, option: str = "--max-bytes") -> HTTPException:
    return HTTPException(413, f"The body is over the limit of {limit} bytes. Send less at a time, or raise {option}.")


async def read(request: Request, limit: int, selection_limit: int = 0) -> bytes:
    """The second limit is for a body that starts like Label Studio's."""
    size, option = 0, "--max-bytes"
    if int(request.headers.get("content-length", 0)) > max(limit, selection_limit) + _DISCARDED_BYTES:
        raise too_large(limit)
    with _explained(), SpooledTemporaryFile(CHUNK_BYTES) as file:
        async for chunk in request.stream():
            if size <= limit:
                file.write(chunk)
            if size <= limit < min(size + len(chunk), selection_limit) and b'"tasks"' in _contents(file):
                limit, option = selection_limit, "--max-selection-bytes"
            if (size := size + len(chunk)) > limit + _DISCARDED_BYTES:
                break
        if size > limit:
            raise too_large(limit, option)
        return _contents(file)


def response(content: bytes, media_type: str, headers: Mapping[str, str] | None = None) -> Response:
    if len(content) <= CHUNK_BYTES:
        return Response(content, headers=headers, media_type=media_type)
    with _explained():
        file = TemporaryFile()  # noqa: SIM115 (it is closed once it has been sent)
        file.write(content)
        return _streamed(file, media_type, headers)


class Files(StaticFiles):
    """Starlette's own keeps eight times as much for a slow client, and reads on to the end for one that has gone."""

    def file_response(self, full_path: Any, *_: Any, **__: Any) -> Response:
        return _streamed(Path(full_path).open("rb"), mimetypes.guess_type(full_path)[0])


def _streamed(file: IO[bytes], media_type: str | None, headers: Mapping[str, str] | None = None) -> Response:
    headers = {**(headers or {}), "Content-Length": str(file.seek(0, os.SEEK_END))}
    file.seek(0)
    return StreamingResponse(_chunks(file), headers=headers, media_type=media_type)


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    with file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
            await asyncio.sleep(0)  # for the other clients, and for news that this one has gone


def _contents(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    except OSError as error:
        raise HTTPException(507, f"The server cannot write to its temporary folder: {error.strerror}.") from None
