"""A sensor's `valid` limits must be plausible in its unit or as counts."""

from pathlib import Path

import pytest

from patterncc import InputError
from patterncc.frontend.config.plant_file import parse_plant

CASE = Path(__file__).parents[1] / "cases" / "results" / "valid-out-of-range"


def test_a_limit_far_outside_the_range_is_refused(cli):
    command = ("predict", CASE / "a.rules", CASE / "top.csv", "--plant")
    outcome = cli(*command, CASE / "pv.toml")
    assert outcome.status == 2
    assert (
        "pv.toml:9" in outcome.stderr and "limit 250 of Ps lies 624 spans outside" in outcome.stderr
    )
    assert "not judged" in cli(*command, CASE / "plant.toml").stdout


@pytest.mark.parametrize("limits", ["[-50, 250]", "[0, 25]", "[-90, 0.25]", "[0, 32000]"])
def test_limits_in_another_unit_or_count_range_are_refused(limits):
    with pytest.raises(InputError, match="spans outside its range"):
        parse_plant((CASE / "pv.toml").read_text().replace("[0, 250]", limits))
