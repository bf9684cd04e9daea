"""BioC's JSON, PubAnnotation, MedCATtrainer and INCEpTION's XMI, each with all that it can say of one text."""

import json
import sys

import pytest

from rerankner import InputError
from rerankner.corpus.facts import attributes_in, concepts_in, triples

TEXT = "😀 No rash, but nausea on Xarelto."
RASH, NAUSEA, DRUG = (5, 9), (15, 21), (25, 32)
MENTIONS = [("Sign", "rash"), ("Sign", "nausea"), ("Drug", "Xarelto")]
FACTS = {("Xarelto", "D3"), ("rash", "Negated", True), ("Causes", "Xarelto", "nausea")}


def facts(document):
    return {
        *((mention.text, id) for mention, id in concepts_in(document)),
        *((mention.text, name, value) for mention, name, value in attributes_in(document)),
        *((t.label, getattr(t.head, "text", t.head), getattr(t.tail, "text", t.tail)) for t in triples(document)),
    }


def found(document):
    return [(mention.label, mention.text) for mention in document.mentions]


def bioc(*relations):
    def annotation(id, span, **infons):
        locations = [{"offset": span[0], "length": span[1] - span[0]}]
        return {"id": id, "infons": infons, "text": TEXT[slice(*span)], "locations": locations}

    annotations = [
        annotation("a", RASH, type="Sign", Negated=True, note=None),
        annotation("b", NAUSEA, type="Sign"),
        annotation("c", DRUG, type="Drug", identifier="D3"),
    ]
    causes = {"infons": {"type": "Causes"}, "nodes": [{"refid": "c"}, {"refid": "b"}]}
    return {
        "id": "1",
        "passages": [{"offset": 0, "text": TEXT, "annotations": annotations}],
        "relations": [causes, *relations],
    }


def denotation(id, label, *spans):
    listed = [{"begin": begin, "end": end} for begin, end in spans]
    return {"id": id, "obj": label, "span": listed if spans[1:] else listed[0]}


PUBANNOTATION = {
    "text": TEXT,
    "denotations": [denotation("a", "Sign", RASH), denotation("b", "Sign", NAUSEA), denotation("c", "Drug", DRUG)],
    "attributes": [{"subj": "c", "pred": "identifier", "obj": "D3"}, {"subj": "a", "pred": "Negated", "obj": True}],
    "relations": [{"subj": "c", "pred": "Causes", "obj": "b"}],
}


def type_system():
    def declared(name, supertype="uima.tcas.Annotation", **features):
        described = "".join(
            f"<featureDescription><name>{feature}</name><rangeTypeName>{kind}</rangeTypeName></featureDescription>"
            for feature, kind in features.items()
        )
        head = f"<name>webanno.custom.{name}</name><supertypeName>{supertype}</supertypeName>"
        return f"<typeDescription>{head}<features>{described}</features></typeDescription>"

    text, span = "uima.cas.String", "webanno.custom.Span"
    types = declared("Span", identifier=text, label=text, Negated="uima.cas.Boolean", slots="uima.cas.FSArray")
    types += declared("Link", "uima.cas.TOP", role=text, target=span)
    types += declared("Relation", Governor=span, Dependent=span, label=text) + declared("WordToken")
    return f'<typeSystemDescription xmlns="http://uima.apache.org/resourceSpecifier"><types>{types}</types></typeSystemDescription>'


XMI = f"""<?xml version="1.0" encoding="UTF-8"?>
<xmi:XMI xmlns:xmi="http://www.omg.org/XMI" xmlns:cas="http:///uima/cas.ecore"
  xmlns:custom="http:///webanno/custom.ecore" xmi:version="2.0">
<custom:Span xmi:id="2" sofa="1" begin="6" end="10" label="Sign" Negated="true"/>
<custom:Span xmi:id="3" sofa="1" begin="16" end="22" label="Sign" Negated="false"/>
<custom:Span xmi:id="4" sofa="1" begin="26" end="33" label="Drug" identifier="D3"/>
<custom:Relation xmi:id="5" sofa="1" begin="16" end="22" Governor="4" Dependent="3" label="Causes"/>
<cas:Sofa xmi:id="1" sofaNum="1" sofaID="_InitialView" mimeType="text" sofaString="{TEXT}"/>
<cas:View sofa="1" members="2 3 4 5"/>
</xmi:XMI>"""
WITH_A_SLOT = XMI.replace('"D3"/>', '"D3" slots="6"/><custom:Link xmi:id="6" role="Causes" target="3"/>').replace(
    ' 5"', '"'
)

EXPORTS = {
    "a BioC collection": {"a.json": json.dumps({"documents": [bioc()]}, indent=1)},
    "a BioC document a line": {"a.json": json.dumps(bioc())},
    "PubAnnotation": {"a.json": json.dumps(PUBANNOTATION, indent=1)},
    "PubAnnotation's tracks": {"a.json": json.dumps({"text": TEXT, "sourcedb": "x", "tracks": [PUBANNOTATION] * 2})},
    "XMI": {"a.xmi": XMI, "TypeSystem.xml": type_system()},
    "XMI with a slot": {"a.xmi": WITH_A_SLOT, "TypeSystem.xml": type_system()},
}


