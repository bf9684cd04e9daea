"""Inclusive ends and offsets from 1, where nothing quotes the mentions."""

import json

import pytest

from rerankner import InputError

TEXT = "Then Tessa Orlund joined Brindle Mills in Karsby, on vitamin D too."
NAMES = ["Tessa Orlund", "Brindle Mills", "Karsby", "vitamin D"]
SHIFTS = {"exclusive": (0, 0), "inclusive": (0, -1), "exclusive-from-1": (1, 1), "inclusive-from-1": (1, 0)}


def objects(spans):
    return [{"start": start, "end": end, "label": "X"} for start, end in spans]


def triples(spans):
    return [[*span, "X"] for span in spans]


FORMATS = {
    "triples": lambda t, s: {"a": json.dumps({"text": t, "entities": triples(s)})},
    "objects": lambda t, s: {"a": json.dumps({"text": t, "entities": objects(s)})},
    "a file a mention": lambda t, s: {f"{at}.json": json.dumps({"text": t, "spans": objects([at])}) for at in s},
    "prodigy": lambda t, s: {"a": json.dumps({"text": t, "spans": objects(s), "answer": "accept"})},
    "spacy-tuples": lambda t, s: {"a": f"DATA = {[(t, {'entities': triples(s)})]}"},
    "documents": lambda t, s: {"a": json.dumps({"text": t, "mentions": [{"label": "X", "spans": [at]} for at in s]})},
    "span-rows": lambda t, s: {"a.tsv": "text\tstart\tend\tlabel\n" + "".join(f"{t}\t{a}\t{b}\tX\n" for a, b in s)},
    "list cells": lambda t, s: {"a.tsv": f"text\tentities\n{t}\t{triples(s)}\n"},
    "share": lambda t, s: {"a.txt": t, "a.pipe.txt": "".join(f"a.txt||X||C1||{a}||{b}\n" for a, b in s)},
    "pubannotation": lambda t, s: {
        "a": json.dumps({"text": t, "denotations": [{"obj": "X", "span": {"begin": a, "end": b}} for a, b in s]})
    },
}


@pytest.fixture
def load(write, read_at):
    def load(text, names, written="exclusive", format="triples", **settings):
        (a, b), starts = SHIFTS[written], map(text.index, names)
        spans = [(start + a, start + len(name) + b) for start, name in zip(starts, names, strict=True)]
        corpus, warnings = read_at(write(FORMATS[format](text, spans)), **settings)
        return sorted(mention.text for document in corpus.documents for mention in document.mentions), warnings

    return load


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("bounds", SHIFTS)
def test_whole_words_show_how_a_corpus_counts(load, format, bounds):
    found, warnings = load(TEXT, NAMES, bounds, format)
    assert found == sorted(NAMES)
    assert any(f"`bounds: {bounds}`" in warning for warning in warnings) == (bounds != "exclusive")
    assert not any("white space" in warning for warning in warnings)


def test_so_they_do_in_a_script_with_no_letter_case(load):
    names = ["भारत", "लंदन", "राम"]
    assert load("कल राम और भारत से लंदन गए", names, "inclusive")[0] == sorted(names)


@pytest.mark.parametrize(
    ("text", "names"), [("Peters Auto", ["Peter"]), ("Peters, Annas und Evas Autos", ["Peter", "Anna", "Eva"])]
)
def test_a_letter_that_may_be_an_ending_is_asked_about(load, text, names):
    with pytest.raises(InputError, match=r"(?s)'Peter'.*`bounds` to exclusive.*'Peters'.*--set bounds=inclusive$"):
        load(text, names)
    assert load(text, names, bounds="exclusive")[0] == sorted(names)
    assert load(text, names, bounds="inclusive")[0] == sorted(f"{name}s" for name in names)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("홍길동은 서울에 삼성을 세웠다", ["홍길동", "서울", "삼성"]),
        ("Liisalle Oulusta Turkuun", ["Liisa", "Oulu", "Turku"]),
        ("Peters Auto bringt Anna nach Bonn zu Eva", ["Peter", "Anna", "Bonn"]),
    ],
)
def test_mentions_that_really_end_inside_words_are_read_as_they_stand(load, text, names):
    assert load(text, names)[0] == sorted(names)


@pytest.mark.parametrize("key", ["text", "word"])
def test_a_quotation_shows_it_where_words_cannot_and_overrules_the_setting(read, key):
    for end in (3, 4):
        record = {"text": "我在北京工作", "entities": [{"start": 2, "end": end, "label": "X", key: "北京"}]}
        assert read(json.dumps(record), bounds="inclusive")[0][0].mentions[0].text == "北京"
