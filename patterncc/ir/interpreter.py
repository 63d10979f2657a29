"""The rule interpreter, vectorized over cycles. It defines the meaning of a rule set."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from patterncc.ir.counts import find_faulty_cycles, to_counts
from patterncc.ir.cycles import BoolArray, Cycles, FloatArray, IntArray, Series
from patterncc.ir.features import Feature, Window
from patterncc.ir.formatting import to_fraction
from patterncc.ir.plant import Plant
from patterncc.ir.rules import Predicate, Relation, Rule, RuleSet
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name

# The verdicts that are not an index into `RuleSet.classes`.
NO_MATCH = -1
NOT_JUDGED = -2

_MAX_FLOAT_THRESHOLD = Fraction(10**300)
_FIXED_POINT_SCALE = 10**8
_MAX_FIXED_POINT_READING = 1e7

# For each window of a feature, an array for each sample, with an element for each cycle.
type _WindowSamples = Mapping[Window, Sequence[FloatArray]]


@dataclass(frozen=True, eq=False)
class EvaluationResult:
    """The outcome of a rule set on some cycles. Each array has a column for each cycle."""

    rules: RuleSet
    verdicts: IntArray  # an index into `rules.classes`, NO_MATCH or NOT_JUDGED
    matched: BoolArray  # a row for each voting rule; in a decision list, only the winner matches
    totals: NDArray[Any]  # a row for each class, in units of `vote_unit`
    vote_unit: Fraction
    raised: BoolArray  # a row for each ALARM rule

    @cached_property
    def verdict_names(self) -> list[str]:
        """Each cycle's verdict: its class, "none" or "not judged"."""
        reserved_names = (
            {"not judged"} if self.rules.default is not None else {"not judged", "none"}
        )
        class_names = (
            f"{label} (class)" if label in reserved_names else label for label in self.rules.classes
        )
        names = [*class_names, "not judged", "none"]  # the last two have negative indices
        return [names[verdict] for verdict in self.verdicts.tolist()]


def evaluate_rules(
    rules: RuleSet, cycles: Cycles, plant: Plant | None = None, *, ignore_faults: bool = False
) -> EvaluationResult:
    """Evaluate `rules` on `cycles`: in the counts of `plant`, or in exact decimals without one.

    With `ignore_faults`, blanks and sensor faults withhold no verdict and no alarm. A predicate on
    a blank is always false.
    """
    evaluator = _PredicateEvaluator(cycles, plant)
    matched = evaluator.match_rules(rules.rules)
    if rules.is_ordered:
        has_earlier_match = np.zeros(cycles.count, dtype=np.bool_)
        for rule_matches in matched:
            rule_matches &= ~has_earlier_match
            has_earlier_match |= rule_matches
    totals, vote_unit = _sum_votes(rules, matched)
    verdicts = _select_verdicts(rules, matched, totals)
    raised = evaluator.match_rules(rules.alarms)
    if not ignore_faults:
        sample_count = plant.sample_count if plant else cycles.last_sample
        decision_sample = rules.get_decision_sample(sample_count)
        for sensor_name in plant.sensors_by_name if plant else rules.sensors:
            verdicts[evaluator.find_faults(sensor_name, decision_sample)] = NOT_JUDGED
        for rule_matches, rule in zip(raised, rules.alarms, strict=True):
            for sensor_name in rule.sensors:
                rule_matches &= ~evaluator.find_faults(sensor_name, rule.last_sample)
    return EvaluationResult(rules, verdicts, matched, totals, vote_unit, raised)


def evaluate_predicates(
    predicates: tuple[Predicate, ...], cycles: Cycles, plant: Plant | None = None
) -> BoolArray:
    """Return a row for each of `predicates`, which is true for the cycles on which it holds."""
    rules = tuple(Rule((predicate,)) for predicate in predicates)
    return _PredicateEvaluator(cycles, plant).match_rules(rules)


def _sum_votes(rules: RuleSet, matched: BoolArray) -> tuple[NDArray[Any], Fraction]:
    """Return each class's integer total for each cycle, and the weight of one unit."""
    weights = [vote.weight for rule in rules.rules for vote in rule.votes]
    multiplier = math.lcm(*(weight.denominator for weight in weights))
    max_total = sum(abs(weight) for weight in weights) * multiplier
    # A narrow type is faster. Beyond 64 bits, this selects Python integers.
    dtype = np.min_scalar_type(-int(max_total) - 1)
    class_indices = {label: index for index, label in enumerate(rules.classes)}
    totals = np.zeros((len(rules.classes), matched.shape[1]), dtype=dtype)
    for rule, rule_matches in zip(rules.rules, matched, strict=True):
        for label, weight in rule.votes:
            totals[class_indices[label]] += rule_matches.astype(dtype) * int(weight * multiplier)
    return totals, Fraction(1, multiplier)


