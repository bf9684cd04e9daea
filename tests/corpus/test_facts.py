"""Concepts, attributes and relations: in each format, through each change to the mentions, and when they are faulty."""

import json
from dataclasses import replace

import pytest

from rerankner import Document, InputError, Mention, Relation
from rerankner.corpus.concept_ids import ConceptIds, listed_ids
from rerankner.corpus.document import mention_in
from rerankner.corpus.formats.jsonl import to_record
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.writing import write_corpus
from rerankner.training.tables import read_documents, write_documents

TEXT = "No rash but nausea on Xarelto"
WORDS = TEXT.split()
RASH, NAUSEA, DRUG = (3, 7), (12, 18), (22, 29)
CAUSES = ("Causes", "Xarelto", "nausea")
CID = ("CID", "D3", "D2")


def facts(document):
    """Each as plain words: (text, id), (text, name, value) or (label, head, tail)."""
    record = to_record(document)
    texts, found = [mention["text"] for mention in record["mentions"]], set()
    for mention in record["mentions"]:
        found |= {(mention["text"], id) for id in mention.get("concepts", ())}
        found |= {(mention["text"], *pair) for pair in mention.get("attributes", {}).items()}
    for each in record.get("relations", ()):
        ends = (texts[each[end]] if end in each else each[f"{end}_concept"] for end in ("head", "tail"))
        found.add((each["label"], *ends))
    return found


def counted(warnings, words):
    return sum(int(each.split(" (first")[0].rpartition(": ")[2]) for each in warnings if words in each)


def span(offsets, label, **more):
    return {"start": offsets[0], "end": offsets[1], "label": label, **more}


def region(id, offsets, control="label", **value):
    return {
        "id": id,
        "from_name": control,
        "to_name": "text",
        "value": {"start": offsets[0], "end": offsets[1], **value},
    }


def xml(tag, *inner, **attributes):
    stated = "".join(f' {name}="{value}"' for name, value in attributes.items())
    return f"<{tag}{stated}>{''.join(inner)}</{tag}>"


def infons(**values):
    return "".join(xml("infon", value, key=key) for key, value in values.items())


def bioc(id, offsets, **values):
    return xml(
        "annotation", infons(**values), xml("location", offset=offsets[0], length=offsets[1] - offsets[0]), id=id
    )


def knowtator(id, offsets, label, *slots):
    owned = (xml("hasSlotMention", id=slot) for slot in slots)
    place = xml("annotation", xml("mention", id=id), xml("span", start=offsets[0], end=offsets[1]))
    return place + xml("classMention", xml("mentionClass", id=label), *owned, id=id)


def slot(kind, id, name, value):
    return xml(f"{kind}SlotMention", xml("mentionSlot", id=name), xml(f"{kind}SlotMentionValue", value=value), id=id)


def extent(offsets, tag="extent"):
    return xml(tag, xml("charseq", START=offsets[0], END=offsets[1] - 1))


def bigbio(offsets, **more):
    return {"text": [TEXT[slice(*offsets)]], "offsets": [offsets], **more}


OURS = {
    "id": "a",
    "text": TEXT,
    "mentions": [  # out of order, so that the relation has to follow them
        {"label": "Chemical", "spans": [DRUG], "concepts": ["D3"]},
        {"label": "Disease", "spans": [RASH], "concepts": ["MESH:D1", "D9"], "attributes": {"Negated": True}},
        {"label": "Disease", "spans": [NAUSEA], "concepts": [], "attributes": {"Negated": False, "Severity": "Low"}},
    ],
    "relations": [
        {"label": "Causes", "head": 0, "tail": 2},
        {"label": "CID", "head_concept": "D3", "tail_concept": "D2"},
    ],
}
IDS = {("Xarelto", "D3"), ("rash", "MESH:D1"), ("rash", "D9")}
ATTRIBUTES = {("rash", "Negated", True), ("nausea", "Negated", False), ("nausea", "Severity", "Low")}
EVERYTHING = IDS | ATTRIBUTES | {CAUSES, CID}

