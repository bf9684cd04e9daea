"""Terms on a loaded model, in an export, and in the server."""

import json
import shutil
from contextlib import closing

import pandas
import pyarrow.parquet
import pytest

import rerankner
from rerankner import Document, InputError
from rerankner.corpus.document import overlapping
from rerankner.corpus.terms import Terms
from rerankner.predict.server.scheduler import Query, Scheduler
from rerankner.tasks.coreference.task import CorefTask

TEXTS = ["Knee pain on Xarelto.", "No rash."]
TERMS = "text,label,id\nxarelto,Drug,D1\n"


def drugs(model):
    return [(m.text, m.concepts, m.confidence) for d in model.predict(TEXTS) for m in d.mentions if m.label == "Drug"]


def test_terms_force_and_forbid_and_leave_the_rest_alone(portable_model, write, caplog):
    plain = rerankner.load(portable_model).predict(TEXTS)
    model = rerankner.load(portable_model, terms=write({"terms.csv": TERMS}) / "terms.csv")
    assert (drugs(model), model.labels) == ([("Xarelto", ("D1",), 1)], ("A", "B", "Drug"))
    assert model.predict(TEXTS)[1:] == plain[1:] == model.predict(TEXTS[1:])
    assert "Labels of terms that the model lacks, added to its own: 1 (first: 'Drug'." in caplog.text
    banned, *rest = plain[1].mentions
    forbidding = rerankner.load(portable_model, terms=pandas.DataFrame({"text": [banned.text], "label": [None]}))
    assert forbidding.predict(TEXTS)[1].mentions == tuple(m for m in rest if m.text != banned.text)


def test_they_travel_with_an_export_until_others_take_their_place(eager_model, cli, write):
    folder = write({"terms.csv": TERMS, "none.csv": "text,label\n"})
    cli("models", "export", eager_model, folder / "full", "--terms", folder / "terms.csv")
    cli("models", "export", folder / "full", folder / "portable", "--portable")
    cli("models", "export", folder / "portable", folder / "plain", "--terms", folder / "none.csv")
    assert [len(drugs(rerankner.load(folder / name))) for name in ("full", "portable", "plain")] == [1, 1, 0]
    assert drugs(rerankner.load(folder / "portable", terms=[{"text": "rash", "label": "Drug"}])) == [("rash", None, 1)]
    assert json.loads((folder / "portable/about.json").read_text())["terms"] == 1
    shutil.copyfile(folder / "none.csv", folder / "portable/terms.json")
    with pytest.raises(InputError, match=r"damaged: terms\.json"):
        rerankner.load(folder / "portable")


def test_every_output_of_predict_has_the_concept(portable_model, cli, write):
    folder = write({"terms.csv": TERMS, "a.txt": "Xarelto"})
    predict = ("predict", portable_model, folder / "a.txt", "--terms", folder / "terms.csv", "--output")
    for name in ("out.jsonl", "out.parquet", "out.csv"):
        assert cli(*predict, folder / name).exception is None
    assert json.loads((folder / "out.jsonl").read_text())["mentions"][0]["concepts"] == ["D1"]
    assert pyarrow.parquet.read_table(folder / "out.parquet")["mentions"][0][0]["concepts"].as_py() == ["D1"]
    assert pandas.read_csv(folder / "out.csv")[["concept", "concept_name"]].values.tolist() == [["D1", "xarelto"]]
    assert "would be lost" in str(cli(*predict, folder / "terms.csv").exception)


def test_the_server_answers_as_predict_does(portable_model):
    model = rerankner.load(portable_model, terms=[{"text": "Xarelto", "label": "Drug"}])
    with closing(Scheduler(model, max_requests=1, max_characters=1000)) as scheduler:
        scheduler.submit(query := Query([Document(text=text) for text in TEXTS], threshold=0, flat=True))
        assert query.answer.result(60)[1] == model.predict(TEXTS, threshold=0, flat=True)


def test_flat_answers_have_no_overlap(portable_model, cli, write, tmp_path):
    folder = shutil.copytree(portable_model, tmp_path / "nested")
    description = json.loads((folder / "model.json").read_text()) | {"overlaps": ["nested"]}
    (folder / "model.json").write_text(json.dumps(description))
    write({"terms.csv": "text,label\nknee pain,A\nknee,B\n", "a.txt": "Knee pain"})
    for options, count in (((), 2), (("--flat",), 1)):
        cli(
            "predict",
            folder,
            tmp_path / "a.txt",
            "--terms",
            tmp_path / "terms.csv",
            "--output",
            tmp_path / "out",
            *options,
        )
        [found] = rerankner.read(tmp_path / "out")
        assert (sum(m.confidence == 1 for m in found.mentions), bool(overlapping(found.mentions))) == (count, count > 1)
    with pytest.raises(InputError, match="flat leaves out"):
        rerankner.load(folder).predict([], flat=True, recall=0.5)


def test_coreference_takes_none():
    with pytest.raises(InputError, match="for entities"):
        CorefTask().with_terms(Terms())
