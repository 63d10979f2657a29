"""Reads the time columns of a log, which hold timestamps or numbers."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from patterncc.data.logs.layout import LogLayout, LogTimeline
from patterncc.data.numbers import is_number, parse_number_candidates, resolve_number
from patterncc.data.tables.cell_values import FactorizedColumn
from patterncc.data.tables.grid import CellGrid
from patterncc.data.timestamps import (
    DAY,
    HOUR,
    MISSING_TIME,
    SECOND,
    SERIAL_EPOCH,
    TIMESTAMP_DTYPE,
    DateOrderDetector,
    detect_timestamp_parts,
    parse_timestamps,
)
from patterncc.ir.cycles import FloatArray, IntArray
from patterncc.support.diagnostics import ErrorCode, InputError

# How times relate to UTC:
#   local: wall-clock times in an unknown time zone
#   utc: UTC, with the wall clock unknown
#   offset: wall-clock times, each with its UTC offset (only in a LogStream)
#   zoned: UTC, with the wall clock known (only in a LogClock)
#   elapsed: times since the start of the log
type ClockKind = Literal["local", "utc", "offset", "zoned", "elapsed"]

_MILLISECOND = SECOND // 1000
_YEAR_1990 = 7305 * DAY
_YEAR_2100 = 47482 * DAY
_UNIX_TICKS = (SECOND, _MILLISECOND, 1, 0.001)
_MIN_SERIAL_DAY = 33_000  # in 1990
_MAX_SERIAL_DAY = 73_000  # in 2099
_MAX_SERIAL_STEP = 0.005  # days, which is about 7 minutes
_COMPACT_TIMESTAMP_LENGTH = 14  # YYYYMMDDHHMMSS
_UTC_NAME = re.compile(r"(UTC|Utc|(?<![A-Za-z])utc)(?! ?[+-] ?0?[1-9])")
_TICKS_BY_UNIT = frozendict(
    {
        **dict.fromkeys(["us", "micros", "microseconds"], 1),
        **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], _MILLISECOND),
        **dict.fromkeys(["min", "minutes"], 60 * SECOND),
        **dict.fromkeys(["h", "hours"], HOUR),
    }
)


@dataclass(frozen=True)
class NumericTimeFormat:
    """Represents a time as a number of ticks since `epoch`."""

    tick_microseconds: float
    epoch: int
    clock_kind: ClockKind

    def to_times(self, ticks: FloatArray) -> IntArray:
        """Convert `ticks` to times. An implausible time becomes MISSING_TIME."""
        # Fractions of a day are inexact, so they are rounded to milliseconds.
        resolution = _MILLISECOND if self.epoch == SERIAL_EPOCH else 1
        min_time = -_YEAR_1990 if self.clock_kind == "elapsed" else _YEAR_1990
        with np.errstate(invalid="ignore", over="ignore"):
            times = np.rint(ticks * (self.tick_microseconds / resolution)) * resolution + self.epoch
            is_plausible = (times > min_time) & (times < _YEAR_2100)
            return np.where(is_plausible, times.astype(np.int64), MISSING_TIME)


class TimeColumnReader:
    def __init__(
        self, grid: CellGrid, layout: LogLayout, timeline: LogTimeline, detector: DateOrderDetector
    ) -> None:
        self.timeline = timeline
        self.detector = detector
        self.decimal_separators = grid.detect_decimal_separators(layout.first_data_row)
        self.numeric_format = _detect_numeric_format(grid, layout, timeline.time_column)
        self.clock_kind = self.numeric_format.clock_kind if self.numeric_format else "local"
        if self.clock_kind == "local" and _UTC_NAME.search(grid.column_names[timeline.time_column]):
            self.clock_kind = "utc"

    @property
    def dtypes(self) -> dict[int, str]:
        """The dtypes of the columns that hold timestamps as text."""
        dtypes = {}
        if self.timeline.date_column is not None:
            dtypes[self.timeline.date_column] = TIMESTAMP_DTYPE
        if not self.numeric_format:
            dtypes[self.timeline.time_column] = TIMESTAMP_DTYPE
        return dtypes

    def read_times(self, chunk: pd.DataFrame) -> tuple[IntArray, IntArray | None]:
        """Return each row's time or MISSING_TIME, and the UTC offsets if `chunk` has any."""
        timeline = self.timeline
        if self.numeric_format:
            ticks = self._parse_numbers(chunk[timeline.time_column])
            return self.numeric_format.to_times(ticks), None
        timestamps = parse_timestamps(chunk[timeline.time_column].to_numpy(), self.detector)
        times = timestamps.times
        if timeline.date_column is not None:
            dates = parse_timestamps(chunk[timeline.date_column].to_numpy(), self.detector).times
            times = np.where((times < 0) | (times > DAY) | (dates < 0), MISSING_TIME, times + dates)
        if timeline.milliseconds_column is not None:
            milliseconds = np.nan_to_num(self._parse_numbers(chunk[timeline.milliseconds_column]))
            fractions = (milliseconds.clip(0, 999) * _MILLISECOND).astype(np.int64)
            times = np.where(times % SECOND, times, times + fractions)
        has_date = times > DAY
        has_offset = timestamps.utc_offsets != MISSING_TIME
        if not has_offset.any():
            return np.where(has_date, times, MISSING_TIME), None
        return np.where(has_date & has_offset, times, MISSING_TIME), timestamps.utc_offsets

    def _parse_numbers(self, column: pd.Series) -> FloatArray:
        """Return `column` as floats, with NaN for each invalid or ambiguous cell."""
        if column.dtype.kind in "fiu":
            return column.to_numpy(dtype=np.float64)
        cells = FactorizedColumn.from_series("", column)
        values = [
            resolve_number(candidates, self.decimal_separators)
            for candidates in cells.number_candidates
        ]
        return np.array(values, dtype=np.float64)[cells.codes]


