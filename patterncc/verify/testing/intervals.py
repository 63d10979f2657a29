"""Represents each predicate as an interval of totals, and finds readings that satisfy intervals.

This only guides the choice of test cycles. Their expected outputs come from the interpreter.

No other module of test generation depends on the kind of a feature. A new kind needs a case in
`to_feature_interval` and, unless it is a sum of samples, a subclass of `FeatureInterval`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from random import Random
from typing import Self, assert_never

import numpy as np
from numpy.typing import NDArray

from patterncc.ir.cycles import BoolArray
from patterncc.ir.features import MeanDifference, Window, WindowMean
from patterncc.ir.plant import Plant
from patterncc.ir.rules import Predicate, Relation
from patterncc.verify.testing.vectors import Counts

UNBOUNDED_COUNT = 2**30  # larger than any total
_MAX_REPAIR_PASSES = 25
_INVERTED_RELATIONS = (Relation.GT, Relation.LT, Relation.NE)

# A sample index is an index into a flattened cycle: `sensor_index * sample_count + sample - 1`.
type SparseReadings = dict[int, int]  # counts, by sample index
type CountBounds = Sequence[tuple[int, int]]  # the lowest and highest valid count, by sample index
# Takes flattened cycles. Returns totals, with a row for each interval and a column for each cycle.
type BatchTotalFunction = Callable[[Counts], NDArray[np.int32]]


@dataclass(frozen=True, slots=True)
class FeatureInterval(ABC):
    """Accepts a feature's total in counts from `low` to `high`, or outside if `is_inverted`."""

    low: int
    high: int
    is_inverted: bool

    @property
    @abstractmethod
    def sample_indices(self) -> tuple[int, ...]:
        """The samples that the total depends on. An index may occur more than once."""

    @property
    @abstractmethod
    def sample_threshold(self) -> int | None:
        """The count that puts the total at `threshold` if every sample has it, or else None."""

    @abstractmethod
    def compute_total(self, readings: SparseReadings) -> int: ...

    @abstractmethod
    def shift_total(
        self, readings: SparseReadings, delta: int, count_bounds: CountBounds, rng: Random
    ) -> None:
        """Modify `readings` to change their total by `delta`, as far as `count_bounds` allow."""

    @classmethod
    @abstractmethod
    def create_batch_total_function(cls, intervals: Sequence[Self]) -> BatchTotalFunction:
        """Return a vectorized `compute_total` for all of `intervals`."""

    @property
    def threshold(self) -> int:
        """The total at the predicate's threshold."""
        return self.low if self.low > -UNBOUNDED_COUNT else self.high

    def accepts_total(self, total: int) -> bool:
        return (self.low <= total <= self.high) != self.is_inverted

    def with_exact_total(self, total: int) -> Self:
        """Return the interval of the same feature that accepts only `total`."""
        return replace(self, low=total, high=total, is_inverted=False)


@dataclass(frozen=True, slots=True)
class SumInterval(FeatureInterval):
    """The total is the sum of the samples at the indices `plus`, less those at `minus`."""

    plus: range
    minus: range

    @property
    def sample_indices(self) -> tuple[int, ...]:
        return (*self.plus, *self.minus)

    @property
    def sample_threshold(self) -> int | None:
        return None if self.minus else self.threshold // len(self.plus)

    def compute_total(self, readings: SparseReadings) -> int:
        get_count = readings.__getitem__
        return sum(map(get_count, self.plus)) - sum(map(get_count, self.minus))

    def shift_total(
        self, readings: SparseReadings, delta: int, count_bounds: CountBounds, rng: Random
    ) -> None:
        terms = [(index, 1) for index in self.plus] + [(index, -1) for index in self.minus]
        rng.shuffle(terms)
        for index, sign in terms:
            old_count = readings[index]
            low, high = count_bounds[index]
            readings[index] = min(max(old_count + sign * delta, low), high)
            delta -= sign * (readings[index] - old_count)

    @classmethod
    def create_batch_total_function(cls, intervals: Sequence[Self]) -> BatchTotalFunction:
        """Return a function that computes each distinct feature once, from prefix sums."""
        spans = [
            (interval.plus.start, interval.plus.stop, interval.minus.start, interval.minus.stop)
            for interval in intervals
        ]
        distinct_spans, span_rows = np.unique(spans, axis=0, return_inverse=True)
        plus_starts, plus_stops, minus_starts, minus_stops = distinct_spans.T

        def compute_totals(cycles: Counts) -> NDArray[np.int32]:
            prefix_sums = np.zeros((cycles.shape[1] + 1, len(cycles)), dtype=np.int32)
            np.cumsum(cycles.T, axis=0, dtype=np.int32, out=prefix_sums[1:])
            totals: NDArray[np.int32] = prefix_sums[plus_stops] - prefix_sums[plus_starts]
            totals -= prefix_sums[minus_stops]
            totals += prefix_sums[minus_starts]
            return totals[span_rows]

        return compute_totals