@pytest.mark.parametrize(
    "save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n"], ids=["LF", "Windows"]
)
@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_gives_its_mentions_and_their_facts(write, read_at, export, save):
    corpus, warnings = read_at(write({name: save(content) for name, content in EXPORTS[export].items()}))
    [document] = corpus.documents
    assert (document.text, found(document), facts(document), warnings) == (TEXT, MENTIONS, FACTS, [])


def test_pubtator_3_relates_concepts(read):
    relation = {"infons": {"type": "Treat", "role1": {"identifier": "D3"}, "role2": {"identifier": "D1"}}}
    [document], _ = read(json.dumps({"PubTator3": [bioc(relation)]}))
    assert facts(document) == {*FACTS, ("Treat", "D3", "D1")}


@pytest.mark.parametrize(
    "parts",
    [
        {"denotations": [denotation("a", "X", RASH, DRUG)]},
        {
            "denotations": [denotation("a", "X", DRUG), denotation("b", "_FRAGMENT", RASH)],
            "relations": [{"subj": "a", "pred": "_lexicallyChainedTo", "obj": "b"}],
        },
    ],
    ids=["bagged", "chained"],
)
def test_pubannotations_fragments_make_one_mention(read, parts):
    [document], warnings = read(json.dumps({"text": TEXT, **parts}))
    assert (found(document), document.relations, warnings) == ([("X", "rash Xarelto")], None, [])


def medcat(**flags):
    def annotation(id, span, cui, **own):
        usual = {"user": "ada", "validated": True, "correct": True, "deleted": False, "meta_anns": {}}
        return {"id": id, "cui": cui, "value": TEXT[slice(*span)], "start": span[0], "end": span[1], **usual, **own}

    annotations = [
        annotation(1, RASH, "D1", meta_anns={"Negated": {"name": "Negated", "value": "True"}}),
        annotation(2, NAUSEA, "D2", meta_anns=[{"name": "Severity", "value": "Low"}]),
        annotation(3, DRUG, "D3", **flags),
    ]
    relations = [{"start_entity": 3, "end_entity": 2, "relation": "Causes"}]
    document = {"id": 1, "text": TEXT, "annotations": annotations, "relations": relations}
    return json.dumps({"projects": [{"documents": [document]}]})


def test_medcattrainers_label_is_its_concept_unless_the_mapping_says_otherwise(read):
    [document], _ = read(medcat())
    assert facts(document) == {*FACTS, ("rash", "D1"), ("nausea", "D2"), ("nausea", "Severity", "Low")}
    assert [label for label, _ in found(document)] == ["D1", "D2", "D3"]
    [document], _ = read(medcat(), format="medcat-trainer", mapping={"label": "'Concept'"})
    assert {label for label, _ in found(document)} == {"Concept"}


@pytest.mark.parametrize(
    ("flags", "is_gold"),
    [
        ({"deleted": True}, False),
        ({"killed": True}, False),
        ({"irrelevant": True}, False),
        ({"correct": False}, False),
        ({"correct": False, "alternative": True}, True),
        ({"correct": False, "manually_created": True}, True),
    ],
    ids=str,
)
def test_only_what_medcattrainers_annotator_stood_by_is_gold(read, flags, is_gold):
    assert len(read(medcat(**flags))[0][0].mentions) == 2 + is_gold


@pytest.mark.parametrize(
    ("flags", "setting"), [({"validated": False}, "missing_annotations"), ({"user": "bo"}, "annotators")]
)
def test_medcattrainers_open_or_disputed_work_is_refused(read, flags, setting):
    with pytest.raises(InputError, match=f"`{setting}`"):
        read(medcat(**flags))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.xmi": XMI}, "Put the TypeSystem.xml"),
        ({"a.xmi": XMI.replace('Governor="4"', 'Governor="9"'), "TypeSystem.xml": type_system()}, "not valid XMI"),
        ({"a.xmi": XMI[:-20]}, "not valid XML"),
        ({"a.xmi": XMI, "TypeSystem.xml": '<!DOCTYPE a [<!ENTITY b "c">]><a/>'}, "never expanded"),
        (
            {
                "a.xmi": XMI.replace('Span xmi:id="2"', 'WordToken xmi:id="2"').replace(
                    ' label="Sign" Negated="true"', ""
                ),
                "TypeSystem.xml": type_system(),
            },
            "INCEpTION's layers",
        ),
    ],
    ids=["no types", "dangling", "cut short", "entities", "another pipeline's"],
)
def test_xmi_that_cannot_be_read_is_named(write, read_at, files, cause):
    with pytest.raises(InputError, match=cause):
        read_at(write({f"export/{name}": content for name, content in files.items()}))


def test_xmi_without_cassis_says_how_to_install_it(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "cassis", None)
    with pytest.raises(InputError, match="pip install dkpro-cassis"):
        read(XMI)
