"""One sentence in every format, each as its own tools write it."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rerankner import InputError

TEXT = "Müller had hip and knee pain"
WORDS = TEXT.split()
FLAT = {("PER", "Müller"), ("ADR", "knee pain")}
NESTED = FLAT | {("PART", "knee")}
GAPPED = NESTED | {("ADR", "hip pain")}
TAGS = ["B-PER", "O", "O", "O", "B-ADR", "I-ADR"]
SPANS = [(0, 1, "PER"), (4, 6, "ADR"), (4, 5, "PART")]
CHARACTERS = [(0, 6, "PER"), (19, 28, "ADR"), (19, 23, "PART")]


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def array(*records):
    return json.dumps(records, ensure_ascii=False, indent=1)


def regions():
    return [{"start": s, "end": e, "text": TEXT[s:e], "labels": [label]} for s, e, label in CHARACTERS]


def task(*annotations):
    return {"id": 1, "data": {"text": TEXT}, "annotations": list(annotations)}


def answer(values, **flags):
    return {"result": [{"type": "labels", "value": value} for value in values], **flags}


def bioc(label, quoted, *spans):
    locations = "".join(f'<location offset="{offset}" length="{length}"/>' for offset, length in spans)
    return f'<annotation><infon key="type">{label}</infon>{locations}<text>{quoted}</text></annotation>\n'


def knowtator(label, quoted, *spans):
    offsets = "".join(f'<span start="{start}" end="{end}"/>' for start, end in spans)
    return (
        f'<annotation><mention id="{quoted}"/>{offsets}<spannedText>{quoted}</spannedText></annotation>\n'
        f'<classMention id="{quoted}"><mentionClass id="{label}">x</mentionClass></classMention>\n'
    )


def ace(label, start, end):
    extent = f'<extent><charseq START="{start + 8}" END="{end + 7}">{TEXT[start:end]}</charseq></extent>'
    head = '<head><charseq START="0" END="0">A</charseq></head>'
    return f'<entity TYPE="{label}">\n<entity_mention>{extent}{head}</entity_mention></entity>\n'


FIXTURES = {
    "columns": ({"a": "".join(f"{w} {t}\n" for w, t in zip(WORDS, TAGS, strict=True))}, FLAT),
    "spreadsheet": ({"a": "Word,Tag\n" + "".join(f"{w},{t}\n" for w, t in zip(WORDS, TAGS, strict=True))}, FLAT),
    "huggingface": ({"a": lines({"id": "0", "tokens": WORDS, "ner_tags": TAGS})}, FLAT),
    "documents": (
        {"a": lines({"text": TEXT, "mentions": [{"label": c, "spans": [[s, e]]} for s, e, c in CHARACTERS]})},
        NESTED,
    ),
    "bartner": ({"a": lines({"sentences": [WORDS[:2], WORDS[2:]], "ners": [[[0, 0, "PER"]], [[2, 3, "ADR"]]]})}, FLAT),
    "dygie": (
        {
            "a": lines(
                {
                    "doc_key": "d",
                    "sentences": [WORDS[:2], WORDS[2:]],
                    "ner": [[[0, 0, "PER"]], [[4, 5, "ADR"]]],
                    "clusters": [],
                }
            )
        },
        FLAT,
    ),
    "e2e-coref": (
        {
            "a": lines(
                {"doc_key": "d", "sentences": [WORDS[:2], WORDS[2:]], "speakers": [], "clusters": [[[0, 0], [4, 5]]]}
            )
        },
        {("Mention", "Müller"), ("Mention", "knee pain")},
    ),
    "dai": (
        {"a": f"Document: d\nNothing here\n\n\nDocument: d\n{TEXT}\n0,0 PER|4,5 ADR|4,4 PART|2,2,5,5 ADR\n\n"},
        GAPPED,
    ),
    "shibuya": ({"a": f"{TEXT}\n0,1 PER|4,6 ADR|4,5 PART\n\nNothing here\n\n\n"}, NESTED),
    "statnlp": ({"a": f"Nothing here\nNN RB\n\n\n{TEXT}\nNNP VBD NN CC NN NN\n0,1 PER|4,6 ADR|4,5 PART\n\n"}, NESTED),
    "w2ner": (
        {
            "a": array(
                {
                    "sentence": WORDS,
                    "ner": [
                        {"index": i, "type": c}
                        for i, c in (([0], "PER"), ([4, 5], "ADR"), ([4], "PART"), ([2, 5], "ADR"))
                    ],
                }
            )
        },
        GAPPED,
    ),
    "locate-and-label": (
        {"a": array({"tokens": WORDS, "entities": [{"start": s, "end": e, "type": c} for s, e, c in SPANS]})},
        NESTED,
    ),
    "cnn-nested": (
        {
            "a": lines(
                {"tokens": WORDS, "entity_mentions": [{"start": s, "end": e, "entity_type": c} for s, e, c in SPANS]}
            )
        },
        NESTED,
    ),
    "doccano": ({"a": lines({"id": 1, "text": TEXT, "label": CHARACTERS, "Comments": []})}, NESTED),
    "label-studio": ({"a": array(task(answer(regions()), answer([], was_cancelled=True)))}, NESTED),
    "brat": (
        {
            "a.txt": f"Note\n{TEXT}\n",
            "a.ann": "T1\tPER 5 11\tMüller\nT2\tADR 24 28;29 33\tknee pain\nT3\tPART 24 28\tknee\n"
            "T4\tADR 29 33;16 19\tpain hip\n#1\tAnnotatorNotes T4\tunsure\nN1\tReference T1 db:1\tM\n",
        },
        GAPPED,
    ),
    "pubtator": (
        {"a": "7|t|Müller had\n7|a|hip and knee pain\n7\t0\t6\tMüller\tPER\n7\t19\t28\tknee pain\tADR\tD1\tx\n\n"},
        FLAT,
    ),
    "bioc": (
        {
            "a": '<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE collection SYSTEM "BioC.dtd">\n'
            "<collection><document><id>7</id>\n"
            f"<passage><offset>0</offset><text>Müller had</text>{bioc('PER', 'Müller', (0, 6))}</passage>\n"
            f"<passage><offset>11</offset><text>hip and knee pain</text>\n{bioc('ADR', 'knee pain', (19, 9))}"
            f"{bioc('PART', 'knee', (19, 4))}{bioc('ADR', 'hip pain', (11, 3), (24, 4))}"
            "</passage></document></collection>\n"
        },
        GAPPED,
    ),
    "knowtator": (
        {
            "text/a.txt": TEXT,
            "xml/a.txt.knowtator.xml": f'<annotations textSource="a.txt">\n{knowtator("PER", "Müller", (0, 6))}'
            f"{knowtator('ADR', 'knee pain', (19, 28))}{knowtator('PART', 'knee', (19, 23))}"
            f"{knowtator('ADR', 'hip ... pain', (11, 14), (24, 28))}</annotations>",
        },
        GAPPED,
    ),
    "ace": (
        {
            "a.sgm": f"<DOC><DOCID>A&amp;B</DOCID>\n<TEXT>{TEXT}</TEXT></DOC>",
            "a.apf.xml": f"<source_file><document>\n{''.join(ace(c, s, e) for s, e, c in CHARACTERS)}"
            "</document></source_file>",
        },
        NESTED,
    ),
    "share": (
        {
            "reports/a.txt": TEXT,
            "gold/a.txt": "a.txt||Disease_Disorder||C1||19||28\na.txt||Disease_Disorder||CUI-less||11||14||24||28\n",
        },
        {("Disease_Disorder", "knee pain"), ("Disease_Disorder", "hip pain")},
    ),
    "conll2012": (
        {
            "a": "#begin document (nw/a); part 000\n"
            + "".join(
                f"nw/a   0   {index}   {word}   NN   *   -   -   -   -   {cell}   (ARG0*)   -\n"
                for index, (word, cell) in enumerate(zip(WORDS, ["(PER)", "*", "*", "*", "(ADR*", "*)"], strict=True))
            )
            + "\n#end document\n"
        },
        FLAT,
    ),
    "genia": (
        {
            "a": '<set><article><title>\n<sentence><cons sem="G#other_name">Müller</cons> had '
            '<cons sem="G#DNA_family">'
            '<cons sem="G#RNA_molecule"><cons sem="G#protein_molecule">hip</cons></cons>-and</cons>'
            " knee pain</sentence>\n"
            "</title></article></set>"
        },
        {("protein", "hip"), ("DNA", "hip -and")},
    ),
}


def found(documents):
    return {(mention.label, mention.text) for document in documents for mention in document.mentions}


@pytest.mark.parametrize("format", FIXTURES)
def test_every_format_is_detected_and_read(write, read_at, format):
    files, expected = FIXTURES[format]
    corpus, warnings = read_at(write(files))
    assert (corpus.format, found(corpus.documents)) == (format, expected)
    assert len(warnings) == (format == "genia")
    assert read_at(write(files), format=format)[0] == corpus


@pytest.mark.parametrize("format", FIXTURES)
@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-32", "\n"), ("cp1252", "\r")]
)
def test_files_read_the_same_however_they_were_saved(write, read_at, format, encoding, line_end):
    files, expected = FIXTURES[format]
    corpus, warnings = read_at(
        write({name: text.replace("\n", line_end).encode(encoding) for name, text in files.items()})
    )
    assert (corpus.format, found(corpus.documents)) == (format, expected)
    assert any("Windows-1252" in warning for warning in warnings) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("format", "old", "new", "message"),
    [
        ("spreadsheet", "had,O", "had,,O", "line 3: expected 2 cells"),
        ("spreadsheet", "had,O", '"had,O', "line 3: not valid CSV"),
        ("huggingface", ', "I-ADR"', "", "line 1: there are 6 tokens but 5 tags"),
        ("huggingface", '"B-PER"', "1", "line 1: the tags are numbers.*tag_names"),
        ("bartner", "[2, 3,", "[2, 4,", "line 1: .* needs 0 <= start <= end <= 3; ends are inclusive"),
        ("dygie", "[4, 5,", "[0, 1,", "line 1: .* needs 2 <= start <= end <= 5"),
        ("e2e-coref", "[4, 5]", '"x"', "line 1: expected a cluster's mention"),
        ("dai", "4,5 ADR", "4,6 ADR", "line 7: .* does not fit 6 words with inclusive ends"),
        ("shibuya", "here\n\n", "here\n0-1 PER\n", "line 5: expected mentions such as"),
        ("statnlp", "4,6", "4,7", "line 7: .* does not fit"),
        ("w2ner", "\n }\n]", "", r"line 3\d: not valid JSON"),
        ("locate-and-label", '"end": 6', '"end": 7', "line 2: .* ends are exclusive"),
        ("cnn-nested", '"start": 0', '"start": "a"', "line 1: expected a mention with whole numbers"),
        ("doccano", "28,", "29,", "line 1: .* needs an end <= 28"),
        ("label-studio", '"was_cancelled": true', '"id": 2', "line 2: the document 1 has annotations that disagree"),
        ("brat", "PART 24 28", "PART 24", r"a\.ann, line 3: expected a line such as"),
        ("brat", "PART 24 28", "PART 28 24", r"a\.ann, line 3: .* start < end"),
        ("pubtator", "7\t19", "8\t19", "line 4: expected a title line"),
        ("pubtator", "\t19\t", "\t-1\t", "line 4: expected a start as a whole number"),
        ("bioc", "<offset>11", "<offset>99999999999", "line 5: the passage starts at"),
        ("bioc", "</collection>", "", "not valid XML"),
        ("knowtator", '<mention id="knee"/>', "", "line 6: expected a <mention>"),
        ("ace", 'START="8"', 'START="x"', "line 3: expected START as a whole number"),
        ("share", "||24||28", "||24", "line 2: expected 'report"),
        ("conll2012", "   *)   ", "   *   ", "line 6: the mention that opens here is not closed"),
        ("conll2012", "(ADR*", "*", r"line 7: this \) in column 11 closes no mention"),
        ("conll2012", "#end document", "", "line 1: .* no '#end document'"),
        ("genia", "<set>", '<!DOCTYPE set [<!ENTITY a "aaaa">]><set>', "line 1: the XML declares an entity"),
        ("genia", "<set>", '<!DOCTYPE set [<!ENTITY a SYSTEM "a.txt">]><set>', "line 1: the XML declares an entity"),
        ("genia", "knee", "<b>" * 200, "line 2: the XML is nested beyond the limit of 100"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(write, read_at, format, old, new, message):
    files = FIXTURES[format][0]
    assert any(old in text for text in files.values())
    with pytest.raises(InputError, match=message):
        read_at(write({name: text.replace(old, new) for name, text in files.items()}))


def test_ends_that_could_be_either_kind_are_never_guessed(write, read_at):
    folder = write({"a": f"{TEXT}\n0,1 PER\n"})
    with pytest.raises(InputError, match=r"--format.* dai .* shibuya"):
        read_at(folder)
    assert found(read_at(folder, format="dai")[0].documents) == {("PER", "Müller had")}
    assert found(read_at(folder, format="shibuya")[0].documents) == {("PER", "Müller")}
    assert read_at(write({"b": f"{TEXT}\n0,0 PER\n"}))[0].format == "dai"


def test_share_2014_has_single_bars_and_attributes(write, read_at):
    pipes = "a.txt|19-28|C1|no|null|patient\na.txt|11-14,24-28|C2|yes|0-6|patient\n"
    corpus, warnings = read_at(
        write({"text/a.txt": TEXT, "text/b.txt": "Well", "pipe/a.pipe.txt": pipes, "pipe/b.pipe.txt": ""})
    )
    assert (found(corpus.documents), len(corpus.documents)) == (FIXTURES["share"][1], 2)
    assert [(m.concepts, m.attributes) for m in corpus.documents[0].mentions] == [
        (("C2",), {"Negated": True, "Subject": "patient"}),
        (("C1",), {"Negated": False, "Subject": "patient"}),
    ]
    assert "cues, the words that show an attribute, left out: 1" in warnings[0]


def test_spaces_that_an_editor_left_after_a_pubtator_title_shift_nothing(read):
    assert found(read(FIXTURES["pubtator"][0]["a"].replace("\n", "  \n"))[0]) == FLAT


def test_other_exports_of_the_annotation_tools(read):
    entities = [{"id": 1, "label": label, "start_offset": s, "end_offset": e} for s, e, label in CHARACTERS]
    documents, [warning] = read(lines({"text": TEXT, "entities": entities, "relations": [{"type": "has"}]}))
    assert (found(documents), "cannot be understood, left out: 1" in warning) == (NESTED, True)
    assert found(read(array({"text": TEXT, "label": regions(), "annotator": 1, "annotation_id": 2}))[0]) == NESTED
    assert found(read(array(task(answer([]), answer(regions(), ground_truth=True))))[0]) == NESTED
    with pytest.raises(InputError, match="has no annotation"):
        read(array(task()))
    assert read(array(task()), missing_annotations="skip")[0] == []


def test_numbered_tags_take_their_names_from_parquet_or_a_setting(read):
    names = ["O", "B-PER", "B-ADR", "I-ADR"]
    record = {"tokens": WORDS, "ner_tags": [names.index(tag) for tag in TAGS]}
    features = {"info": {"features": {"ner_tags": {"feature": {"names": names, "_type": "ClassLabel"}}}}}
    pq.write_table(pa.Table.from_pylist([record], metadata={"huggingface": json.dumps(features)}), file := io.BytesIO())
    assert found(read(file.getvalue())[0]) == found(read(lines(record), tag_names=names)[0]) == FLAT
    with pytest.raises(InputError, match="not valid Parquet"):
        read(file.getvalue()[:-20])


@pytest.mark.parametrize(
    "sheet",
    [
        'Sentence #,Word,POS,Tag\nSentence: 1,NA,X,B-LOC\n,",",X,O\n,null,X,O\nSentence: 2,"""",X,O\n',
        'Ward notes;;\n;;\nTOKEN;LABEL;SENTENCE_ID\nNA;B-LOC;1\n;;\n,;O;1\nnull;O;1\n"""";O;2\n;;\n',
        'sep=;\n"token" ; "ner_tag"\nNA ; B-LOC\n,;O\nnull;O\n;\n"""";O\n',
        'Token\tLabel\nNA\tB-LOC\n,\tO\nnull\tO\n\nToken\tLabel\n"\tO\n',
        'NA,B-LOC\n",",O\nnull,O\n\n"""",O\n',
    ],
)
def test_spreadsheets_as_people_keep_them(read, sheet):
    documents, warnings = read(sheet)
    assert ([document.text for document in documents], found(documents), warnings) == (
        ["NA , null", '"'],
        {("LOC", "NA")},
        [],
    )
