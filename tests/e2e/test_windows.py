"""What is known to differ on Windows, imitated here."""

import os
import sys

import pytest

import rerankner
from rerankner._files import write_whole


@pytest.mark.parametrize("arguments", [["run", "quickstart"], ["models", "list"], ["ui"], ["init", "absent"]])
def test_a_command_of_the_full_install_says_at_once_that_it_needs_wsl(cli, monkeypatch, tmp_path, arguments):
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        error = cli(*arguments).exception
    assert (isinstance(error, rerankner.InputError), "needs WSL" in str(error)) == (True, True)
    assert not any(tmp_path.iterdir())


def test_a_file_is_replaced_where_there_is_no_chown(monkeypatch, tmp_path):
    monkeypatch.delattr(os, "chown")
    for content in (b"old", b"new"):
        write_whole(tmp_path / "out", content)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"new"]
