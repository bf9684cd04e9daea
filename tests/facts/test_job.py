"""One job with every output, and what users then do with its model."""

import json
from dataclasses import replace

import openpyxl
import pytest
import yaml
from mlflow import MlflowClient
from typer.testing import CliRunner

import rerankner
from rerankner import Document, InputError
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.backends.workspace.folders import Workspace
from rerankner.cli.main import app
from rerankner.corpus.facts import triples
from rerankner.corpus.formats.jsonl import to_line, to_record
from rerankner.facts.concepts.linker import Linker
from rerankner.model import predictor
from rerankner.model.export import export
from rerankner.model.vocabulary import as_names
from rerankner.predict.server.scheduler import Query, Scheduler

TEXT = "He took aspirin and had rash. No cough on naproxen. Then came fever."


def command(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory, backbones, notes, write_vocabulary, vocabulary_rows):
    folder = tmp_path_factory.mktemp("facts")
    for split, documents in notes.items():
        (folder / f"{split}.jsonl").write_bytes(b"".join(map(to_line, documents)))
    write_vocabulary(folder / "names.csv", vocabulary_rows)
    splits = [folder / "train.jsonl", "--dev", folder / "dev.jsonl", "--test", folder / "test.jsonl"]
    command("init", *splits, "--vocabulary", folder / "names.csv", "--output", folder / "notes.yaml")
    job = yaml.safe_load((folder / "notes.yaml").read_text())
    job["model"]["backbone"] = str(backbones["bert"])
    job["train"] = {"epochs": 6, "batch_size": 9, "learning_rate": 0.01, "head_learning_rate": 0.002, "patience": 6}
    (folder / "notes.yaml").write_text(yaml.safe_dump(job | {"calibrate": {"trials": 0}, "resources": {"cpus": 1}}))
    return folder


def run(folder, dry_run=False, **settings):
    overrides = {key.replace("__", "."): value for key, value in settings.items()}
    return rerankner.run(folder / "notes.yaml", workspace=folder / "ws", overrides=overrides, dry_run=dry_run).jobs[0]


@pytest.fixture(scope="module")
def result(folder):
    return run(folder)


@pytest.fixture(scope="module")
def exported(folder, result):
    export("notes", folder / "model", folder / "ws")
    return folder / "model"


@pytest.fixture(scope="module")
def model(exported):
    return rerankner.load(exported)


@pytest.fixture(scope="module")
def portable(exported, folder):
    export(exported, folder / "portable", None, portable=True)
    return folder / "portable"


def facts_of(document):
    def name(end):
        return getattr(end, "text", end)

    mentions = [(each.text, each.concepts, each.attributes) for each in document.mentions]
    return mentions, {(each.label, name(each.head), name(each.tail)) for each in triples(document)}


def test_it_learns_every_output_and_reports_each(result, folder):
    test = result.test["base"]
    assert [*result.stages] == ["prepare", "train", "generate", "calibrate", "index", "select", "evaluate", "register"]
    scores = [test["f1"], test["concepts"]["accuracy"], *(each["f1"] for each in test["attributes"].values())]
    assert min(*scores, *(each["f1"] for each in test["relations"]["labels"].values()), test["overall_f1"]) > 0.9
    assert ([*test["attributes"]], [*test["relations"]["labels"]]) == (["Negated", "Time"], ["Causes", "Leads to"])
    assert result.dev["base"].keys() >= {"concepts", "attributes", "relations"}
    logged = MlflowClient(Tracker(Workspace.at(folder / "ws")).uri).get_run(result.run_id).data.metrics
    assert logged["test_relations_f1"] == test["relations"]["f1"]
    assert logged.keys() >= {"dev_overall_f1", "test_concepts_accuracy", "test_attributes_ece"}


def test_a_prediction_has_its_facts_with_names_and_confidences(model):
    [document] = model.predict([TEXT])
    assert model.outputs == ("concepts", "attributes", "relations")
    assert facts_of(document) == (
        [
            ("aspirin", ("X:C5",), None),
            ("rash", ("X:S2",), {"Negated": False, "Time": "past"}),
            ("cough", ("X:S5",), {"Negated": True, "Time": "now"}),
            ("naproxen", ("X:C1",), None),
            ("fever", ("S6",), {"Negated": False, "Time": "past"}),  # which only the training data names
        ],
        {("Causes", "aspirin", "rash"), ("Leads to", "X:C5", "S6")},
    )
    cough = document.mentions[2]
    sureness = [cough.concept_confidence, *cough.attribute_confidences.values()]
    assert cough.concept_names == ("Cough",)
    assert all(0.5 < each <= 1 for each in [*sureness, *(relation.confidence for relation in document.relations)])
    assert [(each.mentions, each.relations) for each in model.predict(["", " "])] == [((), ())] * 2


