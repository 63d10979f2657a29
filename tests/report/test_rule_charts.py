"""Tests that charts support a new kind of feature through the generic methods alone."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest

from patterncc.ir.cycles import Cycles, Series
from patterncc.ir.features import Window, WindowMean
from patterncc.ir.rules import Predicate, Relation, Rule
from patterncc.report.rule_charts import RuleChartBuilder, compute_feature_values

CYCLES = Cycles((Series("P", (1, 2, 3), np.array([[1.0, 4], [3, 6], [2, 9]])),), 2)
WINDOW = Window("P", 1, 3)


@dataclass(frozen=True)
class StubMaximum(WindowMean):
    divisor = 1

    def evaluate_total(self, read_window):
        return np.max(read_window(self.window), axis=0)


@dataclass(frozen=True)
class StubRange(WindowMean):
    divisor = 1

    def evaluate_total(self, read_window):
        return np.ptp(read_window(self.window), axis=0)


@pytest.mark.parametrize(
    ("feature", "expected_values", "marker_count"),
    [(StubMaximum(WINDOW), [3, 9], 1), (StubRange(WINDOW), [2, 5], 0)],
)
def test_every_feature_has_a_box_plot_and_a_level_has_a_marker(
    feature, expected_values, marker_count
):
    predicate = Predicate(feature, Relation.GT, Fraction(4))
    builder = RuleChartBuilder(CYCLES, None, frozenset("P"))
    foreground = np.array([True, False])
    [chart] = builder.build_sensor_charts(foreground, ~foreground, [Rule((predicate,), ())])
    assert compute_feature_values(feature, CYCLES).tolist() == expected_values
    assert builder.build_box_plot(predicate, foreground).elements
    assert [element.css_classes for element in chart.elements].count("test") == marker_count
