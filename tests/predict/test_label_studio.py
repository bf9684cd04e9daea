import pytest

from rerankner import Document, InputError, Mention
from rerankner.predict.server.label_studio import Project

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
