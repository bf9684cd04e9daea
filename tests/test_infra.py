"""The project's own files, and what can be known of its deployment with no Docker and no Kubernetes."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.version import Version

from rerankner._package import __version__

ROOT = Path(__file__).parents[1]
INFRA = ROOT / "infra"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def pins(name):
    return dict(re.findall(r"^([\w.-]+)==(\S+)", (ROOT / name).read_text().lower().replace("_", "-"), re.MULTILINE))


def test_each_dependency_is_a_range_that_starts_at_its_oldest_tested_version_and_holds_its_pin():
    oldest, exact = pins("constraints-oldest.txt"), pins("constraints.txt")
    for each in map(Requirement, PROJECT["dependencies"]):
        [lowest] = [Version(bound.version) for bound in each.specifier if bound.operator in (">=", "~=")]
        assert (lowest, exact[each.name] in each.specifier) == (Version(oldest[each.name]), True), each.name


def test_the_light_install_is_the_same_release_with_some_of_its_dependencies():
    light = tomllib.loads((ROOT / "light/pyproject.toml").read_text())["project"]
    same = ("name", "license", "requires-python")
    assert [light[key] for key in same] == [PROJECT[key] for key in same]
    assert light["version"] == f"{PROJECT['version']}+light" == f"{__version__}+light"
    assert {each for each in light["dependencies"] if "win32" not in each} < set(PROJECT["dependencies"])


def test_compose_publishes_on_loopback_and_has_no_secret_of_its_own():
    services = yaml.safe_load((INFRA / "compose.yaml").read_text())["services"].values()
    assert [port.rpartition(":")[0] for each in services for port in each.get("ports", ())] == [
        "127.0.0.1:5000",
        "127.0.0.1:8265",
    ]
    secrets = [
        v for each in services for name, v in each.get("environment", {}).items() if re.search("KEY|TOKEN|PASS", name)
    ]
    assert secrets
    assert all(re.fullmatch(r"\$\{\w+:\?.*\}", value) for value in secrets)


def test_compose_builds_its_image_once_never_pulls_it_and_gives_seaweedfs_no_network():
    services = yaml.safe_load((INFRA / "compose.yaml").read_text())["services"]
    ours = [each for each in services.values() if each["image"].startswith("rerankner:")]
    assert [each["pull_policy"] for each in ours if "build" in each] == ["build"]
    assert {each["pull_policy"] for each in ours if "build" not in each} == {"never"}
    assert [each.get("network_mode") for each in services.values() if "seaweedfs" in each["image"]] == ["none"]


def test_the_image_looks_for_the_driver_where_gke_mounts_it():
    [folders] = re.findall(r"^ENV .*LD_LIBRARY_PATH=(\S+)", (INFRA / "Dockerfile").read_text(), re.MULTILINE)
    assert "/usr/local/nvidia/lib64" in folders.split(":")


def test_the_manifests_name_this_release_and_its_ray():
    cluster, _ = yaml.safe_load_all((INFRA / "kubernetes/cluster.yaml").read_text())
    assert cluster["spec"]["rayVersion"] == pins("constraints.txt")["ray"]
    assert cluster["spec"]["authOptions"] == {"mode": "token"}
    images = {tag for file in INFRA.rglob("*.yaml") for tag in re.findall(r"image: rerankner:(.*)", file.read_text())}
    assert images == {PROJECT["version"]}


def test_systemd_accepts_the_units(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze")
    units = [shutil.copy(unit, tmp_path / unit.name.replace("@", "@notes")) for unit in (INFRA / "systemd").iterdir()]
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def test_every_benchmark_can_be_imported():
    names = [path.stem for path in (ROOT / "benchmarks").glob("*.py")]
    assert names
    subprocess.run([sys.executable, "-c", f"import {', '.join(names)}"], cwd=ROOT / "benchmarks", check=True)
