import random
from dataclasses import replace

import pytest

from rerankner import Document
from rerankner.network.grammar import ANY_LABEL, Match
from rerankner.tasks.entities.gazetteer import Gazetteer
from rerankner.tasks.entities.task import NerTask

NAMES = [("Failure, Renal", 2), ("acute renal failure", 2), ("Seizures", 2), ("IL2", 1), ("WAS", 2), ("Crohn's", 2)]
NAMES += [("Wilm Tumor", 2)]


def found(*sentences, names=NAMES):
    read = Gazetteer.of(names).reader()
    matches = [(words, each) for words in (tuple(text.split()) for text in sentences) for each in read(words)]
    return [(" ".join(words[start:end]), label) for words, (start, end, label) in matches]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("( Renal failure ) .", [("Renal failure", 2)]),
        ("acute renal failure", [("acute renal failure", 2)]),
        ("a seizure on IL - 2", [("seizure", 2), ("IL - 2", 1)]),
        ("It was WAS", [("WAS", 2)]),
        ("Crohn's", [("Crohn's", 2)]),
        ("Crohn ' s renal ( failure )", [("Crohn", 2)]),
        ("Wilm ' s tumor", [("Wilm ' s tumor", 2)]),
        ("renal and failure", []),
        (". ,", []),
    ],
)
def test_the_longest_name_is_found_however_it_is_written(text, wanted):
    assert found(text) == wanted


def test_an_abbreviation_is_found_from_its_definition_on_and_in_that_document_alone():
    defined = found("ARF", "acute renal failure ( ARF ) or seizures ( n = 3 )", "ARF again")
    assert [text for text, _ in defined] == ["acute renal failure", "ARF", "seizures", "ARF"]
    assert found("ARF again") == []


def test_a_vocabulary_in_capitals_has_no_acronyms():
    assert found("gout", names=[("GOUT", 1), ("RENAL FAILURE", 1), ("HEART FAILURE", 1)]) == [("gout", 1)]


def test_a_name_with_two_labels_is_for_any():
    assert found("lead", names=[("lead", 1), ("Lead", 2), ("lead", 1)]) == [("lead", ANY_LABEL)]
    assert found("lead", names=[]) == []


def test_training_hides_some_matches_and_finds_those_of_swapped_words(easy):
    drugs = {m.text for each in easy["train"] for m in each.mentions if m.label == "Drug"}
    task = replace(NerTask.learn(easy["train"]), gazetteer=Gazetteer.of((name, 1) for name in drugs))
    examples, rng = task.examples(easy["train"]), random.Random(0)
    assert all(len(each.matches) == 1 for each in examples)
    for change in (task.augmenter(examples), task.swapper(examples)):
        changed = [change(each, 1, rng) for each in examples]
        assert all(each.words[match.start] in drugs for each in changed for match in each.matches)
        assert 0.5 < sum(len(each.matches) for each in changed) / len(examples) < 0.9
    [(_, example)] = task.inputs(Document(text="No aspirin."), ())
    assert example.matches == (Match(1, 2, 1),)
