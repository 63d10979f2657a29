"""Tests the PCSE crop model, and `optimize run` from a simulated campaign to PLC timers."""

import logging
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from patterncc.api import campaigns
from patterncc.frontend.config.recipe_file import read_recipe
from patterncc.process_models.crop import CropSimulator
from patterncc.recipes.campaigns.farm import run_simulated_campaign

pytestmark = pytest.mark.skipif(not find_spec("pcse"), reason="the crop extra is not installed")


def test_simulator_gives_reference_yields_without_changing_home_or_logging(
    tmp_path, monkeypatch, capfd
):
    for name in ("HOME", "USERPROFILE", "USER"):
        monkeypatch.setenv(name, str(tmp_path))
    expected_yields = {
        (25000, 2, 8): 24030.405,
        (12500, 15, 20): 12812.912,
        (25000, 30, 0): 1592.447,
        (0, 0, 0): 24.0,
    }
    user_logger = logging.getLogger("user")
    with CropSimulator(2) as simulator:
        weathers = [np.tile(weather, (3, 1)) for weather in expected_yields]
        yields = list(simulator.simulate_yields(weathers))
    assert yields == pytest.approx(list(expected_yields.values()), abs=5e-4)
    assert not list(tmp_path.iterdir()) and not user_logger.disabled and "pcse" not in sys.modules
    assert capfd.readouterr() == ("", "")


def test_run_resumes_a_campaign_and_builds_verified_timers(cli, tmp_path):
    first_result = run_simulated_campaign(
        tmp_path,
        campaigns.get_example_path("farm"),
        plant_path=None,
        overrides={"batch": 4, "rounds": 1},
        worker_count=1,
        verify_build=lambda *_: pytest.fail("there is no target to verify"),
        target_names=(),
    )
    first_round = campaigns.read_campaign(first_result.campaign).trials
    command = ("optimize", "run", "-o", tmp_path, "--batch", 4, "--workers", 1, "--json")
    assert "another campaign" in cli(*command, "--seed", 5).stderr

    fields = cli(*command, "--rounds", 2).json
    trials = campaigns.read_campaign(fields["campaign"]).trials
    assert len(trials) == 8 and trials[:4] == first_round
    assert fields["value"] == max(trial.results["net"] for trial in trials)
    assert list(fields["verified"]) == ["st", "k120s"] and (tmp_path / "k120s/program.lst").exists()
    stages = read_recipe(fields["recipe"]).stages
    assert len(stages) == 3
    for stage in stages:
        light = fields["best"][f"light_{stage.name}"]
        rain = fields["best"][f"rain_{stage.name}"]
        assert stage.times["lighting"] / 86400 * 36000 == pytest.approx(light)
        assert stage.times["watering"] * 4 / 3600 * 10 == pytest.approx(rain)  # 10 mm an hour


def test_run_rejects_a_campaign_of_real_trials(cli, tmp_path):
    cli("optimize", "new", "--example", "bioreactor", "-o", tmp_path / "c.toml")
    result = cli("optimize", "run", tmp_path / "c.toml", "-o", tmp_path)
    assert result.status == 2 and "no simulator" in result.stderr
