"""One contract for a workspace in a folder and one on a real S3 server."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from rerankner import InputError, RerankNERError
from rerankner.backends.workspace import bucket
from rerankner.backends.workspace.folders import LostFilesError, Workspace


@pytest.fixture(params=["disk", "s3"])
def place(request, tmp_path):
    if request.param == "s3":
        request.getfixturevalue("s3_server")
    return Workspace.at(tmp_path if request.param == "disk" else f"s3://notes/{tmp_path.name}")


@pytest.fixture
def folder(place):
    return place.folder("stage", 1, setting=0.5)


def make(draft):
    (draft.path / "result").write_text("whole")
    return {"resumed": [path.read_text() for path in draft.kept("notes")], "stray": (draft.path / "stray").exists()}


def crash(draft):
    for epoch in "12":
        (notes := draft.path / "partial" / epoch).write_text(f"epoch {epoch}")
        draft.keep("notes", notes)
    (draft.path / "stray").touch()
    raise KeyboardInterrupt


def test_a_folder_is_named_by_its_inputs_and_revision_alone(folder, tmp_path):
    other = Workspace.at(tmp_path / "other")
    keys = [other.folder("stage", revision, setting=value).key for revision, value in ((1, 0.5), (2, 0.5), (1, 0.6))]
    assert [key == folder.key for key in keys] == [True, False, False]


def test_a_folder_is_complete_only_with_its_manifest_and_resumes_from_what_was_kept(folder, place):
    with pytest.raises(KeyboardInterrupt):
        folder.build(crash)
    assert folder.find() is None
    assert f"{folder.name}/partial/1" not in place.storage.sizes(folder.name)
    built, found = folder.build(make), folder.build(crash)
    assert (built.ran, found.ran, found.summary) == (True, False, {"resumed": ["epoch 2"], "stray": False})
    assert sorted(place.storage.sizes(folder.name)) == [f"{folder.name}/manifest.json", f"{folder.name}/result"]
    with found.part("result").open() as path:
        assert path.read_text() == "whole"


@pytest.mark.parametrize("name", ["partial/2", "partial/journal.json"])
def test_a_damaged_checkpoint_is_not_resumed_from(folder, place, name):
    with pytest.raises(KeyboardInterrupt):
        folder.build(crash)
    place.storage.write(f"{folder.name}/{name}", b"epoch")
    assert folder.build(make).summary["resumed"] == []


@pytest.mark.parametrize("name", ["result", "manifest.json"])
def test_a_damaged_folder_is_made_again(folder, place, name, caplog):
    folder.build(make)
    place.storage.write(f"{folder.name}/{name}", b"wrong")
    assert folder.build(make).ran
    assert "damaged" in caplog.text


def test_an_emptied_folder_stays_finished_until_its_files_are_needed(folder):
    built = folder.build(make)
    assert (folder.removable(), folder.empty(), folder.removable()) == ({f"{folder.name}/result": 5}, True, {})
    found = folder.build(crash)
    assert (found.ran, found.checksums) == (False, built.checksums)
    with pytest.raises(LostFilesError), found.part("result").open():
        pass
    folder.discard()
    assert folder.build(make).ran


def test_a_later_releases_folder_is_refused_and_left_alone(folder, place):
    folder.build(make)
    place.storage.write(f"{folder.name}/manifest.json", json.dumps({"format_version": 2}).encode())
    with pytest.raises(InputError, match="Upgrade"):
        folder.build(make)
    assert place.storage.read(f"{folder.name}/result") == b"whole"


def test_of_many_that_race_for_a_lock_one_wins(place):
    barrier = Barrier(8)

    def race(name):
        barrier.wait()
        with place.try_lock(name) as held:
            barrier.wait()
            return held

    with ThreadPoolExecutor(8) as pool:
        assert [sum(pool.map(race, [f"lock-{round % 2}"] * 8)) for round in range(3)] == [1] * 3


def test_a_dead_holders_lock_is_free(place):
    script = f"""import os
from rerankner.backends.workspace.folders import Workspace
with Workspace.at({place.location!r}).lock("one"):
    os._exit(7)"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 7
    with place.try_lock("one") as held:
        assert held


def test_a_lease_lasts_while_it_is_renewed_and_its_loser_finds_out(s3_server, monkeypatch):
    place = Workspace.at("s3://notes/leases")
    stalled = place.storage.lock("stalled")
    assert stalled.acquire()  # its next renewal is seconds away
    monkeypatch.setattr(bucket, "LEASE_SECONDS", 2)
    with place.lock("renewed"):
        time.sleep(3.5)
        with place.try_lock("renewed") as held, place.try_lock("stalled") as taken_over:
            assert (held, taken_over) == (False, True)
            with pytest.raises(RerankNERError, match="another process has taken over"):
                stalled.confirm()
    stalled.release()


def test_where_the_workspace_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Workspace.at(None).root == tmp_path / "rerankner-workspace"
    monkeypatch.setenv("RERANKNER_WORKSPACE", "set")
    assert (Workspace.at(None).root, Workspace.at("given").root) == (tmp_path / "set", tmp_path / "given")
    (tmp_path / "file").touch()
    for location, message in (("file/inside", "is a file"), ("gs://a/b", "or an s3://"), ("s3://k:s@a/b", "no keys")):
        with pytest.raises(InputError, match=message):
            Workspace.at(location)
