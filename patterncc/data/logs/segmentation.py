"""Detects the start of each cycle, and samples it with a zero-order hold, as the PLC would."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from patterncc.data.logs.reader import LogData
from patterncc.data.logs.time_series import (
    OUTAGE_INTERVAL_FACTOR,
    TimeSeries,
    has_repeated_values,
    is_periodic,
)
from patterncc.data.logs.time_zones import is_transition_hour
from patterncc.data.tables.cell_values import TextArray
from patterncc.data.timestamps import HOUR, SECOND
from patterncc.ir.cycles import BoolArray, FloatArray, IntArray
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.float_format import format_float
from patterncc.support.parameters import format_parameter

MAX_READING_COUNT = 50_000_000
_INFINITE_TIME = 2**62


class SensorSampling(NamedTuple):
    tag: str
    sample_count: int


@dataclass(frozen=True)
class SamplingConfig:
    start_tag: str
    start_threshold: float | None  # None if the start tag is a bit
    sensors: Mapping[str, SensorSampling]  # by sensor name
    sample_count: int
    period_microseconds: int
    max_hold_microseconds: int | None  # None derives it from each tag's logging interval

    @property
    def cycle_microseconds(self) -> int:
        return self.sample_count * self.period_microseconds


@dataclass(frozen=True, eq=False)
class SegmentationResult:
    """Every cycle that started, including those that are dropped."""

    start_times: IntArray
    readings: dict[str, FloatArray]  # by sensor: a row for each sample, a column for each cycle
    drop_reasons: TextArray  # "" for a valid cycle


def split_into_cycles(logs: LogData, sampling: SamplingConfig) -> SegmentationResult:
    start_series = logs.get_series(sampling.start_tag)
    start_rows = _find_start_rows(start_series, sampling)
    start_times = start_series.times[start_rows]
    readings_per_cycle = sum(sensor.sample_count for sensor in sampling.sensors.values())
    if len(start_times) * readings_per_cycle > MAX_READING_COUNT:
        raise InputError(
            f"{len(start_times):,} cycles would hold more than {MAX_READING_COUNT:,} readings",
            "Check the start tag, or cut fewer logs at a time.",
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    drop_reasons = _find_timing_problems(logs, sampling, start_rows)
    readings = {}
    for name, (tag, sample_count) in sampling.sensors.items():
        offsets = sampling.period_microseconds * np.arange(1, sample_count + 1)[:, None]
        series = logs.get_series(tag)
        max_hold = _get_max_hold(series, start_series, sampling)
        readings[name] = _sample_series(name, series, start_times + offsets, max_hold, drop_reasons)
    return SegmentationResult(start_times, readings, drop_reasons)


def _find_timing_problems(
    logs: LogData, sampling: SamplingConfig, start_rows: IntArray
) -> TextArray:
    """Return the first reason why the start or the duration of each cycle is invalid, or ""."""
    tag = sampling.start_tag
    series = logs.get_series(tag)
    starts = series.times[start_rows]
    duration = sampling.cycle_microseconds
    reasons = np.full(len(starts), "", dtype=object)

    def drop_cycles(mask: BoolArray, reason: str) -> None:
        reasons[mask & (reasons == "")] = reason

    for interval in logs.unreliable_intervals:
        overlaps = (starts <= interval.end) & (starts + duration >= interval.start)
        drop_cycles(overlaps, interval.reason)
    drop_cycles(start_rows == 0, f"{tag} was already on when the log began")
    drop_cycles(np.isnan(series.values[start_rows - 1]), f"{tag} had no good value just before")
    if has_repeated_values(series) and is_periodic(series):
        max_gap = max(
            OUTAGE_INTERVAL_FACTOR * series.median_interval, sampling.max_hold_microseconds or 0
        )
        drop_cycles(
            starts - series.times[start_rows - 1] > max_gap,
            f"it began during a gap in the log (see {format_parameter('hold')})",
        )
    drop_cycles(starts + duration > logs.end_time, "the log ends before the cycle does")
    intervals = np.diff(starts, append=_INFINITE_TIME)
    drop_cycles(intervals < duration, "the next cycle began before it ended")
    drop_cycles(
        _find_cycles_with_skipped_hour(logs, starts, duration),
        f"the clocks may have gone forward; give {format_parameter('time_zone')}",
    )
    return reasons


def _find_start_rows(series: TimeSeries, sampling: SamplingConfig) -> IntArray:
    """Return the rows of the start tag's rising edges. Bad readings are skipped."""
    rows = np.flatnonzero(~np.isnan(series.values))
    values = series.values[rows]
    if sampling.start_threshold is None:
        is_on = values != 0
        if is_on.any() and np.ptp(values[is_on]):
            raise InputError(
                f'"{sampling.start_tag}" is not a bit: it has more than two values',
                f"Give {format_parameter('threshold')}, the level at which a cycle starts.",
                code=ErrorCode.MISSING_VALUE,
                parameter="threshold",
            )
        return _find_rising_edges(rows, is_on)
    is_on = values >= sampling.start_threshold
    if is_on.all() or not is_on.any():
        return _find_rising_edges(rows, is_on)
    # Hysteresis keeps noise from starting a cycle: off is halfway back to the idle level.
    off_level = (np.median(values[~is_on]) + sampling.start_threshold) / 2
    is_definite = is_on | (values <= off_level)
    duration = sampling.cycle_microseconds
    start_rows: list[int] = []
    for row in _find_rising_edges(rows[is_definite], is_on[is_definite]).tolist():
        # An edge within a running cycle is part of it. Row 0 is not the true start of a cycle.
        previous_row = start_rows[-1] if start_rows else 0
        if previous_row == 0 or series.times[row] >= series.times[previous_row] + duration:
            start_rows.append(row)
    return np.array(start_rows, dtype=np.int64)


