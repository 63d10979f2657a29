"""Infers the sensors and scales of a first plant file from logged cycles or from rules."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np

from patterncc.frontend.config.scale_inference import (
    MAX_NONNEGATIVE_SPAN,
    MAX_SIGNED_SPAN,
    ScaleConstraints,
    build_scale,
    choose_count_size,
    find_shared_count_size,
    get_decimal_resolution,
)
from patterncc.frontend.config.toml_file import format_toml_string, format_toml_string_array
from patterncc.ir.cycles import Cycles, FloatArray
from patterncc.ir.formatting import format_number, to_fraction
from patterncc.ir.plant import DEFAULT_NORMAL_CLASSES, Scale
from patterncc.ir.rules import Predicate, RuleSet
from patterncc.support.templates import render_template

DEFAULT_VERDICT_ADDRESS = 3400
FIRST_ANALOG_ADDRESS = 4980
MAX_ANALOG_INPUTS = 12  # three modules of four on a K120S
PLACEHOLDER_NOMINAL_VALUE = "other"
_PLACEHOLDER_SCALE = Scale((Fraction(-16000), Fraction(16000)), (0, 32000))
_MAX_DECIMALS = 22  # a higher power of ten is not an exact float
_MAX_EXACT_INTEGER = 10**15  # a float holds 15 decimal digits exactly


class SensorDraft(NamedTuple):
    name: str
    is_scalar: bool
    values: tuple[str, ...] = ()
    scale: Scale | None = None
    is_rounded: bool = False  # 16 bits cannot hold every reading or threshold exactly
    has_unknown_range: bool = False  # the source has no reading or threshold of the sensor


class PlantDraft(NamedTuple):
    origin: Literal["data", "rules"]
    sample_count: int
    sensors: tuple[SensorDraft, ...]
    classes: tuple[str, ...]


def infer_plant_from_cycles(cycles: Cycles, classes: Sequence[str] = ()) -> PlantDraft:
    sensors = [
        SensorDraft(series.name, series.is_scalar, series.nominal_values)
        for series in cycles.series
    ]
    constraints_by_name = {}
    for series in cycles.series:
        if not series.nominal_values and (
            constraints := _derive_reading_constraints(series.readings)
        ):
            constraints_by_name[series.name] = constraints
    scaled_sensors = _assign_scales(sensors, constraints_by_name, use_full_span=False)
    return PlantDraft("data", cycles.last_sample, scaled_sensors, tuple(classes))


def infer_plant_from_rules(rules: RuleSet) -> PlantDraft:
    predicates = list(rules.iterate_predicates())
    windows = [window for predicate in predicates for window in predicate.feature.windows]
    sample_count = max([rules.decide_at or 1, *(window.last for window in windows)])
    is_scalar_by_name = {window.sensor: window.is_scalar for window in windows}
    sensors = []
    constraints_by_name = {}
    for name, group in _group_predicates_by_sensor(rules.sensors, predicates).items():
        thresholds = [predicate.threshold for predicate in group]
        values = [threshold for threshold in thresholds if isinstance(threshold, str)]
        if values:
            values.append(PLACEHOLDER_NOMINAL_VALUE)
        elif group:
            constraints_by_name[name] = _derive_threshold_constraints(group)
        is_scalar = is_scalar_by_name.get(name, sample_count == 1)
        sensors.append(SensorDraft(name, is_scalar, tuple(dict.fromkeys(values))))
    # Rules do not bound the readings, so each range is as wide as its counts allow.
    scaled_sensors = _assign_scales(sensors, constraints_by_name, use_full_span=True)
    return PlantDraft("rules", sample_count, scaled_sensors, rules.classes)


def render_plant_draft(draft: PlantDraft) -> str:
    fits_analog_inputs = len(draft.sensors) <= MAX_ANALOG_INPUTS
    if fits_analog_inputs:
        first_address = FIRST_ANALOG_ADDRESS
    else:
        first_address = DEFAULT_VERDICT_ADDRESS - len(draft.sensors)
    normal_classes = [name for name in draft.classes if name.casefold() in DEFAULT_NORMAL_CLASSES]
    variables = {
        "origin": draft.origin,
        "sample_count": draft.sample_count,
        "sensors": draft.sensors,
        "classes": draft.classes,
        "normal_classes": normal_classes,
        "fits_analog_inputs": fits_analog_inputs,
        "first_address": first_address,
        "verdict_address": DEFAULT_VERDICT_ADDRESS,
    }
    return render_template(
        "plant/plant.toml.j2",
        variables,
        filters={
            "toml_string": format_toml_string,
            "toml_array": format_toml_string_array,
            "number": format_number,
        },
    )


def _assign_scales(
    sensors: Sequence[SensorDraft],
    constraints_by_name: Mapping[str, ScaleConstraints],
    use_full_span: bool,
) -> tuple[SensorDraft, ...]:
    """Return `sensors` with a scale for each one that is not nominal."""
    # A later rule can subtract one series from another only if their count sizes are equal.
    series_constraints = [
        constraints_by_name[sensor.name]
        for sensor in sensors
        if sensor.name in constraints_by_name and not sensor.is_scalar
    ]
    shared_count_size = find_shared_count_size(series_constraints)

    def assign_scale(sensor: SensorDraft) -> SensorDraft:
        constraints = constraints_by_name.get(sensor.name)
        if constraints is None:
            if sensor.values:
                return sensor
            return sensor._replace(scale=_PLACEHOLDER_SCALE, has_unknown_range=True)
        if shared_count_size and constraints in series_constraints:
            count_size, max_span = shared_count_size, MAX_NONNEGATIVE_SPAN
        else:
            count_size, max_span = choose_count_size(constraints)
        return sensor._replace(
            scale=build_scale(constraints, count_size, max_span, use_full_span),
            is_rounded=not constraints.can_represent_values(count_size),
        )

    return tuple(map(assign_scale, sensors))


def _derive_reading_constraints(readings: FloatArray) -> ScaleConstraints | None:
    """Return the constraints of a scale for `readings`, or None if none of them is finite."""
    values = np.unique(readings[np.isfinite(readings)])
    if not values.size:
        return None
    low, high = to_fraction(values[0]), to_fraction(values[-1])
    magnitude = max(-low, high)
    margin = max(high - low, magnitude / 10)
    for decimals in range(_MAX_DECIMALS + 1):
        if magnitude * 10**decimals >= _MAX_EXACT_INTEGER:
            break
        integers = np.rint(values * 10.0**decimals)
        if np.array_equal(integers / 10.0**decimals, values):
            resolution = Fraction(1, 10**decimals)
            divisor = int(np.gcd.reduce(np.abs(integers).astype(np.int64))) * resolution
            return ScaleConstraints(low, high, divisor, min_count_size=resolution, margin=margin)
    resolution = Fraction(10) ** (math.floor(math.log10(np.abs(values).max())) - 12)
    return ScaleConstraints(low, high, None, min_count_size=resolution, margin=margin)


def _group_predicates_by_sensor(
    names: Sequence[str], predicates: Sequence[Predicate]
) -> dict[str, list[Predicate]]:
    """Return the `predicates` of each sensor in `names`.

    Sensors that occur in one feature share a group, and so get the same scale.
    """
    group_keys = {name: name for name in names}
    for predicate in predicates:
        for window in predicate.feature.windows[1:]:
            old_key = group_keys[window.sensor]
            new_key = group_keys[predicate.feature.sensor]
            if old_key != new_key:
                group_keys = {
                    name: new_key if key == old_key else key for name, key in group_keys.items()
                }
    groups: dict[str, list[Predicate]] = {name: [] for name in names}
    for predicate in predicates:
        groups[group_keys[predicate.feature.sensor]].append(predicate)
    return {name: groups[group_keys[name]] for name in names}


def _derive_threshold_constraints(predicates: Sequence[Predicate]) -> ScaleConstraints:
    """Return the constraints of a scale that represents every threshold of `predicates`."""
    levels = set()
    differences = set()
    for predicate in predicates:
        gain = predicate.feature.steady_state_gain
        if gain == 0:
            differences.add(abs(Fraction(predicate.threshold)))
        else:
            levels.add(Fraction(predicate.threshold) / gain)
    divisor = reduce(_compute_gcd, levels | differences, Fraction(0))
    low, high = min(levels, default=Fraction(0)), max(levels, default=Fraction(0))
    # The range must be at least as wide as the largest difference.
    extra_width = max(max(differences, default=Fraction(0)) - (high - low), Fraction(0))
    low -= extra_width / 2
    high += extra_width / 2
    constraints = ScaleConstraints(
        low,
        high,
        divisor,
        # Readings are finer than printed thresholds, so two more digits are used if they fit.
        min_count_size=get_decimal_resolution(divisor) / 100,
        margin=5 * max(-low, high),
    )
    # An idle machine often reads 0. Including it justifies signed counts, unless rules subtract.
    including_zero = constraints._replace(low=min(low, Fraction(0)), high=max(high, Fraction(0)))
    max_span = MAX_NONNEGATIVE_SPAN if differences else MAX_SIGNED_SPAN
    if divisor and including_zero.can_fit_span(divisor, including_zero.min_margin, max_span):
        return including_zero
    return constraints


def _compute_gcd(left: Fraction, right: Fraction) -> Fraction:
    numerator = math.gcd(left.numerator, right.numerator)
    return Fraction(numerator, math.lcm(left.denominator, right.denominator))
