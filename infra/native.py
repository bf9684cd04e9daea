"""Starts the stack of compose.yaml without containers, on Linux's loopback: PostgreSQL, SeaweedFS, MLflow and Ray.

    python infra/native.py up FOLDER [SERVICE...]     # then: . FOLDER/env
    python infra/native.py down FOLDER [SERVICE...]

FOLDER keeps the data, the logs, and the secrets that are made on first use. Keep its path short: sockets go in it.
"""

import argparse
import os
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import boto3
import psutil
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

BUCKET = "rerankner"
WORKERS = ("worker-1", "worker-2")
SERVICES = ("postgres", "s3", "mlflow", "head", *WORKERS)
_SECONDS_TO_START, _SECONDS_TO_STOP = 300, 15
# Ray listens on every interface unless its node's address is 127.0.0.1, which `ray start` allows only in a head.
_RAY_ON_LOOPBACK = """
from ray._private import ray_constants, services
ray_constants.ENABLE_RAY_CLUSTER, services.get_node_ip_address = True, lambda *_: "127.0.0.1"
from ray.scripts.scripts import main
main()
"""
_OWNER = "RERANKNER_SERVICE"  # in the environment of each process, which is how `down` knows its own


@dataclass(frozen=True)
class Service:
    command: list[str]
    is_ready: Callable[[], bool]
    variables: dict[str, str] = field(default_factory=dict)


