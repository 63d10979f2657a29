"""Generates boundary-value cycles: at each predicate's threshold, and one count on either side.

The other predicates of the rule are made true. Hill climbing with random restarts then varies the
remaining readings, the *context*, until crossing the threshold changes the verdict or the alarm, so
that an incorrect predicate is observable.
"""

from dataclasses import dataclass
from itertools import chain
from random import Random
from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import BoolArray, FloatArray
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.verify.testing.intervals import (
    FeatureInterval,
    SparseReadings,
    satisfy_intervals,
    to_feature_interval,
)
from patterncc.verify.testing.margins import MarginEvaluator
from patterncc.verify.testing.vectors import (
    Counts,
    CycleVectors,
    collect_vectors,
    generate_random_counts,
)

MAX_TESTED_PREDICATES = 4000  # a larger rule set is tested on a seeded sample of this size
_MAX_ATTEMPTS = 4
_MAX_CLIMB_STEPS = 10
_PROBE_BATCH_SIZE = 256  # with fewer predicates than this, each gets several probes
_MAX_EVALUATIONS = 10**9  # predicate evaluations, after which the search stops
_UNIFORM_DRAW_PROBABILITY = 0.4  # for a reading of the probed rule
_NEAR_THRESHOLD_PROBABILITY = 0.6  # for a reading of the context
_MUTATION_RATES = (0.02, 0.1, 0.4)
_CROSSOVER_PROBABILITY = 0.5


class ThresholdSearchResult(NamedTuple):
    vectors: CycleVectors
    predicate_count: int  # the tested predicates
    deciding_predicate_count: int  # those of them whose threshold changes the outcome


class _PredicateIndex(NamedTuple):
    rule_index: int
    predicate_index: int


@dataclass
class _ThresholdProbe:
    """The readings of one rule, for each total at which its predicate `target` is tested."""

    target: _PredicateIndex
    readings_by_total: dict[int, SparseReadings]
    # These make the predicate true and false, if it can be both.
    true_readings: SparseReadings
    false_readings: SparseReadings


