"""Labelled cycles for the miners, quantized to integers so that sums and comparisons are exact."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from patterncc.ir.counts import to_counts
from patterncc.ir.cycles import Cycles, FloatArray, IntArray, Series
from patterncc.ir.features import Feature, Window
from patterncc.ir.interpreter import EvaluationResult, evaluate_rules
from patterncc.ir.plant import Plant, Scale
from patterncc.ir.rules import RuleSet

# Without a plant, readings with more than _MAX_EXACT_DIGITS significant digits are rounded.
_MAX_EXACT_DIGITS = 11
_ROUNDED_DIGITS = 7
_MAX_COUNTS = 1e14  # so that a logger's invalid-value code, such as 3e38, still adds exactly
_OUTLIER_FACTOR = 1e6  # readings this many times the median do not affect the resolution
_PRECHECK_READING_COUNT = 100


class _IntegerScale(NamedTuple):
    """A feature's value at 0 counts and the size of a count, as numerators of `denominator`."""

    zero_reading: int
    count_size: int
    denominator: int


@dataclass(frozen=True, eq=False)
class TrainingSet:
    cycles: Cycles  # only the sensors and samples that rules may use
    labels: IntArray  # indices into `classes`
    classes: tuple[str, ...]
    plant: Plant | None
    scales: dict[str, Scale]  # of the numeric sensors
    groups: IntArray | None = None  # each cycle's run, day or batch
    ignored_columns: frozenset[str] = frozenset()  # counters and ids, which no rule may test

    def select_rows(self, rows: IntArray) -> TrainingSet:
        return replace(
            self,
            cycles=self.cycles.select_cycles(rows),
            labels=self.labels[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    def evaluate_rules(self, rules: RuleSet) -> EvaluationResult:
        """Evaluate only the votes of `rules`, since ALARM rules may read truncated samples."""
        voting_rules = replace(rules, alarms=())
        return evaluate_rules(voting_rules, self.cycles, self.plant, ignore_faults=True)

    @property
    def minable_series(self) -> list[Series]:
        return [series for series in self.cycles.series if series.name not in self.ignored_columns]

    @property
    def label_names(self) -> NDArray[np.str_]:
        """The name of each cycle's class."""
        return np.asarray(np.array(self.classes)[self.labels])

    @cached_property
    def class_sizes(self) -> IntArray:
        """The number of cycles in each class."""
        return np.bincount(self.labels, minlength=len(self.classes))

    @cached_property
    def quantized_readings(self) -> dict[str, FloatArray]:
        """Each numeric sensor's readings in counts."""
        series_by_name = self.cycles.sensors_by_name
        return {name: self._quantize_series(series_by_name[name]) for name in self.scales}

    def _quantize_series(self, series: Series) -> FloatArray:
        if self.plant:
            return to_counts(series.readings, series, self.plant.sensors_by_name[series.name])
        count_size = float(self.scales[series.name].count_size)
        max_reading = _MAX_COUNTS * count_size
        return np.asarray(np.rint(series.readings.clip(-max_reading, max_reading) / count_size))

    def compute_window_sum(self, window: Window) -> FloatArray:
        """Return the sum of `window` in counts, for each cycle."""
        return np.asarray(self._get_window_counts(window).sum(axis=0))

    def compute_feature_totals(self, feature: Feature) -> FloatArray:
        """Return the total of `feature` in counts, for each cycle."""
        totals = feature.evaluate_total(lambda window: list(self._get_window_counts(window)))
        return np.asarray(totals)

    def _get_window_counts(self, window: Window) -> FloatArray:
        first_row = self.cycles.sensors_by_name[window.sensor].row_by_sample[window.first]
        return self.quantized_readings[window.sensor][first_row : first_row + window.length]

    def choose_threshold(self, feature: Feature, low_total: float, high_total: float) -> Fraction:
        """Return the shortest decimal in the middle quarter between `low_total` and `high_total`.

        The totals are in counts, and the result is in the feature's unit. The arithmetic uses
        integers for speed, since the paper's methods need tens of thousands of thresholds.
        """
        zero_reading, count_size, denominator = self._get_integer_scale(feature)
        low, high = int(low_total), int(high_total)
        # `midpoint` and `tolerance`, an eighth of the gap, are numerators of `denominator`.
        denominator *= 8 * feature.divisor
        midpoint = 8 * feature.divisor * zero_reading + 4 * count_size * (low + high)
        tolerance = count_size * (high - low)
        decimal_count = -math.ceil(math.log10(abs(midpoint) + tolerance) - math.log10(denominator))
        while True:
            # Round to a multiple of step_numerator / step_denominator.
            step_numerator = 10 ** max(-decimal_count, 0)
            step_denominator = 10 ** max(decimal_count, 0)
            scaled_midpoint = midpoint * step_denominator
            scaled_step = denominator * step_numerator
            multiple = (2 * scaled_midpoint + scaled_step) // (2 * scaled_step)
            if abs(multiple * scaled_step - scaled_midpoint) <= tolerance * step_denominator:
                return Fraction(multiple * step_numerator, step_denominator)
            decimal_count += 1

    @cached_property
    def _get_integer_scale(self) -> Callable[[Feature], _IntegerScale]:
        return cache(partial(_compute_integer_scale, self.scales))


def _compute_integer_scale(scales: dict[str, Scale], feature: Feature) -> _IntegerScale:
    zero_reading = feature.get_zero_reading(scales)
    count_size = scales[feature.sensor].count_size
    denominator = math.lcm(zero_reading.denominator, count_size.denominator)
    return _IntegerScale(
        int(zero_reading * denominator), int(count_size * denominator), denominator
    )


def get_sensor_scales(cycles: Cycles, plant: Plant | None) -> dict[str, Scale]:
    """Return the numeric sensors' scales: those of `plant`, or else the resolution of `cycles`."""
    numeric_series = [series for series in cycles.series if not series.nominal_values]
    if plant:
        return {series.name: plant.sensors_by_name[series.name].scale for series in numeric_series}
    return {
        series.name: Scale((Fraction(0), _infer_resolution(series.readings)), (0, 1))
        for series in numeric_series
    }


def _infer_resolution(readings: FloatArray) -> Fraction:
    """Return the largest power of ten, up to 1, of which all `readings` are multiples."""
    magnitudes = np.abs(readings[np.abs(readings) > 0])
    median = max(float(np.median(magnitudes)), 1e-200) if len(magnitudes) else 1
    integer_digits = math.ceil(math.log10(median))
    max_decimals = _MAX_EXACT_DIGITS - integer_digits
    magnitudes = magnitudes[magnitudes < median * _OUTLIER_FACTOR]
    for decimal_count in range(min(0, max_decimals), max_decimals + 1):
        # The short prefix rejects most candidates cheaply.
        subsets = (magnitudes[:_PRECHECK_READING_COUNT], magnitudes)
        if all((subset.round(decimal_count) == subset).all() for subset in subsets):
            return Fraction(10) ** -decimal_count
    return Fraction(10) ** (integer_digits - _ROUNDED_DIGITS)
