import errno
import io
import os
import stat
from pathlib import Path

import pytest

from rerankner import Document, InputError
from rerankner._errors import RerankNERError
from rerankner.corpus.catalogue import folder_of
from rerankner.corpus.document import TokenisedSentence, document_of_words
from rerankner.corpus.reading.files import open_location, read_file, read_whole
from rerankner.corpus.reading.overwrites import refuse_overwrite
from rerankner.corpus.reading.read import with_ids
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.writing import write_corpus

LINE = b'{"text": "a", "mentions": []}\n'


def write_to(path):
    write_corpus([Document(text="a", mentions=())], Path(path), "documents", Notes(), allow_loss=False)


USES = {
    "location": lambda path: open_location(path, Notes()),
    "archive": lambda path: open_location(f"{path}/a.zip::x", Notes()),
    "file": lambda path: read_file(Path(path)),
    "ids": lambda path: with_ids([], path, Notes()),
    "copies": lambda path: folder_of("genia", path),
    "compared": lambda path: refuse_overwrite(Path(path), "."),
    "output": write_to,
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("path", ["~nouser/x", "x" * 5000, "a\0b", "loop"], ids=["user", "long", "nul", "loop"])
def test_a_path_that_cannot_be_used_is_wrong_input(tmp_path, monkeypatch, use, path):
    monkeypatch.chdir(tmp_path)
    Path("loop").symlink_to("loop")
    with pytest.raises(InputError, match="Cannot use the path"):
        USES[use](path)


def test_a_tilde_is_the_home_folder(write, read_at, monkeypatch):
    monkeypatch.setenv("HOME", str(write({"d/a.tsv": "a\tO\n"})))
    assert [len(read_at(location)[0].documents) for location in ("~/d", "~/d/*.tsv")] == [1, 1]


def test_writing_follows_a_link_and_keeps_a_private_file_private(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    write_to(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "private").read_bytes() == LINE
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600


def test_a_pipe_gets_the_whole_output_or_none_of_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        gapped = document_of_words([TokenisedSentence(["a", "b", "c"], [([0, 2], "X")])], None)
        with pytest.raises(InputError, match="discontinuous"):
            write_corpus([gapped], tmp_path / "pipe", "columns", Notes(), allow_loss=False)
        write_to(tmp_path / "pipe")
        assert pipe.read() == LINE


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device stands for a full disk")
def test_a_full_disk_is_not_wrong_input():
    with pytest.raises(RerankNERError, match="Cannot write /dev/full: No space") as caught:
        write_to("/dev/full")
    assert not isinstance(caught.value, InputError)


def test_a_failing_disk_is_not_wrong_input():
    class Failing(io.BytesIO):
        def read(self, size):
            raise OSError(errno.EIO, "")

    with pytest.raises(RerankNERError, match="Cannot read a: Input/output error") as caught:
        read_whole(Failing(), "a")
    assert not isinstance(caught.value, InputError)
