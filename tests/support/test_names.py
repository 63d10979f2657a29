"""Tests which differences between names each normalization ignores."""

import pytest

from patterncc.support import names


@pytest.mark.parametrize(
    ("normalize", "expected"),
    [
        (names.normalize_name, "flow_rate_(a)."),
        (names.normalize_setting_name, "flow_rate_a"),
        (names.normalize_header, "flowratea"),
        (names.normalize_label, "flow _rate (a)"),
    ],
)
def test_each_normalization_ignores_different_characters(normalize, expected):
    assert normalize(" Flow  _Rate (A).") == expected
