import json

import pytest

from rerankner import InputError
from rerankner.backends.store import Workspace


@pytest.fixture
def folder(tmp_path):
    return Workspace.at(tmp_path).folder("stage", 1, setting=0.5)


def make(path):
    (path / "result").write_text("whole")
    return {"resumed": (path / "partial" / "notes").exists()}


def test_a_folder_is_named_by_its_inputs_and_revision_alone(folder, tmp_path):
    other = Workspace.at(tmp_path / "other")
    keys = [other.folder("stage", revision, setting=value).key for revision, value in ((1, 0.5), (2, 0.5), (1, 0.6))]
    assert [key == folder.key for key in keys] == [True, False, False]


def test_a_folder_is_complete_only_with_its_manifest_and_resumes_until_then(folder):
    def crash(path):
        (path / "result").write_text("half")
        (path / "partial" / "notes").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        folder.build(crash)
    assert folder.find() is None
    built, found = folder.build(make), folder.build(crash)
    assert (built.ran, found.ran, found.summary, list(found.checksums)) == (True, False, {"resumed": True}, ["result"])


@pytest.mark.parametrize("name", ["result", "manifest.json"])
def test_a_damaged_folder_is_made_again(folder, name, caplog):
    folder.build(make)
    (folder.path / name).write_text("wrong")
    assert folder.build(make).ran
    assert "damaged" in caplog.text


def test_a_later_releases_folder_is_refused_and_left_alone(folder):
    folder.build(make)
    (folder.path / "manifest.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="Upgrade"):
        folder.build(make)
    assert (folder.path / "result").exists()


def test_where_the_workspace_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Workspace.at(None).root == tmp_path / "rerankner-workspace"
    monkeypatch.setenv("RERANKNER_WORKSPACE", "set")
    assert (Workspace.at(None).root, Workspace.at("given").root) == (tmp_path / "set", tmp_path / "given")
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        Workspace.at("file/inside")
