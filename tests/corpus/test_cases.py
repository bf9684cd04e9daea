import json
from pathlib import Path

import pytest

from rerankner import InputError
from rerankner.corpus.chains import chains

CASES = sorted(path.parent for path in (Path(__file__).parent / "cases").glob("*/expected.json"))


def test_the_cases_are_there():
    assert len(CASES) >= 49


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_gives_its_expected_result_with_no_settings(cli, read_at, tmp_path, caplog, case):
    expected = json.loads((case / "expected.json").read_bytes())
    layer = ["--set", "layer=coreference"] * ("clusters" in expected)
    done = cli("data", "convert", case / expected["path"], tmp_path / "out.jsonl", *layer)
    if "refuse" in expected:
        assert isinstance(done.exception, InputError)
        assert [word for word in expected["refuse"] if word not in str(done.exception)] == []
        return
    assert (done.exception, "look misread" in caplog.text) == (None, False)
    documents = read_at(tmp_path / "out.jsonl")[0].documents
    if "clusters" in expected:
        assert [[m.text for m in chain] for d in documents for chain in chains(d.mentions)] == expected["clusters"]
    else:
        assert sorted([m.label, m.text] for d in documents for m in d.mentions) == sorted(expected["mentions"])
    if "documents" in expected:
        assert len(documents) == expected["documents"]