BRAT = (
    "R1\tCauses Arg2:T3 Arg1:T1\t\nT1\tChemical 22 29\tXarelto\nT2\tDisease 3 7\trash\nT3\tDisease 12 18\tnausea\n"
    "T4\tEffect 19 21\ton\nE1\tEffect:T4 Theme:T3 Theme2:T2\nA1\tNegated T2\nM1\tCertainty E1 High\n"
    "N1\tReference T2 MESH:D1\tExanthema\n*\tAlias T2 T3\n"
)
WEBANNO = """#FORMAT=WebAnno TSV 3.3
#T_SP=webanno.custom.Finding|identifier|negated|value|ROLE_webanno.custom.Finding:of_x.Link|webanno.custom.Finding
#T_RL=webanno.custom.Link|label|BT_webanno.custom.Finding

#Text=No rash but nausea on Xarelto
1-1\t0-2\tNo\t*[1]\t*[1]\tPhrase[1]\t*[1]\t*\t_\t_
1-2\t3-7\trash\t*[1]|D1[2]\t*[1]|true[2]\tPhrase[1]|Disease[2]\t*[1]|*[2]\t*|*\tSpares\t1-6[0_2]
1-3\t8-11\tbut\t_\t_\t_\t_\t_\t_\t_
1-4\t12-18\tnausea\t*\tfalse\tDisease\tAgent;Unlike\t1-6;1-2[2]\tCauses\t1-6
1-5\t19-21\ton\t_\t_\t_\t_\t_\t_\t_
1-6\t22-29\tXarelto\tD3\t*\tChemical\t*\t*\t_\t_
"""
ACE = xml(
    "source_file",
    xml(
        "document",
        xml("entity", xml("entity_mention", extent(DRUG), ID="1-1"), TYPE="Chemical", SUBTYPE="Brand"),
        xml("entity", xml("entity_mention", extent(NAUSEA), ID="2-1"), TYPE="Disease"),
        xml(
            "relation",
            xml(
                "relation_mention",
                xml("relation_mention_argument", REFID="2-1", ROLE="Arg-2"),
                xml("relation_mention_argument", REFID="1-1", ROLE="Arg-1"),
            ),
            TYPE="Causes",
        ),
        xml(
            "relation",
            xml(
                "relation_mention",
                xml("rel_mention_arg", ENTITYMENTIONID="2-1", ARGNUM=1),
                xml("rel_mention_arg", ENTITYMENTIONID="1-1", ARGNUM=2),
            ),
            TYPE="Follows",
        ),
        xml(
            "event",
            xml(
                "event_mention",
                extent((19, 21), "anchor"),
                xml("event_mention_argument", REFID="2-1", ROLE="Theme"),
                ID="e",
            ),
            TYPE="Effect",
        ),
    ),
)
FILES = {
    "documents": ({"a": OURS}, EVERYTHING),
    "brat": (
        {"a.txt": TEXT, "a.ann": BRAT},
        {CAUSES, ("Theme", "on", "nausea"), ("Theme", "on", "rash"), ("Alias", "rash", "nausea"), ("rash", "MESH:D1")}
        | {("rash", "Negated", True), ("nausea", "Negated", False), ("on", "Certainty", "High")},
    ),
    "pubtator": (
        {"a": f"7|t|{TEXT}\n7\t3\t7\trash\tDisease\tMESH:D1|D9\n7\t12\t18\tnausea\tDisease\t-1\n7\tCID\tD3\tD2\n"},
        {("rash", "MESH:D1"), ("rash", "D9"), CID},
    ),
    "bioc": (
        {
            "a": xml(
                "collection",
                xml(
                    "document",
                    xml("passage", xml("offset", "0"), xml("text", TEXT)),
                    bioc("x", DRUG, type="Chemical", identifier="D3", annotator="kim"),
                    bioc("y", NAUSEA, type="Disease", MESH="-1", Severity="Low"),
                    xml("relation", infons(type="Causes"), xml("node", refid="x"), xml("node", refid="y")),
                    xml("relation", infons(relation="CID", Chemical="D3", Disease="D2")),
                    xml("relation", infons(entity2="D1", entity1="D3", type="Spares")),
                    xml(
                        "relation", infons(role1="Chemical|D3", role2="Disease|D4", type="Treats"), xml("node", refid=0)
                    ),
                ),
            )
        },
        {("Xarelto", "D3"), ("nausea", "Severity", "Low"), CAUSES, CID, ("Spares", "D3", "D1"), ("Treats", "D3", "D4")},
    ),
    "bigbio": (
        {
            "a": {
                "passages": [bigbio((0, 29))],
                "entities": [
                    bigbio(DRUG, id=1, type="Chemical", normalized=[{"db_name": "MESH", "db_id": "D3"}]),
                    bigbio(NAUSEA, id=2, type="Disease", normalized=[{"db_name": "MESH", "db_id": "-1"}]),
                ],
                "relations": [{"type": "Causes", "arg1_id": "1", "arg2_id": "2"}],
                "events": [
                    {
                        "id": 3,
                        "type": "Effect",
                        "trigger": bigbio((19, 21)),
                        "arguments": [{"role": "Theme", "ref_id": 2}],
                    }
                ],
            }
        },
        {("Xarelto", "MESH:D3"), CAUSES},
    ),
    "label-studio": (
        {
            "a": {
                "data": {"text": TEXT},
                "annotations": [
                    {
                        "result": [
                            region("x", DRUG, labels=["Chemical"]),
                            region("x", DRUG, "concept_id", text=["D3"]),
                            region("y", NAUSEA, "Severity", choices=["Low"]),
                            region("y", NAUSEA, labels=["Disease"]),
                            region("y", NAUSEA, "Site", taxonomy=[["Body", "Gut"]]),
                            {
                                "type": "relation",
                                "from_id": "y",
                                "to_id": "x",
                                "direction": "left",
                                "labels": ["Causes"],
                            },
                            {"type": "relation", "from_id": "y", "to_id": "x", "direction": "bi"},
                        ]
                    }
                ],
            }
        },
        {("Xarelto", "D3"), ("nausea", "Severity", "Low"), ("nausea", "Site", "Gut"), CAUSES}
        | {("Relation", "Xarelto", "nausea"), ("Relation", "nausea", "Xarelto")},
    ),
    "doccano": (
        {
            "a": {
                "text": TEXT,
                "entities": [span(DRUG, "Chemical", id=8, kb_id="D3"), span(NAUSEA, "Disease", id=9, kb_id="NIL")],
                "relations": [{"from_id": 8, "to_id": 9, "type": "Causes"}],
            }
        },
        {("Xarelto", "D3"), CAUSES},
    ),
    "prodigy": (
        {
            "a": {
                "text": TEXT,
                "answer": "accept",
                "spans": [span(DRUG, "Chemical", kb_id="D3"), span(NAUSEA, "Disease")],
                "relations": [
                    {
                        "head": 5,
                        "child": 3,
                        "label": "Causes",
                        "head_span": span(DRUG, ""),
                        "child_span": span(NAUSEA, ""),
                    }
                ],
            }
        },
        {("Xarelto", "D3"), CAUSES},
    ),
    "webanno": (
        {"a.tsv": WEBANNO},
        {("rash", "D1"), ("Xarelto", "D3"), ("rash", "negated", True), ("nausea", "negated", False), CAUSES}
        | {("Spares", "Xarelto", "rash"), ("Agent", "nausea", "Xarelto"), ("Unlike", "nausea", "rash")},
    ),
    "dygie": (
        {
            "a": {
                "sentences": [WORDS[:2], WORDS[2:]],
                "ner": [[], [[5, 5, "Chemical"], [3, 3, "Disease"]]],
                "relations": [[], [[5, 5, 3, 3, "Causes"]]],
                "events": [[], [[[4, "Effect"], [3, 3, "Theme"]]]],
            }
        },
        {CAUSES},
    ),
    "locate-and-label": (
        {
            "a": {
                "tokens": [*WORDS, " "],
                "entities": [{"start": at, "end": at + 1, "type": "X"} for at in (6, 5, 3)],
                "relations": [{"type": "Causes", "head": 1, "tail": 2}],
            }
        },
        {CAUSES},
    ),
    "knowtator": (
        {
            "a.txt": TEXT,
            "a.txt.knowtator.xml": xml(
                "annotations",
                knowtator("x", DRUG, "CHEBI:3", "s1"),
                knowtator("y", NAUSEA, "Disease", "s2", "s3"),
                slot("complex", "s1", "Causes", "y"),
                slot("string", "s2", "associatedCode", "C2"),
                slot("boolean", "s3", "Negated", "false"),
            ),
        },
        {("Xarelto", "CHEBI:3"), ("nausea", "C2"), ("nausea", "Negated", False), CAUSES},
    ),
    "share": (
        {"text/a.txt": TEXT, "pipe/a.pipe.txt": "a.txt||Disorder||C1||3||7\na.txt||Disorder||CUI-less||12||18\n"},
        {("rash", "C1")},
    ),
    "ace": (
        {"a.sgm": f"<DOC>{TEXT}</DOC>", "a.apf.xml": ACE},
        {("Xarelto", "SUBTYPE", "Brand"), CAUSES, ("Follows", "nausea", "Xarelto")},
    ),
}
WITH_EVENTS = ("ace", "bigbio", "dygie")


