"""Jobs with raw text, weak annotations, a vocabulary, a teacher or folds, from start to end."""

import json
import shutil
from dataclasses import replace

import pytest
import yaml

import rerankner
from rerankner.backends.workspace.folders import Draft
from rerankner.corpus.formats.jsonl import to_line
from rerankner.model.folder import backbone_config
from rerankner.training import tables
from rerankner.training.loop import Trainer

DRUGS = ["naproxen", "ibuprofen", "methotrexate", "erythromycin", "aspirin", "metformin"]
PARTS = ["hip", "knee", "back", "neck", "stomach", "shoulder", "chest", "muscle"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, write_job, easy):
    folder = tmp_path_factory.mktemp("students")
    write_job(folder, calibrate={"trials": 0}, resources={"cpus": 1})
    rest = easy["train"][40:]
    halved = [replace(each, mentions=each.mentions[n % 2 :: 2]) for n, each in enumerate(rest)]
    for name, documents in (("few", easy["train"][:40]), ("weak", halved)):
        (folder / f"{name}.jsonl").write_bytes(b"".join(map(to_line, documents)))
    (folder / "raw.jsonl").write_text("".join(json.dumps({"text": each.text}) + "\n" for each in rest))
    rows = [f"{name},{name},{label}" for label, own in (("Drug", DRUGS), ("Part", PARTS)) for name in own]
    (folder / "names.csv").write_text("\n".join(["id,name,label", *rows]))
    return folder


def run(folder, name, workspace="ws", dry_run=False, **settings):
    given = {key.replace("__", "."): value for key, value in settings.items()} | {"name": name}
    paths = {key: folder / value for key, value in given.items() if str(value).endswith((".jsonl", ".csv", ".yaml"))}
    return rerankner.run(
        folder / "job.yaml", workspace=folder / workspace, overrides=given | paths, dry_run=dry_run
    ).jobs[-1]


def texts(folder, model, text, **options):
    [answer] = rerankner.load(model, workspace=folder / "ws", **options).predict([text])
    return {(each.text, each.label) for each in answer.mentions}


TAUGHT = {"data__train": "few.jsonl", "data__raw": "raw.jsonl", "data__weak": "weak.jsonl", "train__epochs": 5}
TAUGHT |= {"model__vocabulary": "names.csv", "model__outputs": [], "candidates__shard_size": 7}


@pytest.fixture(scope="module")
def taught(folder):
    return run(folder, "taught", **TAUGHT)


def test_a_student_is_one_more_arm_and_is_kept_if_it_is_better(folder, taught):
    assert [taught.stages[name] for name in ("weak", "train", "label", "student")] == ["ran"] * 4
    f1 = {arm: scores["f1"] for arm, scores in taught.dev.items() if scores}
    assert [*f1] == ["base", "student"]
    assert taught.selected == max(f1, key=f1.get)
    assert min(taught.test[arm]["f1"] for arm in f1) > 0.7
    assert {*run(folder, "taught", dry_run=True, **TAUGHT).stages.values()} == {"cached", "skipped"}


def test_the_labels_are_soft_and_each_round_has_its_own(folder, taught, easy):
    task = rerankner.load("taught", workspace=folder / "ws")._predictor.task
    rounds = [sorted(each.glob("*.parquet")) for each in folder.glob("ws/stages/label/*/shards")]
    first, second = ([each for path in shards for each in tables.read_examples(path, task)] for shards in rounds)
    assert len(rounds[0]) > 2
    assert len({each.id for each in first}) == len(first) == len(second) == 80
    assert [each.chances for each in first] != [each.chances for each in second]
    chances = [chance for each in first + second for _, chance in each.chances]
    assert 0.05 <= min(chances) < 0.99 < max(chances) <= 1


def test_labelling_that_is_interrupted_goes_on_and_gives_the_same_student(folder, taught, monkeypatch):
    shutil.copytree(folder / "ws/stages", stages := folder / "again/stages")
    for kind in ("label", "imitate", "student"):
        shutil.rmtree(stages / kind)
    kept, keep = [], Draft.keep

    def keep_and_stop(draft, group, *paths):
        keep(draft, group, *paths)
        kept.append(group)
        if len(kept) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Draft, "keep", keep_and_stop)
    with pytest.raises(KeyboardInterrupt):
        run(folder, "taught", "again", **TAUGHT)
    again = run(folder, "taught", "again", **TAUGHT)
    assert kept[:3] == ["shard 0", "shard 1", "shard 2"]
    assert (again.stages["student"], again.stages["select"]) == ("ran", "cached")  # which is named by the weights


@pytest.mark.parametrize("runtime", ["torch", "int8"])
def test_a_name_that_is_added_later_is_found_with_no_training(folder, taught, runtime):
    (names := folder / "more.csv").write_text((folder / "names.csv").read_text() + "\nx,better,Drug")
    text, wanted = "my knee is on better .", ("better", "Drug")
    assert wanted not in texts(folder, "taught", text, runtime=runtime)
    assert wanted in texts(folder, "taught", text, runtime=runtime, vocabulary=names)


