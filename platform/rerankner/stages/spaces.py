"""Search spaces: the settings of a calibration trial, and the order in which they are tried."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from rerankner._errors import InputError
from rerankner._settings import Strict, find_yaml, read_yaml, validate
from rerankner.model.losses import LossSettings, MarginLoss, RiskLoss
from rerankner.model.noise import Noise
from rerankner.model.training import Recipe

Point = dict[str, Any]
_Share = Annotated[float, Field(ge=0, lt=1)]

_MAX_GRID = 100_000
_RANDOM_FIRST = 4  # Optuna's own 10 would make a small budget wholly random
_TRIES_FOR_A_NEW_POINT = 100
_ONLY_FOR = {
    "margins": {"margin_kind", "margin", "gold_term", "gold_alpha", "mask_ties", "loss_length_power"},
    "risk": {"temperature"},
}


class TrialSettings(Strict):
    objective: Literal["margins", "risk"] = "margins"
    margin_kind: Literal["linear", "fixed"] = "linear"
    margin: NonNegativeFloat = 0.1
    alpha: NonNegativeFloat = 1.0
    gold_term: bool = True
    gold_alpha: NonNegativeFloat | None = None
    mask_ties: bool = True
    loss_length_power: NonNegativeFloat = 1.0
    temperature: PositiveFloat = 2.0
    word_masking: _Share = 0.0
    mention_swapping: _Share = 0.0
    adversarial: NonNegativeFloat = 0.0
    passes: PositiveInt = 1
    learning_rate_scale: PositiveFloat = 0.25
    learning_rate: PositiveFloat | None = None
    batch_size: PositiveInt | None = None

    @property
    def loss(self) -> LossSettings:
        if self.objective == "risk":
            return RiskLoss(alpha=self.alpha, temperature=self.temperature)
        return MarginLoss(
            margin_kind=self.margin_kind,
            margin=self.margin,
            alpha=self.alpha,
            gold_alpha=0.0 if not self.gold_term else self.alpha if self.gold_alpha is None else self.gold_alpha,
            mask_ties=self.mask_ties,
            length_power=self.loss_length_power,
        )

    def in_effect(self) -> Point:
        """Without the other objective's settings."""
        unused = {name for objective, names in _ONLY_FOR.items() if objective != self.objective for name in names}
        weights = {"gold_alpha": self.loss.gold_alpha} if isinstance(self.loss, MarginLoss) else {}
        return self.model_dump(exclude=unused) | weights

    @property
    def noise(self) -> Noise:
        return Noise(
            word_masking=self.word_masking, mention_swapping=self.mention_swapping, adversarial=self.adversarial
        )

    def recipe(self, first_stage: Recipe, epochs: int) -> Recipe:
        rate = self.learning_rate or self.learning_rate_scale * first_stage.learning_rate
        return replace(
            first_stage,
            epochs=epochs,
            batch_size=self.batch_size or first_stage.batch_size,
            learning_rate=rate,
            head_learning_rate=first_stage.head_learning_rate * (rate / first_stage.learning_rate),
        )


class _Interval(Strict):
    low: int | float
    high: int | float
    start: int | float
    log: bool = False


class _SpaceFile(Strict):
    search: Literal["grid", "random", "optuna"] = "grid"
    settings: dict[str, Any] = Field(default_factory=dict)
    average: NonNegativeInt = 0


@dataclass(frozen=True)
class Space:
    search: str
    settings: dict[str, list[Any] | dict[str, Any]]  # choices, or an interval
    average: int = 0  # how many of the best trials are averaged with the base

    @property
    def start(self) -> Point:
        return {name: v[0] if isinstance(v, list) else v["start"] for name, v in self.settings.items()}

    @property
    def size(self) -> float:
        return math.prod(len(v) if isinstance(v, list) else math.inf for v in self.settings.values())


