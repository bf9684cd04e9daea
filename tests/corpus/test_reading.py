import pytest

from rerankner import InputError
from rerankner.corpus.document import discontinuous, overlapping
from rerankner.corpus.options import ReadOptions
from rerankner.corpus.reading import read_corpus
from rerankner.corpus.source import Notes

FILES = {
    "columns": "Malmö\tB-LOC\nis\tO\n\nNA\tO\n",
    "documents": '{"text": "Malmö", "mentions": [{"label": "LOC", "spans": [[0, 5]]}]}\n{"text": "", "mentions": []}\n',
    "w2ner": '[\n{"sentence": ["Malmö"], "ner": [{"index": [0], "type": "LOC"}]}\n]\n',
}


@pytest.mark.parametrize("format", FILES)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(read, format, line_end, encoding):
    documents, warnings = read(FILES[format].replace("\n", line_end).encode(encoding))
    assert documents == read(FILES[format], format=format)[0]
    assert documents[0].mentions[0].text == "Malmö"
    assert len(warnings) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("é\tO\n".encode() + b"\xe9\tO\n", "line 2: byte 0xe9"),
        ("a\tO\n".encode("utf-16-le"), "NUL bytes"),
        ("\nJust some prose.\n", "line 2: cannot tell the format"),
    ],
)
def test_what_cannot_be_read_is_refused(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_folders_and_globs_are_read_in_order_of_name(tmp_path):
    folder = tmp_path / "notes [2026]"
    (folder / "deep").mkdir(parents=True)
    for name, word in (("b.tsv", "two"), ("a.tsv", "one"), ("deep/c.tsv", "three"), (".hidden", "no")):
        (folder / name).write_text(f"{word}\tO\n")

    def texts(location):
        return [document.text for document in read_corpus(str(location), ReadOptions(), Notes())]

    assert texts(folder) == ["one", "two", "three"]
    assert texts(folder / "*.tsv") == ["one", "two"]
    with pytest.raises(InputError, match=r"There is no file .*a\.tvs\. Did you mean 'a\.tsv'"):
        texts(folder / "a.tvs")


@pytest.mark.parametrize(
    ("name", "sentences", "mentions", "nested"),
    [
        ("genia/w2ner/train.json", 15023, 45144, 7997),
        ("genia/w2ner/dev.json", 1669, 5365, 1067),
        ("genia/w2ner/test.json", 1854, 5506, 1199),
        ("genia/other-layouts/layered.test.iob2", 1854, 5474, None),
        ("ncbi-disease/conll/train.tsv", 5432, 5145, 0),
        ("ncbi-disease/conll/devel.tsv", 923, 787, 0),
        ("ncbi-disease/conll/test.tsv", 940, 960, 0),
        ("wnut17/wnut17train.conll", 3394, 1975, 0),
        ("wnut17/emerging.dev.conll", 1009, 836, 0),
        ("wnut17/emerging.test.annotated", 1287, 1079, 0),
        ("germeval2014/NER-de-dev.tsv", 2200, 2886, 407),
        ("uner-ewt/en_ewt-ud-dev.iob2", 2001, 966, 0),
    ],
)
def test_real_corpora_give_their_known_counts(corpora, name, sentences, mentions, nested):
    documents = read_corpus(str(corpora / name), ReadOptions(), Notes())
    assert sum(len(document.sentences) for document in documents) == sentences
    assert sum(len(document.mentions) for document in documents) == mentions
    assert nested in (None, sum(len(overlapping(document.mentions)) for document in documents))
    assert not any(discontinuous(document.mentions) for document in documents)
