"""Every row of a table is predicted, or reported."""

import csv
import io
import random

import pytest

from rerankner import InputError
from rerankner.corpus.reading.inputs import read_input
from rerankner.corpus.reading.source import Notes

STRAYS = [b'"', b'"', b'"', b'""', b"\xe9", b"\x92", b"\x81", b"\0"]


def outcome(file, *, rejects):
    bad = []
    return list(read_input(str(file), Notes(bad.append if rejects else None))), bad


def damaged_table(chance, delimiter):
    """Its lines, and by line the texts that were left alone. A damaged row may have strays anywhere in its text."""
    order = chance.choice([["id", "text"], ["text", "id"], ["id", "text", "ward"], ["ward", "text", "id"]])
    name = chance.choice(["{}".format, "note-{}".format, lambda _: f"{chance.randrange(10**6):06}"])
    lines, sound = [delimiter.join(order).encode()], {}
    for number in range(2, chance.randint(3, 12)):
        text = " ".join(chance.choices(["café", "pain", "Łódź", "5 mg"], k=chance.randint(1, 3)))
        parts = [character.encode() for character in text]
        for _ in range(strays := chance.choice([0, 0, 1, 1, 2])):
            parts.insert(chance.choice([0, len(parts), chance.randrange(len(parts))]), chance.choice(STRAYS))
        cells = {"id": name(number).encode(), "text": b"".join(parts), "ward": chance.choice([b"I", b"O", b"B"])}
        lines.append(delimiter.encode().join(map(cells.get, order)))
        sound |= {} if strays else {number: text}
    return lines, sound


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")])
def test_rows_in_are_rows_out_and_rows_reported(tmp_path, name, delimiter):
    chance, file, reported = random.Random(0), tmp_path / name, 0
    for _ in range(300):
        lines, sound = damaged_table(chance, delimiter)
        file.write_bytes(chance.choice([b"\n", b"\r\n"]).join([*lines, *[b""] * chance.randint(0, 1)]))
        documents, bad = outcome(file, rejects=True)
        texts = {int(document._origin.split()[-1]): document.text for document in documents}
        assert sorted([*texts, *(each.where for each in bad)]) == [*range(2, len(lines) + 1)], lines
        assert sound.items() <= texts.items(), lines
        if bad:
            with pytest.raises(InputError, match=f"line {bad[0].where}: "):
                outcome(file, rejects=False)
        else:
            assert outcome(file, rejects=False)[0] == documents
        reported += len(bad)
    assert reported > 100


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_a_table_that_is_quoted_rightly_keeps_its_cells_of_several_lines(tmp_path, name, delimiter):
    chance = random.Random(0)
    texts = ["".join(chance.choices(["Ow", ", ", "\n", "\r\n", '"', " 2 mg"], k=6)) for _ in range(2000)]
    csv.writer(table := io.StringIO(), delimiter=delimiter).writerows([["id", "text"], *enumerate(texts)])
    (tmp_path / name).write_bytes(table.getvalue().encode())
    assert [document.text for document in outcome(tmp_path / name, rejects=False)[0]] == texts


def test_in_tsv_with_no_quoting_a_quotation_mark_is_text(write):
    texts = ['"Help', "she said", '"No" he said', 'and left"', '"Ow', 'at 5"']
    file = write({"a.tsv": "ward\ttext\n" + "".join(f"east\t{text}\n" for text in texts)}) / "a.tsv"
    assert [document.text for document in outcome(file, rejects=False)[0]] == texts


def test_an_open_quotation_mark_is_followed_only_so_far(write, monkeypatch):
    monkeypatch.setattr("rerankner.corpus.reading.tables.MAX_ROW", 20)
    documents, [bad] = outcome(write({"a.csv": 'text\n"Ow\n' + "Fine\n" * 9 + 'at 5"\n'}) / "a.csv", rejects=True)
    assert (len(documents), bad.content) == (10, '"Ow\n')


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "export"])
@pytest.mark.parametrize("texts", [["Knee pain", "No rash today", "Ow", "Fine"], ["Pain", "Rash", "Ow", "Fine"]])
def test_a_last_column_of_i_o_and_b_is_no_column_of_tags(write, name, texts):
    table = "id,text,status\n" + "".join(f"{n},{text},{'OIOB'[n]}\n" for n, text in enumerate(texts))
    file = write({name: table.replace(",", "\t" if name == "a.tsv" else ",")}) / name
    assert [document.text for document in outcome(file, rejects=False)[0]] == texts


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_texts_under_another_heading_are_not_taken_for_words(write, name, delimiter):
    table = "id,body,status\n" + "".join(f"{n},Pain in the knee {n},{'OIOB'[n]}\n" for n in range(4))
    with pytest.raises(InputError, match="--text-field"):
        outcome(write({name: table.replace(",", delimiter)}) / name, rejects=False)