@pytest.fixture
def read_files(write, read_at):
    def read_files(files, **options):
        texts = {name: each if isinstance(each, str) else json.dumps(each) for name, each in files.items()}
        corpus, warnings = read_at(write(texts), **options)
        return corpus.documents, warnings

    return read_files


@pytest.mark.parametrize("format", FILES)
def test_each_format_gives_its_facts(read_files, format):
    files, expected = FILES[format]
    [document], warnings = read_files(files)
    assert facts(document) == expected
    assert [each for each in warnings if not each.startswith("Events") and "blank word" not in each.lower()] == []


@pytest.mark.parametrize("format", WITH_EVENTS)
def test_a_trigger_that_is_no_entity_becomes_a_mention_only_when_asked(read_files, format):
    files, expected = FILES[format]
    [plain], warnings = read_files(files)
    assert (len(plain.mentions), counted(warnings, "see `events`")) == (2, 1)
    [document], warnings = read_files(files, events=True)
    assert (facts(document), document.mentions[1].label, warnings) == (
        expected | {("Theme", "on", "nausea")},
        "Effect",
        [],
    )


def test_spacys_ids_are_concepts(read):
    from spacy.tokens import Doc, DocBin, Span
    from spacy.vocab import Vocab

    doc = Doc(Vocab(), words=WORDS)
    doc.ents = [Span(doc, 1, 2, "Disease", kb_id="D1"), Span(doc, 3, 4, "Disease", kb_id="NIL")]
    doc.spans["sc"] = [Span(doc, 1, 2, "Disease"), Span(doc, 5, 6, "Chemical", span_id="D3"), Span(doc, 0, 1, "Cue")]
    [document], warnings = read(DocBin(docs=[doc]).to_bytes())
    assert ([mention.concepts for mention in document.mentions], warnings) == ([None, ("D1",), (), ("D3",)], [])


