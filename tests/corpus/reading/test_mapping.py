"""Exports of tools that have no reader. Each is read rightly, or refused with the settings that read it rightly."""

import csv
import io
import json
import random
import re
import shlex
from contextlib import suppress
from xml.sax.saxutils import quoteattr

import pytest

from rerankner import InputError
from rerankner.cli.options import reading_settings
from rerankner.corpus.facts import triples
from rerankner.corpus.reading.mapping import candidates
from rerankner.corpus.reading.read import read_corpus
from rerankner.corpus.reading.source import Notes

TEXTS = ["Tessa Orlund joined Brindle Mills in Karsby today.", "Nobody came.", "Zoë 😀 and Ivo moved to Lake Merrow ."]
NAMES = [
    [("PER", "Tessa Orlund"), ("ORG", "Brindle Mills"), ("LOC", "Karsby")],
    [],
    [("PER", "Ivo"), ("LOC", "Lake Merrow")],
]
EXPECTED = [each for own in NAMES for each in own]
UNITS = {
    "code points": len,
    "utf-16": lambda text: len(text.encode("utf-16-le")) // 2,
    "bytes": lambda text: len(text.encode()),
    "words": lambda text: len(text.split()),
}


def spans(number, unit="code points"):
    """Each mention's start, end, label and text."""
    text, size = TEXTS[number], UNITS[unit]
    return [(size(text[: (at := text.index(q))]), size(text[: at + len(q)]), label, q) for label, q in NAMES[number]]


def each(document, mention, unit="code points"):
    return [document(n, text, [mention(*span) for span in spans(n, unit)]) for n, text in enumerate(TEXTS)]


def listed(mention, unit="code points", text="body", key="marks"):
    return each(lambda _, content, mentions: {text: content, key: mentions}, mention, unit)


def rows(row):
    return [row(n, *span) for n in range(len(TEXTS)) for span in spans(n)]


def table(*rows, delimiter=","):
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows(rows)
    return file.getvalue()


def plain(start, end, label, _):
    return {"start": start, "end": end, "label": label}


def xml(tag, content="", **attributes):
    return f"<{tag}{''.join(f' {k}={quoteattr(str(v))}' for k, v in attributes.items())}>{content}</{tag}>\n"


def xml_files(document, mention):
    return dict(each(lambda n, text, mentions: (f"{n}.xml", document(text, "".join(mentions))), mention))


def gate(text, annotations):
    nodes = "".join(f'<Node id="{word.start()}"/>{word[0]}' for word in re.finditer(r"\w+|\W", text))
    annotations += xml("Annotation", Id=9, Type="Sentence", StartNode=0, EndNode=len(text))
    return xml("GateDocument", xml("TextWithNodes", nodes) + xml("AnnotationSet", annotations), version=3)


