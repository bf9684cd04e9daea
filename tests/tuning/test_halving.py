import pytest

from rerankner.tuning.halving import falls_behind
from rerankner.tuning.trial_log import TrialRecord


def trial(*curve, state="running", epochs=10):
    return TrialRecord(0, {}, epochs=epochs, state=state, history=[{"dev_f1": f1} for f1 in curve])


@pytest.mark.parametrize(
    ("own", "others", "stops"),
    [
        (trial(0.1), [], False),
        (trial(0.5), [trial(0.6)], True),
        (trial(0.5), [trial(0.52)], False),
        (trial(0.5), [trial(0.52)] * 4, True),
        (trial(0.5), [trial(0.6), trial(0.4), trial(0.3)], False),
        (trial(0.5), [trial(0.6), trial(0.7), trial(0.3)], True),
        (trial(0.5), [trial(0.4, 0.9)], False),  # it is compared at its own rung
        (trial(0.1, 0.1, 0.1), [trial(0.3, 0.4)], True),  # it got there first, and is caught later
        (trial(0.1, 0.1, 0.5), [trial(0.3, 0.4, 0.9)], False),  # unless it has caught up
        (trial(0.1, 0.1), [trial(0.3)], False),
        (trial(0.1, 0.1), [trial(0.3, state="finished")], True),
        (trial(0.1), [trial(0.3, state="failed")], False),
        (trial(0.2, 0.4), [trial(0.3, 0.5, epochs=5)], False),  # a shorter schedule is further on
        (trial(0.2), [trial(0.3, epochs=5)], False),
        (trial(0.0), [trial(0.01)], False),
    ],
)
def test_only_the_better_half_goes_on(own, others, stops):
    assert falls_behind(own, others) == stops


def test_a_long_training_has_a_later_first_rung_and_as_many_are_kept_as_will_be_averaged():
    ahead = [trial(0.6, 0.7, 0.8, epochs=30)]
    assert [falls_behind(trial(*[0.1] * done, epochs=30), ahead) for done in (2, 3)] == [False, True]
    assert [falls_behind(trial(0.1), ahead * rivals, keep=2) for rivals in (1, 2)] == [False, True]