def _find_rising_edges(rows: IntArray, is_on: BoolArray) -> IntArray:
    return np.asarray(rows[is_on & ~np.append(False, is_on[:-1])])


def _get_max_hold(series: TimeSeries, start_series: TimeSeries, sampling: SamplingConfig) -> float:
    """Return the microseconds for which a value of `series` remains valid.

    In a periodic log, a gap is an outage of the logger. In a log of changes, no value expires.
    """
    if sampling.max_hold_microseconds is not None:
        return sampling.max_hold_microseconds
    is_polled = has_repeated_values(series) or (
        has_repeated_values(start_series) and start_series.median_interval == series.median_interval
    )
    if is_polled and is_periodic(series):
        return OUTAGE_INTERVAL_FACTOR * series.median_interval
    return _INFINITE_TIME


def _sample_series(
    sensor: str, series: TimeSeries, times: IntArray, max_hold: float, drop_reasons: TextArray
) -> FloatArray:
    """Return the latest value at each of `times`, which has a column for each cycle.

    A cycle that lacks a valid value gets an entry in `drop_reasons`, unless it already has one.
    """
    rows = series.find_latest_rows(times.T).T
    values = series.values[rows]
    hold_seconds = format_float(round(max_hold / SECOND, 1))
    expired = f"is over {hold_seconds} s old: a gap in the log (see {format_parameter('hold')})"
    for is_invalid, problem in (
        (rows < 0, "comes before its first reading"),
        (np.isnan(values), "has bad quality, or the logger had stopped"),
        (times - series.times[rows] > max_hold, expired),
    ):
        for cycle in np.flatnonzero(is_invalid.any(axis=0) & (drop_reasons == "")):
            sample = is_invalid[:, cycle].argmax() + 1
            drop_reasons[cycle] = f"sample {sample} of {sensor} {problem}"
    return values


def _find_cycles_with_skipped_hour(logs: LogData, starts: IntArray, duration: int) -> BoolArray:
    """Return a mask of the cycles in which daylight saving time may have begun.

    In a log in local time, that appears as a full hour without rows, early on a Sunday.
    """
    hour_starts = (starts + duration) // HOUR * HOUR
    wall_hours = logs.clock.to_wall_time(hour_starts) // HOUR
    is_skipped = (hour_starts > starts) & is_transition_hour(wall_hours)
    for series in logs.series_by_tag.values():
        rows_before = series.find_latest_rows(hour_starts - 1)
        is_skipped &= rows_before == series.find_latest_rows(hour_starts + HOUR - 1)
    return np.asarray(is_skipped & (logs.clock.kind == "local"))
