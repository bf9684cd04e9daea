"""What stalled clients cost a server of our own on loopback, which may have only the usual 1,024 files open.

python benchmarks/stalled_clients.py MODEL [--connections N] [--kinds KIND...] [--python OF_A_LIGHT_INSTALL]
"""

import argparse
import http.client
import json
import resource
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import cycle, islice

import psutil


def post(body: bytes, missing: int = 0) -> bytes:
    return b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(body) + missing, body)


LARGE = json.dumps({"documents": [{"text": "Pain.", "scan": "x" * 1_000_000}]}).encode()
OPENINGS = {
    "silent": b"",
    "half-header": b"POST /predict HTTP/1.1\r\nHost: localhost\r\nX-Note: " + b"x" * 8000,
    "half-body": post(b'{"documents": [', missing=1000),
    "large-body": post(LARGE, missing=1000),
    "dripping-header": b"POST /predict HTTP/1.1\r\nHost: localhost\r\nX-Note: ",
    "dripping-body": post(b'{"documents": ["', missing=1000),
    "unread-answer": post(LARGE),
    "unread-file": b"GET /static-offline-docs/swagger-ui-bundle.js HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "unread-answers": b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1000,
}


def ask(port: int) -> float:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        began = time.monotonic()
        connection.request("POST", "/predict", json.dumps({"documents": ["Pain in the left arm."]}))
        assert json.load(connection.getresponse())["documents"]
        return time.monotonic() - began


def stall(port: int, kind: str) -> socket.socket:
    connection = socket.socket()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)  # as on a network, where kernels buffer less
    connection.connect(("127.0.0.1", port))
    with suppress(ConnectionError):
        connection.sendall(OPENINGS[kind])
    return connection


def measure(server: psutil.Process, port: int, kinds: list[str]) -> None:
    ask(port)
    time.sleep(1)  # for its connection to close
    idle, files = server.memory_info().rss, server.num_fds()
    peak, waits = idle, []
    with ThreadPoolExecutor(16) as pool:
        opening = [pool.submit(stall, port, kind) for kind in kinds]
        while not all(each.done() for each in opening):
            peak = max(peak, server.memory_info().rss)
            time.sleep(0.05)
    began = time.monotonic()
    while server.num_fds() > files and time.monotonic() - began < 90:
        waits.append(ask(port))
        for kind, each in zip(kinds, opening, strict=True):
            if kind.startswith("dripping"):
                with suppress(OSError):
                    each.result().send(b"x")
        peak = max(peak, server.memory_info().rss)
        time.sleep(0.25)
    print(f"Memory: {idle / 1e6:.0f} MB idle, and {peak / 1e6:.0f} MB at most, which is {peak / idle:.2f} times")
    print(f"{len(waits)} good requests were answered, the slowest in {max(waits):.2f} s")
    print(f"{time.monotonic() - began:.0f} s after the last was opened, {server.num_fds() - files} files were left")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--connections", type=int, default=1000)
    parser.add_argument("--kinds", nargs="+", choices=OPENINGS, default=[*OPENINGS])
    parser.add_argument("--python", default=sys.executable)
    given = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (given.connections + 100, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    command = ["prlimit", "--nofile=1024", given.python, "-m", "rerankner", "serve", given.model, "--port=0"]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as server:
        try:
            port = int(server.stdout.readline().rpartition(b":")[2])
            measure(psutil.Process(server.pid), port, [*islice(cycle(given.kinds), given.connections)])
        finally:
            server.terminate()
        server.wait()
        log.seek(0)
        print(f"Lines logged after the first: {len(log.readlines()) - 1}")


if __name__ == "__main__":
    main()
