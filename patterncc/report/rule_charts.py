"""Draws the sensor curves of a set of cycles, with a marker at the threshold of each predicate."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import BoolArray, Cycles, FloatArray, Series
from patterncc.ir.features import Feature, MeanDifference, Window, WindowMean
from patterncc.ir.plant import Plant
from patterncc.ir.rules import Predicate, Relation, Rule
from patterncc.report.charts import PAGE_WIDTH, Chart, ChartAxis, OccupiedArea, build_axis
from patterncc.report.descriptions import describe_predicate

MAX_CHARTED_SENSORS = 9
_MAX_CHARTS_PER_ROW = 3
_MAX_CURVE_POINTS = 300
_CURVE_QUANTILES = (0.1, 0.5, 0.9)
_BOX_PLOT_QUANTILES = (0.05, 0.25, 0.75, 0.95)
_LABEL_OFFSET = 9  # pixels
# 1 if values above the threshold satisfy the relation, and -1 if values below it do.
_DIRECTIONS = frozendict(
    {
        Relation.GT: 1,
        Relation.GE: 1,
        Relation.LT: -1,
        Relation.LE: -1,
        Relation.EQ: 0,
        Relation.NE: 0,
    }
)


def compute_feature_values(feature: Feature, cycles: Cycles) -> FloatArray:
    """Return the value of `feature` in each of `cycles`, in floating point, for display."""

    def read_window(window: Window) -> list[FloatArray]:
        series = cycles.sensors_by_name[window.sensor]
        first_row = series.row_by_sample[window.first]
        return list(series.readings[first_row : first_row + window.length])

    return np.asarray(feature.evaluate_total(read_window) / feature.divisor)


def _compute_quantiles(values: FloatArray, quantiles: Sequence[float]) -> FloatArray:
    """Return the `quantiles` along the last axis of `values`, or NaN if it has no readings."""
    if not values.shape[-1]:
        return np.full((len(quantiles), *values.shape[:-1]), np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        quantile_function = np.nanquantile if np.isnan(values).any() else np.quantile
        return np.asarray(quantile_function(values, quantiles, axis=-1))


class _PredicateMarker(NamedTuple):
    """A predicate on a sensor's chart. The threshold of a difference is relative to `baseline`."""

    rule: Rule
    predicate: Predicate
    baseline: float  # the median of the subtracted window in the foreground cycles, or else 0
    threshold_level: float


