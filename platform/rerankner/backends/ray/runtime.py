"""Starts Ray: a private instance that stays on loopback, or a connection to the cluster at `RAY_ADDRESS`."""

import logging
import os
import secrets
import site
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import psutil

from rerankner._errors import InputError
from rerankner._package import PACKAGE
from rerankner.backends.failures import check_listening, redacted, refuse_windows
from rerankner.backends.process_state import environment, handlers_restored, signals_held, stdout_reserved
from rerankner.backends.ray.capacity import local_cpus, ray_address, usable_gpus

SCALE_UP_SECONDS = "RERANKNER_SCALE_UP_SECONDS"  # the variable that says how long work waits for an autoscaler

_OBJECT_STORE_BYTES = 128 << 20  # small, so that Ray Data reads little ahead; a larger object goes to disk
# Ray stores and shows what it hands to workers, so these say where S3 is, and never how to get in.
_FOR_WORKERS = (
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_EC2_METADATA_DISABLED",
)
_OWN_GPUS_ONLY = {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1"}  # or a worker that is given none would see them all
_SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # which would answer SIGTERM with a native stack trace
}
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
_TOKEN = secrets.token_hex(32)  # one a process, because Ray's core remembers the first it sees


class Ray(ExitStack):
    """It starts on first use, so a job that is wholly cached never pays for it, and stops with the `with` block."""

    def __init__(self) -> None:
        super().__init__()
        refuse_windows()
        self.is_remote = ray_address() is not None
        self.stopping = threading.Event()
        self._cpus: list[int | None] = []  # what our own instance was started with, if there is one
        self._entered: set[object] = set()
        self._lock = threading.Lock()

    def start(self, cpus: int | None) -> None:
        with self._lock:
            if self._cpus and self._cpus != [cpus]:
                self.close()
                self._cpus, self._entered = [], set()
            if "ray" not in sys.modules or not sys.modules["ray"].is_initialized():
                self.enter_context(_remote_ray() if self.is_remote else _local_ray(cpus))
                self.enter_context(stdout_reserved())  # Ray's news of a dead worker would land among the JSON
                self._cpus = [] if self.is_remote else [cpus]

    def enter_once(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        """For changes to the whole process, which threads could not each make and undo."""
        with self._lock:
            if setting not in self._entered:
                self._entered.add(setting)
                self.enter_context(setting())

    def check_running(self) -> None:
        """Only the main thread hears Ctrl-C."""
        if self.stopping.is_set():
            raise KeyboardInterrupt


def worker_setup(package: Path = PACKAGE) -> dict[str, Any]:
    """The runtime environment that gives a cluster this very code."""
    variables = {name: redacted(os.environ[name]) for name in (*_FOR_WORKERS, SCALE_UP_SECONDS) if name in os.environ}
    return {"py_modules": [str(package)], "excludes": ["__pycache__"], "env_vars": variables | _OWN_GPUS_ONLY}


@contextmanager
def _local_ray(cpus: int | None) -> Iterator[None]:
    """A plain `ray.init()` listens on the LAN, and asks the cloud's metadata service where it is running."""
    with (
        environment(
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # despite the name, this is what keeps Linux on loopback
            RAY_AUTH_MODE="token",  # or any user of the machine could run code through its ports
            RAY_AUTH_TOKEN=_TOKEN,
            RAY_worker_niceness="0",  # at Ray's own 15, any busy program would starve the trials
            **_OWN_GPUS_ONLY,
            **_SWITCHES,
        ),
        # Ray's sockets go in here, and a socket's path may not pass 107 bytes.
        tempfile.TemporaryDirectory(prefix="ray-", dir=_short_temp_folder(), ignore_cleanup_errors=True) as folder,
        # Only from the main thread does Ray take over SIGTERM. Its processes die with the thread that started them.
        ThreadPoolExecutor(1) as starter,
    ):
        import ray

        options: dict[str, Any] = {
            "address": "local",
            "num_cpus": cpus or local_cpus(),
            "num_gpus": usable_gpus(),
            "include_dashboard": False,
            "object_store_memory": _OBJECT_STORE_BYTES,
            "runtime_env": {"env_vars": {"HOME": os.path.expanduser("~")}},  # noqa: PTH111 (a user may have none)
            "_temp_dir": folder,
        }
        # With this file in its home, Ray takes it that it knows where it is. Python must still find a user's packages.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        home = environment(HOME=folder, PYTHONUSERBASE=site.getuserbase())
        try:
            with home, _on_loopback(), signals_held():  # half started, it could not be shut down
                starter.submit(ray.init, **options, **_QUIET).result()
            yield
        finally:
            with signals_held():
                started = _processes_of(folder)
                _shutdown()
                for process in started:  # one that is still importing would not notice for seconds
                    with suppress(psutil.Error):
                        process.kill()


@contextmanager
def _on_loopback() -> Iterator[None]:
    """Ray reads the switch as it is imported, which a program may have done already, and has no argument for it."""
    from ray._private import ray_constants

    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def _processes_of(folder: str) -> list[psutil.Process]:
    """This process's children that were given the folder, and theirs."""
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(folder in argument for argument in child.cmdline()):
                found += [child, *child.children(recursive=True)]
    return found


@contextmanager
def _remote_ray() -> Iterator[None]:
    address = str(ray_address())
    if "://" in address:
        raise InputError(
            f"RAY_ADDRESS is {redacted(address)}, but should be `auto` or HOST:PORT, on one of the cluster's machines. "
            "From any other, use `rerankner submit`."
        )
    check_listening(address, "the Ray cluster", "Check RAY_ADDRESS.")
    with environment(**_SWITCHES):
        import ray

    try:
        # A submitted job has its setup, and may not be given another.
        is_submitted = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
        with handlers_restored():  # Ray puts in its own for SIGTERM
            ray.init(address, runtime_env=None if is_submitted else worker_setup(), **_QUIET)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join the Ray cluster at RAY_ADDRESS={ray_address()}: {error}") from None
    try:
        yield
    finally:
        _shutdown()


def _shutdown() -> None:
    """Ray holds back news that repeats, and prints it now. If it had a native handler of SIGTERM, it leaves none."""
    import ray

    with redirect_stdout(sys.stderr), handlers_restored():
        ray.shutdown()


@contextmanager
def hushed_core() -> Iterator[None]:
    """Ray's core logs a false alarm about each pool of Ray Data, and told as it starts not to, it logs that instead."""
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere, environment(RAY_BACKEND_LOG_LEVEL="fatal"):
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _short_temp_folder() -> str:
    usual = tempfile.gettempdir()
    return usual if len(os.fsencode(usual)) <= 24 else "/tmp"
