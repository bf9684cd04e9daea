"""Runs a command, and reports its wall time and the peak memory of all its processes together.

    python benchmarks/footprint.py make quickstart

Memory is the sum of the processes' proportional set sizes (Linux), so a shared page counts once.
"""

import subprocess
import sys
import time
from contextlib import suppress

import psutil


def memory(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def measure(command: list[str]) -> tuple[int, float, int]:
    """Its exit status, seconds and bytes."""
    start, peak = time.monotonic(), 0
    process = subprocess.Popen(command)
    root = psutil.Process(process.pid)
    while process.returncode is None:
        peak = max(peak, memory(root))
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=1)
    return process.returncode, time.monotonic() - start, peak


def main(command: list[str]) -> int:
    status, seconds, peak = measure(command)
    print(f"{seconds:.1f} s, {peak / 1e9:.2f} GB at the peak", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
