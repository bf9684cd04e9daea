"""Finds and reads job files, with their overrides, and with their paths made absolute."""

import copy
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rerankner._errors import InputError
from rerankner._files import user_path
from rerankner._settings import validate
from rerankner.config.job import Job
from rerankner.config.yaml_files import SUFFIXES, find_yaml, is_shipped_name, read_yaml

_LOCATIONS = ("train", "dev", "test", "weak", "raw", "ids", "folder")
# The settings that can be paths, and how to tell that a value is one.
_PATHS: dict[tuple[str, str], Callable[[str, Path], bool]] = {
    **{("data", key): lambda value, base: "://" not in value for key in _LOCATIONS},
    ("model", "backbone"): lambda value, base: (
        value.startswith((".", "~")) or (user_path(base / value) / "config.json").exists()
    ),
    ("model", "terms"): lambda value, base: "://" not in value,
    ("model", "vocabulary"): lambda value, base: "://" not in value,
    ("model", "start_from"): lambda value, base: value.startswith((".", "~")),
    ("model", "teacher"): lambda value, base: value.startswith((".", "~")) or value.endswith(SUFFIXES),
    **{(section, "space"): lambda value, base: not is_shipped_name(value) for section in ("search", "calibrate")},
}


def read_jobs(reference: str | os.PathLike[str], overrides: Mapping[str, Any]) -> list[Job]:
    """The job in a file or of a shipped name, or every job in a folder."""
    path = find_yaml(reference, "jobs") if isinstance(reference, str) else user_path(reference)
    if not path.is_dir():
        return [_read_job(path, overrides)]
    if files := sorted(file for file in path.iterdir() if file.suffix in SUFFIXES):
        return [_read_job(file, overrides) for file in files]
    raise InputError(f"The folder {path} holds no .yaml job files.")


def read_job(reference: str | os.PathLike[str], overrides: Mapping[str, Any]) -> Job:
    jobs = read_jobs(reference, overrides)
    if len(jobs) > 1:
        raise InputError(f"{reference} holds {len(jobs)} jobs, and this takes one. Name its file.")
    return jobs[0]


def _read_job(path: Path, overrides: Mapping[str, Any]) -> Job:
    settings = {"name": path.stem, **read_yaml(path)}
    _anchor(settings, path.absolute().parent)
    for key, value in overrides.items():
        _override(settings, key, copy.deepcopy(value))
    _anchor(settings, Path.cwd())  # only the overrides are still relative
    return validate(Job, settings, f"{path} (with its overrides)" if overrides else str(path))


def _override(settings: dict[str, Any], key: str, value: object) -> None:
    parts = key.split(".")
    if parts[:2] == ["search", "settings"] and len(parts) > 3:  # its own keys are dotted
        parts[2:4] = [".".join(parts[2:4])]
    *sections, last = parts
    for section in sections:
        if settings.get(section) is None:
            settings[section] = {}
        settings = settings[section]
        if not isinstance(settings, dict):
            raise InputError(f"Cannot set {key}: {section} is a single value, with no settings inside it.")
    settings[last] = value


def _anchor(settings: dict[str, Any], base: Path) -> None:
    for (section, key), is_path in _PATHS.items():
        if isinstance(settings.get(section), dict) and key in settings[section]:
            settings[section][key] = _absolute(settings[section][key], base, is_path)
    if isinstance(search := settings.get("search"), dict) and isinstance(search.get("settings"), dict):
        anchor_backbones(search["settings"], base)


def anchor_backbones(searched: dict[str, Any], base: Path) -> None:
    if "model.backbone" in searched:
        searched["model.backbone"] = _absolute(searched["model.backbone"], base, _PATHS["model", "backbone"])


def _absolute(value: object, base: Path, is_path: Callable[[str, Path], bool]) -> object:
    if isinstance(value, list):
        return [_absolute(item, base, is_path) for item in value]
    if isinstance(value, dict):
        return {key: _absolute(item, base, is_path) for key, item in value.items()}
    if isinstance(value, os.PathLike) or (isinstance(value, str) and value and is_path(value, base)):
        return str(user_path(base / (user_path(value) if str(value).startswith("~") else value)))
    return value
