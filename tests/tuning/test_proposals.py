from statistics import fmean

import pytest

from rerankner.config.spaces import Space, read_space
from rerankner.config.trial import TrialSettings
from rerankner.tuning.proposals import Proposer


def points(space, count, seed=0, score=lambda point: 0.5):
    proposer, found = Proposer(space, seed), []
    while len(found) < count and (point := proposer.ask([(each, score(each)) for each in found])) is not None:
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
    space = Space(
        search=search, settings=read_space("wide", {"batch_size": {"low": 8, "high": 32, "start": 16}}).settings
    )
    found = points(space, 8)
    assert found[0] == space.start
    assert found == points(space, 8) != points(space, 8, seed=1)
    assert all(0.1 <= TrialSettings(**point).alpha <= 10 for point in found)
    few = points(Space(search=search, settings={"alpha": [1.0, 2.0, 3.0], "gold_term": [True, False]}), 100)
    assert len({tuple(point.values()) for point in few}) == len(few) == 6


def test_a_new_proposer_goes_on_as_the_old_would_have_and_draws_numbers_that_can_be_typed():
    space = Space(search="optuna", settings={"train.warmup": {"low": 0.0123, "high": 0.2, "start": 0.06, "log": True}})
    proposer, tried = Proposer(space, 0, digits=2), []
    for _ in range(8):
        point = proposer.ask(tried)
        assert point == Proposer(space, 0, digits=2).ask(tried)
        tried.append((point, point["train.warmup"]))
    assert all(drawn == 0.0123 or (drawn > 0.0123 and drawn == float(f"{drawn:.2g}")) for _, drawn in tried)


def test_optuna_follows_the_scores():
    space = Space(search="optuna", settings={"alpha": {"low": 0.0, "high": 10.0, "start": 1.0, "log": False}})
    late = {
        best: fmean(point["alpha"] for point in points(space, 30, score=lambda p, b=best: -abs(p["alpha"] - b))[15:])
        for best in (2, 8)
    }
    assert late[2] < 4 < 6 < late[8]