@pytest.mark.parametrize(
    ("cell", "ids"),
    [
        *((" ", None), ("-1", ()), ("MESH:-1", ()), ("D1|-1", ("D1",)), (" D1+OMIM:2", ("D1", "OMIM:2"))),
        *(("7,8;9", ("7", "8", "9")), ("p|SUB|V|600|E", ("p|SUB|V|600|E",)), ("c.1+1G>A", ("c.1+1G>A",))),
    ],
)
def test_ids_in_a_cell(cell, ids):
    assert listed_ids([cell]) == ids


def test_an_id_matches_with_or_without_its_prefix_but_not_under_another():
    known = ConceptIds(["D1", "MESH:D2", "GO:01", "HP:01", "GO:02"])
    asked = ["MESH:D1", "D2", "MeSH:D2", "HP:01", "HP:02", "01", "D3"]
    assert [*map(known.find, asked)] == ["D1", "MESH:D2", "MESH:D2", "HP:01", None, None, None]


def test_facts_are_no_part_of_a_mentions_identity():
    plain = Mention(spans=(RASH,), label="Disease")
    assert len({plain, replace(plain, concepts=("D1",), attributes={"Negated": True})}) == 1


def test_faults_in_brat_are_counted_and_cost_nothing_else(read_files):
    faults = "R2\tCauses Arg1:T1 Arg2:T9\nA2\tSure R1\nN2\tReference T9 X:1\nE2\tEffect:T9 Theme:T1\n"
    faults += "R3\tCauses\n*\tAlias T1\n"
    [document], warnings = read_files({"a.txt": TEXT, "a.ann": BRAT + faults})
    assert facts(document) == FILES["brat"][1]
    assert (counted(warnings, "is not a mention"), counted(warnings, "cannot be understood")) == (4, 2)


def test_an_id_that_two_spans_share_links_neither(read_files):
    [document], warnings = read_files({"a.txt": TEXT, "a.ann": BRAT + "T1\tCue 0 2\tNo\n"})
    assert (facts(document), counted(warnings, "is not a mention")) == (FILES["brat"][1] - {CAUSES}, 1)


def test_a_brat_quotation_that_runs_on_past_its_offsets_is_passed_over(read_files):
    [document], [warning] = read_files({"a.txt": "add ca.\n25 ml", "a.ann": "T1\tAmount 4 7\tca.\n25 ml\n"})
    assert (document.mentions[0].text, "passed over: 1" in warning) == ("ca.", True)


