"""Tests the `predict` command and function."""

import csv

import pandas as pd
import pytest

from patterncc.api.predicting import predict
from tests.data.plants import make_plant_toml

RULES = """
IF Ps1 <= 0.10 THEN "=leak" WEIGHT 2.5
IF deltaPs3 <= 0.02 THEN blocked WEIGHT 3, "=leak" WEIGHT 1
ALARM IF Ps1 > 0.2 THEN "high"
"""
DATA = """Ps1,Ps2,Ps3,note
0.10,0.12,0.14,1
0.30,0.10,0.50,2
0.30,,0.14,3
0.1004,0.1,3.5,unknown
"""


@pytest.fixture
def input_paths(tmp_path):
    paths = [tmp_path / name for name in ("my.rules", "data.csv", "plant.toml")]
    for path, text in zip(paths, (RULES, DATA, make_plant_toml("Ps")), strict=True):
        path.write_text(text)
    return paths


def test_each_cycle_gets_its_verdict_rules_alarms_and_votes(cli, input_paths):
    assert cli("predict", *input_paths[:2]).stdout.splitlines() == [
        "cycle,verdict,rules,alarms,votes: =leak,votes: blocked,reason",
        "1,'=leak,R1 R2,,3.5,3,",
        "2,none,,high,0,0,",
        "3,not judged,,high,,,Ps2 is blank",
        "4,none,,,0,0,",
    ]


def test_with_a_plant_a_reading_out_of_range_is_a_sensor_fault(cli, input_paths):
    rows = list(
        csv.DictReader(
            cli("predict", *input_paths[:2], "--plant", input_paths[2]).stdout.splitlines()
        )
    )
    assert rows[3]["verdict"] == "not judged"
    assert rows[3]["reason"] == "Ps3 reads 3.5 bar, a sensor fault"


def test_the_result_can_go_to_a_file_and_be_counted_as_json(cli, input_paths, tmp_path):
    outcome = cli("predict", *input_paths[:2], "-o", tmp_path / "out.csv", "--json")
    assert outcome.json["counts"] == {"=leak": 1, "none": 2, "not judged": 1}
    assert (tmp_path / "out.csv").read_text() == cli("predict", *input_paths[:2]).stdout


def test_the_data_is_never_overwritten(cli, input_paths):
    assert cli("predict", *input_paths[:2], "-o", input_paths[1]).status == 2
    assert input_paths[1].read_text() == DATA


def test_a_non_numeric_cell_in_a_referenced_sensor_is_an_input_error(cli, input_paths):
    input_paths[1].write_text(DATA.replace("0.50", "high"))
    outcome = cli("predict", *input_paths[:2])
    assert (outcome.status, outcome.stdout) == (2, "")
    assert "data.csv:3:11" in outcome.stderr


def test_metadata_columns_are_copied_to_the_result(input_paths):
    frame = pd.DataFrame({"Cycle": [17], "day": ["Monday"], "Ps1": 0.3, "Ps2": 0.1, "Ps3": 0.1})
    row = predict(input_paths[0], frame).iloc[0]
    assert (row["cycle"], row["day"], row["verdict"]) == ("17", "Monday", "blocked")
