"""Counters, ids and time stamps are not mined, and real sensors are."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from patterncc import PatternClassifier
from patterncc.api.mining import mine

CASE_DIRECTORY = Path(__file__).parents[1] / "cases" / "results" / "mine-id-column"
ROW_COUNT = 120
ROWS = np.arange(ROW_COUNT)
RNG = np.random.default_rng(0)
ELAPSED_SECONDS = RNG.integers(60, 9000, ROW_COUNT).cumsum()
TIMES = pd.Timestamp("2026-03-09") + pd.to_timedelta(ELAPSED_SECONDS, "s")
COUNTERS = {
    "row number": ROWS + 1,
    "countdown": 5000 - 10 * ROWS,
    "restarting counter": np.r_[1:21, 1:41, 1:61],
    "counter with gaps": 7000 + RNG.integers(1, 6, ROW_COUNT).cumsum(),
    "batch number": ROWS // 10 + 1,
    "lot number": 4711 + ROWS // 12,
    "three lots": 4711 + ROWS // 40,
    "work order with gaps": np.repeat(100_234 + np.arange(10) ** 2, 12),
    "unordered lots": np.repeat([512, 87, 903, 344, 61, 778, 230, 655], 15),
    "lots sorted by class": np.tile(4711 + ROWS[:60] // 6, 2),
    "text lot": [f"L{4711 + row // 12}" for row in ROWS],
    "counter that stalls": 500 + (ROWS * 0.6).astype(int),
    "operating hours": (1200 + ELAPSED_SECONDS / 3600).round(2),
    "operating hours, newest first": (1200 + ELAPSED_SECONDS / 3600).round(2)[::-1],
    "operating hours sorted by class": np.roll((ELAPSED_SECONDS / 3600).round(2), 60),
    "clock with jitter": 20 * ROWS + np.resize([0, 3, -2, 4, -3], ROW_COUNT),
    "elapsed hours": (ROWS / 3).round(2),
    "elapsed seconds": ELAPSED_SECONDS,
    "unix milliseconds": (1_775_000_000 + ELAPSED_SECONDS) * 1000,
    "serial date": (46_090 + ELAPSED_SECONDS / 86_400).round(8),
    "serial day": 46_090 + ROWS // 8,
    "compact date": TIMES.strftime("%Y%m%d").astype(int),
    "date in words": TIMES.strftime("%d %b %Y"),
    "text id": [f"C-{row:04}" for row in ROWS],
}
SHUFFLED_COUNTERS = ("row number", "elapsed hours", "unix milliseconds", "serial date", "text id")
SENSORS = {
    "slow drift": (20 + ROWS / 20 + RNG.normal(0, 0.1, ROW_COUNT)).round(2),
    "drifting counts": (2000 + 3 * ROWS + RNG.normal(0, 4, ROW_COUNT)).round(),
    "pascals": (45_000 + 10 * ROWS + RNG.normal(0, 40, ROW_COUNT)).round(1),
    "setpoint": np.repeat([120, 135, 142, 160], 30),
    "round setpoint": np.repeat([1000, 1100, 1200, 1300, 1400, 1500], 20),
    "stroke duration": np.r_[RNG.integers(10, 15, 60), RNG.integers(15, 20, 60)],
    "ramp in each class": np.r_[190:250, 100:160] / 1000,
}


def make_table(values, name="x"):
    noise = np.random.default_rng(1).normal(0, 1, ROW_COUNT).round(3)
    return pd.DataFrame({name: values, "Ps": noise, "label": np.repeat(["normal", "leak"], 60)})


@pytest.mark.parametrize("kind", COUNTERS)
def test_a_counter_is_excluded_regardless_of_its_name(kind):
    frame = make_table(COUNTERS[kind])
    tables = [frame]
    if kind in SHUFFLED_COUNTERS:
        tables.append(frame.sample(frac=1, random_state=0))
    for table in tables:
        mined = mine(table, trial=False, budget=3)
        assert mined.rules.sensors == ("Ps",)
        assert any('left out of mining: "x"' in note for note in mined.notes)


@pytest.mark.parametrize("kind", SENSORS)
def test_a_sensor_that_drifts_is_mined(kind):
    assert mine(make_table(SENSORS[kind]), trial=False, budget=1).accuracy > 0.9


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("Timestamp (unix)", 1_760_000_000 + 180 * ROWS),
        ("Time [seconds]", 180 * ROWS),
        ("Time [seconds]", 180 * (ROWS % 40)),
        ("Time (minutes)", 3 * ROWS),
        ("Time (m)", 3 * ROWS),
        ("Date (dd/mm)", 46_090 + ROWS // 8),
        ("Counter (cycles)", 500 + ROWS),
        ("Zaehler (Stk)", 500 + ROWS),
        ("Piezas (linea B)", 500 + ROWS),
        ("Energy (kWh)", ELAPSED_SECONDS / 100),
        ("lot", 7 + ROWS // 60),
        ("WorkOrder", np.resize([310, 120, 455], ROW_COUNT)),
    ],
)
def test_metadata_columns_are_excluded_regardless_of_bracketed_text(heading, values):
    assert mine(make_table(values, heading), trial=False, budget=3).rules.sensors == ("Ps",)


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("Oil temperature", (20 + np.sqrt(ROWS)).round(1)),
        ("T (°C)", 20 + ROWS // 10),
        ("Flow [l/min]", ROWS),
        ("Tool wear (minutes)", ROWS % 70),
        ("x (min)", ROWS % 30),
        ("x", 2.5 * (ROWS % 30)),
        ("Stroke time (seconds)", SENSORS["stroke duration"]),
        ("Stroke time (milliseconds)", RNG.integers(40_000, 50_000, ROW_COUNT)),
        ("Hold time (seconds)", np.repeat([30, 45, 60, 90], 30)),
        ("Batch size", np.repeat([50, 75, 100], 40)),
    ],
)
def test_sensors_timers_and_settings_are_mined(heading, values):
    labels = np.where(values > np.median(values), "leak", "normal")
    mined = mine(make_table(values, heading).assign(label=labels), trial=False, budget=1)
    assert mined.accuracy == 1


def test_nominal_values_in_a_column_with_a_batch_name_are_mined():
    table = make_table(np.repeat(["milling", "drilling"], 60), "job")
    assert mine(table, trial=False, budget=1).accuracy == 1


def test_the_one_class_method_excludes_a_counter():
    assert mine(make_table(ROWS), method="one-class", budget=2).rules.sensors == ("Ps",)


def test_a_unit_marks_a_column_as_a_sensor():
    assert mine(make_table(ROWS, "Level (mm)"), trial=False).accuracy == 1


@pytest.mark.parametrize(("name", "column"), [("id.csv", "id"), ("ut.csv", "unix_time")])
def test_noise_with_a_counter_column_scores_at_chance_level(
    cli, rules_path, tmp_path, name, column
):
    data_path = CASE_DIRECTORY / name
    plant_path = tmp_path / "plant.toml"
    mined = cli("mine", data_path, "-o", rules_path, "--json")
    assert f'"{column}"' in mined.stderr and mined.json["trial"]["accuracy"] < 0.65
    report = (
        "report",
        rules_path,
        "--data",
        data_path,
        "--no-curves",
        "-o",
        tmp_path / "report.html",
    )
    for result in (cli("evaluate", data_path, "--json"), cli(*report, "--json")):
        assert f'"{column}"' in result.stderr and result.json["balanced_accuracy"] < 0.65
    frame = pd.read_csv(data_path)
    model = PatternClassifier(random_state=0).fit(frame.drop(columns="label"), frame.label)
    assert model.rules_.sensors == ("Ps",) and f'"{column}"' in model.notes_[0]
    assert cli("init", "--from", data_path, "-o", plant_path).status == 0
    assert (
        cli("mine", data_path, "--plant", plant_path, "-o", rules_path, "--json").json["accuracy"]
        < 0.8
    )


def test_existing_rules_that_test_a_counter_get_a_warning(cli, rules_path):
    rules_path.write_text("DEFAULT normal\nIF id > 100.5 THEN leak")
    assert (
        '"id", which is a counter'
        in cli("evaluate", CASE_DIRECTORY / "id.csv", "--rules", rules_path).stderr
    )


def test_an_inferred_label_column_is_reported(cli, rules_path):
    for command in (("mine", "-o", rules_path), ("evaluate", "--folds", 2)):
        assert 'from the column "vessel"' in cli(*command, CASE_DIRECTORY / "nolabel.csv").stderr
    assert (
        "vessel"
        not in cli(
            "mine", CASE_DIRECTORY / "nolabel.csv", "-o", rules_path, "--label", "vessel"
        ).stderr
    )
