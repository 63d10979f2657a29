"""Tests that the simulated bioreactor is physically plausible and deterministic."""

import numpy as np
import pandas as pd
import pytest

from patterncc.process_models import bioreactor
from patterncc.support.diagnostics import InputError

SIMULATION = bioreactor.simulate_cycles(700, run_count=5)
LABELS = np.array(SIMULATION.labels)


def get_readings(sensor, second, label):
    return SIMULATION.cycles.sensors_by_name[sensor].readings[second - 1, label == LABELS]


def test_readings_stay_inside_the_sensors_range():
    cycles = bioreactor.simulate_cycles(5000, run_count=100).cycles
    readings = np.array([series.readings for series in cycles.series])
    assert readings.min() > -0.1 and readings.max() < 0.3


def test_pressure_falls_along_the_path_of_the_air():
    line, medium, plant = (get_readings(sensor, 20, "normal") for sensor in bioreactor.SENSOR_NAMES)
    assert (line > medium).all() and (medium > plant).all() and (plant > 0).all()


@pytest.mark.parametrize("leak", [f"fault {n}" for n in range(1, 7)])
def test_a_leak_lowers_the_pressure_and_a_blockage_raises_it(leak):
    assert (
        get_readings("Pfv", 38, leak).mean()
        < get_readings("Pfv", 38, "normal").mean()
        < get_readings("Pfv", 38, "blockage").mean()
    )


def test_the_papers_rule_for_a_line_leak_matches_filter_leaks_and_few_normal_cycles():
    assert (get_readings("Ps", 10, "fault 6") <= 0.13).mean() > 0.7
    assert (get_readings("Ps", 10, "normal") <= 0.13).mean() < 0.05


def test_runs_differ_by_more_than_chance():
    runs = np.array(SIMULATION.run_numbers)[LABELS == "normal"]
    by_run = pd.Series(get_readings("Ps", 20, "normal")).groupby(runs)
    assert by_run.mean().std() > 3 * by_run.sem().mean()


def test_one_cycle_of_a_named_class_is_deterministic():
    cycle = bioreactor.simulate_single_cycle("blockage", seed=4)
    assert {name: len(row) for name, row in cycle.items()} == {"Ps": 70, "Pfv": 70, "Pfll": 70}
    assert (cycle["Ps"] == bioreactor.simulate_single_cycle("blockage", seed=4)["Ps"]).all()
    with pytest.raises(InputError, match='Did you mean "blockage"'):
        bioreactor.simulate_single_cycle("blokage")


def test_the_file_has_simulated_run_names_and_is_deterministic(cli, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert cli("simulate", "-o", tmp_path / name, "--cycles", 28, "--seed", seed).status == 0
    first, same_seed, other_seed = ((tmp_path / name).read_bytes() for name in "abc")
    assert first == same_seed != other_seed
    frame = pd.read_csv(tmp_path / "a")
    assert frame.shape == (28, 212) and set(frame["label"]) == set(bioreactor.CLASS_LABELS)
    assert frame["run"].str.startswith("simulated").all()


def test_more_runs_than_cycles_are_refused(cli, tmp_path):
    outcome = cli("simulate", "-o", tmp_path / "a", "--cycles", 3)
    assert outcome.status == 2 and "3 cycles cannot fill 10 runs" in outcome.stderr
