"""Finds columns that identify a row and measure nothing: counters, IDs and timestamps.

Such a column predicts the class whenever faults were logged together, and fails on the next
cycle. It is recognized by its values; its name is used only where the values are ambiguous.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from patterncc.data import timestamps
from patterncc.data.tables.reader import DataTable
from patterncc.data.tables.sensor_columns import find_metadata_columns
from patterncc.data.units import get_stated_unit, is_state_unit, is_time_unit, strip_unit
from patterncc.ir.cycles import BoolArray, Cycles, FloatArray, IntArray, Series
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.support.names import normalize_name

# The kinds of column, as messages name them.
COUNTER = "a counter"
IDENTIFIER = "an identifier"
TIMESTAMP = "a time stamp"

_MIN_ROWS = 8
_MIN_MONOTONIC_STEPS = 15  # fewer could rise by chance
_MIN_DENSE_NEIGHBOURS = 20  # so many adjacent integers with no repeat have a chance of about e^-10
_MIN_REGULAR_ID_COUNT = 12  # fewer integers could be equally spaced by chance
_MIN_REGULAR_SHARE = 0.75  # of steps, which are equal in a counter
_MIN_DISTINCT_SHARE = 0.9
_STEP_TOLERANCE = 0.035  # for a step such as 1/3, written with two decimals
_MAX_SETTING_LEVELS = 5
_MAX_ROUND_SETTING_LEVELS = 8  # if all are multiples of 5, or decimals in steps of 0.5
_MIN_SERIAL_NUMBER = 1000
_MAX_SERIAL_SPREAD = 0.05  # of the lowest value; a setting changes by more
_UNIX_SECONDS = (1e9, 2.6e9)  # 2001 to 2052
_SERIAL_DAYS = (36_526, 55_000)  # 2000 to 2050, as spreadsheets count
_DAY_SECONDS = 86_400
_DAY_MINUTES = 1440
_SERIAL_EPOCH_DAYS = 25_569
_COMPACT_DATE_FORMATS = frozendict({8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"})  # by length
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|#")
_ID_WORDS = frozenset(["id", "uid", "udi", "uuid", "guid", "index", "idx", "serial", "row", "#"])
_ORDER_WORDS = _ID_WORDS | {"no", "nr", "num", "number", "seq", "sequence", "counter", "record"}
_DATE_WORDS = frozenset(["date", "datetime", "timestamp", "stamp", "fecha", "datum", "epoch"])
_TIME_WORDS = _DATE_WORDS | {"time", "t", "ts", "elapsed", "uptime", "day", "days", "hours", "week"}
_BATCH_WORDS = frozenset(["lot", "lote", "los", "batch", "order", "workorder", "job", "auftrag"])
_METADATA_WORDS = _ORDER_WORDS | _TIME_WORDS | _BATCH_WORDS | {"work", "production"}
_WEAR_WORDS = frozenset(["wear", "toolwear", "age", "life", "since", "verschleiss", "standzeit"])
_QUANTITY_WORDS = frozenset(
    ["temp", "temperature", "temperatur", "pressure", "druck", "setpoint", "sollwert"]
)


class CounterColumn(NamedTuple):
    name: str
    kind: str  # COUNTER, IDENTIFIER or TIMESTAMP
    seconds: FloatArray | None = None  # since 1970, if it holds dates as numbers


def find_counter_columns(
    table: DataTable, cycles: Cycles, labels: Sequence[str], plant: Plant | None
) -> list[CounterColumn]:
    """Return the sensors of `cycles` that are counters, IDs or timestamps.

    A sensor with several samples, or with a state unit in `plant` or its heading, is never one.
    """
    class_codes = np.asarray(pd.factorize(np.array(labels, dtype=object))[0])
    columns = []
    for series in cycles.series:
        unit = plant.sensors_by_name[series.name].unit if plant else ""
        unit = unit or get_stated_unit(table.headings.get(series.name, series.name))
        is_scalar = series.is_scalar or (plant is not None and plant.sample_count == 1)
        is_candidate = is_scalar and not _has_sensor_unit(series.name, unit)
        if is_candidate and (column := _classify_series(series, unit, class_codes)):
            columns.append(column)
    return columns


def describe_counter_columns(
    table: DataTable,
    cycles: Cycles,
    counters: Sequence[CounterColumn],
    rules: RuleSet | None = None,
) -> list[str]:
    """Return notes on the columns that mining leaves out, and on those that `rules` still test."""
    predicates = rules.iterate_predicates() if rules else ()
    tested = {window.sensor for predicate in predicates for window in predicate.feature.windows}
    kinds = dict.fromkeys(_find_date_columns(table), TIMESTAMP)
    kinds |= {counter.name: counter.kind for counter in counters}
    notes = describe_tested_counters([counter for counter in counters if counter.name in tested])
    if excluded := [f'"{name}" ({kind})' for name, kind in kinds.items() if name not in tested]:
        notes.append(
            f"Columns left out of mining: {', '.join(excluded)}. If one is a sensor, give it a "
            'physical unit such as bar, mm or %, in the plant file or as in "Level (mm)".'
        )
    for series in cycles.series:
        is_used = series.name not in kinds and (rules is None or series.name in tested)
        if series.is_scalar and is_used and _is_monotonic(series.readings[0]):
            notes.append(
                f'"{series.name}" only ever rises or falls. '
                "Delete that column if it is not a sensor."
            )
    return notes


def describe_tested_counters(counters: Sequence[CounterColumn]) -> list[str]:
    return [
        f'The rules test "{counter.name}", which is {counter.kind}. They will fail on new cycles.'
        for counter in counters
    ]


def _find_date_columns(table: DataTable) -> list[str]:
    """Return the text columns of dates, other than those with a reserved name."""
    reserved = find_metadata_columns(table).values()
    return [
        name
        for name in table.text_column_names
        if name not in reserved and table.factorize_column(name).is_date_column
    ]


def _is_monotonic(values: FloatArray) -> bool:
    """Return whether `values` rise in every row or fall in every row, for too long to be chance."""
    steps = np.diff(values[np.isfinite(values)])
    return len(steps) >= _MIN_MONOTONIC_STEPS and _have_one_sign(steps)


def convert_to_seconds(values: FloatArray) -> FloatArray | None:
    """Return `values` as seconds if they all lie in the range of a numeric date format."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return None
    low, high = finite.min(), finite.max()
    if date_format := _COMPACT_DATE_FORMATS.get(len(f"{low:.0f}")):
        texts = pd.Series([f"{value:.0f}" for value in values])
        dates = pd.to_datetime(texts, format=date_format, errors="coerce")
        if _are_integers(finite) and dates.dt.year.between(1990, 2100).sum() == len(finite):
            return np.asarray((dates - pd.Timestamp(0)).dt.total_seconds(), dtype=np.float64)
    for ticks_per_second in (1, 1e3, 1e6, 1e9):
        if (
            _UNIX_SECONDS[0] <= low / ticks_per_second
            and high / ticks_per_second < _UNIX_SECONDS[1]
        ):
            return values / ticks_per_second
    if _SERIAL_DAYS[0] <= low and high < _SERIAL_DAYS[1]:
        return (values - _SERIAL_EPOCH_DAYS) * _DAY_SECONDS
    return None