def test_faults_in_the_document_format_are_counted_and_cost_nothing_else(read_files):
    odd = {"label": "Cue", "spans": [[0, 2]], "concepts": [{"name": "x"}], "attributes": {"Rank": 1.5, "Unset": None}}
    faults = [{"label": "X", "head": 0, "tail": tail} for tail in (4, -1, "rash", True)]
    record = OURS | {"mentions": [*OURS["mentions"], odd], "relations": [*faults, *OURS["relations"]]}
    [document], warnings = read_files({"a": record})
    assert (facts(document), document.mentions[0].concepts) == (EVERYTHING, None)
    assert (counted(warnings, "is not a mention"), counted(warnings, "cannot be understood")) == (2, 4)


@pytest.mark.parametrize("annotated", [True, False])
@pytest.mark.parametrize("own", ["aunt", ["aunt"], [], {"head": 0}, [{"label": "aunt", "head": "Ann", "tail": "Bo"}]])
def test_a_users_own_keys_stay_as_they_are(read, annotated, own):
    keys = {"relations": own, "concepts": own, "attributes": own}
    [document], _ = read(json.dumps(OURS | keys), annotated=annotated)
    assert {key: to_record(document)[key] for key in keys} == keys


def test_a_repeated_mention_keeps_the_facts_of_both(read_files):
    again = {"label": "Chemical", "spans": [[21, 29]], "concepts": ["D4"]}
    clash = {"label": "Disease", "spans": [RASH], "attributes": {"Negated": False}}
    more = [{"label": "Causes", "head": 3, "tail": 2}, {"label": "Spares", "head": 3, "tail": 4}]
    record = OURS | {"mentions": [*OURS["mentions"], again, clash], "relations": OURS["relations"] + more}
    [document], warnings = read_files({"a": record})
    assert facts(document) == EVERYTHING | {("Xarelto", "D4"), ("Spares", "Xarelto", "rash")}
    assert (counted(warnings, "Repeated relations"), counted(warnings, "two values")) == (1, 1)


def test_relations_follow_renamed_and_selected_labels(read_files):
    record = OURS | {"mentions": [*OURS["mentions"], {"label": "Drug", "spans": [NAUSEA]}]}
    [renamed], warnings = read_files({"a": record}, rename={"Drug": "Adverse"})  # which now sorts first on its span
    assert (facts(renamed), renamed.mentions[renamed.relations[0].tail].label, warnings) == (EVERYTHING, "Disease", [])
    [selected], warnings = read_files({"a": OURS}, labels=["Disease"])
    assert facts(selected) == EVERYTHING - {CAUSES, ("Xarelto", "D3")}
    assert counted(warnings, "left out with one of their mentions") == 1


@pytest.mark.parametrize(
    ("annotators", "expected"),
    [
        (None, {("rash", "MESH:D1")}),
        ("intersection", {("rash", "Negated", False)}),
        ("majority", {("rash", "MESH:D2"), CAUSES, ("rash", "Negated", False)}),
        (
            "union",
            {("rash", "MESH:D1"), ("rash", "MESH:D2"), CAUSES, ("rash", "Negated", True), ("nausea", "Negated", False)},
        ),
    ],
)
def test_annotators_vote_on_facts_and_a_dispute_over_them_alone_is_no_error(read_files, annotators, expected):
    mentions = "T1\tChemical 22 29\tXarelto\nT2\tDisease 3 7\trash\nT3\tDisease 12 18\tnausea\n"
    agreed = "N1\tReference T2 MESH:D2\nR1\tCauses Arg1:T1 Arg2:T3\n"
    work = {"ann": "N1\tReference T2 MESH:D1\n", "bo": agreed, "cy": f"{agreed}A1\tNegated T2\n"}
    files = {f"{name}/a.ann": mentions + lines for name, lines in work.items()} | {
        f"{name}/a.txt": TEXT for name in work
    }
    [document], warnings = read_files(files, annotators=annotators)
    assert (facts(document), counted(warnings, "annotators disagree")) == (expected, 1)