class Stack:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    def variables(self) -> dict[str, str]:
        """What a client needs."""
        if not (file := self.folder / "env").exists():
            made = {
                "AWS_ACCESS_KEY_ID": secrets.token_hex(10),
                "AWS_SECRET_ACCESS_KEY": secrets.token_hex(20),
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_ENDPOINT_URL": "http://127.0.0.1:8333",
                "AWS_EC2_METADATA_DISABLED": "true",
                "MLFLOW_TRACKING_URI": "http://127.0.0.1:5000",
                "RAY_ADDRESS": "127.0.0.1:6379",
                "RAY_AUTH_MODE": "token",
                "RAY_AUTH_TOKEN": secrets.token_hex(32),
                "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite the name, this keeps Linux on loopback
                "RERANKNER_WORKSPACE": f"s3://{BUCKET}/workspace",
            }
            self.folder.mkdir(parents=True, exist_ok=True)
            self.folder.chmod(0o700)
            file.write_text("".join(f"export {name}={value}\n" for name, value in made.items()))
        return dict(shlex.split(line)[1].split("=", 1) for line in file.read_text().splitlines())

    def up(self, *names: str) -> None:
        """Those that need no other start together, but of two Ray nodes that do, one sometimes fails."""
        for wave in (("postgres", "s3", "head"), ("mlflow", "worker-1"), ("worker-2",)):
            started = {name: self._start(name) for name in wave if name in names and not self.processes(name)}
            deadline = time.monotonic() + _SECONDS_TO_START
            for name, (service, process) in started.items():
                while not service.is_ready():
                    if process.poll() is not None or time.monotonic() > deadline:
                        sys.exit(f"{name} did not start:\n{self._log(name).read_text()[-2000:]}")
                    time.sleep(0.2)

    def down(self, *names: str, signal_sent: int = signal.SIGTERM) -> None:
        for name in reversed([name for name in SERVICES if name in names]):
            for sent in (signal_sent, signal.SIGKILL):
                for process in self.processes(name):
                    with suppress(psutil.NoSuchProcess):
                        process.send_signal(sent)
                deadline = time.monotonic() + _SECONDS_TO_STOP
                while self.processes(name) and time.monotonic() < deadline:
                    time.sleep(0.2)

    def processes(self, name: str) -> list[psutil.Process]:
        found = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                # PostgreSQL and Ray write their titles over their environments, and are known by their parents.
                if process.environ().get(_OWNER) == str(self.folder / name) or self._is_leader(process, name):
                    found |= {process, *process.children(recursive=True)}
        return [process for process in found if _is_alive(process)]

    def _is_leader(self, process: psutil.Process, name: str) -> bool:
        file = self.folder / name / "pid"
        return file.exists() and file.read_text() == f"{process.pid} {process.create_time():.0f}"

    def _start(self, name: str) -> tuple[Service, subprocess.Popen[bytes]]:
        variables, home = self.variables(), self.folder / name
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        service = {"postgres": self._postgres, "s3": self._s3, "mlflow": self._mlflow}.get(name, self._ray)(home)
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("AWS_", "RAY_"))}
        variables = inherited | variables | service.variables | {_OWNER: str(home), "TMPDIR": str(home / "tmp")}
        variables["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        with self._log(name).open("w") as log:
            pipes = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(service.command, cwd=home, env=variables, start_new_session=True, **pipes)
        (home / "pid").write_text(f"{process.pid} {psutil.Process(process.pid).create_time():.0f}")
        return service, process

    def _log(self, name: str) -> Path:
        return self.folder / name / "log"

    def _postgres(self, home: Path) -> Service:
        """It has no port, only a socket in the private folder. It refuses root, and so is shown another id."""
        programs = _program("initdb", "PostgreSQL", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))).parent
        as_user = ["unshare", "--user", "--map-user=nobody"] if os.geteuid() == 0 else []
        if not (home / "data").exists():
            create = [*as_user, str(programs / "initdb"), "--username=mlflow", "--auth=trust", "--no-sync", "data"]
            subprocess.run(create, cwd=home, check=True, stdout=subprocess.DEVNULL)
        ask = [str(programs / "pg_isready"), "--quiet", "--host", str(home), "--username=mlflow", "--dbname=postgres"]
        return Service(
            [*as_user, str(programs / "postgres"), "-D", "data", "-h", "", "-k", str(home)],
            lambda: subprocess.run(ask, check=False).returncode == 0,
        )

    def _s3(self, home: Path) -> Service:
        variables = self.variables()
        client = boto3.Session(variables["AWS_ACCESS_KEY_ID"], variables["AWS_SECRET_ACCESS_KEY"]).client(
            "s3", "us-east-1", endpoint_url=variables["AWS_ENDPOINT_URL"], config=Config(retries={"max_attempts": 0})
        )

        def takes_a_file() -> bool:
            with suppress(BotoCoreError, ClientError):
                if BUCKET not in [bucket["Name"] for bucket in client.list_buckets()["Buckets"]]:
                    client.create_bucket(Bucket=BUCKET)
                client.put_object(Bucket=BUCKET, Key="ready", Body=b"yes")
                return bool(client.delete_object(Bucket=BUCKET, Key="ready"))
            return False

        command = [str(_program("weed", "SeaweedFS 4.18 or later")), "server", "-dir=.", "-s3", "-s3.port.iceberg=0"]
        command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-volume.preStopSeconds=0"]
        command += ["-master.volumeSizeLimitMB=1024", "-volume.max=1000", "-volume.minFreeSpace=0"]
        # It names sockets in /tmp after its ports, and would reach another stack's even from another network.
        first = 20000 + zlib.crc32(bytes(home)) % 9000
        command += [f"-{part}.port.grpc={first + n}" for n, part in enumerate(("master", "volume", "filer", "s3"))]
        command += [f"-{part}.localSocket={home}/{part}.sock" for part in ("filer", "s3")]
        return Service(command, takes_a_file)

    def _mlflow(self, home: Path) -> Service:
        command = ["mlflow", "server", "--host=127.0.0.1", "--port=5000", "--workers=1"]
        variables = {
            "MLFLOW_BACKEND_STORE_URI": f"postgresql+psycopg2://mlflow@/postgres?host={quote(str(self.folder))}/postgres",
            "MLFLOW_ARTIFACTS_DESTINATION": f"s3://{BUCKET}/mlflow",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        return Service(command, lambda: _listens(5000), variables)

    def _ray(self, home: Path) -> Service:
        """The head has no CPUs to give, so that all the work falls to the workers."""
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks the cloud's metadata service where it is
        command = [sys.executable, "-c", _RAY_ON_LOOPBACK, "start", "--block", "--object-store-memory=200000000"]
        command += ["--node-ip-address=127.0.0.1", "--min-worker-port=0", "--max-worker-port=0"]
        command += [f"--temp-dir={home}", f"--dashboard-agent-listen-port={52365 + SERVICES.index(home.name)}"]
        if home.name == "head":
            command += ["--head", "--num-cpus=0", "--dashboard-host=127.0.0.1"]
        else:
            command += [
                "--address=127.0.0.1:6379",
                f"--num-cpus={max(1, len(os.sched_getaffinity(0)) // len(WORKERS))}",
            ]
        variables = {
            "HOME": str(home),
            "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # it sends one report even when they are off
        }
        return Service(command, lambda: "Ray runtime started" in self._log(home.name).read_text(), variables)


def _program(name: str, package: str, *folders: str) -> Path:
    if not (found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *folders]))):
        sys.exit(f"There is no `{name}` on the PATH. Install {package}.")
    return Path(found).resolve()


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["up", "down"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("services", nargs="*", metavar="service", help=f"Of {', '.join(SERVICES)}. Otherwise all.")
    arguments = parser.parse_args()
    if unknown := set(arguments.services).difference(SERVICES):
        parser.error(f"there is no service {unknown.pop()!r}")
    getattr(Stack(arguments.folder), arguments.action)(*arguments.services or SERVICES)
    if arguments.action == "up":
        print(f"Running. To use it: . {shlex.quote(str(arguments.folder / 'env'))}")


if __name__ == "__main__":
    main()
