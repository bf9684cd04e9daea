import datetime
import io
import json
import os
import threading
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rerankner import InputError
from rerankner.corpus.formats.jsonl import to_line
from rerankner.corpus.reading.inputs import peek, read_input, text_lines
from rerankner.corpus.reading.source import HEAD_BYTES, Notes, Source

CAFE = [{"id": "007", "text": 'Café, "NA"\r\nnext', "ward": "NA"}, {"id": "b", "text": "", "ward": ""}]
CSV = 'id,text,ward\r\n007,"Café, ""NA""\r\nnext",NA\r\nb,,\r\n'
JSON_LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in CAFE)


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def records(location, notes=None, **options):
    return [json.loads(to_line(document)) for document in read_input(str(location), notes or Notes(), **options)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.CSV", CSV.encode("utf-8-sig")),
        ("a.csv", CSV.encode("utf-16")),
        ("a.csv", CSV.encode("cp1252")),
        ("a.csv", 'Notes of May;;;\n\nid;text;ward;\n007;"Café, ""NA""\r\nnext";NA;\n  \nb;;;\n'),
        ("a.csv", 'ID, text, ward\n007, "Café, ""NA""\r\nnext", NA\nb, , \n'),
        ("a.tsv", 'id\ttext\tward\r007\t"Café, ""NA""\r\nnext"\tNA\rb\t\t'),
        ("a.jsonl", JSON_LINES),
        ("a.jsonl", ("\r\n" + JSON_LINES.replace("\n", "\r\n\r\n")).encode("utf-16")),
        ("a", JSON_LINES.encode("cp1252")),
        ("a.json", json.dumps(CAFE, indent=2)),
        ("a.json", "".join(json.dumps(record, indent=2) for record in CAFE)),
        ("a.parquet", parquet(CAFE)),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_tables_as_people_save_them_give_the_same_documents_from_a_file_or_a_pipe(write, name, content):
    folder = write({name: content})
    assert records(folder / name) == CAFE
    data = (folder / name).read_bytes()
    (folder / name).unlink()
    os.mkfifo(folder / name)
    threading.Thread(target=(folder / name).write_bytes, args=[data]).start()
    assert records(folder / name) == CAFE


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet", "a.txt"])
def test_a_file_is_read_only_as_far_as_it_is_used(write, name, monkeypatch):
    texts = [f"Note {number} of the long night." for number in range(30_000)]
    content = {
        "a.jsonl": "".join(json.dumps({"text": text}) + "\n" for text in texts) + "broken",
        "a.csv": "\n".join(["text", *texts, '"broken']),
        "a.parquet": parquet([{"text": text} for text in [*texts, None]]),
        "a.txt": "\n".join([*texts, " " * HEAD_BYTES, "\0"]),
    }[name]
    monkeypatch.setattr("rerankner.corpus.reading.limits.MAX_BYTES", 1000)  # the limit on what is read whole
    documents = read_input(str(write({name: content}) / name), Notes(), format="lines" if name == "a.txt" else None)
    assert [next(documents).text for _ in texts] == texts
    with pytest.raises(InputError, match=r"(line|row) 3000[12]|NUL"):
        list(documents)


PIECES = ["a", "\n", "\r", "\r\n", "é", "\u2028", "😀", b"\xe9", b"\x81", b"\xef\xbb\xbf", "\0"]


@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_streamed_lines_are_the_whole_files_text_or_both_are_refused(pieces):
    def outcome(decode):
        try:
            return decode()
        except InputError:
            return None

    def checked(head, file):
        head.check_text(1, text := "".join(text_lines(head, file)))
        return text

    data = b"".join(piece if isinstance(piece, bytes) else piece.encode() for piece in pieces)
    streamed = outcome(lambda: checked(*peek("a", io.BytesIO(data), Notes())))
    whole = outcome(lambda: Source("a", data).text)
    assert streamed == whole


def test_windows_1252_is_read_though_the_head_shows_nothing_of_it(write):
    filler, notes = ("plain " * 100 + "\n") * (HEAD_BYTES // 400), Notes()
    *_, last = records(write({"a.csv": f"text\n{filler}café\n{filler}thé\n".encode("cp1252")}), notes)
    assert (last["text"], "(see `encoding`): 1" in notes.warnings()[0]) == ("thé", True)


def test_a_folder_or_an_archive_of_texts_is_a_document_a_file(write):
    texts = {"b/1.TXT": "Then I\nfelt B\nand I", "a.txt": "{sic} one\r\n", "c.txt": "", "README.md": "About."}
    folder, notes = write({f"notes/{name}": text for name, text in texts.items()}), Notes()
    with zipfile.ZipFile(folder / "notes.zip", "w") as archive:
        for name, text in texts.items():
            archive.writestr(name, text)
    wanted = [{"id": "a", "text": texts["a.txt"]}, {"id": "b/1", "text": texts["b/1.TXT"]}, {"id": "c", "text": ""}]
    assert records(folder / "notes", notes) == records(folder / "notes.zip") == wanted
    assert "README.md" in notes.warnings()[0]
    assert [r["id"] for r in records(folder / "notes", format="text")] == ["README.md", "a", "b/1", "c"]
    assert [r["id"] for r in records(folder / "notes", format="lines")][:3] == ["README.md:1", "a:1", "b/1:1"]


@pytest.mark.parametrize(
    ("files", "text", "tokenised"),
    [
        ({"a.txt": "IL-2 B-X\nrose O\n. O\n"}, "IL-2 rose .", True),
        ({"a.txt": "1|t|Title.\n1|a|Body.\n1\t0\t5\tTitle\tX\tD1\n"}, "Title.\nBody.", False),
        ({"a.csv": "text,label\nIL-2,B-X\nrose,O\n"}, "IL-2 rose", True),
        ({"a.csv": "text,label\nIL-2 rose,urgent\n"}, "IL-2 rose", False),
        ({"a.jsonl": '{"tokens": ["IL-2", "rose"], "ner_tags": ["B-X", "O"]}'}, "IL-2 rose", True),
        ({"a.parquet": parquet([{"tokens": ["IL-2", "rose"], "ner_tags": ["B-X", "O"]}])}, "IL-2 rose", True),
        ({"a.txt": "See [this](page)."}, "See [this](page).", False),
        ({"a.txt": "pain 0\nrash 0\nitch 1"}, "pain 0\nrash 0\nitch 1", False),
        ({"a.csv": "text,start,end,label\nIL-2 rose,0,4,X\n"}, "IL-2 rose", False),
        ({"a.jsonl": '{"text": "IL-2 rose", "spans": [], "answer": "reject"}'}, "IL-2 rose", False),
        ({"a.jsonl": '{"words": ["IL-2", "rose"], "labels": ["B-X", "O"]}'}, "IL-2 rose", True),
        ({"a.txt": "IL-2 rose", "a.ann": "T1\tX 0 4\tIL-2\n"}, "IL-2 rose", False),
    ],
)
def test_a_corpus_is_told_from_a_table_or_a_text(write, files, text, tokenised):
    [record] = records(write(files))
    assert (record["text"], "tokens" in record) == (text, tokenised)


def test_any_value_in_parquet_passes_through_as_strict_json(write):
    row = {"body": "Ow.", "day": datetime.date(2026, 5, 1), "scan": b"\xff", "dose": [float("nan"), 1.5]}
    [record] = records(write({"a.parquet": parquet([row])}), text_field="body")
    assert record == {"text": "Ow.", "body": "Ow.", "day": "2026-05-01", "scan": "/w==", "dose": [None, 1.5]}


def test_an_earlier_predictions_readings_are_not_passed_on(write):
    assert records(write({"a.jsonl": '{"text": "Ow.", "rerankner": {"readings": []}}'})) == [{"text": "Ow."}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,body\n1,Ow.\n", "no column 'text'.*id,body.*--text-field"),
        ("a.csv", "id,text\n1,Ow.\n2,Ow, ow.\n", "line 3: expected 2 cells, but found 3"),
        ("a.csv", 'id,text\n1,"Ow.\n2,Ouch.\n', "line 2: a quotation mark opens a cell, and is not closed"),
        ("a.csv", "text,a,a\nOw.,1,2\n", "two columns are called 'a'"),
        ("a.jsonl", '{"text": "Ow."}\n\n{"body": "Ow."}', "line 3: there is no 'text' key"),
        ("a.jsonl", '# notes\n{"text": "Ow."}', "line 1: not valid JSON"),
        ("a.jsonl", '{"text": "Ow."}\n[1]', "line 2: expected an object"),
        ("a.jsonl", '{"text": "Ow."}\n' + "[" * 100_000, "line 2: the JSON is nested too deeply"),
        ("a.jsonl", '{"text": "Ow.", "rerankner": 1}', "'rerankner' is reserved"),
        ("a.parquet", parquet([{"text": "Ow."}])[:-9], "not valid Parquet"),
        ("note", "It hurt.", "Cannot tell what .*note holds.*--format text"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_bad_input_is_named(write, name, content, message):
    with pytest.raises(InputError, match=message):
        records(write({name: content}) / name)


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16-le"])
@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", "{}"), ("a.csv", "text\n{}\n"), ("a.jsonl", '{{"text": "{}"}}')]
)
def test_a_named_encoding_is_used(write, name, content, encoding):
    file = write({name: content.format("Жар").encode(encoding)}) / name
    assert [record["text"] for record in records(file, encoding=encoding)] == ["Жар"]
    with pytest.raises(InputError, match="encoding is 'cyrilic'"):
        records(file, encoding="cyrilic")
