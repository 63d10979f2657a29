"""Tests the mapping of column names to sensors and samples."""

import numpy as np
import pandas as pd
import pytest

from patterncc.data.tables.sensor_columns import to_cycles, to_frame
from patterncc.frontend.config.plant_file import parse_plant
from patterncc.support.diagnostics import InputError
from tests.data.plants import make_plant_toml


def infer_sensor_samples(columns, plant=None):
    frame = pd.DataFrame([range(len(columns))], columns=columns)
    return {
        series.name: "once" if series.is_scalar else series.samples
        for series in to_cycles(frame, plant).series
    }


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (["Ps48", "ps(2)", "PS[7]", "Ps_10"], {"Ps": (2, 7, 10, 48)}),
        (["PS1_1", "PS1_2", "PS1_3", "PS2_1"], {"PS1": (1, 2, 3), "PS2_1": "once"}),
        (["T1", "T2"], {"T1": "once", "T2": "once"}),
        (["Ps1 (bar)", "Ps2 （bar）", "Ps3 [bar]"], {"Ps": (1, 2, 3)}),
        (["Ps1", "Ps2", "Ps3", "deltaPs2", "deltaPs3"], {"Ps": (1, 2, 3)}),
        (["deltaT1", "deltaT2", "deltaT3"], {"deltaT": (1, 2, 3)}),
        (["Ps0", "Ps1", "Ps2"], {"Ps0": "once", "Ps": (1, 2)}),
        (["T", "T1", "T2", "T3"], dict.fromkeys(["T", "T1", "T2", "T3"], "once")),
        (["Cycle", "Start Time", "DAY", "batch", "run", "rpm"], {"rpm": "once"}),
        ([0, 1, 2, 3], {"x0": "once", "x": (1, 2, 3)}),
    ],
)
def test_series_are_inferred_from_column_names(columns, expected):
    assert infer_sensor_samples(columns) == expected


def test_the_plant_selects_orders_and_names_the_sensors():
    plant = parse_plant(make_plant_toml("Pfv", "PS1"))
    columns = ["other", "ps1_2", "PS13", "PFV1 (bar)", "Pfv9", "deltaPfv2"]
    assert list(infer_sensor_samples(columns, plant).items()) == [("Pfv", (1,)), ("PS1", (2, 3))]


@pytest.mark.parametrize(
    ("columns", "names", "message_pattern"),
    [
        (["Ps1", "Ps_1", "Ps2"], [], "same reading"),
        (["rpm", "RPM"], [], "same reading"),
        (["P11", "P_1", "P1_1"], ["P", "P1"], "sample 11 of P or sample 1 of P1"),
        (["Ps1"], ["Pfv"], 'no column for the sensor "Pfv"'),
    ],
)
def test_ambiguous_or_missing_columns_are_rejected(columns, names, message_pattern):
    with pytest.raises(InputError, match=message_pattern):
        infer_sensor_samples(
            columns, parse_plant(make_plant_toml(*names, sample_count=20)) if names else None
        )


def test_frames_may_hold_categories_booleans_and_nullable_numbers():
    columns = {
        "size": pd.Categorical([10, None, 2]),
        "kind": ["None", "NA", None],
        "wet": [True, False, True],
        "count": pd.array([1, None, 3], dtype="Int64"),
        "level": np.array([0.1, 0.2, 0.3], dtype=np.float32),
        "when": pd.date_range("2026-04-03", periods=3),
    }
    cycles = to_cycles(pd.DataFrame(columns, index=[7, 7, 5]))
    assert [series.nominal_values for series in cycles.series] == [
        ("10", "2"),
        ("NA", "None"),
        (),
        (),
        (),
    ]
    expected = [[1, np.nan, 2], [2, 1, np.nan], [1, 0, 1], [1, np.nan, 3], [0.1, 0.2, 0.3]]
    np.testing.assert_array_equal([series.readings[0] for series in cycles.series], expected)


def test_a_non_numeric_cell_in_a_frame_is_reported_with_its_row():
    with pytest.raises(InputError, match=r'(?s)"low" in the column "x".*row 2'):
        to_cycles(pd.DataFrame({"x": [0.1, "low", 0.3]}))


def test_cycles_round_trip_through_a_frame():
    names = [f"{name}({sample})" for name in ("P", "P1", "flow %") for sample in (1, 2, 11)]
    frame = pd.DataFrame(np.arange(18.0).reshape(2, 9), columns=names).assign(kind=["b", "a"])
    restored = to_cycles(to_frame(to_cycles(frame)))
    assert [series.name for series in restored.series] == ["P", "P1", "flow %", "kind"]
    assert restored.series[1].readings.tolist() == [[3, 12], [4, 13], [5, 14]]
    assert restored.series[3].readings.tolist() == [[2, 1]]
