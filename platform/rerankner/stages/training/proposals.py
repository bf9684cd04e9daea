"""The order in which a search space's points are tried."""

import itertools
from collections.abc import Iterator
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from rerankner.config.spaces import Space
from rerankner.config.trial import Point, takes_whole_numbers

_RANDOM_FIRST = 4  # Optuna's own 10 would make a small budget wholly random
_TRIES_FOR_A_NEW_POINT = 100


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
    kind = IntDistribution if takes_whole_numbers(name) else FloatDistribution
    return kind(values["low"], values["high"], log=values["log"])
