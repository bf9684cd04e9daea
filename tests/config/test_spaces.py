import pytest

from rerankner import InputError
from rerankner.config.job import Job
from rerankner.config.presets import PRESETS
from rerankner.config.spaces import read_search_space, read_space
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


def search_space(preset="compact", train=(), **search):
    return read_search_space(
        Job(name="j", data={"train": "a"}, model={"preset": preset}, train=dict(train), search=search)
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_each_presets_search_starts_at_the_preset(preset):
    start = search_space(preset, trials=4).start
    assert start == {key: getattr(PRESETS[preset].recipe, key.removeprefix("train.")) for key in start} != {}


def test_settings_stand_alone_or_add_to_a_named_space_and_an_interval_starts_nearest_to_the_jobs_value():
    settings = {"train.clip": {"low": 0.1, "high": 0.5}, "train.epochs": {"low": 2, "high": 9}}
    assert search_space(train={"epochs": 4}, settings=settings).start == {"train.clip": 0.5, "train.epochs": 4}
    assert {*search_space(settings=settings, space="train-base").settings} > {*settings, "train.learning_rate"}
    assert search_space() is search_space(settings=settings, trials=0) is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train.learning_rat": [1]}, "'train.learning_rat' cannot be searched.*Did you mean 'train.learning_rate'"),
        ({"calibrate.trials": [1, 2]}, "'calibrate.trials' cannot be searched"),
        ({"train": {"epochs": [1, 2]}}, "Write each key whole"),
        ({"model.lexicon": [True, False]}, "no bearing on how the base learns"),
        ({"train.warmup": {"low": 0.5, "high": 0.1}}, "the interval of train.warmup is empty"),
        ({"train.warmup": {"low": 0, "high": 0.1, "log": True}}, "low > 0 with log"),
        ({"train.warmup": {"low": 0, "high": 2}}, "train.warmup is 2"),
        ({"train.epochs": {"low": 1.5, "high": 4}}, "train.epochs is 1.5"),
        ({"train.epochs": {"low": 1}}, "'high' is required"),
        ({"train.epochs": []}, "train.epochs needs at least one value"),
        ({"model.preset": ["compact", "huge"]}, "model.preset is 'huge'"),
    ],
)
def test_a_wrong_search_is_refused_by_name(settings, message):
    with pytest.raises(InputError, match=f"search.settings.*{message}"):
        search_space(settings=settings)
