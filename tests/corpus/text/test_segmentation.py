import textwrap
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rerankner import Document
from rerankner.corpus.document import mention_in
from rerankner.corpus.text.segmentation import Segmenter, segment
from rerankner.corpus.text.words import learn_joins, plain

AWKWARD = st.lists(
    st.sampled_from(["It hurt. ", "\r\n", "\n\n", "e\u0301", "\u200b", "👩‍⚕️", "痛。", " \u0301", "\x1c", '"'])
)


def visible(text):
    return "".join(each for each in "".join(text.split()) if unicodedata.category(each) not in ("Cf", "Mn"))


def words(document, keep_whole=()):
    return [[document.text[start:end] for start, end in sentence] for sentence in segment(document, keep_whole)]


def test_raw_text_becomes_sentences_of_words():
    document = Document(text="Dr. Ng gave 5mg of IL-2. Cafe\u0301 👩‍⚕️ 头痛")
    assert words(document) == [
        ["Dr", ".", "Ng", "gave", "5", "mg", "of", "IL", "-", "2", "."],
        ["Cafe\u0301", "👩‍⚕️", "头", "痛"],
    ]


@given(st.text() | AWKWARD.map("".join))
def test_every_visible_character_is_in_one_word(text):
    found = [word for sentence in words(Document(text=text)) for word in sentence]
    assert visible("".join(found)) == visible(text)
    assert all(map(str.strip, found))


@given(st.text("aA0-.( \n痛", max_size=20), st.text("aA0-.( ", max_size=40))
def test_whatever_joins_are_learnt_every_visible_character_is_in_one_word_with_no_space(text, training):
    joins = learn_joins([training.split()] * 5)
    found = [text[slice(*word)] for words in Segmenter(joins=joins).sentences(Document(text=text)) for word in words]
    assert "".join(found) == "".join(text.split())


def test_a_corpus_keeps_its_own_segmentation():
    text = "IL-2 rose. It fell"
    assert words(Document(text=text, tokens=((0, 4), (5, 10), (11, 13)), sentences=((0, 4), (5, 13)))) == [
        ["IL-2"],
        ["rose.", "It"],
    ]
    assert words(Document(text=text, sentences=((0, 7),)))[1] == ["se", ".", "It", "fell"]


def test_training_never_cuts_a_mention_and_scoring_never_looks_at_one():
    text = "Took 20xy. Pain came. Then none."
    gold = (mention_in(text, [(5, 7)], "Number"), mention_in(text, [(7, 9), (11, 15)], "Odd"))
    document = Document(text=text, mentions=gold)
    assert words(document, gold) == [["Took", "20", "xy", ".", "Pain", "came", "."], ["Then", "none", "."]]
    assert words(document) == [["Took", "20xy", "."], ["Pain", "came", "."], ["Then", "none", "."]]


@pytest.mark.parametrize(
    "sentences",
    [
        ["The 5' end is long.", "It binds.", "The 3' end is short."],
        ["It hurt (a lot.", "Then it stopped.", "It came back :) today."],
        ['She said "Stop."', '"No," he said.', "(It was John's.)", "Then ( a pause ) ."],
        ["痛。", "「好。」", "完。"],
    ],
)
def test_quotes_and_brackets_stay_with_their_sentence_and_swallow_no_others(sentences):
    found = words(Document(text=" ".join(sentences)))
    assert ["".join(sentence) for sentence in found] == [sentence.replace(" ", "") for sentence in sentences]


def test_a_long_text_is_cut_as_its_parts_are():
    part = 'Dr. Ng saw it (Fig. 2). "It hurt," she said. '
    assert words(Document(text=part * 3000)) == words(Document(text=part)) * 3000


def sentences(text, **rules):
    found = Segmenter(**rules).sentences(Document(text=text))
    return [" ".join(plain(text[start:end]) for start, end in sentence) for sentence in found]


@pytest.mark.parametrize("width", [32, 45, 60, 80, 120])
@pytest.mark.parametrize(("end", "case"), [("\n", str), ("\r\n", str), ("\n", str.upper)])
def test_prose_is_cut_alike_however_it_is_wrapped(sample, width, end, case):
    text = case(" ".join(document.text for document in sample["train"]))
    expected, found = sentences(text), sentences(end.join(textwrap.wrap(text, width)))
    assert len(set(expected) - set(found)) <= len(expected) // 100


@pytest.mark.parametrize("marker", ["", "- ", "  • ", "12) "])
def test_lines_and_list_items_with_no_full_stop_are_sentences(sample, marker):
    lines = [marker + document.text.rstrip(".?!") for document in sample["train"]]
    expected = [sentence for line in lines for sentence in sentences(line)]
    assert len(set(expected) - set(sentences("\n".join(lines)))) <= len(expected) * (0 if marker else 0.02)


def test_a_note():
    note = """HISTORY
She has had pain in the left knee since she began taking
Naproxen in May, and a rash that is worse at night - or so
- she says. She denies fever.
Allergies: penicillin
bp: 120/80
Symptoms:
knee pain
dry mouth
It began when she
fell on the ice.

next week"""
    assert [sentence.split()[0] for sentence in sentences(note)] == [
        *("HISTORY", "She", "She", "Allergies", "bp", "Symptoms", "knee", "dry", "It", "next")
    ]


@pytest.mark.parametrize(
    "typed", ["fi\xadbro\xadsis", "fibro\xad\r\n  sis", "\ufb01bro\u200bsis", "\u200efibro\u200csis\ufeff"]
)
def test_typesetting_neither_parts_a_word_nor_is_read(typed):
    assert sentences(f"It is {typed} again. \u200b So.") == ["It is fibrosis again .", "So ."]


def test_what_is_spelling_in_other_scripts_is_kept():
    assert sentences("ខ្ញុំ\u200bទៅ") == ["ខ្ញុំ ទៅ"]
    assert plain(word := "\u0645\u06cc\u200c\u0631\u0648\u0645") == word


def test_a_job_may_name_its_language_or_say_that_lines_are_sentences():
    text = "Am 3. Mai kam er. Und\nging."
    assert [len(sentences(text, **rules)) for rules in ({}, {"language": "de"})] == [3, 2]
    assert sentences(text, lines=True) == ["Am 3 . Mai kam er . Und", "ging ."]


@pytest.mark.parametrize("separator", [", ", ";", " | ", "\t"])
def test_a_long_list_is_read_an_item_at_a_time(separator):
    items = [f"pain 1,{number}" for number in range(13)]
    assert [len(sentences(separator.join(each))) for each in (items[:12], items)] == [1, 13]
    assert len(sentences("It hurt, a lot, today. " * 20)) == 20


def test_a_training_mention_may_end_with_an_invisible_character():
    text = "Knee pain\u200b came"
    assert words(Document(text=text), [mention_in(text, [(0, 10)], "A")]) == [["Knee", "pain", "\u200b", "came"]]