def _select_verdicts(rules: RuleSet, matched: BoolArray, totals: NDArray[Any]) -> IntArray:
    default_verdict = NO_MATCH if rules.default is None else rules.classes.index(rules.default)
    verdicts = np.full(matched.shape[1], default_verdict, dtype=np.int64)
    if rules.is_ordered:
        for rule, rule_matches in zip(rules.rules, matched, strict=True):
            verdicts[rule_matches] = rules.classes.index(rule.votes[0].label)
    elif rules.rules:
        np.copyto(verdicts, totals.argmax(axis=0), where=matched.any(axis=0))
    return verdicts


def _get_first_sample(predicate: Predicate) -> tuple[str, int]:
    return min((window.sensor, window.first) for window in predicate.feature.windows)


class _PredicateEvaluator:
    """Evaluates predicates on cycles, and converts each sample to counts only once."""

    def __init__(self, cycles: Cycles, plant: Plant | None) -> None:
        self._cycles = cycles
        self._plant = plant
        self._sample_cache: dict[tuple[str, int], FloatArray] = {}
        self.find_faults = cache(self._find_faults)

    def match_rules(self, rules: tuple[Rule, ...]) -> BoolArray:
        """Return a row for each of `rules`, which is true for the cycles that it matches."""
        matched = np.ones((len(rules), self._cycles.count), dtype=np.bool_)
        rows_by_predicate: dict[Predicate, list[BoolArray]] = defaultdict(list)
        for row, rule in zip(matched, rules, strict=True):
            for predicate in rule.predicates:
                rows_by_predicate[predicate].append(row)
        # Visit predicates in sample order, so that earlier samples can leave the cache.
        sorted_predicates = sorted(rows_by_predicate, key=_get_first_sample)
        for first_sample, predicates in groupby(sorted_predicates, _get_first_sample):
            self._sample_cache = {
                key: values for key, values in self._sample_cache.items() if key >= first_sample
            }
            for predicate in predicates:
                try:
                    outcomes = self._evaluate_predicate(predicate)
                except InputError as error:
                    raise error.with_location(predicate.location) from None
                for row in rows_by_predicate[predicate]:
                    row &= outcomes
        return matched

    def _evaluate_predicate(self, predicate: Predicate) -> BoolArray:
        feature, threshold = predicate.feature, predicate.threshold
        samples = {window: self._read_window(window) for window in feature.windows}
        if isinstance(threshold, str):
            code = Fraction(self._get_nominal_code(feature.sensor, threshold))
            return _compare_counts(feature, samples, predicate.relation, code)
        if self._plant:
            threshold_total = feature.to_exact_total(threshold, self._plant)
            return _compare_counts(feature, samples, predicate.relation, threshold_total)
        return _compare_decimals(feature, samples, predicate.relation, threshold * feature.divisor)

    def _get_nominal_code(self, sensor_name: str, value: str) -> int:
        """Return the code of `value`, from 1, or -1 if the sensor never has it."""
        if self._plant:
            values = self._plant.sensors_by_name[sensor_name].nominal_values
        else:
            values = self._get_series(sensor_name).nominal_values
        return values.index(value) + 1 if value in values else -1

    def _find_faults(self, sensor_name: str, last_sample: int) -> BoolArray:
        series = self._get_series(sensor_name)
        sensor = self._plant.sensors_by_name[sensor_name] if self._plant else None
        return find_faulty_cycles(series, bisect_right(series.samples, last_sample), sensor)

    def _read_window(self, window: Window) -> list[FloatArray]:
        keys = [(window.sensor, sample) for sample in range(window.first, window.last + 1)]
        for key in keys:
            if key not in self._sample_cache:
                self._sample_cache[key] = self._read_sample(*key)
        return [self._sample_cache[key] for key in keys]

    def _read_sample(self, sensor_name: str, sample: int) -> FloatArray:
        series = self._get_series(sensor_name)
        if sample not in series.row_by_sample:
            raise InputError(
                f"the data has no column for sample {sample} of {sensor_name}",
                "Log that sample, or change the rule.",
                code=ErrorCode.MISSING_VALUE,
            )
        readings: FloatArray = series.readings[series.row_by_sample[sample]]
        if self._plant is None:
            return readings
        return to_counts(readings, series, self._plant.sensors_by_name[sensor_name])

    def _get_series(self, sensor_name: str) -> Series:
        if sensor_name not in self._cycles.sensors_by_name:
            raise InputError(
                f'the data has no column for the sensor "{sensor_name}"',
                suggest_name(sensor_name, self._cycles.sensors_by_name),
                code=ErrorCode.UNKNOWN_NAME,
            )
        return self._cycles.sensors_by_name[sensor_name]