def _detect_numeric_format(
    grid: CellGrid, layout: LogLayout, column: int
) -> NumericTimeFormat | None:
    """Infer the unit and the epoch of `column` from its magnitude. Return None if it holds text."""
    preset = layout.preset
    name = grid.column_names[column].casefold()
    if preset.time_column_name and name.replace("_", "") == preset.time_column_name:
        clock_kind: ClockKind = "local" if preset.epoch < 0 else "utc"
        return NumericTimeFormat(preset.tick_microseconds, preset.epoch, clock_kind)
    rows = grid.head_rows[layout.first_data_row :]
    cells = [row[column] for row in rows if column < len(row) and row[column]]
    if not cells or not is_number(cells[0]):
        return None
    if len(cells[0]) == _COMPACT_TIMESTAMP_LENGTH and detect_timestamp_parts(cells[0]):
        return None
    values = [min(parse_number_candidates(cell).values()) for cell in cells if is_number(cell)]
    for tick in _UNIX_TICKS:
        if _YEAR_1990 < values[0] * tick < _YEAR_2100:
            return NumericTimeFormat(tick, 0, "utc")
    if _are_serial_days(values):
        if all(abs(value * 1e7 - round(value * 1e7)) < 1e-3 for value in values):  # 7 decimals
            raise InputError(
                "the times are day numbers from a spreadsheet, with too few decimals for sampling",
                "Format the column as yyyy-mm-dd hh:mm:ss and save it again.",
                grid.get_location(layout.first_data_row, column),
                code=ErrorCode.FILE_FORMAT,
            )
        return NumericTimeFormat(DAY, SERIAL_EPOCH, "local")
    words = re.findall(r"[a-z]+", name.replace("μ", "u"))
    unit = words[-1] if words else ""
    return NumericTimeFormat(_TICKS_BY_UNIT.get(unit, SECOND), 0, "elapsed")


def _are_serial_days(values: list[float]) -> bool:
    """Distinguish spreadsheet day numbers from elapsed seconds of the same magnitude.

    Most steps between day numbers are small, even in a log with days between its cycles.
    """
    steps = np.diff(np.unique(values))
    has_small_steps = 2 * np.count_nonzero(steps > _MAX_SERIAL_STEP) <= len(steps)
    return bool(_MIN_SERIAL_DAY < values[0] < _MAX_SERIAL_DAY and has_small_steps)
