import json
import subprocess
import sys
from pathlib import Path

import pytest

from rerankner import InputError
from rerankner._files import read_folder
from rerankner.config.job_file import read_jobs
from rerankner.pipeline.splits import read_splits

SAMPLE = Path(__file__).parents[2] / "jobs" / "sample"


def test_check_counts_a_corpus(command):
    done = command("data", "check", SAMPLE / "train.jsonl", "--json")
    report = json.loads(done.stdout)
    keys = ("format", "documents", "mentions", "overlapping", "discontinuous", "warnings")
    assert [report[key] for key in keys] == ["documents", 420, 1332, 744, 175, []]
    assert sum(report["labels"].values()) == 1332


def test_check_compares_splits(cli, write):
    shared = "The\tO\nknee\tB-Part\nhurt\tO\nagain\tO\n\n"
    folder = write({"train": f"{shared}hip\tB-PART\n\nOw\tO\n", "test": f"{shared}Ow\tO\n\nrash\tI-[b]Sign\n"})
    report = json.loads(cli("data", "check", folder / "train", folder / "test", "--json").stdout)
    assert (report["sentences"], [each["sentences"] for each in report["paths"].values()]) == (6, [3, 3])
    for warning, cause in zip(
        report["warnings"], ("repaired", "unseen in training: 1", "train: 1 (", "letter case"), strict=True
    ):
        assert cause in warning
    assert "[b]Sign" in cli("data", "check", folder / "test").stdout


def test_check_and_init_show_what_was_detected_and_some_mentions(cli, write):
    folder = write({"a.tsv": "".join(f"1\tAda\tB-PER\n2\tsaw\tO\n3\tgate{n}\tB-LOC\n\n" for n in range(40))})
    shown = "Detected: the format columns; words in column 2; tags in column 3.\n"
    shown += "  PER  [Ada] saw gate0\n  LOC  Ada saw [gate0]\n"
    assert shown in cli("data", "check", folder / "a.tsv").stdout
    assert shown in cli("init", folder / "a.tsv", "--output", folder / "job.yaml").stdout
    report = json.loads(cli("data", "check", folder / "a.tsv", "--json").stdout)
    assert (report["detected"][1], report["examples"][0]) == (
        "words in column 2",
        {"label": "PER", "text": "[Ada] saw gate0"},
    )


@pytest.mark.parametrize(("gold", "is_repaired"), [("B-X", True), ("I-X", False)])
def test_score_says_that_it_repaired_tags_unless_the_gold_is_written_so_too(cli, write, caplog, gold, is_repaired):
    folder = write({"gold": f"a {gold}\nb I-X\n", "found": "a I-X\nb I-X\n"})
    assert json.loads(cli("score", folder / "gold", folder / "found", "--json").stdout)["f1"] == 1
    assert ("Tag sequences repaired" in caplog.text) == is_repaired


def test_a_converted_corpus_scores_perfectly_against_its_source(command, tmp_path):
    assert command("data", "convert", SAMPLE / "dev.jsonl", tmp_path / "dev.json").returncode == 0
    report = json.loads(command("score", SAMPLE / "dev.jsonl", tmp_path / "dev.json", "--json").stdout)
    assert [report[key] for key in ("precision", "recall", "f1", "tp", "fp", "fn")] == [1, 1, 1, 218, 0, 0]
    table = command("score", SAMPLE / "dev.jsonl", tmp_path / "dev.json", "--set", "labels=Drug").stdout
    assert "Drug" in table
    assert "Dose" not in table


def test_score_judges_confidence_even_where_the_white_space_differs(cli, write):
    mentions = [{"label": "A", "spans": [span], "confidence": c} for span, c in (([0, 3], 0.9), ([5, 9], 0.4))]
    folder = write(
        {"gold.tsv": "hip\tB-A\npain\tO\n", "found.jsonl": json.dumps({"text": "hip  pain", "mentions": mentions})}
    )
    reports = [
        json.loads(cli("score", folder / "gold.tsv", folder / name, "--json").stdout)
        for name in ("found.jsonl", "gold.tsv")
    ]
    assert [report["confidence"] for report in reports] == [pytest.approx({"ece": 0.25, "auroc": 1}), None]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["data", "convert", "bad.tsv", "out.jsonl"], "bad.tsv, line 3: expected a tag"),
        (["data", "convert", SAMPLE / "dev.jsonl", "out.conll"], "discontinuous: 22"),
        (["data", "convert", SAMPLE / "dev.jsonl", "out.xyz"], "with --to"),
        (["data", "check", "empty.tsv"], "is empty"),
        (["data", "check", "bad.tsv", "--format", "colums"], "Did you mean 'columns'"),
        (["data", "check", "bad.tsv", "--set", "lables=A"], "Did you mean 'labels'"),
        (["score", SAMPLE / "dev.jsonl", SAMPLE / "test.jsonl"], "do not hold the same text"),
    ],
)
def test_bad_input_gets_status_2_one_message_and_no_output(command, write, arguments, message):
    folder = write({"bad.tsv": "a\tB-A\nb\tO\nc\tQ\n", "empty.tsv": ""})
    done = command(*arguments, cwd=folder)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert len(list(folder.iterdir())) == 2