FILES = {f"{n}.txt": text for n, text in enumerate(TEXTS)}
READ = {
    "Comprehend's annotations": {
        "a.csv": table(
            ["File", "Line", "Begin Offset", "End Offset", "Type"], *rows(lambda n, s, e, t, _: ["d.txt", n, s, e, t])
        ),
        "d.txt": "\n".join(TEXTS),
    },
    "Comprehend's output": {
        **FILES,
        "a.json": each(
            lambda n, _, m: {"Entities": m, "File": f"{n}.txt"},
            lambda s, e, t, q: {"BeginOffset": s, "EndOffset": e, "Score": 0.9, "Text": q, "Type": t},
        ),
    },
    "Vertex, which leaves out a 0": listed(
        lambda s, e, t, _: {"endOffset": str(e), "displayName": t} | ({"startOffset": str(s)} if s else {}),
        text="textContent",
        key="textSegmentAnnotations",
    ),
    "AutoML": each(
        lambda _, text, m: {"annotations": m, "text_snippet": {"content": text}},
        lambda s, e, t, _: {
            "text_extraction": {"text_segment": {"start_offset": s, "end_offset": e}},
            "display_name": t,
        },
    ),
    "Azure in UTF-16": {
        **FILES,
        "a.json": {
            "assets": {
                "documents": each(
                    lambda n, text, m: {
                        "location": f"{n}.txt",
                        "entities": [{"regionOffset": 0, "regionLength": len(text), "labels": m}],
                    },
                    lambda s, e, t, _: {"category": t, "offset": s, "length": e - s},
                    "utf-16",
                )
            }
        },
    },
    "LUIS, inclusive": listed(
        lambda s, e, t, _: {"entity": t, "startPos": s, "endPos": e - 1}, text="text", key="entities"
    ),
    "Watson Knowledge Studio": each(
        lambda n, text, m: {
            "id": f"d{n}",
            "text": text,
            "sentences": [{"begin": 0, "end": len(text), "text": text}],
            "mentions": m,
        },
        lambda s, e, t, _: {"id": f"m{s}", "begin": s, "end": e, "type": t, "properties": {"SIRE_MENTION_ROLE": t}},
    ),
    "Watson NLU": listed(
        lambda s, e, t, q: {"type": t, "mentions": [{"text": q, "location": [s, e]}]}, text="analyzed_text"
    ),
    "LightTag": {
        "a.json": {
            "examples": each(
                lambda n, text, m: {"example_id": f"e{n}", "content": text, "annotations": m},
                lambda s, e, t, q: {"start": s, "end": e, "tag": t, "tag_id": f"u-{t}", "value": q, "correct": None},
            )
        }
    },
    "Labelbox, inclusive": each(
        lambda _, text, m: {"Labeled Data": text, "Label": {"objects": m}},
        lambda s, e, t, _: {"title": t, "color": "#fff", "data": {"location": {"start": s, "end": e - 1}}},
    ),
    "Kili": listed(lambda s, e, t, q: {"categories": [{"name": t}], "beginOffset": s, "endOffset": e, "content": q}),
    "bytes": listed(plain, "bytes"),
    "bytes under known keys": listed(plain, "bytes", text="text", key="entities"),
    "links beside the elements": xml_files(
        lambda text, m: xml("Task", xml("TEXT", text) + xml("TAGS", m + xml("TLINK", fromID="a", toID="b", type="B"))),
        lambda s, e, t, q: xml(t, id=f"E{s}", start=s, end=e, text=q, modality="FACTUAL"),
    ),
    "counted from 1": listed(lambda s, e, t, _: plain(s + 1, e, t, _)),
    "other names": listed(lambda s, e, t, _: {"nr": 7, "bis": e, "von": s, "art": t}),
    "triples": listed(lambda s, e, t, _: [s, e, t]),
    "lengths beside a known key": listed(
        lambda s, e, t, _: {"offset": s, "length": e - s, "category": t}, text="text", key="entities"
    ),
    "words, quoted": listed(lambda s, e, t, q: {"from": s, "to": e - 1, "type": t, "text": q}, "words"),
    "keyed by id": {"a.json": dict(each(lambda n, text, m: (f"d{n}", {"text": text, "spans": m}), plain))},
    "texts in a second list": {
        "a.json": {
            "texts": [{"id": n, "body": text} for n, text in enumerate(TEXTS)],
            "marks": rows(lambda n, s, e, t, q: {"doc_id": n, **plain(s, e, t, q)}),
        }
    },
    "texts in a second CSV": {
        "notes.csv": table(["note_id", "note_text"], *enumerate(TEXTS)),
        "nlp.csv": table(["note_id", "start", "end", "label"], *rows(lambda n, s, e, t, _: [n, s, e, t])),
    },
    "a table under a title": {
        "a.csv": "Export of May\n\n"
        + table(["Satz", "Von", "Bis", "Art"], *rows(lambda n, s, e, t, _: [TEXTS[n], s, e, t]), delimiter=";")
    },
    "tags in nested lists": {
        "a.json": {
            "data": [
                {"words": [*q.split(), "."], "bio": [f"B-{t}", *[f"I-{t}"] * q.count(" "), "O"]} for t, q in EXPECTED
            ]
        }
    },
    "MAE": xml_files(
        lambda text, m: xml("Task", xml("TEXT", text) + xml("TAGS", m)),
        lambda s, e, t, q: xml(t, spans=f"{s}~{e}", text=q),
    ),
    "MAE on one line": {
        f"{n}.xml": f"<Task><TEXT>{text}</TEXT><TAGS>{''.join(mentions)}</TAGS></Task>"
        for n, text, mentions in each(lambda *parts: parts, lambda s, e, t, _: f'<{t} start="{s}" end="{e}"/>')
    },
    "Anafora": FILES
    | xml_files(
        lambda _, m: xml("data", xml("annotations", m)),
        lambda s, e, t, _: xml("entity", xml("id", f"{s}@e") + xml("span", f"{s},{e}") + xml("type", t)),
    ),
    "DDI, inclusive": {
        "a.xml": xml(
            "document",
            "".join(
                each(
                    lambda n, text, m: xml("sentence", "".join(m), id=n, text=text),
                    lambda s, e, t, q: xml("entity", charOffset=f"{s}-{e - 1}", type=t, text=q),
                )
            ),
        )
    },
}
REFUSED = {
    "rival labels": listed(lambda s, e, t, _: {"label": t, "start": s, "end": e, "type": "NAME" if s else "OTHER"}),
    "a constant type": listed(lambda s, e, t, _: {"start": s, "end": e, "type": "entity", "wert": t, "sure": "yes"}),
    "a length under end": listed(lambda s, e, t, _: plain(s, e - s, t, _)),
    "Rasa's normal forms": listed(lambda s, e, t, q: {"start": s, "end": e, "value": q[:2], "entity": t}),
    "a list of answers": each(lambda _, text, m: {"text": text, "ner.responses": [m]}, plain),
    "words under known keys": listed(plain, "words", text="text", key="entities"),
    "characters beside tokens": each(
        lambda _, text, m: {"text": text, "tokens": text.split(), "entities": m},
        lambda s, e, t, _: {"start": s, "end": e, "type": t},
    ),
    "a collection that is not BioC": xml_files(
        lambda text, m: xml("collection", xml("document", xml("text", text) + m)),
        lambda s, e, t, q: xml("entity", q, start=s, end=e, type=t),
    ),
    "rival lists": each(lambda _, text, m: {"body": text, "first": m, "second": m[:1]}, plain),
    "words": listed(plain, "words"),
    "words in a list, inclusive": each(
        lambda _, text, m: {"words": text.split(), "marks": m}, lambda s, e, t, _: plain(s, e - 1, t, _), "words"
    ),
    "only a model's": listed(plain, key="predictions"),
    "labels as keys": each(
        lambda _, text, m: {"body": text, "by_label": {t: [[s, e]] for s, e, t, _ in m}}, lambda *span: span
    ),
    "i2b2": xml_files(
        lambda text, m: xml("deIdi2b2", xml("TEXT", text) + xml("TAGS", m)),
        lambda s, e, t, q: xml("NAME" if t == "PER" else "PLACE", start=s, end=e, text=q, TYPE=t, comment=""),
    ),
    "GATE": xml_files(gate, lambda s, e, t, _: xml("Annotation", Id=s + 20, Type=t, StartNode=s, EndNode=e)),
}


