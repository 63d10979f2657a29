"""Reads SCADA logs, from files or directories, into one time series for each tag."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from patterncc.data.input_files import read_input_file
from patterncc.data.logs import machine_filter
from patterncc.data.logs.file_reader import (
    SHUTDOWN_TAG_KEY,
    LogReadRequest,
    LogStream,
    TagReadings,
    read_streams,
)
from patterncc.data.logs.layout import detect_log_layout
from patterncc.data.logs.time_series import TimeSeries, insert_logger_stops, merge_time_series
from patterncc.data.logs.time_zones import LogClock, UnreliableInterval, detect_log_clock
from patterncc.data.tables.grid import parse_cell_grid
from patterncc.data.timestamps import DateOrderDetector, read_with_date_order
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation, suggest_name
from patterncc.support.files import PathLike
from patterncc.support.names import normalize_name
from patterncc.support.parameters import format_parameter
from patterncc.support.progress import Progress, ignore_progress

_LOG_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".gz", ".xlsx", ".xls")
_HIDDEN_PREFIXES = ("~$", ".")  # Excel's lock files, and hidden files
_ORDER_DETECTION_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class LogData:
    series_by_tag: dict[str, TimeSeries]  # by tag key
    tag_names: dict[str, str]  # the source name of every tag, requested or not, by key
    clock: LogClock
    unreliable_intervals: list[UnreliableInterval]
    end_time: int  # the time of the last row
    file_counts_by_format: Counter[str]

    def get_series(self, tag: str) -> TimeSeries:
        if normalize_name(tag) not in self.series_by_tag:
            raise _make_unknown_tag_error(tag, self.tag_names.values())
        return self.series_by_tag[normalize_name(tag)]


def _make_unknown_tag_error(tag: str, tag_names: Iterable[str]) -> InputError:
    other_names = [name for name in tag_names if normalize_name(name) != normalize_name(tag)]
    hint = (
        f"{suggest_name(tag, other_names)}\nName a sensor's tag with `tag` in the plant file, "
        f"or with {format_parameter('sensors', {'NAME': 'TAG'})}."
    )
    return InputError(
        f'the logs have no readings of the tag "{tag}"', hint.strip(), code=ErrorCode.UNKNOWN_NAME
    )


def find_log_files(
    paths: Iterable[PathLike], excluded_paths: Iterable[PathLike | None] = ()
) -> list[Path]:
    """Return the files in `paths`, with each directory replaced by the logs anywhere under it.

    `excluded_paths` are omitted from directories.
    """
    excluded = {Path(path).resolve() for path in excluded_paths if path}
    files = []
    for path in map(Path, paths):
        nested_files = [
            file
            for file in sorted(path.rglob("*"))
            if _is_log_file(file) and file.resolve() not in excluded
        ]
        if path.is_dir() and not nested_files:
            raise InputError(
                "the directory holds no logs",
                f"Logs end in {', '.join(_LOG_SUFFIXES)}.",
                SourceLocation(str(path)),
                code=ErrorCode.INSUFFICIENT_DATA,
                parameter="logs",
            )
        files += nested_files or [path]
    if not files:
        raise InputError(
            "no log is named",
            "Name one or more files or directories.",
            code=ErrorCode.MISSING_VALUE,
            parameter="logs",
        )
    return files


def _is_log_file(path: Path) -> bool:
    if path.suffix.lower() not in _LOG_SUFFIXES or path.name.startswith(_HIDDEN_PREFIXES):
        return False
    return path.is_file() and path.stat().st_size > 0


def read_logs(
    files: list[Path],
    request: LogReadRequest,
    *,
    date_order: str | None = None,
    time_zone: str | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    progress: Progress = ignore_progress,
) -> LogData:
    """Read the tags in `request` from `files`, and merge them on a monotonic time axis."""
    requested_tags = {*(request.tag_keys or ()), *request.text_codes_by_tag}

    def read_files(detector: DateOrderDetector) -> tuple[list[LogStream], Counter[str]]:
        streams = []
        format_counts = Counter[str]()
        for index, file in enumerate(files):
            progress("Reading logs", index, len(files))
            grid = parse_cell_grid(read_input_file(file, encoding))
            if not any(map(any, grid.head_rows[grid.first_data_row :])):
                continue  # A log segment that was just started has only its header.
            layout = detect_log_layout(grid, columns or {}, requested_tags)
            streams += read_streams(grid, layout, request, detector)
            format_counts[f"{layout.preset.name} {layout.shape}".strip()] += 1
        return streams, format_counts

    streams, format_counts = read_with_date_order(date_order, str(files[0]), read_files)
    if request.machine and request.discovered_machines:
        machine_filter.check_machine_exists(
            request.machine, request.discovered_machines, "the logs"
        )
    if not streams and request.tag_keys and request.discovered_tags:
        raise _make_unknown_tag_error(min(request.tag_keys), request.discovered_tags.values())
    if not streams:
        raise InputError(
            "the log has no readings",
            "Check that the export finished.",
            SourceLocation(str(files[0])),
            code=ErrorCode.INSUFFICIENT_DATA,
        )
    streams = [_reverse_if_descending(stream) for stream in streams]
    clock = detect_log_clock(streams, time_zone)
    segments_by_tag, unreliable_intervals, end_time = _split_streams_by_tag(streams, clock)
    shutdowns = segments_by_tag.pop(SHUTDOWN_TAG_KEY, [])
    series_by_tag = {}
    for key in list(segments_by_tag):
        tag_name = request.discovered_tags.get(key, key)
        series, intervals = merge_time_series(tag_name, segments_by_tag.pop(key))
        if shutdowns:
            shutdown_series, _ = merge_time_series("", shutdowns)
            series = insert_logger_stops(series, shutdown_series.times)
        series_by_tag[key] = series
        unreliable_intervals += intervals
    return LogData(
        series_by_tag=series_by_tag,
        tag_names=request.discovered_tags,
        clock=clock,
        unreliable_intervals=unreliable_intervals,
        end_time=end_time,
        file_counts_by_format=format_counts,
    )


def _reverse_if_descending(stream: LogStream) -> LogStream:
    """Reverse `stream` if it lists the newest row first."""
    steps = np.diff(stream.times[:_ORDER_DETECTION_ROWS])
    if np.count_nonzero(steps < 0) <= 2 * np.count_nonzero(steps > 0):
        return stream
    return replace(
        stream,
        times=stream.times[::-1],
        utc_offsets=None if stream.utc_offsets is None else stream.utc_offsets[::-1],
        readings_by_tag={
            key: TagReadings(row_mask[::-1], values[::-1])
            for key, (row_mask, values) in stream.readings_by_tag.items()
        },
    )


def _split_streams_by_tag(
    streams: list[LogStream], clock: LogClock
) -> tuple[dict[str, list[TimeSeries]], list[UnreliableInterval], int]:
    """Return the segments of each tag, the unreliable intervals, and the time of the last row.

    `streams` is emptied, so that the memory of each stream is released as soon as it is split.
    """
    segments_by_tag: dict[str, list[TimeSeries]] = defaultdict(list)
    unreliable_intervals = []
    end_times = []
    while streams:
        stream = streams.pop(0)
        times, intervals = clock.to_monotonic_time(stream)
        unreliable_intervals += intervals
        end_times.append(int(times.max()))
        for key, (row_mask, values) in stream.readings_by_tag.items():
            segments_by_tag[key].append(TimeSeries(times[row_mask], values))
    return segments_by_tag, unreliable_intervals, max(end_times)
