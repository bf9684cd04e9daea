"""Uvicorn, with deadlines for its clients and a limit on their number.

By itself it waits for ever for a request or for its answer to be read, and past `limit_concurrency` it refuses the
newcomer and keeps the stalled. Hypercorn, Granian and Waitress each lack a deadline for bodies that trickle in.
"""

import asyncio
import json
import logging
import socket
import sys
import time
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import h11
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from rerankner.predict.server.bodies import CHUNK_BYTES

_SPARE_CONNECTIONS = 400  # beyond those whose requests are in the queue
_SPARE_FILES = 128  # for the model, the registry and imports
_BACKLOG = 2048
_GRACE_SECONDS = 1  # for a client to do its part, before it may be dropped to make room
_MOST_PIPELINED = 5

_buffer = memoryview(bytearray(CHUNK_BYTES))  # one serves all, since each read is copied out at once


class _Connection(H11Protocol, asyncio.BufferedProtocol):
    """Knows since when it has been the client's turn."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        transport.set_write_buffer_limits(0)
        self.turn: Literal["send", "read"] | None = "send"
        self.since = self.heard = time.monotonic()
        self._pipelined = 0

    def get_buffer(self, sizehint: int) -> memoryview:
        return _buffer

    def buffer_updated(self, nbytes: int) -> None:
        self.heard = time.monotonic()
        if not self.conn.trailing_data[0]:
            self._pipelined = 0
        self.data_received(bytes(_buffer[:nbytes]))

    def resume_writing(self) -> None:
        self.heard = time.monotonic()
        super().resume_writing()

    def on_response_complete(self) -> None:
        """A client that keeps asking before it has been answered may be reading nothing."""
        self.since = self.heard = time.monotonic()
        self._pipelined += 1
        if self._pipelined >= _MOST_PIPELINED:
            self.transport.close()
        super().on_response_complete()

    def waits_for_client(self) -> bool:
        before = self.turn
        if self.transport.get_write_buffer_size() or self.conn.our_state is h11.SEND_BODY:
            self.turn = "read"
        else:
            self.turn = "send" if self.conn.their_state in (h11.IDLE, h11.SEND_BODY) else None
        if self.turn != before:
            self.since = self.heard = time.monotonic()
        return self.turn is not None

    def drop(self, reason: str) -> None:
        if self.turn == "send" and self.conn.our_state is h11.SEND_RESPONSE and not self.transport.is_closing():
            body = json.dumps({"detail": reason})
            head = f"content-type: application/json\r\ncontent-length: {len(body)}\r\nconnection: close"
            self.transport.write(f"HTTP/1.1 408 Request Timeout\r\n{head}\r\n\r\n{body}".encode())
        self.transport.abort()


class HttpServer(uvicorn.Server):
    def __init__(
        self, app: ASGIApp, listener: socket.socket, *, max_queue: int, client_timeout: float, stop_timeout: int
    ) -> None:
        options: dict[str, Any] = {"loop": "asyncio", "ws": "none", "access_log": False, "log_level": "error"}
        super().__init__(uvicorn.Config(app, http=_Connection, timeout_graceful_shutdown=stop_timeout, **options))
        logging.getLogger("uvicorn.error").addFilter(_is_a_fault)
        logging.getLogger("asyncio").addFilter(_is_a_fault)
        self._listener, self._timeout = listener, client_timeout
        self._most = _allowed_connections(max_queue + _SPARE_CONNECTIONS)
        if sys.platform == "linux":  # or the kernel would keep an unread answer after its connection is closed
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(1000 * client_timeout))
        listener.setblocking(False)
        listener.listen(_BACKLOG)

    async def startup(self, sockets: object = None) -> None:
        await super().startup([])  # asyncio's own server would accept until there were no files left
        self._admitting = asyncio.create_task(self._admit())

    async def shutdown(self, sockets: object = None) -> None:
        self._admitting.cancel()
        await asyncio.wait([self._admitting])
        await super().shutdown([self._listener])

    async def on_tick(self, counter: int) -> bool:
        for connection in self._waiting():
            if time.monotonic() - connection.since > self._timeout:
                connection.drop(f"The body did not arrive within {self._timeout:g} seconds. See --client-timeout.")
        return await super().on_tick(counter)

    async def _admit(self) -> None:
        loop, joining = asyncio.get_running_loop(), set[asyncio.Task[Any]]()
        protocol = partial(_Connection, self.config, self.server_state, {})
        while True:
            try:
                accepted, _ = await loop.sock_accept(self._listener)
                accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            except OSError:  # the client has gone already, or the machine is out of files
                await asyncio.sleep(0.01)
                continue
            while len(self.server_state.connections) + len(joining) >= self._most:
                await self._make_room()
            joining.add(task := asyncio.create_task(loop.connect_accepted_socket(protocol, accepted)))
            task.add_done_callback(joining.remove)

    async def _make_room(self) -> None:
        """The clients that have been silent for longest give way."""
        late = time.monotonic() - _GRACE_SECONDS
        await asyncio.sleep(0.01)  # what they had sent by now is read first, however busy the server is
        if len(self.server_state.connections) < self._most:
            return
        for connection in sorted(self._waiting(), key=lambda each: each.heard)[: 1 + self._most // 16]:
            if connection.since < late:
                connection.drop("The body had stalled, and the server needed the connection for another client.")

    def _waiting(self) -> list[_Connection]:
        connections: set[Any] = self.server_state.connections
        return [each for each in connections if each.waits_for_client()]


def _allowed_connections(wanted: int) -> int:
    """Each may need a socket and a file."""
    if sys.platform == "win32":  # which has no such limit on sockets
        return wanted
    import resource

    needed, (soft, hard) = 2 * wanted + _SPARE_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < needed:  # no limit may be a negative number
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(needed, hard) if hard >= 0 else needed, hard))
        return max(8, (resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _SPARE_FILES) // 2)
    return wanted


def _is_a_fault(record: logging.LogRecord) -> bool:
    """An answer that stopping cuts short is none, and nor is a client's reset, which asyncio logs on Windows."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError | ConnectionResetError))
