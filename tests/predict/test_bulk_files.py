"""What `predict` writes besides JSON Lines, the bad records that it sets aside, and what it keeps of a failed run."""

import csv
import io
import json
import re

import pyarrow.parquet
import pytest

import rerankner
from rerankner import InputError
from rerankner.model.predictor import Predictor
from rerankner.predict.bulk.parts import Checkpoint, Part, checkpoint_for


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parsed(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


@pytest.fixture
def predict(portable_model, cli, write, tmp_path):
    def predict(files, output, *options, input=None):
        done = cli(
            "predict",
            portable_model,
            write(files) / (input or next(iter(files))),
            "--output",
            tmp_path / output,
            *options,
        )
        if done.exception:
            raise done.exception
        return tmp_path / output

    return predict


RECORDS = [
    {"id": 7, "text": "Café pain. No rash.", "ward": 9, "label": "urgent", "dose": 1, "mixed": 1},
    {"text": ""},
    {"id": "b", "text": "Ow", "seen": True, "dose": 0.5, "mixed": {"a": [1]}, "huge": 1 << 70},
]


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_csv_has_a_mention_on_each_row_with_its_documents_other_keys(predict, name, delimiter):
    expected = parsed(predict({"a.jsonl": lines(*RECORDS)}, "out.jsonl"))
    content = predict({"a.jsonl": lines(*RECORDS)}, name).read_bytes().decode()
    rows = [*csv.DictReader(io.StringIO(content[1:], newline=""), delimiter=delimiter)]
    assert content[0] == "\ufeff"
    assert [
        (int(r["document"]), r["label"], json.loads(r["spans"]), r["text"], float(r["confidence"])) for r in rows
    ] == [
        (number, *mention.values()) for number, record in enumerate(expected, start=1) for mention in record["mentions"]
    ]
    keys = ("id", "ward", "document_label", "mixed")
    assert [[row[key] for key in keys] for row in (rows[0], rows[-1])] == [
        ["7", "9", "urgent", "1"],
        ["b", "", "", '{"a": [1]}'],
    ]


@pytest.mark.parametrize(
    "formula",
    ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1+1", "\r=1+1", " =1+1", "a;=1+1", "a\n=1+1", "+\t1+1", "-\n1+1", "a;-\t1"],
)
def test_no_cell_can_run_as_a_formula(predict, formula):
    record = {"id": formula, "text": formula, "tokens": [[0, len(formula)]], formula: formula, "number": -1.5}
    content = predict({"a.jsonl": lines(record)}, "out.csv").read_bytes().decode()
    heading, row, *_ = csv.reader(io.StringIO(content, newline=""))
    assert [cell.replace("'", "") for cell in (heading[-2], row[1], *row[-2:])] == [formula] * 3 + ["-1.5"]
    cells = [part.strip() for cell in heading + row[:-1] for line in cell.splitlines() for part in line.split(";")]
    assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] == []


def test_parquet_keeps_plain_types_and_reads_back_as_a_corpus(predict, read_at):
    expected = read_at(predict({"a.jsonl": lines(*RECORDS)}, "out.jsonl"))[0].documents
    table = pyarrow.parquet.read_table(output := predict({"a.jsonl": lines(*RECORDS)}, "out.parquet"))
    assert table.drop(["text", "mentions"]).to_pydict() == {
        **{"id": ["7", None, "b"], "ward": [9, None, None], "label": ["urgent", None, None], "dose": [1, None, 0.5]},
        **{"mixed": ["1", None, '{"a": [1]}'], "seen": [None, None, True], "huge": [None, None, str(1 << 70)]},
    }
    found = read_at(output, format="documents")[0].documents
    assert [(d.text, d.mentions) for d in found] == [(d.text, d.mentions) for d in expected]
    assert pyarrow.parquet.read_table(predict({"a.jsonl": ""}, "out.parquet")).num_rows == 0


def test_readings_survive_in_parquet_and_are_refused_for_csv(predict):
    output = predict({"a.txt": "Ow"}, "out.parquet", "--nbest", 2)
    assert len(json.loads(pyarrow.parquet.read_table(output)["rerankner_json"][0].as_py())["readings"]) == 2
    assert [document.text for document in rerankner.read(output)] == ["Ow"]
    with pytest.raises(InputError, match="--nbest cannot go with"):
        predict({"a.txt": "Ow"}, "out.csv", "--nbest", 2)


@pytest.mark.parametrize(
    ("files", "bad"),
    [
        (
            {"in/a.jsonl": b'{"text": \n{"text": "One"}\n\n[1]\n{"text": 5}\n{"text": "\x00\x81"}\n{"text": "Two"}'},
            [(1, "not valid JSON", '{"text": \n'), (4, "an object", "[1]\n"), (5, "must be a string", '{"text": 5}\n'),
             (6, "NUL bytes", '{"text": "\x00\\x81"}\n')],
        ),
        (
            {"in/a.csv": 'id,text\n1,One\n2\n3,"a\nb"c\n4,\x00\n5,Two\n6,"open\n'},
            [(3, "expected 2 cells", "2\n"), (4, "goes in quotes", '3,"a\nb"c\n'), (6, "NUL bytes", "4,\x00\n"),
             (8, "not closed", '6,"open\n')],
        ),
        ({"in/a.txt": "One", "in/b.txt": b"\x00\x81", "in/c.txt": "Two"}, [(None, "b.txt, line 1: it holds", None)]),
    ],
    ids=["jsonl", "csv", "txt"],
)  # fmt: skip
def test_bad_records_are_set_aside_whole_with_their_line_and_cause(predict, files, bad, tmp_path, caplog):
    with pytest.raises(InputError):
        predict(files, "out.jsonl", input="in")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
    output = predict(files, "out.jsonl", "--rejects", tmp_path / "bad.jsonl", input="in")
    assert [record["text"] for record in parsed(output)] == ["One", "Two"]
    for found, (line, cause, record) in zip(parsed(tmp_path / "bad.jsonl"), bad, strict=True):
        assert (found["line"], cause in found["cause"], found["record"]) == (line, True, record)
        assert found["file"] in [str(tmp_path / name) for name in files]
    assert f"Bad records, set aside in {tmp_path / 'bad.jsonl'}: {len(bad)} (first:" in caplog.text


