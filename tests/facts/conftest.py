"""Short notes with every kind of fact, which a tiny model learns in seconds."""

import csv
import random

import pytest

from rerankner.corpus.document import Document, Relation, mention_in

DRUGS = {"naproxen": "C1", "ibuprofen": "C2", "methotrexate": "C3", "erythromycin": "C4", "aspirin": "C5"}
SIGNS = {"nausea": "S1", "rash": "S2", "headache": "S3", "dizziness": "S4", "cough": "S5", "fever": "S6"}


def note(rng, id):
    """The first drug causes a sign in its own sentence, and by its concept the one that follows "then"."""
    (drug, other), (caused, denied, later) = rng.sample(sorted(DRUGS), 2), rng.sample(sorted(SIGNS), 3)
    middle = rng.choice([f"No {denied} on {other}.", f"She has {denied} and takes {other}."])
    text = f"He took {drug} and had {caused}. {middle} Then came {later}."

    def found(word, **attributes):
        label, ids = ("Drug", DRUGS) if word in DRUGS else ("Sign", SIGNS)
        spans = [(text.index(word), text.index(word) + len(word))]
        return mention_in(text, spans, label, concepts=(ids[word],), attributes=attributes or None)

    mentions = (
        found(drug),
        found(caused, Negated=False, Time="past"),
        found(denied, Negated=middle.startswith("No"), Time="now"),
        found(other),
        found(later, Negated=False, Time="past"),
    )
    relations = (
        Relation(label="Causes", head=0, tail=1),
        Relation(label="Leads to", head_concept=DRUGS[drug], tail_concept=SIGNS[later]),
    )
    return Document(text=text, id=id, mentions=mentions, relations=relations)


@pytest.fixture(scope="session")
def notes():
    rng = random.Random(0)
    distinct = [*{each.text: each for each in (note(rng, f"n{number}") for number in range(150))}.values()]
    return {"train": distinct[:70], "dev": distinct[70:100], "test": distinct[100:125]}


@pytest.fixture(scope="session")
def write_vocabulary():
    def write(path, rows):
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("id", "label", "name"), *rows])
        return path

    return write


@pytest.fixture(scope="session")
def vocabulary_rows():
    named = [(f"X:{id}", "drug", name.title()) for name, id in DRUGS.items()]
    named += [(f"X:{id}", "sign", name.title()) for name, id in SIGNS.items() if name != "fever"]
    return [*named, ("X:C2", "drug", "Advil"), ("X:S7", "sign", "Kidney Failure"), ("X:S8", "sign", "Liver Failure")]
