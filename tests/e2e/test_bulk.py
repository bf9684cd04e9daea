"""Large inputs on real Ray Data, and files on a real S3 server."""

import json
import re
import time

import psutil
import pytest

import rerankner
from rerankner import InputError
from rerankner.corpus.reading.source import NOT_UTF8

# Mostly white space, so that a few documents make several of Ray's tasks.
RECORDS = [{"id": number, "text": f"Café {number} pain." + " " * 9000, "ward": [number]} for number in range(60)]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


@pytest.fixture
def s3(s3_server):
    return s3_server[0]


def fetch(s3, key):
    return [json.loads(line) for line in s3.get_object(Bucket="notes", Key=key)["Body"].read().splitlines()]


def test_two_workers_from_and_to_s3_give_what_one_process_does_with_its_warnings(s3_server, command, eager_model):
    s3, variables = s3_server
    lines = LINES.splitlines(keepends=True)
    for key, part in (("in/1.jsonl", lines[:25]), ("in/2.jsonl", lines[25:]), ("inside/3.jsonl", lines)):
        s3.put_object(Bucket="notes", Key=key, Body="".join(part).encode("cp1252"))
    options = ("--output", "s3://notes/out/all.jsonl", "--workers", 2, "--threshold", 0.05)
    done = command("predict", eager_model, "s3://notes/in", *options, env=variables)
    assert done.stderr == f"Warning: {NOT_UTF8}: 2 (first: s3://notes/in/1.jsonl, line 1)\n"

    found = fetch(s3, "out/all.jsonl")
    expected = rerankner.load(eager_model).predict([record["text"] for record in RECORDS], threshold=0.05)
    assert [{key: record[key] for key in RECORDS[0]} for record in found] == RECORDS
    assert [[m["text"] for m in r["mentions"]] for r in found] == [[m.text for m in d.mentions] for d in expected]
    assert all(document.mentions for document in expected)


def test_a_killed_run_on_two_processes_goes_on_to_write_what_an_undisturbed_one_does(
    start, command, cli, portable_model, write
):
    records = [{"id": number, "text": f"Knee {number} pain. " * 60 + " " * 20_000} for number in range(60)]
    folder = write({"in.jsonl": "".join(json.dumps(record) + "\n" for record in records) + "{"})
    same = ("predict", portable_model, folder / "in.jsonl", "--rejects", folder / "bad.jsonl", "--output")
    assert cli(*same, folder / "undisturbed.csv").exit_code == 0

    with start(*same, folder / "out.csv", "--workers", 2) as process:
        while len([*folder.glob(".out.csv.partial/[!.]*")]) < 2:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        workers = psutil.Process(process.pid).children()
        process.kill()
        process.stderr.read()  # which ends only when the workers have gone too
    assert (len(workers) >= 2, (folder / "out.csv").exists()) == (True, False)

    done = command(*same, folder / "out.csv", "--workers", 2)
    assert re.search(r"Going on from an earlier run, which did [1-5]?\d of 60 documents", done.stderr)
    assert (folder / "out.csv").read_bytes() == (folder / "undisturbed.csv").read_bytes()
    assert sorted(path.name for path in folder.iterdir()) == ["bad.jsonl", "in.jsonl", "out.csv", "undisturbed.csv"]


def test_an_object_is_replaced_whole_or_not_at_all(s3, cli, eager_model):
    s3.put_object(Bucket="notes", Key="a note.txt", Body=b"Knee pain.")
    s3.put_object(Bucket="notes", Key="bad.jsonl", Body=LINES.encode() * 3 + b"{")
    assert cli("predict", eager_model, "s3://notes/a note.txt", "--output", "s3://notes/one.jsonl").exit_code == 0
    error = cli("predict", eager_model, "s3://notes/bad.jsonl", "--output", "s3://notes/one.jsonl").exception
    assert str(error).startswith("s3://notes/bad.jsonl, line 181:")
    assert [(record["id"], record["text"]) for record in fetch(s3, "one.jsonl")] == [("a note", "Knee pain.")]
    assert not s3.list_multipart_uploads(Bucket="notes").get("Uploads")


@pytest.mark.parametrize(
    ("arguments", "secret", "message"),
    [
        (["s3://notes/absent"], None, "There is nothing at s3://notes/absent"),
        (["s3://absent/a.txt"], None, "NoSuchBucket"),
        (["s3://no tes/a.txt"], None, "Invalid bucket name"),
        (["s3://notes/a.txt"], "mistyped", "SignatureDoesNotMatch"),
        (["--output", "s3://notes/out.jsonl"], "mistyped", "SignatureDoesNotMatch"),
        (["s3://notes/a.jsonl", "--output", "s3://notes/a.jsonl"], None, "would be part of the input"),
        (["s3://notes/in/", "--output", "s3://notes/in/out.jsonl"], None, "would be part of the input"),
        (["--output", "s3://notes/"], None, "is a folder"),
    ],
)
def test_a_wrong_address_or_key_is_named_before_any_work(s3, cli, monkeypatch, arguments, secret, message):
    if secret:
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    error = cli("predict", "./no-such-model", *arguments).exception
    assert isinstance(error, InputError)
    assert message in str(error)
    assert "mistyped" not in str(error)
