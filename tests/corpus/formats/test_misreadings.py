"""Files that hold more than gold words and mentions: a model's answers, marks, or work that is not done."""

import json
import random
import sys
import zlib

import pytest

from rerankner import InputError

WORDS = "Ada Renwick met Bo at Tarnwick College .".split()
GOLD = "B-PER I-PER O B-PER O B-ORG I-ORG O".split()
MODELS = {
    "good": "B-PER I-PER O B-PER O B-LOC O O",
    "perfect": " ".join(GOLD),
    "poor": "O B-PER B-ORG O B-PER O O B-ORG",
    "of one label": "I-PER I-PER I-PER O I-PER O O I-PER",
    "silent": "O O O O O O O O",
}
LAYOUTS = {
    "plain": ("", "{w} {g} {p}"),
    "parts of speech": ("", "{w} NNP {g} {p}"),
    "chunks": ("", "{w}\tNNP\tI-NP\t{g}\t{p}"),
    "unknown headings": ("token,first,second\n", "{w},{g},{p}"),
}


def found(documents):
    return [(mention.label, mention.text) for document in documents for mention in document.mentions]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def conlleval(model, layout="plain"):
    heading, row = LAYOUTS[layout]
    return heading + "".join(
        row.format(w=w, g=g, p=p) + "\n" for w, g, p in zip(WORDS, GOLD, MODELS[model].split(), strict=True)
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("model", [model for model in MODELS if model != "silent"])
def test_the_gold_and_a_models_tags_are_not_merged(read, model, layout):
    with pytest.raises(InputError, match=r"look like two answers.*`tag_columns`"):
        read(conlleval(model, layout))


def test_any_model_from_random_to_good_is_told_from_a_layer(read):
    chance = random.Random(0)
    for accuracy in (0, 0.3, 0.6, 0.9, 1):
        tags = [tag if chance.random() < accuracy else chance.choice(GOLD) for tag in GOLD * 20]
        with pytest.raises(InputError, match="two answers"):
            read("".join(map("{} {} {}\n".format, WORDS * 20, GOLD * 20, tags)))


def test_predicted_chunks_and_numbered_tags_are_not_read_for_the_gold(read):
    with pytest.raises(InputError, match="columns 3 and 4 look like two answers"):
        read("He PRP B-NP B-NP\nran VBD B-VP B-NP\n. . O O\n")
    with pytest.raises(InputError, match="columns 2 and 3 look like two answers"):
        read("Ada 1 1\nmet 0 0\nold 0 1\nBo 1 0\nagain 0 0\n", tag_names=["O", "B-PER"])


def test_columns_with_labels_of_their_own_or_that_are_named_are_layers(read):
    assert found(read("Ada B-PER O\nin O O\nOslo O B-LOC\n")[0]) == [("PER", "Ada"), ("LOC", "Oslo")]
    assert len(found(read(conlleval("good"), tag_columns=[2, 3])[0])) == 4


@pytest.mark.parametrize(("model", "precision", "recall"), [("good", 2 / 3, 2 / 3), ("poor", 0, 0), ("silent", 0, 0)])
def test_score_takes_conllevals_file_alone_and_never_as_the_predictions(cli, write, model, precision, recall):
    folder = write({"out": conlleval(model, "chunks"), "gold": "".join(map("{} {}\n".format, WORDS, GOLD))})
    assert "two answers" in str(cli("score", folder / "gold", folder / "out").exception)
    scores = json.loads(cli("score", folder / "out", "--json", "--resamples", 0).stdout)
    assert (scores["precision"], scores["recall"]) == pytest.approx((precision, recall))
    assert "two files" in str(cli("score", folder / "gold").exception)


@pytest.mark.parametrize(
    ("rows", "text", "mention"),
    [
        ("我 O|在 O|北 B-X|京 I-X|2008 O|。 O", "我在北京2008。", "北京"),
        ("我0 O|在0 O|北0 B-X|京1 I-X", "我在北京", "北京"),
        ("zh:在 O|zh:北 B-X|zh:京 I-X", "在北京", "北京"),
        ("A B-X|l I-X|  I-X|B I-X|o I-X|! O", "Al Bo!", "Al Bo"),
        ("我 O|在 O|北京 B-X", "我 在 北京", "北京"),
        ("zh-min-nan:a:b B-X|simple:: O", "a:b :", "a:b"),
        ("re:Ada B-X|left O", "re:Ada left", "re:Ada"),
    ],
)
def test_characters_are_joined_and_marks_on_every_word_come_off(read, rows, text, mention):
    words, tags = zip(*(row.rsplit(" ", 1) for row in rows.split("|")), strict=True)
    for content in ("".join(map("{}\t{}\n".format, words, tags)), lines({"tokens": words, "ner_tags": tags})):
        [document], warnings = read(content)
        assert (document.text, found([document]), warnings) == (text, [("X", mention)], [])


SPANS, TAGS = {"text": "Ada left", "annotation": [["PER", 0, 3]]}, {"tokens": ["Ada", "left"], "tags": ["B-PER", "O"]}


@pytest.mark.parametrize("record", [SPANS, TAGS], ids=["spans", "tags"])
def test_a_status_says_which_records_are_gold(read, record):
    def marked(*statuses, key="status"):
        return lines(*(record | {key: status} for status in statuses))

    for content in (marked("Discarded", "Validated", "skipped"), marked(True, False, True, key="rejected")):
        documents, [warning] = read(content)
        assert (found(documents), "skipped: 2" in warning) == ([("PER", "Ada")], True)
    with pytest.raises(InputError, match=r"line 2: the text has not been reviewed, as status: 'Default' says"):
        read(marked("Validated", "Default"))
    assert [len(read(marked("done", "pending"), missing_annotations=way)[0]) for way in ("skip", "keep")] == [1, 2]
    assert len(read(marked("rejected", "admitted"))[0]) == len(read(marked("new", "skip"), annotated=False)[0]) == 2


@pytest.mark.parametrize("mark", [{"status": "rejected"}, {"deleted": True}, {"correct": False}])
def test_a_mention_that_was_thrown_out_is_left_out(read, mark):
    spans = [{"start": 0, "end": 3, "label": "PER"}, {"start": 4, "end": 8, "label": "PER", **mark}]
    documents, [warning] = read(lines({"text": "Ada left", "spans": spans}))
    assert (found(documents), "left out: 1" in warning) == ([("PER", "Ada")], True)


def test_doccanos_own_key_overrules_what_was_imported_and_other_rivals_are_refused(read):
    ada, left = [{"id": 1, "start_offset": 0, "end_offset": 3, "label": "PER"}], [[4, 8, "X"]]
    for record, wanted in (
        ({"label": left, "entities": ada, "relations": []}, [("PER", "Ada")]),
        ({"entities": ada, "relations": [], "label": []}, []),
        ({"mentions": [], "tokens": ["Ada"], "status": "rejected", "label": left}, [("X", "left")]),
    ):
        [document], _ = read(lines({"id": 1, "text": "Ada left", **record, "Comments": []}))
        assert found([document]) == wanted
    rivals = lines({"text": "Ada left", "entities": ada, "annotations": left})
    with pytest.raises(InputError, match=r"under entities and annotations differ.*`mentions_key`"):
        read(rivals)
    assert found(read(rivals, mentions_key="annotations")[0]) == [("X", "left")]


def docbin(tags, group=None):
    """Ada left, with these tags. A group holds the second word."""
    from spacy.tokens import Doc, DocBin, Span
    from spacy.vocab import Vocab

    doc = Doc(Vocab(), words=["Ada", "left"], spaces=[True, False], ents=tags)
    if group:
        doc.spans[group] = [Span(doc, 1, 2, "PER")]
    return DocBin(docs=[doc]).to_bytes()


@pytest.mark.parametrize(
    "content",
    [
        lambda: docbin(["B-PER", None]),
        "Ada U-PER\nleft -\n. -\n",
        "Ada B-PER\nleft -\n. O\n",
        lines({"tokens": ["Ada", "left"], "ner": ["U-PER", "-"]}),
        lines({"tokens": ["Ada", "left", "."], "ner_tags": ["B-PER", None, "O"]}),
        json.dumps([["Ada left", {"entities": [[0, 3, "PER"], [4, 8, "-"]]}]]),
    ],
    ids=["docbin", "BILUO", "IOB", "JSON", "null", "pairs"],
)
def test_words_of_unknown_status_are_not_negatives(read, content):
    content = content() if callable(content) else content  # spaCy is slow to import
    with pytest.raises(InputError, match=r"status is unknown.*`missing_annotations`"):
        read(content)
    assert read(content, missing_annotations="skip")[0] == []
    assert found(read(content, missing_annotations="keep")[0]) == [("PER", "Ada")]
    assert len(read(content, annotated=False)[0]) == 1


def test_spacys_incorrect_spans_are_not_mentions(read):
    assert found(read(docbin(["B-PER", "O"], "incorrect_spans"))[0]) == [("PER", "Ada")]
    assert found(read(docbin([None, None], "sc"))[0]) == [("PER", "left")]


def test_a_docbin_without_spacy_says_how_to_install_it(read, monkeypatch):
    content = docbin(["B-PER", "O"])
    monkeypatch.setitem(sys.modules, "spacy.tokens", None)
    with pytest.raises(InputError, match=r"needs spaCy.*pip install 'spacy"):
        read(content)


def test_a_damaged_docbin_is_refused(read):
    whole = docbin(["B-PER", "O"], "sc")
    packed = zlib.decompress(whole)
    far_span = packed.replace(b"\0\0\0\1\0\0\0\2\0\0\0\4", b"\0\0\0\1\x7f\0\0\2\0\0\0\4")
    for content in (whole[:-20], *map(zlib.compress, (packed[:-9], packed.replace(b"left", b"lift"), far_span))):
        with pytest.raises(InputError, match="is not a valid DocBin"):
            read(content)


def test_a_title_above_a_table_of_lists_is_counted_once(read):
    _, warnings = read("Export of May\ntokens,tags\n\"['Ada', 'left']\",\"['B-PER', 'O']\"\n")
    assert warnings == ["Rows above the headings, passed over: 1 (first: corpus, line 1)"]
