import json

import pytest

from rerankner import InputError, RerankNERError


@pytest.fixture
def predict(eager_model, cli, write):
    def predict(name, content, *options):
        done = cli("predict", eager_model, write({name: content}) / name, *options)
        if done.exception:
            raise done.exception
        return done.stdout

    return predict


def parsed(output):
    return [json.loads(line) for line in output.split("\n")[:-1]]


def test_json_lines_go_through_in_order_with_their_other_keys(command, eager_model):
    given = [
        {"id": "b", "text": "Knee pain é", "ward": [9], "mentions": "stale"},
        {"text": ""},
    ]
    done = command("predict", eager_model, input="".join(json.dumps(record) + "\n" for record in given))
    assert (done.returncode, done.stderr) == (0, "")
    first, second = parsed(done.stdout)
    assert {**first, "mentions": "stale"} == given[0]
    assert set(first["mentions"][0]) == {"label", "spans", "text", "confidence"}
    assert second == {"text": "", "mentions": []}


def test_a_text_file_is_one_document_or_one_a_line(predict):
    text = "Knee pain.\r\n\r\nNo rash.\n"
    assert [(d["id"], d["text"]) for d in parsed(predict("note.txt", text))] == [("note", text)]
    assert [d["text"] for d in parsed(predict("note.txt", text, "--lines"))] == ["Knee pain.", "", "No rash."]


def test_a_corpus_keeps_its_tokens_and_another_key_can_hold_the_text(predict):
    assert parsed(predict("a.tsv", "IL-2\tB-X\nrose\tO\n"))[0]["tokens"] == [[0, 4], [5, 9]]
    assert parsed(predict("a.jsonl", '{"body": "Ow."}', "--text-field", "body"))[0]["text"] == "Ow."


def test_a_key_that_annotation_tools_use_still_passes_through(predict):
    assert parsed(predict("a.jsonl", '{"text": "Ow.", "label": "urgent"}'))[0]["label"] == "urgent"


def test_readings_go_under_our_own_key_and_a_threshold_keeps_the_surer_mentions(predict):
    [record] = parsed(predict("a.txt", "Knee pain. No rash.", "--nbest", 2, "--threshold", 0))
    readings = record["rerankner"]["readings"]
    assert [reading["sentence"] for reading in readings] == [[0, 10], [0, 10], [11, 19], [11, 19]]
    assert 1 >= readings[0]["probability"] >= readings[1]["probability"] > 0
    highest = max(record["mentions"], key=lambda mention: mention["confidence"])
    [surer] = parsed(predict("a.txt", "Knee pain. No rash.", "--threshold", highest["confidence"]))
    assert surer["mentions"] == [highest] != record["mentions"]


def test_a_full_disk_is_named(predict):
    with pytest.raises(RerankNERError, match="Cannot write /dev/full: No space left"):
        predict("a.txt", "Ow.", "--output", "/dev/full")


def test_an_output_name_that_promises_another_format_is_refused(predict, tmp_path):
    with pytest.raises(InputError, match=r"written as \.jsonl, \.csv"):
        predict("a.txt", "Ow.", "--output", tmp_path / "out.xls")


def test_output_is_written_whole_or_not_at_all(predict, tmp_path):
    output = tmp_path / "out.jsonl"
    assert predict("a.jsonl", '{"text": "Ow."}', "--output", output) == ""
    with pytest.raises(InputError, match="line 2"):
        predict("a.jsonl", '{"text": "New."}\n{"text": 1}', "--output", output)
    assert [d["text"] for d in parsed(output.read_text())] == ["Ow."]


def test_text_in_the_table_stays_text(predict):
    assert "[bold]Knee[/bold] \\x1b[2J :smile:" in predict("a.txt", "[bold]Knee[/bold] \x1b[2J :smile:", "--table")


@pytest.mark.parametrize("output", ["a.jsonl", "link.jsonl", "sub/../a.jsonl"])
def test_an_output_that_is_the_input_is_refused(predict, tmp_path, output):
    (tmp_path / "sub").mkdir()
    (tmp_path / "link.jsonl").symlink_to("a.jsonl")
    with pytest.raises(InputError, match="input"):
        predict("a.jsonl", gold := '{"text": "Ow.", "mentions": []}', "--output", tmp_path / output)
    assert (tmp_path / "a.jsonl").read_text() == gold


def test_so_is_one_that_the_next_run_would_read(cli, eager_model, write):
    folder = write({"a.txt": "Ow."})
    assert isinstance(cli("predict", eager_model, folder, "--output", folder / "out.jsonl").exception, InputError)
    page = ("predict", eager_model, folder, "--output", folder / "out.html")
    assert isinstance(cli(*page, "--lines").exception, InputError)
    assert [path.name for path in folder.iterdir()] == ["a.txt"]
    assert [cli(*page).exit_code for _ in range(2)] == [0, 0]  # without --lines, a page is passed over


@pytest.mark.parametrize("line", ["--output a.jsonl < a.jsonl", "a.jsonl >> a.jsonl"])
def test_and_one_that_the_shell_has_tied_to_it(command, write, line):
    folder = write({"a.jsonl": (gold := '{"text": "Ow."}')})
    done = command("predict", "./model", wrapper=["sh", "-c", f'"$@" {line}', "sh"], cwd=folder)
    assert (done.returncode, "is the input" in done.stderr, (folder / "a.jsonl").read_text()) == (2, True, gold)


def test_an_earlier_output_is_replaced_through_its_link_and_stays_private(predict, tmp_path):
    (private := tmp_path / "private.jsonl").touch(0o600)
    (tmp_path / "out.jsonl").symlink_to(private)
    predict("a.txt", "Ow.", "--output", tmp_path / "out.jsonl")
    assert ((tmp_path / "out.jsonl").is_symlink(), private.stat().st_mode & 0o777) == (True, 0o600)
    assert [d["text"] for d in parsed(private.read_text())] == ["Ow."]
