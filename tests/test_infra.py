"""What can be known of the deployment files with no Docker and no Kubernetes."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
INFRA = ROOT / "infra"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_compose_publishes_on_loopback_and_has_no_secret_of_its_own():
    services = yaml.safe_load((INFRA / "compose.yaml").read_text())["services"].values()
    assert [port.rpartition(":")[0] for each in services for port in each.get("ports", ())] == [
        "127.0.0.1:5000",
        "127.0.0.1:8265",
    ]
    secrets = [v for each in services for name, v in each["environment"].items() if re.search("KEY|TOKEN|PASS", name)]
    assert secrets
    assert all(re.fullmatch(r"\$\{\w+:\?.*\}", value) for value in secrets)


def test_the_manifests_name_this_release_and_its_ray():
    cluster, _ = yaml.safe_load_all((INFRA / "kubernetes/cluster.yaml").read_text())
    assert f"ray[data,default,tune]=={cluster['spec']['rayVersion']}" in PROJECT["dependencies"]
    assert cluster["spec"]["authOptions"] == {"mode": "token"}
    images = {tag for file in INFRA.rglob("*.yaml") for tag in re.findall(r"image: rerankner:(.*)", file.read_text())}
    assert images == {PROJECT["version"]}


def test_systemd_accepts_the_units(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    units = [shutil.copy(unit, tmp_path / unit.name.replace("@", "@notes")) for unit in (INFRA / "systemd").iterdir()]
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
