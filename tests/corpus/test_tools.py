"""Documents on their way to Label Studio and doccano, and back."""

import json
from dataclasses import replace

import pytest

from rerankner import Document, InputError, Relation
from rerankner.corpus.chains import LABEL, chains
from rerankner.corpus.document import mention_in
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.writing import write_corpus

TEXT = "😀 hip\r\nand knee pain, she said; it eased"


def document(*mentions):
    found = (replace(mention_in(TEXT, spans, label), cluster=cluster) for spans, label, cluster in mentions)
    return Document(text=TEXT, id="a/b", mentions=tuple(sorted(found)), extra={"label": 9}, sentences=((0, len(TEXT)),))


ENTITIES = document(([(2, 5), (16, 20)], "A b", None), ([(11, 20)], "A b", None), ([(2, 5)], "C", None))
CHAINS = document(([(2, 20)], LABEL, 4), ([(22, 25)], LABEL, 7), ([(32, 34)], LABEL, 4))


@pytest.mark.parametrize("format", ["label-studio", "doccano"])
@pytest.mark.parametrize("given", [ENTITIES, CHAINS, document(([(2, 5)], "C", None)), document()])
def test_nothing_is_lost(read_at, tmp_path, format, given):
    write_corpus([given], tmp_path / "out.json", format, Notes(), allow_loss=False)
    corpus, warnings = read_at(tmp_path / "out.json")
    assert (corpus.format, corpus.documents, warnings) == (format, [given], [])
    assert chains(corpus.documents[0].mentions) == chains(given.mentions)


def test_doccano_gets_the_offsets_that_a_browser_counts(tmp_path):
    write_corpus([document(([(0, 5)], "A", None))], tmp_path / "out.jsonl", "doccano", Notes(), allow_loss=False)
    assert json.loads((tmp_path / "out.jsonl").read_text())["label"] == [
        [0, len("😀 hip".encode("utf-16-le")) // 2, "A"]
    ]


def test_fragments_with_different_labels_are_refused_and_other_relations_are_read(read):
    entities = [
        {"id": id, "label": label, "start_offset": id, "end_offset": id + 1} for id, label in ((0, "A"), (4, "B"))
    ]

    def export(kind):
        return json.dumps(
            {"text": "a b c", "entities": entities, "relations": [{"from_id": 0, "to_id": 4, "type": kind}]}
        )

    [found], warnings = read(export("causes"))
    assert (found.relations, found.extra, warnings) == ((Relation(label="causes", head=0, tail=1),), {}, [])
    with pytest.raises(InputError, match="line 1: 'a' is linked as the same mention with another label"):
        read(export("same mention"))
