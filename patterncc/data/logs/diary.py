"""Labels cycles from a maintenance diary, whose entries have a start, an end and a fault."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from patterncc.data.logs import machine_filter
from patterncc.data.logs.options import LogOptions
from patterncc.data.logs.time_zones import LogClock
from patterncc.data.logs.vendor_presets import COLUMN_NAMES_BY_ROLE
from patterncc.data.tables.cell_values import TextArray
from patterncc.data.tables.reader import DataTable
from patterncc.data.timestamps import (
    DAY,
    MISSING_TIME,
    SECOND,
    SERIAL_EPOCH,
    TIMESTAMP_DTYPE,
    DateOrderDetector,
    ParsedTimestamps,
    format_timestamp,
    parse_timestamps,
    read_with_date_order,
)
from patterncc.ir.cycles import BoolArray, IntArray
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.names import normalize_header, normalize_label
from patterncc.support.parameters import format_parameter

# The accepted column names for each role, in order of preference.
_DIARY_NAMES_BY_ROLE = frozendict(
    {
        role: tuple(names.split())
        for role, names in {
            "from": "from fromdate start startdate starttime begin since von beginn desde inicio",
            "to": "to todate end enddate endtime until stop bis ende hasta fin",
            "fault": "fault faulttype label class failure problem defect condition fehler störung"
            " falla fallo avería",
        }.items()
    }
)
_TIME_OF_DAY_NAME = re.compile(r"(time|hour|at|zeit|uhrzeit|hora)[0-9]?")
_OPEN_END_TEXTS = ("", "-", "–", "—", "ongoing", "open", "now")
_OPEN_END_TIME = 2**62
_SERIAL_DATE = re.compile(r"[3-6][0-9]{4}([.,][0-9]+)?")
_DATE_FORMAT_HINT = "Write it as 2026-04-03 10:00, or as 2026-04-03 for the whole day."


@dataclass(frozen=True, eq=False)
class DiaryLabels:
    names: TextArray  # for each cycle; "" where no entry applies
    is_ambiguous: BoolArray  # the cycle is in a repeated hour, in which an entry starts or ends
    unused_entry_count: int  # of the entries that label no cycle

    def apply_default_label(self, label: str) -> TextArray:
        """Return `names`, with `label` where no entry applies or an entry has a variant of it."""
        replaced_keys = ("", normalize_label(label))
        replaced = [name for name in set(self.names) if normalize_label(name) in replaced_keys]
        return np.where(np.isin(self.names, replaced) & ~self.is_ambiguous, label, self.names)


@dataclass(frozen=True)
class DiaryEntry:
    row_index: int
    start: int
    end: int  # exclusive
    is_utc: bool  # otherwise `start` and `end` are wall-clock times
    fault: str


def label_cycles(
    diary: DataTable, start_times: IntArray, clock: LogClock, options: LogOptions
) -> DiaryLabels:
    """Label each cycle with the entry of `diary` that contains its time in `start_times`."""
    is_selected = _select_machine_rows(diary, options)
    entries = _parse_entries(diary, clock, options.date_order)
    entries = [entry for entry in entries if is_selected[entry.row_index]]
    wall_times = clock.to_wall_time(start_times)
    is_ambiguous = _find_ambiguous_cycles(entries, wall_times, clock)
    labels = np.full(len(start_times), "", dtype=object)
    unused_count = 0
    for entry in entries:
        times = start_times if entry.is_utc else wall_times
        cycles = np.flatnonzero((times >= entry.start) & (times < entry.end) & ~is_ambiguous)
        conflicts = cycles[(labels[cycles] != "") & (labels[cycles] != entry.fault)]
        if len(conflicts):
            raise InputError(
                f"the cycle at {format_timestamp(wall_times[conflicts[0]])} is both "
                f'"{labels[conflicts[0]]}" and "{entry.fault}"',
                "Change the entries so that they do not overlap.",
                diary.get_location(entry.row_index, _find_fault_column(diary)),
                code=ErrorCode.CONFLICT,
            )
        labels[cycles] = entry.fault
        if not len(cycles):
            unused_count += 1
    return DiaryLabels(labels, is_ambiguous, unused_count)


def find_machine_column(diary: DataTable, options: LogOptions) -> str | None:
    names = list(COLUMN_NAMES_BY_ROLE["machine"])
    if override := normalize_header(options.columns.get("machine", "")):
        names.insert(0, override)
    return _find_column(diary, names)


def _find_ambiguous_cycles(
    entries: list[DiaryEntry], wall_times: IntArray, clock: LogClock
) -> BoolArray:
    """Return a mask of the cycles in each repeated hour in which a local entry starts or ends."""
    bounds = [time for entry in entries if not entry.is_utc for time in (entry.start, entry.end)]
    is_ambiguous = np.zeros(len(wall_times), dtype=np.bool_)
    for start, end in clock.repeated_intervals:
        if any(start < time < end for time in bounds):
            is_ambiguous |= (wall_times >= start) & (wall_times < end)
    return is_ambiguous


def _select_machine_rows(diary: DataTable, options: LogOptions) -> BoolArray:
    if column := find_machine_column(diary, options):
        machines = diary.factorize_column(column)
        if options.machine:
            machine_filter.check_machine_exists(
                options.machine, machines.distinct_texts, "the diary"
            )
            return machine_filter.select_machine_rows(options.machine, machines)
        if len(set(map(normalize_label, machines.distinct_texts)) - {""}) > 1:
            location = SourceLocation(diary.file_name)
            raise machine_filter.make_multiple_machines_error(machines, location)
    return np.ones(len(diary.frame), dtype=np.bool_)


def _parse_entries(diary: DataTable, clock: LogClock, date_order: str | None) -> list[DiaryEntry]:
    starts, ends = read_with_date_order(
        date_order, diary.file_name, lambda detector: _parse_intervals(diary, detector)
    )
    is_open = ends.times == MISSING_TIME
    is_utc = (starts.utc_offsets != MISSING_TIME) & (is_open | (ends.utc_offsets != MISSING_TIME))
    _check_clock(clock, is_utc, SourceLocation(diary.file_name))
    start_times = starts.times - np.where(is_utc, starts.utc_offsets, 0)
    # An end without a time of day includes that day.
    end_times = np.where(ends.is_date_only, ends.times + DAY, ends.times)
    end_times -= np.where(is_utc, ends.utc_offsets, 0)
    end_times[is_open] = _OPEN_END_TIME
    entries = []
    for row, fault in enumerate(_read_faults(diary, _find_fault_column(diary))):
        start, end = int(start_times[row]), int(end_times[row])
        # Within a repeated hour, the end can have an earlier wall-clock time than the start.
        is_folded = any(low <= end < start < high for low, high in clock.repeated_intervals)
        if starts.times[row] == MISSING_TIME or not fault or (end < start and not is_folded):
            raise InputError(
                "this entry lacks its start or its fault, or ends before it starts",
                "Correct it, or delete it.",
                diary.get_location(row, _get_role_column(diary, "from")),
                code=ErrorCode.INVALID_VALUE,
            )
        entries.append(DiaryEntry(row, start, max(end, start + 1), bool(is_utc[row]), fault))
    return entries


def _find_column(diary: DataTable, normalized_names: Iterable[str]) -> str | None:
    columns_by_key = {normalize_header(name): name for name in diary.column_names}
    return next((columns_by_key[key] for key in normalized_names if key in columns_by_key), None)


def _get_role_column(diary: DataTable, role: str) -> str:
    if column := _find_column(diary, _DIARY_NAMES_BY_ROLE[role]):
        return column
    raise InputError(
        f'the diary has no column "{role}"',
        f"Name its columns from, to and fault. It has: {', '.join(diary.column_names)}.",
        SourceLocation(diary.file_name),
        code=ErrorCode.MISSING_VALUE,
    )


def _get_other_columns(diary: DataTable) -> list[str]:
    """Return the columns other than the start and the end."""
    interval_columns = (_get_role_column(diary, "from"), _get_role_column(diary, "to"))
    return [column for column in diary.column_names if column not in interval_columns]


def _find_fault_column(diary: DataTable) -> str:
    """Return the only other column, or else the one that is named as a fault.

    Beside other columns, one such as "status" may only record that the job is closed.
    """
    other_columns = _get_other_columns(diary)
    return other_columns[0] if len(other_columns) == 1 else _get_role_column(diary, "fault")


def _read_faults(diary: DataTable, column: str) -> list[str]:
    """Read `column`, and replace variants such as "Leak" and "leak." with the most frequent."""
    texts = [" ".join(text.split()) for text in diary.get_texts(column).tolist()]
    counts = Counter(texts)
    ascending = sorted(counts, key=lambda text: (counts[text], text == normalize_label(text)))
    preferred_by_key = {normalize_label(text): text for text in ascending}
    return [preferred_by_key[normalize_label(text)] for text in texts]


def _parse_intervals(
    diary: DataTable, detector: DateOrderDetector
) -> tuple[ParsedTimestamps, ParsedTimestamps]:
    """Return the starts and the ends. A time without a date gets the date of its entry."""
    start_column = _get_role_column(diary, "from")
    end_column = _get_role_column(diary, "to")
    starts = _parse_role_times(diary, "from", detector)
    ends = _parse_role_times(diary, "to", detector)
    if date_column := _find_column(diary, COLUMN_NAMES_BY_ROLE["date"]):
        dates = _parse_time_column(diary, date_column, detector).times
        needs_date = _is_time_of_day(starts) & (dates > DAY)
        starts.times[needs_date] += dates[needs_date] // DAY * DAY
    if len(undated_rows := np.flatnonzero(_is_time_of_day(starts))):
        raise InputError(
            "this entry has no date",
            _DATE_FORMAT_HINT,
            diary.get_location(undated_rows[0], start_column),
            code=ErrorCode.MISSING_VALUE,
        )
    needs_date = _is_time_of_day(ends) & (starts.times != MISSING_TIME)
    ends.times[needs_date] += starts.times[needs_date] // DAY * DAY
    if len(overnight_rows := np.flatnonzero(needs_date & (ends.times < starts.times))):
        raise InputError(
            "this entry ends on another day, and does not give that date",
            _DATE_FORMAT_HINT,
            diary.get_location(overnight_rows[0], end_column),
            code=ErrorCode.AMBIGUOUS_INPUT,
        )
    return starts, ends


def _parse_role_times(diary: DataTable, role: str, detector: DateOrderDetector) -> ParsedTimestamps:
    """Parse the column of `role`, and add the times of day if they have a separate column."""
    column = _get_role_column(diary, role)
    timestamps = _parse_time_column(diary, column, detector)
    time_column = _find_time_of_day_column(diary, role, column)
    if time_column is None:
        return timestamps
    extra = _parse_time_column(diary, time_column, detector)
    is_midnight = (timestamps.times > DAY) & (timestamps.times % DAY == 0)
    is_added = _is_time_of_day(extra) & is_midnight
    timestamps.times[is_added] += extra.times[is_added]
    timestamps.is_date_only[is_added] = False
    is_replaced = (extra.times > DAY) | (timestamps.times == MISSING_TIME)
    timestamps.times[is_replaced] = extra.times[is_replaced]
    timestamps.is_date_only[is_replaced] = extra.is_date_only[is_replaced]
    timestamps.utc_offsets[is_added | is_replaced] = extra.utc_offsets[is_added | is_replaced]
    return timestamps


def _find_time_of_day_column(diary: DataTable, role: str, role_column: str) -> str | None:
    """Return a column such as "Start time", or else one such as "Time" next to `role_column`."""
    other_columns = _get_other_columns(diary)
    for column in other_columns:
        if normalize_header(column).removesuffix("time") in _DIARY_NAMES_BY_ROLE[role]:
            return column
    next_index = diary.column_names.index(role_column) + 1
    for column in diary.column_names[next_index : next_index + 1]:
        if column in other_columns and _TIME_OF_DAY_NAME.fullmatch(normalize_header(column)):
            return column
    return None


def _is_time_of_day(timestamps: ParsedTimestamps) -> BoolArray:
    return (timestamps.times >= 0) & (timestamps.times <= DAY)


def _parse_time_column(
    diary: DataTable, column: str, detector: DateOrderDetector
) -> ParsedTimestamps:
    """Parse timestamps and spreadsheet serial dates. An open end is MISSING_TIME."""
    texts = diary.get_texts(column)
    encoded_texts = np.array([text.encode() for text in texts], dtype=TIMESTAMP_DTYPE)
    timestamps = parse_timestamps(encoded_texts, detector)
    for row in np.flatnonzero(timestamps.times == MISSING_TIME).tolist():
        if _SERIAL_DATE.fullmatch(texts[row]):
            days = float(texts[row].replace(",", "."))
            timestamps.times[row] = round(days * DAY / SECOND) * SECOND + SERIAL_EPOCH
            timestamps.is_date_only[row] = days.is_integer()
        elif normalize_label(texts[row]) not in _OPEN_END_TEXTS:
            raise InputError(
                f'cannot read "{texts[row]}" as a date and time',
                _DATE_FORMAT_HINT,
                diary.get_location(row, column),
                code=ErrorCode.INVALID_VALUE,
            )
    return timestamps


def _check_clock(clock: LogClock, is_utc: BoolArray, location: SourceLocation) -> None:
    """Raise InputError if the diary's times cannot be compared with those of the log's `clock`."""
    if clock.kind == "elapsed":
        raise InputError(
            "the log has no dates to match the diary with",
            "Export the log with dates and times.",
            location,
            code=ErrorCode.MISSING_VALUE,
        )
    if (clock.kind == "utc" and not is_utc.all()) or (clock.kind == "local" and is_utc.any()):
        raise InputError(
            "of the log and the diary, one is in local time and the other is not",
            f"Give the plant's {format_parameter('time_zone')}, such as Europe/Madrid, "
            "or UTC if both are in UTC.",
            location,
            code=ErrorCode.AMBIGUOUS_INPUT,
            parameter="time_zone",
        )
