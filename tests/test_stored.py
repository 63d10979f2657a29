"""Files that an earlier release wrote load without loss. Never regenerate those in stored/."""

import shutil
from pathlib import Path

import pytest

import patterncc
from patterncc.api.campaigns import read_campaign


@pytest.fixture(autouse=True)
def copy_stored_files(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "stored" / "format-1", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_a_backup_restores_the_same_rules_and_timers_into_the_same_program():
    """The backup holds the program's fingerprints, so an installed program also stays usable."""
    patterncc.compile_program(None, "plant.toml", "k120s", "immersion.toml", table=True).save("plc")
    with patterncc.start_softplc("plc", idle=True, blank=True) as plc:
        assert patterncc.rollback("plant.toml", plc.port, "backup.json", yes=True).written
        assert not patterncc.upload(
            "table5.rules", "plant.toml", plc.port, "immersion.toml"
        ).changes


def test_a_campaign_keeps_its_trials():
    trials = read_campaign("campaign.toml").trials
    assert [trial.results.get("shoots") for trial in trials] == [5.5, 6.25, 7, None, 4]
    assert patterncc.trial_recipe("campaign.toml", 1) == patterncc.load_recipe("immersion.toml")
