import pytest

from rerankner import InputError
from rerankner.config.job import Job
from rerankner.config.spaces import read_space
from rerankner.config.trial import TrialSettings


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
        ("paper", {"passes": 10**9}, "passes is 1000000000"),
        ("wide", {"alpha": list(range(5000))}, "over 1000 values"),
        ("paper", {"margin": []}, "at least one value"),
        ("paper", {"alpha": {"low": 1, "high": 2, "start": 1}}, "a grid cannot try"),
        ("wide", {"alpha": {"low": 1, "high": 2, "start": 3}}, "low <= start <= high"),
        ("wide", {"mask_ties": {"low": 0, "high": 1, "start": 1}}, "valid boolean"),
    ],
)
def test_a_wrong_space_is_refused_when_read(space, settings, message):
    with pytest.raises(InputError, match=message):
        read_space(space, settings)
