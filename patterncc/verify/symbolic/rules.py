"""The semantics of rules on a cycle of unknown readings. It mirrors the interpreter."""

import math
from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from itertools import product
from typing import assert_never

import numpy as np

from patterncc.ir.features import Feature, MeanDifference, Window, WindowMean
from patterncc.ir.plant import INT_MAX, INT_MIN, Plant, Sensor
from patterncc.ir.rules import Predicate, Rule, RuleSet
from patterncc.verify.symbolic import terms
from patterncc.verify.symbolic.terms import (
    SymbolicInt,
    is_at_most,
    make_and,
    make_choice,
    make_not,
    make_or,
)
from patterncc.verify.testing.vectors import Counts

_UNKNOWN_NOMINAL_CODE = -1  # the count of a nominal value that the sensor does not have


class SymbolicCycle:
    """Any cycle whose first `valid_sample_count` samples have no sensor fault.

    A later sample may be any 16-bit value. `name` distinguishes the unknowns of several cycles.
    """

    def __init__(self, plant: Plant, valid_sample_count: int, name: str = "") -> None:
        self.plant = plant
        self.valid_sample_count = valid_sample_count
        self.name = name
        self.sample_terms: dict[tuple[str, int], SymbolicInt] = {}  # by sensor and sample number
        self.evaluate_predicate = cache(self._build_predicate_term)
        self.evaluate_rule = cache(self._build_rule_term)
        # For each sensor, item n is whether its samples 1 to n are valid.
        self._valid_prefixes: dict[str, list[SymbolicInt]] = {
            sensor.name: [1] for sensor in plant.sensors
        }

    def get_sample(self, sensor: Sensor, sample: int) -> SymbolicInt:
        key = (sensor.name, sample)
        if key not in self.sample_terms:
            is_valid = sample <= self.valid_sample_count
            bounds = sensor.valid_counts if is_valid else (INT_MIN, INT_MAX)
            self.sample_terms[key] = terms.make_unknown((self.name, *key), *bounds)
        return self.sample_terms[key]

    def extract_counts(self, solution: Mapping[Hashable, int]) -> Counts:
        """Return the cycle in `solution`. A sample that it omits is at the sensor's midpoint."""
        sensors = self.plant.sensors
        counts = []
        for sensor, sample in product(sensors, range(1, self.plant.sample_count + 1)):
            key = (self.name, sensor.name, 1 if sensor.is_scalar else sample)
            counts.append(solution.get(key, sensor.midpoint_count))
        return np.array(counts, dtype=np.int16).reshape(len(sensors), -1)

    def apply_solution(self, solution: Mapping[Hashable, int]) -> SymbolicCycle:
        """Return a cycle in which each sample used so far is a constant from `solution`."""
        concrete_cycle = SymbolicCycle(self.plant, self.valid_sample_count)
        for key in self.sample_terms:
            midpoint = self.plant.sensors_by_name[key[0]].midpoint_count
            concrete_cycle.sample_terms[key] = solution.get((self.name, *key), midpoint)
        return concrete_cycle

    def are_sensors_valid(
        self, last_sample: int, sensor_names: Sequence[str] | None = None
    ) -> SymbolicInt:
        """Return whether `sensor_names`, by default all, have no fault up to `last_sample`."""
        if sensor_names is None:
            sensor_names = list(self._valid_prefixes)
        sensors = (self.plant.sensors_by_name[name] for name in sensor_names)
        return make_and(*(self._is_sensor_valid(sensor, last_sample) for sensor in sensors))

    def compute_verdict(self, rules: RuleSet, classes: Sequence[str]) -> SymbolicInt:
        """Return the verdict of a cycle that is judged: an index in `classes` from 1, or 0."""
        codes = {None: 0} | {label: code for code, label in enumerate(classes, 1)}
        matches = [self.evaluate_rule(rule) for rule in rules.rules]
        verdict: SymbolicInt = codes[rules.default]
        if rules.is_ordered:
            for rule, is_match in zip(rules.rules[::-1], matches[::-1], strict=True):
                verdict = make_choice(is_match, codes[rule.votes[0].label], verdict)
        elif matches:
            (first_label, best_score), *other_scores = _compute_scores(rules, matches).items()
            winner: SymbolicInt = codes[first_label]
            for label, score in other_scores:
                is_higher = make_not(is_at_most(score, best_score))
                winner = make_choice(is_higher, codes[label], winner)
                best_score = make_choice(is_higher, score, best_score)
            verdict = make_choice(make_or(*matches), winner, verdict)
        return verdict

    def is_raised_by_rule(self, rule: Rule) -> SymbolicInt:
        return make_and(
            self.evaluate_rule(rule), self.are_sensors_valid(rule.last_sample, rule.sensors)
        )

    def is_alarm_raised(self, rules: RuleSet, name: str, sample: int) -> SymbolicInt:
        """Return whether an ALARM rule has raised the alarm `name` at or before `sample`."""
        due_rules = (
            rule for rule in rules.alarms if rule.alarm == name and rule.last_sample <= sample
        )
        return make_or(*map(self.is_raised_by_rule, due_rules))

    def _is_sensor_valid(self, sensor: Sensor, last_sample: int) -> SymbolicInt:
        prefixes = self._valid_prefixes[sensor.name]
        low, high = sensor.valid_counts
        if sensor.is_scalar:
            last_sample = min(last_sample, 1)
        while len(prefixes) <= last_sample:
            count = self.get_sample(sensor, len(prefixes))
            prefixes.append(make_and(prefixes[-1], is_at_most(low, count), is_at_most(count, high)))
        return prefixes[last_sample]

    def _build_rule_term(self, rule: Rule) -> SymbolicInt:
        return make_and(*map(self.evaluate_predicate, rule.predicates))

    def _build_predicate_term(self, predicate: Predicate) -> SymbolicInt:
        """Compare the feature's total in counts with the exact, unrounded threshold."""
        feature, threshold = predicate.feature, predicate.threshold
        sensor = self.plant.sensors_by_name[feature.sensor]
        total, zero_reading = self._build_total(feature)
        if not isinstance(threshold, str):
            threshold_counts = (threshold - zero_reading) / sensor.scale.count_size
        elif threshold in sensor.nominal_values:
            threshold_counts = Fraction(sensor.nominal_values.index(threshold) + 1)
        else:
            threshold_counts = Fraction(_UNKNOWN_NOMINAL_CODE)
        limit = threshold_counts * feature.divisor
        scaled_total = terms.add_terms(0, total, limit.denominator)
        return terms.make_comparison(predicate.relation, scaled_total, limit.numerator)

    def _build_total(self, feature: Feature) -> tuple[SymbolicInt, Fraction]:
        """Return the total of `feature` in counts, and its value in units when that total is 0.

        This is deliberately independent of the methods of `feature` that the compiler uses.
        """
        match feature:
            case WindowMean(window):
                return self._sum_window(window), self._get_window_zero(window)
            case MeanDifference(left, right):
                total = terms.add_terms(self._sum_window(left), self._sum_window(right), -1)
                return total, self._get_window_zero(left) - self._get_window_zero(right)
            case _:
                assert_never(feature)

    def _sum_window(self, window: Window) -> SymbolicInt:
        sensor = self.plant.sensors_by_name[window.sensor]
        samples = range(window.first, window.last + 1)
        return _sum_products([(self.get_sample(sensor, sample), 1) for sample in samples])

    def _get_window_zero(self, window: Window) -> Fraction:
        """Return the reading of the window's sensor at 0 counts."""
        return self.plant.sensors_by_name[window.sensor].scale.to_reading(0)


def _compute_scores(rules: RuleSet, matches: Sequence[SymbolicInt]) -> dict[str, SymbolicInt]:
    """Return the score of each class, scaled so that every weight is an integer."""
    scale = math.lcm(*(vote.weight.denominator for rule in rules.rules for vote in rule.votes))
    votes: dict[str, list[tuple[SymbolicInt, int]]] = {label: [] for label in rules.classes}
    for rule, is_match in zip(rules.rules, matches, strict=True):
        for label, weight in rule.votes:
            votes[label].append((is_match, int(weight * scale)))
    return {label: _sum_products(class_votes) for label, class_votes in votes.items()}


def _sum_products(products: Sequence[tuple[SymbolicInt, int]]) -> SymbolicInt:
    """Return the sum of each value of `products` times its factor. No value may be a sum."""
    factors: dict[terms.Term, int] = {}
    constant = 0
    for value, factor in products:
        if isinstance(value, int):
            constant += value * factor
        else:
            factors[value] = factors.get(value, 0) + factor
    return terms.make_sum(factors, constant)
