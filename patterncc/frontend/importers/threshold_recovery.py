"""Recovers from the training data the thresholds that a tool rounded when it printed them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import BoolArray, Cycles, FloatArray, IntArray
from patterncc.ir.features import Feature, Window
from patterncc.ir.formatting import to_fraction
from patterncc.ir.interpreter import evaluate_predicates
from patterncc.ir.rules import Predicate, Relation

_FLOAT32_RELATIVE_ERROR = 2e-7  # some tools store readings in 32 bits
_WEKA_TOLERANCE = 5e-7  # Weka prints six decimals
_DIFFERENCE_DECIMALS = 10  # removes the floating-point error of a subtraction
# The relations that put a reading equal to the threshold on the upper side of a split.
_UPPER_TIE_RELATIONS = frozendict({Relation.LE: Relation.LT, Relation.GT: Relation.GE})


class RoundedPredicate(NamedTuple):
    predicate: Predicate
    rounding_tolerance: Fraction  # the maximum distance from the printed to the true threshold


type RoundedPattern = list[RoundedPredicate]
type Conjunction = tuple[Predicate, ...]
type FloatType = type[np.float32] | type[np.float64]


class ThresholdRecoveryData:
    """The rows that a model is assumed to have been trained on."""

    def __init__(self, cycles: Cycles, class_indices: IntArray, class_names: list[str]) -> None:
        """`class_indices` holds each row's index in the sorted `class_names`."""
        self.cycles = cycles
        self.class_indices = class_indices
        self.class_names = class_names
        self.class_sizes = np.bincount(class_indices)
        self.evaluate_predicate = cache(self._evaluate_predicate)
        self.get_feature_values = cache(self._evaluate_feature)

    def get_match_mask(self, conjunction: Conjunction) -> BoolArray:
        mask = np.ones(self.cycles.count, dtype=np.bool_)
        for predicate in conjunction:
            mask &= self.evaluate_predicate(predicate)
        return mask

    def count_matches_by_class(self, conjunction: Conjunction) -> IntArray:
        """Return the number of rows of each class that satisfy `conjunction`."""
        matching_classes = self.class_indices[self.get_match_mask(conjunction)]
        return np.bincount(matching_classes, minlength=len(self.class_sizes))

    def find_split_intervals(
        self, rounded: RoundedPredicate, mask: BoolArray
    ) -> list[tuple[float, float]]:
        """Return the adjacent readings in `mask` whose midpoint rounds to the printed threshold.

        The pair that gives the lowest Gini impurity is first.
        """
        readings = self.get_feature_values(rounded.predicate.feature)[mask]
        values = np.unique(readings[~np.isnan(readings)])
        threshold = float(rounded.predicate.threshold)
        max_distance = (
            float(rounded.rounding_tolerance) * 1.000001 + abs(threshold) * _FLOAT32_RELATIVE_ERROR
        )
        midpoints = (values[:-1] + values[1:]) / 2
        indices = np.flatnonzero(np.abs(midpoints - threshold) <= max_distance)
        intervals = [(float(values[index]), float(values[index + 1])) for index in indices]
        if len(intervals) > 1:
            classes = self.class_indices[mask]
            intervals.sort(key=lambda interval: -_compute_purity(readings, classes, interval[0]))
        return intervals

    def _evaluate_predicate(self, predicate: Predicate) -> BoolArray:
        return np.asarray(evaluate_predicates((predicate,), self.cycles)[0])

    def _evaluate_feature(self, feature: Feature) -> FloatArray:
        values = np.asarray(feature.evaluate_total(self._read_window) / feature.divisor)
        return np.round(values, _DIFFERENCE_DECIMALS) if feature.steady_state_gain == 0 else values

    def _read_window(self, window: Window) -> list[FloatArray]:
        series = self.cycles.sensors_by_name[window.sensor]
        samples = range(window.first, window.last + 1)
        return [series.readings[series.row_by_sample[sample]] for sample in samples]


