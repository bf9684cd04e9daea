"""Tables for people, with a row for each mention or relation."""

import json
from dataclasses import replace

import openpyxl
import pandas
import pytest
from openpyxl.utils.escape import unescape

import rerankner
from rerankner import Document, InputError, Relation
from rerankner.corpus.document import mention_in
from rerankner.corpus.formats.jsonl import to_record
from rerankner.predict.bulk.outputs import encoded
from rerankner.predict.bulk.rows import Layout

TEXT = "Took Xarelto. It rained. No rash, but nausea on Xarelto."
NOTE = Document(
    id="007",
    text=TEXT,
    mentions=(
        mention_in(TEXT, [(5, 12)], "Drug", concepts=("D1",)),
        mention_in(TEXT, [(28, 32)], "Sign", concepts=("S1", "S2"), attributes={"Negated": True, "text": "x"}),
        mention_in(TEXT, [(38, 44)], "Sign", concepts=("S3",), attributes={"Negated": False}, confidence=0.5),
        mention_in(TEXT, [(48, 55)], "Drug", concepts=("D1",)),
    ),
    relations=(
        Relation(label="Causes", head=0, tail=2),
        Relation(label="CID", head_concept="MESH:D1", tail_concept="S3"),
    ),
    extra={"sentence": 4},
)
LAST = "No rash, but nausea on Xarelto."


def cells(frame, *columns):
    return [[None if pandas.isna(cell) else cell for cell in row] for row in frame[[*columns]].values.tolist()]


def sheets(path):
    return {sheet.title: [*sheet.iter_rows()] for sheet in openpyxl.load_workbook(path)}


def test_a_mention_has_its_sentence_code_name_attributes_and_confidence(write, caplog):
    vocabulary = write({"names.csv": "id,name\nMESH:D1,rivaroxaban\nMESH:D1,Xarelto\nS2,Rash\nS3,Nausea"})
    frame = rerankner.to_frame([Document(text=""), NOTE], vocabulary=vocabulary)
    assert cells(frame, "text", "sentence", "concept", "concept_name", "Negated", "attribute_text", "confidence")[
        :3
    ] == [
        ["Xarelto", "Took Xarelto.", "D1", "rivaroxaban", None, None, None],
        ["rash", LAST, "S1|S2", "|Rash", True, "x", None],
        ["nausea", LAST, "S3", "Nausea", False, None, 0.5],
    ]
    assert cells(frame, "document", "id", "start", "document_sentence")[0] == [2, "007", 5, 4]
    assert "lacks, left without a name: 1 (first: 'S1')" in caplog.text


def test_a_relation_has_both_its_ends_and_their_sentences(caplog):
    frame = rerankner.to_frame([NOTE], "relations")
    assert cells(
        frame, "label", "head_text", "head_start", "head_concept", "tail_text", "tail_Negated", "sentence"
    ) == [
        ["Causes", "Xarelto", 5, "D1", "nausea", False, f"Took Xarelto. … {LAST}"],
        ["CID", "Xarelto", None, "MESH:D1", "nausea", None, LAST],
    ]
    assert (len(rerankner.to_frame([replace(NOTE, relations=None)], "relations")), len(caplog.messages)) == (0, 1)


def written(documents, path):
    """As by `predict` without --rows, which has its documents only once."""
    path.write_bytes(b"".join(encoded(iter(documents), str(path), Layout(rows=None))))
    return path


