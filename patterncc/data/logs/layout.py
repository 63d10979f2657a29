"""Detects the layout of a log from its header and its first rows.

A long log has a row for each reading, a wide log has a column for each tag, and a paired log has
a time column and a value column for each tag.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from patterncc.data.logs.column_roles import ColumnClassifier
from patterncc.data.logs.vendor_presets import VENDOR_PRESETS, VendorPreset
from patterncc.data.numbers import is_number
from patterncc.data.tables.grid import CellGrid
from patterncc.data.timestamps import SECOND, detect_timestamp_parts
from patterncc.support.names import normalize_header

_FILETIME_EPOCH = -11_644_473_600 * SECOND  # a Windows FILETIME counts from 1601
_FILETIME_TICKS_PER_MICROSECOND = 10


@dataclass(frozen=True)
class LogChannel:
    """A column of values. In a long log, `tag_column` gives the tag of each value."""

    value_column: int
    name: str = ""
    tag_column: int | None = None
    quality_column: int | None = None


@dataclass(frozen=True)
class LogTimeline:
    """The columns that give the time of a row, and the channels that use that time."""

    time_column: int
    channels: tuple[LogChannel, ...]
    date_column: int | None = None
    milliseconds_column: int | None = None


@dataclass(frozen=True)
class LogLayout:
    shape: Literal["long", "wide", "paired"]
    preset: VendorPreset
    first_data_row: int
    timelines: tuple[LogTimeline, ...]
    machine_column: int | None


def detect_log_layout(
    grid: CellGrid, role_overrides: Mapping[str, str], requested_tags: Collection[str]
) -> LogLayout:
    """Return the layout of `grid`.

    `role_overrides` maps a role to the name of its column, and `requested_tags` holds tag keys.
    """
    preset = _detect_preset(grid)
    first_row = _find_first_data_row(grid, preset)
    classifier = ColumnClassifier(grid, first_row, preset, role_overrides, requested_tags)
    time_columns = classifier.find_time_columns()
    date_column = classifier.find_date_column(time_columns[0])
    machine_column = classifier.find_role_column("machine")
    milliseconds_column = classifier.find_role_column("milliseconds")
    if milliseconds_column in time_columns:
        milliseconds_column = None
    reserved_columns = {*time_columns, date_column, milliseconds_column}
    tag_column = classifier.find_role_column("tag")
    value_column = classifier.find_role_column("value")
    if tag_column is not None and value_column is not None and tag_column not in time_columns:
        channels = _build_long_channels(classifier, tag_column, value_column, reserved_columns)
        time_column = classifier.select_shared_time_column(time_columns)
        timeline = LogTimeline(time_column, channels, date_column, milliseconds_column)
        return LogLayout("long", preset, first_row, (timeline,), machine_column)
    if machine_column is not None and classifier.is_sensor_column(machine_column):
        machine_column = None
    groups = _group_wide_channels(classifier, time_columns, {*reserved_columns, machine_column})
    timelines = tuple(
        LogTimeline(time_column, tuple(channels), date_column, milliseconds_column)
        for time_column, channels in groups.items()
    )
    is_paired = len(timelines) > 1
    return LogLayout(
        "paired" if is_paired else "wide", preset, first_row, timelines, machine_column
    )


def _build_long_channels(
    classifier: ColumnClassifier,
    tag_column: int,
    value_column: int,
    reserved_columns: set[int | None],
) -> tuple[LogChannel, ...]:
    """Return the value channel, then any requested tag with a separate column, such as a batch."""
    used_columns = {*reserved_columns, tag_column, value_column}
    other_columns = [column for column in classifier.columns if column not in used_columns]
    quality_column = classifier.find_role_column("quality", "status")
    if quality_column is None:
        quality_column = next(filter(classifier.has_quality_flags, other_columns), None)
    value_channel = LogChannel(value_column, tag_column=tag_column, quality_column=quality_column)
    extra_channels = (
        LogChannel(column, classifier.column_names[column])
        for column in other_columns
        if classifier.is_requested(column)
    )
    return (value_channel, *extra_channels)


def _group_wide_channels(
    classifier: ColumnClassifier, time_columns: list[int], reserved_columns: set[int | None]
) -> dict[int, list[LogChannel]]:
    """Return a channel for each value column, grouped by time column."""
    groups: dict[int, list[LogChannel]] = {}
    for column, quality_column in classifier.map_quality_columns(reserved_columns).items():
        channel = LogChannel(column, classifier.get_tag_name(column), quality_column=quality_column)
        groups.setdefault(classifier.select_time_column(column, time_columns), []).append(channel)
    if len(groups) == 1:
        [channels] = groups.values()
        return {classifier.select_shared_time_column(time_columns): channels}
    return groups


def _detect_preset(grid: CellGrid) -> VendorPreset:
    """Return the first matching preset. If its metadata row holds a FILETIME, that is the epoch."""
    names = set(map(normalize_header, grid.column_names))
    metadata_rows = grid.head_rows[: grid.header_row]
    metadata = {normalize_header(row[0]): row[1:] for row in metadata_rows if row}
    for preset in VENDOR_PRESETS:
        has_metadata = not preset.metadata_key or preset.metadata_key in metadata
        if names.issuperset(preset.required_columns) and has_metadata:
            filetime = "".join(metadata.get(preset.metadata_key, [])[:1])
            if not filetime.isdecimal():
                return preset
            epoch = int(filetime) // _FILETIME_TICKS_PER_MICROSECOND + _FILETIME_EPOCH
            return replace(preset, epoch=epoch)
    return VendorPreset()


def _find_first_data_row(grid: CellGrid, preset: VendorPreset) -> int:
    row = grid.first_data_row
    if preset.has_preamble:
        while row < len(grid.head_rows) and not _is_data_row(grid.head_rows[row]):
            row += 1
    return row


def _is_data_row(row: list[str]) -> bool:
    return bool(row) and (is_number(row[0]) or bool(detect_timestamp_parts(row[0])))
