import json
import random
import re
from dataclasses import replace

import pytest

from rerankner import Document
from rerankner.corpus.chains import LABEL
from rerankner.corpus.document import OURS, TokenisedSentence, document_of_words
from rerankner.corpus.formats.jsonl import to_json
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.writing import write_corpus


def written(path, documents, format):
    write_corpus(documents, path, format, Notes(), allow_loss=False)
    return path.read_text()


def sentence(*words):
    return [document_of_words([TokenisedSentence(words, [])], None)]


def drawn(chance, format, number):
    def word():
        return "".join(chance.choices("''\"=+-@,;a1", k=chance.randint(1, 4)))

    label = "X" if format == "columns" else LABEL
    sentences = [TokenisedSentence([word(), word()], [([0], label)]) for _ in range(chance.randint(1, 2))]
    if format == "columns":
        return document_of_words(sentences, None)
    document = document_of_words(sentences, f"{word()}{number}:000")
    mentions = tuple(replace(mention, cluster=0) for mention in document.mentions)
    return replace(document, mentions=mentions, extra={OURS: {"speakers": [f"{word()}a" for _ in document.tokens]}})


@pytest.mark.parametrize("format", ["columns", "conll2012"])
def test_no_cell_is_a_formula_and_all_read_back_the_same(tmp_path, read_at, format):
    chance = random.Random(0)
    for _ in range(150):
        documents = [drawn(chance, format, number) for number in range(chance.randint(1, 2))]
        path = tmp_path / chance.choice(["a.tsv", "a.CSV"])
        cells = re.split("[\t\n,;]", written(path, documents, format))
        assert [cell for cell in cells if re.match(r'"*([=@]|[+-].)', cell)] == []
        assert read_at(path, format=format)[0].documents == documents


def test_an_escaped_file_is_recognised_without_help(tmp_path, read_at):
    documents = sentence("=1+1", "'=x", "-")
    notice, *rows = written(tmp_path / "a.tsv", documents, None).splitlines()
    assert (notice[0], rows) == ("#", ["'=1+1\tO", "''=x\tO", "-\tO", ""])
    corpus, warnings = read_at(tmp_path / "a.tsv")
    assert (corpus.documents, warnings) == (documents, [])


@pytest.mark.parametrize(("name", "words"), [("a.conll", ["=1+1", "'=x"]), ("a.tsv", ["-", "+", "'=x", "a=b"])])
def test_nothing_is_escaped_or_undone_without_need(tmp_path, read_at, name, words):
    assert written(tmp_path / name, sentence(*words), None) == "".join(f"{word}\tO\n" for word in words) + "\n"
    assert read_at(tmp_path / name)[0].documents == sentence(*words)


def test_json_holds_no_character_that_drives_a_terminal(tmp_path):
    text = "a\x1bb\x7f\\\x9b\x9f\xa1"
    assert to_json(text) == '"a\\u001bb\\u007f\\\\\\u009b\\u009f\xa1"'.encode()
    assert json.loads(to_json(text)) == text
    assert "\x9b" not in written(tmp_path / "a.json", [Document(text=text, mentions=())], "w2ner")


def test_in_a_file_named_csv_a_tab_does_not_make_a_sign_stand_alone(tmp_path, read_at):
    documents = sentence("+", "'-", "a")
    assert written(tmp_path / "a.csv", documents, "columns").splitlines()[1:3] == ["'+\tO", "''-\tO"]
    assert read_at(tmp_path / "a.csv")[0].documents == documents
