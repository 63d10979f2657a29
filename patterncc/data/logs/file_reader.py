"""Reads one log file, in chunks, into the values of each tag in file order."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from patterncc.data.logs import machine_filter
from patterncc.data.logs.layout import LogChannel, LogLayout, LogTimeline
from patterncc.data.logs.time_columns import ClockKind, TimeColumnReader
from patterncc.data.logs.vendor_presets import BAD_READING_TEXTS, BIT_VALUES_BY_TEXT
from patterncc.data.tables.cell_values import FactorizedColumn
from patterncc.data.tables.grid import PADDING_COLUMN_COUNT, SKIPPED_COLUMN_DTYPE, CellGrid
from patterncc.data.timestamps import MISSING_TIME, DateOrderDetector
from patterncc.data.units import check_unit, strip_unit
from patterncc.ir.cycles import BoolArray, FloatArray, IntArray
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.names import normalize_header, normalize_name
from patterncc.support.parameters import format_parameter

MAX_DISCOVERED_TAGS = 100  # when the user names no tags
SHUTDOWN_TAG_KEY = "$stop"  # the key of the rows that record a shutdown of the logger
_CONTROL_TAG = re.compile(r"\$RT_\w+\$|EOF|#.*")
_MAX_LAST_LINE_BYTES = 2**16
_MAX_MACHINE_CHANGES = 4  # within one tag and chunk; or one in `_ROWS_PER_MACHINE_CHANGE` rows
_ROWS_PER_MACHINE_CHANGE = 5
_ROWS_PER_EMPTY_CELL = 5  # a tag with more empty cells than one in this many is logged on change


@dataclass(frozen=True)
class LogReadRequest:
    """Selects the tags to read, and collects what is discovered while they are read.

    The key of a tag is its name after `normalize_name`, or "#3" for the third column of a wide log.
    """

    tag_keys: frozenset[str] | None = None  # None selects every tag that holds numbers
    # For each tag that holds text, the code of each text so far. Its values are these codes.
    text_codes_by_tag: Mapping[str, dict[str, int]] = field(default_factory=dict)
    good_quality_codes: tuple[str, ...] = ()  # these replace the preset's codes
    machine: str | None = None
    units_by_tag: Mapping[str, str] = field(default_factory=dict)  # for the plant's tags
    discovered_machines: set[str] = field(default_factory=set)
    discovered_tags: dict[str, str] = field(default_factory=dict)  # source names, by key

    def register_tag(self, *aliases: str) -> list[str]:
        """Record a tag under the first of `aliases`, and return the keys that request it."""
        self.discovered_tags.setdefault(normalize_name(aliases[0]), aliases[0])
        keys = list(dict.fromkeys(map(normalize_name, aliases)))
        if self.tag_keys is not None:
            return [key for key in keys if key in self.tag_keys or key in self.text_codes_by_tag]
        if len(self.discovered_tags) > MAX_DISCOVERED_TAGS:
            raise InputError(
                f"the logs have more than {MAX_DISCOVERED_TAGS} tags to choose from",
                f"Name the start tag with {format_parameter('start')}, and the sensors with "
                f"{format_parameter('plant')} or {format_parameter('sensors')}.",
                code=ErrorCode.LIMIT_EXCEEDED,
                parameter="sensors",
            )
        return [next((key for key in keys if key in self.units_by_tag), keys[0])]


class TagReadings(NamedTuple):
    row_mask: BoolArray  # the rows of the stream that have a reading of this tag
    values: FloatArray  # one for each such row; NaN is a bad reading, which ends the hold


@dataclass(frozen=True, eq=False)
class LogStream:
    """The rows of one file that share a time column."""

    times: IntArray
    clock_kind: ClockKind
    utc_offsets: IntArray | None  # only for the clock kind "offset"
    readings_by_tag: dict[str, TagReadings]


def read_streams(
    grid: CellGrid, layout: LogLayout, request: LogReadRequest, detector: DateOrderDetector
) -> list[LogStream]:
    """Return a stream for each timeline in `layout` that has readings of a requested tag."""
    grid = _drop_truncated_line(grid)
    readers = [
        _TimelineReader(grid, layout, timeline, request, detector) for timeline in layout.timelines
    ]
    readers = [reader for reader in readers if reader.channels]
    if not readers:
        return []
    column_count = len(grid.column_names) + PADDING_COLUMN_COUNT
    dtypes = dict.fromkeys(range(column_count), SKIPPED_COLUMN_DTYPE)
    for reader in readers:
        for column in reader.numeric_columns:
            dtypes.pop(column, None)
        dtypes |= reader.dtypes
    if layout.machine_column is not None:
        dtypes[layout.machine_column] = "object"
    for chunk in grid.read_chunks(layout.first_data_row, dtypes, blank_texts=[""]):
        _refuse_long_lines(grid, chunk)
        if request.machine and layout.machine_column is not None:
            machines = FactorizedColumn.from_series("", chunk[layout.machine_column])
            request.discovered_machines.update(machines.distinct_texts)
            chunk = chunk[machine_filter.select_machine_rows(request.machine, machines)]
        for reader in readers:
            reader.add_chunk(chunk)
    return [stream for reader in readers if (stream := reader.build_stream()).readings_by_tag]


def _drop_truncated_line(grid: CellGrid) -> CellGrid:
    """Remove an incomplete last line, which a log has if it was copied during a write."""
    content = grid.content
    line_start = 1 + max(content.rfind(ending, -_MAX_LAST_LINE_BYTES) for ending in (b"\n", b"\r"))
    last_line = content[line_start:]
    has_open_quote = last_line.count(b'"') % 2 == 1
    lacks_cells = last_line.count(grid.separator.encode()) < len(grid.column_names) - 1
    if last_line and line_start and (has_open_quote or lacks_cells):
        return replace(grid, content=content[:line_start])
    return grid


def _refuse_long_lines(grid: CellGrid, chunk: pd.DataFrame) -> None:
    padding_column = len(grid.column_names)
    is_too_long = chunk[padding_column].to_numpy() != b""
    if is_too_long.any():
        row = chunk.index[is_too_long.argmax()]
        raise grid.make_extra_cells_error(grid.get_location(row, padding_column))


class _TimelineReader:
    """Accumulates the rows of one timeline, one chunk at a time."""

    def __init__(
        self,
        grid: CellGrid,
        layout: LogLayout,
        timeline: LogTimeline,
        request: LogReadRequest,
        detector: DateOrderDetector,
    ) -> None:
        self.grid = grid
        self.layout = layout
        self.timeline = timeline
        self.request = request
        self.time_reader = TimeColumnReader(grid, layout, timeline, detector)
        self.channels = self._select_channels()
        self.time_chunks: list[IntArray] = []
        self.utc_offset_chunks: list[IntArray] = []
        self.reading_chunks: list[dict[str, TagReadings]] = []

    def _select_channels(self) -> dict[str, LogChannel]:
        """Return the requested channels by tag key. The channel of a long log has the key ""."""
        channels: dict[str, LogChannel] = {}
        for channel in self.timeline.channels:
            column = channel.value_column
            aliases = (channel.name, strip_unit(channel.name), f"#{column + 1}")
            keys = self.request.register_tag(*aliases) if channel.tag_column is None else [""]
            for key in keys:
                location = self.grid.get_location(self.grid.header_row, column)
                plant_unit = self.request.units_by_tag.get(key, "")
                check_unit(self.grid.headings[column], plant_unit, location)
                if (previous := channels.setdefault(key, channel)) != channel:
                    raise InputError(
                        f'two columns are named "{channel.name}"',
                        "Give each sensor's tag as a column number: "
                        f'these are "#{previous.value_column + 1}" and "#{column + 1}".',
                        location,
                        code=ErrorCode.AMBIGUOUS_INPUT,
                        parameter="sensors",
                    )
        return channels

    @property
    def numeric_columns(self) -> list[int]:
        """The columns that may hold numbers. `dtypes` overrides this for some of them."""
        columns = [self.timeline.time_column]
        if self.timeline.milliseconds_column is not None:
            columns.append(self.timeline.milliseconds_column)
        return columns + [channel.value_column for channel in self.channels.values()]

    @property
    def dtypes(self) -> dict[int, str]:
        """The dtypes of the columns that must not be parsed as numbers."""
        dtypes = self.time_reader.dtypes
        for key, channel in self.channels.items():
            for column in (channel.tag_column, channel.quality_column):
                if column is not None:
                    dtypes[column] = "object"
            if key in self.request.text_codes_by_tag:
                dtypes[channel.value_column] = "object"
        return dtypes

    def add_chunk(self, chunk: pd.DataFrame) -> None:
        times, utc_offsets = self.time_reader.read_times(chunk)
        has_time = times != MISSING_TIME
        readings_by_tag = {}
        for key, channel, row_mask in self._iterate_tags(chunk):
            self._refuse_rows_without_time(chunk, channel, row_mask & ~has_time)
            row_mask &= has_time
            self._refuse_interleaved_machines(chunk, row_mask)
            values = self._parse_values(key, channel, chunk[channel.value_column][row_mask])
            if values is not None:
                is_good = self._parse_quality(chunk, channel, row_mask)
                values = np.where(is_good, values, np.nan)
                readings_by_tag[key] = TagReadings(row_mask[has_time], values)
        self.time_chunks.append(times[has_time])
        if utc_offsets is not None:
            self.utc_offset_chunks.append(utc_offsets[has_time])
        self.reading_chunks.append(readings_by_tag)

    def _iterate_tags(self, chunk: pd.DataFrame) -> Iterator[tuple[str, LogChannel, BoolArray]]:
        """Yield the key, the channel and a writable row mask of each requested tag in `chunk`."""
        for channel_key, channel in self.channels.items():
            if channel.tag_column is None:
                has_reading = chunk[channel.value_column].notna()
                if channel.quality_column is not None:
                    has_reading |= chunk[channel.quality_column].notna()
                yield channel_key, channel, has_reading.to_numpy(copy=True)
                continue
            tags = FactorizedColumn.from_series("", chunk[channel.tag_column])
            keys = [self._register_tag(tag, channel.tag_column) for tag in tags.distinct_texts]
            for tag_key in dict.fromkeys(filter(None, keys)):
                yield tag_key, channel, np.array([key == tag_key for key in keys])[tags.codes]
            shutdown_tag = self.layout.preset.shutdown_tag
            if shutdown_tag and shutdown_tag in tags.distinct_texts:
                is_shutdown = [tag == shutdown_tag for tag in tags.distinct_texts]
                yield SHUTDOWN_TAG_KEY, channel, np.array(is_shutdown)[tags.codes]

    def _register_tag(self, tag: str, tag_column: int) -> str:
        """Return the key of `tag`, or "" if it is not requested or is not the name of a tag."""
        if not tag or _CONTROL_TAG.fullmatch(tag) or tag == self.grid.column_names[tag_column]:
            return ""
        return "".join(self.request.register_tag(tag))

    def _refuse_rows_without_time(
        self, chunk: pd.DataFrame, channel: LogChannel, row_mask: BoolArray
    ) -> None:
        """Raise InputError if `row_mask` has a value, except in a header or a truncated line."""
        if not row_mask.any():
            return
        texts = FactorizedColumn.from_series("", chunk[channel.value_column][row_mask]).to_texts()
        has_value = ~np.isin(texts, ["", self.grid.column_names[channel.value_column]])
        if not has_value.any():
            return
        row = chunk.index[row_mask][has_value][0]
        if self.grid.has_final_line_ending or row < self.grid.content.count(b"\n"):
            raise InputError(
                "cannot read the time of this line",
                "Correct or delete the line. "
                f"If day and month are swapped, see {format_parameter('date_order')}.",
                self.grid.get_location(row, self.timeline.time_column),
                code=ErrorCode.INVALID_VALUE,
            )

    def _refuse_interleaved_machines(self, chunk: pd.DataFrame, row_mask: BoolArray) -> None:
        """Raise InputError if one tag's rows alternate between machines.

        Different tags may come from different devices.
        """
        column = self.layout.machine_column
        if column is None or self.request.machine:
            return
        cells = chunk[column][row_mask].dropna()
        machines = FactorizedColumn.from_series(self.grid.column_names[column], cells)
        max_changes = max(_MAX_MACHINE_CHANGES, len(machines.codes) / _ROWS_PER_MACHINE_CHANGE)
        if np.count_nonzero(np.diff(machines.codes)) > max_changes:
            location = self.grid.get_location(self.grid.header_row, column)
            raise machine_filter.make_multiple_machines_error(machines, location)

    @cached_property
    def _raw_values(self) -> pd.DataFrame:
        """The unparsed value column of a long log, where a batch such as 007 is among numbers."""
        value_column = self.timeline.channels[0].value_column
        return self.grid.read_raw_columns(self.layout.first_data_row, [value_column])

    def _parse_values(self, key: str, channel: LogChannel, column: pd.Series) -> FloatArray | None:
        """Return None for a tag that is not requested by name and that holds no numbers."""
        if key in self.request.text_codes_by_tag:
            return self._encode_texts(key, channel, column)
        if column.dtype.kind in "fiub":
            values = column.to_numpy(dtype=np.float64)
        else:
            cells = FactorizedColumn.from_series(self.request.discovered_tags.get(key, key), column)
            texts = [_translate_status_word(text) for text in cells.distinct_texts]
            cells = replace(cells, distinct_texts=texts)
            if self.request.tag_keys is None and not any(cells.number_candidates):
                return None
            values = cells.to_numbers(
                self.time_reader.decimal_separators,
                lambda row: self.grid.get_location(column.index[row], channel.value_column),
            )
        is_missing = np.isinf(values) | (values == self.layout.preset.missing_value)
        return np.where(is_missing, np.nan, values)

    def _encode_texts(self, key: str, channel: LogChannel, column: pd.Series) -> FloatArray:
        """Return the code of each text in `column`, and add new texts to the request's codes."""
        if channel.tag_column is not None and column.dtype != "str" and len(column):
            column = self._raw_values[channel.value_column][column.index]
        cells = FactorizedColumn.from_series(key, column)
        codes_by_text = self.request.text_codes_by_tag[key]
        codes = [
            codes_by_text.setdefault(text, len(codes_by_text)) if text else np.nan
            for text in cells.distinct_texts
        ]
        return np.array(codes, dtype=np.float64)[cells.codes]

    def _parse_quality(
        self, chunk: pd.DataFrame, channel: LogChannel, row_mask: BoolArray
    ) -> BoolArray:
        """Return which rows in `row_mask` have good quality, or one True to broadcast to all."""
        if channel.quality_column is None:
            return np.ones(1, dtype=np.bool_)
        cells = FactorizedColumn.from_series("", chunk[channel.quality_column])
        codes = self.request.good_quality_codes or self.layout.preset.good_quality_codes
        good_codes = {code.casefold() for code in codes}
        flags = (text.casefold().removesuffix(".0") for text in cells.distinct_texts)
        is_good = [
            flag in good_codes or ("good" in good_codes and flag.startswith("good"))
            for flag in flags
        ]
        is_good[-1] = not any(is_good)  # In a log that flags only bad readings, a blank is good.
        return np.array(is_good)[cells.codes[row_mask]]

    def build_stream(self) -> LogStream:
        """Concatenate the chunks, and release their readings."""
        keys = dict.fromkeys(key for readings in self.reading_chunks for key in readings)
        readings_by_tag = {key: self._concatenate_readings(key) for key in keys}
        if self.layout.shape == "wide":
            readings_by_tag = _fill_empty_cells(readings_by_tag)
        readings_by_tag = {
            key: readings for key, readings in readings_by_tag.items() if len(readings.values)
        }
        times = np.concatenate([np.empty(0, dtype=np.int64), *self.time_chunks])
        if len(times) and sum(map(len, self.utc_offset_chunks)) == len(times):
            utc_offsets = np.concatenate(self.utc_offset_chunks)
            return LogStream(times, "offset", utc_offsets, readings_by_tag)
        return LogStream(times, self.time_reader.clock_kind, None, readings_by_tag)

    def _concatenate_readings(self, key: str) -> TagReadings:
        parts = [
            readings.pop(key, TagReadings(np.zeros(len(times), dtype=np.bool_), np.empty(0)))
            for times, readings in zip(self.time_chunks, self.reading_chunks, strict=True)
        ]
        return TagReadings(
            row_mask=np.concatenate([part.row_mask for part in parts]),
            values=np.concatenate([part.values for part in parts]),
        )


def _translate_status_word(text: str) -> str:
    """Convert a word such as "Bad" to a blank, and one such as "ON" to a digit."""
    if normalize_header(text) in BAD_READING_TEXTS:
        return ""
    return BIT_VALUES_BY_TEXT.get(text.casefold(), text)


def _fill_empty_cells(readings_by_tag: dict[str, TagReadings]) -> dict[str, TagReadings]:
    """Convert empty cells to bad readings if the log repeats unchanged values.

    In any other log, an empty cell means that the value has not changed.
    """
    repeat_count = sum(
        np.count_nonzero(values[1:] == values[:-1]) for _, values in readings_by_tag.values()
    )
    filled = dict(readings_by_tag)
    for key, (row_mask, values) in readings_by_tag.items():
        empty_count = len(row_mask) - len(values)
        if 0 < empty_count < min(repeat_count, len(row_mask) / _ROWS_PER_EMPTY_CELL):
            all_values = np.full(len(row_mask), np.nan)
            all_values[row_mask] = values
            filled[key] = TagReadings(np.ones_like(row_mask), all_values)
    return filled
