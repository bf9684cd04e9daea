"""Progress on standard error: bars in a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_SECONDS_BETWEEN_LINES = 30


class Progress:
    def __init__(self, display: bars.Progress, quiet: bool, prefix: str = "") -> None:
        self._display, self._quiet, self._prefix = display, quiet, prefix
        self._bars: dict[str, bars.TaskID] = {}
        self._last_line: dict[str, float] = {}

    def named(self, name: str) -> "Progress":
        """For one of several things that are going on at once."""
        return Progress(self._display, self._quiet, f"[{name}] ")

    def say(self, message: str) -> None:
        if not self._quiet:
            console.print(self._prefix + message)

    def update(self, name: str, done: float, total: float | None, status: str = "") -> None:
        """Moves the bar of this name, which appears on first use."""
        now, done = time.monotonic(), min(done, total or done)  # a total may be an estimate
        if name not in self._bars:
            self._bars[name] = self._display.add_task(
                self._prefix + name, total=total, completed=int(done), status=status
            )
            self._last_line[name] = now
        self._display.update(self._bars[name], completed=done, total=total, status=status)
        if self._display.disable and now - self._last_line[name] >= _SECONDS_BETWEEN_LINES:
            self._last_line[name] = now
            left = next(bar for bar in self._display.tasks if bar.id == self._bars[name]).time_remaining
            estimate = "" if left is None else f"{timedelta(seconds=round(left))} left"
            share = f"{done / total:.0%}" if total else ""
            self.say(f"{name}: {', '.join(filter(None, [share, estimate, status]))}")

    def remove(self, name: str) -> None:
        if name in self._bars:
            self._display.remove_task(self._bars.pop(name))


@contextmanager
def show_progress(quiet: bool = False) -> Iterator[Progress]:
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left  {task.fields[status]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=300,
        disable=quiet or not console.is_terminal,
    )
    with display if not display.disable else nullcontext():
        yield Progress(display, quiet)
