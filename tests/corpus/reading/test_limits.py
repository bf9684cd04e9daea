import io
import json
import os
import zipfile
import zlib
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rerankner import InputError
from rerankner.corpus.reading import files, limits, source

ROW = "a\tB-X\nb\tO\n\n"
SENTENCES = {
    "columns": ("", ROW, ""),
    "spaced columns with carriage returns": ("", "a B-X\rb O\r\r", ""),
    "spreadsheet": ("Word,Tag\n", "a,B-X\n\n", ""),
    "documents": ("", '{"text":"a","mentions":[]}\n', ""),
    "w2ner on one line": ("[", '{"sentence":["a"],"ner":[]},', '{"sentence":["a"],"ner":[]}]'),
    "conll2012": ("#begin document (d); part 000\n", "d 0 0 a - - - - - - (X) -\n\n", "#end document\n"),
    "dai": ("", "a b\n0,0 X\n\n", ""),
    "genia": ("<set><article>", "<sentence>a</sentence>", "</article></set>"),
}


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("shape", SENTENCES)
def test_too_many_items_are_refused_in_any_format(monkeypatch, read, write, read_at, shape):
    monkeypatch.setattr(limits, "MAX_ITEMS", 300)
    before, sentence, after = SENTENCES[shape]
    assert read(before + sentence * 10 + after)[0]
    with pytest.raises(InputError, match="over the limit of 300 items"):
        read(before + sentence * 100 + after)
    with pytest.raises(InputError, match="over the limit of 300 items"):
        read_at(write({"corpus": before + sentence * 100 + after}) / "corpus")


def test_the_real_limit_refuses_100_mb_of_short_sentences(write, read_at):
    with pytest.raises(InputError, match="25,000,000 items"):
        read_at(write({"a.conll": "a O\nb O\n\n" * 11_000_000}))


def test_the_columns_that_conll2012_drops_are_not_counted(monkeypatch, read):
    monkeypatch.setattr(limits, "MAX_ITEMS", 500)
    row = "d   0   0   a   NN   *   -   -   -   -   *" + "   *" * 30 + "   -\n"
    [document], _ = read(f"#begin document (d); part 000\n{row * 100}#end document\n")
    assert len(document.tokens) == 100
    with pytest.raises(InputError, match="line 2: the line is over the limit"):
        read(f"#begin document (d); part 000\n{'a ' * 600_000}\n#end document\n")


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [("MAX_ITEMS", 50, "50 items"), ("MAX_FILES", 19, "19 files"), ("MAX_BYTES", 100, "MiB")],
)
def test_the_limits_are_on_all_the_files_together(monkeypatch, write, read_at, limit, value, message):
    monkeypatch.setattr(limits, limit, value)
    folder = write({f"d/{number}.tsv": ROW for number in range(20)})
    with zipfile.ZipFile(folder / "d.zip", "w") as archive:
        for number in range(20):
            archive.writestr(f"{number}.tsv", ROW)
    assert read_at(folder / "d/1.tsv")[0].documents
    for location in ("d", "d/*.tsv", "d.zip"):
        with pytest.raises(InputError, match=f"over the limit of .*{message}"):
            read_at(folder / location)


def test_annotations_count_when_only_their_text_is_named(monkeypatch, write, read_at):
    monkeypatch.setattr(limits, "MAX_ITEMS", 50)
    with pytest.raises(InputError, match="50 items"):
        read_at(write({"a.txt": "Knee", "a.ann": "T1\tX 0 4\tKnee\n" * 20}) / "a.txt")


def test_files_that_are_passed_over_count_for_nothing(monkeypatch, write, read_at):
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    corpus, [warning] = read_at(write({"a.tsv": ROW, "guide.pdf": "x" * 200, "old.zip": "x" * 200}))
    assert (len(corpus.documents), "passed over: 2" in warning) == (1, True)


def test_a_pipe_is_held_to_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100)

    def through_a_pipe(data):
        reading, writing = os.pipe()
        os.write(writing, data)
        os.close(writing)
        with os.fdopen(reading, "rb") as pipe:
            return files.read_whole(pipe, "the pipe")

    assert through_a_pipe(b"x" * 100) == b"x" * 100
    with pytest.raises(InputError, match="the pipe is over the limit"):
        through_a_pipe(b"x" * 101)


def test_parquet_is_measured_unpacked(monkeypatch, read):
    monkeypatch.setattr(limits, "MAX_ITEMS", 1000)
    monkeypatch.setattr(limits, "MAX_BYTES", 50_000)
    with pytest.raises(InputError, match="1,000 items"):
        read(parquet(text=["a"] * 300), annotated=False)
    with pytest.raises(InputError, match="unpacked, is over the limit"):
        read(parquet(text=["a" * 1000] * 100), annotated=False)


