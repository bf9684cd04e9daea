import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rerankner import InputError
from rerankner.corpus import vocabulary
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.vocabulary import read_vocabulary

NAMES = [("007", "Ménière, acute", "Disease"), ("007", "NA", "Disease"), ("8", '5" nail', None)]
RECORDS = [dict(zip(("id", "name", "label"), name, strict=True)) for name in NAMES]
TSV = 'id\tlabel\tname\n007\tDisease\tMénière, acute\n007\tDisease\tNA\n8\t\t5" nail\n'


def parquet():
    pq.write_table(pa.Table.from_pylist(RECORDS), file := io.BytesIO())
    return file.getvalue()


def workbook():
    book = openpyxl.Workbook()
    for row in [("ID", "Name", "Label"), *NAMES[:2], (8, NAMES[2][1])]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


FORMS = {
    "tsv": TSV.encode,
    "joined, in UTF-16": lambda: TSV.replace("\n8", "\n\nid\tlabel\tname\n8").encode("utf-16"),
    "csv": lambda: 'ID;Name ;Label\r\n007;Ménière, acute;Disease\r\n007;NA;Disease\r\n;;\r\n8;"5"" nail"\r\n'.encode(
        "utf-8-sig"
    ),
    "jsonl": lambda: "\n".join(map(json.dumps, RECORDS)).encode(),
    "json": lambda: json.dumps([*RECORDS[:2], {"id": 8, "name": NAMES[2][1]}]).encode(),
    "parquet": parquet,
    "xlsx": workbook,
}


@pytest.fixture
def names(write):
    def names(content):
        notes = Notes()
        return [*read_vocabulary(str(write({"terms": content}) / "terms"), notes)], notes.warnings()

    return names


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzipped"])
@pytest.mark.parametrize("form", FORMS)
def test_every_tabular_form_gives_the_same_names(names, form, pack):
    assert names(pack(FORMS[form]())) == (NAMES, [])


def test_obo_gives_each_terms_name_and_then_its_synonyms(names):
    found, [warning] = names(
        'format-version: 1.2\r\n\r\n[Term]\r\nid: HP:1 ! rash\r\nsynonym: "A \\"hot\\" rash! " EXACT [x:y]\r\n'
        'name: Skin rash {source="x"}\r\nsynonym: "Skin rash" RELATED []\r\nis_a: HP:0 ! All\r\n\r\n'
        "[Term]\nid: HP:2\nname: obsolete Itch\nis_obsolete: true\n\n[Typedef]\nid: part_of\nname: part of\n\n"
        "[Term]\nid: HP:3\nname: 2-{[(4-x)y]}z"
    )
    assert found == [("HP:1", "Skin rash", None), ("HP:1", 'A "hot" rash!', None), ("HP:3", "2-{[(4-x)y]}z", None)]
    assert warning.startswith("Obsolete terms of the vocabulary, skipped: 1")


def test_a_row_without_a_name_is_counted(names):
    found, [warning] = names(f"{TSV}9\tDisease\t\n")
    assert (found, "without an id or a name, skipped: 1" in warning) == (NAMES, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("code,term\n1,rash\n", "columns id and name, but found 'code,term'"),
        ('{"code": 1, "name": "rash"}', r"columns id and name, but found \['code', 'name'\]"),
        ('{"id": 1, "name": ["rash"]}', "line 1: .* must be a string"),
        ("id,name\n1,rash, acute\n", "line 2: expected 2 cells"),
        ("id,name\n", "has no names"),
        (gzip.compress(TSV.encode(), mtime=0)[:-9], "damaged gzip"),
        (f"{TSV}9\t\titch\n", "over the limit of 3 names"),
    ],
)
def test_what_is_no_vocabulary_is_refused(names, monkeypatch, content, message):
    monkeypatch.setattr(vocabulary, "MAX_NAMES", 3)
    with pytest.raises(InputError, match=message):
        names(content)
