import json
from dataclasses import replace

import pytest

from rerankner import Document, InputError, Mention
from rerankner.corpus.facts import triples
from rerankner.corpus.formats.region_controls import needed_tags
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.writing import write_corpus
from rerankner.predict.server.label_studio import Project, _warn_of_lack
from rerankner.review.suggestion import unseen_facts

LABELS = ["PER", "Drug", "Sign"]
TEXT, PEOPLE = '<Text name="t" value="$text"/>', '<Labels name="l" toName="t"><Label value="PER"/></Labels>'


def project(*tags):
    return Project.of(f"<View>{''.join(tags)}</View>", LABELS)


def test_each_mention_goes_to_the_tag_that_offers_its_label_for_its_text():
    two = project(
        '<Text name="hint" value="Label the note"/><Text name="t" value="$note.title"/>',
        '<View><Text name="b" value="$note.parts[1].body"/></View>',
        '<Labels name="who" toName="t,b"><Label value="Person" alias="PER"/></Labels>',
        '<Labels name="what" toName="b"><Label value="Drug" alias="D"/></Labels>',
        '<Taxonomy name="topic" toName="b"><Choice value="Drug"/></Taxonomy>',
    )
    tasks = [
        {"data": {"note": {"title": "Ann", "parts": [{}, {"body": "Bo: a b"}]}}},
        {"data": {"note.title": "x", "note.parts[1].body": "y"}},
    ]
    assert [document.text for document in two.documents(tasks)] == ["Ann", "Bo: a b", "x", "y"]
    assert two.lacks(LABELS) == ["Sign"]

    def found(text, *mentions):
        return Document(
            text=text, mentions=tuple(Mention(label=m[0], spans=m[2:], text="", confidence=m[1]) for m in mentions)
        )

    title = found("Ann", ("PER", 0.9, (0, 3)), ("Drug", 0.1, (0, 3)))
    body = found("Bo: a b", ("PER", 0.8, (0, 2)), ("Drug", 0.7, (4, 5), (6, 7)))
    first, second = two.results([title, body, found("x"), found("y")], "m/1")["results"]
    *regions, link = first["result"]
    assert [(r["from_name"], r["to_name"], r["value"]["text"], *r["value"]["labels"]) for r in regions] == [
        ("who", "t", "Ann", "PER"),
        ("who", "b", "Bo", "PER"),
        ("what", "b", "a", "D"),
        ("what", "b", "b", "D"),
    ]
    ids = [region["id"] for region in regions]
    assert (len(set(ids)), [link["from_id"], link["to_id"]]) == (4, ids[2:])
    assert (first["score"], second["result"]) == (0.7, [])


@pytest.mark.parametrize(
    ("tags", "named"),
    [
        ([PEOPLE, '<Text name="t" value="$text" valueType="url"/>'], '<Text name="t"> has valueType="url"'),
        ([PEOPLE, '<Text name="t" value="Title: $title"/>'], "needs one key"),
        ([PEOPLE, '<HyperText name="t" value="$html"/>'], '<HyperText name="t">'),
        ([PEOPLE], "names no tag"),
        ([PEOPLE.replace("Labels", "HyperTextLabels"), '<HyperText name="t"/>'], '<HyperTextLabels name="l">'),
        ([TEXT, '<Taxonomy name="x" toName="t"><Choice value="PER"/></Taxonomy>'], '<Taxonomy name="x">'),
        ([TEXT, PEOPLE, '<Taxonomy name="x" toName="t" labeling="true"><Choice value="Drug"/></Taxonomy>'], "Taxonomy"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(tags, named):
    with pytest.raises(InputError, match=named):
        project(*tags)


FINDINGS = (
    '<Text name="text" value="$text"/>'
    '<Labels name="label" toName="text"><Label value="Drug"/><Label value="Sign"/></Labels>'
)


def facts(document):
    return [(m, m.concepts, m.attributes) for m in document.mentions], set(triples(document))


@pytest.fixture
def accepted(read, with_facts):
    """The document that we read back once an annotator has accepted what the server gave a project."""

    def accepted(*tags):
        [answer] = project(FINDINGS, *tags).results([with_facts], "m/1")["results"]
        [found], warnings = read(json.dumps([{"data": {"text": with_facts.text}, "annotations": [answer]}]))
        assert warnings == []
        return found, answer["result"]

    return accepted


def test_a_project_with_the_tags_that_suggest_names_gets_every_fact(accepted, with_facts):
    found, result = accepted(*needed_tags([with_facts]))
    assert facts(found) == facts(replace(with_facts, relations=with_facts.relations[:2]))
    assert [each["labels"] for each in result if "labels" in each] == [["same mention"], ["Causes", "Worsens"]]


def test_a_project_gets_only_the_facts_that_it_has_controls_for_and_as_it_spells_them(accepted, caplog):
    _warn_of_lack.cache_clear()
    found, result = accepted(
        '<TextArea name="CUI" toName="text" perRegion="true"/><Relations><Relation value="Causes"/></Relations>',
        '<Choices name="Negated" toName="text" perRegion="true"><Choice value="Denied" alias="True"/></Choices>',
        '<Choices name="Severity" toName="text"><Choice value="high"/></Choices>',  # of the whole text
    )
    assert [m.attributes for m in found.mentions] == [None, None, {"Negated": True}, None]
    assert (found.mentions[3].concepts, [each.label for each in found.relations]) == (("S2", "S3"), ["Causes"])
    assert [each["value"]["choices"] for each in result if each["type"] == "choices"] == [["True"]]
    assert [name in line for name, line in zip(("Negated", "Severity", "Worsens"), caplog.messages, strict=True)] == [
        True
    ] * 3
    assert {each["type"] for each in accepted()[1] if each.get("labels") != ["same mention"]} == {"labels"}


def test_suggested_facts_come_back_as_the_annotator_left_them(with_facts, read, tmp_path):
    write_corpus([with_facts], tmp_path / "a.json", "label-studio", Notes(), allow_loss=True, are_predicted=True)
    [task] = json.loads((tmp_path / "a.json").read_text())
    [found], warnings = read(json.dumps([task | {"annotations": task["predictions"]}]))
    assert (facts(found), warnings) == (facts(with_facts), [])
    kept = [each for each in task["predictions"][0]["result"] if each["type"] in ("labels", "relation")]
    [found], _ = read(json.dumps([task | {"annotations": [{"result": kept}]}]))
    assert {(m.concepts, m.attributes) for m in found.mentions} == {(None, None)}


def test_suggest_says_what_a_tool_will_not_show_and_brat_is_told_of_the_facts(with_facts, tmp_path):
    tools = ("label-studio", "doccano", "brat", "documents")
    assert [len([*unseen_facts([with_facts], tool)]) for tool in tools] == [2, 2, 0, 0]
    write_corpus([with_facts], tmp_path / "out", "brat", Notes(), allow_loss=True, labels=LABELS)
    assert (tmp_path / "out/annotation.conf").read_text().splitlines()[-6:] == [
        *(f"{label}\tArg1:<ENTITY>, Arg2:<ENTITY>" for label in ("Causes", "Worsens")),
        *("[events]", "[attributes]", "Negated\tArg:<ENTITY>", "Severity\tArg:<ENTITY>, Value:high"),
    ]
