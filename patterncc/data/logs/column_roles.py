"""Classifies the columns of a log by role, from their names and their first cells.

Columns are identified by their index in the grid.
"""

import re
from collections.abc import Collection, Mapping

from patterncc.data.logs.vendor_presets import COLUMN_NAMES_BY_ROLE, VendorPreset
from patterncc.data.numbers import is_number
from patterncc.data.tables.grid import CellGrid
from patterncc.data.timestamps import detect_timestamp_parts
from patterncc.data.units import strip_unit
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name
from patterncc.support.names import normalize_header, normalize_name
from patterncc.support.parameters import format_parameter

_PREVIEW_ROW_COUNT = 10
_ROLE_SUFFIX = re.compile(r"(?i)[ _.](time|timestamp|value(?: ?[xy])?|quality|status|validity)$")
_QUALITY_NAME = re.compile(r"(?i)qual|status|state|flag|(?<![a-z])q\b")
_QUALITY_WORD = re.compile(r"(?i)good|bad|uncertain")
_OPC_GOOD_QUALITY = "192"
_COMPACT_TIME_LENGTH = 6  # HHMMSS


def format_column_parameter(role: str) -> str:
    """Return how the user names the column that has `role`."""
    return format_parameter("columns", {role: "NAME"})


class ColumnClassifier:
    """`role_overrides` maps a role to a column name, and `requested_tags` holds tag keys."""

    def __init__(
        self,
        grid: CellGrid,
        first_data_row: int,
        preset: VendorPreset,
        role_overrides: Mapping[str, str],
        requested_tags: Collection[str],
    ) -> None:
        self.grid = grid
        self.preset = preset
        self.role_overrides = role_overrides
        self.requested_tags = requested_tags
        self.column_names = grid.column_names
        self.columns = range(len(self.column_names))
        self.normalized_names = [normalize_header(name) for name in self.column_names]
        self.name_stems = [_ROLE_SUFFIX.sub("", name) for name in self.column_names]
        rows = grid.head_rows[first_data_row : first_data_row + _PREVIEW_ROW_COUNT]
        self.preview_cells = [
            {row[column] for row in rows if column < len(row) and row[column]}
            for column in self.columns
        ]
        self.timestamp_parts = [
            set().union(*(detect_timestamp_parts(cell) for cell in cells if not is_number(cell)))
            for cells in self.preview_cells
        ]

    def find_role_column(self, role: str, *extra_names: str) -> int | None:
        """Return the column that the user gave `role`, or else the first with a usual name for it.

        `extra_names` are tried after the usual names.
        """
        if name := self.role_overrides.get(role):
            return self._resolve_column_name(name)
        candidates = [*COLUMN_NAMES_BY_ROLE[role], *extra_names]
        if role == "quality" and self.preset.quality_column_name:
            candidates.insert(0, self.preset.quality_column_name)
        for candidate in candidates:
            if candidate in self.normalized_names:
                return self.normalized_names.index(candidate)
        return None

    def is_requested(self, column: int) -> bool:
        return normalize_name(self.column_names[column]) in self.requested_tags

    def is_sensor_column(self, column: int) -> bool:
        """Return whether `column` is a sensor, even if its name suggests another role."""
        return self.is_requested(column) or any(
            is_number(cell) and not cell.isdigit() for cell in self.preview_cells[column]
        )

    def find_time_columns(self) -> list[int]:
        """Return the columns that may hold the time of a row."""
        named_column = self.find_role_column("time")
        if "time" in self.role_overrides and named_column is not None:
            return [named_column]
        time_columns = self._find_time_candidates(named_column)
        if not time_columns:
            raise self._make_column_error(
                "no column holds the time",
                "A log needs a header and a time in each row. "
                f"Name the column with {format_column_parameter('time')}.",
                code=ErrorCode.MISSING_VALUE,
            )
        if named_column not in time_columns:
            return time_columns
        # Beside a column that is named as the time, one such as "batch start" is not a row's time.
        time_name = self.normalized_names[named_column]
        return [
            column
            for column in time_columns
            if self.normalized_names[column].rstrip("0123456789") == time_name
            or self._is_paired_time_column(column)
        ]

    def select_shared_time_column(self, time_columns: list[int]) -> int:
        """Return the time column of all tags. Raise InputError if `time_columns` disagree."""
        previews = (self.preview_cells[column] for column in time_columns)
        if len({frozenset(cells) for cells in previews if cells}) > 1:
            names = " and ".join(f'"{self.column_names[column]}"' for column in time_columns)
            raise self._make_column_error(
                f"the columns {names} hold different times",
                f"Name the time of the reading with {format_column_parameter('time')}.",
                code=ErrorCode.AMBIGUOUS_INPUT,
            )
        return max(time_columns, key=lambda column: bool(self.preview_cells[column]))

    def find_date_column(self, time_column: int) -> int | None:
        """Return the column that holds the date, or None if `time_column` needs none."""
        date_column = self.find_role_column("date")
        if date_column is None:
            date_column = next(iter(self._find_date_only_columns()), None)
        time_name = self.column_names[time_column]
        is_time_of_day = self.timestamp_parts[time_column] == {"time"}
        if is_time_of_day and date_column is None:
            raise self._make_column_error(
                f'the column "{time_name}" has times of day, but no column has dates',
                "Export the log with dates, "
                f"or name their column with {format_column_parameter('date')}.",
                code=ErrorCode.MISSING_VALUE,
            )
        if date_column is not None and self._can_hold_compact_times(time_column):
            raise self._make_column_error(
                f'the column "{time_name}" holds numbers, not times of day, beside a date column',
                "Write them as 13:00:02. "
                f"If they count seconds, give {format_column_parameter('time')}.",
                code=ErrorCode.AMBIGUOUS_INPUT,
            )
        return date_column if is_time_of_day else None

    def select_time_column(self, value_column: int, time_columns: list[int]) -> int:
        """Return the time column that is named after `value_column`, or the nearest on its left."""
        tag_name = self.get_tag_name(value_column)
        for column in time_columns:
            if self.name_stems[column] == tag_name:
                return column
        left_columns = [column for column in time_columns if column < value_column]
        return left_columns[-1] if left_columns else time_columns[0]

    def get_tag_name(self, column: int) -> str:
        has_value_suffix = self.normalized_names[column].endswith(("value", "valuey"))
        if has_value_suffix and self._has_paired_column(column):
            return self.name_stems[column]
        return self.column_names[column]

    def has_quality_flags(self, column: int) -> bool:
        """Return whether the cells of `column` are quality flags."""
        cells = self.preview_cells[column]
        has_words = bool(cells) and all(map(_QUALITY_WORD.match, cells))
        has_quality_name = bool(_QUALITY_NAME.search(self.column_names[column]))
        has_codes = _OPC_GOOD_QUALITY in cells and has_quality_name
        return (has_words or has_codes) and not self.is_requested(column)

    def map_quality_columns(self, reserved_columns: set[int | None]) -> dict[int, int | None]:
        """Map each value column of a wide log to its quality column, ignoring `reserved_columns`.

        A quality column belongs to the tag with which its name begins. One without such a tag
        applies to all tags if it is the only one, and otherwise to the column on its left.
        """
        named_column = self.find_role_column("quality")
        quality_columns = []
        value_columns = []
        for column, name in enumerate(self.column_names):
            if not name or column in reserved_columns:
                continue
            if self._is_quality_column(column, named_column):
                quality_columns.append(column)
            elif self.is_requested(column) or not self.timestamp_parts[column]:
                value_columns.append(column)
        stems = {
            column: normalize_header(strip_unit(self.get_tag_name(column)))
            for column in value_columns
        }
        assigned: dict[int, int] = {}
        unassigned = []
        for quality_column in quality_columns:
            name = self.normalized_names[quality_column]
            owners = [column for column, stem in stems.items() if stem and name.startswith(stem)]
            if owners and quality_column != named_column:
                assigned[max(owners, key=lambda column: len(stems[column]))] = quality_column
            else:
                unassigned.append(quality_column)
        if len(unassigned) == 1 or (unassigned and "quality" in self.role_overrides):
            shared_column = named_column if named_column in unassigned else unassigned[0]
            return {column: assigned.get(column, shared_column) for column in value_columns}
        return {
            column: assigned.get(column, column + 1 if column + 1 in unassigned else None)
            for column in value_columns
        }

    def _resolve_column_name(self, name: str) -> int:
        """Return the column `name`, which may be a number such as "#3"."""
        columns_by_number = {f"#{column + 1}": column for column in self.columns}
        if name in columns_by_number:
            return columns_by_number[name]
        if normalize_header(name) in self.normalized_names:
            return self.normalized_names.index(normalize_header(name))
        raise self._make_column_error(
            f'the log has no column "{name}"',
            suggest_name(name, self.column_names),
            code=ErrorCode.UNKNOWN_NAME,
        )

    def _find_time_candidates(self, named_column: int | None) -> list[int]:
        if preset_name := self.preset.time_column_name:
            return [
                column for column in self.columns if self.normalized_names[column] == preset_name
            ]
        candidates = [
            column
            for column in self.columns
            if "time" in self.timestamp_parts[column] or self._is_paired_time_column(column)
        ]
        if candidates:
            return candidates
        return self._find_date_only_columns()[:1] if named_column is None else [named_column]

    def _can_hold_compact_times(self, column: int) -> bool:
        """Return whether the numbers in `column` may be either HHMMSS or elapsed seconds."""
        if self.normalized_names[column] != "time" or "time" in self.role_overrides:
            return False
        return all(
            is_number(cell) and len(re.split("[.,]", cell)[0]) <= _COMPACT_TIME_LENGTH
            for cell in self.preview_cells[column]
        )

    def _is_quality_column(self, column: int, named_column: int | None) -> bool:
        name = self.normalized_names[column]
        if named_column is not None and name == self.normalized_names[named_column]:
            return True
        has_suffix = name.endswith(("quality", "status", "validity"))
        return (has_suffix and self._has_paired_column(column)) or self.has_quality_flags(column)

    def _is_paired_time_column(self, column: int) -> bool:
        has_suffix = self.normalized_names[column].endswith(("time", "stamp"))
        return has_suffix and self._has_paired_column(column)

    def _has_paired_column(self, column: int) -> bool:
        """Return whether another column has the same stem, as "Ps (bar)" has for "Ps Time"."""
        stem = self.name_stems[column]
        return stem != self.column_names[column] and any(
            stem in (other_stem, strip_unit(other_stem))
            for other_stem in self.name_stems[:column] + self.name_stems[column + 1 :]
        )

    def _find_date_only_columns(self) -> list[int]:
        return [
            column
            for column, parts in enumerate(self.timestamp_parts)
            if parts == {"date"} and not self.is_requested(column)
        ]

    def _make_column_error(self, message: str, hint: str, code: ErrorCode) -> InputError:
        location = self.grid.get_location(self.grid.header_row)
        return InputError(message, hint, location, code=code, parameter="columns")
