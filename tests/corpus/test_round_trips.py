"""Real corpora to the document format and back, against what a few patterns find in the raw files."""

import json
import re
import tarfile
from collections import Counter
from xml.etree import ElementTree

import pytest

from rerankner.corpus.reading.source import Notes
from rerankner.corpus.writing import write_corpus


def visible(text, spans):
    """A mention, whatever white space its spans take in."""
    return frozenset(at for start, end in spans for at in range(start, end) if not text[at].isspace())


def in_documents(path):
    facts = set()
    for record in map(json.loads, path.read_bytes().splitlines()):
        name = record["id"]
        mentions = [(each["label"], visible(record["text"], each["spans"])) for each in record["mentions"]]
        for mention, each in zip(mentions, record["mentions"], strict=True):
            facts |= {("id", name, mention, id) for id in each.get("concepts", ())}
            facts |= {("attribute", name, mention, *pair) for pair in each.get("attributes", {}).items() if pair[1]}
        for each in record["relations"]:
            ends = (mentions[each[end]] if end in each else each[f"{end}_concept"] for end in ("head", "tail"))
            facts.add(("relation", name, each["label"], *ends))
    return facts


def in_brat(files):
    facts = set()
    for name in (name.removesuffix(".ann") for name in files if name.endswith(".ann")):
        text, lines, mentions = files[f"{name}.txt"], files[f"{name}.ann"], {}
        for id, label, offsets in re.findall(r"^(T\d+)\t(\S+) ([\d ;]+)", lines, re.MULTILINE):
            mentions[id] = label, visible(text, [map(int, span.split()) for span in offsets.split(";")])
        events = re.findall(r"^(E\d+)\t\S+:(T\d+)(.*)", lines, re.MULTILINE)
        mentions |= {id: mentions[trigger] for id, trigger, _ in events}
        links = re.findall(r"^R\d+\t(\S+) Arg1:(\w+) Arg2:(\w+)", lines, re.MULTILINE)
        links += [(role, id, to) for id, _, rest in events for role, to in re.findall(r"(\S+?)\d*:(\w+)", rest)]
        facts |= {("relation", name, label, mentions[head], mentions[tail]) for label, head, tail in links}
        for attribute, id, value in re.findall(r"^A\d+\t(\S+) (\w+) ?(\w*)", lines, re.MULTILINE):
            facts.add(("attribute", name, mentions[id], attribute, value or True))
    return facts


def in_pubtator(path):
    facts = set()
    for article in path.read_text().strip().split("\n\n"):
        text = " ".join(re.findall(r"^\d+\|[ta]\|(.*)", article, re.MULTILINE))
        for name, *cells in (line.split("\t") for line in article.splitlines() if "\t" in line):
            if cells[0] == "CID":
                facts.add(("relation", name, *cells))
            else:
                mention = cells[3], visible(text, [map(int, cells[:2])])
                facts |= {("id", name, mention, id) for id in re.findall(r"[CD]\d+", cells[4])}
    return facts


def in_bioc(path):
    facts = set()
    for document in ElementTree.parse(path).iter("document"):
        name, text = document.findtext("id"), " ".join(each.text for each in document.iterfind("passage/text"))
        for node in document.iter("annotation"):
            spans = [(at := int(each.get("offset")), at + int(each.get("length"))) for each in node.iter("location")]
            label, *others = (infon.text for infon in node.iter("infon"))
            facts |= {("id", name, (label, visible(text, spans)), id) for id in re.findall(r"[CD]\d+", str(others))}
        facts |= {("relation", name, *(i.text for i in node.iter("infon"))) for node in document.iter("relation")}
    return facts


def members(path, split):
    with tarfile.open(path) as archive:
        found = (each for each in archive if each.isfile() and each.name.split("/")[-2] == split)
        return {each.name.rpartition("/")[2]: archive.extractfile(each).read().decode() for each in found}


@pytest.mark.parametrize(
    ("name", "format", "expected"),
    [
        ("bc5cdr/CDR_TestSet.BioC.xml", "bioc", {"id": 9915, "relation": 1066}),
        ("bc5cdr/CDR_TestSet.PubTator.txt", "pubtator", {"id": 9800, "relation": 1066}),
        ("wlp/wlp-brat.tar.gz::test", "brat", {"relation": 4450 + 4821}),  # relation lines and event arguments
        ("phee/phee-brat.tar.gz::test", "brat", {"relation": 507, "attribute": 144}),
    ],
)
def test_no_id_attribute_or_relation_is_lost(corpora, read_at, tmp_path, name, format, expected):
    ours, back = tmp_path / "ours.jsonl", tmp_path / "back"
    write_corpus(read_at(corpora / name)[0].documents, ours, None, Notes(), allow_loss=False)
    corpus, warnings = read_at(ours)
    write_corpus(corpus.documents, back, format, notes := Notes(), allow_loss=False)
    if format == "brat":
        archive, split = name.split("::")
        raw = in_brat(members(corpora / archive, split))
        returned = in_brat({path.name: path.read_bytes().decode() for path in back.iterdir()})
    else:
        raw, returned = map(in_bioc if format == "bioc" else in_pubtator, (corpora / name, back))
    assert Counter(kind for kind, *_ in raw) == expected
    assert raw == in_documents(ours) == returned
    assert warnings + notes.warnings() == []
