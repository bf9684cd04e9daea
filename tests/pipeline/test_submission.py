import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from rerankner import InputError
from rerankner._package import SHIPPED, copy_package
from rerankner.config.job_file import read_job, read_jobs
from rerankner.config.spaces import read_space
from rerankner.corpus.formats.jsonl import to_line
from rerankner.pipeline import submission
from rerankner.pipeline.splits import read_splits


def test_a_packed_job_is_the_same_job_somewhere_else_and_takes_no_stray_file(write_job, tmp_path):
    sections = {"data": {"dev": None, "rename": {"Part": "Site"}, "max_train": 50}, "calibrate": {"space": "own.yaml"}}
    job = read_job(write_job(tmp_path / "here", **sections), {"calibrate.settings.margin": 0.3})
    (tmp_path / "here/own.yaml").write_text("search: random\naverage: 3\nsettings: {alpha: [2, 1]}")
    (tmp_path / "here/.env").write_text("secret")
    (tmp_path / "packed").mkdir()
    submission.pack([job], tmp_path / "packed")
    wanted = read_splits(job).checksums, read_space(job.calibrate.space, job.calibrate.settings)
    shutil.rmtree(tmp_path / "here")

    [there] = read_jobs((tmp_path / "packed").rename(tmp_path / "there") / submission.JOBS, {})
    assert (read_splits(there).checksums, read_space(there.calibrate.space, there.calibrate.settings)) == wanted
    assert (there.name, there.recipe, Path(there.backbone).resolve().parent.name) == (job.name, job.recipe, "there")
    assert not list(tmp_path.rglob(".env"))


def test_results_must_outlive_the_job_and_no_password_is_sent(monkeypatch):
    with pytest.raises(InputError, match="a workspace that outlives it"):
        submission.variables("relative")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "https://me:hidden@mlflow.example")
    with pytest.raises(InputError, match="holds a password") as refusal:
        submission.variables("s3://bucket/workspace")
    assert "hidden" not in str(refusal.value)


@pytest.mark.parametrize("name", sorted(path.stem for path in (SHIPPED / "jobs").rglob("*.yaml")))
def test_every_shipped_job_means_the_same_after_packing(name, easy, tmp_path):
    """On invented data in place of its corpus."""
    for split in ("train", "dev", "test"):
        chained = (replace(d, mentions=[replace(m, cluster=0) for m in d.mentions]) for d in easy[split][:20])
        (tmp_path / f"{split}.jsonl").write_bytes(b"".join(map(to_line, chained)))
    data = {f"data.{split}": tmp_path / f"{split}.jsonl" for split in ("train", "dev", "test")}
    job = read_job(name, data | {"data.labels": ["Sign", "Drug"]})
    (tmp_path / "packed").mkdir()
    if job.teacher_job:
        with pytest.raises(InputError, match="not a job file"):
            submission.pack([job], tmp_path)
        job = job.with_settings({"model.teacher": "quickstart"})
    submission.pack([job], tmp_path / "packed")
    [there] = read_jobs(tmp_path / "packed" / submission.JOBS, {})
    moved = {"data": {"train", "dev", "test", "raw", "offsets", "labels"}, "model": {"vocabulary"}}
    assert there.model_dump(exclude=moved) == job.model_dump(exclude=moved)
    assert read_splits(there).checksums == read_splits(job).checksums


def test_the_code_that_is_sent_finds_the_shipped_spaces(tmp_path):
    copy_package(tmp_path)
    script = "from rerankner.config import spaces; print(spaces.__file__, spaces.read_space('recommended', {}).average)"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == [str(tmp_path / "rerankner/config/spaces.py"), "2"]
