"""Campaigns and project directories that release 0.1.0 wrote can be continued."""

import tomllib
from pathlib import Path

import pytest

import patterncc
from patterncc.api.campaigns import read_campaign
from tests.stored_formats.every_key import read_csv_rows


@pytest.mark.parametrize("path", ["campaign.toml", "farm/campaign.toml"])
def test_a_campaign_keeps_every_trial(cli, path):
    stored_trials = tomllib.loads(Path(path).read_text("utf-8"))["trial"]
    assert len(read_campaign(path).trials) == len(stored_trials) > 0
    for stored_trial in stored_trials:
        result = cli("optimize", "best", path, "--trial", stored_trial["number"], "--json")
        assert result.json == {"results": {}, "failed": False, "note": "", **stored_trial}


def test_a_campaign_lists_its_pending_trials_on_the_same_sheet():
    assert not patterncc.ask("campaign.toml", "sheet.csv").new
    assert read_csv_rows("sheet.csv") == read_csv_rows("campaign-round-3.csv")


def test_a_campaign_takes_a_stored_sheet_and_plans_the_next_round():
    result = patterncc.tell("campaign.toml", "results-3.csv")
    shoots = [trial.results["shoots"] for trial in result.changed]
    assert shoots == [3.76, 6.63, 5.41, 8.1, 8.97, 4.97]
    trials = patterncc.ask("campaign.toml").trials
    assert [(trial.number, trial.round_number) for trial in trials] == [
        (number, 4) for number in range(20, 26)
    ]
    assert trials[0].settings == {"soak": 15, "interval": 10, "wind_growth": 1, "wind_rooting": 1}
    assert all(trial.settings["soak"] / trial.settings["interval"] <= 30 for trial in trials)


def test_a_trial_becomes_a_recipe_through_the_stage_rate_and_sets_keys():
    """Trial 2 has soak = 110 s, interval = 43 min, and wind of 2.5 and 2 m/s at a rate of 6."""
    recipe = patterncc.trial_recipe("campaign.toml", 2)
    assert [dict(stage.times) for stage in recipe.stages] == [
        {"immersion": 2580, "fill": 10, "soak": 110, "empty": 12, "airing": 3600, "blow": 1500},
        {"immersion": 2580, "fill": 10, "soak": 180, "empty": 12, "airing": 3600, "blow": 1200},
    ]


def test_the_log_keys_cut_the_same_cycles():
    patterncc.cut_cycles("project/logs", "plant.toml", diary="project/diary.csv", output="new.csv")
    assert read_csv_rows("new.csv") == read_csv_rows("cycles.csv")


def test_build_distinguishes_its_earlier_output_from_an_edited_file():
    with Path("project/build/mined.rules").open("a", encoding="utf-8") as file:
        file.write("IF Ps1 > 0.2 THEN leak\n")
    steps = patterncc.build_project("project")
    assert next(steps).name == "cycles"
    with pytest.raises(patterncc.InputError, match="would be overwritten"):
        next(steps)