@pytest.fixture
def load(write):
    def load(files, *assignments):
        files = files if isinstance(files, dict) else {"a.json": files}
        folder = write(
            {f"in/{name}": each if isinstance(each, str) else json.dumps(each) for name, each in files.items()}
        )
        notes = Notes()
        return read_corpus(str(folder), reading_settings(None, assignments), notes).documents, notes.warnings()

    return load


def found(documents):
    return [(mention.label, mention.text) for document in documents for mention in document.mentions]


def pasted(message):
    return shlex.split(re.search("--set .*", message)[0])[1::2]


@pytest.mark.parametrize("tool", READ)
def test_the_one_mapping_that_fits_is_used_and_shown(load, tool):
    documents, warnings = load(READ[tool])
    assert found(documents) == EXPECTED
    if tool != "Comprehend's annotations":  # which `span-rows` knows
        [shown] = [warning for warning in warnings if "the one mapping that fits" in warning]
        assert load(READ[tool], *pasted(shown.removesuffix(")")))[0] == documents


@pytest.mark.parametrize("tool", REFUSED)
def test_a_doubt_is_a_refusal_that_ends_in_settings_that_work(load, tool):
    with pytest.raises(InputError, match="'PER'  'Tessa Orlund'") as refusal:
        load(REFUSED[tool])
    assert found(load(REFUSED[tool], *pasted(str(refusal.value)))[0]) == EXPECTED


