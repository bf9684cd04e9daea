"""The order in which a search space's points are tried."""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from rerankner.config.spaces import Space, takes_whole_numbers
from rerankner.config.trial import Point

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
    """Gives the starting point first, and no point twice. A new one that is told of the same trials goes on alike."""

    def __init__(self, space: Space, seed: int, digits: int | None = None) -> None:
        """Numbers that are drawn get this many significant digits, so that they can be read and typed."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.start, self._space, self._seed, self._digits = space.start, space, seed, digits
        self._distributions = {name: _distribution(name, values) for name, values in space.settings.items()}
        self._in_turn = grid_outwards(space) if space.search == "grid" else self._at_random()

    def ask(self, tried: Sequence[tuple[Point, float | None]]) -> Point | None:
        """`tried` has each point with its F1, or with None while it runs."""
        points, scored = [point for point, _ in tried], [(point, f1) for point, f1 in tried if f1 is not None]
        if len(points) >= self._space.size:
            return None
        is_guided = self._space.search == "optuna" and len(scored) >= _RANDOM_FIRST
        # Among a few choices, TPE would offer its favourite again and again.
        guided = [self._guided(scored, len(tried))] if is_guided else []
        offered = itertools.chain(guided, itertools.islice(self._in_turn, len(points) + _TRIES_FOR_A_NEW_POINT))
        return next((point for point in offered if point not in points), None)

    def _at_random(self) -> Iterator[Point]:
        yield self.start
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(self._seed))
        while True:
            yield self._draw(study)

    def _guided(self, scored: Sequence[tuple[Point, float]], number: int) -> Point:
        seed = random.Random(f"{self._seed}/{number}").getrandbits(32)
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=0)
        )
        study.add_trials(optuna.create_trial(params=p, distributions=self._distributions, value=f1) for p, f1 in scored)
        return self._draw(study)

    def _draw(self, study: optuna.Study) -> Point:
        point: Point = study.ask(self._distributions).params
        for name, values in self._space.settings.items():
            if self._digits and isinstance(values, dict) and isinstance(drawn := point[name], float):
                point[name] = min(max(float(f"{drawn:.{self._digits}g}"), values["low"]), values["high"])
        return point


def _distribution(name: str, values: list[Any] | dict[str, Any]) -> BaseDistribution:
    if isinstance(values, list):
        return CategoricalDistribution(values)
    kind = IntDistribution if takes_whole_numbers(name) else FloatDistribution
    return kind(values["low"], values["high"], log=values["log"])
