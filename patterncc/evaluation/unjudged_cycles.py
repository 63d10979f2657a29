"""Reports labelled cycles that get no verdict, so that no score silently omits a class."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from patterncc.ir.counts import find_faulty_cycles
from patterncc.ir.cycles import BoolArray, Cycles, Series
from patterncc.ir.features import Window
from patterncc.ir.formatting import format_number
from patterncc.ir.interpreter import NOT_JUDGED, evaluate_rules
from patterncc.ir.plant import Plant, Sensor
from patterncc.ir.rules import RuleSet
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.float_format import format_float

# If this fraction of a class's cycles has a blank, the blanks are characteristic of the class.
_CHARACTERISTIC_BLANK_FRACTION = 0.9


class _SampleFaults(NamedTuple):
    series: Series
    row: int  # in `series.readings`
    is_faulty: BoolArray  # for each cycle


def check_verdict_coverage(
    rules: RuleSet, cycles: Cycles, labels: Sequence[str], plant: Plant | None, file_name: str
) -> list[str]:
    """Raise InputError if most cycles of a class are not judged; else return a note on any others.

    `rules` give the watched sensors and the deadline. Cycles whose label is "" do not count.
    """
    label_array = np.array(labels, dtype=np.str_)
    verdicts = evaluate_rules(rules, cycles, plant).verdicts
    is_unjudged = (verdicts == NOT_JUDGED) & (label_array != "")
    class_sizes = Counter(labels)
    unjudged_counts = Counter(label_array[is_unjudged].tolist())
    class_summaries = []
    for label, count in unjudged_counts.most_common():
        if 2 * count > class_sizes[label]:
            unjudged = cycles.select_cycles(np.flatnonzero(is_unjudged & (label_array == label)))
            summary = f'{count:,} of the {class_sizes[label]:,} cycles of the class "{label}"'
            raise _build_unjudged_class_error(summary, rules, unjudged, plant, file_name)
        class_summaries.append(f'{count:,} of {class_sizes[label]:,} "{label}"')
    if not class_summaries:
        return []
    return [
        f"Cycles not judged, for a blank or a sensor fault: {unjudged_counts.total():,} "
        f"({', '.join(class_summaries)}). No score counts them."
    ]


def are_blanks_widespread(rules: RuleSet, cycles: Cycles, labels: Sequence[str]) -> bool:
    """Return whether blanks are common in `cycles`, and not characteristic of one class."""
    label_array = np.array(labels, dtype=np.str_)
    has_blank = evaluate_rules(rules, cycles).verdicts == NOT_JUDGED
    overall_fraction = has_blank[label_array != ""].mean()
    max_fraction = max(has_blank[label_array == label].mean() for label in set(labels) - {""})
    return bool(overall_fraction > 0.5 or 0.5 < max_fraction < _CHARACTERISTIC_BLANK_FRACTION)


def _build_unjudged_class_error(
    summary: str, rules: RuleSet, unjudged: Cycles, plant: Plant | None, file_name: str
) -> InputError:
    """Return an error that names the sample which is most often faulty in `unjudged`."""
    series, row, is_faulty = max(
        _iter_sample_faults(rules, unjudged, plant), key=lambda faults: faults.is_faulty.sum()
    )
    reading = float(series.readings[row, is_faulty.argmax()])
    sample = series.samples[row]
    sample_name = Window(series.name, sample, sample, series.is_scalar).format_source()
    subject = f"{summary} would not be judged: {sample_name} of the sensor {series.name}"
    if plant is None or np.isnan(reading):
        hint = "Fill in the readings, or clear the labels of those cycles to leave them out."
        if plant:
            hint += "\n`capture` leaves a reading blank if it is outside the sensor's `valid`."
        return InputError(
            f"{subject} is blank", hint, SourceLocation(file_name), code=ErrorCode.MISSING_VALUE
        )
    sensor = plant.sensors_by_name[series.name]
    sensor_key = f"sensor.{plant.sensors.index(sensor)}"
    if sensor.nominal_values:
        value = series.nominal_values[int(reading) - 1]
        return InputError(
            f'{subject} is "{value}", which is not a valid value',
            f'Add "{value}" to the `values` of {sensor.name}.',
            plant.get_location(f"{sensor_key}.values"),
            code=ErrorCode.INVALID_VALUE,
        )
    return InputError(
        f"{subject} reads {_format_reading(reading, sensor)}, which counts as a sensor fault",
        f"{_suggest_valid_limits(series, sensor)}\n"
        "If the sensor did fail, clear the labels of those cycles to leave them out.",
        plant.get_location(f"{sensor_key}.valid"),
        code=ErrorCode.INVALID_VALUE,
    )


def _iter_sample_faults(
    rules: RuleSet, cycles: Cycles, plant: Plant | None
) -> Iterator[_SampleFaults]:
    """Yield the faults of each watched sample, up to the deadline of `rules`."""
    for name in plant.sensors_by_name if plant else rules.sensors:
        series = cycles.sensors_by_name[name]
        sensor = plant.sensors_by_name[name] if plant else None
        for row in range(bisect_right(series.samples, rules.decide_at or np.inf)):
            series_from_row = replace(series, readings=series.readings[row:])
            yield _SampleFaults(series, row, find_faulty_cycles(series_from_row, 1, sensor))


def _format_reading(reading: float, sensor: Sensor) -> str:
    return f"{format_float(reading)} {sensor.unit}".rstrip()


def _suggest_valid_limits(series: Series, sensor: Sensor) -> str:
    low, high = sensor.scale.range
    if np.nanmin(series.readings) < float(low) or np.nanmax(series.readings) > float(high):
        return f"If that reading is real, correct the `range` or the `valid` key of {sensor.name}."
    return (
        f"If that reading is real, widen the `valid` key of {sensor.name}, at most to "
        f"valid = [{format_number(low)}, {format_number(high)}]. A cut wire is not detected at an "
        "end that is valid."
    )