def test_a_workbook_has_the_mentions_and_a_sheet_of_any_relations(with_facts, tmp_path, caplog):
    book = pandas.read_excel(written([with_facts], tmp_path / "out.xlsx"), sheet_name=None)
    assert ([*book], caplog.messages) == (["mentions", "relations"], [])
    assert cells(book["mentions"], *[*book["mentions"]][-8:])[-1] == [
        *("S2|S3", "Hip pain|Arthralgia", 0.8, "No rash, but hip and knee pain."),
        *(False, 0.7, "high", 0.7),
    ]
    assert [*book["mentions"]][-4:] == ["Negated", "Negated_confidence", "Severity", "Severity_confidence"]
    assert cells(book["relations"], *[*book["relations"]][2:11])[-1] == [
        *("Xarelto", "CID", "hip pain", 0.5, "D1", "Rivaroxaban", "S3", "Arthralgia"),
        "Took Xarelto and tea. … No rash, but hip and knee pain.",
    ]
    assert cells(book["relations"], "tail_Severity_confidence", "tail_concept_confidence")[0] == [0.7, 0.8]
    assert [*sheets(written([replace(with_facts, relations=None)], tmp_path / "out.xlsx"))] == ["mentions"]


def test_a_plain_csv_has_the_facts_of_mentions_and_says_once_where_the_relations_are(with_facts, tmp_path, caplog):
    frame = pandas.read_csv(written([with_facts] * 2, tmp_path / "out.csv"))
    assert cells(frame, "concept_name", "concept_confidence", "Negated", "Negated_confidence")[2] == [
        *("Exanthema", 0.8, True, 0.7)
    ]
    [warning] = caplog.messages
    assert "leaves out: 6. Add --rows relations" in warning


def test_concepts_are_shown_where_they_are_nearest_and_one_with_no_mention_by_its_id():
    text = "A one. Far. B two. A three, and at long last B! A."
    places = {"A": [0, 19, 48], "B": [12, 45]}
    mentions = tuple(mention_in(text, [(at, at + 1)], "X", concepts=(id,)) for id in places for at in places[id])
    relations = tuple(Relation(label="R", head_concept=head, tail_concept=tail) for head, tail in ("AB", "CB", "CD"))
    frame = rerankner.to_frame([Document(text=text, mentions=mentions, relations=relations)], "relations")
    assert cells(frame, "head_concept", "sentence") == [
        ["A", "A three, and at long last B!"],
        ["C", "B two."],
        ["C", None],
    ]


def test_an_attribute_cannot_take_the_column_of_a_confidence():
    attributes = {"concept": "a", "N": True, "N_confidence": "b"}
    mention = mention_in("a", [(0, 1)], "A", attributes=attributes, attribute_confidences={"concept": 0.1, "N": 0.2})
    frame = rerankner.to_frame([Document(text="a", mentions=(mention,))])
    assert cells(frame, *[*frame][-5:]) == [["a", 0.1, True, 0.2, "b"]]


@pytest.mark.parametrize(
    "details",
    [
        {},
        {"attributes": {"Negated": "false"}},
        {"attributes": {"Severity": False}},
        {"concepts": ("X",), "concept_names": ("",)},
    ],
)
def test_parquet_gives_back_every_field(with_facts, read_at, tmp_path, details):
    other = Document(text="Ow", mentions=(mention_in("Ow", [(0, 2)], "Sign", **details),), relations=())
    corpus, warnings = read_at(written([with_facts, other], tmp_path / "out.parquet"))
    assert ([*map(to_record, corpus.documents)], warnings) == ([to_record(with_facts), to_record(other)], [])


def test_parquet_keeps_what_a_given_mention_had_and_a_users_own_relations(read_at, tmp_path):
    mention = mention_in("Ow", [(0, 2)], "Sign", cluster="c", extra={"by": "Ann"})
    given = Document(text="Ow", mentions=(mention,), extra={"relations": "aunt"})
    [found] = read_at(written([given], tmp_path / "out.parquet"))[0].documents
    assert to_record(found) == to_record(given)


def test_an_endless_sentence_is_shown_around_the_mention():
    text = "a" * 2000 + " pain " + "b" * 2000
    frame = rerankner.to_frame([Document(text=text, mentions=(mention_in(text, [(2001, 2005)], "Sign"),))])
    assert frame["sentence"][0] == f"… {'a' * 499} pain {'b' * 499} …"


