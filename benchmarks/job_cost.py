"""The CPU time and the test F1 of whole jobs, with this checkout's code and with an earlier commit's.

    python benchmarks/job_cost.py JOB... [--commits 9813add .] [--set KEY=VALUE]... [--busy]

`.` is the checkout. Each job runs from an empty workspace. `--busy` keeps one more process spinning beside it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]


@contextmanager
def code_of(commit: str) -> Iterator[dict[str, str]]:
    """The environment in which Python imports that commit's package."""
    with tempfile.TemporaryDirectory() as folder:
        if commit != ".":
            archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
            subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield os.environ | {"PYTHONPATH": str((ROOT if commit == "." else Path(folder)) / "platform")}


@contextmanager
def spinning() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def watch(process: psutil.Popen, workspace: Path) -> tuple[dict[str, float], float]:
    """The CPU seconds by each stage's end, and the peak gigabytes. Nobody waits for Ray, so it is polled."""
    seconds, by_stage, peak = {}, {}, 0
    while process.poll() is None:
        memory = 0
        with suppress(psutil.NoSuchProcess):
            for each in (process, *process.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    seconds[each.pid] = sum(each.cpu_times()[:2])
                    memory += each.memory_info().rss - each.memory_info().shared
        peak = max(peak, memory)
        for manifest in workspace.glob("stages/*/*/manifest.json"):
            by_stage.setdefault(manifest.parts[-3], sum(seconds.values()))
        time.sleep(0.5)
    return by_stage | {"all": sum(seconds.values())}, peak / 1e9


def measure(job: str, settings: Sequence[str], environment: dict[str, str], keep: str | None) -> str:
    folder = nullcontext(tempfile.mkdtemp(dir=keep)) if keep else tempfile.TemporaryDirectory()
    with folder as workspace, tempfile.TemporaryFile() as output:
        command = [sys.executable, "-m", "rerankner", "run", job, "--json", "--workspace", workspace]
        start = time.monotonic()
        process = psutil.Popen([*command, *(f"--set={each}" for each in settings)], env=environment, stdout=output)
        seconds, gigabytes = watch(process, Path(workspace))
        took = time.monotonic() - start
        output.seek(0)
        [result] = json.load(output)["jobs"]
    arms = {arm + "*" * (arm == result["selected"]): scores for arm, scores in (result["test"] or {}).items() if scores}
    f1 = ", ".join(f"{arm} {100 * scores['f1']:.2f}" for arm, scores in arms.items())
    base = seconds["train"] - seconds["prepare"]
    return f"{seconds['all']:.0f} CPU s, {base:.0f} for the base; {took:.0f} s, {gigabytes:.1f} GB; test F1: {f1}"


def main(jobs: Sequence[str], commits: Sequence[str], settings: Sequence[str], busy: bool, keep: str | None) -> None:
    for job in jobs:
        for commit in commits:
            with code_of(commit) as environment, spinning() if busy else nullcontext():
                print(f"{job} at {commit}: {measure(job, settings, environment, keep)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+")
    parser.add_argument("--commits", nargs="+", default=["9813add", "."])
    parser.add_argument("--set", action="append", default=[], dest="settings")
    parser.add_argument("--busy", action="store_true")
    parser.add_argument("--keep", metavar="FOLDER", help="where to leave the workspaces")
    main(**vars(parser.parse_args()))
