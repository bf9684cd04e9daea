"""The MLflow run of one job at one seed, which holds its settings and its data's fingerprints."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from rerankner.backends.mlflow.run import Run
from rerankner.backends.mlflow.tracking import Tracker
from rerankner.runs.checking import CheckedJob


@contextmanager
def parent_run(checked: CheckedJob, seed: int, key: str, tracker: Tracker) -> Iterator[Run]:
    job, splits = checked.job, checked.splits
    tags = {"job": job.name, "dataset": job.dataset, "seed": str(seed), "stage": "job"}
    tags |= {"task": job.task, "track": job.model.track}
    if job.data.corpus:
        tags["corpus"] = job.data.corpus
    if checked.parent:
        tags["parent"] = checked.parent.reference
    if splits.comparable is not None:
        tags["comparable"] = str(splits.comparable).lower()
    with tracker.job(job.dataset, f"{job.name} seed {seed}", key, tags) as run:
        of_base = checked.variants.space.varied if checked.variants else ()
        tracker.save_views([job.dataset], checked.space.varied, of_base)
        yield run


def log_settings(run: Run, checked: CheckedJob, seed: int) -> None:
    """After a search, they are the best trial's."""
    job, checksums, resolved = checked.job, checked.splits.checksums, _resolved(checked, seed)
    run.log_text("job.yaml", yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True))
    sections = ("model", "train", "candidates", "calibrate")
    params = {f"{section}.{name}": value for section in sections for name, value in resolved[section].items()}
    params |= {"task": job.task, "seed": seed, "data.max_train": job.data.max_train}
    params |= {f"data.{split}": checksum for split, checksum in checksums.items()}
    run.log_params(params)
    for split, checksum in checksums.items():
        run.log_dataset(job.dataset, split, checksum)


def _resolved(checked: CheckedJob, seed: int) -> dict[str, Any]:
    """A job file that leaves nothing to a preset."""
    resolved = checked.job.with_settings(checked.job.first_stage).model_dump(exclude={"search"})
    resolved["seeds"] = [seed]
    named = {"backbone": checked.backbone.name, "revision": checked.backbone.revision}
    resolved["model"] |= dict.fromkeys(named) if checked.parent else named
    resolved["calibrate"]["settings"] = checked.space.settings
    return resolved