@pytest.mark.parametrize("rows", ["mentions", "relations"])
@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        (".csv", lambda path: pandas.read_csv(path, dtype={"id": str})),
        (".xlsx", lambda path: pandas.read_excel(path, dtype={"id": str})),
        (".parquet", pandas.read_parquet),
    ],
)
def test_every_file_holds_the_frame(tmp_path, rows, suffix, read):
    rerankner.write_table([NOTE], tmp_path / f"out{suffix}", rows)
    expected, found = rerankner.to_frame([NOTE], rows), read(tmp_path / f"out{suffix}")
    assert ([*found], cells(found, *found)) == ([*expected], cells(expected, *expected))


@pytest.mark.parametrize(
    "text", ["=1+1", "#N/A", "@A1", "a\x00\x0c\r\n\uffff", "_x0041_", "_x0041\x01", "007", 10**16 + 1]
)
def test_in_excel_text_stays_text(tmp_path, text):
    rerankner.write_table([replace(NOTE, id=text, extra={text: text})], tmp_path / "out.xlsx")
    heading, row, *_ = sheets(tmp_path / "out.xlsx")["mentions"]
    assert [(unescape(cell.value), cell.data_type) for cell in (heading[-1], row[1], row[-1])] == [(str(text), "s")] * 3


def test_excels_limits_lose_no_row_and_cut_no_cell_without_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("rerankner.predict.bulk.excel.MAX_ROWS", 4)
    rerankner.write_table([replace(NOTE, extra={"long": "a" + "😀" * 20_000})], tmp_path / "out.xlsx")
    found = sheets(tmp_path / "out.xlsx")
    assert {title: [row[3].value for row in rows] for title, rows in found.items()} == {
        "mentions": ["text", "Xarelto", "rash", "nausea"],
        "mentions 2": ["text", "Xarelto"],
    }
    assert found["mentions"][1][-1].value == "a" + "😀" * 16_382 + "…"
    assert caplog.messages[0].endswith("hold them whole): 4 (first: mentions, row 2)")
    assert "Further sheets" in caplog.messages[1]


def test_predict_writes_rows_with_the_ids_of_a_column(portable_model, cli, write):
    folder = write({"a.csv": "id,Note,text\n1,n7,Knee pain. No rash.\n"})
    predict = ("predict", portable_model, folder / "a.csv", "--id-field", "note")
    rows = [json.loads(line) for line in cli(*predict, "--rows", "mentions").stdout.splitlines()]
    assert {(row["id"], row["original_id"], row["sentence"]) for row in rows} == {
        ("n7", "1", sentence) for sentence in ("Knee pain.", "No rash.")
    }
    for name in ("out.xlsx", "out.csv"):
        cli(*predict, "--output", folder / name)
    assert pandas.read_excel(folder / "out.xlsx")["sentence"].tolist() == [row["sentence"] for row in rows]
    today = "document id label text start end spans confidence cluster original_id Note"
    assert [*pandas.read_csv(folder / "out.csv")] == today.split()
    for options, message in (
        (("--id-field", "ward"), "line 2: there is no 'ward' for its id"),
        (("--rows", "mentions", "--nbest", 1), "--nbest cannot go with"),
        (("--rows", "mentions", "--output", folder / "out.html"), "--rows cannot go with"),
    ):
        assert message in str(cli(*predict, *options).exception)


def test_a_users_own_tokens_survive_in_parquet(portable_model, cli, write):
    folder = write({"a.jsonl": '{"text": "Ow.", "tokens": ["Ow"], "sentences": 1}'})
    cli("predict", portable_model, folder / "a.jsonl", "--output", folder / "out.parquet")
    assert cells(pandas.read_parquet(folder / "out.parquet"), "tokens", "sentences") == [['["Ow"]', 1]]


def test_what_is_no_table_of_documents_is_refused(tmp_path):
    for arguments, message in ((([NOTE], "a.html"), "has to end in"), ((["Ow."], "a.csv"), "made of Documents")):
        with pytest.raises(InputError, match=message):
            rerankner.write_table(arguments[0], tmp_path / arguments[1])
    assert not any(tmp_path.iterdir())
