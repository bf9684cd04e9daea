"""What `score` takes for predictions, besides a corpus."""

import json

import pytest

GOLD = "Ada B-PER\nleft O\nNew B-LOC\nYork I-LOC\n\nBo B-PER\nran O\n"
TAGS = ["B-PER O B-LOC O", "B-PER B-LOC"]
COUNTS = {"tp": 2, "fp": 2, "fn": 1}


@pytest.fixture
def score(cli, write):
    def score(files, *options):
        done = cli("score", *(write(files) / name for name in files), "--json", *options)
        return str(done.exception) if done.exception else {key: json.loads(done.stdout)[key] for key in COUNTS}

    return score


@pytest.mark.parametrize("gold", [GOLD, f"-DOCSTART- O\n\n{GOLD}", "B-PER O B-LOC I-LOC\nB-PER O"])
@pytest.mark.parametrize(
    "tags",
    ["\r\n".join(TAGS), "\n\n".join(each.replace(" ", "\n") for each in TAGS), "\n".join(" ".join(TAGS).split())],
)
def test_tags_alone_go_on_the_golds_words(score, gold, tags):
    assert score({"gold.txt": gold, "tags.txt": tags}) == COUNTS


def test_so_do_numbered_tags_and_the_last_column_of_conllevals_file(score):
    assert score({"gold.txt": GOLD, "tags.txt": "1 0 2 0\n1 2"}, "--set", "tag_names=[O, B-PER, B-LOC]") == COUNTS
    tags = iter(" ".join(TAGS).split())
    assert score({"both.txt": "\n".join(line and f"{line} {next(tags)}" for line in GOLD.splitlines())}) == COUNTS


@pytest.mark.parametrize(
    ("gold", "tags", "message"),
    [
        (GOLD, "B-PER O O\nO B-PER O", "line 1: the sentence here has 3 tags, but the gold's has 4 words"),
        (GOLD, "B-PER O O O", "has 4 tags, but the gold has 6 words"),
        ('{"text": "Ada", "mentions": []}', "B-PER", "the gold has no words"),
        ("B-PER O", GOLD, "has tags alone, so"),
    ],
)
def test_tags_that_do_not_fit_are_refused(score, gold, tags, message):
    assert message in score({"gold": gold, "tags.txt": tags})


@pytest.mark.parametrize("ids", [("=a", "b", "c"), (None, None, None)])
def test_every_output_of_predict_scores_alike(portable_model, cli, write, ids):
    texts = ("=Knee pain", "", "Xarelto, then rash.")
    gold = [{"id": id, "text": text, "mentions": []} for id, text in zip(ids, texts, strict=True)]
    gold[2]["mentions"] = [{"label": "A", "spans": [span]} for span in ([0, 7], [14, 18])]
    prodigy = [{"id": each["id"], "text": each["text"], "spans": [], "answer": "accept"} for each in gold]
    files = {"gold.jsonl": gold, "in.jsonl": prodigy[:: -1 if ids[0] else 1]}
    folder = write({name: "\n".join(map(json.dumps, each)) for name, each in files.items()})
    write({"terms.csv": "text,label\nXarelto,A\n=Knee,B\n"})
    reports = []
    for name, *options in (["a.jsonl"], ["a.csv"], ["a.xlsx"], ["a.parquet", "--rows", "mentions"]):
        cli(
            "predict",
            portable_model,
            folder / "in.jsonl",
            "--terms",
            folder / "terms.csv",
            "--output",
            folder / name,
            *options,
        )
        done = cli("score", folder / "gold.jsonl", folder / name, "--json")
        assert done.exception is None, name
        reports.append(json.loads(done.stdout))
    assert (reports[0]["tp"] > 0, reports[1:]) == (True, reports[:1] * 3)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("  \n3;PER;Ada;[[0, 3]];0,9", "line 3: the gold has no document '3'"),
        ("2;PER;Ada;[[0, 3]];0,9", "the mention is 'Ada', but the gold has 'Bo ' there"),
        ("1;PER;Ada;0-3;0,9", "expected spans such as"),
    ],
)
def test_a_table_of_other_texts_is_refused(score, row, message):
    assert message in score({"gold.txt": GOLD, "a.csv": f"document;label;text;spans;confidence\n{row}\n"})
