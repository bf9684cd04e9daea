"""Runs the app on a socket, and keeps its model in step with the registry."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

import torch
import uvicorn

from rerankner._errors import InputError
from rerankner._progress import console
from rerankner.inference.model import is_folder, load, try_folder
from rerankner.inference.server.app import Limits, create_app, is_loopback
from rerankner.inference.server.batcher import Batcher

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Server:
    address: str
    model: str
    run: Callable[[], None]  # until SIGINT or SIGTERM, and then until the requests in hand are answered


@contextmanager
def serving(
    model: str, *, workspace: str | None, host: str, port: int, token: str | None, limits: Limits, poll: float
) -> Iterator[Server]:
    if token is not None and not (token.isascii() and token.isprintable()):
        raise InputError("RERANKNER_TOKEN has to be printable ASCII, since it travels in a header.")
    if token is None and not is_loopback(host):
        raise InputError(
            f"--host {host} can be reached from other machines, so it needs a token. "
            "Set RERANKNER_TOKEN to a long secret, such as the output of `openssl rand -hex 32`."
        )
    if "OMP_NUM_THREADS" not in os.environ:  # torch's threads slow one another badly when HTTP takes one's core
        torch.set_num_threads(max(1, torch.get_num_threads() - 1))
    with ExitStack() as stack:
        listener = stack.enter_context(_bound(host, port))
        worker = stack.enter_context(closing(Batcher(load(model, workspace=workspace), limits.max_queue)))
        if not is_folder(model):
            stack.enter_context(_following(model, workspace, worker, poll))
        config = uvicorn.Config(create_app(worker, limits, token), log_level="warning", access_log=False, ws="none")
        listener.listen()
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        yield Server(address, worker.model.name, partial(uvicorn.Server(config).run, [listener]))


@contextmanager
def _bound(host: str, port: int) -> Iterator[socket.socket]:
    # Only a socket that names its protocol gets TCP_NODELAY from asyncio.
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except OSError as error:
            raise InputError(
                f"Cannot listen on {host}, port {port}: {error.strerror}. See --host and --port."
            ) from None
        yield listener


@contextmanager
def _following(reference: str, workspace: str | None, worker: Batcher, poll: float) -> Iterator[None]:
    """A new version is loaded and tried beside the old one, which serves until then, or for good if that fails."""
    from rerankner.backends.mlflow.registry import Registry

    registry, stopped = Registry.existing(workspace), threading.Event()

    def follow() -> None:
        last_problem = None
        while not stopped.wait(poll):
            try:
                if (name := registry.resolve(reference)) != worker.model.name:
                    with registry.model_folder(name) as folder:
                        worker.model = try_folder(folder, name)
                    console.print(f"Serving {name}.")
                last_problem = None
            except Exception as error:  # a registry that is down must not take the server with it
                if last_problem != (last_problem := str(error)):
                    _log.warning("Cannot follow %s, so %s stays in service: %s", reference, worker.model.name, error)

    threading.Thread(target=follow, name="follower", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
