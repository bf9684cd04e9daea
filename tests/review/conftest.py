import pytest

import rerankner


@pytest.fixture(scope="package")
def trained(write_job, tmp_path_factory):
    """A job's file, its workspace, and the result of its one run."""
    folder = tmp_path_factory.mktemp("trained")
    job = write_job(folder, calibrate={"trials": 0}, resources={"cpus": 1}, train={"epochs": 4})
    return job, folder / "workspace", rerankner.run(job, workspace=folder / "workspace", quiet=True).jobs[0]