def test_a_vocabulary_and_raw_text_alone_give_a_model_that_says_it_has_no_score(folder, cli, backbones):
    made = cli(
        "init", "--raw", folder / "raw.jsonl", "--vocabulary", folder / "names.csv", "--output", folder / "n.yaml"
    )
    assert made.exit_code == 0, made.exception
    job, own = (yaml.safe_load((folder / name).read_text()) for name in ("n.yaml", "job.yaml"))
    job["model"]["backbone"] = own["model"]["backbone"]
    (folder / "n.yaml").write_text(yaml.safe_dump(job | {"train": own["train"], "resources": {"cpus": 1}}))
    said = cli("run", folder / "n.yaml", "--workspace", folder / "ws")
    assert "This model has no score" in said.stdout, said.exception
    [answer] = rerankner.load("n", workspace=folder / "ws").predict(["my knee is better on aspirin ."])
    assert [(m.text, m.label, m.concepts) for m in answer.mentions] == [
        ("knee", "Part", ("knee",)),
        ("aspirin", "Drug", ("aspirin",)),
    ]
    assert "no scores" in str(cli("report", "n", "--workspace", folder / "ws").exception)


def test_one_command_goes_from_a_teacher_to_a_shallower_student_with_no_annotations_of_its_own(folder, backbones):
    deep = shutil.copytree(backbones["bert"], folder / "deep")  # the weights of its second layer are missing
    (deep / "config.json").write_text(
        json.dumps(json.loads((deep / "config.json").read_text()) | {"num_hidden_layers": 2})
    )
    settings = {
        "data__train": None,
        "data__raw": "raw.jsonl",
        "model__teacher": "job.yaml",
        "model__backbone": str(deep),
    }
    with pytest.raises(rerankner.InputError, match="has only 2"):
        run(folder, "x", model__backbone=str(deep), model__layers=3)
    result = run(folder, "student", **settings, model__layers=1, candidates__shard_size=7, resources__cpus=2)
    assert (result.selected, result.stages["train"], result.dev["base"]) == ("student", "skipped", None)
    assert result.test["student"]["f1"] > 0.6
    [model] = {
        path.parent
        for path in folder.glob("ws/stages/select/*/student/model.json")
        if not (path.parents[1] / "base").exists()
    }
    assert backbone_config(model)["num_hidden_layers"] == 1


def test_a_student_is_not_judged_on_what_its_teacher_was_trained_on(folder, taught, easy, caplog):
    def planned(documents, **settings):
        (folder / "own.jsonl").write_bytes(b"".join(map(to_line, documents)))
        own = {"data__train": "own.jsonl", "data__dev": None, "data__test": None, "data__raw": "raw.jsonl"}
        return run(folder, "pupil", dry_run=True, **own | settings, model__teacher="taught", calibrate__trials=1)

    seen, new = easy["train"][:40], easy["test"]
    assert planned(seen + new).sentences["dev"] == len(new)
    assert "taught/1 was trained on 40 of the folds' documents" in caplog.text
    unjudged = planned(seen)
    assert (unjudged.sentences, unjudged.stages["calibrate"]) == ({"train": 40}, "skipped")
    with pytest.raises(rerankner.InputError, match=r"model.teacher: taught/1 was trained on all the folds'"):
        planned(seen, data__folds=2)
    with pytest.raises(rerankner.InputError, match=r"model.teacher: taught/1 was trained on the dev split"):
        planned(new, data__dev="few.jsonl")


def test_no_round_of_a_fold_s_student_sees_the_documents_that_it_answers_for(folder, monkeypatch, easy):
    seen, begin, annotated = [], Trainer.__init__, {each.text for each in easy["train"][:40]}

    def noted(trainer, network, examples, *rest, **more):
        seen.append(frozenset(" ".join(each.words) for each in examples) & annotated)
        begin(trainer, network, examples, *rest, **more)

    monkeypatch.setattr(Trainer, "__init__", noted)
    settings = {"data__train": "few.jsonl", "data__dev": None, "data__test": None, "data__folds": 2}
    result = run(folder, "rounds", "rounds", **settings, data__raw="raw.jsonl", train__epochs=1)
    assert [*map(len, seen[:3])] == [40, 20, 20]
    assert seen[:12] == seen[:3] * 4  # the base, two rounds, and the annotations
    assert result.dev["student"]


def test_cross_validation_judges_by_models_that_have_not_seen_the_document(folder, monkeypatch, cli):
    seen, begin = [], Trainer.__init__

    def noted(trainer, network, examples, *rest, **more):
        seen.append({" ".join(each.words) for each in examples})
        begin(trainer, network, examples, *rest, **more)

    monkeypatch.setattr(Trainer, "__init__", noted)
    settings = {"data__train": "few.jsonl", "data__dev": None, "data__test": None, "data__folds": 2}
    result = run(folder, "folds", "folds", **settings, train__epochs=2, calibrate__trials=1)
    assert [*map(len, seen)] == [40, 20, 20] * 2 + [10, 10]
    assert (result.folds, result.sentences, result.dev["control"]) == (2, {"train": 40, "dev": 40}, None)
    assert [point["documents"] for point in result.learning_curve] == [10, 20]
    assert result.learning_curve[-1]["f1"] == result.dev["base"]["f1"]

    [file] = folder.glob("folds/stages/evaluate/*/base.jsonl")
    answers = {
        each["text"]: each["rerankner"]["readings"][0]["probability"]
        for each in map(json.loads, file.read_text().splitlines())
    }
    bases = min(folder.glob("folds/stages/folds/*"), key=lambda each: each.stat().st_mtime)
    for fold, trained_on in enumerate(seen[1:3]):
        for each in rerankner.load(bases / str(fold)).predict(sorted(answers.keys() - trained_on), nbest=5):
            assert each.readings[0].probability == pytest.approx(answers.pop(each.text), rel=1e-3)
    assert not answers

    page = cli("report", "folds", "--workspace", folder / "folds", "--output", folder / "report.html")
    assert page.exit_code == 0, page.exception
    assert "F1 by the number of training documents" in (folder / "report.html").read_text()