ALWAYS_TRUE_INTERVAL: FeatureInterval = SumInterval(
    -UNBOUNDED_COUNT, UNBOUNDED_COUNT, is_inverted=False, plus=range(0), minus=range(0)
)


class IntervalBatch:
    """Evaluates many intervals of one class on many cycles at once."""

    def __init__(self, intervals: Sequence[FeatureInterval]) -> None:
        self._compute_totals = type(intervals[0]).create_batch_total_function(intervals)
        self._lows = np.array([interval.low for interval in intervals], dtype=np.int32)[:, None]
        self._highs = np.array([interval.high for interval in intervals], dtype=np.int32)[:, None]
        self._inverted_mask = np.array([interval.is_inverted for interval in intervals])[:, None]

    def evaluate_cycles(self, cycles: Counts) -> BoolArray:
        """Return whether each interval (row) accepts each of the flattened `cycles` (column)."""
        totals = self._compute_totals(cycles)
        is_inside = (totals >= self._lows) & (totals <= self._highs)
        is_accepted: BoolArray = is_inside ^ self._inverted_mask
        return is_accepted


def to_feature_interval(predicate: Predicate, plant: Plant) -> FeatureInterval:
    """Return the interval of totals for which `predicate` holds."""
    match predicate.feature:
        case WindowMean(window):
            return SumInterval(
                *_compute_bounds(predicate, plant, reading_offset=0),
                plus=_get_sample_indices(window, plant),
                minus=range(0),
            )
        case MeanDifference(left, right):
            right_zero_reading = plant.sensors_by_name[right.sensor].scale.to_reading(0)
            return SumInterval(
                *_compute_bounds(predicate, plant, reading_offset=right_zero_reading),
                plus=_get_sample_indices(left, plant),
                minus=_get_sample_indices(right, plant),
            )
        case _:
            assert_never(predicate.feature)


def _compute_bounds(
    predicate: Predicate, plant: Plant, reading_offset: Fraction | int
) -> tuple[int, int, bool]:
    """Return `low`, `high` and `is_inverted` for `predicate`.

    The threshold plus `reading_offset` is converted to counts as a reading of the feature's sensor.
    """
    threshold = predicate.threshold
    sensor = plant.sensors_by_name[predicate.feature.sensor]
    if isinstance(threshold, str):  # a value that the sensor lacks gets the first unused count
        floor_total = ceiling_total = (*sensor.nominal_values, threshold).index(threshold) + 1
    else:
        exact_count = sensor.scale.to_exact_count(threshold + reading_offset)
        exact_total = exact_count * predicate.feature.divisor
        floor_total = _clamp_total(math.floor(exact_total))
        ceiling_total = _clamp_total(math.ceil(exact_total))
    is_inverted = predicate.relation in _INVERTED_RELATIONS
    if predicate.relation in (Relation.LE, Relation.GT):
        return -UNBOUNDED_COUNT, floor_total, is_inverted
    if predicate.relation in (Relation.GE, Relation.LT):
        return ceiling_total, UNBOUNDED_COUNT, is_inverted
    return ceiling_total, floor_total, is_inverted  # empty if the threshold is between two totals


def _clamp_total(total: int) -> int:
    return max(1 - UNBOUNDED_COUNT, min(total, UNBOUNDED_COUNT))


def _get_sample_indices(window: Window, plant: Plant) -> range:
    sensor_offset = list(plant.sensors_by_name).index(window.sensor) * plant.sample_count
    return range(sensor_offset + window.first - 1, sensor_offset + window.last)


def satisfy_intervals(
    intervals: Sequence[FeatureInterval],
    initial_readings: SparseReadings,
    count_bounds: CountBounds,
    rng: Random,
) -> SparseReadings | None:
    """Return valid readings near `initial_readings` that all of `intervals` accept.

    This is a local search that repairs one interval at a time. It returns None if it does not
    converge, which does not prove that there is no solution.
    """
    readings = dict(initial_readings)
    for _ in range(_MAX_REPAIR_PASSES):
        is_satisfied = True
        for interval in intervals:
            total = interval.compute_total(readings)
            if not interval.accepts_total(total):
                is_satisfied = False
                delta = _choose_accepted_total(interval, total, rng) - total
                interval.shift_total(readings, delta, count_bounds, rng)
        if is_satisfied:
            return readings
    return None


def _choose_accepted_total(interval: FeatureInterval, total: int, rng: Random) -> int:
    """Return an accepted total at a bound of `interval`, which rejects `total`."""
    if not interval.is_inverted:
        return min(max(total, interval.low), interval.high)
    candidates = []
    if interval.low > -UNBOUNDED_COUNT:
        candidates.append(interval.low - 1)
    if interval.high < UNBOUNDED_COUNT:
        candidates.append(interval.high + 1)
    return rng.choice(candidates or [total])
