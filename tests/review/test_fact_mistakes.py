from dataclasses import replace

import pytest

from rerankner import Document, Relation
from rerankner.corpus.document import mention_in
from rerankner.review.audit import _result, audit_page
from rerankner.review.fact_mistakes import fact_excerpts, fact_tables
from rerankner.review.findings import ambiguities, fact_findings
from rerankner.scoring.facts import fact_report


@pytest.fixture
def gold(with_facts):
    """The first concept is only spelt otherwise."""
    facts = [(("D1",), None), (("T1",), None), (("S1",), {"Negated": False}), (("S3", "S2"), {"Severity": "low"})]
    mentions = tuple(
        mention_in(with_facts.text, each.spans, each.label, concepts=concepts, attributes=attributes)
        for each, (concepts, attributes) in zip(with_facts.mentions, facts, strict=True)
    )
    relations = (
        Relation(label="Causes", head=0, tail=3),
        Relation(label="Causes", head=1, tail=2),
        Relation(label="CID", head_concept="X", tail_concept="Y"),
    )
    return replace(with_facts, mentions=mentions, relations=relations)


def test_the_tables_and_the_mistakes_agree_with_the_report(gold, with_facts):
    report = fact_report([gold], [with_facts])
    tables, found = fact_tables(report), fact_excerpts([gold], [with_facts], report, most=9)
    assert tables["Concepts of the mentions that were found"][1:] == [
        *(("(all)", "75.0"), ("Drug", "50.0"), ("Sign", "100.0"))
    ]
    assert tables["Relations"][1] == ("(all)", "33.3", "33.3", "33.3", 3, 3)
    assert [row[0] for row in tables["Attributes"][1:]] == ["Negated", "Severity"]
    assert {kind: [each.heading.striptags() for each in shown] for kind, (_, shown) in found.items()} == {
        "wrong_concept": ["'tea': no concept 80%, where the annotation has T1"],
        "wrong_attribute": [
            "'rash': Negated 70%, where the annotation has not Negated",
            "'hip pain': Severity: high 70%, where the annotation has Severity: low",
        ],
        "missed_relation": ["Causes, from tea to rash", "CID, from X to Y"],
        "spurious_relation": [
            "Worsens 55%, from Xarelto to hip … pain",
            "CID 50%, from Rivaroxaban (D1) to Arthralgia (S3)",
        ],
    }
    assert (found["missed_relation"][0], found["spurious_relation"][0]) == (2, 2)
    assert [each.label for each in found["missed_relation"][1][0].document.relations] == ["gold: Causes"]
    assert (fact_tables({"f1": 1}), fact_excerpts([gold], [with_facts], {"f1": 1}, 9)) == ({}, {})


def test_the_surest_come_first_and_far_ends_do_not_bring_the_whole_text():
    text = "a " + "word " * 5000 + "b"
    mentions = tuple(mention_in(text, [(at, at + 1)], "A") for at in (0, len(text) - 1))
    gold = Document(text=text, mentions=mentions, relations=())
    predicted = [replace(gold, relations=(Relation(label="R", head=1, tail=0, confidence=c),)) for c in (0.6, 0.9, 0.7)]
    total, shown = fact_excerpts([gold] * 3, predicted, {"relations": {}}, most=2)["spurious_relation"]
    assert (total, [each.heading.striptags()[:5] for each in shown]) == (3, ["R 90%", "R 70%"])
    assert len(shown[0].document.text) < 200


def test_an_audit_lists_what_the_model_says_with_confidence_of_annotated_mentions(gold, with_facts):
    found = [(0, each) for each in fact_findings(gold, with_facts)]
    records = _result([gold], found, []).findings
    assert [(each["kind"], each["score"]) for each in records] == [
        *(("concept", 0.8), ("attribute", 0.7), ("attribute", 0.7), ("relation", 0.55))
    ]
    assert (records[0]["annotated"]["concepts"], records[0]["suggested"]["concepts"]) == (["T1"], [])
    assert (records[3]["relation"]["label"], records[3]["relation"]["tail"]["text"]) == ("Worsens", "hip pain")
    assert 'data-relation="suggested: Worsens 55%"' in audit_page("job", [gold], found, [])
    for other in (replace(gold, relations=None), replace(gold, mentions=gold.mentions[:3], relations=())):
        assert "relation" not in {each.kind for each in fact_findings(other, with_facts)}


def test_a_phrase_with_different_concepts_is_found_with_no_model():
    uses = [("Cold", "D1"), ("cold", "MESH:D1"), ("cold", "D2"), ("COLD", "D3"), ("rash", "D4"), ("rash", "MESH:D4")]
    documents = [Document(text=text, mentions=(mention_in(text, [(0, 4)], "A", concepts=(id,)),)) for text, id in uses]
    assert [vars(each) for each in ambiguities(documents)] == [
        {"text": "cold", "label": "A", "concepts": {"D1": 2, "D2": 1}}
    ]
    assert "D1 (2), D2 (1)" in audit_page("job", documents, [], [])