def generate_threshold_cycles(rules: RuleSet, plant: Plant, seed: int = 0) -> ThresholdSearchResult:
    """Return up to three cycles for each predicate of `rules`. They depend only on `seed`."""
    search = _ThresholdSearch(rules, plant, seed)
    targets = [
        _PredicateIndex(rule_index, predicate_index)
        for rule_index, intervals in enumerate(search.intervals_by_rule)
        for predicate_index in range(len(intervals))
    ]
    if len(targets) > MAX_TESTED_PREDICATES:
        targets = sorted(search.scalar_rng.sample(targets, MAX_TESTED_PREDICATES))
    best_by_target: dict[_PredicateIndex, tuple[_ThresholdProbe, Counts]] = {}
    open_targets = targets  # those with no deciding context yet
    for attempt in range(_MAX_ATTEMPTS):
        if not open_targets or (attempt and search.evaluation_count > _MAX_EVALUATIONS):
            break
        repeat_count = max(1, _PROBE_BATCH_SIZE // len(open_targets))
        probes = [search.build_probe(target) for target in open_targets * repeat_count]
        contexts, is_deciding = search.search_deciding_contexts(probes)
        for row in np.argsort(is_deciding, kind="stable"):
            if is_deciding[row] or probes[row].target not in best_by_target:
                best_by_target[probes[row].target] = probes[row], contexts[row]
        solved_targets = {probes[row].target for row in np.flatnonzero(is_deciding)}
        open_targets = sorted(set(open_targets) - solved_targets)
    cycles = chain.from_iterable(search.build_cycles(*best_by_target[target]) for target in targets)
    return ThresholdSearchResult(
        vectors=collect_vectors(cycles, plant),
        predicate_count=len(targets),
        deciding_predicate_count=len(targets) - len(open_targets),
    )


class _ThresholdSearch:
    def __init__(self, rules: RuleSet, plant: Plant, seed: int) -> None:
        self.rules = rules
        self.plant = plant
        self.all_rules = (*rules.rules, *rules.alarms)
        self.intervals_by_rule: list[list[FeatureInterval]] = [
            [to_feature_interval(predicate, plant) for predicate in rule.predicates]
            for rule in self.all_rules
        ]
        self.count_bounds = [
            sensor.valid_counts for sensor in plant.sensors for _ in range(plant.sample_count)
        ]
        self.scalar_rng = Random(seed)
        self.array_rng = np.random.default_rng(seed)
        self.evaluation_count = 0
        self._thresholds_by_sample: dict[int, list[int]] = {}  # has every sample index in use
        for interval in chain.from_iterable(self.intervals_by_rule):
            sample_threshold = interval.sample_threshold
            for sample_index in interval.sample_indices:
                thresholds = self._thresholds_by_sample.setdefault(sample_index, [])
                if sample_threshold is not None:
                    thresholds.append(sample_threshold)

    def build_probe(self, target: _PredicateIndex) -> _ThresholdProbe:
        other_intervals = list(self.intervals_by_rule[target.rule_index])
        readings = {
            sample_index: self._draw_count(sample_index)
            for interval in other_intervals
            for sample_index in interval.sample_indices
        }
        interval = other_intervals.pop(target.predicate_index)
        count_bounds = self.count_bounds
        rng = self.scalar_rng
        readings_by_total: dict[int, SparseReadings] = {}
        for total in (interval.threshold, interval.threshold + 1, interval.threshold - 1):
            exact_interval = interval.with_exact_total(total)
            if at_total := satisfy_intervals([exact_interval], readings, count_bounds, rng):
                rule_intervals = [*other_intervals, exact_interval]
                readings = (
                    satisfy_intervals(rule_intervals, at_total, count_bounds, rng) or at_total
                )
                readings_by_total[total] = readings
        readings_by_truth: dict[bool, SparseReadings] = {}
        for total, total_readings in readings_by_total.items():
            readings_by_truth.setdefault(interval.accepts_total(total), total_readings)
        return _ThresholdProbe(
            target,
            readings_by_total,
            true_readings=readings_by_truth.get(True, readings),
            false_readings=readings_by_truth.get(False, readings),
        )

    def search_deciding_contexts(self, probes: list[_ThresholdProbe]) -> tuple[Counts, BoolArray]:
        """Return a context for each of `probes`, and whether its predicate decides the outcome."""
        evaluator = MarginEvaluator(self.rules, self.intervals_by_rule)
        rule_indices, predicate_indices = np.array([probe.target for probe in probes]).T
        target_ids = predicate_indices * len(self.all_rules) + rule_indices
        best_contexts = self._generate_contexts(len(probes))
        fixed_mask = np.zeros(best_contexts.shape, dtype=np.bool_)  # the probed rule's samples
        true_counts = np.zeros(best_contexts.shape, dtype=np.int16)
        false_counts = np.zeros(best_contexts.shape, dtype=np.int16)
        for row, probe in enumerate(probes):
            true_counts[row, list(probe.true_readings)] = list(probe.true_readings.values())
            false_counts[row, list(probe.false_readings)] = list(probe.false_readings.values())
            fixed_mask[row, list(probe.true_readings)] = True

        best_costs: FloatArray = np.full(len(probes), np.inf)  # -1 if the predicate decides
        candidates = best_contexts.copy()
        rows = np.arange(len(probes))  # of the probes whose target has no deciding context yet
        for _ in range(_MAX_CLIMB_STEPS):
            true_outcomes, true_margins = evaluator.evaluate_margins(
                np.where(fixed_mask[rows], true_counts[rows], candidates), rule_indices[rows]
            )
            false_outcomes, false_margins = evaluator.evaluate_margins(
                np.where(fixed_mask[rows], false_counts[rows], candidates), rule_indices[rows]
            )
            costs = np.where(true_outcomes != false_outcomes, -1, true_margins + false_margins)
            is_accepted = costs <= best_costs[rows]
            best_contexts[rows[is_accepted]] = candidates[is_accepted]
            best_costs[rows[is_accepted]] = costs[is_accepted]
            self.evaluation_count += 2 * len(rows) * self.rules.test_count
            rows = np.flatnonzero(~np.isin(target_ids, target_ids[best_costs < 0]))
            if not len(rows) or self.evaluation_count > _MAX_EVALUATIONS:
                break
            candidates = self._mutate_contexts(best_contexts[rows], fixed_mask, true_counts)
        return best_contexts, best_costs < 0

    def build_cycles(self, probe: _ThresholdProbe, context: Counts) -> list[tuple[Counts, str]]:
        """Return a cycle and its description for each total of `probe`."""
        rule_index, predicate_index = probe.target
        rule = self.all_rules[rule_index]
        name = f"R{rule.number or rule_index + 1}, {rule.predicates[predicate_index]}"
        cycles = []
        for total, readings in probe.readings_by_total.items():
            cycle = context.copy()
            cycle[list(readings)] = list(readings.values())
            cycles.append((cycle, f"the threshold of {name}, tried at {total} counts"))
        return cycles

    def _draw_count(self, sample_index: int) -> int:
        """Return a valid count, usually within 1 of a threshold on that sample."""
        low, high = self.count_bounds[sample_index]
        thresholds = self._thresholds_by_sample[sample_index]
        rng = self.scalar_rng
        if not thresholds or rng.random() < _UNIFORM_DRAW_PROBABILITY:
            return rng.randint(low, high)
        return min(max(rng.choice(thresholds) + rng.randint(-1, 1), low), high)

    def _generate_contexts(self, cycle_count: int) -> Counts:
        """Return random flattened cycles, with many readings within 1 count of a threshold."""
        rng = self.array_rng
        cycles = generate_random_counts(self.plant, cycle_count, rng).reshape(cycle_count, -1)
        for sample_index, thresholds in self._thresholds_by_sample.items():
            if thresholds:
                counts = rng.choice(thresholds, cycle_count) + rng.integers(-1, 2, cycle_count)
                is_chosen = rng.random(cycle_count) < _NEAR_THRESHOLD_PROBABILITY
                valid_counts = counts.clip(*self.count_bounds[sample_index])
                cycles[is_chosen, sample_index] = valid_counts[is_chosen]
        return cycles

    def _mutate_contexts(
        self, contexts: Counts, fixed_mask: BoolArray, true_counts: Counts
    ) -> Counts:
        """Redraw some readings, and in half of `contexts` make a random probe's rule match."""
        rng = self.array_rng
        cycle_count = len(contexts)
        mutation_rates = rng.choice(_MUTATION_RATES, (cycle_count, 1))
        is_redrawn = rng.random(contexts.shape) < mutation_rates
        contexts = np.where(is_redrawn, self._generate_contexts(cycle_count), contexts)
        donor_rows = rng.integers(len(fixed_mask), size=cycle_count)
        has_crossover = rng.random((cycle_count, 1)) < _CROSSOVER_PROBABILITY
        return np.where(fixed_mask[donor_rows] & has_crossover, true_counts[donor_rows], contexts)
