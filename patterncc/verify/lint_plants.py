"""Builds substitute plants, so that rules can be linted without a plant file."""

import math
from dataclasses import replace
from fractions import Fraction

from patterncc.ir.features import LAST_SAMPLE
from patterncc.ir.plant import INT_MAX, Plant, Scale, Sensor
from patterncc.ir.rules import RuleSet

_RANGE_MARGIN = 1000  # a reading can be this many times the sum of all thresholds
_RESOLUTION_FACTOR = 10**6  # a count is this much finer than any threshold's last digit
_MAX_16_BIT_COUNT = 16_000


def create_unbounded_plant(rules: RuleSet) -> Plant:
    """Return a plant whose range and resolution are so large that they limit none of `rules`."""
    thresholds = [
        predicate.threshold
        for predicate in rules.iterate_predicates()
        if isinstance(predicate.threshold, Fraction)
    ]
    max_reading = Fraction(math.ceil(1 + sum(map(abs, thresholds))) * _RANGE_MARGIN)
    common_denominator = math.lcm(*(threshold.denominator for threshold in thresholds))
    max_count = int(max_reading) * _RESOLUTION_FACTOR * common_denominator
    scale = Scale((-max_reading, max_reading), (-max_count, max_count))
    sensors = []
    for name, nominal_values in _collect_nominal_values(rules).items():
        if nominal_values:  # the extra count stands for any value that the rules do not name
            valid_counts = (1, len(nominal_values) + 1)
        else:
            valid_counts = (1 - max_count, max_count - 1)
        sensor = Sensor(
            name,
            unit="",
            scale=scale,
            valid_counts=valid_counts,
            address="",
            nominal_values=tuple(nominal_values),
        )
        sensors.append(sensor)
    sample_count = max((rule.last_sample for rule in (*rules.rules, *rules.alarms)), default=1)
    return Plant(sample_count, sensors=tuple(sensors))


def create_16_bit_plant(unbounded_plant: Plant, rules: RuleSet) -> Plant | None:
    """Restrict `unbounded_plant` to 16-bit counts, which test generation needs.

    The result has a subset of its cycles. Return None if `rules` do not fit such a plant.
    """
    sensors = unbounded_plant.sensors
    if not 0 < len(sensors) * unbounded_plant.sample_count < INT_MAX:
        return None
    if any(sensor.nominal_values for sensor in sensors):
        return None
    predicates = list(rules.iterate_predicates())
    windows = (window for predicate in predicates for window in predicate.feature.windows)
    if any(window.last == LAST_SAMPLE for window in windows):
        return None
    max_threshold = max(abs(Fraction(predicate.threshold)) for predicate in predicates)
    max_reading = 2 * max_threshold or Fraction(1)
    scale = Scale((-max_reading, max_reading), (-_MAX_16_BIT_COUNT, _MAX_16_BIT_COUNT))
    valid_counts = (1 - _MAX_16_BIT_COUNT, _MAX_16_BIT_COUNT - 1)
    sensors = tuple(replace(sensor, scale=scale, valid_counts=valid_counts) for sensor in sensors)
    return replace(unbounded_plant, sensors=sensors)


def _collect_nominal_values(rules: RuleSet) -> dict[str, list[str]]:
    """Return the nominal values that `rules` name for each sensor. A numeric sensor has none."""
    values_by_sensor: dict[str, list[str]] = {}
    for predicate in rules.iterate_predicates():
        for window in predicate.feature.windows:
            values = values_by_sensor.setdefault(window.sensor, [])
            if isinstance(predicate.threshold, str) and predicate.threshold not in values:
                values.append(predicate.threshold)
    return values_by_sensor