@pytest.mark.parametrize(
    ("format", "kept", "lost"),
    [
        *((format, EVERYTHING, (0, 0, 0)) for format in ("documents", "label-studio", "doccano", "bioc")),
        ("brat", EVERYTHING - {CID}, (0, 0, 1)),
        ("pubtator", IDS | {CID}, (0, 2, 1)),
        *((format, set(), (3, 2, 2)) for format in ("columns", "w2ner")),
    ],
)
def test_each_writer_keeps_the_facts_or_counts_them(read, read_at, tmp_path, format, kept, lost):
    [given], _ = read(json.dumps(OURS))
    write_corpus([given], tmp_path / "out", format, notes := Notes(), allow_loss=False)
    corpus, warnings = read_at(tmp_path / "out")
    assert (corpus.format, facts(corpus.documents[0]), warnings) == (format, kept, [])
    assert corpus.documents[0].mentions[1].concepts == (() if kept else None)
    assert tuple(counted(notes.warnings(), f"{kind} that") for kind in ("Concepts", "Attributes", "Relations")) == lost


@pytest.mark.parametrize("format", ["label-studio", "doccano", "bioc", "brat"])
def test_a_discontinuous_mention_keeps_its_facts_in_text_that_needs_escaping(read_at, tmp_path, format):
    text = "<a> &\r\n😀 b"
    mentions = (mention_in(text, [(0, 3), (9, 10)], "A", concepts=("X:<1>",)), mention_in(text, [(7, 8)], "B"))
    given = Document(text=text, id="d", mentions=mentions, relations=(Relation(label='"&', head=1, tail=0),))
    write_corpus([given], tmp_path / "out", format, Notes(), allow_loss=False)
    [document] = read_at(tmp_path / "out")[0].documents
    assert (document, facts(document)) == (given, facts(given))


def test_what_would_break_a_line_of_brat_is_counted(read_at, tmp_path):
    odd = mention_in(TEXT, [RASH], "A", concepts=("a b",), attributes={"Note": "x\nT9\tZ 0 2\tNo", "concept": "y"})
    mentions = (odd, mention_in(TEXT, [NAUSEA], "B c"), mention_in(TEXT, [DRUG], "C"))
    relations = tuple(Relation(label=label, head=0, tail=tail) for label, tail in (("d e", 2), ("F", 1), ("G", 2)))
    given = Document(text=TEXT, mentions=mentions, relations=relations)
    write_corpus([given], tmp_path / "out", "brat", notes := Notes(), allow_loss=True)
    assert facts(read_at(tmp_path / "out")[0].documents[0]) == {("G", "rash", "Xarelto")}
    assert [counted(notes.warnings(), kind) for kind in ("Concepts", "Attributes", "Relations")] == [1, 2, 2]


@pytest.mark.parametrize(
    ("name", "format", "why"), [("a.xml", "bioc", "XML cannot"), ("a.tsv", "pubtator", "formulas")]
)
def test_a_file_that_would_be_invalid_or_unsafe_is_not_written(tmp_path, name, format, why):
    with pytest.raises(InputError, match=why):
        write_corpus([Document(text="\f=1", mentions=())], tmp_path / name, format, Notes(), allow_loss=True)
    assert list(tmp_path.iterdir()) == []


def test_a_mention_that_was_moved_in_a_tool_loses_its_carried_facts_with_a_warning(read, tmp_path):
    write_corpus(read(json.dumps(OURS))[0], tmp_path / "out", "doccano", Notes(), allow_loss=False)
    [document], warnings = read((tmp_path / "out").read_text().replace('"start_offset": 3,', '"start_offset": 0,'))
    assert facts(document) == {fact for fact in EVERYTHING if fact[0] != "rash"}
    assert counted(warnings, "changed in the tool") == 1


def test_the_workspaces_tables_keep_them(read, tmp_path):
    write_documents(tmp_path / "dev.parquet", read(json.dumps(OURS))[0])
    assert facts(read_documents(tmp_path / "dev.parquet")[0]) == EVERYTHING


def test_data_check_counts_them_and_finds_the_ids_that_a_vocabulary_lacks(cli, write):
    folder = write({"a.jsonl": json.dumps(OURS), "terms.csv": "id,name\nD1,rash\nMESH:D3,Xarelto\n"})
    arguments = ("data", "check", folder / "a.jsonl", "--vocabulary", folder / "terms.csv")
    report = json.loads(cli(*arguments, "--json").stdout)
    assert [report[key] for key in ("concepts", "attributes", "relations")] == [3, 2, 2]
    assert (report["attribute_names"], report["relation_labels"]) == (
        {"Negated": 1, "Severity": 1},
        {"Causes": 1, "CID": 1},
    )
    assert (report["unknown_concepts"], counted(report["warnings"], "vocabulary lacks")) == ({"D9": 1, "D2": 1}, 2)
    assert ["relations", "2"] in [line.split() for line in cli(*arguments).stdout.splitlines()]
