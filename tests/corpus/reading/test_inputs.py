import csv
import datetime
import gzip
import io
import json
import os
import threading
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rerankner
from rerankner import InputError
from rerankner.corpus.formats.jsonl import to_line
from rerankner.corpus.reading.inputs import read_input
from rerankner.corpus.reading.source import HEAD_BYTES, Notes, Source
from rerankner.corpus.reading.streams import peek, text_lines

CAFE = [{"id": "007", "text": 'Café, "NA"\r\nnext', "ward": "NA"}, {"id": "b", "text": "", "ward": ""}]
CSV = 'id,text,ward\r\n007,"Café, ""NA""\r\nnext",NA\r\nb,,\r\n'
JSON_LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in CAFE)


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append([cell.replace("\r", "_x000D_") for cell in row])
    book.save(file := io.BytesIO())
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
        ("a.csv.gz", gzip.compress(CSV.encode())),
        ("a.jsonl.gz", gzip.compress(JSON_LINES.encode())),
        ("a.json.gz", gzip.compress(json.dumps(CAFE).encode())),
        ("a.gz", gzip.compress(parquet(CAFE))),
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
        ("a.txt.gz", gzip.compress(b"Ow.", mtime=0)[:-9], "damaged gzip"),
        ("a.xlsx", workbook(notes=[["body"], ["Ow."]]), r"a\.xlsx \[notes\] has no column 'text'"),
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


def test_a_workbook_gives_its_sheets_of_texts(write):
    rows, notes = [["Notes of May"], [], *csv.reader(io.StringIO(CSV, newline="")), []], Notes()
    book = write({"a.xlsx": workbook(about=[["Made in May"]], may=rows, june=[["Text"], ["Ow."]])}) / "a.xlsx"
    assert records(book, notes) == [*CAFE, {"text": "Ow.", "Text": "Ow."}]
    assert "Sheets without the column of texts, passed over: 1" in str(notes.warnings())
    assert records(f"{book}::may") == CAFE


def test_markdown_and_gzipped_files_are_texts_but_markdown_beside_other_data_is_not(write):
    files = {"in/a.md": "[Ada](PER) left.", "in/b.txt.gz": gzip.compress(b"Ow."), "in/README.md": "About."}
    folder = write(files | {"c.conll.gz": gzip.compress(b"Ada B-PER\nleft O\n")})
    assert records(folder / "in") == [{"id": "a.md", "text": files["in/a.md"]}, {"id": "b", "text": "Ow."}]
    assert [r["text"] for name in ("in/README.md", "c.conll.gz") for r in records(folder / name)] == [
        "About.",
        "Ada left",
    ]
    assert [r["text"] for r in records(write({"in/c.jsonl": '{"text": "New."}'}) / "in")] == ["Ow.", "New."]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("metadata.csv", "file,ward\nb/one.txt,9\nlost.txt,3\n"),
        ("wards.tsv", "Wards of May\t\n\nward\tfile\r\n9\tb/one.txt\r\n3\tlost.txt\r\n"),
        ("metadata.jsonl", '{"file": "b/one.txt", "ward": "9"}\n{"file": "lost.txt", "ward": "3"}'),
    ],
)
@pytest.mark.parametrize("spelt", ["b/one.txt", "ONE"])
def test_a_table_beside_texts_gives_them_its_other_columns(write, name, content, spelt):
    folder = write({"b/one.txt": "Ow.", "two.txt": "No.", name: content.replace("b/one.txt", spelt)})
    found = records(folder, notes := Notes())
    assert found == [{"id": "b/one", "text": "Ow.", "file": spelt, "ward": "9"}, {"id": "two", "text": "No."}]
    assert "Rows of metadata that name no text, passed over: 1" in str(notes.warnings())


PRODIGY = {
    "text": "Ada left",
    "tokens": [{"text": "Ada", "start": 0, "end": 3, "id": 0}, {"text": "left", "start": 4, "end": 8, "id": 1}],
    "spans": [{"start": 0, "end": 3, "token_start": 0, "token_end": 0, "label": "PER"}],
    "answer": "accept",
}


@pytest.mark.parametrize("pack", [json.dumps, lambda record: json.dumps([record])], ids=["lines", "array"])
@pytest.mark.parametrize(
    "own",
    [PRODIGY, {"tokens": 2, "sentences": 1}, {"tokens": ["Ada", "left"]}, {"sentences": [["Ada"]], "tokens": []}],
    ids=["prodigy", "counts", "words", "lists"],
)
def test_a_users_own_tokens_and_sentences_pass_through(write, own, pack):
    assert records(write({"a.json": pack(record := {"text": "Ada left", **own})})) == [record]


OURS = {
    "text": "Ada left",
    "mentions": [{"label": "PER", "spans": [[0, 3]]}],
    "relations": [{"label": "Is", "head": 0, "tail": 0}],
}


@pytest.mark.parametrize("pack", [lambda both: "\n".join(map(json.dumps, both)), json.dumps], ids=["lines", "array"])
@pytest.mark.parametrize("record", [OURS, PRODIGY, {"text": "Ada left", "label": [[0, 3, "PER"]]}])
def test_read_keeps_the_annotations_of_each_record_that_has_any(write, caplog, record, pack):
    first, second = rerankner.read(write({"a.json": pack([record, {"text": "Ow.", "tags": ["new"]}])}))
    assert ([(m.label, m.text) for m in first.mentions], second.mentions) == ([("PER", "Ada")], None)
    assert (len(first.relations or ()), caplog.messages) == (len(record.get("relations", ())), [])


def test_read_keeps_those_of_a_corpus_and_says_when_it_cannot(write, caplog):
    words = {"tokens": ["Ada", "left"], "entities": [{"start": 0, "end": 1, "type": "PER"}]}
    folder = write({"a.json": json.dumps([words]), "b.jsonl": json.dumps(OURS | {"text": "A"})})
    write(
        {"c.json": '[["Ada left", {"entities": [[0, 3, "PER"]]}]]', "d.csv": "text,start,end,label\nAda left,0,3,PER"}
    )
    for name, format in (("a.json", None), ("c.json", None), ("d.csv", "span-rows")):
        assert [m.text for d in rerankner.read(folder / name, format=format) for m in d.mentions] == ["Ada"]
    assert ([d.mentions for d in rerankner.read(folder / "d.csv")], "d.csv, span-rows" in caplog.text) == ([None], True)
    assert [(d.text, d.mentions) for d in rerankner.read(folder / "b.jsonl")] == [("A", None)]
    assert "Annotations that cannot be read, left out: 1" in caplog.text
