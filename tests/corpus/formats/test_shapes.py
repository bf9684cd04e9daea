"""The same two sentences, in the many shapes that people keep them in."""

import csv
import io
import json

import openpyxl
import pyarrow as pa
import pytest

from rerankner import InputError

SENTENCES = [["Mira", "Voltan", "joined", "us", "in", "Oslo", "."], ["#tbt", "Oren", "left", "at", "last"]]
TAGS = [["B-PER", "I-PER", "O", "O", "O", "B-LOC", "O"], ["O", "B-PER", "O", "O", "O"]]
TEXTS = [" ".join(words) for words in SENTENCES]
SPANS = [[[0, 11, "PER"], [25, 29, "LOC"]], [[5, 9, "PER"]]]
EXPECTED = [(TEXTS[0], [("PER", "Mira Voltan"), ("LOC", "Oslo")]), (TEXTS[1], [("PER", "Oren")])]
NAMES = ["O", "B-PER", "I-PER", "B-LOC"]
NUMBERS = [[NAMES.index(tag) for tag in tags] for tags in TAGS]


def seen(documents):
    return [(document.text, [(m.label, m.text) for m in document.mentions]) for document in documents]


def word_rows(row, heading="", between="\n", spell=str):
    blocks = [
        "".join(
            row.format(s=s, i=i, w=word, t=spell(tag), pos=("NNP", "VBD", "IN")[i % 3]) + "\n"
            for i, (word, tag) in enumerate(zip(words, tags, strict=True), start=1)
        )
        for s, (words, tags) in enumerate(zip(SENTENCES, TAGS, strict=True), start=1)
    ]
    return heading + between.join(blocks)


def table(*rows, delimiter=","):
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows(rows)
    return file.getvalue()


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def each(make):
    return [make(*given) for given in zip(TEXTS, SENTENCES, TAGS, SPANS, strict=True)]


def objects(spans, label="label"):
    return [{"start": start, "end": end, label: name} for start, end, name in spans]


def regions(spans):
    return json.dumps([{"start": start, "end": end, "labels": [label]} for start, end, label in spans])


PAIRS = each(lambda text, _, __, spans: (text, {"entities": [*map(tuple, spans)]}))
SPAN_ROWS = [(text, *span) for text, spans in zip(TEXTS, SPANS, strict=True) for span in spans]
CONLLU = "{i}\t{w}\t_\t{pos}\t_\t_\t0\tdep\t_\tSpaceAfter=No|name={t}"

