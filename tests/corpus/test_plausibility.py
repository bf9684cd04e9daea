import json

import pytest

WORDS = "Mira Voltan joined the firm in Oslo last year".split()
TAGS = "B-PER I-PER O O O O B-LOC O O".split()
POS = "NNP NNP VBD DT NN IN NNP JJ NN".split()


def table(*columns, heading=""):
    return heading + "".join("\t".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def spans(*labels):
    return json.dumps({"text": " ".join(WORDS), "label": [[0, 4, labels[0]], [5, 11, labels[1]]]})


@pytest.mark.parametrize(
    ("content", "options", "symptom", "mend"),
    [
        (table(range(9), WORDS, TAGS), {"word_column": 1}, "words are numbers", {"word_column": 2}),
        (table(POS, WORDS, TAGS), {"word_column": 1}, "words are parts of speech", {"word_column": 2}),
        (table(WORDS, POS, TAGS), {"tag_columns": [2]}, "labels are parts of speech", {"tag_columns": [3]}),
        (spans("B-PER", "I-PER"), {}, "parts of tags", {"rename": {"B-PER": "PER", "I-PER": "PER"}}),
        (spans("1", "2"), {}, "labels are numbers", {"rename": {"1": "GIVEN", "2": "FAMILY"}}),
        (table(WORDS, [t[2:] or "Rest" for t in TAGS], heading="Word\tTag\n"), {}, "every word", {"labels": ["PER"]}),
        (table(WORDS, TAGS, heading="\n") * 3, {}, "3 times", {"annotators": "majority"}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_an_implausible_reading_names_the_setting_that_mends_it(write, read_at, content, options, symptom, mend):
    folder = write({"a": content})
    [warning] = read_at(folder, **options)[1]
    assert symptom in warning
    assert f"`{next(iter(mend))}`" in warning
    assert [each for each in read_at(folder, **mend)[1] if "misread" in each] == []


def test_text_that_was_garbled_before_it_was_saved_is_noticed_and_left_alone(write, read_at):
    corpus, [warning] = read_at(write({"a": "cafÃ©\tO\n"}))
    assert (corpus.documents[0].text, "UTF-8 was taken for Windows-1252" in warning) == ("cafÃ©", True)