def _compare_counts(
    feature: Feature, samples: _WindowSamples, relation: Relation, threshold: Fraction
) -> BoolArray:
    """Compare the feature's total of integer `samples` with `threshold`, exactly."""
    if threshold.denominator != 1:
        # This is equivalent for an integer total, and a float represents it exactly.
        threshold = math.floor(threshold) + Fraction(1, 2)
    totals = feature.evaluate_total(samples.__getitem__)
    return _compare_floats(totals, relation, _to_clamped_float(threshold))


def _compare_decimals(
    feature: Feature, samples: _WindowSamples, relation: Relation, threshold: Fraction
) -> BoolArray:
    """Compare the feature's total with `threshold` exactly, reading each float as a decimal."""
    totals = feature.evaluate_total(samples.__getitem__)
    float_threshold = _to_clamped_float(threshold)
    outcomes = _compare_floats(totals, relation, float_threshold)
    rows = [row for window in feature.windows for row in samples[window]]
    if totals is rows[0] and to_fraction(float_threshold) == threshold:
        return outcomes  # no arithmetic was done, so nothing was rounded
    # The float result is exact except within the total's rounding error of the threshold.
    magnitude = sum(
        max(np.fmax.reduce(row, initial=0), -np.fmin.reduce(row, initial=0)) for row in rows
    )
    rounding_error = 1e-15 * len(rows) * magnitude
    close_cycles = np.flatnonzero(np.abs(totals - float_threshold) <= rounding_error)
    if len(close_cycles):
        close_samples = {
            window: np.array([row[close_cycles] for row in window_rows])
            for window, window_rows in samples.items()
        }
        outcomes[close_cycles] = _compare_exactly(feature, close_samples, relation, threshold)
    return outcomes


def _compare_exactly(
    feature: Feature, samples: Mapping[Window, FloatArray], relation: Relation, threshold: Fraction
) -> BoolArray:
    """Compare in fixed-point integers if they represent all values, or else in fractions."""
    fixed_samples = {window: _to_fixed_point(readings) for window, readings in samples.items()}
    fixed_threshold = threshold * _FIXED_POINT_SCALE
    is_representable = fixed_threshold.denominator == 1 and all(
        (fixed_samples[window] / _FIXED_POINT_SCALE == readings).all()
        for window, readings in samples.items()
    )
    if is_representable:
        totals = feature.evaluate_total(lambda window: list(fixed_samples[window]))
        return np.asarray(relation.comparator(totals, int(fixed_threshold)))
    totals = feature.evaluate_total(lambda window: list(_to_fractions(samples[window])))
    return np.asarray(relation.comparator(totals, threshold), dtype=np.bool_)


def _compare_floats(totals: FloatArray, relation: Relation, threshold: float) -> BoolArray:
    """Every relation is false for NaN, including `<>`."""
    if relation is Relation.NE:
        return (totals < threshold) | (totals > threshold)
    return np.asarray(relation.comparator(totals, threshold))


def _to_clamped_float(value: Fraction) -> float:
    return float(max(-_MAX_FLOAT_THRESHOLD, min(value, _MAX_FLOAT_THRESHOLD)))


def _to_fixed_point(readings: FloatArray) -> IntArray:
    clipped = readings.clip(-_MAX_FIXED_POINT_READING, _MAX_FIXED_POINT_READING)
    return np.asarray(np.rint(clipped * _FIXED_POINT_SCALE), dtype=np.int64)


def _to_fractions(readings: FloatArray) -> NDArray[np.object_]:
    distinct_readings, inverse = np.unique(readings, return_inverse=True)
    fractions = np.array([to_fraction(reading) for reading in distinct_readings])
    return fractions[inverse.reshape(readings.shape)]
