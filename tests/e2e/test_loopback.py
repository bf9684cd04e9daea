"""A local run, traced call by call in a network namespace that seems to have a LAN but has no way out."""

import ipaddress
import re
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

import rerankner

LAN = "192.0.2.1"
# Both ends of the cable stay in the namespace. Without an address and a route, Ray would fall back on
# loopback by itself, and the test could not fail.
NETWORK = f"""set -e
ip link set lo up
ip link add lan type veth peer name void
ip address add {LAN}/24 dev lan
ip link set lan up
ip route add default dev lan
exec "$@"
"""
NAMESPACE = ["unshare", "--user", "--map-root-user", "--net", "sh", "-c", NETWORK, "sh"]
TRACE = ["strace", "--follow-forks", "--seccomp-bpf", "-qq", "--trace=bind,connect,sendto,sendmsg,sendmmsg", "-s0"]
CALL = re.compile(r'\d+ +(\w+)\(.*sa_family=AF_INET6?,.*?(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"')


@pytest.fixture
def traced(tmp_path):
    wrapper = [*NAMESPACE, *TRACE, "--signal=none", "--output", str(tmp_path / "trace")]
    try:
        subprocess.run([*wrapper, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"needs unshare, ip and strace, and leave to make a network namespace: {error}")

    def calls():
        matches = map(CALL.match, (tmp_path / "trace").read_text().splitlines())
        return {(match[1], match[2].removeprefix("::ffff:")) for match in matches if match}

    return wrapper, calls


def beyond_loopback(calls):
    return {(call, address) for call, address in calls if not ipaddress.ip_address(address).is_loopback}


def test_the_trace_would_show_a_stray_socket(traced):
    wrapper, calls = traced
    script = f"from socket import *; s = create_server(('', 80)); create_connection(('{LAN}', 80))"
    subprocess.run([*wrapper, sys.executable, "-c", script], check=True)
    assert beyond_loopback(calls()) == {("bind", "0.0.0.0"), ("connect", LAN)}


def test_a_local_run_connects_and_listens_on_loopback_only(traced, command, write_job, tmp_path):
    wrapper, calls = traced
    sections = {"calibrate": {"trials": 1}, "resources": {"cpus": 1, "cpus_per_worker": 0.5}}
    job = write_job(tmp_path, train={"epochs": 2, "workers": 2}, data={"max_train": 41}, **sections)
    done = command("run", job, cwd=tmp_path, wrapper=wrapper)
    assert done.returncode == 0, done.stderr
    assert {("bind", "127.0.0.1"), ("connect", "127.0.0.1")} <= calls()
    assert beyond_loopback(calls()) == set()
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["rerankner-workspace"]

    # Two workers took the very steps of one, down to a last batch that left one of them nothing.
    alone = {"train.workers": 1, "train.accumulation": 2, "calibrate.trials": 0}
    rerankner.run(job, workspace=tmp_path / "alone", overrides=alone, quiet=True)
    two, one = (next(tmp_path.glob(f"{name}/stages/train/*/model")) for name in ("rerankner-workspace", "alone"))
    assert two.parent.name == one.parent.name
    torch.testing.assert_close(*(load_file(each / "weights.safetensors") for each in (two, one)), rtol=1e-3, atol=1e-4)


def test_prediction_on_workers_does_too_and_a_late_bad_line_leaves_no_output(traced, command, eager_model, tmp_path):
    wrapper, calls = traced
    lines = f'{{"text": "Knee pain.{" " * 9000}"}}\n' * 60  # several of Ray's tasks, and little work
    options = ("--workers", 1, "--output", tmp_path / "out.jsonl")
    done = command("predict", eager_model, *options, input=lines + "{", wrapper=wrapper)
    assert (done.returncode, [path.name for path in tmp_path.iterdir()]) == (2, ["trace"])
    assert done.stderr.startswith("Error: standard input, line 61: not valid JSON")
    assert done.stderr.count("\n") == 1
    assert ("connect", "127.0.0.1") in calls()
    assert beyond_loopback(calls()) == set()


def test_the_int8_runtime_reaches_for_no_address_at_all(traced, command, eager_model):
    wrapper, calls = traced
    lines = f'{{"text": "Knee pain.{" " * 9000}"}}\n' * 30
    done = command("predict", eager_model, "--runtime", "int8", "--workers", 2, input=lines, wrapper=wrapper)
    assert (done.returncode, done.stdout.count("confidence") >= 30, calls()) == (0, True, set())
