import json
from dataclasses import replace

import pytest

import rerankner
from rerankner import Document, InputError, Mention
from rerankner.review.suggestion import Candidate, choose


def candidate(text, **chances):
    offered = tuple(Mention(spans=((0, 1),), label="A", text=word, confidence=each) for word, each in chances.items())
    return Candidate.of(Document(text=text), Document(text=text, mentions=offered))


def test_doubt_counts_for_each_word_and_only_once():
    pool = [
        candidate("sure of a", a=0.99),
        candidate("b in a long text " + "word " * 40, b=0.5),
        candidate("c is odd", c=0.5),
        candidate("c is odd too", c=0.5),
        candidate("d is odd", d=0.7),
    ]
    assert [document.text[0] for document in choose(pool, 3)] == ["c", "d", "b"]


def test_a_flood_of_near_copies_does_not_crowd_the_others_out():
    pool = [candidate("d", d=0.8), *(candidate(f"c {n % 900}", c=0.5) for n in range(1000)), candidate("e", e=0.7)]
    assert [document.text[0] for document in choose(iter(pool), 3)] == ["c", "e", "d"]


def test_what_was_trained_on_and_copies_are_left_out(trained, easy, caplog):
    pool = [replace(each, mentions=None) for each in (*easy["train"][:30], *easy["test"][:3] * 2)]
    chosen = rerankner.suggest("tiny", iter(pool), count=5, workspace=trained[1])
    assert sorted(each.id for each in chosen) == [31, 32, 33]
    assert [each.mentions for each in chosen] == [
        d.mentions for d in rerankner.load("tiny", workspace=trained[1]).predict(chosen)
    ]
    assert caplog.messages == ["The input has only 3 different documents that are new to tiny/1."]
    with pytest.raises(InputError, match="nothing to suggest"):
        rerankner.suggest("tiny", pool[:30], count=5, workspace=trained[1])


@pytest.fixture(scope="module")
def expected(trained):
    return rerankner.suggest("tiny", trained[0].with_name("test.jsonl"), count=30, workspace=trained[1])


@pytest.mark.parametrize(("name", "to"), [("a.jsonl", None), ("a.json", None), ("a.jsonl", "doccano"), ("a", "brat")])
def test_each_tools_file_comes_back_with_the_same_mentions(trained, expected, cli, read_at, tmp_path, name, to):
    pool, options = trained[0].with_name("test.jsonl"), ("--to", to) if to else ()
    done = cli("suggest", "tiny", pool, "--count", 30, "--output", tmp_path / name, "--workspace", trained[1], *options)
    assert done.stdout == f"Wrote 30 documents to {tmp_path / name}.\n"
    if name == "a.json":  # an annotator accepts each prediction
        tasks = json.loads((tmp_path / name).read_text())
        (tmp_path / name).write_text(json.dumps([{**task, "annotations": task["predictions"]} for task in tasks]))
    back, warnings = read_at(tmp_path / name)
    assert {d.text: (str(d.id), set(d.mentions)) for d in back.documents} == {
        d.text: (str(d.id), set(d.mentions)) for d in expected
    }
    assert (warnings, any(len(m.spans) > 1 for d in expected for m in d.mentions)) == ([], True)


def test_the_pool_is_never_written_over(trained, cli):
    pool = trained[0].with_name("test.jsonl")
    assert "it is the input" in str(cli("suggest", "tiny", pool, "--count", 1, "--output", pool).exception)


def test_any_id_comes_back_from_brat_whose_configuration_has_the_labels(trained, cli, write, read_at):
    folder = write(
        {"pool.csv": "note,text\nward 9/é 1,aspirin caused hip pain today\nb,naproxen caused hip pain too\n"}
    )
    options = ("--output", folder / "out", "--to", "brat", "--id-field", "note", "--workspace", trained[1])
    cli("suggest", "tiny", folder / "pool.csv", "--count", 2, *options)
    back, warnings = read_at(folder / "out")
    assert ([each.id for each in back.documents], warnings) == (["b", "ward 9/é 1"], [])
    assert "[entities]\nDrug\nPart\nSign\n[relations]\n" in (folder / "out/annotation.conf").read_text()
