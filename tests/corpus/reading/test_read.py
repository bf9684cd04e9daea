from dataclasses import astuple

import pytest

from rerankner import InputError
from rerankner.corpus.checks import statistics
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.read import read_corpus
from rerankner.corpus.reading.source import Notes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x81\tO\n", "not in UTF-8, Windows-1252.*`encoding`"),
        ("a\tO\n".encode("utf-16-le"), "NUL bytes"),
        ("\nJust some prose.\n", "line 2: cannot tell the format"),
    ],
)
def test_what_cannot_be_read_is_refused(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize("word", ["μg", "£3", "→", "±", "°C", "é"])
def test_utf8_is_never_taken_for_windows_1252_however_short(read, word):
    [document], warnings = read(f"{word}\tO\n")
    assert (document.text, warnings) == (word, [])


@pytest.mark.parametrize(("encoding", "word"), [("cp1251", "Москва"), ("shift_jis", "東京"), ("utf-16-le", "Oslo")])
def test_any_other_encoding_can_be_named_and_a_byte_order_mark_overrules_it(write, read_at, encoding, word):
    folder = write({"a.tsv": f"{word}\tB-LOC\n".encode(encoding), "b.tsv": f"{word}\tB-LOC\n".encode("utf-8-sig")})
    corpus, warnings = read_at(folder, encoding=encoding)
    assert ([document.text for document in corpus.documents], warnings) == ([word, word], [])


def test_folders_and_globs_are_read_in_order_of_name(tmp_path):
    folder = tmp_path / "notes [2026]"
    (folder / "deep").mkdir(parents=True)
    for name, word in (("b.tsv", "two"), ("a.tsv", "one"), ("deep/c.tsv", "three"), (".hidden", "no")):
        (folder / name).write_text(f"{word}\tO\n")

    def texts(location):
        return [document.text for document in read_corpus(str(location), ReadOptions(), Notes()).documents]

    assert texts(folder) == ["one", "two", "three"]
    assert texts(folder / "*.tsv") == ["one", "two"]
    with pytest.raises(InputError, match=r"There is no file .*a\.tvs\. Did you mean 'a\.tsv'"):
        texts(folder / "a.tvs")


NOTE = {"a.txt": "Knee pain", "a.ann": "T1\tSign 0 9\tKnee pain\n"}


def ids(corpus):
    return [document.id for document in corpus.documents]


def test_an_empty_annotation_file_is_a_negative_or_skipped_and_counted_either_way(write, read_at):
    folder = write({**NOTE, "b.txt": "Fine", "b.ann": "", "c.txt": "", "c.ann": "\n"})
    corpus, [warning] = read_at(folder)
    assert [len(document.mentions) for document in corpus.documents] == [1, 0, 0]
    assert "taken to have no entities (see `empty_annotations`): 2" in warning
    corpus, [warning] = read_at(folder, empty_annotations="skip")
    assert (ids(corpus), "skipped (see `empty_annotations`): 2" in warning) == (["a"], True)


def test_a_missing_annotation_file_is_an_error_unless_skipped(write, read_at):
    folder = write({**NOTE, "b.txt": "Never annotated", "README.txt": "About", "annotation.conf": "[entities]"})
    with pytest.raises(InputError, match=r"b\.txt has no annotation file.*missing_annotations"):
        read_at(folder)
    corpus, warnings = read_at(folder, missing_annotations="skip")
    assert ids(corpus) == ["a"]
    assert [warning.partition(" (")[0][-14:] for warning in warnings] == ["passed over: 2", "on, skipped: 1"]


def test_annotations_need_their_text_which_may_be_in_a_sibling_folder(write, read_at):
    folder = write({"cadec/text/a.txt": NOTE["a.txt"], "cadec/original/a.ann": NOTE["a.ann"], "far/away/z.ann": ""})
    assert ids(read_at(folder / "cadec")[0]) == ids(read_at(folder / "cadec/original")[0]) == ["a"]
    assert ids(read_at(folder / "cadec/text/a.txt")[0]) == ["a"]
    with pytest.raises(InputError, match=r"needs its text, z\.txt"):
        read_at(folder / "far")
    write({"cadec/meddra/a.ann": "TT1\t10003239 0 9\tKnee pain\n"})
    with pytest.raises(InputError, match="the document a has annotations that disagree"):
        read_at(folder / "cadec")


def test_a_folder_of_two_formats_is_refused_until_one_is_named(write, read_at):
    folder = write({"a.tsv": "Ow\tB-Sign\n", "b.jsonl": '{"text": "Fine", "mentions": []}'})
    with pytest.raises(InputError, match=r"columns \(a.tsv\) and documents \(b.jsonl\).*--format"):
        read_at(folder)
    corpus, [warning] = read_at(folder, format="columns")
    assert ([document.text for document in corpus.documents], "b.jsonl" in warning) == (["Ow"], True)


def test_a_file_that_is_not_like_the_others_is_not_passed_over(write, read_at):
    with pytest.raises(InputError, match=r"b\.tsv, line 1"):
        read_at(write({"a.tsv": "Ow\tB-Sign\n", "b.tsv": "Ow\n"}))


def test_labels_are_renamed_and_then_selected(write, read_at):
    folder = write({"a.tsv": "a\tB-A\tB-B\nb\tB-C\tO\n"})
    corpus, warnings = read_at(folder, rename={"A": "B", "c": "D"}, labels=["B"])
    assert [(mention.label, mention.text) for mention in corpus.documents[0].mentions] == [("B", "a")]
    assert "left out: 1" in warnings[0]
    assert "`rename` that the data lacks: 1 (first: 'c'" in warnings[1]


@pytest.mark.parametrize(
    ("name", "format", "expected"),
    [
        # Documents, sentences, mentions, overlapping and discontinuous; None where no count is published.
        ("genia/GENIAcorpus3.02.tgz", "genia", (None, 18546, 56015, 10263, 0)),
        ("genia/w2ner/train.json", "w2ner", (None, 15023, 45144, 7997, 0)),
        ("genia/w2ner/dev.json", "w2ner", (None, 1669, 5365, 1067, 0)),
        ("genia/w2ner/test.json", "w2ner", (None, 1854, 5506, 1199, 0)),
        ("genia/other-layouts/locate-and-label.test.json", "locate-and-label", (None, 1854, 5506, None, 0)),
        ("genia/other-layouts/statnlp.test.data", "statnlp", (None, 1855, 5596, None, 0)),
        ("genia/other-layouts/layered.test.iob2", "columns", (None, 1854, 5474, None, 0)),
        ("genia/other-layouts/cnn-nested.test.jsonlines", "cnn-nested", (None, 1732, 5119, None, 0)),
        ("ncbi-disease/conll/train.tsv", "columns", (None, 5432, 5145, 0, 0)),
        ("ncbi-disease/conll/devel.tsv", "columns", (None, 923, 787, 0, 0)),
        ("ncbi-disease/conll/test.tsv", "columns", (None, 940, 960, 0, 0)),
        ("ncbi-disease/pubtator/NCBItrainset_corpus.txt", "pubtator", (None, None, 5134, 0, 0)),
        ("ncbi-disease/pubtator/NCBIdevelopset_corpus.txt", "pubtator", (None, None, 787, 0, 0)),
        ("ncbi-disease/pubtator/NCBItestset_corpus.txt", "pubtator", (None, None, 960, 0, 0)),
        ("wnut17/wnut17train.conll", "columns", (None, 3394, 1975, 0, 0)),
        ("wnut17/emerging.dev.conll", "columns", (None, 1009, 836, 0, 0)),
        ("wnut17/emerging.test.annotated", "columns", (None, 1287, 1079, 0, 0)),
        ("phee/phee-brat.tar.gz::train", "brat", (2898, None, 18037, None, 380)),
        ("phee/phee-brat.tar.gz::dev", "brat", (961, None, 6090, None, 123)),
        ("phee/phee-brat.tar.gz::test", "brat", (968, None, 6166, None, 116)),
        ("bc5cdr/CDR_TrainingSet.BioC.xml", "bioc", (500, None, 9562, None, 73)),
        ("bc5cdr/CDR_DevelopmentSet.BioC.xml", "bioc", (500, None, 9759, None, 43)),
        ("bc5cdr/CDR_TestSet.BioC.xml", "bioc", (500, None, 9924, None, 37)),
        ("bc5cdr/CDR_TestSet.PubTator.txt", "pubtator", (500, None, 9809, None, 0)),
        ("litbank/entities-tsv.tar.gz", "columns", (None, 8562, 13912, 3881, 0)),
        ("litbank/entities-brat.tar.gz", "brat", (100, None, 13912, 3881, 0)),
        ("germeval2014/NER-de-dev.tsv", "columns", (None, 2200, 2886, 407, 0)),
        ("uner-ewt/en_ewt-ud-dev.iob2", "columns", (None, 2001, 966, 0, 0)),
        ("wlp/wlp-brat.tar.gz::dev", "brat", (123, None, None, None, None)),
        ("craft", "knowtator", (3, None, 840, None, 14)),
        ("ontogum/news5.conll", "conll2012", (5, None, None, None, 0)),
    ],
)
def test_real_corpora_give_their_known_counts(corpora, read_at, name, format, expected):
    corpus, warnings = read_at(corpora / name)
    assert [warning for warning in warnings if "misread" in warning] == []
    found = astuple(statistics(corpus.documents))
    assert corpus.format == format
    assert tuple(None if known is None else count for count, known in zip(found, expected, strict=False)) == expected
