import json
from itertools import count, islice

import numpy as np
import pandas
import pytest

import rerankner
from rerankner.corpus.formats.jsonl import to_line

TEXTS = ["", " \r\n", "👩‍⚕️ Cafe\u0301\u200b </s> [SEP]\r\nKnee pain.\x00", "word " * 700]


@pytest.fixture(scope="module")
def model(eager_model):
    return rerankner.load(str(eager_model))


def test_offsets_slice_the_text_as_it_was_given(model):
    documents = model.predict(TEXTS)
    assert [document.text for document in documents] == TEXTS
    assert [bool(document.mentions) for document in documents] == [False, False, True, True]
    for document in documents:
        for mention in document.mentions:
            assert mention.text == " ".join(document.text[start:end] for start, end in mention.spans)
            assert mention.label in model.labels
            assert 0 < mention.confidence <= 1


def test_a_document_keeps_everything_but_its_mentions(model):
    old = rerankner.Mention(spans=((0, 4),), label="Old")
    [found] = model.predict([rerankner.Document(text="Knee pain", id=4, mentions=(old,), extra={"ward": 9})])
    assert (found.id, found.extra, old in found.mentions) == (4, {"ward": 9}, False)


def test_records_and_files_give_what_their_texts_do(model, write):
    record = {"id": "4", "text": "Knee pain", "ward": "9"}
    folder = write({"a.csv": "id,text,ward\n4,Knee pain,9", "b.csv": "body\nKnee pain"})
    expected = model.predict([rerankner.Document(text="Knee pain", id="4", extra={"ward": "9"})])
    assert model.predict([record]) == model.predict(folder / "a.csv") == expected
    assert model.predict(rerankner.read(folder / "b.csv", text_field="body"))[0].mentions == expected[0].mentions
    assert list(record) == ["id", "text", "ward"]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("one text", "takes a list"),
        (pandas.DataFrame({"body": ["a"]}), "index 0: there is no 'text' key"),
        (pandas.Series(["a", None]), "index 1: 'text' must be a string"),
        ([{"body": "a"}], "index 0: there is no 'text' key"),
        (["a", None], "index 1 must be a string"),
        (["\ud83d"], "surrogate"),
    ],
)
def test_what_is_not_a_list_of_texts_is_refused(model, texts, message):
    with pytest.raises(rerankner.InputError, match=message):
        model.predict(texts)


def test_a_text_gets_the_same_answer_alone_and_in_any_company(model, sample):
    texts = [document.text for document in sample["dev"][:12]]
    for text, together in zip(texts, model.predict([*texts, *TEXTS]), strict=False):
        [alone] = model.predict([text])
        assert alone == together
        assert [m.confidence for m in alone.mentions] == pytest.approx(
            [m.confidence for m in together.mentions], abs=1e-4
        )


def test_a_stream_does_not_wait_for_the_end_of_its_input(model):
    endless = ("" if number else "Knee pain" for number in count())
    assert [bool(document.mentions) for document in islice(model.stream(endless), 2)] == [True, False]


@pytest.mark.parametrize(
    "options",
    [{"threshold": 50}, {"threshold": "0.5"}, {"threshold": float("nan")}, {"nbest": 0}, {"nbest": 4}, {"nbest": True}],
)
def test_a_wrong_option_is_refused_at_once(model, options):
    with pytest.raises(rerankner.InputError, match=f"^{next(iter(options))} is"):
        model.stream([], **options)


def test_a_mistyped_workspace_is_not_created(tmp_path):
    with pytest.raises(rerankner.InputError, match="No job has run"):
        rerankner.load("name", workspace=tmp_path / "typo")
    assert not (tmp_path / "typo").exists()


def test_a_caller_may_say_that_each_line_is_a_sentence(eager_model):
    model, text = rerankner.load(eager_model), "It began when she\nfell."
    found = (model.predict([text], nbest=1, sentence_per_line=each)[0] for each in (True, None))
    assert [len(document.readings) for document in found] == [2, 1]


def test_pandas_rows_are_documents_whose_ids_and_other_keys_are_plain(model):
    [expected] = model.predict(["Knee pain"])
    frame = pandas.DataFrame({"body": ["Knee pain"] * 2, "note": [7, None], "dose": [np.arange(2), None]}, index=[5, 9])
    for given, options, ids in (
        (frame["body"], {}, [5, 9]),
        (frame, {"text_field": "body"}, [5, 9]),
        (frame, {"text_field": "body", "id_field": "note"}, [7, None]),
        (frame.rename(columns={"body": "text", "note": "id"}), {}, [7, None]),
        ([{"id": np.int64(3), "text": "Knee pain"}, rerankner.Document(id=np.int32(4), text="Knee pain")], {}, [3, 4]),
    ):
        found = model.predict(given, **options)
        assert [(d.id, type(d.id), d.mentions) for d in found] == [(id, type(id), expected.mentions) for id in ids]
    assert [json.loads(to_line(d))["dose"] for d in model.predict(frame, text_field="body")] == [[0, 1], None]
