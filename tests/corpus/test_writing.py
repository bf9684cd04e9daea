import tempfile
from pathlib import Path

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from rerankner import Document, InputError
from rerankner.corpus.document import TokenisedSentence, document_of_words, mention_in
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.writing import write_corpus

LABELS = st.sampled_from(["A", "B-2", "cell_type", "É", "NP"])
WORDS = st.sampled_from(
    ["a", "O", "B-A", "#", "#tag", "1", "2", "NA", ",", '"', "😀", "Word", "Tag", "{", "<set>", "x y"]
)
TEXTS = st.lists(st.sampled_from([*"ab .\n\t😀é\u2028\ufeff", "\r\n", "... ", "It hurt. "]), max_size=25).map("".join)


@st.composite
def raw_documents(draw):
    documents = []
    for number, text in enumerate(draw(st.lists(TEXTS, min_size=1, max_size=3))):
        span = st.tuples(st.integers(0, len(text)), st.integers(0, len(text))).map(sorted)
        mentions = draw(st.lists(st.builds(mention_in, st.just(text), st.lists(span, max_size=3), LABELS), max_size=4))
        documents.append(Document(id=f"d{number}", text=text, mentions=tuple(sorted({m for m in mentions if m.spans}))))
    return documents


@st.composite
def sentences(draw, gaps):
    words = draw(st.lists(WORDS, min_size=1, max_size=6))
    indices = st.sets(st.integers(0, len(words) - 1), min_size=1).map(sorted)
    mention = st.tuples(indices if gaps else indices.map(lambda found: range(found[0], found[-1] + 1)), LABELS)
    return TokenisedSentence(words, draw(st.lists(mention, max_size=4)))


def through(read_at, documents, *formats):
    for format in formats:
        with tempfile.TemporaryDirectory() as folder:
            write_corpus(documents, Path(folder) / "corpus", format, Notes(), allow_loss=False)
            documents = read_at(Path(folder) / "corpus", format=format)[0].documents
    return documents


def content(documents):
    return [(d.text, d.tokens, d.sentences, set(d.mentions)) for d in documents]


@given(raw_documents())
def test_brat_survives_the_document_format(read_at, documents):
    assert through(read_at, documents, "brat", "documents", "brat") == documents


@given(st.lists(sentences(gaps=True), min_size=1, max_size=4))
def test_w2ner_survives_the_document_format(read_at, drawn):
    documents = [document_of_words([sentence], None) for sentence in drawn]
    assert content(through(read_at, documents, "w2ner", "documents", "w2ner")) == content(documents)


@given(st.lists(st.lists(sentences(gaps=False), min_size=1, max_size=3), min_size=1, max_size=3))
def test_tag_columns_survive_the_document_format(read_at, drawn):
    documents = [document_of_words(group, None) for group in drawn]
    assert content(through(read_at, documents, "columns", "documents", "columns")) == content(documents)


@given(raw_documents())
def test_raw_text_keeps_every_mention_when_it_is_written_as_words(read_at, documents):
    def squeezed(documents):
        return sorted((m.label, regex.sub(r"[\s\x1c-\x1f\p{Cf}]", "", m.text)) for d in documents for m in d.mentions)

    assert squeezed(through(read_at, documents, "w2ner")) == squeezed(documents)


@pytest.mark.parametrize(("format", "why"), [("columns", "discontinuous"), ("brat", "label has a space")])
def test_a_format_that_cannot_hold_a_mention_says_so_and_leaves_nothing(tmp_path, read_at, format, why):
    documents = [document_of_words([TokenisedSentence(["a", "b", "c"], [([0, 2], "Side effect"), ([1], "A")])], "d")]
    with pytest.raises(InputError, match=f"{why}.*: 1 .*'a c' in document d.*--allow-loss"):
        write_corpus(documents, tmp_path / "out", format, Notes(), allow_loss=False)
    assert list(tmp_path.iterdir()) == []
    write_corpus(documents, tmp_path / "out", format, notes := Notes(), allow_loss=True)
    assert why in notes.warnings()[0]
    assert [mention.text for mention in read_at(tmp_path / "out")[0].documents[0].mentions] == ["b"]


def test_an_id_cannot_choose_where_a_brat_file_goes_or_overwrite_another(tmp_path, read_at):
    documents = [
        Document(id=id, text=f"text {n}", mentions=()) for n, id in enumerate(["../up", ".x", "a", "A", None, None])
    ]
    write_corpus(documents, tmp_path / "out", "brat", Notes(), allow_loss=False)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len(read_at(tmp_path / "out")[0].documents) == 6
    with pytest.raises(InputError, match="in the way"):
        write_corpus(documents, tmp_path / "out", "brat", Notes(), allow_loss=False)


def test_a_mentions_other_keys_are_converted_or_said_to_be_left_out(cli, write, caplog):
    line = '{"text": "Ada", "mentions": [{"label": "PER", "spans": [[0, 3]], "text": "Ada", "by": {"id": 7}}]}\n'
    folder = write({"a.jsonl": line})
    cli("data", "convert", folder / "a.jsonl", folder / "b.jsonl")
    assert (folder / "b.jsonl").read_text() == line
    cli("data", "convert", folder / "a.jsonl", folder / "b.conll")
    assert "Other keys of mentions that the columns format cannot hold: 1" in caplog.text
