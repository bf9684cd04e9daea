import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

import rerankner
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Workspace


@pytest.fixture
def models(cli, workspace):
    def models(*arguments):
        done = cli("models", *arguments, "--workspace", workspace)
        if done.exception:
            raise done.exception
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return models


def aliases(models):
    return {alias: each["version"] for each in models("list", "--json")["models"] for alias in each["aliases"]}


def spoil(workspace, version):
    source = Tracker(Workspace.at(workspace)).client.get_model_version("notes", version).run_id
    (workspace / "mlflow/artifacts" / source / "artifacts/model/artifacts/model/weights.safetensors").unlink()


def test_the_list_shows_every_version(models):
    listed = models("list", "notes", "--json")["models"]
    assert [(each["version"], each["aliases"], each["dev_f1"]) for each in listed] == [
        (1, ["champion"], 0.1),
        (2, [], 0.2),
        (3, ["challenger"], 0.3),
    ]
    assert "notes/3 challenger base 0 30.0" in " ".join(models("list").split())


def test_rollback_retraces_promotions(models):
    assert models("promote", "notes", "--json") == {"champion": "notes/3", "previous": "notes/1"}
    assert aliases(models) == {"champion": 3}
    assert "already" in models("promote", "notes/3")
    models("promote", "notes/2")
    assert [models("rollback", "notes", "--json")["champion"] for _ in range(2)] == ["notes/3", "notes/1"]
    with pytest.raises(rerankner.InputError, match="no earlier champion"):
        models("rollback", "notes")
    assert aliases(models) == {"champion": 1}


def test_rollback_undoes_a_move_made_in_mlflow_and_passes_over_deleted_versions(models, workspace):
    client = Tracker(Workspace.at(workspace)).client
    models("promote", "notes/2")
    client.set_registered_model_alias("notes", "champion", "3")
    client.delete_model_version("notes", "2")
    assert models("rollback", "notes", "--json") == {"champion": "notes/1", "previous": "notes/3"}


def test_a_version_that_does_not_load_never_becomes_champion(models, workspace):
    spoil(workspace, "3")
    with pytest.raises(rerankner.InputError, match="damaged"):
        models("promote", "notes")
    assert aliases(models) == {"champion": 1, "challenger": 3}


def test_an_exported_folder_needs_no_workspace(models, workspace, tmp_path):
    expected = rerankner.load("notes/2", workspace=workspace).predict(["Knee pain."])
    assert "notes/2 is in" in models("export", "notes/2", tmp_path / "new" / "out")
    with pytest.raises(rerankner.InputError, match="in the way"):
        models("export", "notes", tmp_path / "new" / "out")
    shutil.rmtree(workspace)
    assert rerankner.load(tmp_path / "new" / "out").predict(["Knee pain."]) == expected
    assert expected[0].mentions[0].label in ("A2", "B2")


@pytest.mark.parametrize(("umask", "modes"), [(0o022, {0o644, 0o755}), (0o077, {0o600, 0o700})])
def test_an_export_has_the_permissions_of_any_new_file(models, workspace, tmp_path, umask, modes):
    for weights in workspace.rglob("weights.safetensors"):
        weights.chmod(0o600)
    before = os.umask(umask)
    try:
        models("export", "notes", tmp_path / "out")
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "out").glob("**/*")} == modes


def test_whoever_may_read_a_workspace_may_read_its_weights(workspace):
    modes = {path.stat().st_mode for path in workspace.glob("mlflow/**/artifacts/model/*") if path.is_file()}
    assert modes == {(workspace / "mlflow/artifacts.uri").stat().st_mode}


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9999])
def test_a_truncated_database_is_named_and_left_as_it_is(models, workspace, share):
    database = workspace / "mlflow/mlflow.db"
    os.truncate(database, size := int(share * database.stat().st_size))
    with pytest.raises(rerankner.InputError, match=r"mlflow\.db, is damaged\. Restore it"):
        models("list")
    assert database.stat().st_size == size


def test_so_is_one_of_another_schema(models, workspace):
    with closing(sqlite3.connect(workspace / "mlflow/mlflow.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'later'")
    with pytest.raises(rerankner.InputError, match="another version of MLflow"):
        models("list")
