"""Search spaces: the values that trials may take, of the base or of calibration."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import NonNegativeInt, PlainSerializer

from rerankner._errors import InputError, quote, suggest
from rerankner._settings import MAX_CHOICES, MAX_GRID, Strict, setting, validate
from rerankner.config.job import Job, Model, Train
from rerankner.config.job_file import anchor_backbones
from rerankner.config.trial import ONLY_FOR, Point, TrialSettings
from rerankner.config.yaml_files import find_yaml, read_yaml

_Entry = list[Any] | dict[str, Any]  # choices, or an interval
_NOT_SEARCHED = (
    "model.consensus",
    "model.lexicon",
    "model.teacher",
    "model.terms",
    "model.outputs",
    "model.vocabulary",
    "train.workers",
    "train.checkpointing",
)


class _Interval(Strict):
    low: int | float
    high: int | float
    start: int | float
    log: bool = False


class Space(Strict):
    search: Literal["grid", "random", "optuna"] = setting("grid", "How points are picked: `grid`, `random` or `optuna`")
    # Once read, each is a list of choices or an interval. Their order is the grid's, so a fingerprint takes pairs.
    settings: Annotated[dict[str, Any], PlainSerializer(lambda settings: [*settings.items()])] = setting(
        {}, "The trials' settings, each a value, a list of choices or an interval"
    )
    average: NonNegativeInt = setting(0, "Also try the mean of the weights of the base and of this many best trials")

    @property
    def start(self) -> Point:
        return {name: v[0] if isinstance(v, list) else v["start"] for name, v in self.settings.items()}

    @property
    def varied(self) -> list[str]:
        return [name for name, entry in self.settings.items() if len(entry) > 1]

    @property
    def reads_stored_candidates(self) -> bool:
        """Whether any trial may leave the words as they are. The others search for their own candidates."""
        choices = (self.settings.get(name, [0]) for name in ("word_masking", "mention_swapping"))
        return all(0 in each if isinstance(each, list) else each["low"] == 0 for each in choices)

    @property
    def size(self) -> float:
        return math.prod(len(v) if isinstance(v, list) else math.inf for v in self.settings.values())


def read_space(reference: str, overrides: Mapping[str, Any]) -> Space:
    """Of calibration. Every value is tried as a setting here, so that none can fail after hours of training."""
    path = find_yaml(reference, "tune_spaces")
    file = validate(Space, read_yaml(path), str(path))
    settings = {}
    for name, given in {**file.settings, **overrides}.items():
        where = "calibrate.settings" if name in overrides else str(path)
        settings[name] = _entry(name, given, file.search, where)
        for value in extremes(settings[name]):
            validate(TrialSettings, {name: value}, where)
    for objective, names in ONLY_FOR.items():
        if objective not in settings.get("objective", ["margins"]) and (idle := sorted(names & settings.keys())):
            raise InputError(
                f"{'calibrate.settings' if idle[0] in overrides else path}: {idle[0]} would have no effect, since no "
                f"trial of the space {reference!r} has `objective: {objective}`. "
                "Set that too, or name another calibrate.space."
            )
    return _within_limit(file.model_copy(update={"settings": settings}), path)


def read_search_space(job: Job) -> Space | None:
    """Of the base, if the job searches for one. An interval with no start starts at the job's own value."""
    if not job.search.count:
        return None
    file, path = Space(search="optuna"), None
    if job.search.space or not job.search.settings:
        path = find_yaml(job.search.space or f"train-{job.model.preset}", "tune_spaces")
        file = validate(Space, {"search": file.search} | read_yaml(path), str(path))
        anchor_backbones(file.settings, path.absolute().parent)
    settings, own = {}, {key: value for key, value in job.first_stage.items() if key not in _NOT_SEARCHED}
    for key, given in {**file.settings, **job.search.settings}.items():
        where = "search.settings" if key in job.search.settings else str(path)
        if key not in own:
            raise InputError(f"{where}: {quote(key)} cannot be searched. {_what_can(key, own)}")
        if isinstance(given, dict):
            given = _with_start(key, given, own[key], where)
        settings[key] = _entry(key, given, file.search, where)
        for value in extremes(settings[key]):
            job.with_settings({key: value}, where)
    if file.average or not settings:
        raise InputError(f"{path}: a space for the base needs `settings`, and has no `average`.")
    return _within_limit(file.model_copy(update={"settings": settings}), path)


def extremes(entry: _Entry) -> list[Any]:
    """All the choices, or an interval's ends and its start."""
    return entry if isinstance(entry, list) else [entry["low"], entry["high"], entry["start"]]


def takes_whole_numbers(key: str) -> bool:
    section, _, name = key.rpartition(".")
    kinds: dict[str, type[Strict]] = {"": TrialSettings, "train": Train, "model": Model}
    schema = kinds[section].model_json_schema()["properties"][name]
    return any(each.get("type") == "integer" for each in schema.get("anyOf", [schema]))


def _entry(name: str, given: object, search: str, where: str) -> _Entry:
    if isinstance(given, dict):
        interval = validate(_Interval, given, f"{where}, the interval of {name}")
        if search == "grid":
            raise InputError(
                f"{where}: {name} is an interval, which a grid cannot try. List values, or use `search: optuna`."
            )
        if not interval.low <= interval.start <= interval.high or (interval.log and interval.low <= 0):
            raise InputError(f"{where}: {name} needs low <= start <= high, and low > 0 with log, but is {given}.")
        return interval.model_dump()
    values = given if isinstance(given, list) else [given]
    if len(values) > MAX_CHOICES:
        raise InputError(f"{where}: {name} has over {MAX_CHOICES} values, the limit. Give an interval.")
    if not values or any(values.count(value) > 1 for value in values):
        raise InputError(f"{where}: {name} needs at least one value, and each only once, but has {quote(values)}.")
    return values


def _with_start(key: str, given: dict[str, Any], own: object, where: str) -> dict[str, Any]:
    """The job's own value, or the end of the interval that is nearest to it."""
    interval = validate(_Interval, {"start": 0} | given, f"{where}, the interval of {key}")
    if interval.low >= interval.high:
        raise InputError(f"{where}: the interval of {key} is empty, since its low is not below its high: {given}.")
    wanted = own if isinstance(own, int | float) else interval.low
    return {"start": min(max(wanted, interval.low), interval.high)} | given


def _what_can(key: str, keys: Iterable[str]) -> str:
    if key in _NOT_SEARCHED:
        return "It has no bearing on how the base learns."
    hint = (
        suggest(key, keys) if key not in ("train", "model") else "Write each key whole, as in `train.epochs: [4, 8]`."
    )
    return f"A search takes the settings of `train` and `model`. {hint}"


def _within_limit(space: Space, path: Path | None) -> Space:
    if space.search == "grid" and space.size > MAX_GRID:
        raise InputError(
            f"{path}: a grid of {space.size} points is over the limit of {MAX_GRID}. Use `search: optuna`."
        )
    return space
