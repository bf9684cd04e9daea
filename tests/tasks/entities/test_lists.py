import random

from rerankner.network.grammar import first_pointer, to_entities
from rerankner.tasks.entities.lists import Lister
from rerankner.tasks.entities.task import NerTask


def test_a_made_up_list_is_all_mentions_of_the_training_data_with_those_inside_them(sample):
    task = NerTask.learn(sample["train"])
    examples, labels, rng = task.examples(sample["train"]), len(task.labels), random.Random(0)

    def mentions(example):
        for pointers, label in to_entities(example.target, labels):
            yield label, tuple(example.words[pointer - first_pointer(labels)] for pointer in pointers)

    known, lister = {each for example in examples for each in mentions(example)}, Lister(examples, labels, task.grammar)
    lists = [made for example in examples * 3 if (made := lister(example, rng))]
    assert 0.05 < len(lists) / (3 * len(examples)) < 0.2
    for made in lists:
        assert set(mentions(made)) <= known
        assert len({p for entity in to_entities(made.target, labels) for p in entity.pointers}) == len(made.words)
    assert not any(Lister(examples[:5], labels, task.grammar)(example, rng) for example in examples)
