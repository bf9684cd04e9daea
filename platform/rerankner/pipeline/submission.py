"""Packs jobs for a cluster that has none of this machine's files."""

import csv
import gzip
import logging
import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from rerankner._checksums import draw
from rerankner._errors import InputError
from rerankner._files import link_folder
from rerankner.backends import s3
from rerankner.backends.failures import redacted
from rerankner.backends.given import as_terms
from rerankner.backends.workspace.folders import Workspace
from rerankner.config.data import Sources
from rerankner.config.job import Job
from rerankner.config.spaces import read_search_space, read_space
from rerankner.config.yaml_files import is_shipped_name
from rerankner.corpus.document import Document
from rerankner.corpus.formats.jsonl import to_line
from rerankner.corpus.reading.source import Notes
from rerankner.corpus.vocabulary import read_vocabulary
from rerankner.pipeline.gathering import gather, group_of

JOBS = "jobs"

_GROUP = "group"  # a number in place of the key, which may name a patient

_log = logging.getLogger(__name__)


def variables(workspace: str | None) -> dict[str, str]:
    """Where the results go. What is not given here is left to the cluster's own environment."""
    given = {
        "RERANKNER_WORKSPACE": workspace or os.environ.get("RERANKNER_WORKSPACE", ""),
        "MLFLOW_TRACKING_URI": os.environ.get("MLFLOW_TRACKING_URI", ""),
    }
    location, tracking = given.values()
    if not (s3.is_s3(location) or Path(location).is_absolute()):
        raise InputError(
            "A submitted job needs a workspace that outlives it: give --workspace an s3:// address, or the absolute "
            "path of a folder that all nodes share."
        )
    Workspace.at(location)
    if redacted(tracking) != tracking:
        raise InputError(
            "MLFLOW_TRACKING_URI holds a password, which Ray would store and show. Take it out, and set "
            "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD on the cluster's head."
        )
    return {name: value for name, value in given.items() if value}


def pack(jobs: Sequence[Job], folder: Path) -> None:
    """Writes job files into `folder/jobs`, with all that they need beside them."""
    (folder / JOBS).mkdir()
    for number, job in enumerate(jobs):
        (own := folder / f"inputs-{number}").mkdir()
        settings = job.model_dump() | {"data": _data(job, own)}
        read_space(space := job.calibrate.space, job.calibrate.settings)  # a mistake shows here, and not in a log
        if not is_shipped_name(space):  # those travel with the code
            (own / "space").mkdir()
            shutil.copyfile(space, own / "space" / Path(space).name)
            settings["calibrate"]["space"] = f"../{own.name}/space/{Path(space).name}"
        if job.model.backbone:
            settings["model"]["backbone"] = _backbone(job.model.backbone, folder)
        if (parent := job.model.start_from) and Path(parent).is_absolute():
            link_folder(Path(parent), own / "parent")
            settings["model"]["start_from"] = f"../{own.name}/parent"
        if job.teacher_job:
            raise InputError("A submitted job takes a model as model.teacher, and not a job file. Submit that first.")
        if (teacher := job.model.teacher) and Path(teacher).is_absolute():
            link_folder(Path(teacher), own / "teacher")
            settings["model"]["teacher"] = f"../{own.name}/teacher"
        if not s3.is_s3(job.model.terms or "") and (terms := as_terms(job.model.terms)) is not None:
            (own / "terms.json").write_bytes(terms.as_json())
            settings["model"]["terms"] = f"../{own.name}/terms.json"
        if (vocabulary := job.model.vocabulary) and not s3.is_s3(vocabulary):
            with gzip.open(own / "vocabulary.csv.gz", "wt", compresslevel=1, encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(chain([("id", "name", "label")], read_vocabulary(vocabulary, Notes())))
            settings["model"]["vocabulary"] = f"../{own.name}/vocabulary.csv.gz"
        if search := read_search_space(job):
            entries = dict(search.settings)
            if "model.backbone" in entries:
                entries["model.backbone"] = [name and _backbone(name, folder) for name in entries["model.backbone"]]
            (own / "search.yaml").write_text(
                yaml.safe_dump({"search": search.search, "settings": entries}, sort_keys=False), encoding="utf-8"
            )
            settings["search"] |= {"space": f"../{own.name}/search.yaml", "settings": {}}
        (folder / JOBS / f"{number:03}.yaml").write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")


def _backbone(name: str, folder: Path) -> str:
    """Its name as seen from any folder inside this one."""
    if not Path(name).is_absolute():
        return name
    from rerankner.network.modules.backbone import find_backbone  # it imports torch

    if not (copy := folder / f"backbone-{find_backbone(name).revision[:16]}").exists():
        link_folder(Path(name), copy)
    return f"../{copy.name}"


def _data(job: Job, folder: Path) -> dict[str, Any]:
    """Local data goes as the documents that were read, so that no file beside it is missed or sent by mistake."""
    data = job.data
    places = [
        *(data.train or [data.folder or ""] * bool(data.corpus)),
        *data.ids.model_dump(exclude_none=True).values(),
    ]
    if all(map(s3.is_s3, chain(places, *filter(None, [data.dev, data.test, data.weak, data.raw])))):
        return data.model_dump()
    gathered = gather(job.reading, notes := Notes())
    splits = gathered.documents | {"weak": gathered.weak, "raw": [Document(text=text) for text in gathered.raw]}
    settings = data.model_dump(exclude=Sources.model_fields.keys() - {"corpus"}) | {"offsets": "code-points"}
    if data.labels:  # or a catalogued corpus's own would apply
        found = {m.label for each in splits.values() for d in each for m in d.mentions or ()}
        settings["labels"] = sorted(found) or None if gathered.annotated else data.labels
    settings |= {"group": _GROUP} if gathered.folds else {}
    for split in filter(splits.get, splits):
        has_groups = gathered.folds and split == "train"
        documents = (replace(d, extra={_GROUP: draw(group_of(d, data))} if has_groups else {}) for d in splits[split])
        (folder / f"{split}.jsonl").write_bytes(b"".join(map(to_line, documents)))
        settings[split] = f"../{folder.name}/{split}.jsonl"
    for warning in notes.warnings():
        _log.warning("%s: %s", job.name, warning)
    return settings
