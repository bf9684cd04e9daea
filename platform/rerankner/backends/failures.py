"""Turns the failures of disks and servers, which each library reports in its own way, into one message each."""

import re
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from rerankner._errors import InputError, RerankNERError, file_error

DAMAGED_DATABASE = re.compile("database disk image is malformed|file is not a database|malformed database schema")

_FULL = re.compile("No space left on device|disk is full|Disk quota exceeded")
_SERVICES = {"mlflow": "MLflow", "boto3": "S3", "botocore": "S3"}
_SERVICES |= dict.fromkeys(("sqlalchemy", "sqlite3"), "MLflow's database")
_EXTRAS = {"pyarrow": ("Parquet", "pyarrow"), "openpyxl": ("Excel", "openpyxl")}
_EXTRAS |= dict.fromkeys(("boto3", "botocore"), ("S3", "boto3"))
_OF_THE_FULL_INSTALL = {
    *("cronsim", "matplotlib", "mlflow", "onnx", "optuna", "pandas", "psutil", "ray", "scipy", "torch", "transformers")
}
_RESUME = "Finished work is kept, and the same command goes on from it."


def redacted(text: object) -> str:
    """Without the user name and password that an address may hold."""
    return re.sub(r"(?<=://)[^/\s]*@", "", str(text))


def check_listening(address: str, what: str, advice: str) -> None:
    """The clients of Ray and of databases try again for minutes before they say that nothing is there."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
        if host and port and (parts.scheme not in getproxies() or proxy_bypass(host)):
            socket.create_connection((host, port), timeout=5).close()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach {what} at {redacted(address)}: {error}. {advice}") from None


def failed_service(error: BaseException | None) -> str | None:
    return next(filter(None, (_SERVICES.get(kind.__module__.partition(".")[0]) for kind in type(error).__mro__)), None)


def damaged_database(database: object) -> InputError:
    return InputError(
        f"MLflow's database, {database}, is damaged. Restore it from a backup. Or move it away and run the jobs again: "
        "they fill a new one from their finished stages, though versions are numbered anew and promotions are lost."
    )


def refuse_windows() -> None:
    """For what needs Ray or a workspace."""
    if sys.platform == "win32":
        raise InputError(
            "On Windows this needs WSL: run `wsl --install`, and install RerankNER there. Without WSL, the light "
            "install predicts and serves a folder from `rerankner models export --portable`."
        )


def not_installed(error: ModuleNotFoundError) -> InputError | None:
    """For a package that the light install leaves out."""
    package = (error.name or "").partition(".")[0]
    if purpose := _EXTRAS.get(package):
        return InputError(f"{purpose[0]} needs a package that is not installed. Run: pip install {purpose[1]}")
    if package in _OF_THE_FULL_INSTALL:
        refuse_windows()
        return InputError(
            f"This needs {package}, which the light install leaves out. That runs only a folder from `rerankner models "
            "export --portable`. For the rest, run `pip install .` in a clone of RerankNER."
        )
    return None


@contextmanager
def explained(workspace: str | None = None) -> Iterator[None]:
    """The workspace is given for work that the same command would resume."""
    resume = f" {_RESUME}" if workspace else ""
    try:
        yield
    except (InputError, BrokenPipeError):
        raise
    except Exception as error:
        causes = " ".join(map(str, _causes(error)))
        if workspace and _FULL.search(causes):
            raise RerankNERError(
                f"The disk is full, under the workspace {workspace} or the temporary folder. Make room, perhaps "
                f"with `rerankner clean`.{resume}"
            ) from None
        if isinstance(error, RerankNERError):
            raise
        if isinstance(error, ModuleNotFoundError) and (missing := not_installed(error)):
            raise missing from None
        if failed_service(error) and DAMAGED_DATABASE.search(causes):
            raise damaged_database("mlflow.db") from None
        if failed_service(error) and "readonly database" in causes:
            raise InputError("Cannot write to MLflow's database: it is read-only.") from None
        # Tune reaches S3 through pyarrow, which raises a plain OSError.
        if service := failed_service(error) or ("AWS Error" in str(error) and "S3"):
            first_line = redacted(error).strip().partition("\n")[0]
            raise RerankNERError(f"{service} failed: {first_line[:500].rstrip('.')}.{resume}") from None
        if isinstance(error, OSError) and error.errno:
            raise file_error(f"use {error.filename}" if error.filename else "go on", error) from None
        raise


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
