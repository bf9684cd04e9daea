import glob
import itertools
import os
import zipfile
from pathlib import Path

import pytest

from rerankner import InputError
from rerankner.corpus.reading.overwrites import refuse_folder_in_input, refuse_overwrite

ROW, ANNOTATION = "Knee\tB-Part\n", "T1\tPart 0 4\tKnee\n"


@pytest.fixture(autouse=True)
def folder(write, monkeypatch):
    folder = write(
        {
            **dict.fromkeys(("d/train.tsv", "d/deep/dev.tsv", "store/blob", "out/earlier.jsonl"), ROW),
            **dict.fromkeys(("brat/a.ann", "cadec/original/a.ann"), ANNOTATION),
            **dict.fromkeys(("brat/a.txt", "cadec/text/a.txt", "d/page.html", "out/a.txt", "web/a.html"), "Knee"),
            **dict.fromkeys(("ace/a.sgm", "craft/report.txt", "share/reports/r.txt"), "Knee"),
            "ace/a.apf.xml": "<source_file/>",
            "craft/a.knowtator.xml": '<annotations textSource="report.txt"/>',
            "share/gold/all.txt": "q.txt||Disorder||C1||0||4\nr.txt||Disorder||C1||0||4\n",
        }
    )
    monkeypatch.chdir(folder)
    Path("link.tsv").symlink_to("d/train.tsv")
    Path("hard.tsv").hardlink_to("d/train.tsv")
    Path("hard.txt").hardlink_to("brat/a.txt")
    Path("dangling.jsonl").symlink_to("d/new.jsonl")
    Path("alias").symlink_to("d")
    Path("d/linked.tsv").symlink_to("../store/blob")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("x/a.tsv", ROW)
    return folder


@pytest.mark.parametrize(
    ("location", "outputs", "cause"),
    [
        ("d/train.tsv", "d/train.tsv d/deep/../train.tsv link.tsv hard.tsv alias/train.tsv", "it is the input"),
        ("link.tsv", "d/train.tsv", "it is the input"),
        ("d", "d/train.tsv d/deep/dev.tsv link.tsv hard.tsv store/blob", "it is the input"),
        ("d/*.tsv", "d/train.tsv hard.tsv", "it is the input"),
        ("web", "web/a.html", "it is the input"),
        ("a.zip::x", "a.zip", "it is the input"),
        ("d", "d/train.jsonl d/deep/new.jsonl alias/new.jsonl dangling.jsonl", "a second run"),
        ("alias", "d/train.jsonl", "a second run"),
        ("d/*.tsv", "d/new.tsv alias/new.tsv", "a second run"),
        ("al*/*.tsv", "d/new.tsv", "a second run"),
        ("brat/a.ann", "brat/a.txt brat/A.TXT hard.txt", "part of the input"),
        ("brat/*.ann", "brat/a.txt", "part of the input"),
        ("brat/a.txt", "brat/a.ann", "part of the input"),
        ("cadec/original", "cadec/text/a.txt", "part of the input"),
        ("cadec/original/a.ann", "cadec/text/a.txt cadec/original/a.txt", "part of the input"),
        ("ace/a.apf.xml", "ace/a.sgm", "part of the input"),
        ("craft/a.knowtator.xml", "craft/report.txt", "part of the input"),
        ("share/gold", "share/reports/r.txt", "part of the input"),
    ],
)
def test_an_output_that_is_or_would_become_an_input_is_refused(location, outputs, cause):
    for output in outputs.split():
        with pytest.raises(InputError, match=cause):
            refuse_overwrite(Path(output), location)


def is_refused(refuse, output, location):
    try:
        refuse(Path(output), location)
    except InputError:
        return True
    return False


@pytest.mark.parametrize(
    ("location", "outputs"),
    [
        ("d", f"out/earlier.jsonl d.jsonl d/page.html d/new.html d/.hidden/a.jsonl {os.devnull}"),
        ("d/train.tsv", "d/train.jsonl d/deep/dev.tsv"),
        ("d/*.tsv", "d/new.jsonl d/deep/new.tsv"),
        ("brat/a.ann", "brat/a.jsonl out/a.txt"),
        ("a.zip::x", "x a.jsonl"),
        ("missing", "missing out/earlier.jsonl"),
        ("s3://bucket/d", "d/train.tsv"),
    ],
)
def test_any_other_output_is_allowed(location, outputs):
    assert [output for output in outputs.split() if is_refused(refuse_overwrite, output, location)] == []


def test_a_new_file_is_refused_exactly_where_the_glob_would_find_it():
    Path("dangling.jsonl").unlink()
    patterns = ["**", "**/*.tsv", "d/**", "d/**/*.tsv", "*/*.tsv", "*/**/[dn]*", "*.tsv", "d/*/../*.tsv", "**/deep/*"]
    outputs = ["new.tsv", ".new.tsv", "d/new.tsv", "d/new.jsonl", "d/deep/new.tsv", "out/new.tsv"]
    for pattern, output in itertools.product(patterns, map(Path, outputs)):
        refused = is_refused(refuse_overwrite, output, pattern)
        output.touch()
        found = {Path(name).resolve() for name in glob.glob(pattern, recursive=True)}  # noqa: PTH207
        assert refused == (output.resolve() in found), (pattern, output)
        output.unlink()


@pytest.mark.parametrize(
    ("location", "output", "refused"),
    [
        ("d", "d/brat", True),
        ("d", "alias/brat.md", True),
        ("*/a.ann", "new", True),
        ("d/**/*.tsv", "d/deep/new", True),
        ("d", "new", False),
        ("d/*.tsv", "d/brat", False),
        ("d/train.tsv", "d/brat", False),
    ],
)
def test_a_folder_is_not_written_inside_the_input(location, output, refused):
    assert is_refused(refuse_folder_in_input, output, location) == refused


def test_the_text_that_a_table_of_spans_names_is_an_input(write):
    folder = write({"own/gold.csv": "filename,start,end,label\nnote,0,2,X\n", "own/texts/note.txt": "Ow"}) / "own"
    with pytest.raises(InputError, match="is read as part of the input"):
        refuse_overwrite(folder / "texts/note.txt", str(folder / "gold.csv"))


def test_a_text_that_a_mapping_may_read_is_not_overwritten(write):
    write({"azure/labels.json": '{"documents": [{"location": "01.txt"}]}', "azure/01.txt": "Knee", "azure/old.txt": ""})
    refuse_overwrite(Path("azure/old.txt"), "azure/labels.json")
    with pytest.raises(InputError):
        refuse_overwrite(Path("azure/01.txt"), "azure/labels.json")
