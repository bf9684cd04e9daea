"""Linking with a combiner that was never fitted, as a job with no annotated ids does."""

import numpy as np
import pytest

from rerankner.corpus.document import Document, mention_in
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.text.names import words_of
from rerankner.corpus.vocabulary import Name
from rerankner.facts.concepts.alignment import learn_vectors
from rerankner.facts.concepts.index import Names
from rerankner.facts.concepts.learned import LearnedName, learn_names, linked_labels, still_meant
from rerankner.facts.concepts.phrases import abbreviations, expanded
from rerankner.facts.concepts.store import load_linker, write_concepts
from rerankner.facts.concepts.vectors import unit
from rerankner.facts.evidence import Evidence
from rerankner.facts.policy import FactPolicy

SYNONYMS = {
    "D1": ["Kidney Failure", "Failure, Renal"],
    "D2": ["Liver Failure", "Hepatic Failure"],
    "D3": ["Heart Failure"],
    "D4": ["Kidney Cyst", "Renal Cyst"],
    "D5": ["Kidney Stone", "Renal Stone"],
    "D6": ["Kidney Injury"],
    "D7": ["Liver Injury"],
    "D8": ["Diabetes Mellitus, Type 1"],
    "D9": ["Diabetes Mellitus, Type 2"],
    "D10": ["Ménière's Disease"],
    "D11": ["糖尿病"],
}
ROWS = [Name(f"M:{id}", name, "Disease") for id, names in SYNONYMS.items() for name in names]
ROWS += [Name("M:C1", "Physostigmine", "Chemical"), Name("M:C2", "Heart Failure", "Chemical")]


def names_of(rows):
    return Names.of(rows, Notes())


@pytest.fixture(scope="module")
def make_linker(make_network, tmp_path_factory):
    network = make_network()
    embeddings = network.encoder.get_input_embeddings().weight.detach().numpy()

    def make(rows=ROWS, learned=()):
        vectors = learn_vectors(names := names_of(rows), learned, network.subwords, embeddings, lambda *_: None)
        write_concepts(folder := tmp_path_factory.mktemp("concepts"), names, learned, vectors, lambda *_: None)
        return load_linker(folder, network.subwords, ["Disease", "Chemical", "Dose"])

    return make


@pytest.fixture(scope="module")
def linker(make_linker):
    return make_linker()


def marked(text, label="Disease"):
    """Its mentions are in braces."""
    parts, mentions, plain = text.replace("}", "{").split("{"), [], text.replace("{", "").replace("}", "")
    for number in range(1, len(parts), 2):
        start = sum(map(len, parts[:number]))
        mentions.append(mention_in(plain, [(start, start + len(parts[number]))], label))
    return Document(text=plain, mentions=tuple(mentions))


def linked(linker, text, label="Disease"):
    return [
        each.concepts for each in FactPolicy(linker).answered(marked(text, label), None, Evidence(), "found").mentions
    ]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("{RENAL failure}", ["D1"]),
        ("{kidney failures}", ["D1"]),
        ("{kidny failure}", ["D1"]),
        ("{type 2 diabetes}", ["D9"]),
        ("{Meniere disease}", ["D10"]),
        ("{糖尿病}", ["D11"]),
        ("{heart failure}", ["D3"]),  # and not the chemical of that name
        ("{renal and hepatic failure}", ["D1", "D2"]),
        ("Heart failure (HF) is common. In {HF}, it", ["D3"]),
        ("Hepatic failure (HF) is rare. In {HF}, it", ["D2"]),
        ("{zzyzx quux}", []),
        ("{%}", []),
    ],
)
def test_a_mention_gets_the_concepts_that_fit_or_none(linker, text, ids):
    assert linked(linker, text) == [tuple(f"M:{id}" for id in ids)]


def test_a_name_in_brackets_shares_its_neighbours_concept(linker):
    assert linked(linker, "{physostigmine} ({eserine})", "Chemical") == [("M:C1",)] * 2
    assert linked(linker, "{eserine}", "Chemical") == [()]


