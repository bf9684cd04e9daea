"""Label Studio's other kinds of text and of label."""

import json

import pytest

from rerankner import InputError

DATA = {"text": "Ada left early", "note": {"reply": "Bo stayed in Oslo"}, "ward": "east"}


def task(data, *regions, **marks):
    results = [{"id": str(id), "to_name": on, "value": value} for id, (on, value) in enumerate(regions)]
    return {"id": 7, "data": data, "annotations": [{"result": results, **marks}]}


def region(start, end, text=None, **labels):
    return {"start": start, "end": end, **({"text": text} if text else {}), **(labels or {"labels": ["X"]})}


def seen(read, *tasks):
    return [(d.id, d.text, [(m.label, m.text) for m in d.mentions]) for d in read(json.dumps(tasks))[0]]


def test_each_text_is_a_document_with_its_own_regions(read):
    wanted = [("7:note.reply", "Bo stayed in Oslo", [("X", "Bo")]), ("7:text", "Ada left early", [("X", "Ada")])]
    ada, bo = region(0, 3, "Ada"), region(0, 2, "Bo")
    assert seen(read, task(DATA, ("first", ada), ("text", bo))) == wanted  # the quotations overrule the names
    assert seen(read, task(DATA, ("text", region(0, 3)), ("note.reply", region(0, 2)))) == wanted
    assert seen(read, {"id": 7, **DATA, "people": [ada], "others": [bo]}) == wanted
    assert seen(read, task(DATA, ("second", bo))) == [(7, *wanted[0][1:])]
    assert seen(read, task(DATA, ("first", ada), ("second", bo)), task(DATA))[2:] == [(*w[:2], []) for w in wanted]
    with pytest.raises(InputError, match="the regions on 'first' could be in the text under 'text' or under"):
        seen(read, task(DATA, ("first", region(0, 3)), ("second", region(0, 2))))


@pytest.mark.parametrize("has_global_offsets", [True, False])
def test_regions_in_html_are_on_the_text_that_it_shows(read, has_global_offsets):
    html = "<html><head><title>T</title></head><body><h1>R&amp;D</h1><p>Ada <b>Renwick</b><br>left<p>Oslo</body>"

    def at(text, first, start, last, end, offset):
        value = {"start": first, "startOffset": start, "end": last, "endOffset": end, "hypertextlabels": ["X"]}
        counted = {"globalOffsets": {"start": offset, "end": offset + len(text)}}
        return "page", value | {"text": text} | (counted if has_global_offsets else {})

    regions = (
        at("Ada Renwick", "/p[1]/text()[1]", 0, "/p[1]/b[1]/text()[1]", 7, 3),
        at("Oslo", "/p[2]/text()[1]", 0, "/p[2]/text()[1]", 4, 19),
    )
    wanted = (7, "R&D\nAda Renwick\nleft\nOslo", [("X", "Ada Renwick"), ("X", "Oslo")])
    assert seen(read, task({"html": html, "ward": "east"}, *regions)) == [wanted]


def test_a_taxonomy_labels_a_region_that_has_no_other_label(read):
    labelled = task(DATA, ("text", region(0, 3, taxonomy=[["Agent", "PER"]])), ("text", {"taxonomy": [["Urgent"]]}))
    assert seen(read, labelled)[0][2] == [("PER", "Ada")]
    results = labelled["annotations"][0]["result"]
    results.append(results[0] | {"value": region(0, 3)})
    assert seen(read, labelled)[0][2] == [("X", "Ada")]


def test_a_dialogue_is_a_text_with_a_line_a_turn(read):
    data = {"dialogue": [{"author": "A", "text": "Who?"}, {"author": "B", "text": "It is Bo"}]}
    value = region("1", "1", "Bo", paragraphlabels=["PER"]) | {"startOffset": 6, "endOffset": 8}
    assert seen(read, task(data, ("talk", value))) == [(7, "Who?\nIt is Bo", [("PER", "Bo")])]


def test_an_address_is_not_the_text(read):
    with pytest.raises(InputError, match="only its text's address"):
        seen(read, task({"text": "/data/upload/1/a.txt"}, ("text", region(0, 3))))


@pytest.mark.parametrize(
    "mark", [{"was_cancelled": True}, {"last_action": "rejected"}, {"reviews": [{"accepted": False}]}]
)
def test_an_annotation_that_was_skipped_or_rejected_is_not_gold(read, mark):
    documents, [warning] = read(json.dumps([task(DATA, ("text", region(0, 3)), **mark)]))
    assert (documents, "skipped: 1" in warning) == ([], True)