def test_int8_a_portable_model_and_the_server_give_the_same_facts(model, exported, portable, notes):
    texts = [each.text for each in notes["test"][:6]]
    wanted = [*map(facts_of, model.predict(texts))]
    for other in (rerankner.load(exported, runtime="int8"), rerankner.load(portable)):
        assert [*map(facts_of, other.predict(texts))] == wanted
    scheduler = Scheduler(model, max_requests=2, max_characters=10_000)
    scheduler.submit(query := Query([Document(text=text) for text in texts]))
    _, served = query.answer.result(timeout=60)
    scheduler.close()
    assert [*map(facts_of, served)] == wanted


def test_a_long_document_has_the_same_facts_when_its_states_are_not_kept(model, notes, monkeypatch):
    text = " ".join(each.text for each in notes["train"][:40])
    [kept] = model.predict([text])
    monkeypatch.setattr(predictor, "_WORDS_KEPT", 50)
    assert facts_of(model.predict([text])[0]) == facts_of(kept)
    assert sum(each.label == "Causes" for each in kept.relations) >= 38


def test_given_mentions_stay_as_they_are_and_their_facts_are_not_copied(model):
    mentions = [
        {"label": "Sign", "spans": [[33, 38]], "concepts": ["S1"], "attributes": {"Negated": False, "Mine": "x"}},
        {"label": "Other", "spans": [[0, 2]], "concepts": ["O1"], "note": 1},
        {"label": "Drug", "spans": [[8, 14]]},  # inside a word
        {"label": "Drug", "spans": [[42, 50]]},
    ]
    record = {"text": TEXT, "mentions": mentions, "relations": [{"label": "Made up", "head": 0, "tail": 1}]}
    [document] = model.predict([record], given_mentions=True)
    assert facts_of(document)[0] == [
        ("cough", ("X:S5",), {"Mine": "x", "Negated": True, "Time": "now"}),
        ("He", ("O1",), None),
        ("aspiri", ("X:C5",), None),
        ("naproxen", ("X:C1",), None),
    ]
    assert "Made up" not in {each.label for each in document.relations}
    assert to_record(document)["mentions"][1]["note"] == 1
    with pytest.raises(InputError, match="comes with none"):
        model.predict([TEXT], given_mentions=True)
    with pytest.raises(InputError, match="cannot go with given mentions"):
        model.predict([record], given_mentions=True, threshold=0.5)


def test_evaluate_scores_what_score_does_on_the_predictions(exported, folder, result):
    gold, answers = folder / "test.jsonl", folder / "answers.jsonl"
    for option in ([], ["--given-mentions"]):
        command("predict", exported, gold, "--output", answers, *option)
        scored = json.loads(command("score", gold, answers, "--train", folder / "train.jsonl", "--json"))
        page = ["--output", folder / "page.html"]
        [evaluated] = json.loads(command("evaluate", exported, "--data", gold, "--json", *page, *option))["models"]
        assert (
            evaluated["relations"]["labels"]
            == scored["relations"]["labels"]
            == result.test["base"]["relations"]["labels"]
        )
        assert evaluated["concepts"]["labels"] == scored["concepts"]["labels"]
        assert "Leads to" in (folder / "page.html").read_text()


def test_a_sheet_of_relations_has_codes_and_names(portable, tmp_path):
    (tmp_path / "note.txt").write_text(TEXT)
    command("predict", portable, tmp_path / "note.txt", "--rows", "relations", "--output", tmp_path / "out.xlsx")
    headings, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    rows = [dict(zip(headings, row, strict=True)) for row in rows]
    assert [(row["label"], row["head_concept_name"], row["tail_concept"]) for row in rows] == [
        ("Causes", "Aspirin", "X:S2"),
        ("Leads to", "Aspirin", "S6"),
    ]


def test_a_term_keeps_its_id_and_takes_part_in_relations(exported):
    terms = [{"text": "aspirin", "label": "Drug", "id": "MINE:1"}, {"text": "cough", "label": ""}]
    mentions, relations = facts_of(rerankner.load(exported, terms=terms).predict([TEXT])[0])
    assert [each[:2] for each in mentions[:3]] == [
        ("aspirin", ("MINE:1",)),
        ("rash", ("X:S2",)),
        ("naproxen", ("X:C1",)),
    ]
    assert relations == {("Causes", "aspirin", "rash"), ("Leads to", "MINE:1", "S6")}


def test_another_vocabulary_needs_no_training_and_leaves_no_old_id(portable, tmp_path, write_vocabulary):
    own = write_vocabulary(tmp_path / "own.csv", [("N1", "", "Aspirin"), ("N2", "", "Skin rash"), ("N2", "", "Rash")])
    before = {path: path.read_bytes() for path in portable.rglob("*") if path.is_file()}
    export(portable, tmp_path / "other", None, names=as_names(own))
    for other in (rerankner.load(portable, vocabulary=own), rerankner.load(tmp_path / "other")):
        found = [
            each.concepts for each in other.predict(["He took aspirin and had rash. Then came fever."])[0].mentions
        ]
        assert found == [("N1",), ("N2",), ()]
    assert before == {path: path.read_bytes() for path in before}
    with pytest.raises(InputError, match="None of the vocabulary's labels"):
        rerankner.load(portable, vocabulary=write_vocabulary(own, [("N1", "Gene", "p53")]))