def recover_midpoints(
    patterns: Sequence[RoundedPattern],
    training: ThresholdRecoveryData,
    float_type: FloatType = np.float64,
) -> tuple[list[Conjunction], int]:
    """Move each threshold in `patterns` to the midpoint of two adjacent readings.

    A tree splits the rows that satisfy the preceding predicates, so only those rows are searched.
    `float_type` is the type in which the tool stored readings. Return the conjunctions, and the
    number of thresholds without a midpoint.
    """

    @cache
    def find_midpoint(prefix: Conjunction, rounded: RoundedPredicate) -> Predicate | None:
        intervals = training.find_split_intervals(rounded, training.get_match_mask(prefix))
        if not intervals:
            return None
        return _move_to_midpoint(rounded.predicate, *intervals[0], float_type)

    recovery_counts: dict[Predicate, Counter[Predicate]] = defaultdict(Counter)
    partial_results: list[list[Predicate | None]] = []
    for pattern in patterns:
        prefix: Conjunction = ()
        results = []
        for rounded in pattern:
            recovered: Predicate | None = rounded.predicate
            if rounded.rounding_tolerance:
                recovered = find_midpoint(prefix, rounded)
            if recovered:
                recovery_counts[rounded.predicate][recovered] += 1
            prefix += (recovered or rounded.predicate,)
            results.append(recovered)
        partial_results.append(results)
    # PBC4cip omits a predicate that a later one implies, so the rows of some nodes are unknown.
    # Such a node takes the most common result for the same printed predicate.
    fallbacks = {
        printed: counts.most_common(1)[0][0] for printed, counts in recovery_counts.items()
    }
    conjunctions = []
    for results, pattern in zip(partial_results, patterns, strict=True):
        conjunction = tuple(
            recovered or fallbacks.get(rounded.predicate, rounded.predicate)
            for recovered, rounded in zip(results, pattern, strict=True)
        )
        conjunctions.append(conjunction)
    return conjunctions, sum(results.count(None) for results in partial_results)


def fit_thresholds_to_counts(
    conjunction: Conjunction,
    pattern: RoundedPattern,
    training: ThresholdRecoveryData,
    compute_loss: Callable[[IntArray], float],
) -> Conjunction:
    """Minimize `compute_loss` of the class counts by one pass of coordinate descent.

    Each threshold of `conjunction` stays within its rounding tolerance in `pattern`.
    """
    best_loss = compute_loss(training.count_matches_by_class(conjunction))
    for index, rounded in enumerate(pattern):
        if best_loss and rounded.rounding_tolerance:
            prefix, suffix = conjunction[:index], conjunction[index + 1 :]
            mask = training.get_match_mask(prefix + suffix)
            readings = training.get_feature_values(rounded.predicate.feature)[mask]
            for predicate in _list_candidate_predicates(rounded, readings):
                candidate = (*prefix, predicate, *suffix)
                loss = compute_loss(training.count_matches_by_class(candidate))
                if loss < best_loss:
                    conjunction = candidate
                    best_loss = loss
    return conjunction


def snap_threshold_to_reading(
    rounded: RoundedPredicate, training: ThresholdRecoveryData
) -> Predicate:
    """Replace the threshold of `rounded` with the reading that prints as it, if that is unique."""
    predicate = rounded.predicate
    if isinstance(predicate.threshold, str):
        return predicate
    readings = training.get_feature_values(predicate.feature)
    matches = np.unique(readings[np.abs(readings - float(predicate.threshold)) <= _WEKA_TOLERANCE])
    if len(matches) != 1:
        return predicate
    return replace(predicate, threshold=to_fraction(matches[0]))


def _compute_purity(readings: FloatArray, classes: IntArray, threshold: float) -> float:
    """Return a score that is highest for the `threshold` with the lowest Gini impurity."""
    sides = classes[readings <= threshold], classes[readings > threshold]
    return sum(float((np.bincount(side) ** 2).sum()) / len(side) for side in sides)


def _move_to_midpoint(
    predicate: Predicate, low: float, high: float, float_type: FloatType
) -> Predicate:
    """Return `predicate` with the midpoint of `low` and `high` as its threshold.

    A reading equal to the midpoint goes to the same side as it does in `float_type` arithmetic.
    """
    midpoint = (to_fraction(low) + to_fraction(high)) / 2
    tool_threshold = (float(float_type(low)) + float(float_type(high))) / 2
    relation = predicate.relation
    if not float(float_type(float(midpoint))) <= tool_threshold:
        relation = _UPPER_TIE_RELATIONS.get(relation, relation)
    return replace(predicate, relation=relation, threshold=midpoint)


def _list_candidate_predicates(rounded: RoundedPredicate, readings: FloatArray) -> list[Predicate]:
    """Return a predicate for each way in which the true threshold could split `readings`."""
    predicate, tolerance = rounded
    printed = Fraction(predicate.threshold)
    close_readings = np.unique(readings[np.abs(readings - float(printed)) < float(tolerance)])
    thresholds = [printed, printed - tolerance, *map(to_fraction, close_readings)]
    return [replace(predicate, threshold=threshold) for threshold in thresholds]
