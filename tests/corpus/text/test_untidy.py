"""Text as web pages, PDFs and hurried writers leave it is cut and read as the clean text is."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rerankner import Document
from rerankner.corpus.text.segmentation import Segmenter
from rerankner.corpus.text.tidying import tidied
from rerankner.corpus.text.words import learn_joins, plain
from rerankner.tasks.entities.windows import windows


def sentences(text):
    found = windows(Document(text=text), Segmenter())
    return [" ".join(plain(text[start:end]) for start, end in window.words) for window in found]


@pytest.mark.parametrize(
    ("untidy", "clean"),
    [
        ("Took ibu-\nprofen. It hel- \r\n  ped.", "Took ibuprofen. It helped."),
        ("TOOK IBU-\n\nPROFEN", "TOOK IBUPROFEN"),
        ("It was drug-\ninduced, X-\nlinked and IL-\n2.", "It was drug-induced, X-linked and IL-2."),
        ("Its fish-eye form. The fish-\neye form.", "Its fish-eye form. The fish-eye form."),
        ("knee&nbsp;pain.&#160;Then&#xA0;R&amp;D&amp;nbsp;&lt;5", "knee pain. Then R&D <5"),
        ("Sj&ouml;gren&#39;s fi&shy;brosis", "Sjögren's fibrosis"),
        (r"Rash\nIbuprofen\r\n- nausea\tfever", "Rash\nIbuprofen\nnausea fever"),
        (r"Took ibu-\nprofen", "Took ibuprofen"),
        ("200mg, 0.5mL or 10units", "200 mg, 0.5 mL or 10 units"),
    ],
)
def test_it_reads_as_the_clean_text_does(untidy, clean):
    assert sentences(untidy) == sentences(clean)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (r"C:\notes\new and \tau", r"C : \ notes \ new and \ tau"),
        ("AT&T; &notes; &", "AT & T ; & notes ; &"),
        ("5q31 2nd 1990s 17beta 185G", "5q31 2nd 1990s 17beta 185G"),
    ],
)
def test_what_only_looks_untidy_is_left_alone(text, words):
    assert sentences(text) == [words]


@given(
    st.lists(st.sampled_from(["ab", "-", "\n", "\\", "n", "&", "amp;", "#10;", "#0;", "shy;", "lt;", " "])).map("".join)
)
def test_no_offset_moves(text):
    assert len(tidied(text)) == len(text)
    assert all(text[start:end].strip() for words in Segmenter().sentences(Document(text=text)) for start, end in words)


def test_untidy_training_words_teach_no_joins():
    assert learn_joins([["ibu-\nprofen", "caf&eacute;", "x"]] * 9) == {}


@pytest.mark.parametrize("width", [45, 80])
@pytest.mark.parametrize("end", ["\n\n", "\r\n\r\n", "\r\r\n"])
def test_double_spaced_prose_is_cut_as_prose(sample, width, end):
    text = " ".join(document.text for document in sample["train"])
    expected, found = sentences(text), sentences(end.join(textwrap.wrap(text, width)))
    assert len(set(expected) - set(found)) <= len(expected) // 50


def test_headings_and_paragraphs_are_not_double_spacing():
    lines = ["History of the present illness and its course", "She has had pain in the left knee.", "plan", "rest."]
    assert len(sentences("\n\n".join(lines))) == 4


@pytest.mark.parametrize("heading", [[], ["Medications"], ["She takes these:"]])
@pytest.mark.parametrize("dose", ["", " 200 mg at night"])
def test_a_list_is_read_a_line_at_a_time_though_it_ends_in_a_full_stop(heading, dose):
    lines = [*heading, *(name + dose for name in ["ibuprofen", "naproxen", "folic acid", "aspirin"])]
    assert len(sentences("\n".join(lines) + ".")) == len(lines)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("pt has abd. pain and Strep. throat. takes vit. D daily.", 2),
        ("She has lt. knee pain. It is worse.", 2),
        ("she has pain. it is worse.", 2),
        ("It was lost. p53 rose. mRNA fell.", 3),
    ],
)
def test_a_full_stop_after_an_abbreviation_ends_no_sentence(text, count):
    assert len(sentences(text)) == count
