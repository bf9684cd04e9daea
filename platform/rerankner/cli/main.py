"""Builds the command, and turns errors and signals into messages and exit statuses."""

import gc
import io
import logging
import os
import signal
import sys
import threading
from typing import Annotated

import typer

from rerankner._errors import InputError, RerankNERError, file_error, visible
from rerankner._progress import console
from rerankner.backends.failures import explained, refuse_windows
from rerankner.cli import data, jobs, predict, review, workspace

_ON_WINDOWS = ("predict", "serve", "evaluate", "suggest", "score", "data")

app = typer.Typer(
    help="Train and run models that find flat, nested and discontinuous entities, and coreference.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks can show local variables, and so a user's text
)
for each in (
    *(jobs.init, jobs.run, jobs.submit, jobs.retrain, jobs.schedule),
    *(predict.predict, predict.serve),
    *(review.evaluate, review.audit, review.suggest, review.score),
    *(workspace.report, workspace.ui, workspace.clean),
):
    app.command()(each)
app.add_typer(data.app, name="data")
app.add_typer(workspace.models, name="models")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("rerankner"))
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    if context.invoked_subcommand not in _ON_WINDOWS:
        refuse_windows()


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console.print(f"Warning: {visible(record.getMessage())}", style="yellow")


def _hang_up(number: int, frame: object) -> None:
    """A terminal that closes stops the command as SIGTERM does. It and its shell each send the signal."""
    signal.signal(number, signal.SIG_IGN)
    signal.raise_signal(signal.SIGTERM)


def _interrupt_again(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an interruption that lands in a finaliser, and the command would run on."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGTERM)).start()
    else:
        sys.__unraisablehook__(unraisable)


def _flush() -> None:
    """Left to the interpreter, a full disk would show as an ignored exception and a status of 120."""
    try:
        sys.stdout.flush()
    except ValueError:  # it has failed already, and been closed
        pass
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise file_error("write the output", error) from None


def main() -> None:
    run_command(app)


def run_command(command: typer.Typer) -> None:
    # At the usual 700, collecting takes a large part of importing torch and of reading a corpus.
    gc.set_threshold(100_000)
    logger = logging.getLogger("rerankner")
    logger.addHandler(_Warnings(logging.WARNING))
    logger.propagate = False
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "5")  # a minute, where its own 7 take four
    if isinstance(sys.stdout, io.TextIOWrapper):  # a table may hold characters that the terminal's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that runs are ended and Ray is stopped
    sys.unraisablehook = _interrupt_again
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, _hang_up)
    try:
        with explained():
            try:
                command(windows_expand_args=False)  # a glob is one argument, which the readers expand
            finally:
                _flush()
    except RerankNERError as error:
        console.print(f"Error: {error}", style="red")
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        if "triton" not in sys.modules:  # which would list all that is frozen as leaked
            gc.freeze()  # or the interpreter, on its way out, would search all that is loaded for cycles