@pytest.mark.parametrize("arguments", ["d/dev.tsv d/dev.tsv", "d d/train.jsonl", "d d/brat --to brat"])
def test_convert_leaves_its_input_alone(cli, write, monkeypatch, arguments):
    monkeypatch.chdir(folder := write({"d/train.tsv": "a\tNN\tB-A\n", "d/dev.tsv": "b\tNN\tO\n"}))
    before = read_folder(folder)
    assert isinstance(cli("data", "convert", *arguments.split()).exception, InputError)
    assert read_folder(folder) == before
    assert [cli("data", "convert", "d", "all.jsonl").exit_code for _ in range(2)] == [0, 0]


def test_no_escape_code_reaches_the_terminal(command, write):
    codes = "\x1b]0;x\x07\x9b2J"
    mentions = [{"label": label + codes, "spans": [[0, 1]]} for label in ("a", "A")]
    folder = write({f"{codes}.jsonl": json.dumps({"id": codes, "text": "a", "mentions": mentions})})
    for arguments in (["check"], ["check", "--json"], ["convert", f"{codes}.tsv"]):
        done = command("data", arguments[0], f"{codes}.jsonl", *arguments[1:], cwd=folder)
        assert (done.returncode, set("\x1b\x07\x9b") & set(done.stdout + done.stderr)) == (0, set())


def test_the_data_commands_import_nothing_heavy():
    script = "import sys, rerankner.cli.main; print({'torch', 'mlflow', 'ray', 'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("arguments", "needed"),
    [
        (["run", "quickstart", "--set", "train.epoch=3"], set()),
        (["models", "list", "--workspace", "{workspace}"], {"mlflow"}),
        (["predict", "{model}", "--runtime", "int8"], {"onnx"}),
    ],
)
def test_nor_do_others_import_what_they_do_not_use(command, three_versions, eager_model, arguments, needed):
    given = (each.format(workspace=three_versions, model=eager_model) for each in arguments)
    done = command(*given, input='{"text": "Ow."}', env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"typer", "torch", "transformers", "mlflow", "ray", "boto3", "onnx"} == {"typer", *needed}


def test_init_writes_a_job_that_reads_the_same_data_from_anywhere(cli, write, monkeypatch):
    rows = "".join(f"w{number}\tB-a: #b\nx\tB-other\n\n" for number in range(60))
    monkeypatch.chdir(folder := write({"data/my: #train.tsv": rows, "jobs/.keep": ""}))
    assert cli("init", "data/my: #train.tsv", "--output", "jobs/2026.yaml", "--set", "labels=['a: #b']").exit_code == 0
    assert "exists already" in str(cli("init", "data", "--output", "jobs/2026.yaml").exception)
    monkeypatch.chdir(folder / "data")
    [job] = read_jobs(folder / "jobs/2026.yaml", {})
    splits = read_splits(job)
    assert (job.name, list(splits.task.labels), splits.sentences["train"]) == ("2026", ["a: #b"], 60)


def test_converting_does_not_write_over_a_mappings_file_of_texts(cli, write):
    texts = '{"key": "a", "body": "Knee pain"}'
    folder = write({"texts.jsonl": texts, "spans.csv": "key,from,to,kind\na,0,4,Anatomy\n"})
    mapping = {"texts_file": "texts.jsonl", "texts_id": "key", "id": "key", "text": "body"}
    mapping |= {"start": "from", "end": "to", "label": "kind"}
    settings = [f"--set=mapping.{key}={path}" for key, path in mapping.items()]
    assert cli("data", "convert", folder / "spans.csv", folder / "other.jsonl", *settings).exit_code == 0
    refused = cli("data", "convert", folder / "spans.csv", folder / "texts.jsonl", *settings)
    assert ("names it as an input" in str(refused.exception), (folder / "texts.jsonl").read_text()) == (True, texts)
