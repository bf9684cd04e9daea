"""The command on a machine that is not as it should be: read-only, full, or told to stop at a bad moment."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from rerankner import InputError

SAMPLE = Path(__file__).parents[2] / "jobs" / "sample"
# Several commands in one process, which spares each its imports. Prints each one's status, output and message.
COMMANDS = """
import contextlib, io, json, sys
from rerankner.cli.main import main
for sys.argv[1:] in json.loads(sys.argv[1]):
    out, err = io.BytesIO(), io.StringIO()
    with contextlib.redirect_stdout(io.TextIOWrapper(out)), contextlib.redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            result = [stop.code, out.getvalue().decode(), err.getvalue()]
    print(json.dumps(result))
"""
MOUNTS = """mkdir mounted full
mount -o bind,ro workspace mounted
mount -t tmpfs -o size=4k none full
head -c 4096 /dev/zero > full/filler
"$@"
ls -A full
"""
ESCAPES = "A\x1b[2J\x9b\x07"


@pytest.fixture(scope="module")
def mounted(environment, three_versions, eager_model, write_job, tmp_path_factory):
    """How commands end beside a read-only workspace, on a full disk and on odd data, and what that disk then holds."""
    folder, namespace = tmp_path_factory.mktemp("machine"), ["unshare", "--user", "--map-root-user", "--mount"]
    if subprocess.run([*namespace, "true"], check=False).returncode:
        pytest.skip("needs leave to make a mount namespace")
    shutil.copytree(three_versions, folder / "workspace")
    (folder / "a.txt").write_text("Knee pain")
    mentions = [{"label": ESCAPES, "spans": [[0, 1], [4, 5]]}]
    (folder / "odd.jsonl").write_text(json.dumps({"id": ESCAPES, "text": "a b c", "mentions": mentions}))
    reading = (["models", "list"], ["predict", "notes", "a.txt"], ["models", "export", "notes", "out"])
    groups = {
        "read_only": [[*each, "--workspace", "mounted"] for each in (*reading, ["models", "promote", "notes"])],
        "full": [
            ["init", SAMPLE / "train.jsonl", "--output", "full/job.yaml"],
            ["models", "export", eager_model, "full/model"],
            ["data", "convert", SAMPLE / "dev.jsonl", "full/dev.jsonl"],
            ["predict", eager_model, "a.txt", "--output", "full/found.jsonl"],
        ],
        "odd": [
            ["run", write_job(folder, data={"dev": "odd.jsonl"}), "--dry-run"],
            ["data", "convert", "odd.jsonl", "a.conll"],
            ["score", "odd.jsonl", "odd.jsonl"],
        ],
    }
    commands = json.dumps([command for group in groups.values() for command in group], default=str)
    shell = [*namespace, "sh", "-ec", MOUNTS, "sh", sys.executable, "-c", COMMANDS, commands]
    lines = iter(subprocess.check_output(shell, env=environment, cwd=folder, text=True).splitlines())
    results = {name: [json.loads(next(lines)) for _ in group] for name, group in groups.items()}
    return SimpleNamespace(folder=folder, left=[*lines], **results)


def test_a_read_only_workspace_can_be_read_even_at_another_path(mounted):
    (listed, found, exported, promoted), folder = mounted.read_only, mounted.folder
    assert (listed[0], "notes/3" in listed[1]) == (0, True), listed
    assert (found[0], '"label": "A1"' in found[1] or '"label": "B1"' in found[1]) == (0, True), found
    assert (exported[0], (folder / "out/weights.safetensors").is_file()) == (0, True), exported
    assert promoted == [2, "", f"Error: Cannot write to the workspace {folder / 'mounted'}: Read-only file system.\n"]


def test_a_full_disk_has_one_status_and_one_message_and_leaves_nothing(mounted):
    names = ("job.yaml", "model", "dev.jsonl", "found.jsonl")
    assert mounted.full == [[1, "", f"Error: Cannot write full/{name}: No space left on device.\n"] for name in names]
    assert mounted.left == ["filler"]


@pytest.mark.parametrize("buffered", ["", "1"])
def test_so_has_a_full_standard_output(command, buffered):
    wrapper = ["sh", "-c", '"$@" > /dev/full', "sh"]
    done = command("data", "check", SAMPLE / "dev.jsonl", "--json", wrapper=wrapper, env={"PYTHONUNBUFFERED": buffered})
    assert (done.returncode, done.stderr.count("\n"), "No space left on device" in done.stderr) == (1, 1, True)


def test_a_closed_terminal_leaves_no_draft(start, tmp_path):
    def with_a_terminal():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    os.mkfifo(tmp_path / "input")
    process = start("predict", "./model", "input", "--output", "out.jsonl", cwd=tmp_path, preexec_fn=with_a_terminal)
    with (tmp_path / "input").open("w"):  # this waits for the reader
        assert any(tmp_path.rglob(".draft-*"))
        process.send_signal(signal.SIGHUP)
        assert (process.wait(60), [path.name for path in tmp_path.iterdir()]) == (130, ["input"])


@pytest.mark.parametrize("first_seen", ["gcs_server", "raylet"])
def test_sigterm_while_ray_starts_leaves_no_process(environment, first_seen):
    script = """from rerankner.backends.ray.runtime import Ray
from rerankner.cli.main import run_command
import sys, time
def wait(**_):
    try:
        with Ray() as ray:
            ray.start(1)
            time.sleep(600)
    except KeyboardInterrupt:
        sys.exit(130)
run_command(wait)"""
    process = psutil.Popen(
        [sys.executable, "-c", script], env=environment, stderr=subprocess.PIPE, start_new_session=True
    )

    def its_processes():
        found = psutil.process_iter(["name", "status"])
        return [each.info["name"] for each in found if each.info["status"] != "zombie" and in_session(each.pid)]

    def in_session(pid):
        try:
            return os.getsid(pid) == process.pid
        except ProcessLookupError:
            return False

    while first_seen not in its_processes():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    process.terminate()
    assert (process.wait(120), its_processes(), process.stderr.read()) == (130, [], b"")


@pytest.mark.parametrize("path", ["~nouser/x.html", "./" + "x" * 5000 + ".html"], ids=["user", "long"])
@pytest.mark.parametrize(
    "arguments",
    [
        ["run"],
        ["models", "list", "--workspace"],
        ["models", "export", "./model"],
        ["predict", "./model"],
        ["predict", "./model", "--output"],
        ["report", "--output"],
        ["init", SAMPLE / "train.jsonl", "--output"],
    ],
    ids=lambda arguments: " ".join(map(str, arguments[::2])),
)
def test_a_path_that_no_file_can_have_is_named(cli, arguments, path):
    error = cli(*arguments, path).exception
    assert isinstance(error, InputError)
    assert str(error).startswith("Cannot use the path")


def test_escape_codes_in_a_label_or_a_name_do_not_reach_the_terminal(mounted):
    for _, out, err in mounted.odd:
        assert "A\\x1b[2J\\x9b\\x07" in out + err
        assert not {"\x1b", "\x9b", "\x07"} & set(out + err)


def test_an_interruption_that_lands_in_a_finaliser_still_stops_the_command(environment):
    script = """import signal, time, typer
from rerankner.cli.main import run_command

class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

def work():
    Garbage()
    time.sleep(60)

(app := typer.Typer()).command()(work)
run_command(app)"""
    assert subprocess.run([sys.executable, "-c", script], env=environment, check=False).returncode == 130
