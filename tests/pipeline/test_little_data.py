"""What a job makes of raw text, weak annotations and few documents, before any training."""

import json
import random
from dataclasses import replace

import pytest
import torch

from rerankner import InputError
from rerankner.config.job_file import read_job
from rerankner.config.presets import PRESETS
from rerankner.corpus.document import Document, Mention
from rerankner.corpus.formats.jsonl import to_line
from rerankner.corpus.reading.source import Notes
from rerankner.network.grammar import END
from rerankner.network.modules.scorer import MentionScorer, ScorerShape
from rerankner.pipeline.gathering import gather
from rerankner.pipeline.raw_text import read_raw
from rerankner.pipeline.splits import read_splits
from rerankner.tasks.entities.task import NerTask


@pytest.fixture
def job(write_job, tmp_path):
    def job(*, files=None, **settings):
        for name, content in (files or {}).items():
            is_text = isinstance(content, str)
            (tmp_path / name).write_bytes(content.encode() if is_text else b"".join(map(to_line, content)))
        given = {key.replace("__", "."): value for key, value in settings.items()}
        paths = {key: str(tmp_path / value) for key, value in given.items() if str(value).endswith((".jsonl", ".txt"))}
        return read_job(write_job(tmp_path), given | paths)

    return job


def lines(texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts)


def test_the_budget_of_raw_text_takes_the_same_sample_in_any_order(job):
    texts = [f"Note {number} {'word ' * (number % 7)}ends." for number in range(300)]

    def taken(texts):
        data = job(files={"raw.jsonl": lines(texts)}, data__raw="raw.jsonl", data__max_raw=200).data
        return read_raw(data, notes := Notes()), notes.warnings()

    sample, [warning] = taken(texts)
    assert 190 < sum(len(text.split()) for text in sample) <= 200
    assert f"left out: {300 - len(sample)} " in warning
    assert taken(random.Random(0).sample(texts * 2, 600))[0] == sample


def test_a_long_raw_text_is_cut_between_lines_with_nothing_lost(job):
    text = "".join(f"This is line {number}.\n" for number in range(3000))
    passages = read_raw(job(files={"book.txt": text}, data__raw="book.txt").data, Notes())
    assert len(passages) > 5
    assert sorted(line for each in passages for line in each.splitlines()) == sorted(text.splitlines())


def test_text_of_dev_and_test_is_left_out_of_raw_and_weak(job, easy):
    dev, test, other = easy["dev"][0], easy["test"][0], easy["train"][0]
    fresh = "This sentence is new, and much the longer of the two that the note has."
    files = {"raw.jsonl": lines([dev.text, f"{fresh}\n\n{test.text}"]), "weak.jsonl": [dev, other, test]}
    splits = read_splits(job(files=files, data__raw="raw.jsonl", data__weak="weak.jsonl"))
    assert [text.strip() for text in splits.raw] == [fresh]
    assert [(" ".join(each.words), each.partial) for each in splits.weak] == [(other.text, True)]
    assert sum("also in dev or test, left out" in warning for warning in splits.warnings) == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data__raw": "dev.jsonl"}, "All of data.raw is also in dev or test"),
        ({"data__weak": "test.jsonl"}, "All of data.weak is also in dev or test"),
        ({"data__raw": "missing.txt"}, "data.raw: "),
        ({"data__raw": "train.jsonl", "data__train": None}, "nothing to learn from"),
        ({"data__raw": "train.jsonl", "model__rerank": False}, "need the scorer"),
        ({"model__teacher": "notes"}, "needs data.raw"),
        ({"data__folds": 1}, "2 or more"),
        ({"data__folds": 3, "search__trials": 2}, "a search needs a dev split"),
        ({"data__folds": 3, "data__group": "patient"}, "no such key"),
    ],
)
def test_what_cannot_work_is_refused(job, settings, message):
    with pytest.raises(InputError, match=message):
        read_splits(job(**settings))


