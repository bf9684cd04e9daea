import json

import pytest

from rerankner import InputError
from rerankner.corpus.checks import find_problems
from rerankner.corpus.reading.source import Notes


def brat(write, read_at, text, start, end):
    corpus, warnings = read_at(write({"a.txt": text, "a.ann": f"T1\tSign {start} {end}\tknee pain\n"}))
    return corpus.documents[0].mentions[0].text, " ".join(warnings)


@pytest.mark.parametrize(
    ("text", "start", "cause"),
    [
        ("😀😀 knee pain now", 5, "count UTF-16 units"),
        ("😀 knee pain", 3, "count UTF-16 units"),
        ("a\r\nb\r\nknee pain now", 4, "count CRLF as one"),
        ("a\nb\nknee pain now", 6, "count a line end as two"),
        ("é é knee pain now", 6, "count UTF-8 bytes"),
        ("\ufeffknee pain now", 1, "count the byte order mark"),
    ],
)
def test_a_quotation_settles_how_offsets_were_counted(write, read_at, text, start, cause):
    found, warning = brat(write, read_at, text, start, start + 9)
    assert (found, cause in warning) == ("knee pain", True)


@pytest.mark.parametrize(("start", "end"), [(0, 8), (0, 10), (2, 11)])
def test_offsets_that_are_just_off_are_mended_where_the_quotation_and_the_words_agree(write, read_at, start, end):
    text, warning = brat(write, read_at, "knee pain now", start, end)
    assert (text, "off by one" in warning) == ("knee pain", True)


TEXT = "knee pain and hip pain"
QUOTING = {
    "brat": {"a.txt": TEXT, "a.ann": "T1\tX 0 9\thip pain\n"},
    "pubtator": {"a": f"1|t|{TEXT}\n1\t0\t9\thip pain\tX\n"},
    "bioc": {
        "a": f"<collection><document><passage><offset>0</offset><text>{TEXT}</text><annotation><infon key='type'>X"
        "</infon><location offset='0' length='9'/><text>hip pain</text></annotation></passage></document></collection>"
    },
    "span-rows": {"a.csv": f"text,start,end,label,mention\n{TEXT},0,9,X,hip pain\n"},
    "span-rows of another length": {"a.csv": f"text,start,end,label,mention\n{TEXT},0,4,X,hip pain\n"},
    **{
        name: {"a": json.dumps(record)}
        for name, record in {
            "documents": {"text": TEXT, "mentions": [{"label": "X", "spans": [[0, 9]], "text": "hip pain"}]},
            "objects": {"text": TEXT, "spans": [{"label": "X", "start": 0, "end": 9, "surface": "hip pain"}]},
            "values": {"text": TEXT, "spans": [{"label": "X", "start": 1, "end": 9, "value": "hip pain"}]},
            "label-studio": {"text": TEXT, "ner": [{"labels": ["X"], "start": 0, "end": 9, "text": "hip pain"}]},
            "dataturks": {
                "content": TEXT,
                "annotation": [{"label": ["X"], "points": [{"start": 0, "end": 8, "text": "hip pain"}]}],
            },
            "bigbio": {
                "passages": [{"text": [TEXT], "offsets": [[0, 22]]}],
                "entities": [{"type": "X", "text": ["hip pain"], "offsets": [[0, 9]]}],
            },
        }.items()
    },
}


@pytest.mark.parametrize("format", QUOTING)
def test_offsets_that_contradict_their_quotation_are_refused_until_one_is_trusted(write, read_at, format):
    folder = write(QUOTING[format])
    with pytest.raises(InputError, match=r"line \d: a mention quotes 'hip pain', but .* hold '.?nee.*`offsets`"):
        read_at(folder)
    for offsets, start in (("quoted", 14), ("code-points", format == "values")):
        corpus, [warning] = read_at(folder, offsets=offsets)
        assert (corpus.documents[0].mentions[0].spans[0][0], "'hip pain' against" in warning) == (start, True)
    assert read_at(folder, annotated=False)[0].documents[0].text == TEXT


def test_words_that_contradict_their_quotation_are_refused(read):
    record = {"tokens": TEXT.split(), "entities": [{"type": "X", "start": 0, "end": 2, "text": "hip pain"}]}
    with pytest.raises(InputError, match="quotes 'hip pain', but its words are 'knee pain'"):
        read(json.dumps(record))


@pytest.mark.parametrize("quoted", ["R&amp;D\u00a0Café", "r&d cafe\u0301", "R&D\nCafé"])
def test_a_quotation_may_be_spelt_as_its_tool_spells_it(write, read_at, quoted):
    corpus, warnings = read_at(write({"a.txt": "R&D\nCafé", "a.ann": f"T1\tORG 0 8\t{quoted}\n"}))
    assert (corpus.documents[0].mentions[0].text, warnings) == ("R&D\nCafé", [])


def test_a_mention_is_not_moved_to_a_quotation_that_its_text_lacks(write, read_at):
    with pytest.raises(InputError, match="quotes 'rash', which is not in its text"):
        read_at(write({"a.txt": TEXT, "a.ann": "T1\tX 0 4\trash\n"}), offsets="quoted")


def test_with_no_quotation_utf16_offsets_are_asked_about(read):
    def exported(start):
        return json.dumps({"text": "😀 knee pain now", "label": [[start, start + 9, "Sign"]]})

    with pytest.raises(InputError, match=r"line 1: .*emoji counts as two.*`offsets`"):
        read(exported(3))
    assert read(exported(3), offsets="utf-16")[0] == read(exported(2))[0]
    assert read(exported(3), offsets="code-points")[0][0].mentions[0].text == "nee pain"


@pytest.mark.parametrize(("end", "warning"), [(10, "with the punctuation"), (6, "look shifted"), (9, "")])
def test_ends_that_look_off_by_one_are_noticed_without_quotations(read, end, warning):
    notes = Notes()
    find_problems({"train": read(json.dumps({"text": "knee pain, now", "label": [[0, end, "Sign"]]}))[0]}, notes)
    assert [warning in each for each in notes.warnings()] == [True] * bool(warning)


def test_one_text_shows_for_its_whole_file_that_crlf_counts_as_one(read):
    records = [{"text": "a\r\nknee pain", "label": [[2, 6, "X"]]}, {"text": "a\r\nb\r\nc d", "label": [[6, 7, "X"]]}]

    def texts(records, **options):
        return [d.mentions[0].text for d in read("\n".join(map(json.dumps, records)), **options)[0]]

    assert texts(records) == ["knee", "d"]
    assert texts(records, offsets="code-points") == ["kne", "c"]
    assert [texts(records[1:]), texts(records[1:], offsets="crlf-as-one")] == [["c"], ["d"]]


def test_every_mention_that_cuts_a_token_is_listed(read):
    mentions, notes = [{"label": "X", "spans": [span]} for span in ([0, 3], [5, 9], [11, 13])], Notes()
    documents, _ = read(
        json.dumps({"text": "knee pain now", "tokens": [[0, 4], [5, 9], [10, 13]], "mentions": mentions})
    )
    find_problems({"train": documents}, notes)
    [warning] = notes.warnings()
    assert warning.endswith("tokens: 2 (first: corpus, line 1, 'kne'; then corpus, line 1, 'ow')")
