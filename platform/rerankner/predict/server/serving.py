"""Runs the app on a socket, and keeps its model in step with the registry."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from rerankner._errors import InputError
from rerankner._progress import console
from rerankner.backends.given import as_terms
from rerankner.model.loading import (
    Model,
    as_asked,
    is_folder,
    model_folder,
    try_folder,
    usable_cores,
    use_torch_threads,
)
from rerankner.model.vocabulary import as_names
from rerankner.predict.server.app import Limits, create_app, is_loopback
from rerankner.predict.server.connections import HttpServer
from rerankner.predict.server.scheduler import Scheduler

_MOST_USEFUL_WORKERS = 4  # a quarter of their work is in Python, which runs one thread at a time

_log = logging.getLogger(__name__)


def serve(
    model: str,
    *,
    workspace: str | None,
    runtime: str | None,
    terms: str | None,
    vocabulary: str | None,
    workers: int | None,
    host: str,
    port: int,
    limits: Limits,
    poll: float,
    client_timeout: float,
    stop_timeout: int,
) -> None:
    """Prints its address, and runs until SIGINT or SIGTERM, and then for at most `stop_timeout` seconds more."""
    token = os.environ.get("RERANKNER_TOKEN", "").strip() or None
    if token is not None and not (token.isascii() and token.isprintable()):
        raise InputError("RERANKNER_TOKEN has to be printable ASCII, since it travels in a header.")
    if token is None and not is_loopback(host):
        raise InputError(
            f"--host {host} can be reached from other machines, so it needs a token. "
            "Set RERANKNER_TOKEN to a long secret, such as the output of `openssl rand -hex 32`."
        )
    load = partial(try_folder, runtime=runtime, threads=1, terms=as_terms(terms), names=as_names(vocabulary))
    with ExitStack() as stack:
        listener = stack.enter_context(_bound(host, port))
        with model_folder(model, workspace, runtime) as (name, folder):
            first = load(folder, name)
        workers = _share_cores(first, workers)
        queue = {"max_requests": limits.max_queue, "max_characters": limits.max_queue_characters}
        scheduler = stack.enter_context(closing(Scheduler(first, workers=workers, **queue)))
        del first  # or it would stay in memory after a promotion
        if not is_folder(model):
            stack.enter_context(_following(model, workspace, scheduler, load, poll))
        app = create_app(scheduler, limits, token)
        http = HttpServer(
            app, listener, max_queue=limits.max_queue, client_timeout=client_timeout, stop_timeout=stop_timeout
        )
        print(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}", flush=True)
        console.print(f"Serving {_shown(scheduler.model)}. The API is described at /docs, and Ctrl-C stops it.")
        http.run()


def _shown(model: Model) -> str:
    return f"{model.name} with {model.runtime} on {getattr(as_asked(model).network, 'device', 'cpu')}"


def _share_cores(model: Model, workers: int | None) -> int:
    """Returns the number of workers. Torch spreads one worker's batch over cores, and int8 does not."""
    cores = usable_cores()
    workers = workers or (min(cores, _MOST_USEFUL_WORKERS) if model.runtime == "int8" else 1)
    if model.runtime == "int8":
        use_torch_threads(1)
    else:  # its threads slow one another badly when HTTP takes one's core
        use_torch_threads(max(1, (cores - ("OMP_NUM_THREADS" not in os.environ)) // workers))
    return workers


@contextmanager
def _bound(host: str, port: int) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        if os.name != "nt":  # where it would let two servers have one port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except OSError as error:
            raise InputError(
                f"Cannot listen on {host}, port {port}: {error.strerror}. See --host and --port."
            ) from None
        yield listener


@contextmanager
def _following(
    reference: str, workspace: str | None, scheduler: Scheduler, load: Callable[[Path, str], Model], poll: float
) -> Iterator[None]:
    """A new version is loaded and tried beside the old one, which serves until then, or for good if that fails."""
    from rerankner.backends.mlflow.registry import Registry

    registry, stopped = Registry.existing(workspace), threading.Event()

    def follow() -> None:
        last_problem = None
        while not stopped.wait(poll):
            try:
                if (name := registry.resolve(reference)) != scheduler.model.name:
                    with registry.model_folder(name) as folder:
                        scheduler.model = load(folder, name)
                    console.print(f"Serving {_shown(scheduler.model)}.")
                last_problem = None
            except Exception as error:  # a registry that is down must not take the server with it
                if last_problem != (last_problem := str(error)):
                    _log.warning("Cannot follow %s, so %s stays in service: %s", reference, scheduler.model.name, error)

    threading.Thread(target=follow, name="follower", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