@pytest.mark.parametrize(
    ("text", "marks", "doubt"),
    [
        ("我在北京工作。", [plain(2, 4, "LOC", "")], "also fits with mapping.ends=inclusive"),
        ("Ada, go.", [plain(0, 3, "PER", "")], "also fits with mapping.ends=inclusive"),
        ("Ada met Bo here", [plain(0, 3, "PER", "") | {"text": "Bo"}], "differ from text"),
        ("Ada met Bo here", [plain(0, 3, "PER", "") | {"status": "pending"}], "not been reviewed"),
        ("Ada met Bo here", [{"start": 0, "end": 3, "label_id": 4}], "may not be the label"),
        ("left and right arm", [{"type": "X", "at": [{"start": 0, "end": 4}, {"start": 15, "end": 18}]}], "fragments"),
        ("Ada met Bo here", [{"spans": [plain(0, 3, label, "")]} for label in "AB"], "several answers"),
    ],
)
def test_what_could_be_meant_otherwise_is_refused(load, text, marks, doubt):
    with pytest.raises(InputError, match=doubt):
        load([{"body": text, "marks": marks}])


def test_annotators_answers_are_not_pooled(load):
    def record(*answers):
        given = [{"user_id": f"u{n}", "value": value} for n, value in enumerate(answers)]
        return {"fields": {"text": TEXTS[0]}, "responses": {"ner": given}}

    marks = [plain(*span) for span in spans(0)]
    with pytest.raises(InputError, match="`annotators`"):
        load([record(marks, [])])
    assert found(load([record(marks, marks[:1], [])], "annotators=majority")[0]) == NAMES[0][:1]
    with pytest.raises(InputError, match="`missing_annotations`"):
        load([record(marks), record()])


def test_concepts_attributes_and_relations_are_inferred_too(load):
    marks = [
        plain(*span) | {"id": f"m{n}", "cui": f"C{n}", "features": {"sure": n > 0}} for n, span in enumerate(spans(0))
    ]
    [document], _ = load(
        [{"body": TEXTS[0], "marks": marks, "links": [{"type": "At", "source": "m0", "target": "m2"}]}]
    )
    assert (document.mentions[1].concepts, document.mentions[0].attributes) == (("C1",), {"sure": False})
    assert [(t.label, t.head.text, t.tail.text) for t in triples(document)] == [("At", "Tessa Orlund", "Karsby")]


def test_a_mapping_leaves_the_document_format_alone(load):
    ours = [{"text": "Ada", "mentions": [{"label": "PER", "spans": [[0, 3]]}]}]
    assert found(load(ours, "mapping.text=body", "mapping.mentions=marks")[0]) == [("PER", "Ada")]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("mapping.label=a-b", "JMESPath"),
        ("mapping.lable=x", "Did you mean 'label'"),
        ("mapping.label=kind", "a label under 'kind'"),
        ("mapping.label=length(start)", "does not suit"),
        ("mapping.text=bdy", "the text under 'bdy' must be a string"),
        ("mapping.end=stop", "whole numbers"),
        ("mapping.mentions=body", "a list under 'body'"),
        ("mapping.end=null", "needs `label`, with"),
    ],
)
def test_a_wrong_path_is_named(load, setting, cause):
    right = [f"mapping.{each}" for each in "text=body mentions=marks start=start end=end label=label".split()]
    with pytest.raises(InputError, match=cause):
        load(listed(plain), *right, setting)


@pytest.mark.parametrize(
    "content",
    [
        '{"a":' * 500 + "1" + "}" * 500,
        json.dumps({f"k{n}": n for n in range(5000)}),
        "<a>" + "<b><c/>" * 90 + "</b>" * 90 + "</a>",
    ],
    ids=["deep", "wide", "deep XML"],
)
def test_the_search_gives_up_on_a_deep_or_wide_file(read, content):
    with pytest.raises(InputError, match="too deep or too wide"):
        read(content)


def test_the_search_gives_up_after_so_many_trials(load, monkeypatch):
    monkeypatch.setattr(candidates, "MAX_TRIALS", 5)
    with pytest.raises(InputError, match="too deep or too wide"):
        load(listed(plain))