def read_space(reference: str, overrides: Mapping[str, Any]) -> Space:
    """Every value is tried as a setting here, so that none can fail after hours of training."""
    path = find_yaml(reference, "tune_spaces")
    file = validate(_SpaceFile, read_yaml(path), str(path))
    settings: dict[str, list[Any] | dict[str, Any]] = {}
    for name, given in {**file.settings, **overrides}.items():
        where = "calibrate.settings" if name in overrides else str(path)
        if isinstance(given, dict):
            interval = validate(_Interval, given, f"{where}, the interval of {name}")
            if file.search == "grid":
                raise InputError(
                    f"{where}: {name} is an interval, which a grid cannot try. List values, or use `search: optuna`."
                )
            if not interval.low <= interval.start <= interval.high or (interval.log and interval.low <= 0):
                raise InputError(f"{where}: {name} needs low <= start <= high, and low > 0 with log, but is {given}.")
            values, settings[name] = [interval.low, interval.high, interval.start], interval.model_dump()
        else:
            values = settings[name] = given if isinstance(given, list) else [given]
            if not values or any(values.count(value) > 1 for value in values):
                raise InputError(f"{where}: {name} needs at least one value, and each only once, but has {values}.")
        for value in values:
            validate(TrialSettings, {name: value}, where)
    for objective, names in _ONLY_FOR.items():
        if objective not in settings.get("objective", ["margins"]) and (idle := sorted(names & settings.keys())):
            raise InputError(
                f"{'calibrate.settings' if idle[0] in overrides else path}: {idle[0]} would have no effect, since no "
                f"trial of the space {reference!r} has `objective: {objective}`. "
                "Set that too, or name another calibrate.space."
            )
    space = Space(file.search, settings, file.average)
    if space.search == "grid" and space.size > _MAX_GRID:
        raise InputError(
            f"{path}: a grid of {space.size} points is over the limit of {_MAX_GRID}. Use `search: optuna`."
        )
    return space


def grid_outwards(space: Space) -> Iterator[Point]:
    """The starting point, then the points that differ from it in one setting, then in two, and so on."""
    choices = {name: list(values) for name, values in space.settings.items()}

    def distance(picks: tuple[int, ...]) -> tuple[int, int, list[int]]:
        return sum(map(bool, picks)), sum(picks), [-pick for pick in picks]

    for picks in sorted(itertools.product(*(range(len(values)) for values in choices.values())), key=distance):
        yield {name: values[pick] for (name, values), pick in zip(choices.items(), picks, strict=True)}


class Proposer:
    """Gives the starting point first, and no point twice."""

    def __init__(self, space: Space, seed: int) -> None:
        self._points = grid_outwards(space) if space.search == "grid" else self._sample(space, seed)
        self._asked: list[tuple[Point, optuna.Study, optuna.Trial]] = []

    def ask(self) -> Point | None:
        return next(self._points, None)

    def tell(self, point: Point, f1: float) -> None:
        for asked, study, trial in self._asked:
            if asked == point:
                study.tell(trial, f1)

    def _sample(self, space: Space, seed: int) -> Iterator[Point]:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        at_random = optuna.samplers.RandomSampler(seed)
        guided = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_FIRST)
        study = optuna.create_study(direction="maximize")
        study.enqueue_trial(space.start)
        distributions = {name: _distribution(name, values) for name, values in space.settings.items()}
        repeats = 0
        while len(self._asked) < space.size and repeats < _TRIES_FOR_A_NEW_POINT:
            # Among a few choices, TPE would offer its favourite again and again.
            study.sampler = guided if space.search == "optuna" and not repeats else at_random
            trial = study.ask(distributions)
            if any(trial.params == asked for asked, _, _ in self._asked):
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
                repeats += 1
            else:
                self._asked.append((trial.params, study, trial))
                repeats = 0
                yield trial.params


def _distribution(name: str, values: list[Any] | dict[str, Any]) -> BaseDistribution:
    if isinstance(values, list):
        return CategoricalDistribution(values)
    kind = IntDistribution if name in ("batch_size", "passes") else FloatDistribution
    return kind(values["low"], values["high"], log=values["log"])
