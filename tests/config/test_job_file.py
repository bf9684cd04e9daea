from pathlib import Path

import pytest

from rerankner import InputError
from rerankner.config.job_file import read_jobs

DATA = "data: {train: a.tsv}\n"
NESTED = "a0: &a0 {x: x}\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))


@pytest.fixture
def job(tmp_path):
    def job(text, **overrides):
        (tmp_path / "mine.yaml").write_text(text)
        return read_jobs(str(tmp_path / "mine.yaml"), overrides)[0]

    return job


def test_only_the_training_data_is_required(job, tmp_path):
    found = job(DATA)
    assert (found.name, found.dataset, found.seeds) == ("mine", "mine", [0])
    assert (found.backbone, found.data.train) == ("sentence-transformers/all-MiniLM-L6-v2", [str(tmp_path / "a.tsv")])


def test_paths_are_relative_to_the_file_and_overrides_to_the_current_folder(job, tmp_path):
    text = "data: {train: [a.tsv, /b.tsv], dev: d.tsv}\nmodel: {backbone: ./bert}\ncalibrate: {space: s.yaml}"
    found = job(text, **{"data.dev": "e.tsv", "data.test": Path("t.tsv"), "train.epochs": 2})
    assert found.data.train == [str(tmp_path / "a.tsv"), "/b.tsv"]
    assert (found.backbone, found.calibrate.space) == (str(tmp_path / "bert"), str(tmp_path / "s.yaml"))
    assert (found.data.dev, found.data.test) == ([str(Path.cwd() / "e.tsv")], [str(Path.cwd() / "t.tsv")])
    assert found.recipe.epochs == 2
    assert job(DATA + "model: {backbone: org/name}").backbone == "org/name"


def test_the_paper_preset_has_one_learning_rate(job):
    recipe = job(DATA + "model: {preset: paper}\ntrain: {learning_rate: 4e-5}").recipe
    assert (recipe.learning_rate, recipe.head_learning_rate, recipe.epochs, recipe.patience) == (4e-5, 4e-5, 30, 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DATA + "train: {epoch: 3}", "no setting 'train.epoch'. Did you mean 'epochs'"),
        (DATA + "train: {data: 3}", "no setting 'train.data'"),
        (DATA + "seed: 3", "no setting 'seed'. Did you mean 'seeds'"),
        ("data: {trian: a.tsv}", "no setting 'data.trian'. Did you mean 'train'"),
        ("name: x", "'data' is required"),
        ("data: {dev: a.tsv}", "data.train or data.corpus is required"),
        ("data: {corpus: gienia}", "data.corpus is 'gienia'"),
        (DATA + "train: {epochs: 0}", "train.epochs is 0, but it should be greater than 0"),
        (DATA + "train: {epochs: yes}", "train.epochs is True, but it should be a valid integer"),
        (DATA + "train: {learning_rate: .nan}", "train.learning_rate is nan"),
        (DATA + "train: 3", "train is 3, but it should hold settings such as 'epochs'"),
        (DATA + "model: {preset: big}", "model.preset is 'big', but it should be 'fast', 'compact', 'base' or 'paper'"),
        (DATA + "seeds: [1, 1]", "each seed once"),
        (DATA + "seeds: []", "seeds is"),
        (DATA + "name: a/b", "name is 'a/b'"),
        (DATA + "data: {train: b.tsv}", "line 2: not valid YAML: 'data' is given twice"),
        (DATA + "train: [", "line 2: not valid YAML"),
        ("", "expected settings"),
        (DATA + "task: coref\nmodel: {context: 8}", "model.context is for entities"),
        (DATA + "model: {beams: 1000000}", "model.beams is 1000000, but it should be less than or equal to 1000"),
        (DATA + "candidates: {beams: 1001}", "candidates.beams is 1001"),
        (DATA + "train: {epochs: 10000000}", "train.epochs is 10000000"),
        (DATA + "train: {epochs: 0x" + "f" * 5000 + "}", "line 2: .* cannot be read as int"),
        (DATA + "seeds: &a [*a]", "line 2: .*an alias refers to something that holds it"),
        (DATA + "model: {consensus: !!bool x}", "line 2: .*'x' cannot be read as bool"),
        (DATA + "name: !!timestamp x", "cannot be read as timestamp"),
        (DATA + "name: !!int ''", "cannot be read as int"),
        (DATA + "name: !!set x", "not valid YAML"),
        (DATA + "seeds: " + "[" * 2000, "nested too deeply"),
        (DATA + NESTED, "with its aliases written out, it is over the limit"),
        (DATA + NESTED.replace("[", "{<<: [").replace("]", "]}"), "with its aliases written out"),
        ("#" * 2_000_000, "over the limit of 1048576 characters"),
    ],
    ids=lambda value: value[-40:],
)
def test_a_wrong_setting_is_named_with_its_file(job, text, message):
    with pytest.raises(InputError, match=f"mine.yaml.*{message}"):
        job(text)


def test_a_job_is_a_file_a_folder_or_a_shipped_name(tmp_path):
    for name in ("b.yaml", "a.yml", "notes.txt"):
        (tmp_path / name).write_text(DATA)
    assert [job.name for job in read_jobs(tmp_path, {})] == ["a", "b"]
    assert Path(read_jobs("quickstart", {})[0].data.train[0]).is_file()
    with pytest.raises(InputError, match="Did you mean 'quickstart'"):
        read_jobs("quikstart", {})
    with pytest.raises(InputError, match=r"Cannot read absent\.yaml"):
        read_jobs("absent.yaml", {})


def test_an_alias_is_as_good_as_its_value(job):
    data = job("data: {train: &all [a.tsv, b.tsv], dev: *all}").data
    assert data.dev == data.train


@pytest.mark.parametrize("path", ["~nouser/x", "x/" * 3000, "x" * 300 + "/y", "a/\0"], ids=lambda path: path[:9])
@pytest.mark.parametrize("key", ["data.train", "data.folder", "data.ids.dev", "model.backbone", "calibrate.space"])
def test_a_path_that_no_file_can_have_is_named(job, key, path):
    with pytest.raises(InputError, match="Cannot use the path"):
        job(DATA, **{key: path})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", True),
        ("model: {preset: base}", True),
        ("model: {preset: paper}", False),
        ("model: {preset: paper, rerank: true}", True),
        ("model: {consensus: false}", False),
        ("model: {rerank: false}", False),
        ("task: coref", True),
        ("task: coref\nmodel: {consensus: false}", True),
    ],
)
def test_whether_a_job_reranks(job, text, expected):
    assert job(DATA + text).model.rerank is expected