def test_nobody_looks_at_a_label_that_the_vocabulary_is_not_for(linker):
    assert linked(linker, "{heart failure}", "Dose") == [None]


def test_synonyms_teach_what_words_mean(linker):
    spelling, meaning = unit(linker.retriever.vectors.of_words(["renal", "kidney", "liver"])).transpose(1, 0, 2)
    assert meaning[0] @ meaning[1] > 0.2 + max(meaning[0] @ meaning[2], spelling[0] @ spelling[1])


def test_the_same_names_give_the_same_index(linker, make_linker):
    assert np.array_equal(make_linker().retriever.index.codes, linker.retriever.index.codes)


def test_names_from_training_are_used_with_the_vocabularys_ids_and_without_a_vocabulary(make_linker):
    learned = [LearnedName("uraemia", "Disease", ("D1",), 3), LearnedName("gout", "Disease", ("D99",), 1)]
    assert linked(make_linker(learned=learned), "{Uraemia}, {gout}") == [("M:D1",), ("D99",)]
    assert linked(make_linker((), learned), "{uraemias}, {gout}, {flu}") == [("D1",), ("D99",), ()]


def test_only_phrases_with_a_concept_are_learned():
    text = "Ann Lee has  Gout, gout and flu"
    mentions = [((0, 7), "Name", None), ((13, 17), "D", ("1",)), ((19, 23), "D", ("X:1",)), ((28, 31), "D", ())]
    document = Document(text=text, mentions=tuple(mention_in(text, [s], kind, concepts=c) for s, kind, c in mentions))
    assert learn_names([document, document]) == (LearnedName("gout", "D", ("1",), 2),)


def test_labels_are_matched_by_name_or_by_the_ids_in_training():
    names, taught = names_of(ROWS), [LearnedName("uraemia", "Finding", ("D1",), 1)]
    searched = {"disease": {"Disease", None}, "Finding": {"Disease", None}}
    assert linked_labels(["disease", "Finding", "Dose"], names, taught) == searched
    unlabelled = names_of([Name("D1", "Kidney Failure", None)])
    assert [*linked_labels(["Finding", "Dose"], unlabelled, [])] == ["Finding", "Dose"]
    assert [*linked_labels(["Finding", "Dose"], unlabelled, taught)] == ["Finding"]


def test_learned_names_go_when_their_concepts_do():
    learned = [LearnedName(id.lower(), "Disease", (id,), 1) for id in ("D1", "D2", "D3", "D4", "D99")]
    old, fewer = names_of(ROWS), names_of([row for row in ROWS if row.id != "M:D4"])
    assert [each.text for each in still_meant(learned, old, fewer)] == ["d1", "d2", "d3", "d99"]
    assert still_meant(learned, old, names_of([Name("Z", "Other", None)])) == []


@pytest.mark.parametrize(
    ("text", "short", "long"),
    [
        ("with acute renal failure (ARF) and", "ARF", "acute renal failure"),
        ("in {overactive bladder} ({OAB})", "OAB", "overactive bladder"),
        ("{cardiac arrest} (CA; n = 3)", "CAs", "cardiac arrest"),
        ("gastrointestinal (GI) bleeding", "GI bleeding", "gastrointestinal bleeding"),
        ("gastrointestinal (GI) bleeding", "gastrointestinal (GI) bleeding", "gastrointestinal bleeding"),
        ("was rare (USA)", "USA", "USA"),
    ],
)
def test_abbreviations_are_expanded(text, short, long):
    assert expanded(short, abbreviations(marked(text))) == long


def test_a_names_words_are_bounded():
    assert words_of("IL-2R\N{GREEK SMALL LETTER ALPHA}") == words_of("il2 r\N{GREEK SMALL LETTER ALPHA}")
    assert sum(map(len, words_of("x" * 10_000 + " y" * 10_000))) < 100