def _split_words(name: str) -> set[str]:
    return {normalize_name(word) for word in _WORD.findall(strip_unit(name))}


def _has_sensor_unit(name: str, unit: str) -> bool:
    """Return whether `unit` shows that the column `name` is a sensor.

    A one-letter unit is ambiguous, as in "Time (m)" and "Counter (A)", so `name` can overrule it.
    """
    is_overruled = len(unit) == 1 and unit.isalpha() and _is_metadata_name(_split_words(name))
    return is_state_unit(unit) and not is_overruled


def _is_metadata_name(words: set[str]) -> bool:
    return bool(words - {"t"}) and words <= _METADATA_WORDS  # T may be a temperature


def _classify_series(series: Series, unit: str, class_codes: IntArray) -> CounterColumn | None:
    readings = series.readings[0]
    is_finite = np.isfinite(readings)
    values = readings[is_finite]
    class_codes = class_codes[is_finite]
    distinct_count = len(np.unique(values))
    if len(values) < _MIN_ROWS or distinct_count < 2:
        return None
    is_distinct = distinct_count >= _MIN_DISTINCT_SHARE * len(values)
    words = _split_words(series.name)
    is_batch_name = bool(words & _BATCH_WORDS) and _is_metadata_name(words)
    if series.nominal_values:
        if all(map(timestamps.detect_timestamp_parts, series.nominal_values)):
            return CounterColumn(series.name, TIMESTAMP)
        is_numbered = all(re.search(r"\d", text) for text in series.nominal_values)
        has_batch_runs = distinct_count > _MAX_SETTING_LEVELS and _has_unique_runs(values)
        is_identifier = is_distinct or (is_numbered and (has_batch_runs or is_batch_name))
        return CounterColumn(series.name, IDENTIFIER) if is_identifier else None
    steps = _get_steps_within_classes(values, class_codes)
    has_time_unit = any(map(is_time_unit, (unit, *words)))
    seconds = convert_to_seconds(readings)
    # A reading such as 45,000 ms is in the range of serial days.
    is_reading = (has_time_unit or _is_quantity_name(words)) and values.max() < _SERIAL_DAYS[1]
    if seconds is not None and not is_reading and _are_dates(values, steps, words):
        return CounterColumn(series.name, TIMESTAMP, seconds)
    if _is_resetting_timer(values, words, has_time_unit):
        return None
    has_enough_steps = 2 * len(steps) >= len(values) and distinct_count >= 4
    is_ordered = has_enough_steps and _have_one_sign(steps[steps != 0])
    is_setting = _has_few_levels(values) and not _is_metadata_name(words)  # as "Hold time" is
    if is_ordered and words & _TIME_WORDS and not (is_setting and has_time_unit):
        return CounterColumn(series.name, TIMESTAMP)
    if is_ordered and words & _ORDER_WORDS:
        return CounterColumn(series.name, COUNTER)
    if _has_counter_steps(values):
        return CounterColumn(series.name, COUNTER)
    if _is_quantity_name(words):
        return None
    if _is_cumulative(values, steps):
        return CounterColumn(series.name, COUNTER)
    if _are_integers(values) and (
        is_batch_name
        or _are_batch_numbers(values, steps)
        or _are_dense_ids(values)
        or (is_distinct and words & _ID_WORDS)
    ):
        return CounterColumn(series.name, IDENTIFIER)
    return None


