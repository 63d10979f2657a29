"""Merges the readings of one tag from all files into one series, sorted by time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from patterncc.data.logs.column_roles import format_column_parameter
from patterncc.data.logs.time_zones import MAX_TIMESTAMP_JITTER, UnreliableInterval
from patterncc.data.timestamps import HOUR, SECOND
from patterncc.ir.cycles import BoolArray, FloatArray, IntArray
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.parameters import format_parameter

# In a periodic log, a gap of more than this many median intervals is an outage.
OUTAGE_INTERVAL_FACTOR = 2.5
# With more backward steps than this, the rows are in another order, and are not overlapping runs.
_MAX_RUN_COUNT = 2000
_MIN_MEAN_RUN_LENGTH = 10
_MAX_MEDIAN_STEPS = 100_001  # more steps than this are subsampled for the median
_MAX_INTERLEAVING_ROWS = 10**6
_MIN_PERIODIC_ROWS = 20
_ROWS_PER_OUTAGE = 200  # a series with more gaps than one in this many rows is not periodic
_MIN_REPEAT_FRACTION = 0.01


@dataclass(frozen=True, eq=False)
class TimeSeries:
    """The readings of one tag. NaN is a bad reading, or a shutdown of the logger."""

    times: IntArray
    values: FloatArray

    def find_latest_rows(self, times: IntArray) -> IntArray:
        """Return the last row at or before each of `times`, or -1 if there is none."""
        return np.searchsorted(self.times, times, side="right") - 1

    @cached_property
    def median_interval(self) -> int:
        steps = np.diff(self.times)
        stride = len(steps) // _MAX_MEDIAN_STEPS + 1
        return int(np.median(steps[::stride])) if len(steps) else 0

    @property
    def is_bit(self) -> bool:
        levels = np.abs(self.values[~np.isnan(self.values)])
        return bool(len(levels) and (levels == 0).any() and np.isin(levels, (0, 1)).all())


def merge_time_series(
    tag: str, segments: list[TimeSeries]
) -> tuple[TimeSeries, list[UnreliableInterval]]:
    """Merge `segments`, which may overlap and be in any order, and report where they conflict.

    Of several rows with the same timestamp, the last is used.
    """
    times = np.concatenate([segment.times for segment in segments])
    values = np.concatenate([segment.values for segment in segments])
    steps = np.diff(times)
    unreliable_intervals = []
    if (steps < 0).any():
        run_starts = np.flatnonzero(steps < -MAX_TIMESTAMP_JITTER) + 1
        max_run_count = min(_MAX_RUN_COUNT, len(times) / _MIN_MEAN_RUN_LENGTH) + len(segments)
        if len(run_starts) < max_run_count:
            run_times, run_values = np.split(times, run_starts), np.split(values, run_starts)
            unreliable_intervals = _find_conflicting_overlaps(
                list(map(_sort_by_time, run_times, run_values, strict=True))
            )
        merged = _sort_by_time(times, values)
        times, values = merged.times, merged.values
        steps = np.diff(times)
    if (steps == 0).any():
        is_conflict = (steps == 0) & (values[1:] != values[:-1])
        duplicate_intervals = _check_duplicate_timestamps(tag, times, is_conflict)
        is_last = np.append(steps != 0, True)
        if not unreliable_intervals:
            rows_per_timestamp = round(len(is_last) / np.count_nonzero(is_last))
            _refuse_interleaved_values(tag, values, rows_per_timestamp)
        unreliable_intervals += duplicate_intervals
        times, values = times[is_last], values[is_last]
    return TimeSeries(times, values), unreliable_intervals


def _sort_by_time(times: IntArray, values: FloatArray) -> TimeSeries:
    order = np.argsort(times, kind="stable")
    return TimeSeries(times[order], values[order])


def _find_conflicting_overlaps(runs: list[TimeSeries]) -> list[UnreliableInterval]:
    """Return the intervals that two of `runs` cover with different values."""
    intervals = []
    previous, *later_runs = sorted(runs, key=lambda run: run.times[0])
    for run in later_runs:
        start = run.times[0]
        end = min(run.times[-1], previous.times[-1])
        overlap_times = [
            np.unique(series.times[(series.times >= start) & (series.times < end)])
            for series in (previous, run)
        ]
        times = np.concatenate(overlap_times)
        previous_values = previous.values[previous.find_latest_rows(times)]
        run_values = run.values[run.find_latest_rows(times)]
        is_overlap = min(map(len, overlap_times)) > 1
        if is_overlap and not np.array_equal(previous_values, run_values, equal_nan=True):
            reason = (
                "the logs hold two different records of this time; "
                f"see {format_parameter('time_zone')}"
            )
            intervals.append(UnreliableInterval(int(start), int(end), reason))
        previous = max(previous, run, key=lambda series: series.times[-1])
    return intervals


def _check_duplicate_timestamps(
    tag: str, times: IntArray, is_conflict: BoolArray
) -> list[UnreliableInterval]:
    """Check the rows that have the timestamp of the previous row but another value.

    They are valid only in a log that is faster than its timestamp resolution. Raise InputError if
    the timestamps lack seconds. Return their interval if they all lie within one hour.
    """
    conflict_times = times[1:][is_conflict]
    if len(conflict_times) > 2 and not (times % (60 * SECOND)).any():
        raise InputError(
            f'many readings of "{tag}" share one timestamp: the timestamps have no seconds',
            "A spreadsheet drops them when it saves CSV. Use the file as it was exported.",
            code=ErrorCode.FILE_FORMAT,
        )
    if len(conflict_times) > 5 and np.ptp(conflict_times) < HOUR and np.ptp(times) > 2 * HOUR:
        reason = "each timestamp has two readings, as when the clocks go back and the log is sorted"
        return [UnreliableInterval(int(conflict_times[0]), int(conflict_times[-1]), reason)]
    return []


def _refuse_interleaved_values(tag: str, values: FloatArray, rows_per_timestamp: int) -> None:
    """Raise InputError if `values` alternate between several machines.

    In a fast log of one machine, a value is closest to the next value. With several machines, it
    is closest to the value one timestamp later.
    """
    values = values[:_MAX_INTERLEAVING_ROWS]
    if rows_per_timestamp <= 1 or len(values) <= 10 * rows_per_timestamp:
        return

    def sum_differences(lag: int) -> float:
        return float(np.nansum(np.abs(values[lag:] - values[:-lag])))

    if sum_differences(1) > 2 * sum_differences(rows_per_timestamp):
        raise InputError(
            f'"{tag}" has {rows_per_timestamp} readings at each time, as if from several machines',
            f"Choose one with {format_column_parameter('machine')} "
            f"and {format_parameter('machine')}.",
            code=ErrorCode.AMBIGUOUS_INPUT,
            parameter="machine",
        )


def insert_logger_stops(series: TimeSeries, stop_times: IntArray) -> TimeSeries:
    """Insert NaN just after each of `stop_times`, so that no value is held across a shutdown."""
    rows = np.searchsorted(series.times, stop_times, side="right")
    return TimeSeries(
        np.insert(series.times, rows, stop_times + 1), np.insert(series.values, rows, np.nan)
    )


def is_periodic(series: TimeSeries) -> bool:
    """Return whether `series` has a regular interval, so that a gap in it is an outage."""
    row_count = len(series.times)
    max_interval = OUTAGE_INTERVAL_FACTOR * series.median_interval
    gap_count = np.count_nonzero(np.diff(series.times) > max_interval)
    max_gap_count = max(2, row_count / _ROWS_PER_OUTAGE)
    return bool(row_count >= _MIN_PERIODIC_ROWS and gap_count <= max_gap_count)


def has_repeated_values(series: TimeSeries) -> bool:
    """Return whether `series` repeats unchanged values, which a log of changes never does."""
    if len(series.times) <= 1:
        return False
    return bool((series.values[1:] == series.values[:-1]).mean() > _MIN_REPEAT_FRACTION)
