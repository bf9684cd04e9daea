"""A prediction's concepts, attributes and relations, on a terminal, in the API's schema, in MLflow and in spaCy."""

from dataclasses import replace
from types import SimpleNamespace

import pandas
import pytest

from rerankner import Document
from rerankner.cli.mention_table import print_mentions
from rerankner.corpus.document import mention_in
from rerankner.corpus.formats.jsonl import to_record
from rerankner.predict.server.app import FoundDocument


def test_the_terminal_shows_names_true_attributes_and_relations(with_facts, capsys):
    given = Document(text="Ow", mentions=(mention_in("Ow", [(0, 2)], "[b]", attributes={"\x1b[2J": "a\nb"}),))
    print_mentions([with_facts, given])
    assert " ".join(capsys.readouterr().out.split()) == (
        f"{with_facts.text} Drug Xarelto 90% Rivaroxaban (MESH:D1) 80% Drug tea 90% no concept 80% "
        "Sign rash 90% Exanthema (S1) 80%, Negated 70% "
        "Sign hip … pain 90% Hip pain (S2), Arthralgia (S3) 80%, Severity: high 70% "
        "Causes Xarelto -> hip … pain 60% Worsens Xarelto -> hip … pain 55% "
        "CID Rivaroxaban (D1) -> Arthralgia (S3) 50% Ow [b] Ow \\x1b[2J: a b"
    )


def test_the_apis_schema_has_every_key(with_facts):
    record = to_record(with_facts)
    assert FoundDocument.model_validate(record).model_dump(mode="json", exclude_unset=True) == record
    assert FoundDocument.model_validate(record).model_extra == {"id": "n1"}


def test_the_pyfunc_has_a_column_of_relations_only_if_its_model_gives_them(with_facts):
    from rerankner.backends.mlflow.pyfunc import RerankNER

    def answer(document):
        pyfunc = RerankNER()
        pyfunc._model = SimpleNamespace(
            predict=lambda texts: [document], outputs=["relations"] * (document.relations is not None)
        )
        return pyfunc.predict(None, pandas.DataFrame({"text": [document.text]})).to_dict("records")

    for relations in (with_facts.relations, (), None):
        assert answer(document := replace(with_facts, id=None, relations=relations)) == [to_record(document)]


@pytest.mark.parametrize("way", ["DocBin", "n_process"])
def test_spacy_keeps_them_in_a_stored_doc(with_facts, way, read):
    spacy = pytest.importorskip("spacy")
    from spacy.tokens import Doc, DocBin

    from rerankner.predict.spacy import fill, set_extensions

    set_extensions()
    unlinked = replace(with_facts.mentions[2], concepts=None, concept_names=None)
    found = replace(with_facts, mentions=(*with_facts.mentions[:2], unlinked, with_facts.mentions[3]))
    doc, vocabulary = fill(spacy.blank("en")(found.text), found, "sc"), spacy.blank("en").vocab
    stored = DocBin(docs=[doc]).to_bytes()
    if way == "DocBin":
        [doc] = DocBin().from_bytes(stored).get_docs(vocabulary)
    else:  # as one process sends it to another
        doc = Doc(vocabulary).from_bytes(doc.to_bytes())

    assert [span.kb_id_ for span in doc.spans["sc"]] == ["MESH:D1", "NIL", "", "S2|S3"]
    assert (doc.ents[0].kb_id_, doc.ents[0]._.concept_names) == ("MESH:D1", ["Rivaroxaban"])
    for span, record in zip(doc.spans["sc"], to_record(found)["mentions"], strict=True):
        for key in ("concepts", "concept_names", "concept_confidence", "attributes", "attribute_confidences"):
            assert span._.get(key) == record.get(key)
    first, _, last = doc._.relations
    assert (first["head"].text, first["tail"].text, first["confidence"]) == ("Xarelto", "hip and knee pain", 0.6)
    assert last == to_record(found)["relations"][2]
    assert [m.concepts for m in read(stored)[0][0].mentions] == [m.concepts for m in found.mentions]
