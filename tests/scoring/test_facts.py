"""`score` on concepts, attributes and relations, against figures worked out by hand."""

import json

import pytest

TEXT = "No rash. Nausea and fever on Xarelto."


def mention(word, label="Disease", text=TEXT, **facts):
    return {"label": label, "spans": [[text.index(word), text.index(word) + len(word)]], **facts}


def relation(head, tail, label="Causes"):
    keys = ("head", "tail") if isinstance(head, int) else ("head_concept", "tail_concept")
    return {"label": label, **dict(zip(keys, (head, tail), strict=True))}


GOLD = {
    "text": TEXT,
    "mentions": [
        mention("rash", concepts=["D1"], attributes={"Negated": True}),
        mention("Nausea", concepts=["D2"], attributes={"Negated": False, "Severity": "Low"}),
        mention("fever", concepts=[], attributes={"Negated": False}),
        mention("Xarelto", "Drug", concepts=["D3"]),
    ],
    "relations": [relation(3, 1), relation(3, 2), relation("D3", "D2", "CID")],
}


def predicted(text):
    mentions = [
        mention("Xarelto", "Drug", text, concepts=["MESH:D3"]),
        mention("fever", text=text, concepts=["D4"], attributes={"Negated": True}),
        mention("Nausea", text=text, concepts=["D2", "D5"], attributes={"Severity": "High"}),
        mention("rash", text=text, concepts=["D1"], attributes={"Negated": True}),
    ]
    relations = [relation(0, 2), relation(1, 0), relation(0, 3), relation("MESH:D3", "D2", "CID")]
    return {"text": text, "mentions": mentions, "relations": relations}


def counts(scores):
    return scores["tp"], scores["fp"], scores["fn"]


@pytest.fixture
def score(cli, write):
    def score(gold, answers, *options):
        files = {name: "\n".join(map(json.dumps, each)) for name, each in (("gold", gold), ("answers", answers))}
        folder = write(files)
        done = cli("score", folder / "gold", folder / "answers", *options)
        assert done.exception is None
        return json.loads(done.stdout) if "--json" in options else done.stdout

    return score


@pytest.mark.parametrize("text", [TEXT, "  " + TEXT.replace(" ", " \n")], ids=["the same text", "other white space"])
def test_each_kind_is_scored(score, text):
    report = score([GOLD], [predicted(text)], "--json")
    concepts, attributes, relations = (report[key] for key in ("concepts", "attributes", "relations"))
    assert (concepts["accuracy"], concepts["unseen_accuracy"], concepts["f1"]) == (2 / 3, None, 6 / 8)
    assert {label: each["accuracy"] for label, each in concepts["labels"].items()} == {"Disease": 0.5, "Drug": 1}
    assert {name: each["f1"] for name, each in attributes.items()} == {"Negated": 2 / 3, "Severity": 0}
    assert (relations["precision"], relations["recall"], relations["f1"]) == (2 / 4, 2 / 3, 4 / 7)
    assert {label: counts(each) for label, each in relations["labels"].items()} == {
        "CID": (1, 0, 0),
        "Causes": (1, 2, 1),
    }


def test_the_training_data_tells_which_mentions_are_unseen(score, write):
    train = write({"train": json.dumps({"text": "RASH", "mentions": [mention("RASH", text="RASH", concepts=["D1"])]})})
    shown = score([GOLD], [predicted(TEXT)], "--train", train / "train")
    assert "accuracy 66.67 on the mentions found, and 50.00 on those unseen in training" in shown
    assert ["relations", "50.00", "66.67", "57.14", "3", "4"] in [line.split() for line in shown.splitlines()]


@pytest.mark.parametrize("text", [TEXT, f"{TEXT} "])
def test_predictions_of_spans_alone_get_no_such_scores_and_none_of_the_golds(score, text):
    spans = {"text": text, "mentions": [mention("rash")]}
    assert not score([GOLD], [spans], "--json").keys() & {"concepts", "attributes", "relations"}
    assert counts(score([GOLD], [spans | {"relations": []}], "--json")["relations"]) == (0, 0, 3)


def test_relations_follow_documents_that_are_cut_or_joined(score, caplog):
    first, second = "No rash.", "Nausea and fever on Xarelto."
    mentions = [mention("Nausea", text=second), mention("Xarelto", "Drug", second)]
    cut = [
        {"text": first, "mentions": [mention("rash")], "relations": []},
        {"text": second, "mentions": mentions, "relations": [relation(1, 0), relation("D3", "D2", "CID")]},
    ]
    assert counts(score([GOLD], cut, "--json")["relations"]) == (2, 0, 1)
    assert counts(score(cut, [predicted(TEXT)], "--json")["relations"]) == (1, 1, 1)
    assert "span several gold documents, not scored: 2" in caplog.text
