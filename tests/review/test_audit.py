import json
import subprocess
import sys
from dataclasses import replace

import pytest

import rerankner
from rerankner import Document, InputError, Mention
from rerankner.corpus.document import mention_in
from rerankner.corpus.formats.jsonl import to_line
from rerankner.review.findings import Finding, findings, inconsistencies, ranked


def at(start, end, label="A", confidence=None):
    return Mention(spans=((start, end),), label=label, confidence=confidence)


@pytest.mark.parametrize(
    ("offered", "overlaps", "expected"),
    [
        ([at(0, 9, "A", 0.9)], (), []),
        ([], (), [("spurious", 0.5)]),
        (
            [at(0, 9, "A", 0.9), at(20, 25, "A", 0.8), at(20, 22, "A", 0.3), at(30, 35, "A", 0.1)],
            (),
            [("missing", 0.8)],
        ),
        ([at(0, 9, "A", 0.25), at(0, 4, "A", 0.8)], (), [("boundary", 0.6)]),
        ([at(0, 9, "B", 0.8)], (), [("label", 0.8)]),
        ([at(0, 9, "A", 0.7), at(0, 4, "A", 0.8)], (), []),
        ([at(0, 9, "A", 0.7), at(0, 4, "A", 0.8)], ("nested",), [("missing", 0.8)]),
        ([at(0, 4, "B", 0.8)], ("nested",), [("missing", 0.8), ("spurious", 0.5)]),
    ],
)
def test_the_kind_and_score_of_a_disagreement(offered, overlaps, expected):
    assert [(each.kind, round(each.score, 6)) for each in findings([at(0, 9)], offered, overlaps)] == expected


def test_a_missing_mention_is_likelier_if_its_string_is_annotated_elsewhere_and_less_likely_if_it_never_is():
    gout, rash, ache = (mention_in(text, [(0, 4)], "Sign") for text in ("gout", "rash", "ache"))
    found = [Finding("missing", None, mention, 0.5) for mention in (rash, rash, rash, ache, gout)]
    found.append(Finding("spurious", gout, None, 0.4))
    order = ranked([*enumerate(found)], [Document(text="gout", mentions=(gout,))] * 2)
    assert [(index, round(each.score, 6)) for index, each in order] == [
        (4, 0.75),
        (3, 0.5),
        (5, 0.4),
        *((i, 0.25) for i in range(3)),
    ]


def test_a_string_counts_as_left_out_only_as_whole_words_outside_other_mentions():
    def document(text, *spans):
        return Document(text=text, mentions=tuple(mention_in(text, [span], "D") for span in spans))

    documents = [
        document("cancer, IL-2", (0, 6), (8, 12)),
        document("breast cancer", (0, 13)),
        document("cancers, IL-22, cancer."),
    ]
    assert [(each.text, each.annotated, each.places) for each in inconsistencies(documents)] == [
        ("cancer", 1, [(2, (16, 22))])
    ]


@pytest.mark.usefixtures("shared_ray")
@pytest.mark.parametrize("is_one_document", [False, True])
def test_mentions_that_were_taken_out_come_first_and_no_file_changes(write_job, easy, cli, tmp_path, is_one_document):
    job, documents = write_job(tmp_path, resources={"cpus": 1}, train={"epochs": 6}), [*easy["train"]]
    removed = {n: next(m for m in documents[n].mentions if m.label == "Drug") for n in (3, 50, 77, 100)}
    for n, mention in removed.items():
        documents[n] = replace(documents[n], mentions=tuple(m for m in documents[n].mentions if m != mention))
    expected = {(n + 1, mention.spans[0][0]) for n, mention in removed.items()}
    if is_one_document:
        text, mentions = "".join(each.text.ljust(60) for each in documents), []
        for n, each in enumerate(documents):
            mentions += [
                mention_in(text, [(60 * n + a, 60 * n + b) for a, b in m.spans], m.label) for m in each.mentions
            ]
        sentences = tuple((60 * n, 60 * n + len(each.text)) for n, each in enumerate(documents))
        documents = [Document(text=text, mentions=tuple(mentions), sentences=sentences)]
        expected = {(1, 60 * (id - 1) + start) for id, start in expected}
    (train := tmp_path / "train.jsonl").write_bytes(content := b"".join(map(to_line, documents)))

    options = ("--folds", 2, "--workspace", tmp_path / "workspace")
    done = cli("audit", job, "--output", tmp_path / "found.jsonl", *options)
    assert done.exception is None
    found = [json.loads(line) for line in (tmp_path / "found.jsonl").read_text().splitlines()]
    missing = [(each["id"], each["suggested"]["spans"][0][0]) for each in found if each["kind"] == "missing"]
    assert (set(missing[:4]), len(set(missing))) == (expected, len(missing))
    assert [each["score"] for each in found] == sorted((each["score"] for each in found), reverse=True)
    assert ("are annotated in some places" in done.stdout, train.read_bytes()) == (True, content)
    assert "it is the input" in str(cli("audit", job, "--output", train, *options).exception)


def test_a_wrong_setting_need_not_wait_for_torch():
    script = "import sys, rerankner; rerankner.audit; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_too_few_or_too_many_folds_are_refused(trained):
    for folds, message in ((1, "from 2 to 100"), (50, "too few different")):
        with pytest.raises(InputError, match=message):
            rerankner.audit(trained[0], folds=folds, workspace=trained[1], overrides={"data.max_train": 20})
