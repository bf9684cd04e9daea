"""MLflow's own web interface, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mlflow.exceptions import MlflowException

from rerankner._errors import InputError, RerankNERError
from rerankner.backends.mlflow.run import TABLES
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.mlflow.views import has_views, links
from rerankner.config.spaces import read_space

_HOST = "127.0.0.1"
_SETTINGS = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # a dozen processes that a viewer has no use for
    "MLFLOW_MODEL_CATALOG_URI": "",  # fetched from the internet otherwise
}


@contextmanager
def serve_ui(tracker: Tracker, port: int) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Yields the address and the server, once it answers."""
    if tracker.is_server:
        raise InputError("MLFLOW_TRACKING_URI names a server, which has its own interface. Open that in a browser.")
    if _listening(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    command = [sys.executable, "-m", "mlflow", "server", "--host", _HOST, "--port", str(port), "--workers", "1"]
    command += ["--default-artifact-root", tracker.artifacts, "--no-serve-artifacts"]
    # The store's address can hold a password, so it stays off the command line.
    variables = {**os.environ, **_SETTINGS, "MLFLOW_BACKEND_STORE_URI": tracker.uri}
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, env=variables, stdout=log, stderr=log, start_new_session=True)
        try:
            while not _listening(port) and server.poll() is None:
                time.sleep(0.2)
            if server.returncode is None:
                yield f"http://{_HOST}:{port}", server
            if server.returncode is not None:
                log.seek(0)
                raise RerankNERError(f"MLflow's server stopped:\n{log.read()[-2000:].decode(errors='replace')}")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)
            server.wait()


def view_links(tracker: Tracker, address: str) -> dict[str, str]:
    """A view of several experiments is read from one of them, so each is first given the settings of all."""
    ours = [each.name for each in tracker.experiments() if has_views(each)]
    with suppress(InputError, MlflowException):  # a read-only workspace keeps the views that it has
        tracker.save_views(ours, read_space("recommended", {}).varied)
    experiments = tracker.experiments()
    tables = tracker.client.search_runs([e.experiment_id for e in experiments], f"tags.`{TABLES}` != ''", max_results=1)
    return links(address, experiments, with_text=bool(tables))


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