SHAPES = {
    "a document's name and offsets": word_rows("note_a\t{i}0\t{i}5\t{w}\t{t}"),
    "ids of words": word_rows("s{s}_w{i} {w} {pos} {t}"),
    "sentence numbers and no blank lines": word_rows("{s}\t{w}\t{t}", between=""),
    "word numbers and no blank lines": word_rows("{i} {w} {t}", between=""),
    "every cell in quotes": word_rows('"{i}"\t"{w}"\t"{t}"'),
    "parts of speech first": word_rows("{pos} {w} {t}"),
    "span rows with spaces after the commas": table(["text", "start", "end", "label"], *SPAN_ROWS).replace(",", ", "),
    "span rows as JSON": lines(dict(zip(("text", "start", "end", "label"), row, strict=True)) for row in SPAN_ROWS),
    "pandas' index on an empty row": word_rows("{s}{i},{w},{t}", ",word,tag\n", "19,,\n"),
    "unknown headings above a comment": word_rows("{w}\t{t}\tO", "TOKEN\tNE-COARSE\tNE-FINE\n# hipe:date = 1900\n"),
    "tags first": word_rows("{t}\t{w}"),
    "unknown headings": word_rows("{w}\t{t}", "mot\tétiquette\n"),
    "unknown headings in CSV": word_rows("{s};{w};{pos};{t}", "phrase;mot;nature;étiquette\n", ""),
    "CSV with no headings": word_rows("{s},{w},{t}", between=""),
    "pandas' index in TSV": word_rows("{s}{i}\t{w}\t{t}", "\tword\ttag\n"),
    "entities under an unknown heading": word_rows("{w},{pos},{t}", "Word,Tag,Gold standard\n"),
    "offsets beside the words": word_rows("{w},{i},{i}9,{t}", "token,start,end,label\n"),
    "0 for O": word_rows("{w} {t}", spell=lambda tag: tag.replace("O", "0") if tag == "O" else tag),
    "_ for O": word_rows("{w}\t{t}", spell=lambda tag: "_" if tag == "O" else tag),
    "no prefix, and Other": word_rows("{w} {t}", spell=lambda tag: tag[2:] or "OTHER"),
    "a suffix after a hyphen": word_rows("{w} {t}", spell=lambda tag: tag if tag == "O" else f"{tag[2:]}-{tag[0]}"),
    "a lower-case prefix": word_rows("{w},{t}", spell=lambda tag: tag[0].lower() + tag[1:]),
    "a glued prefix": word_rows("{w} {t}", spell=lambda tag: tag.replace("-", "")),
    "a colon": word_rows("{w} {t}", spell=lambda tag: tag.replace("-", ":")),
    "CoNLL-U": word_rows(CONLLU, "# sent_id = 1\n"),
    "other keys for tags": lines(each(lambda _, words, tags, __: {"words": words, "ner": tags})),
    "parts of speech under tags": lines(
        each(lambda _, words, tags, __: {"tokens": words, "tags": ["NN"] * len(tags), "labels": tags})
    ),
    "numpy's lists": table(
        ["tokens", "ner_tags"], *each(lambda _, w, t, __: [str(x).replace("',", "'") for x in (w, t)])
    ),
    "JSON's lists in TSV": table(
        ["Words", "Labels"], *each(lambda _, w, t, __: map(json.dumps, (w, t))), delimiter="\t"
    ),
    "a sentence and a list": table(["Sentence", "Tag"], *each(lambda text, _, tags, __: [text, tags])),
    "a sentence and its tags": table(["text", "labels"], *each(lambda text, _, tags, __: [text, " ".join(tags)])),
    "spans in a cell": table(["text", "entities"], *each(lambda text, _, __, spans: [text, [*map(tuple, spans)]])),
    "Label Studio's CSV": table(
        ["annotation_id", "annotator", "label", "text"], *each(lambda text, _, __, spans: [1, 1, regions(spans), text])
    ),
    "spaCy's JSON for a Doc": lines(each(lambda text, _, __, spans: {"text": text, "ents": objects(spans)})),
    "Rasa's JSON": lines(each(lambda text, _, __, spans: {"text": text, "entities": objects(spans, "entity")})),
    "pairs as JSON Lines": lines(PAIRS),
    "pairs in Python": f"# Checked in May\nTRAIN_DATA = {PAIRS!r}\n",
    "pairs without the key": json.dumps([*zip(TEXTS, SPANS, strict=True)]),
    "NER Annotator": json.dumps({"classes": ["PER", "LOC"], "annotations": PAIRS}),
    "span rows with other headings": table(
        ["Sentence", "Start char", "End char", "Entity type"], *SPAN_ROWS, delimiter=";"
    ),
    "span rows with inclusive ends": table(
        ["text", "begin", "end", "type", "mention"], *[(t, s, e - 1, label, t[s:e]) for t, s, e, label in SPAN_ROWS]
    ),
    "Rasa's YAML": 'version: "3.1"\nnlu:\n- intent: news\n  examples: |\n'
    '    - [Mira Voltan]{"entity": "PER", "value": "M"} joined us in [Oslo](LOC:oslo) .\n'
    "    - #tbt [Oren](PER) left at last\n- synonym: oslo\n  examples: |\n    - Christiania\n",
    "elements": '<PER>Mira Voltan</PER> joined us in <ENAMEX TYPE="LOC">Oslo</ENAMEX> .\n'
    "#tbt <PER>Oren</PER> left at last",
    "marks in a table": 'id,text\n1,[Mira Voltan](PER) joined us in [Oslo](LOC) .\n2,"#tbt [Oren](PER) left at last"',
    "OpenNLP": "<START:PER> Mira Voltan <END> joined us in <START:LOC> Oslo <END> .\n"
    "#tbt <START:PER> Oren <END> left at last\n",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_documents(write, read_at, shape):
    corpus, warnings = read_at(write({"a": SHAPES[shape]}) / "a")
    assert seen(corpus.documents) == EXPECTED
    assert len(warnings) == shape.startswith(("unknown headings", "span rows with inclusive"))


@pytest.mark.parametrize(
    "content",
    [
        word_rows("{w} {t}", spell=NAMES.index),
        word_rows("{s},{w},{t}.0", "sentence,word,tag\n", spell=NAMES.index),
        table(["tokens", "ner_tags"], *[(w, str(n).replace(",", "")) for w, n in zip(SENTENCES, NUMBERS, strict=True)]),
    ],
    ids=["columns", "spreadsheet", "lists"],
)
def test_numbered_tags_need_their_names(read, content):
    with pytest.raises(InputError, match=r"line [12]: the tags are numbers.*`tag_names`"):
        read(content)
    assert seen(read(content, tag_names=NAMES)[0]) == EXPECTED
    with pytest.raises(InputError, match="expected a number below 3"):
        read(content, tag_names=NAMES[:3])


def test_the_quotes_that_excel_adds_to_tag_columns_are_taken_off(read):
    assert read('""""\tO\n"a,b"\tO\n"c"\tO\n')[0][0].text == '" a,b "c"'
    assert read('x\tO\n"\tO\n"a,b"\tO\n')[0][0].text == 'x " "a,b"'


@pytest.mark.parametrize("first", ["form,O\nof,O\n", "A,O\nform,O\n"])
def test_a_word_that_could_be_a_heading_is_a_word_if_it_has_a_tag(read, first):
    [document], _ = read(f"{first}Oslo,B-LOC\nlife,O\n.,O\n")
    assert len(document.tokens) == 5


@pytest.mark.parametrize("shape", ["Label Studio's CSV", "numpy's lists"])
def test_a_damaged_list_in_a_cell_is_named(read, shape):
    with pytest.raises(InputError, match=r"line 2: the cell under .* looks like a list, but it is neither"):
        read(SHAPES[shape].replace(": 0,", ": 0;").replace("'Mira' ", "'Mira' ... "))


def test_labels_that_only_look_like_tags_are_kept(read):
    [document], _ = read("Acme BRAND\nsells O\nus O\na O\npen ITEM\nand O\nB12 VITAMIN_B\n. O\n")
    assert [mention.label for mention in document.mentions] == ["BRAND", "ITEM", "VITAMIN_B"]


def test_empty_tags_stand_for_o_only_where_there_is_no_o(read):
    documents, [warning] = read(word_rows("{w},{t}", "Word,Tag\n", spell=lambda tag: tag.strip("O")))
    assert (seen(documents), "empty tag, taken to be in no mention: 8" in warning) == (EXPECTED, True)
    with pytest.raises(InputError, match="line 4: expected a tag"):
        read(word_rows("{w},{t}", "Word,Tag\n").replace("joined,O", "joined,"))


@pytest.mark.parametrize("heading", ["Prediction", "BERT"])
def test_a_second_opinion_is_not_a_second_layer(read, heading):
    documents, [warning] = read(word_rows("{w},{t},{t}", f"Word,Tag,{heading}\n").replace("us,O,O", "us,O,B-ORG"))
    assert (seen(documents), "not read (see `tag_columns`)" in warning) == (EXPECTED, True)


@pytest.mark.parametrize(
    "tags",
    [
        ["B-ORG", "I-ORG", "I-ORG|B-ORG", "I-ORG|I-ORG", "I-ORG"],
        ["B-ORG", "I-ORG", "B-ORG+I-ORG", "L-ORG+I-ORG", "L-ORG"],
        ["ORG_B", "ORG_I", "ORG_I|ORG_B", "ORG_I|ORG_I", "ORG_I"],
        ["B-ORG", "I-ORG", "I-ORG\tB-ORG", "I-ORG\tI-ORG", "I-ORG"],
        ["B-ORG\t_", "I-ORG\t_", "I-ORG\tB-ORG", "I-ORG\tI-ORG", "I-ORG\t_"],
    ],
    ids=["outermost first", "innermost first", "suffixes", "ragged", "a layer with _ for O"],
)
def test_stacked_tags_of_one_label_nest(read, tags):
    rows = [f"{word}\t{tag}\n" for word, tag in zip("Friends of Oslo Zoo Ltd".split(), tags, strict=True)]
    [document], warnings = read("".join(rows) + ("met\tO" + "\t_" * ("_" in tags[0]) + "\n"))
    assert ([mention.text for mention in document.mentions], warnings) == (["Friends of Oslo Zoo Ltd", "Oslo Zoo"], [])


def test_a_link_after_a_tag_is_no_part_of_its_label(read):
    documents, [warning] = read(word_rows("{w} {t}").replace("B-LOC", "B-LOC Q585"))
    assert (seen(documents), "more after some tags, not read" in warning) == (EXPECTED, True)
    [_, (_, [(label, _)])] = seen(read(word_rows("{w} {t}").replace("Oren B-PER", "Oren B-Type 2 case"))[0])
    assert label == "Type 2 case"


@pytest.mark.parametrize("text", ["One way or the other", "pain 0", "I came\nI saw\nI won", "See [this](page)"])
def test_a_text_beside_its_annotations_is_not_taken_for_a_corpus(write, read_at, text):
    assert read_at(write({"a.txt": text, "a.ann": "T1\tX 0 1\n"}) / "a.txt")[0].format == "brat"


@pytest.mark.parametrize(
    "content",
    [
        word_rows("{w}\t{t}").replace("Voltan", "\tI-PER\nVoltan"),
        word_rows("{w}\t{t}").replace("us\t", "\t\tO\nus\t"),
        word_rows("{w} {pos} {t}").replace("Oren IN B", "  SP B-PER\nOren IN I"),
        word_rows("{w},{t}", "Word,Tag\n").replace("us,", ",O\nus,"),
        lines(each(lambda _, words, tags, __: {"tokens": ["\n", *words], "ner_tags": ["O", *tags]})),
        lines(
            {"tokenized_text": [" ", *words], "ner": ner}
            for words, ner in zip(SENTENCES, [[[0, 2, "PER"], [6, 6, "LOC"]], [[2, 2, "PER"]]], strict=True)
        ),
    ],
    ids=["inside a mention", "a tab", "opening a mention", "CSV", "JSON", "GLiNER"],
)
def test_a_blank_word_is_left_out_and_counted(read, content):
    documents, [warning] = read(content)
    assert (seen(documents), warning.startswith("Blank words")) == (EXPECTED, True)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, content in sheets.items():
        sheet = book.create_sheet(name)
        for row in csv.reader(content.splitlines()):
            sheet.append([int(cell) if cell.isdecimal() else cell or None for cell in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("shape", ["CSV with no headings", "a sentence and a list", "span rows with inclusive ends"])
def test_a_sheet_is_read_as_the_same_table_would_be(write, read_at, shape):
    corpus, [warning, *_] = read_at(write({"a.xlsx": workbook(Guide="Mark every name.", Data=SHAPES[shape])}))
    assert (seen(corpus.documents), "a.xlsx [Guide]" in warning) == (EXPECTED, True)


def test_one_sheet_of_several_can_be_named(write, read_at):
    book = write({"a.xlsx": workbook(train=word_rows("{w},{t}", "Word,Tag\n"), test="Word,Tag\nOw,O")}) / "a.xlsx"
    assert seen(read_at(f"{book}::train")[0].documents) == EXPECTED
    corpus, [warning] = read_at(book)
    assert (len(corpus.documents), "BOOK.xlsx::SHEET" in warning) == (3, True)
    with pytest.raises(InputError, match=r"no sheet 'tset'.*Did you mean 'test'"):
        read_at(f"{book}::tset")
    with pytest.raises(InputError, match="not a valid Excel workbook"):
        read_at(write({"a.xlsx": book.read_bytes()[:-30]}))


def arrow(new=pa.ipc.new_stream, **columns):
    rows = pa.table(columns)
    with new(file := io.BytesIO(), rows.schema) as writer:
        writer.write(rows)
    return file.getvalue()


@pytest.mark.parametrize("new", [pa.ipc.new_stream, pa.ipc.new_file])
def test_a_saved_dataset_takes_its_tags_names_from_the_file_beside_it(write, read_at, new):
    files = {"data.arrow": arrow(new, tokens=SENTENCES, ner_tags=NUMBERS), "state.json": "{}"}
    files["dataset_info.json"] = json.dumps({"features": {"ner_tags": {"feature": {"names": NAMES}}}})
    files["cache-0a1b.arrow"] = files["data.arrow"]
    folder = write({"dataset_dict.json": "{}", **{f"train/{name}": content for name, content in files.items()}})
    corpus, warnings = read_at(folder / "train")
    assert (seen(corpus.documents), warnings) == (EXPECTED, [])
    with pytest.raises(InputError, match="has the splits test, train"):
        read_at(write({"test/data.arrow": files["data.arrow"]}))
    with pytest.raises(InputError, match="the tags are numbers"):  # another folder's names may not be its own
        read_at(write({"other/data.arrow": files["data.arrow"]}) / "other")
    with pytest.raises(InputError, match="not valid Arrow"):
        read_at(write({"train/data.arrow": files["data.arrow"][:300]}) / "train")


def test_one_table_of_spans_finds_its_texts_in_a_folder(write, read_at):
    rows = [(f"n{TEXTS.index(text)}", label, s, e, text[s:e]) for text, s, e, label in SPAN_ROWS]
    files = {"gold.tsv": table(["filename", "label", "off0", "off1", "span"], *rows, delimiter="\t")}
    folder = write(files | {f"txt/n{number}.txt": text for number, text in enumerate(TEXTS)})
    assert seen(read_at(folder)[0].documents) == seen(read_at(folder / "gold.tsv")[0].documents) == EXPECTED
