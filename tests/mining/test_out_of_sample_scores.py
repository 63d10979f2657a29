"""Reported scores come from later cycles, and unjudged cycles are reported with them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from patterncc import InputError, PatternClassifier
from patterncc.api.evaluating import evaluate
from patterncc.api.mining import mine

CASE_DIRECTORY = Path(__file__).parents[1] / "cases" / "results" / "class-lost-to-sensor-fault"


def make_fading_leak(row_count=240):
    """Return cycles in which a leak lowers Ps, until Pv shows it instead in the last quarter."""
    is_leak = np.arange(row_count) % 2 == 1
    is_late = np.arange(row_count) >= row_count * 3 // 4
    readings = np.random.default_rng(0).normal(1, 0.02, (2, row_count))
    readings -= 0.3 * np.array([is_leak & ~is_late, is_leak & is_late])
    frame = pd.DataFrame(readings.T.round(3), columns=["Ps", "Pv"])
    return frame.assign(label=np.where(is_leak, "leak", "normal"))


def test_the_operating_point_is_measured_on_later_cycles(cli, save_table, rules_path):
    command = ("mine", save_table(make_fading_leak()), "-o", rules_path, "--false-alarms", "2%")
    result = cli(*command, "--json").json
    assert result["operating_point"] == {"false_alarms": 0, "caught": 0}
    assert result["trial"] == {"accuracy": 0.5, "cycles": 60}
    command_result = cli(*command, "--no-trial")
    assert "caught" not in command_result.stdout + command_result.stderr


def test_the_detection_rate_of_a_real_pump_is_not_optimistic(shared):
    frame = pd.read_csv(shared / "data/cycles/hydraulic_pump.csv.gz").head(1455)
    assert (
        mine(frame, normal="0", false_alarms=0.01, budget=10).operating_point.detection_rate < 0.5
    )


@pytest.mark.parametrize("column", ["start_time", "stamp"])
def test_time_stamps_select_the_holdout_regardless_of_row_order(column):
    frame = make_fading_leak()
    frame.insert(0, column, 1_775_000_000 + 600 * frame.index)
    assert mine(frame.sample(frac=1, random_state=0)).trial == (0.5, 60)


@pytest.mark.parametrize("runs", [None, np.arange(240) // 20, np.arange(240) // 2 % 3])
def test_row_order_decides_the_folds(runs):
    frame = make_fading_leak()
    if runs is not None:
        frame.insert(0, "run", runs)
    evaluation = evaluate(frame, folds=3)
    assert evaluation.split_kind == ("time" if runs is None else "groups")
    assert evaluation.scores.caught.value == pytest.approx(2 / 3)  # the last fold misses them all


def test_rules_are_scored_only_on_cycles_after_their_training_cycles():
    frame = make_fading_leak()
    evaluation = evaluate(frame, rules=mine(frame.head(180), trial=False).rules)
    assert (evaluation.cycle_count, evaluation.scores.caught.value) == (60, 0)


@pytest.mark.parametrize("name", ["two.csv", "three.csv"])
def test_a_class_that_consists_of_sensor_faults_is_rejected(cli, rules_path, tmp_path, name):
    data_path = CASE_DIRECTORY / name
    rules = tmp_path / "own.rules"
    rules.write_text("DEFAULT normal\nIF P3 < 1 THEN stuck")
    for command in (
        ("mine", data_path, "-o", rules_path),
        ("shrink", rules, data_path),
        ("evaluate", data_path),
        ("evaluate", data_path, "--rules", rules),
        ("report", rules, "--data", data_path, "--no-verify", "-o", tmp_path / "report.html"),
    ):
        command_result = cli(*command, "--plant", CASE_DIRECTORY / "plant.toml")
        assert command_result.status == 2, command
        assert all(
            part in command_result.stderr for part in ('"stuck"', "sensor P reads 0 bar", "`valid`")
        )
    frame = pd.read_csv(data_path)
    with pytest.raises(InputError, match='"stuck"'):
        PatternClassifier(plant=CASE_DIRECTORY / "plant.toml").fit(
            frame.drop(columns="label"), frame.label
        )


def test_a_class_captured_as_blanks_is_rejected_without_a_plant(cli, save_table, rules_path):
    data_path = save_table(pd.read_csv(CASE_DIRECTORY / "three.csv").replace(0, np.nan))
    for command_result in (cli("mine", data_path, "-o", rules_path), cli("evaluate", data_path)):
        assert command_result.status == 2 and '"stuck" would not be judged' in command_result.stderr


def test_unjudged_cycles_are_reported_with_the_scores(cli, save_table, rules_path):
    frame = pd.read_csv(CASE_DIRECTORY / "three.csv")
    stuck_rows = frame.index[frame.label == "stuck"]
    frame.loc[stuck_rows[16:], frame.columns[:-1]] = 0.5
    plant_option = ("--plant", CASE_DIRECTORY / "plant.toml")
    assert (
        "16 of the 30 cycles"
        in cli("mine", save_table(frame), "-o", rules_path, *plant_option).stderr
    )
    frame.loc[stuck_rows[5:], frame.columns[:-1]] = 0.5
    mined = cli("mine", save_table(frame), "-o", rules_path, *plant_option)
    evaluated = cli("evaluate", save_table(frame), *plant_option)
    assert "No score counts the 5 cycles" in mined.stdout and '5 of 30 "stuck"' in mined.stderr
    assert "Not judged" in evaluated.stdout and '5 of 30 "stuck"' in evaluated.stderr
