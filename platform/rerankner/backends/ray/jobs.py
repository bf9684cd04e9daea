"""The Ray Jobs API: starts this package's command on a cluster, and follows it."""

import asyncio
import logging
import os
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rerankner._errors import InputError, RerankNERError
from rerankner._package import copy_package
from rerankner.backends.failures import check_listening, redacted
from rerankner.backends.process_state import environment
from rerankner.backends.ray.runtime import worker_setup

_SECONDS_TO_STOP = 60  # Ray's own 3 are too few to end the runs in MLflow


@dataclass(frozen=True)
class Outcome:
    submission_id: str
    status: str  # Ray's: PENDING, RUNNING, SUCCEEDED, FAILED or STOPPED
    exit_status: int | None


class JobServer:
    def __init__(self, address: str | None) -> None:
        given = address or os.environ.get("RAY_API_SERVER_ADDRESS") or os.environ.get("RAY_ADDRESS") or ""
        self.address = given if address or given.startswith("http") else "http://127.0.0.1:8265"
        if not self.address.startswith(("http://", "https://")):
            raise InputError(
                f"--address is {redacted(given)}, but should be the dashboard's, as http://127.0.0.1:8265."
            )
        check_listening(self.address, "Ray's Jobs API", "Give the dashboard's address with --address.")
        from ray.job_submission import JobSubmissionClient

        for name in ("ray", "ray.dashboard.modules.dashboard_sdk"):
            logging.getLogger(name).setLevel(logging.ERROR)
        with self._explained(InputError), environment(RAY_API_SERVER_ADDRESS=self.address):  # it outranks the argument
            self._client = JobSubmissionClient(self.address)

    def submit(self, arguments: Sequence[str], folder: Path, variables: Mapping[str, str]) -> str:
        """The command runs in a copy of the folder."""
        with tempfile.TemporaryDirectory() as scratch:
            setup: dict[str, Any] = worker_setup(copy_package(Path(scratch))) | {"working_dir": str(folder)}
            setup["env_vars"] |= {**variables, "RAY_JOB_STOP_WAIT_TIME_S": str(_SECONDS_TO_STOP)}
            with self._explained(InputError):
                command = shlex.join(["exec", "python", "-m", "rerankner", *arguments])
                return str(self._client.submit_job(entrypoint=command, runtime_env=setup))

    def follow(self, submission: str, show: Callable[[str], object]) -> Outcome:
        async def tail() -> None:
            async for text in self._client.tail_job_logs(submission):
                show(text)

        with suppress(Exception):  # a broken stream says nothing of the job, whose status is asked below
            asyncio.run(tail())
        return self._wait(submission)

    def stop(self, submission: str) -> Outcome:
        with self._explained(RerankNERError):
            self._client.stop_job(submission)
        return self._wait(submission)

    def _wait(self, submission: str) -> Outcome:
        with self._explained(RerankNERError):
            info: Any = self._client.get_job_info(submission)
            while not info.status.is_terminal():
                time.sleep(1)
                info = self._client.get_job_info(submission)
        if info.status == "FAILED" and info.driver_exit_code is None:
            raise RerankNERError(f"The cluster could not run {submission}: {info.message}")
        return Outcome(submission, info.status.value, info.driver_exit_code)

    @contextmanager
    def _explained(self, kind: type[RerankNERError]) -> Iterator[None]:
        import ray

        try:
            yield
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise kind(
                redacted(f"Cannot use Ray's Jobs API at {self.address}: {' '.join(str(error).split())}")
            ) from None