@pytest.mark.parametrize(
    ("documents", "settings", "folds"),
    [
        (120, {}, 5),
        (3, {}, 3),
        (800, {}, 2),
        (3000, {}, 0),
        (120, {"data__folds": 0}, 0),
        (120, {"data__dev": "dev.jsonl"}, 0),
        (120, {"search__trials": 2}, 0),
        (120, {"data__dev": "dev.jsonl", "data__folds": 4}, 4),
    ],
)
def test_by_default_there_are_as_many_folds_as_it_takes_to_judge_by(job, easy, documents, settings, folds):
    train = [replace(each := easy["train"][n % 120], text=f"{each.text} {n}") for n in range(documents)]
    made = job(files={"many.jsonl": train}, **{"data__train": "many.jsonl", "data__dev": None} | settings)
    gathered = gather(made.reading, Notes())
    held_out = [number for fold in gathered.folds for number in fold]
    assert (len(gathered.folds), "dev" in gathered.documents, len(held_out)) == (folds, not folds, len({*held_out}))
    if folds > 2:
        assert len(held_out) == len(gathered.documents["train"]) == documents + 30 * ("data__dev" in settings)


def test_no_model_of_a_fold_or_of_the_curve_sees_a_patient_whom_it_answers_for(job, easy):
    train = [replace(each, extra={"patient": number % 17}) for number, each in enumerate(easy["train"])]
    settings = {"data__train": "own.jsonl", "data__dev": None, "data__group": "patient"}
    splits = read_splits(job(files={"own.jsonl": train}, **settings))

    def patients(held_out):
        return {each.place[0] % 17 for each in held_out.training(splits.train)}

    assert all(patients(fold).isdisjoint(n % 17 for n in fold.documents) for fold in splits.folds.folds)
    pairs = [*splits.folds.smaller()]
    assert all(patients(one).isdisjoint(patients(other)) for one, other in pairs)
    quarter, half = (splits.folds.documents_without(one) for one, _ in pairs)
    assert 40 < half <= 60
    assert quarter == half // 2


def test_little_data_gets_enough_steps_unless_the_epochs_are_given(job):
    assert PRESETS["compact"].recipe.passes_over(40) == 5
    assert PRESETS["compact"].recipe.passes_over(4000) == job().recipe.passes_over(40) == 1


def test_an_unmarked_span_that_the_scorer_is_sure_of_is_not_pushed_down_in_a_partial_example(easy):
    task = NerTask.learn(easy["train"])
    example, scorer = (
        replace(task.examples(easy["train"])[0], target=(END,)),
        MentionScorer(8, 3, ScorerShape(2, False)),
    )

    def push(**changes):
        logits = torch.full((len(example.words), 2, 3), -6.0)
        logits[0, 0, 0] = 6
        scorer.loss(logits.requires_grad_(), [replace(example, **changes)]).backward()
        return logits.grad[0, 0, 0].item(), [*scorer.unmarked(logits.detach(), example)]

    full, [entity] = push()
    assert full == pytest.approx(1, abs=0.01)
    assert push(partial=True)[0] == pytest.approx(0, abs=0.01)
    assert push(chances=((entity, 0.7),))[0] == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("is_flat", [True, False])
def test_where_mentions_are_flat_a_span_that_overlaps_a_marked_one_is_known_to_be_none(is_flat):
    marked = Mention(spans=((4, 7),), label="Part", text="hip")
    document = Document(text="the hip hurts badly", mentions=(marked,))
    [example] = NerTask.learn([document]).examples([document])
    scorer = MentionScorer(8, 1, ScorerShape(2, False), is_flat=is_flat)
    logits = torch.full((4, 2, 1), 6.0, requires_grad=True)
    scorer.loss(logits, [replace(example, partial=True)]).backward()
    pushed_down = (logits.grad[:3, :, 0] > 0.5).nonzero().tolist()
    assert pushed_down == ([[0, 1], [1, 1]] if is_flat else [])  # "the hip" and "hip hurts"
