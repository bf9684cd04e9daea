import csv
from dataclasses import replace

import pytest

from rerankner.reports.effects import Effect, TrialGain, effects, importances, in_words
from rerankner.reports.report import as_csv, as_markdown, overview, searched


def test_scores_are_averaged_over_seeds_and_gains_are_paired(study):
    assert study.score("calibrated") == pytest.approx((0.7, 0.2 / 2**0.5))
    gains = study.gains
    assert (gains["calibrated", "base"].mean, gains["control", "base"]) == (pytest.approx(0.2), (0, (0, 0)))
    # Of 100 documents 10 gain 1 and 20 gain a half, so the standard error is √0.11 / 10.
    assert gains["calibrated", "control"].interval == pytest.approx((0.2 - 0.065, 0.2 + 0.065), abs=0.015)


def test_each_setting_that_varies_has_an_effect_and_an_interval_is_cut_into_ranges(study):
    assert list(effects(study.searches["calibration"])) == [
        Effect("alpha", "1", 2, 0.01),
        Effect("alpha", "5", 2, -0.02),
    ]
    many = [TrialGain({"margin": str(number)}, number) for number in (10, 9, 8, 7, 4, 3, 2, 1)]
    ranges = effects(many)
    assert [(each.value, each.gain) for each in ranges] == [
        ("1 to 2", 1.5),
        ("3 to 4", 3.5),
        ("7 to 8", 7.5),
        ("9 to 10", 9.5),
    ]


def test_a_setting_that_decides_the_ranks_comes_first_and_one_that_does_not_explains_nothing():
    trials = [TrialGain({"idle": str(n % 2), "rate": f"{n // 4 + 1}e-05", "fixed": "1"}, n // 4) for n in range(12)]
    assert [*importances(trials).items()] == [("rate", 1), ("idle", 0)]
    assert [*map(in_words, importances(trials).values())] == ["explains 100%", "no more than chance"]


@pytest.mark.parametrize(
    ("values", "share"), [("ab", None), ("aab", None), ("aaabbb", None), ("abcdefghij", None), ("aaaabbbb", 1)]
)
def test_trials_are_too_few_if_even_a_perfect_order_could_be_chance(values, share):
    """Three against three fall into order once in 10 times, and four against four once in 35."""
    assert importances([TrialGain({"kind": value}, ord(value)) for value in values]) == {"kind": share}


def test_no_setting_explains_gains_that_are_all_equal():
    assert importances([TrialGain({"kind": value}, 0.0) for value in "aaaabbbb"]) == {"kind": 0}


def test_the_table_of_settings_says_when_it_cannot_tell(study):
    assert [row[-1] for row in searched(study)["calibration"].rows] == ["too few trials to tell", ""]


@pytest.mark.parametrize(
    ("champion", "challenger", "title", "others"),
    [
        ("notes/1", "notes/2", "notes/2 (challenger)", "The champion is notes/1."),
        ("notes/2", "notes/4", "notes/2 (champion)", "The challenger is notes/4."),
        ("notes/3", "notes/4", "notes/2 (not the champion)", "The champion is notes/3. The challenger is notes/4."),
    ],
)
def test_a_report_names_its_versions_and_the_champion(study, champion, challenger, title, others):
    study = replace(
        study,
        tags=study.tags | {"model": "notes/2", "selected": "control", "seed": "0"},
        seeds=[replace(seed, model=f"notes/{seed.seed + 2}") for seed in study.seeds],
        aliases={"champion": champion, "challenger": challenger},
    )
    assert [table.rows[0][0] for table in overview([study])] == [title] * 3
    assert (
        f"## {title}\n\nnotes/2 is the control arm of seed 0. The means are over notes/2 (seed 0), notes/3 (seed 1). "
        f"{others}\n"
    ) in as_markdown([study])
    rows = csv.DictReader(as_csv([study]).splitlines())
    assert {row["model"]: row["alias"] == "champion" for row in rows} == {
        model: model == champion for model in ("notes/2", "notes/3")
    }


def test_the_papers_figures_are_marked_unless_comparable(study):
    assert overview([study])[2].rows[0][1:] == [
        *("78.93", "50.00 ± 0.00", "79.49", "70.00 ± 14.14"),
        "No: other data, another network",
    ]
    params = study.params | {"model.preset": "paper", "model.backbone": "facebook/bart-large"}
    assert overview([replace(study, params=params, tags=study.tags | {"comparable": "true"})])[2].rows[0][-1] == "Yes"
    assert len(overview([replace(study, tags=study.tags | {"corpus": "phee"})])) == 2


def test_a_name_stays_text_in_a_spreadsheet_and_in_markdown(study):
    study = replace(study, job="a_b", tags=study.tags | {"dataset": "=1+1"})
    rows = list(csv.DictReader(as_csv([study]).splitlines()))
    assert [(row["dataset"], row["seed"], row["f1"]) for row in rows[2::3]] == [
        ("'=1+1", "0", "0.6"),
        ("'=1+1", "1", "0.8"),
    ]
    assert "| a\\_b (not the champion) | test | 2 | 50.00 ± 0.00 |" in as_markdown([study])
