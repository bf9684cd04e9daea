from dataclasses import replace

from rerankner.tasks.entities.task import NerTask
from rerankner.training.folds import Fold


def test_every_sentence_is_held_out_once_with_its_document_and_no_copy_of_it_is_trained_on(easy):
    examples = NerTask.learn(easy["train"]).examples([*easy["train"][:20], easy["train"][0]])
    examples = [replace(example, id=f"{n // 3}.{n % 3}") for n, example in enumerate(examples)]
    folds = [Fold(number, 4) for number in range(4)]
    assert sorted(e.id for fold in folds for e in fold.held_out(examples)) == [e.id for e in examples]
    for fold in folds:
        held_out, training = fold.held_out(examples), fold.training(examples)
        assert {e.id[0] for e in held_out}.isdisjoint(e.id[0] for e in training)
        assert {e.words for e in held_out}.isdisjoint(e.words for e in training)
        assert len(held_out) + len(training) >= len(examples) - 1
    assert [len(fold.held_out(examples[:6])) for fold in folds] == [2, 2, 1, 1]  # of two documents