def _is_quantity_name(words: set[str]) -> bool:
    return bool(words & _QUANTITY_WORDS) and not words & (_METADATA_WORDS - {"t"})


def _get_steps_within_classes(values: FloatArray, class_codes: IntArray) -> FloatArray:
    """Return the steps between successive rows of each class, which sorting by class preserves."""
    order = np.argsort(class_codes, kind="stable")
    return np.asarray(np.diff(values[order])[np.diff(class_codes[order]) == 0])


def _are_dates(values: FloatArray, steps: FloatArray, words: set[str]) -> bool:
    """Return whether `values`, which are in the range of a date format, are dates.

    Only the range of serial days overlaps with plausible sensor readings.
    """
    if words & _DATE_WORDS:
        return True
    changes = steps[steps != 0]
    is_ordered = _have_one_sign(changes) and len(changes) >= 3 and len(steps) >= _MIN_ROWS - 2
    if values.min() >= _SERIAL_DAYS[1]:
        return is_ordered or _are_integers(values) or bool(words & _TIME_WORDS)
    if is_ordered or words & _TIME_WORDS:
        return True
    if _are_integers(values * 100, 1e-4):  # any reading with two decimals is an integer second
        return _has_regular_steps(np.diff(np.sort(values))) and not _are_integers(values)
    return _are_integers(values * _DAY_SECONDS, 0.05) or _are_integers(values * _DAY_MINUTES, 0.01)


def _is_resetting_timer(values: FloatArray, words: set[str], has_time_unit: bool) -> bool:
    """Return whether `values` are a sawtooth such as tool wear, and not a restarted row counter."""
    steps = np.diff(values)
    step = float(np.median(steps))
    reset_count = np.count_nonzero(steps * np.sign(step) < -np.ptp(values) / 4)
    if words & _WEAR_WORDS:
        return bool(reset_count)
    is_sawtooth = reset_count >= 2 and np.mean(steps * step >= 0) >= _MIN_REGULAR_SHARE
    is_timer = has_time_unit or abs(step) != 1
    return bool(is_sawtooth and is_timer and not _is_metadata_name(words))