WORDS = ["word"] * 20
NESTED = "d 0 0 word - - - - - - {} {}\n"


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (json.dumps({"text": "x" * 99, "mentions": [{"label": "X", "spans": [[0, 99]]}] * 20}), {}),
        (json.dumps({"tokens": WORDS, "entities": [{"start": 0, "end": 20, "type": "X"}] * 20}), {}),
        (json.dumps({"sentences": [WORDS], "clusters": [[[0, 19]] * 20]}), {}),
        (" ".join(WORDS) + "\n0,0 X" + "|0,19 X" * 20, {}),
        ("a b c\n0,0" + ",0,2" * 400 + " X", {}),
        ("x" * 99 + "\tB" * 20, {"tag_columns": [*range(2, 22)]}),
        *(
            (
                "#begin document (d)\n"
                + NESTED.format("(X" * 200 + "*", "(1|" * 199 + "(1")
                + NESTED.format("*" + ")" * 200, "1)|" * 199 + "1)")
                + "#end document\n",
                {"layer": layer},
            )
            for layer in ("entities", "coreference")
        ),
        ("<collection><document><passage><offset>2000</offset><text>a</text></passage></document></collection>", {}),
    ],
    ids=["offsets", "words", "clusters", "inline", "fragments", "layers", "brackets", "chains", "gaps"],
)
def test_a_small_file_cannot_ask_for_a_great_deal_of_text(monkeypatch, read, write, read_at, content, options):
    assert read(content, **options)[0]
    monkeypatch.setattr(limits, "MAX_CHARACTERS", 1000)
    with pytest.raises(InputError, match="1,000 characters"):
        read(content, **options)
    with pytest.raises(InputError, match="1,000 characters"):
        read_at(write({"corpus": content}), **options)


@pytest.mark.parametrize("text", ["", "a", "a\n", "\n\na\r\nbc\r\rdef\n\r\n\r\ng", "abcdefgh\r\n\r\n"])
def test_lines_are_the_same_wherever_a_block_ends(monkeypatch, text):
    for size in range(1, 12):
        monkeypatch.setattr(source, "_BLOCK", size)
        assert list(source.Source("a", text.encode()).lines()) == list(enumerate(text.splitlines(), start=1))


def test_a_device_that_never_ends_is_held_to_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="over the limit"):
        files.read_file(Path("/dev/zero"))


@pytest.mark.parametrize("case", ["xlsx", "spacy-docbin", "arrow-folder"])
def test_packed_formats_are_held_to_the_limits(monkeypatch, read_at, case):
    folder = Path(__file__).parents[1] / "cases" / case / "input"
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_ITEMS", 30)
        with pytest.raises(InputError, match="30 items"):
            read_at(folder)
    monkeypatch.setattr(limits, "MAX_CHARACTERS", 20)
    with pytest.raises(InputError, match="20 characters"):
        read_at(folder)


def test_packed_formats_are_measured_unpacked(monkeypatch, write, read_at):
    monkeypatch.setattr(limits, "MAX_BYTES", 50_000)
    with zipfile.ZipFile(book := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 60_000)
    rows = pa.table({"text": ["a" * 1000] * 100})
    with pa.ipc.new_stream(
        arrow := io.BytesIO(), rows.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
    ) as file:
        file.write(rows)
    for content in (book.getvalue(), arrow.getvalue(), zlib.compress(b"\x81\xa5attrs" + bytes(60_000))):
        with pytest.raises(InputError, match="unpacked, is over the limit"):
            read_at(write({"a": content}))


def test_a_table_has_a_limit_on_its_columns(read):
    with pytest.raises(InputError, match="line 1: the table is over the limit of 1,000 columns"):
        read("a" + "\tO" * 1000)


def test_a_cell_far_out_in_a_sheet_counts_for_all_before_it(write, read_at):
    book = openpyxl.Workbook()
    book.active["XFD2000"] = "O"
    book.save(file := io.BytesIO())
    with pytest.raises(InputError, match="25,000,000 items"):
        read_at(write({"a.xlsx": file.getvalue()}))


def test_spacy_is_not_given_a_file_that_unpacks_too_far(monkeypatch, read):
    monkeypatch.setattr(limits, "MAX_BYTES", 50_000)
    with pytest.raises(InputError, match="unpacked, is over the limit"):
        read(zlib.compress(bytes(60_000)), format="docbin")