@pytest.mark.parametrize(
    ("rejects", "message"), [("a.jsonl", "input"), ("out.jsonl", "the same file"), ("bad.jsonl", "Every record is bad")]
)
def test_setting_aside_overwrites_nothing_and_does_not_hide_a_wrong_key(predict, tmp_path, rejects, message):
    with pytest.raises(InputError, match=message):
        predict({"a.jsonl": (given := lines({"body": "Ow"}))}, "out.jsonl", "--rejects", tmp_path / rejects)
    assert ((tmp_path / "a.jsonl").read_text(), (tmp_path / "out.jsonl").exists()) == (given, False)


def test_an_unclosed_quote_costs_its_own_row_and_the_readers_warnings_are_given(predict, tmp_path, caplog):
    table = b'id,text\n1,"Ow\n' + "2,café\n3,cafÃ©\n".encode() + b"4,th\xe9\n"
    output = predict({"a.csv": table}, "out.jsonl", "--rejects", tmp_path / "bad.jsonl")
    assert [record["text"] for record in parsed(output)] == ["café", "cafÃ©", "thé"]
    assert [bad["record"] for bad in parsed(tmp_path / "bad.jsonl")] == ['1,"Ow\n']
    assert re.search(r"read as Windows-1252.*a\.csv, line 5.*UTF-8 was taken for.*line 4", caplog.text, re.DOTALL)


def test_a_run_takes_up_only_the_parts_that_are_whole_and_still_right(predict, tmp_path, monkeypatch):
    monkeypatch.setattr("rerankner.predict.bulk.parts._CHARACTERS_A_PART", 1)
    searched, search = [], Predictor.search

    def noting(self, examples, on_batch):
        searched.append(examples[0].words[0])
        if searched[-1] == "Stop":
            raise InputError("Stop")
        return search(self, examples, on_batch)

    def run(texts, *options):
        searched.clear()
        return predict({"a.txt": texts.replace(" ", "\n")}, "out.jsonl", "--lines", "--nbest", 2, *options).read_bytes()

    monkeypatch.setattr(Predictor, "search", noting)
    undisturbed = run("A Changed C D")
    for options, again in (((), ["Changed", "D"]), (("--threshold", 1), ["A", "Changed", "C", "D"])):
        with pytest.raises(InputError, match="Stop"):
            run("A B C Stop")
        assert ((run("A Changed C D", *options) == undisturbed) != bool(options), searched) == (True, again)

    with pytest.raises(InputError, match="Stop"):
        run("A Stop")
    [part] = tmp_path.glob(".out.jsonl.partial/[!.]*")
    part.write_bytes(part.read_bytes()[:-5])
    assert (run("A Changed C D"), searched[0]) == (undisturbed, "A")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "out.jsonl"]


def test_two_runs_cannot_write_one_output(predict, tmp_path):
    with checkpoint_for(str(tmp_path / "out.jsonl")), pytest.raises(InputError, match="Another run is writing"):
        predict({"a.txt": "Ow"}, "out.jsonl")


def test_progress_has_the_rate_and_the_time_left(portable_model, cli, write, monkeypatch):
    monkeypatch.setattr("rerankner.predict.bulk.parts._CHARACTERS_A_PART", 1)
    monkeypatch.setattr("rerankner._progress._SECONDS_BETWEEN_LINES", 0)
    folder = write({"a.txt": "A\nB\nC\nD"})
    said = cli("predict", portable_model, folder / "a.txt", "--lines", "--output", folder / "out.jsonl").stderr
    assert re.search(r"predict: 75%, 0:\d\d:\d\d left, 3 of 4 documents, [\d,.]+ a second", said)


def test_the_inputs_relations_go_with_its_mentions_and_a_users_own_keys_stay(predict, caplog):
    gold = {"text": "Café pain.", "mentions": [], "relations": [{"label": "Causes", "head": 0, "tail": 1}]}
    own = {"relations": [{"to": "aunt"}], "concepts": "none", "attributes": [1]}
    first, second = parsed(predict({"in.jsonl": lines(gold, {"text": "No rash.", **own})}, "out.jsonl"))
    assert ("relations" in first, {key: second[key] for key in own}) == (False, own)
    assert "Relations in the input, left out with its mentions: 1" in caplog.text


def test_a_corpus_loses_its_relations_whether_it_is_predicted_or_restored(portable_model, write, tmp_path):
    annotations = "T1\tA 0 4\tCafé\nT2\tB 5 9\tpain\nR1\tCauses Arg1:T1 Arg2:T2\n"
    given = [*rerankner.read(write({"a.txt": "Café pain.", "a.ann": annotations}))]
    predicted = rerankner.load(portable_model).predict(given)
    (checkpoint := Checkpoint(tmp_path, "save")).save(Part(predicted))
    assert (len(given[0].relations), predicted[0].relations) == (1, None)
    assert checkpoint.restored(Part(given)) == Part(predicted, is_restored=True)