def _has_counter_steps(values: FloatArray) -> bool:
    steps = np.diff(values)
    if not _are_integers(values):
        # A real reading can be a ramp within each class, so every step must be regular here.
        steps = steps[~((steps < 0) & _is_near_zero(values[1:], steps))]
        sorted_steps = np.diff(np.sort(values))
        return _has_regular_steps(steps, 1) or _has_regular_steps(sorted_steps, 1)
    # A counter may restart, so long as it does not just alternate between a few values.
    return _has_regular_steps(steps) and len(np.unique(values)) > 4


def _is_cumulative(values: FloatArray, class_steps: FloatArray) -> bool:
    """Return whether `values` change in one direction only, overall or within each class.

    Either direction counts, because an export may list the newest row first.
    """
    if len(values) <= _MIN_MONOTONIC_STEPS or _has_few_levels(values):
        return False
    steps = np.diff(values)
    class_changes = class_steps[class_steps != 0]
    if _have_one_sign(steps[steps != 0]):
        return True
    if len(class_changes) < _MIN_MONOTONIC_STEPS or not _have_one_sign(class_changes):
        return False
    # A decimal reading may be swept in equal steps, whose size differs between classes.
    is_swept = np.isclose(class_changes[1:], class_changes[:-1]).mean() >= _MIN_REGULAR_SHARE
    return _are_integers(values) or not is_swept


def _has_few_levels(values: FloatArray) -> bool:
    """Return whether `values` have no more distinct values than a setpoint has."""
    levels = np.unique(values)
    is_round = _are_integers(levels / 5 if _are_integers(levels) else levels * 2)
    return len(levels) <= (_MAX_ROUND_SETTING_LEVELS if is_round else _MAX_SETTING_LEVELS)


def _are_batch_numbers(values: FloatArray, class_steps: FloatArray) -> bool:
    """Return whether the integers `values` number runs of rows, and are not a setpoint's levels."""
    levels = np.unique(values)
    if not _has_unique_runs(values):  # sorting by class splits each batch
        changes = class_steps[class_steps != 0]
        is_repetitive = 2 * len(changes) <= len(class_steps)
        has_many_batches = min(len(changes), len(levels)) > _MAX_ROUND_SETTING_LEVELS
        return is_repetitive and has_many_batches and _have_one_sign(changes)
    if not _has_few_levels(values):
        return True
    is_consecutive = len(levels) >= _MAX_SETTING_LEVELS and bool((np.diff(levels) == 1).all())
    is_serial = levels[0] >= _MIN_SERIAL_NUMBER and np.ptp(levels) < _MAX_SERIAL_SPREAD * levels[0]
    return is_consecutive or bool(is_serial and not _are_integers(levels / 5))


def _has_unique_runs(values: FloatArray) -> bool:
    """Return whether each value fills one run of rows, and most runs have several rows."""
    row_counts = np.unique(values, return_counts=True)[1]
    run_count = np.count_nonzero(np.diff(values)) + 1
    return bool(run_count == len(row_counts) and np.median(row_counts) >= 2)


def _is_near_zero(values: FloatArray, steps: FloatArray) -> BoolArray:
    return np.asarray(np.abs(values) <= np.abs(np.median(steps)) * (1 + _STEP_TOLERANCE))


def _are_dense_ids(values: FloatArray) -> bool:
    """Return whether integers fill their range densely with no repeats, as readings never do."""
    gaps = np.diff(np.sort(values))
    repeat_count = np.count_nonzero(gaps == 0)
    neighbour_count = np.count_nonzero(gaps == gaps[gaps > 0].min())
    if not repeat_count and len(values) >= _MIN_REGULAR_ID_COUNT and _has_regular_steps(gaps):
        return True
    return bool(neighbour_count >= _MIN_DENSE_NEIGHBOURS * (1 + repeat_count))


def _has_regular_steps(steps: FloatArray, min_share: float = _MIN_REGULAR_SHARE) -> bool:
    step = float(np.median(steps)) if len(steps) else 0
    is_regular = np.abs(steps - step) <= _STEP_TOLERANCE * abs(step)
    return step != 0 and bool(is_regular.mean() >= min_share)


def _have_one_sign(steps: FloatArray) -> bool:
    return len(steps) > 0 and bool((steps > 0).all() or (steps < 0).all())


def _are_integers(values: FloatArray, tolerance: float = 0) -> bool:
    return bool((np.abs(values - np.rint(values)) <= tolerance).all())
