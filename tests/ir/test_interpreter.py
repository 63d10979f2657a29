"""The interpreter is exact where floating-point arithmetic would change the verdict."""

import pandas as pd
import pytest

from patterncc import predict
from patterncc.frontend.config.plant_file import parse_plant

PLANT = """[cycle]
samples = 3
[[sensor]]
name = "P"
range = [0, 1]
counts = [0, 100]
address = "D4980"
"""


def predict_verdict(rule, readings, directory, plant=None):
    (directory / "a.rules").write_text(rule)
    frame = pd.DataFrame([readings], columns=["P1", "P2", "P3"], dtype=float)
    return predict(directory / "a.rules", frame, plant and parse_plant(plant))["verdict"][0]


@pytest.mark.parametrize(
    ("predicate", "readings", "expected"),
    [
        ("deltaP2 <= 0.02", [0.12, 0.14, 1], True),
        ("deltaP2 < 0.02", [0.13, 0.15, 1], False),
        ("mean(P1..3) = 0.2", [0.1, 0.2, 0.3], True),
        ("deltaP2 > 0.1", [0.2, 0.30000000000000004, 1], True),
        ("deltaP2 = 0.001", [123456789.123, 123456789.124, 1], True),
        ("P1 < 0.10000000000000000001", [0.1, 1, 1], True),
    ],
)
def test_arithmetic_is_exact_decimal(predicate, readings, expected, tmp_path):
    assert (predict_verdict(f"IF {predicate} THEN yes", readings, tmp_path) == "yes") == expected


@pytest.mark.parametrize(
    ("reading", "expected"),
    [(0.29, "yes"), (0.285, "yes"), (0.2849, "none"), (0.004, "not judged"), (0.995, "not judged")],
)
def test_a_reading_rounds_to_the_nearest_count_with_halves_up(reading, expected, tmp_path):
    assert (
        predict_verdict("IF P1 >= 0.29 THEN yes", [reading, 0.5, 0.5], tmp_path, PLANT) == expected
    )


def test_a_blank_withholds_the_verdict_only_up_to_the_deciding_sample(tmp_path):
    assert predict_verdict("IF P1 <= 1 THEN low", [0.5, 0.5, None], tmp_path) == "not judged"
    assert predict_verdict("DECIDE AT 2\nIF P1 <= 1 THEN low", [0.5, 0.5, None], tmp_path) == "low"


def test_a_class_called_none_is_distinct_from_no_match(tmp_path):
    assert predict_verdict('IF P1 <= 1 THEN "none"', [1, 1, 1], tmp_path) == "none (class)"