@dataclass(frozen=True, eq=False)
class RuleChartBuilder:
    """Builds charts of `cycles`. The masks `foreground` and `background` select among them."""

    cycles: Cycles
    plant: Plant | None
    referenced_sensors: frozenset[str]  # these have priority if not all sensors can be drawn

    @cached_property
    def charted_series(self) -> list[Series]:
        candidates = [
            series
            for series in self.cycles.series
            if len(series.samples) > 1 and not series.nominal_values
        ]
        ranked = sorted(candidates, key=lambda series: series.name not in self.referenced_sensors)
        return [series for series in candidates if series in ranked[:MAX_CHARTED_SENSORS]]

    def build_sensor_charts(
        self, foreground: BoolArray, background: BoolArray, rules: Sequence[Rule]
    ) -> list[Chart]:
        """Return a chart for each sensor, with markers for the predicates of `rules`."""
        return [
            self._build_sensor_chart(series, foreground, background, rules)
            for series in self.charted_series
        ]

    def build_box_plot(self, predicate: Predicate, foreground: BoolArray) -> Chart | None:
        """Plot the feature in the `foreground` and in all other cycles, and shade where it passes.

        Return None for a nominal `predicate`.
        """
        if isinstance(predicate.threshold, str):
            return None
        threshold = float(predicate.threshold)
        values = compute_feature_values(predicate.feature, self.cycles)
        boxes = [
            _compute_quantiles(values[mask], _BOX_PLOT_QUANTILES)
            for mask in (foreground, ~foreground)
        ]
        x_axis = build_axis([threshold, *np.ravel(boxes)], padding=0.08)._replace(ticks=())
        title = f"Spread of {predicate.feature}"
        chart = Chart(title, x_axis, ChartAxis(0, 1), width=140, height=23, is_frameless=True)
        if direction := _DIRECTIONS[predicate.relation]:
            axis_end = x_axis.high if direction > 0 else x_axis.low
            chart.draw_band([threshold, axis_end], [0, 0], [1, 1], "pass")
        for box, y, style in zip(boxes, (0.7, 0.3), ("own", "other"), strict=True):
            if np.isfinite(box).all():
                chart.draw_line(box[[0, 3]], [y, y], f"{style} whisker")
                chart.draw_line(box[[1, 2]], [y, y], f"{style} bulk")
        chart.draw_line([threshold, threshold], [0, 1], "limit")
        return chart

    def _to_times(self, samples: Sequence[int]) -> FloatArray:
        """Convert `samples` to x values: seconds if there is a plant, or else sample numbers."""
        return np.array(samples, dtype=np.float64) * float(self.plant.period if self.plant else 1)

    def _get_centre_time(self, window: Window) -> float:
        return float(self._to_times([window.first, window.last]).mean())

    def _build_sensor_chart(
        self, series: Series, foreground: BoolArray, background: BoolArray, rules: Sequence[Rule]
    ) -> Chart:
        stride = len(series.samples) // _MAX_CURVE_POINTS + 1
        bands = [
            _compute_quantiles(series.readings[::stride][:, mask], _CURVE_QUANTILES)
            for mask in (background, foreground)
        ]
        markers = list(self._build_markers(series, foreground, rules))
        y_values = [*np.ravel(bands), *(marker.threshold_level for marker in markers)]
        chart = self._create_empty_chart(series, y_values)
        times = self._to_times(series.samples[::stride])
        for (low, median, high), style in zip(bands, ("other", "own"), strict=True):
            chart.draw_band(times, low, high, style)
            chart.draw_line(times, median, style)
        for marker in markers:
            self._draw_marker(chart, marker)
        # The labels are drawn last, so that they avoid every arrow.
        for rule, predicate, _, level in markers:
            time = self._get_centre_time(predicate.feature.windows[0])
            offset = _LABEL_OFFSET if _DIRECTIONS[predicate.relation] > 0 else -_LABEL_OFFSET
            chart.draw_label(time, level, f"R{rule.number}", offset, "rule")
        return chart

    def _create_empty_chart(self, series: Series, y_values: list[float]) -> Chart:
        unit = self.plant.sensors_by_name[series.name].unit if self.plant else ""
        x_title = "seconds" if self.plant else "sample"
        y_title = f"{series.name} ({unit})" if unit else series.name
        time_bounds = self._to_times([0, series.samples[-1] + 1])
        return Chart(
            series.name,
            x_axis=build_axis(time_bounds, x_title, max_intervals=8, padding=0),
            y_axis=build_axis(y_values, y_title, max_intervals=7, padding=0.1),
            width=PAGE_WIDTH // min(_MAX_CHARTS_PER_ROW, len(self.charted_series)),
            height=210,
        )

    def _build_markers(
        self, series: Series, foreground: BoolArray, rules: Sequence[Rule]
    ) -> Iterator[_PredicateMarker]:
        for rule in rules:
            for predicate in rule.predicates:
                if predicate.feature.sensor != series.name:
                    continue
                baseline = self._compute_baseline(predicate.feature, foreground)
                if np.isfinite(baseline):
                    level = baseline + float(predicate.threshold)
                    yield _PredicateMarker(rule, predicate, baseline, level)

    def _compute_baseline(self, feature: Feature, foreground: BoolArray) -> float:
        """Return the y value at which `feature` is 0, or NaN if it cannot be drawn on a curve."""
        if isinstance(feature, MeanDifference):
            subtracted = compute_feature_values(WindowMean(feature.right), self.cycles)
            return float(_compute_quantiles(subtracted[foreground], [0.5])[0])
        return 0.0 if feature.steady_state_gain == 1 else np.nan

    def _draw_marker(self, chart: Chart, marker: _PredicateMarker) -> None:
        """Draw a bar at the threshold, with an arrow toward the values that pass."""
        rule, predicate, baseline, level = marker
        feature = predicate.feature
        window = feature.windows[0]
        tooltip = f"R{rule.number}: {describe_predicate(predicate, self.plant)}"
        style = "test"
        if isinstance(feature, MeanDifference):
            style = "test hollow"
            if feature.right.sensor == window.sensor:
                baseline_time = self._get_centre_time(feature.right)
                times = [baseline_time, self._get_centre_time(window)]
                chart.draw_line(times, [baseline, level], "link")
                chart.draw_point(baseline_time, baseline, "link", tooltip, radius=1.8)
        left, right = map(chart.to_pixel_x, self._to_times([window.first, window.last]))
        x = (left + right) / 2
        y = chart.to_pixel_y(level)
        direction = _DIRECTIONS[predicate.relation]
        bar = f"M{left - 4:.1f} {y:.1f}H{right + 4:.1f}"
        arrow = f"M{x - 3.5:.1f} {y:.1f}l3.5 {-6 * direction}l3.5 {6 * direction}z"
        chart.draw_path(bar + arrow, style, tooltip)
        chart.occupied_areas.append(OccupiedArea(x, y - 3 * direction, half_width=4))
