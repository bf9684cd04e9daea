"""No setting may be forgotten on its way to the key of a job's run."""

import pytest

from rerankner._progress import show_progress
from rerankner.backends.ray.runtime import Ray
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.data import Sources
from rerankner.config.job_file import read_job
from rerankner.pipeline.checking import check, read_files
from rerankner.pipeline.job import job_key

CHANGES = {
    **{"name": "other", "seeds": [1], "data.max_train": 9, "data.seed": 1},
    **{"model.preset": "base", "model.beams": 2, "model.consensus": False, "model.track": "closed"},
    **{"model.rerank": False, "model.lexicon": True, "model.context": 8, "model.outputs": []},
    **{"data.language": "de", "data.sentence_per_line": True},
    **{f"train.{name}": 7 for name in ("epochs", "patience", "batch_size", "learning_rate", "head_learning_rate")},
    **{f"train.{name}": 0.5 for name in ("warmup", "weight_decay", "clip")},
    **{"candidates.beams": 2, "candidates.shard_size": 2, "calibrate.trials": 1, "calibrate.epochs": 2},
    **{"train.workers": 2, "train.accumulation": 2, "train.precision": "float32"},
    **{"search.trials": 2, "search.space": "train-base", "search.settings": {"train.epochs": [1, 2]}},
    **{"data.folds": 2, "train.min_steps": 50},
    **{"candidates.folds": 2, "calibrate.stop_early": False},
    **{"calibrate.space": "wide", "calibrate.settings": {"alpha": 3}},
}
# These act through the checksums of the data, the backbone, the terms and the vocabulary, or change no model.
OTHERS = (
    "task",
    "model.backbone",
    "model.revision",
    "model.start_from",
    "model.layers",
    "model.teacher",
    "data.max_raw",
    "model.terms",
    "model.vocabulary",
    "data.name",
    "train.checkpointing",
    "resources.",
    "promotion.",
    "schedule",
    "tracking.",
)


@pytest.fixture(scope="module")
def job(write_job, tmp_path_factory):
    return write_job(
        tmp_path_factory.mktemp("job"),
        data={"max_train": 20},
        resources={"cpus": 2},
        train={"head_learning_rate": None},
    )


def test_every_setting_that_bears_on_a_model_changes_the_key(job, settings_of):
    def key(overrides):
        with show_progress(quiet=True) as progress:
            checked = check(read_files(read_job(job, overrides)), Workspace.at(job.parent), Ray(), progress)
        return job_key(checked, checked.job.seeds[0])

    others = (*OTHERS, *(f"data.{name}" for name in Sources.model_fields))
    assert {name for name, *_ in settings_of(read_job(job, {})) if not name.startswith(others)} == {
        *CHANGES,
        "search.stop_early",
    }
    unchanged = key({})
    assert [name for name, value in CHANGES.items() if key({name: value}) == unchanged] == []
    assert key({"search.trials": 2, "search.stop_early": False}) != key({"search.trials": 2})
    assert key({"resources.cpus": 1, "promotion.min_documents": 1}) == unchanged
