"""Reads the start time of each cycle in a table, and estimates the number of cycles per day."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from patterncc.data import timestamps
from patterncc.data.tables.identifier_columns import CounterColumn, convert_to_seconds
from patterncc.data.tables.reader import DataTable
from patterncc.data.tables.sensor_columns import find_metadata_columns
from patterncc.ir.cycles import FloatArray
from patterncc.support.diagnostics import ErrorCode, InputError

_DAY_SECONDS = 86_400
_OUTLIER_FACTOR = 4  # an interval this many times the upper quartile is time without logging
_MIN_GAP_SECONDS = 900  # a shorter interval that recurs often is part of the machine's operation
_GAP_STEP_RATIO = 5  # of a gap to the next shorter interval
_GAP_SCALE_RATIO = 100  # of a gap to a typical running interval
_MIN_ABSOLUTE_SECONDS = 10**7  # a larger start time is a date, and not elapsed seconds
_MIN_DAYS = 3  # the first and the last day of a log may be incomplete


def read_start_seconds(table: DataTable, date_order: str | None) -> FloatArray | None:
    """Return the column `start_time` in seconds, with NaN for a blank; None if it has no times."""
    column = find_metadata_columns(table).get("start_time")
    if column is None:
        return None
    if table.frame[column].dtype != np.float64:
        seconds = _parse_timestamp_column(table, column, date_order)
    else:
        seconds = table.parse_numbers(column)
        # A log without dates gives integer seconds, which may be in the range of serial days.
        is_date = bool(np.nansum(seconds % 1)) or bool((seconds > _MIN_ABSOLUTE_SECONDS).any())
        if is_date and (converted := convert_to_seconds(seconds)) is not None:
            seconds = converted
    return None if np.isnan(seconds).all() else seconds


def infer_start_seconds(
    table: DataTable, counters: Iterable[CounterColumn], date_order: str | None
) -> FloatArray | None:
    """Return start times from timestamp columns of any name, or None if there are none."""
    dates = None
    clock_times = None
    for column in table.text_column_names:
        parts = timestamps.detect_timestamp_parts(table.factorize_column(column).distinct_texts[0])
        with suppress(InputError):  # a column that the user did not name may hold anything
            if parts == {"date", "time"}:
                return _parse_timestamp_column(table, column, date_order)
            if parts == {"date"} and dates is None:
                dates = _parse_timestamp_column(table, column, date_order)
            elif parts == {"time"} and clock_times is None:
                clock_times = _parse_timestamp_column(table, column, date_order)
    if dates is not None and clock_times is not None:
        return dates + clock_times
    return next((counter.seconds for counter in counters if counter.seconds is not None), dates)


def estimate_cycles_per_day(table: DataTable, seconds: FloatArray | None) -> float | None:
    """Return the cycles in 24 hours of running. Gaps in the log are not running time."""
    starts = np.empty(0) if seconds is None else seconds[~np.isnan(seconds)]
    if len(starts) and (starts % _DAY_SECONDS).any():
        return _estimate_from_intervals(starts)
    day_column = find_metadata_columns(table).get("day")
    days = table.get_texts(day_column) if day_column and not len(starts) else starts
    counts = np.unique(days, return_counts=True)[1]
    return float(np.median(counts[1:-1])) if len(counts) >= _MIN_DAYS else None


def _estimate_from_intervals(seconds: FloatArray) -> float | None:
    starts, counts = np.unique(seconds, return_counts=True)
    if len(starts) < 2:
        return None
    intervals = np.diff(starts)
    is_running = intervals <= _find_max_running_interval(intervals)
    if np.median(counts) > 1 and intervals.min() > _DAY_SECONDS:
        return None  # each export has one timestamp, so every interval is a gap
    return float(counts[:-1][is_running].sum() * _DAY_SECONDS / intervals[is_running].sum())


def _find_max_running_interval(intervals: FloatArray) -> float:
    """Return the length in seconds above which one of `intervals` is a gap in the log.

    Gaps may be the majority, so they are separated from the short end before any quartile is used.
    A few short intervals, such as double triggers, must not make all others gaps: the lower
    tercile counts as running, or only the lower decile if the longer intervals exceed a day.
    """
    ordered = np.sort(intervals)
    tercile, decile = np.quantile(ordered, [1 / 3, 0.1], method="lower")
    previous = np.r_[ordered[0], ordered[:-1]]
    is_gap = ordered > _GAP_STEP_RATIO * np.maximum(previous, tercile)
    is_gap |= ordered > _GAP_SCALE_RATIO * tercile
    is_gap |= ordered > max(_GAP_SCALE_RATIO * decile, _DAY_SECONDS)
    is_gap &= ordered >= _MIN_GAP_SECONDS
    running = ordered[: is_gap.argmax()] if is_gap.any() else ordered
    return float(min(running[-1], _OUTLIER_FACTOR * np.quantile(running, 0.75, method="lower")))


def _parse_timestamp_column(table: DataTable, column: str, date_order: str | None) -> FloatArray:
    cells = table.get_texts(column)
    texts = np.array([text.encode() for text in cells.tolist()], dtype=timestamps.TIMESTAMP_DTYPE)
    parsed = timestamps.read_with_date_order(
        date_order, table.file_name, lambda detector: timestamps.parse_timestamps(texts, detector)
    )
    is_missing = parsed.times == timestamps.MISSING_TIME
    if len(invalid_rows := np.flatnonzero(is_missing & (cells != ""))):
        raise InputError(
            f'"{cells[invalid_rows[0]]}" is not a time',
            "Write it as 2026-04-03 10:00:00, or leave the cell empty.",
            table.get_location(int(invalid_rows[0]), column),
            code=ErrorCode.INVALID_VALUE,
        )
    return np.where(is_missing, np.nan, parsed.times / timestamps.SECOND)
