import pytest

from rerankner.pipeline.stages.select import Arm, selected


def arms(dev, gains=(None, None, None)):
    each = zip(("base", "control", "calibrated"), dev, gains, strict=True)
    return {name: Arm({"f1": f1}, "sum", (0, 1), {}, gain) for name, f1, gain in each}


@pytest.mark.parametrize(("dev", "expected"), [((1, 1, 1), "base"), ((1, 2, 2), "control"), ((2, 1, 3), "calibrated")])
def test_a_tie_goes_to_the_simpler_arm(dev, expected):
    assert selected(arms(dev)) == expected


@pytest.mark.parametrize(("low", "expected"), [(-0.01, "calibrated"), (0, "calibrated"), (0.01, "control")])
def test_the_preferred_arm_gives_way_only_to_a_gain_beyond_the_noise(low, expected):
    assert selected(arms((3, 2, 1), ((-1, 4), (low, 2), None))) == expected
