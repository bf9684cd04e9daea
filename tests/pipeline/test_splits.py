import pytest

from rerankner import Document, InputError, Mention
from rerankner.config.data import Data
from rerankner.config.job import Job
from rerankner.corpus.formats.jsonl import to_line
from rerankner.corpus.reading.source import Notes
from rerankner.pipeline.gathering import gather, hold_out
from rerankner.pipeline.splits import read_splits
from rerankner.training import tables

ANNOTATED = "Knee\tB-Part\npain\tO\n\nNo\tO\nrash\tB-Sign\n"


@pytest.fixture
def splits(tmp_path):
    def splits(max_train=None, seed=0, **contents):
        for split, content in contents.items():
            (tmp_path / split).write_bytes(content.encode())
        paths = {split: str(tmp_path / split) for split in contents}
        return read_splits(Job(name="j", data={**paths, "max_train": max_train, "seed": seed}))

    return splits


def test_growing_data_never_moves_a_document():
    documents = [Document(text=f"note {number}") for number in range(2000)]
    (_, early), (train, late) = (hold_out(part, Data(train="a"), "dev") for part in (documents[:500], documents[::-1]))
    assert {d.text for d in early} == {d.text for d in late} & {d.text for d in documents[:500]}
    assert 150 < len(late) == 2000 - len(train) < 250


def test_a_group_stays_on_one_side():
    documents = [Document(text=f"note {number}", extra={"patient": number % 50}) for number in range(500)]
    train, dev = hold_out(documents, Data(train="a", group="patient"), "dev")
    assert not {d.extra["patient"] for d in train} & {d.extra["patient"] for d in dev}
    with pytest.raises(InputError, match="no such key"):
        hold_out(documents, Data(train="a", group="ward"), "dev")


def test_max_train_is_a_seeded_sample(splits):
    many = "".join(f"w{number}\tB-Part\n\n" for number in range(100))
    first, again, other = (splits(train=many, dev=ANNOTATED, max_train=10, seed=seed).train for seed in (0, 0, 1))
    assert len(first) == 10
    assert first == again != other


def test_checksums_follow_content_alone(splits):
    checksums = splits(train=ANNOTATED, dev=ANNOTATED).checksums
    assert splits(train=ANNOTATED.replace("\t", " ").replace("\n", "\r\n"), dev=ANNOTATED).checksums == checksums
    relabelled = splits(train=ANNOTATED, dev=ANNOTATED.replace("B-Sign", "O")).checksums
    assert (relabelled["train"], relabelled["dev"] == checksums["dev"]) == (checksums["train"], False)


def test_gold_that_the_model_cannot_reach_stays_and_is_reported(splits):
    found = splits(train=ANNOTATED, dev=ANNOTATED.replace("Sign", "New"))
    assert "scored as missed: 1 (first: New 'rash' in document 2)" in found.warnings[-1]
    assert sum(len(document.mentions) for document in found.dev) == 2


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"train": "\n", "dev": ANNOTATED}, "data.train is empty"),
        ({"train": "[]", "dev": ANNOTATED}, "data.train is empty"),
        ({"train": ANNOTATED, "dev": ANNOTATED, "test": ""}, "data.test is empty"),
        ({"train": "a\tO\n", "dev": ANNOTATED}, "train split has 1 documents but no mentions"),
        ({"train": ANNOTATED, "dev": "a\tO\n"}, "dev split has 1 documents but no mentions"),
        ({"train": "rash\tB-Sign\n"}, "Give data.dev"),
    ],
)
def test_data_that_cannot_be_trained_or_scored_on_is_refused(splits, contents, message):
    with pytest.raises(InputError, match=message):
        splits(**contents)


def by_ids(write, lists, **data):
    files = {f"all/{name}.txt": "Ow" for name in "abcde"} | {f"all/{name}.ann": "T1\tSign 0 2\tOw" for name in "abcde"}
    folder = write(files | {f"{split}.ids": names for split, names in lists.items()})
    ids = {split: str(folder / f"{split}.ids") for split in lists}
    notes = Notes()
    found = gather(Data(train=str(folder / "all"), ids=ids, **data), notes).documents
    return {
        split: "".join(document.id for document in documents) for split, documents in found.items()
    }, notes.warnings()


def test_id_lists_split_one_corpus(write, tmp_path):
    assert by_ids(write, {"dev": "b"}, dev=str(tmp_path / "all")) == ({"train": "acde", "dev": "b"}, [])
    assert by_ids(write, {"dev": "b\r\n", "test": "c.txt\n\nsome/d\n"}) == (
        {"train": "ae", "dev": "b", "test": "cd"},
        [],
    )
    found, [warning] = by_ids(write, {"train": "a", "dev": "b"})
    assert (found, warning) == ({"train": "a", "dev": "b"}, "Documents that are in no id list, left out: 3 (first: c)")


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"dev": "b\nz"}, r"dev\.ids, line 2: no document has the id 'z'"),
        ({"dev": "b", "test": "b"}, "listed in both"),
        ({"dev": "\n"}, "lists no ids"),
        ({"dev": "a\nb\nc\nd\ne"}, "leave no documents to train on"),
    ],
)
def test_id_lists_that_do_not_fit_are_refused(write, lists, message):
    with pytest.raises(InputError, match=message):
        by_ids(write, lists)


def test_context_survives_the_tables_and_counts_in_the_checksum(tmp_path):
    def splits(neighbour):
        first = Document(text=f"It hurt. {neighbour} came.", mentions=(Mention(spans=((3, 7),), label="A"),))
        for name in ("train", "dev"):
            (tmp_path / f"{name}.jsonl").write_bytes(to_line(first))
        data = {"train": str(tmp_path / "train.jsonl"), "dev": str(tmp_path / "dev.jsonl")}
        return read_splits(
            Job.model_validate({"name": "a", "data": data | {"max_train": 1, "seed": 3}, "model": {"context": 8}})
        )

    one, other = splits("Ann"), splits("Bob")
    assert (one.train[0].words, one.checksums["train"] == other.checksums["train"]) == (other.train[0].words, False)
    tables.write_examples(tmp_path / "train.parquet", one.train)
    assert tables.read_examples(tmp_path / "train.parquet", one.task) == one.train
