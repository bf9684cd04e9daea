import pytest

from rerankner.stages.select import selected
from rerankner.stages.training.fit import Scored


@pytest.mark.parametrize(("dev", "expected"), [((1, 1, 1), "base"), ((1, 2, 2), "control"), ((2, 1, 3), "calibrated")])
def test_a_tie_goes_to_the_simpler_arm(dev, expected):
    arms = {name: Scored({"f1": f1}) for name, f1 in zip(("base", "control", "calibrated"), dev, strict=True)}
    assert selected(arms) == expected
