import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

COMMAND = str(Path(sys.executable).with_name("rerankner"))
# No name resolves, so neither a page nor the browser itself can reach anything but loopback.
FLAGS = ["--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-quic"]
FLAGS += ["--disable-gpu-compositing"]  # or each frame would be drawn by a GPU imitated on the CPU


@pytest.fixture(scope="session")
def environment():
    """A user's: without the switches that the tests set, or that make libraries keep quiet under pytest and CI."""
    hidden = (
        "CI",
        "PYTEST_",
        "MLFLOW_",
        "RAY_",
        "HF_HUB_OFFLINE",
        "HF_HUB_DISABLE_TELEMETRY",
        "DISABLE_SAFETENSORS",
        "ORT_",
    )
    return {name: value for name, value in os.environ.items() if not name.startswith(hidden)}


@pytest.fixture(scope="session")
def start(environment):
    """Starts the installed command. It is kept off the model hub unless a wrapper gives it a network of its own."""

    def start(*arguments, wrapper=(), env=None, **options):
        variables = {**environment, **({} if wrapper else {"HF_HUB_OFFLINE": "1"}), **(env or {})}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([*wrapper, COMMAND, *map(str, arguments)], env=variables, text=True, **pipes, **options)

    return start


@pytest.fixture(scope="session")
def command(start):
    def command(*arguments, input="", **options):
        process = start(*arguments, **options)
        out, err = process.communicate(input, timeout=900)
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    return command


@pytest.fixture(scope="session")
def serve(start):
    @contextmanager
    def serve(*arguments, **options):
        with start("serve", *arguments, "--port", 0, **options) as process:
            try:
                address = process.stdout.readline().strip()
                assert address, process.stderr.read()
                yield address, process
            finally:
                process.terminate()

    return serve


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The folder that a project is installed into, from the wheel that its source distribution gives."""

    @cache
    def installed(project):
        folder = tmp_path_factory.mktemp("package")
        subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", folder / "dist", project], check=True)
        install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile"]
        subprocess.run([*install, "--target", folder / "site", *folder.glob("dist/*.whl")], check=True)
        return folder / "site"

    return installed


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)
