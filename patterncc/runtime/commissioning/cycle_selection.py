"""Selects few test cycles with high coverage, since each takes seconds on a serial line.

Boundary values of independent rules are packed into shared cycles, first fit.
"""

from collections.abc import Iterator
from random import Random

import numpy as np

from patterncc.ir.plant import INT_MAX, INT_MIN, Plant
from patterncc.ir.rules import RuleSet
from patterncc.verify.testing.expected import build_test_cases
from patterncc.verify.testing.intervals import (
    SparseReadings,
    satisfy_intervals,
    to_feature_interval,
)
from patterncc.verify.testing.thresholds import generate_threshold_cycles
from patterncc.verify.testing.vectors import (
    Counts,
    CycleVectors,
    collect_vectors,
    generate_random_counts,
    get_valid_bounds,
)

# A table's thresholds are uploaded and not typed, so a few cycles are enough to test its engine.
_TABLE_BOUNDARY_CYCLE_COUNT = 8


def select_bench_cycles(rules: RuleSet, plant: Plant, table_mode: bool) -> CycleVectors:
    """Return the test cycles. The last is valid, which clears the count of unjudged cycles."""
    threshold_cycles = generate_threshold_cycles(rules, plant).vectors
    index_by_outcome = {
        (case.verdict, *case.alarm_samples): index
        for index, case in enumerate(build_test_cases(threshold_cycles, rules, plant))
    }
    if rules.is_ordered:  # in a decision list one rule masks another, so rules share no cycle
        boundary_cycles = threshold_cycles
    else:
        boundary_cycles = collect_vectors(_pack_boundary_cycles(rules, plant), plant)
    stride = max(1, len(boundary_cycles) // _TABLE_BOUNDARY_CYCLE_COUNT) if table_mode else 1
    return (
        boundary_cycles.select_rows(range(0, len(boundary_cycles), stride))
        + threshold_cycles.select_rows(index_by_outcome.values())
        + collect_vectors(_generate_range_cycles(plant), plant)
    )


def _pack_boundary_cycles(rules: RuleSet, plant: Plant) -> Iterator[tuple[Counts, str]]:
    """Let rules on different samples share a cycle, since the PLC shows each class's score."""
    groups: list[tuple[SparseReadings, set[str]]] = []
    for readings, alarm_names in _generate_boundary_readings(rules, plant):
        for group_readings, group_alarms in groups:
            if group_readings.keys().isdisjoint(readings) and group_alarms.isdisjoint(alarm_names):
                group_readings.update(readings)
                group_alarms.update(alarm_names)
                break
        else:
            groups.append((readings, alarm_names))
    cycles = generate_random_counts(plant, len(groups), np.random.default_rng(0))
    for cycle, (readings, _) in zip(cycles, groups, strict=True):
        cycle.reshape(-1)[list(readings)] = list(readings.values())
        yield cycle, "readings at and beside the thresholds"


def _generate_boundary_readings(
    rules: RuleSet, plant: Plant
) -> Iterator[tuple[SparseReadings, set[str]]]:
    """Put each predicate at its threshold and one count either side, while the others hold.

    Yield the readings, and the name of the alarm that their rule raises.
    """
    bounds = [sensor.valid_counts for sensor in plant.sensors for _ in range(plant.sample_count)]
    random = Random(0)
    for rule in (*rules.rules, *rules.alarms):
        intervals = [to_feature_interval(predicate, plant) for predicate in rule.predicates]
        keys = sorted({key for interval in intervals for key in interval.sample_indices})
        for index, interval in enumerate(intervals):
            other_intervals = [*intervals[:index], *intervals[index + 1 :]]
            for total in (interval.threshold, interval.threshold + 1, interval.threshold - 1):
                constraints = [*other_intervals, interval.with_exact_total(total)]
                initial_readings = {key: random.randint(*bounds[key]) for key in keys}
                if readings := satisfy_intervals(constraints, initial_readings, bounds, random):
                    yield readings, {rule.alarm} if rule.alarm else set()


def _generate_range_cycles(plant: Plant) -> Iterator[tuple[Counts, str]]:
    low, high = get_valid_bounds(plant)
    for sensor_index, sensor in enumerate(plant.sensors):
        sample_index = 0 if sensor.is_scalar else plant.sample_count // 2
        for valid_cycle, offset in ((low, -1), (high, 1)):
            cycle = valid_cycle.copy()
            invalid_count = int(cycle[sensor_index, sample_index]) + offset
            cycle[sensor_index, sample_index] = np.clip(invalid_count, INT_MIN, INT_MAX)
            yield cycle, f"{sensor.name} one count outside its valid range"
    yield low, "the lowest valid readings"
    yield high, "the highest valid readings"
