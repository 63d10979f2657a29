"""Tests that a unit in a heading or a unit row must agree with the plant."""

import pytest

from patterncc import InputError, cut_cycles, predict
from patterncc.frontend.config.plant_file import parse_plant
from patterncc.frontend.rules.parser import parse_rules
from tests.data.plants import make_plant_toml

PLANT = parse_plant(make_plant_toml("Ps"))
RULES = parse_rules("DEFAULT normal\nIF Ps2 > 1 THEN high")
TABLES = ["Ps1 ({u}),Ps2 ({u}),Ps3 [{u}]\n1,2,1\n", "Ps1,Ps2,Ps3\n{u},{u},{u}\n1,2,1\n1,2,1\n"]
ROWS = "".join(
    f"2026-04-13 10:00:0{second},{int(second > 1)},{second / 10}\n" for second in range(9)
)
LOGS = ["time,Valve,Ps ({u})\n" + ROWS, "time,Valve,Ps\n,,{u}\n" + ROWS]


def write_data_file(tmp_path, text, unit):
    (tmp_path / "data.csv").write_text(text.format(u=unit), encoding="utf-8")
    return tmp_path / "data.csv"


@pytest.mark.parametrize("text", TABLES)
@pytest.mark.parametrize("plant", [PLANT, None])
def test_a_table_in_the_plant_unit_is_read(tmp_path, text, plant):
    assert set(predict(RULES, write_data_file(tmp_path, text, "bar"), plant)["verdict"]) == {"high"}


@pytest.mark.parametrize("unit", ["BAR", "barg", "gauge"])
def test_another_notation_of_the_unit_is_read(tmp_path, unit):
    assert cut_cycles(write_data_file(tmp_path, LOGS[0], unit), PLANT).frame["Ps1"].tolist() == [
        0.3
    ]


@pytest.mark.parametrize("unit", ["kPa", "mbar"])
@pytest.mark.parametrize("text", TABLES, ids=["heading", "unit row"])
def test_a_table_in_another_unit_is_rejected(tmp_path, text, unit):
    path = write_data_file(tmp_path, text, unit)
    with pytest.raises(InputError, match=f"is in {unit} here, and in bar in the plant"):
        predict(RULES, path, PLANT)


@pytest.mark.parametrize("unit", ["kPa", "mbar"])
@pytest.mark.parametrize("text", LOGS, ids=["heading", "unit row"])
def test_a_log_in_another_unit_is_rejected(tmp_path, text, unit):
    path = write_data_file(tmp_path, text, unit)
    with pytest.raises(InputError, match=f"is in {unit} here, and in bar in the plant"):
        cut_cycles(path, PLANT)
