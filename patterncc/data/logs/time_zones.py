"""Converts the times of a log to a monotonic axis, across daylight saving time transitions."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from patterncc.data.logs.file_reader import LogStream
from patterncc.data.logs.time_columns import ClockKind
from patterncc.data.timestamps import DAY, HOUR, SECOND
from patterncc.ir.cycles import BoolArray, IntArray
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name
from patterncc.support.parameters import format_parameter

# Rows may be out of order by this much without any clock transition.
MAX_TIMESTAMP_JITTER = 5 * SECOND
_SUNDAY = 3  # days since 1970-01-01, a Thursday, modulo 7
_TRANSITION_END_HOUR = 4  # clocks change before 04:00
_TRANSITION_MONTHS = (3, 4, 10, 11)
_TRANSITION_RESOLUTION = HOUR // 4
_ROWS_PER_BACKWARD_STEP = 10  # a log with more backward steps is not sorted by time


@dataclass(frozen=True)
class UnreliableInterval:
    """An interval of monotonic time in which the readings cannot be trusted."""

    start: int
    end: int
    reason: str


@dataclass(frozen=True, eq=False)
class LogClock:
    """From `transition_times[i - 1]` onward, wall time is monotonic time plus `utc_offsets[i]`."""

    transition_times: IntArray
    utc_offsets: IntArray
    kind: ClockKind

    def to_wall_time(self, times: IntArray) -> IntArray:
        return times + self.utc_offsets[np.searchsorted(self.transition_times, times, side="right")]

    @property
    def transitions(self) -> list[tuple[int, int, int]]:
        """The monotonic time of each transition, and the offsets before and after it."""
        offsets = self.utc_offsets.tolist()
        return list(zip(self.transition_times.tolist(), offsets, offsets[1:], strict=False))

    @property
    def repeated_intervals(self) -> list[tuple[int, int]]:
        """The intervals of wall time that occurred twice."""
        return [
            (time + new_offset, time + old_offset)
            for time, old_offset, new_offset in self.transitions
            if new_offset < old_offset
        ]

    def to_monotonic_time(self, stream: LogStream) -> tuple[IntArray, list[UnreliableInterval]]:
        """Return the monotonic times of `stream`, and the intervals in which they are ambiguous."""
        if stream.clock_kind != "local":
            if stream.utc_offsets is None:
                return stream.times, []
            return stream.times - stream.utc_offsets, []
        wall_times = stream.times
        times = wall_times - self.utc_offsets[0]
        unreliable_intervals = []
        for time, old_offset, new_offset in self.transitions:
            is_after = wall_times >= time + max(old_offset, new_offset)
            if new_offset < old_offset:
                is_second_pass, is_unambiguous = _find_second_pass(
                    wall_times, start=time + new_offset, end=time + old_offset
                )
                is_after |= is_second_pass
                if not is_unambiguous:
                    shift = old_offset - new_offset
                    reason = "the clocks went back, and the rows do not show which hour is which"
                    interval = UnreliableInterval(time - shift, time + shift, reason)
                    unreliable_intervals.append(interval)
            times[is_after] -= new_offset - old_offset
        return times, unreliable_intervals


def is_transition_hour(wall_hours: IntArray) -> BoolArray:
    """Return which of `wall_hours`, counted from 1970, are early on a Sunday."""
    is_sunday = wall_hours // 24 % 7 == _SUNDAY
    return np.asarray(is_sunday & (wall_hours % 24 < _TRANSITION_END_HOUR))


def _find_second_pass(wall_times: IntArray, start: int, end: int) -> tuple[BoolArray, bool]:
    """Find the rows in the second occurrence of the wall-time interval from `start` to `end`.

    Return their mask, and whether the order of the rows makes it unambiguous.
    """
    is_second_pass = np.zeros(len(wall_times), dtype=np.bool_)
    rows = np.flatnonzero((wall_times >= start) & (wall_times < end))
    is_unambiguous = True
    if not len(rows):
        return is_second_pass, is_unambiguous
    for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1):
        backward_steps = np.flatnonzero(np.diff(wall_times[run]) < -MAX_TIMESTAMP_JITTER)
        starts_file = run[0] == 0
        ends_file = run[-1] == len(wall_times) - 1
        if len(backward_steps):
            is_second_pass[run[backward_steps[0] + 1 :]] = True
            is_unambiguous &= len(backward_steps) == 1
        else:
            if starts_file and not ends_file:  # The file begins in the interval and continues.
                is_second_pass[run] = True
            is_unambiguous &= starts_file != ends_file
    return is_second_pass, is_unambiguous


def detect_log_clock(streams: list[LogStream], time_zone: str | None) -> LogClock:
    """Build the clock from `time_zone` if it is set, or else from the timestamps in `streams`."""
    kinds = {stream.clock_kind for stream in streams}
    if len(kinds) > 1 and (not time_zone or "elapsed" in kinds):
        raise InputError(
            "the logs do not all use the same kind of time: local, UTC or elapsed",
            f"Give {format_parameter('time_zone')}, such as Europe/Madrid, or cut them one by one.",
            code=ErrorCode.CONFLICT,
            parameter="time_zone",
        )
    if time_zone and "elapsed" not in kinds:
        start = min(int(stream.times.min()) for stream in streams) - DAY
        end = max(int(stream.times.max()) for stream in streams) + DAY
        return _build_clock_from_zone(time_zone, start, end)
    if kinds == {"offset"}:
        return _build_clock_from_offsets(streams)
    local_streams = (stream for stream in streams if stream.clock_kind == "local")
    hours = {hour for stream in local_streams for hour in _detect_repeated_hours(stream.times)}
    shifts = HOUR * np.arange(len(hours) + 1)
    return LogClock(np.array(sorted(hours), dtype=np.int64) + shifts[1:], -shifts, kinds.pop())


def _detect_repeated_hours(wall_times: IntArray) -> list[int]:
    """Return the start of each hour within which `wall_times` step back as daylight saving ends."""
    backward_rows = np.flatnonzero(np.diff(wall_times) < -MAX_TIMESTAMP_JITTER)
    if len(backward_rows) >= len(wall_times) / _ROWS_PER_BACKWARD_STEP:
        return []
    times = wall_times[backward_rows]
    hours = times // HOUR
    is_within_hour = hours == wall_times[backward_rows + 1] // HOUR
    months = times.astype("M8[us]").astype("M8[M]").astype(np.int64) % 12 + 1
    is_transition = is_transition_hour(hours) & is_within_hour & np.isin(months, _TRANSITION_MONTHS)
    return list(hours[is_transition] * HOUR)


def _build_clock_from_offsets(streams: list[LogStream]) -> LogClock:
    changes = []
    for stream in streams:
        if (offsets := stream.utc_offsets) is not None:
            for row in (0, *np.flatnonzero(np.diff(offsets)) + 1):
                changes.append((int(stream.times[row] - offsets[row]), int(offsets[row])))
    times, utc_offsets = np.array(sorted(changes)).T
    return LogClock(times[1:], utc_offsets, "zoned" if utc_offsets.any() else "utc")


def _build_clock_from_zone(name: str, start: int, end: int) -> LogClock:
    """Find the transitions of the time zone `name` between the UTC times `start` and `end`."""
    zone_names = {zone_name.casefold(): zone_name for zone_name in available_timezones()}
    if name.casefold() not in zone_names:
        raise InputError(
            f'"{name}" is not a time zone',
            f"Name a city, as in Europe/Madrid, or UTC. {suggest_name(name, zone_names.values())}",
            code=ErrorCode.UNKNOWN_NAME,
            parameter="time_zone",
        )
    zone = ZoneInfo(zone_names[name.casefold()])

    def get_utc_offset(time: int) -> int:
        instant = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=time)
        return (instant.astimezone(zone).utcoffset() or timedelta()) // timedelta(microseconds=1)

    transition_times = []
    utc_offsets = [get_utc_offset(start)]
    for day in range(start // DAY * DAY, end, DAY):
        new_offset = get_utc_offset(day + DAY)
        if new_offset != utc_offsets[-1]:
            times = range(day, day + DAY + 1, _TRANSITION_RESOLUTION)
            transition_time = next(time for time in times if get_utc_offset(time) == new_offset)
            transition_times.append(transition_time)
            utc_offsets.append(new_offset)
    return LogClock(np.array(transition_times, dtype=np.int64), np.array(utc_offsets), "zoned")