def test_a_model_of_mentions_alone_can_be_given_a_vocabulary(eager_model, portable_model, tmp_path, write_vocabulary):
    names = write_vocabulary(tmp_path / "names.csv", [("N1", "", "knee pain"), ("N2", "", "headache")])
    record = {"text": "Knee pains", "mentions": [{"label": "A", "spans": [[0, 10]]}]}
    [document] = rerankner.load(eager_model, vocabulary=names).predict([record], given_mentions=True)
    assert document.mentions[0].concepts == ("N1",)
    with pytest.raises(InputError, match="finds only mentions"):
        rerankner.load(eager_model).predict([record], given_mentions=True)
    with pytest.raises(InputError, match="Export it again with --vocabulary"):
        rerankner.load(portable_model, vocabulary=names)


def test_an_export_lists_its_learned_names_and_holds_no_other_text(portable, exported, folder):
    about = json.loads((portable / "about.json").read_text())
    assert about["training_text"] == ["the phrases that had a concept in training (concepts/learned_names.jsonl)"]
    lines = (portable / "concepts" / "learned_names.jsonl").read_text().splitlines()
    assert len(lines) == 11
    assert json.loads(lines[0])["text"] == "aspirin"
    files = [path for each in (exported, portable) for path in each.rglob("*") if path.is_file()]
    assert not any(b"He took" in path.read_bytes() for path in files)
    assert not any(b"aspirin" in path.read_bytes().lower() for path in (folder / "ws").rglob("manifest.json"))


def test_a_new_id_trains_nothing_but_a_new_name_or_fact_does(folder, result, notes, write_vocabulary, vocabulary_rows):
    more = write_vocabulary(folder / "more.csv", [*vocabulary_rows, ("X:S9", "sign", "Itch")])
    assert run(folder, dry_run=True, model__vocabulary=str(more)).stages["train"] == "pending"
    write_vocabulary(more, [*vocabulary_rows, ("X:S9", "sign", "Rash")])
    planned = run(folder, dry_run=True, model__vocabulary=str(more))
    assert (planned.stages["train"], planned.changed["index"]) == ("cached", ["the vocabulary"])
    first, *rest = notes["train"]
    (folder / "less.jsonl").write_bytes(b"".join(map(to_line, [replace(first, relations=first.relations[:1]), *rest])))
    assert run(folder, dry_run=True, data__train=str(folder / "less.jsonl")).stages["train"] == "pending"


def test_a_challenger_that_lacks_an_output_is_rejected(folder, result):
    settings = {"model.outputs": ["concepts", "attributes"], "train.epochs": 1}
    decided = rerankner.retrain(folder / "notes.yaml", workspace=folder / "ws", overrides=settings)
    assert (decided.decision, decided.champion) == ("rejected", "notes/1")
    assert "lacks outputs that notes/1 has: the concept relation 'Leads to', the relation 'Causes'" in decided.reason


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model__outputs": [], "model__rerank": False}, "model.vocabulary would have no effect"),
        ({"model__outputs": ["events"]}, "model.outputs"),
        ({"model__vocabulary": "nowhere.csv"}, "model.vocabulary: .*nowhere.csv"),
        ({"task": "coref"}, "model.vocabulary is for entities"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_training(folder, settings, message):
    with pytest.raises(InputError, match=message):
        run(folder, dry_run=True, **settings)


def test_folds_and_students_have_every_output_and_no_fold_knows_its_own_names(folder, notes):
    """One name is in one document, and only its annotation says what it means."""
    first, *rest = notes["train"][:30]
    drug = first.mentions[0]
    odd = replace(first, text=first.text.replace(drug.text, "Zorbexonitalium"[: len(drug.text)]))
    odd = replace(
        odd, mentions=(replace(drug, text=odd.text[slice(*drug.spans[0])], concepts=("Z1",)), *odd.mentions[1:])
    )
    (folder / "few.jsonl").write_bytes(b"".join(map(to_line, [odd, *rest])))
    (folder / "raw.txt").write_text("She took aspirin and had fever. No rash or cough on naproxen. Later came nausea.")
    data = {"data__train": str(folder / "few.jsonl"), "data__raw": str(folder / "raw.txt"), "data__dev": None}
    seen, questions = [], Linker.questions

    def noted(linker, document, evidence):
        seen.extend([any("Z1" in each.concepts for each in linker.retriever.learned)] * (document.text == odd.text))
        return questions(linker, document, evidence)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Linker, "questions", noted)
        patch.setattr("rerankner.pipeline.stages.register.CompareRuntimes.measure", lambda *given: {})
        result = run(folder, name="few", **data, data__folds=2, train__epochs=3)
    assert {*seen} == {False}
    assert all({"concepts", "attributes", "relations"} <= result.test[arm].keys() for arm in ("base", "student"))
    [given] = rerankner.load("few", workspace=folder / "ws").predict([odd], given_mentions=True)
    assert given.mentions[0].concepts == ("Z1",)
