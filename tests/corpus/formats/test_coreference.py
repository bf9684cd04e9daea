import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rerankner import InputError
from rerankner.corpus.chains import chained, chains
from rerankner.corpus.document import TokenisedSentence, document_of_words
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.writing import write_corpus

COLUMNS = """\
#begin document (bc/show_0001); part 002
bc/show_0001  2  0  Ann    NNP  (TOP(S(NP*)  -  -  -  Host   (PERSON)  (4)
bc/show_0001  2  1  saw    VBD  (VP*         -  -  -  Host   *         -
bc/show_0001  2  2  her    PRP$ (NP*         -  -  -  Host   *         (4)|(7
bc/show_0001  2  3  cat    NN   *))))        -  -  -  Host   *         7)

bc/show_0001  2  0  It     PRP  (TOP(S(NP*)  -  -  -  Guest  *         (7)
bc/show_0001  2  1  ran    VBD  (VP*)))      -  -  -  Guest  *         -

#end document
"""
ONTONOTES = """\
<DOC DOCNO="bc/show_0001@0001@show@bc@en@on">
<TEXT PARTNO="002">
<COREF ID="4" TYPE="IDENT">Ann</COREF> saw <COREF ID="7" TYPE="IDENT"><COREF ID="4" TYPE="IDENT">her</COREF> \
<COREF ID="9" TYPE="APPOS" SUBTYPE="HEAD">cat</COREF></COREF>
<COREF ID="7" TYPE="IDENT">It</COREF> ran *T*-1
</TEXT>
</DOC>
"""
WORDS, CLUSTERS = [["Ann", "saw", "her", "cat"], ["It", "ran"]], [[[0, 0], [2, 2]], [[2, 3], [4, 4]]]
E2E = {"doc_key": "bc/show_0001_2", "sentences": WORDS, "clusters": CLUSTERS, "speakers": [["Host"] * 4, ["Guest"] * 2]}
DYGIE = {"doc_key": "show", "sentences": WORDS, "clusters": CLUSTERS, "ner": [[[0, 0, "PERSON"]], []]}
FILES = {
    "conll2012": COLUMNS,
    "litbank": "\n".join("\t".join(line.split()) if line[:2] == "bc" else line for line in COLUMNS.split("\n")).replace(
        "\t-\n", "\t\n"
    ),
    "ontonotes": ONTONOTES,
    "e2e": json.dumps(E2E),
    "dygie": json.dumps(DYGIE),
}


def texts(document):
    return [[mention.text for mention in chain] for chain in chains(document.mentions)]


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_chains(read, name, saved):
    [document], _ = read(saved(FILES[name]), layer="coreference")
    assert (document.text, texts(document)) == ("Ann saw her cat\nIt ran", [["Ann", "her"], ["her cat", "It"]])


def test_what_is_kept_beside_the_chains(read):
    [columns], [e2e], [marked] = (
        read(FILES[name], layer="coreference")[0] for name in ("conll2012", "e2e", "ontonotes")
    )
    assert columns.id == marked.id == "bc/show_0001:002"
    assert columns.extra["rerankner"]["speakers"] == e2e.extra["rerankner"]["speakers"] == ["Host"] * 4 + ["Guest"] * 2
    assert marked.extra["rerankner"] == {"appositions": [{"id": "9", "role": "HEAD", "spans": [[12, 15]]}]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ONTONOTES.replace("It</COREF>", "It"), "line 4: a <COREF> is never closed in the document bc/show_0001:002"),
        (ONTONOTES.replace("ran", "ran</COREF>"), "line 4: this </COREF> closes no mention"),
        (COLUMNS.replace("(7)", "7"), "line 7: expected -, (3, 3) or (3)"),
        (json.dumps(E2E | {"clusters": [[[4, 6]]]}), "needs 0 <= start <= end <= 5"),
        (json.dumps(E2E | {"clusters": [[4, 4]]}), "line 1: expected a cluster's mention as [start, end], but found 4"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(read, content, message):
    with pytest.raises(InputError) as refusal:
        read(content, layer="coreference")
    assert message in str(refusal.value)


def test_columns_are_written_back_with_their_layers(write, read_at):
    folder = write({"in": COLUMNS})
    before = read_at(folder / "in", layer="coreference")[0].documents
    assert write_corpus(before, folder / "out.v4_gold_conll", None, Notes(), allow_loss=False) == "conll2012"
    assert (
        "bc/show_0001\t2\t2\ther\tPRP$\t(NP*\t-\t-\t-\tHost\t*\t(0)|(1\n" in (folder / "out.v4_gold_conll").read_text()
    )
    assert read_at(folder / "out.v4_gold_conll")[0].documents == before
    with pytest.raises(InputError, match="whose cluster the brat format cannot hold: 4"):
        write_corpus(before, folder / "brat", "brat", Notes(), allow_loss=False)


@given(
    st.dictionaries(
        st.tuples(st.integers(0, 6), st.integers(0, 6)).map(sorted).map(tuple), st.integers(0, 2), min_size=1
    )
)
def test_any_chains_are_read_back_or_refused(tmp_path_factory, read_at, spans):
    document = document_of_words([TokenisedSentence(w, []) for w in (["#", "(1)", "-", "_"], ["2)", "*", "é"])], "#a b")
    document = replace(document, mentions=tuple(chained(document, *span, chain) for span, chain in spans.items()))
    path = tmp_path_factory.getbasetemp() / "chains.conll"
    if any(spans[a] == spans[b] and a[0] < b[0] <= a[1] < b[1] for a in spans for b in spans):
        with pytest.raises(InputError, match="cross another mention of their chain"):
            write_corpus([document], path, None, Notes(), allow_loss=False)
    else:
        write_corpus([document], path, None, Notes(), allow_loss=False)
        [back] = read_at(path)[0].documents
        assert (back.text, chains(back.mentions)) == (document.text, chains(document.mentions))


def test_litbank_as_published(corpora, read_at):
    documents = read_at(corpora / "litbank/coref-conll.tar.gz")[0].documents
    assert (len(documents), sum(len(document.mentions) for document in documents)) == (100, 29103)
