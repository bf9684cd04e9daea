import shutil
from pathlib import Path

import pytest

from rerankner import InputError
from rerankner.config.job_file import read_job, read_jobs
from rerankner.config.spaces import read_space
from rerankner.runs import submission
from rerankner.stages.data.splits import read_splits


def test_a_packed_job_is_the_same_job_somewhere_else_and_takes_no_stray_file(write_job, tmp_path):
    sections = {"data": {"dev": None, "rename": {"Part": "Site"}, "max_train": 50}, "calibrate": {"space": "wide"}}
    job = read_job(write_job(tmp_path / "here", **sections), {"calibrate.settings.margin": 0.3})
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