def invented(chance):
    """An export with keys, nesting, counting and stray numbers picked by chance, and its mentions."""
    keys = [("start", "end"), ("begin", "stop"), ("a", "b"), ("offset", "n")]
    (start, end), label = chance.choice(keys), chance.choice(["label", "type", "k", "entity"])
    size, first, ends = UNITS[chance.choice([*UNITS])], chance.random() < 0.2, chance.choice(["in", "ex", "length"])
    is_quoted, is_nested, records, expected = chance.random() < 0.3, chance.random() < 0.3, [], []
    for _ in range(chance.randint(1, 6)):
        words = chance.choices("I a of Ada met Zoë 😀 naïve Karsby, it. (2) Brindle".split(), k=chance.randint(3, 14))
        text, marks = " ".join(words), []
        for at in sorted(chance.sample(range(len(words)), chance.randint(0, 3))):
            before, quoted = " ".join([*words[:at], ""]), " ".join(words[at : at + chance.randint(1, 2)])
            quoted = quoted if size is UNITS["words"] else quoted.rstrip(",.")
            s, e = size(before), size(before + quoted)
            offsets = {start: s + first, end: {"in": e - 1 + first, "ex": e + first, "length": e - s}[ends]}
            mark = {
                "no": chance.randint(0, 9),
                **({"at": offsets} if is_nested else offsets),
                label: chance.choice("XYZ"),
            }
            marks.append(mark | ({"q": quoted} if is_quoted else {}))
            expected.append((mark[label], quoted))
        records.append({"title": "A note of the day", "body": text, "marks": marks})
    return records, expected


def test_invented_exports_are_never_misread(read):
    chance, right = random.Random(0), 0
    for _ in range(80):
        records, expected = invented(chance)
        with suppress(InputError):
            assert found(read(json.dumps(records))[0]) == expected, records
            right += 1
    assert right > 25


def test_the_settings_that_a_refusal_offers_read_the_file_and_most_read_it_rightly(load):
    chance, outcomes = random.Random(1), []
    for _ in range(60):
        records, expected = invented(chance)
        try:
            load(records)
        except InputError as refusal:
            if "--set" in str(refusal):
                outcomes.append(found(load(records, *pasted(str(refusal)))[0]) == expected)
    assert sum(outcomes) > 0.7 * len(outcomes) > 7


def test_the_offered_settings_include_those_that_the_file_needs_besides(load):
    records = [*REFUSED["rival labels"], {"body": "Not seen yet."}]
    with pytest.raises(InputError, match=r"(?s)has no annotation.*--set missing_annotations=skip$") as refusal:
        load(records)
    assert found(load(records, *pasted(str(refusal.value)))[0]) == EXPECTED


@pytest.mark.parametrize(
    "records",
    [
        listed(lambda s, e, t, _: {"a": s, "b": e, "label": t}, "words"),
        [*REFUSED["rival labels"], {"body": "Ada", "marks": [{"start": 0, "end": 90, "label": "PER", "type": "NAME"}]}],
    ],
    ids=["any small numbers would fit", "a mention is beyond its text"],
)
def test_no_settings_are_offered_that_are_a_guess_or_would_fail(load, records):
    with pytest.raises(InputError) as refusal:
        load(records)
    assert "--set" not in str(refusal.value)


def test_a_damaged_export_never_crashes_the_search(read):
    chance = random.Random(0)
    junk = [None, "", -1, 0, 10**30, 1.5, True, [], {}, [[]], [{}], [1, "a"], "\ud800", "1-2", {"": {"*": []}}, [None]]

    def damaged(value):
        if chance.random() < 0.04:
            return chance.choice(junk)
        if isinstance(value, dict):
            return {key: damaged(each) for key, each in value.items() if chance.random() > 0.02}
        return [*map(damaged, value)] if isinstance(value, list) else value

    exports = [each for each in (*READ.values(), *REFUSED.values()) if isinstance(each, list)]
    refused = 0
    for _ in range(150):
        try:
            read(json.dumps(damaged(chance.choice(exports))))
        except InputError:
            refused += 1
    assert 0 < refused < 150
