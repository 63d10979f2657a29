"""Appends captured cycles to a CSV table, while the user may be editing its labels."""

import csv
import io
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from patterncc.data.tables.column_names import format_column_name
from patterncc.ir.formatting import format_number
from patterncc.ir.plant import Plant, Sensor
from patterncc.runtime.monitoring.cycle_reader import CompletedCycle
from patterncc.support.csv_writer import format_csv
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.files import decode_text, read_bytes, write_file

type CsvRow = list[str]

_LEADING_COLUMNS = ("cycle", "start_time", "day")
_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "cp1252", "latin-1")  # as `decode_text` detects
_MAX_TABLE_BYTES = 2**30


class CaptureTable:
    """While `path` is unwritable, as when Excel has it open, new rows go to `pending_path`."""

    def __init__(self, path: Path, plant: Plant) -> None:
        self.path = path
        self.plant = plant
        self._header = [*_LEADING_COLUMNS, *_list_sample_columns(plant), "label"]
        _CaptureFile(path, self._header)  # raises InputError for any other kind of file
        self.pending_path = path.with_name(f"{path.stem}.waiting{path.suffix}")
        self.pending_rows = _CaptureFile(self.pending_path, self._header).rows
        self.write_error_message = ""  # why rows are pending

    def add_cycle(self, cycle: CompletedCycle, start_time: datetime | None) -> bool:
        """Append `cycle`. Return False if an earlier or a concurrent capture has added it."""
        row = [str(cycle.number)]
        if start_time:
            row += [f"{start_time:%Y-%m-%d %H:%M:%S}", f"{start_time:%Y-%m-%d}"]
        else:
            row += ["", ""]
        for sensor, counts in zip(self.plant.sensors, cycle.counts.tolist(), strict=True):
            stored_counts = counts[:1] if sensor.is_scalar else counts
            row += [_format_cell(sensor, count) for count in stored_counts]
        row.append("")  # the label
        self.pending_rows.append(row)
        try:
            return row in self._merge_pending_rows()
        except InputError as error:
            self.write_error_message = error.cause
            with suppress(InputError):  # on a full disk, the rows stay only in memory
                self._save_pending_rows()
            return True

    def flush_rows(self) -> None:
        """Write every pending row to the table, or raise InputError that says where they are."""
        try:
            self._merge_pending_rows()
        except InputError as error:
            if not self.pending_rows:
                raise
            self._save_pending_rows()
            raise InputError(
                error.cause,
                f"{error.remedy}\nThe new rows are safe in {self.pending_path}. "
                "The next capture moves them to the table.",
                error.place,
                code=error.code,
                parameter=error.parameter,
            ) from None

    def _merge_pending_rows(self) -> list[CsvRow]:
        """Move the pending rows to the table, and return those that it did not have."""
        # The saved rows come first, since the user may have labelled them.
        saved_rows = _CaptureFile(self.pending_path, self._header).rows
        table_file = _CaptureFile(self.path, self._header)
        added_rows = table_file.append_new_rows([*saved_rows, *self.pending_rows])
        self.pending_rows = []
        self.write_error_message = ""
        with suppress(OSError):  # if the file stays, its rows are still not added twice
            self.pending_path.unlink()
        return added_rows

    def _save_pending_rows(self) -> None:
        _CaptureFile(self.pending_path, self._header).append_new_rows(self.pending_rows)


class _CaptureFile:
    """The current content of a file. Its bytes are never changed, so any encoding is preserved."""

    def __init__(self, path: Path, expected_header: CsvRow) -> None:
        self.path = path
        self.header = expected_header
        self.rows: list[CsvRow] = []
        self._sample_columns = slice(len(_LEADING_COLUMNS), len(expected_header) - 1)
        self._content = read_bytes(path, _MAX_TABLE_BYTES) if path.exists() else b""
        self._text = decode_text(self._content, str(path)) if self._content else ""
        try:
            if self._text:
                self.header, *self.rows = csv.reader(io.StringIO(self._text, newline=None))
        except csv.Error:
            self.header = []
        if self.header[: len(expected_header)] != expected_header:
            raise InputError(
                "this table's columns or separator are not those that `capture` writes here",
                "Capture into a new file, and paste the rows together afterwards.",
                SourceLocation(str(path), 1),
                code=ErrorCode.FILE_FORMAT,
                parameter="output",
            )

    def append_new_rows(self, rows: Iterable[CsvRow]) -> list[CsvRow]:
        """Append and return those of `rows` that the file does not have."""
        new_rows: list[CsvRow] = []
        for row in rows:
            other_rows = (*self.rows, *new_rows)
            if any(row) and not any(self._is_same_cycle(row, other) for other in other_rows):
                new_rows.append(row)
        if new_rows or not self._text:
            write_file(self.path, self._encode_with_rows(new_rows))
        return new_rows

    def _is_same_cycle(self, row: CsvRow, other_row: CsvRow) -> bool:
        """Compare the samples too, since cycle numbers wrap around. Excel reformats the times."""
        if row[:1] != other_row[:1]:
            return False
        samples = [_normalize_cell(cell) for cell in row[self._sample_columns]]
        return samples == [_normalize_cell(cell) for cell in other_row[self._sample_columns]]

    def _encode_with_rows(self, rows: Sequence[CsvRow]) -> bytes:
        """Return the content followed by `rows`, in the file's encoding and line ending."""
        padded_rows = (row + [""] * (len(self.header) - len(row)) for row in rows)
        new_text = "".join(format_csv(row, ()) for row in padded_rows)
        if not self._text:
            new_text = format_csv(self.header, ()) + new_text
        elif not self._text.endswith("\n"):
            new_text = "\n" + new_text
        if "\r\n" in self._text:
            new_text = new_text.replace("\n", "\r\n")
        # Excel reads a CSV file as ANSI unless it has a byte-order mark.
        bom = "\ufeff" if self._content.isascii() and not new_text.isascii() else ""
        return bom.encode() + self._content + new_text.encode(self._detect_encoding(), "replace")

    def _detect_encoding(self) -> str:
        for encoding in _ENCODINGS:
            if self._content.endswith(self._text.encode(encoding, "replace")):
                return encoding
        return "utf-8"


def _list_sample_columns(plant: Plant) -> list[str]:
    columns = []
    for sensor in plant.sensors:
        if sensor.is_scalar:
            columns.append(sensor.name)
            continue
        for sample in range(1, plant.sample_count + 1):
            columns.append(format_column_name(sensor.name, sample, plant.sensors_by_name))
    return columns


def _normalize_cell(cell: str) -> str:
    """Return a number in one format, since Excel rewrites 0.0001 as 1.00E-04."""
    with suppress(ValueError):
        return f"{float(cell):.7g}"
    return cell


def _format_cell(sensor: Sensor, count: int) -> str:
    """Return "" for a faulty sample, so that it is never mined as a low reading."""
    if not sensor.valid_counts[0] <= count <= sensor.valid_counts[1]:
        return ""
    if sensor.nominal_values:
        return sensor.nominal_values[count - 1]
    return format_number(sensor.scale.to_reading(count))
