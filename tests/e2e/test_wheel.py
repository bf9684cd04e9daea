import json
import subprocess
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parents[2]


def files_of(site):
    [wheel] = site.parent.glob("dist/*.whl")
    return {name for name in ZipFile(wheel).namelist() if ".dist-info/" not in name}


def test_the_wheel_carries_the_shipped_jobs_spaces_and_corpus(installed, environment, backbones, tmp_path):
    site = installed(ROOT)
    assert (site / "rerankner" / "_data" / "jobs" / "sample" / "train.jsonl").is_file()
    dry_run = ["run", "quickstart", "--dry-run", "--json", f"--set=model.backbone={backbones['bert']}"]
    variables = {**environment, "PYTHONPATH": str(site)}
    printed = subprocess.check_output([site / "bin" / "rerankner", *dry_run], env=variables, cwd=tmp_path)
    assert set(json.loads(printed)["jobs"][0]["stages"].values()) == {"pending", "skipped"}


def test_the_two_packages_have_their_own_file_names_the_same_code_and_the_licence(installed):
    full, light = installed(ROOT), installed(ROOT / "light")
    assert len({file.name for site in (full, light) for file in site.parent.glob("dist/*")}) == 4
    assert files_of(full) == files_of(light)
    for site in (full, light):
        [licence] = site.glob("rerankner-*.dist-info/licenses/LICENSE")
        assert licence.read_bytes() == (ROOT / "LICENSE").read_bytes()
