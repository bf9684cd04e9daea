from statistics import fmean

import pytest

from rerankner import InputError
from rerankner.config.job import Job
from rerankner.config.spaces import Space, read_space
from rerankner.config.trial import TrialSettings
from rerankner.stages.training.proposals import Proposer


def points(space, count, seed=0, score=lambda point: 0.5):
    proposer, found = Proposer(space, seed), []
    while len(found) < count and (point := proposer.ask()) is not None:
        proposer.tell(point, score(point))
        found.append(point)
    return found


def test_the_paper_grid_goes_outwards_from_the_starting_point():
    grid = points(read_space("paper", {}), 100)
    assert TrialSettings(**grid[0]) == TrialSettings(
        margin_kind="linear", margin=0.1, alpha=1, gold_term=True, mask_ties=True, learning_rate_scale=0.25
    )
    changed = [[name for name in point if point[name] != grid[0][name]] for point in grid]
    assert [len(names) for names in changed] == sorted(map(len, changed))
    assert changed[1:6] == [["alpha"], ["margin"], ["margin_kind"], ["gold_term"], ["mask_ties"]]
    assert len({tuple(point.values()) for point in grid}) == 48
    assert read_space("paper-full", {}).size == 48 * 9


@pytest.mark.parametrize("search", ["random", "optuna"])
def test_sampling_starts_at_the_start_is_seeded_and_never_repeats(search):
    space = Space(search, read_space("wide", {"batch_size": {"low": 8, "high": 32, "start": 16}}).settings)
    found = points(space, 8)
    assert found[0] == space.start
    assert found == points(space, 8) != points(space, 8, seed=1)
    assert all(0.1 <= TrialSettings(**point).alpha <= 10 for point in found)
    few = points(Space(search, {"alpha": [1.0, 2.0, 3.0], "gold_term": [True, False]}), 100)
    assert len({tuple(point.values()) for point in few}) == len(few) == 6


def test_optuna_follows_the_scores():
    space = Space("optuna", {"alpha": {"low": 0.0, "high": 10.0, "start": 1.0, "log": False}})
    late = {
        best: fmean(point["alpha"] for point in points(space, 30, score=lambda p, b=best: -abs(p["alpha"] - b))[15:])
        for best in (2, 8)
    }
    assert late[2] < 4 < 6 < late[8]


def test_a_trials_settings_become_its_loss_and_recipe():
    first = Job(name="j", data={"train": "a"}).recipe
    assert [TrialSettings(alpha=5, **s).loss.gold_alpha for s in ({}, {"gold_alpha": 2}, {"gold_term": False})] == [
        5,
        2,
        0,
    ]
    quarter, absolute = (TrialSettings(**s).recipe(first, 2) for s in ({}, {"learning_rate": 2e-5, "batch_size": 4}))
    assert (quarter.learning_rate, quarter.head_learning_rate, quarter.epochs) == pytest.approx((5e-5, 2.5e-4, 2))
    assert (absolute.learning_rate, absolute.head_learning_rate, absolute.batch_size) == pytest.approx((2e-5, 1e-4, 4))


@pytest.mark.parametrize(
    ("space", "settings", "message"),
    [
        ("papr", {}, "Did you mean 'paper'"),
        ("paper", {"alfa": 1}, "no setting 'alfa'. Did you mean 'alpha'"),
        ("paper", {"margin": [0.1, -1]}, "margin is -1"),
        ("recommended", {"margin": 0.5}, "calibrate.settings: margin would have no effect"),
        ("paper", {"temperature": 1}, "`objective: risk`"),
        ("recommended", {"word_masking": 1}, "word_masking is 1"),
        ("paper", {"margin": []}, "at least one value"),
        ("paper", {"alpha": {"low": 1, "high": 2, "start": 1}}, "a grid cannot try"),
        ("wide", {"alpha": {"low": 1, "high": 2, "start": 3}}, "low <= start <= high"),
        ("wide", {"mask_ties": {"low": 0, "high": 1, "start": 1}}, "valid boolean"),
    ],
)
def test_a_wrong_space_is_refused_when_read(space, settings, message):
    with pytest.raises(InputError, match=message):
        read_space(space, settings)
