"""The light install: its own wheel, beside those packages alone that it asks for."""

import importlib.metadata
import json
import sys
import urllib.request
from pathlib import Path

import pytest
from packaging.requirements import Requirement


def needed_by(distribution, found):
    for each in map(Requirement, distribution.requires or ()):
        if each.name not in found and (not each.marker or each.marker.evaluate({"extra": ""})):
            found[each.name] = importlib.metadata.distribution(each.name)
            needed_by(found[each.name], found)
    return found


@pytest.fixture(scope="module")
def light(installed):
    """Options for `command`, with which Python sees nothing else of this environment."""
    site = installed(Path(__file__).parents[2] / "light")
    for package in needed_by(importlib.metadata.Distribution.at(next(site.glob("*.dist-info"))), {}).values():
        for name in {file.parts[0] for file in package.files} - {"..", *(path.name for path in site.iterdir())}:
            (site / name).symlink_to(package.locate_file(name))
    return {"wrapper": [sys.executable, "-S"], "env": {"PYTHONPATH": str(site)}, "cwd": site}


def test_it_predicts_and_serves_what_int8_does(light, command, serve, cli, eager_model, portable_model, write):
    note = write({"note.txt": "Knee pain. No rash."}) / "note.txt"
    expected = cli("predict", eager_model, note, "--runtime", "int8").stdout
    terms = ("--terms", write({"terms.csv": "text,label,id\nrash,A,D1\n"}) / "terms.csv", "--rows", "mentions")
    assert '"concept": "D1"' in command("predict", portable_model, note, *terms, **light).stdout
    assert (command("predict", portable_model, note, **light).stdout, "confidence" in expected) == (expected, True)
    with serve(portable_model, **light) as (address, _):
        body = json.dumps({"documents": [{"id": "note", "text": note.read_text()}]}).encode()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{address}/predict", body) as answer:
            assert json.load(answer)["documents"] == [json.loads(expected)]


def test_a_command_that_needs_more_says_what_to_install(light, command, eager_model, portable_model, write):
    note = write({"note.txt": "Ow."}) / "note.txt"
    for arguments, advice in (
        (["predict", eager_model, note], "export --portable"),
        (["predict", portable_model, note, "--output", note.with_name("out.parquet")], "pip install pyarrow"),
        (["predict", portable_model, note, "--output", note.with_name("out.xlsx")], "pip install openpyxl"),
        (["predict", portable_model, "s3://notes/a.txt"], "pip install boto3"),
        (["run", "quickstart"], "pip install ."),
        (["models", "list"], "needs mlflow"),
    ):
        done = command(*arguments, **light)
        assert (done.returncode, advice in done.stderr, done.stderr.count("\n")) == (2, True, 1), done.stderr
