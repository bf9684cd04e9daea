import json

import pytest

from rerankner import InputError
from rerankner.corpus.formats.jsonl import to_line

TEXT = "😀 Pain in the left arm and leg."


def line(**fields):
    return json.dumps({"text": TEXT, "mentions": [], **fields}) + "\n"


def test_spans_are_sorted_trimmed_and_merged_across_white_space(read):
    [document], warnings = read(line(mentions=[{"label": "ADR", "spans": [[27, 30], [7, 19], [2, 6]]}]))
    [mention] = document.mentions
    assert (mention.spans, mention.text, warnings) == (((2, 18), (27, 30)), "Pain in the left leg", [])


def test_a_document_survives_being_written(read):
    mention = {"label": "ADR", "spans": [[2, 6]], "text": "Pain", "confidence": 0.5, "cluster": 3}
    record = json.loads(line(id=7, mentions=[mention], tokens=[[0, 1], [2, 6]], sentences=[[0, 31]], ward={"n": [1]}))
    record["note"] = "a\u2028b\ud800"
    [document], _ = read(json.dumps(record))
    assert json.loads(to_line(document)) == record
    assert read(to_line(document))[0] == [document]


def test_repeats_are_counted_once(read):
    [document], [warning] = read(line(mentions=[{"label": "ADR", "spans": [[2, 6]]}] * 2))
    assert len(document.mentions) == 1
    assert warning.startswith("Repeated mentions, counted once: 1")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"text": "x"}', "not annotated"),
        ('{"text": "x", \n{"text": "y"}', "not valid JSON"),
        ('{"body": "x"}', "no 'text' key"),
        ("[1]", "expected an object"),
        ("[" * 100_000, "nested too deeply"),
        (line(text=None), "must be a string"),
        (line(text="\ud83d"), "surrogate"),
        (line(id=[1]), "'id' must be"),
        (line(mentions={}), "must be a list"),
        (line(mentions=[{"label": "A", "start": 0}]), 'needs "label" and "spans"'),
        (line(mentions=[{"label": " ", "spans": [[0, 1]]}]), "label is blank"),
        (line(mentions=[{"label": "A", "spans": [0, 1]}]), "pairs of integers"),
        (line(mentions=[{"label": "A", "spans": [[2, 33]]}]), "<= 31"),
        (line(mentions=[{"label": "A", "spans": [[6, 7]], "text": " "}]), "no visible text"),
        (line(tokens=[[2, 6], [0, 1]]), "in order"),
        (line(tokens=[]), "is empty"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_line_is_named(read, bad, cause):
    with pytest.raises(InputError, match=f"corpus, line 3: .*{cause}"):
        read(f"{line()}\n{bad}")


def test_another_key_can_hold_the_text(read):
    [document], _ = read('{"body": "Ow."}', annotated=False, text_field="body")
    assert (document.text, document.extra, document.mentions) == ("Ow.", {"body": "Ow."}, None)
    with pytest.raises(InputError, match="overwrite"):
        read('{"body": "Ow.", "text": "mine"}', annotated=False, text_field="body")


def test_w2ner_lists_every_word_of_a_mention(read):
    ner = [{"index": [0, 3], "type": "ADR"}, {"index": [2, 3], "type": "ADR"}]
    [document], _ = read(json.dumps([{"sentence": ["hip", "and", "knee", "pain"], "ner": ner}], indent=2))
    assert [mention.spans for mention in document.mentions] == [((0, 3), (13, 17)), ((8, 17),)]
    assert document.tokens == ((0, 3), (4, 7), (8, 12), (13, 17))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"sentence": ["a"]}, "has no annotation"),
        ({"tokens": ["a"], "ner": []}, "under 'sentence'"),
        ({"sentence": ["a", 1], "ner": []}, "must be a string"),
        ({"sentence": ["a"], "ner": [{"index": [1], "type": "T"}]}, "from 0 to 0"),
        ({"sentence": ["a"], "ner": [{"index": [-1], "type": "T"}]}, "from 0 up"),
        ({"sentence": ["a"], "ner": [{"index": [], "type": "T"}]}, "whole numbers"),
    ],
)
def test_a_bad_w2ner_sentence_is_named(read, bad, cause):
    with pytest.raises(InputError, match=f"corpus, line 1, record 2: .*{cause}"):
        read(json.dumps([{"sentence": ["fine"], "ner": []}, bad]))
