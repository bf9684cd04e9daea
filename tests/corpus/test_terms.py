import gzip
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rerankner import Document, InputError, Relation
from rerankner.corpus import terms as module
from rerankner.corpus.document import mention_in, overlapping
from rerankner.corpus.overlaps import flattened
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.terms import Term, Terms


def document(text, *mentions):
    """Each mention is its fragments' texts with a bar between, its label and its confidence."""

    def placed(quoted, label, confidence=0.9):
        return mention_in(
            text, [re.search(each, text).span() for each in quoted.split("|")], label, confidence=confidence
        )

    return Document(text=text, mentions=tuple(placed(*each) for each in mentions))


def answer(terms, text, *own, overlaps=()):
    found = Terms.of(Term(*each) for each in terms).applied(document(text, *own), overlaps)
    return [(mention.text, mention.label) for mention in found.mentions]


@pytest.mark.parametrize(
    ("term", "text", "found"),
    [
        ("Xarelto", "xarelto, XARELTO's and Xareltos or preXarelto", ["xarelto", "XARELTO"]),
        ("ASPIRIN", "Aspirin", ["Aspirin"]),
        ("Rash", "rash", ["rash"]),
        ("ALL", "All of all the ALL", ["ALL"]),
        ("As", "as As AS", ["As"]),
        ("IL-2", "IL - 2, IL\u20112, IL-2R, IL 2", ["IL - 2", "IL\u20112"]),
        ("chest pain", "chest\r\n  pain. chest\r\n \r\npain", ["chest\r\n  pain"]),
        ("Crohn's", "CROHN\u2019S", ["CROHN\u2019S"]),
        ("café", "Cafe\u0301 cafe", ["Cafe\u0301"]),
        ("fibrosis", "\ufb01bro\xadsis", ["\ufb01bro\xadsis"]),
        ("肺炎", "他得了肺炎。", ["肺炎"]),
        ("a.*(", "a.*( ab(", ["a.*("]),
    ],
)
def test_a_term_matches_whole_words_in_any_case_unless_it_is_an_abbreviation(term, text, found):
    assert answer([(term, "X")], text) == [(each, "X") for each in found]


def test_of_terms_that_differ_in_case_the_one_spelt_as_the_text_counts():
    found = answer([("Turkey", "Place"), ("turkey", None)], "Turkey turkey TURKEY", ("turkey", "Place"))
    assert found == [("Turkey", "Place"), ("TURKEY", "Place")]


@pytest.mark.parametrize(
    ("overlaps", "expected"),
    [
        ((), ["b c"]),
        (("nested", "same"), ["a b c", "b", "b c", "c"]),
        (("crossing",), ["b c", "c d"]),
    ],
)
def test_a_term_removes_what_overlaps_it_in_a_way_that_the_model_never_does(overlaps, expected):
    own = [("b c", "Own"), ("a b c", "Own"), ("c", "Own"), ("c d", "Own"), ("e", "Own")]
    found = answer([("b", "T"), ("b c", "T")], "a b c d e", *own, overlaps=overlaps)
    assert ([text for text, _ in found], ("b c", "T") in found) == ([*expected, "e"], True)


def test_a_forbidden_phrase_removes_only_mentions_that_are_exactly_it():
    own = [("Pain", "S"), ("hip|ache", "S"), ("knee ache", "S")]
    terms = [("pain", None), ("hip ache", None), ("ache", None), ("aspirin dose", None), ("aspirin", "D")]
    assert answer(terms, "Pain, hip and knee ache, aspirin dose", *own) == [("knee ache", "S"), ("aspirin", "D")]


WORDS = st.lists(st.sampled_from(["aa", "b", "aab"]), min_size=1, max_size=3).map(" ".join)


@given(st.sets(WORDS, max_size=5), st.lists(WORDS, max_size=4).map(" ".join))
def test_the_trie_finds_what_a_search_for_each_term_does(phrases, text):
    found = Terms.of(Term(each, "X") for each in phrases).applied(Document(text=text), ("nested", "crossing"))
    expected = {m.span(1) for each in phrases for m in re.finditer(rf"\b(?=({each})\b)", text)}
    assert {mention.spans[0] for mention in found.mentions} == expected
    assert not overlapping(flattened(found).mentions)


def test_flat_answers_keep_the_surest_and_the_relations_among_them():
    given = document("a b c d", ("a b", "X", 0.6), ("b", "X", 0.9), ("c", "X", 0.5), ("c d", "X", 0.5))
    related = (Relation(label="R", head=1, tail=3), Relation(label="R", head=0, tail=3))
    found = flattened(Document(text=given.text, mentions=given.mentions, relations=related))
    assert ([m.text for m in found.mentions], found.relations) == (["b", "c d"], (Relation(label="R", head=0, tail=1),))


CSV = "text,label,id\nXarelto,Drug,D1\nXarelto,Drug,007\nNA,,\n"
RECORDS = [{"text": "NA"}, *({"text": "Xarelto", "label": "Drug", "id": id} for id in ("D1", "007"))]


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        gzip.compress(CSV.encode()),
        "Our terms;;\r\n\r\nID;Text;Label\r\nD1; Xarelto ;Drug\r\n;;\r\n007;Xarelto;Drug\r\n;NA\r\n".encode("utf-16"),
        json.dumps(RECORDS),
    ],
    ids=["csv", "gzip", "saved", "json"],
)
def test_a_table_as_people_save_it_gives_the_same_terms(write, content):
    terms = Terms.read(str(write({"terms": content}) / "terms"), Notes())
    [mention] = terms.applied(document("NA Xarelto", ("NA", "Drug")), ()).mentions
    assert (mention.text, mention.label, mention.concepts, mention.confidence) == ("Xarelto", "Drug", ("D1", "007"), 1)
    assert (mention.concept_names, mention.concept_confidence) == (("Xarelto", "Xarelto"), 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("phrase,label\nflu,X\n", "columns text and label, but found 'phrase,label'"),
        ("text,type\nflu,X\n", "no column called label"),
        ("text,label\nflu,X\nflu,\n", "line 3: the term 'flu' is forbidden here, but 'X' in an earlier row"),
        ("text,label,id\nflu,,D1\n", "line 2: .* has an id, but no label"),
        ("text,label\n\u200b,X\n", "no visible character"),
        (f"text,label\n{'a' * 1001},X\n", "over the limit of 1,000 characters"),
        ("text,label\na,X\nb,X\nc,X\n", "line 4: .* over the limit of 2 terms"),
    ],
    ids=lambda value: value[:20],
)
def test_a_table_that_is_unclear_is_refused(write, monkeypatch, content, message):
    monkeypatch.setattr(module, "MAX_TERMS", 2)
    with pytest.raises(InputError, match=message):
        Terms.read(str(write({"terms.csv": content})), Notes())
