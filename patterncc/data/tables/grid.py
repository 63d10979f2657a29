"""Parses a CSV file or a workbook into a grid of cells, without interpreting its columns."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, repeat

import numpy as np
import pandas as pd

from patterncc.data import numbers
from patterncc.data.input_files import InputFile
from patterncc.data.tables import layout
from patterncc.data.tables.layout import CellRow
from patterncc.support.csv_writer import unescape_cell
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation

MAX_COLUMN_COUNT = 20_000
SKIPPED_COLUMN_DTYPE = "S1"  # the dtype with which pandas parses an unused column fastest
PADDING_COLUMN_COUNT = 2  # extra columns, which receive the cells after stray separators
_HEAD_BYTES = 2**20
_MAX_HEAD_LINES = 4 * layout.MAX_HEAD_ROWS  # a quoted cell may span several lines
_MAX_SAMPLED_COLUMNS = 40  # for the detection of the decimal separator
_CHUNK_CELL_COUNT = 2**20
_LINE_ENDINGS = (b"\n", b"\r", b"\r\n")
_NO_DECIMAL_SEPARATOR = "\x01"  # makes pandas leave any number with a point or a comma as text
_SEPARATOR_NAMES = frozendict({",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"})


@dataclass(frozen=True)
class CellGrid:
    """Rows are indexed from 0 at the top of the file, and columns from 0 at its left."""

    file_name: str
    content: bytes  # UTF-8
    separator: str
    head_rows: list[CellRow]  # the first rows of the file
    row_offsets: list[int]  # the start of each head row in `content`, and the end of the last
    header_row: int
    is_workbook: bool = False

    @property
    def column_names(self) -> list[str]:
        return [unescape_cell(name) for name in self.head_rows[self.header_row]]

    @property
    def has_unit_row(self) -> bool:
        next_rows = self.head_rows[self.header_row + 1 :]
        return bool(next_rows) and layout.is_unit_row(next_rows[0], next_rows[1:])

    @property
    def first_data_row(self) -> int:
        return self.header_row + (2 if self.has_unit_row else 1)

    @cached_property
    def headings(self) -> list[str]:
        """The column names, each followed by its unit if there is a unit row."""
        unit_row = self.head_rows[self.header_row + 1] if self.has_unit_row else []
        units = (unit.strip("[]() ") for unit in chain(unit_row, repeat("")))
        return [
            f"{name} ({unit})" if unit else name
            for name, unit in zip(self.column_names, units, strict=False)
        ]

    @property
    def padded_column_count(self) -> int:
        return max(map(len, self.head_rows[self.header_row :])) + PADDING_COLUMN_COUNT

    @property
    def has_final_line_ending(self) -> bool:
        return self.content.endswith(_LINE_ENDINGS)

    def detect_decimal_separators(self, first_row: int) -> set[str]:
        """Return the decimal separators that the head rows from `first_row` onward require."""
        cells = {cell for row in self.head_rows[first_row:] for cell in row[:_MAX_SAMPLED_COLUMNS]}
        return numbers.detect_decimal_separators(map(numbers.parse_number_candidates, cells))

    def read_chunks(
        self,
        first_row: int,
        dtypes: Mapping[int, str],
        blank_texts: Sequence[str] = numbers.BLANK_TEXTS,
    ) -> Iterator[pd.DataFrame]:
        """Yield the rows from `first_row` onward in chunks, indexed by their row in the grid.

        A column of valid numbers is parsed with correct rounding, unless it is in `dtypes`.
        """
        stream = io.BytesIO(self.content)
        stream.seek(self.row_offsets[first_row])
        try:
            with pd.read_csv(
                stream,
                sep=self.separator,
                decimal=self._select_decimal_separator(first_row),
                names=range(self.padded_column_count),
                index_col=False,
                dtype=dict(dtypes),
                na_values=blank_texts,
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=_CHUNK_CELL_COUNT // len(self.column_names),
            ) as reader:
                for chunk in reader:
                    yield chunk.set_axis(chunk.index + first_row)
        except pd.errors.ParserError as error:
            has_open_quote = "EOF inside" in str(error)
            raise self._diagnose_parser_error(first_row, has_open_quote) from error

    def _select_decimal_separator(self, first_row: int) -> str:
        if self.is_workbook:
            return "."
        separators = self.detect_decimal_separators(first_row)
        if not separators and self.separator == ",":
            return "."
        return separators.pop() if len(separators) == 1 else _NO_DECIMAL_SEPARATOR

    def read_raw_columns(self, first_row: int, columns: Sequence[int]) -> pd.DataFrame:
        """Read `columns` as unparsed text, so that 007 remains 007."""
        dtypes = dict.fromkeys(range(self.padded_column_count), SKIPPED_COLUMN_DTYPE)
        dtypes |= dict.fromkeys(columns, "object")
        return pd.concat(chunk[columns].copy() for chunk in self.read_chunks(first_row, dtypes))

    def read_body(self, first_row: int, text_columns: Sequence[int]) -> pd.DataFrame:
        """Read all rows from `first_row` onward. Each column holds floats, or else unparsed text.

        The floats are copied into one preallocated array, because concatenating the chunks would
        double the memory use. `text_columns` are never parsed.
        """
        floats = np.empty((self.padded_column_count, self._count_lines_from(first_row)))
        text_chunks: dict[int, list[pd.Series]] = defaultdict(list)
        row_count = 0
        for chunk in filter(
            len, self.read_chunks(first_row, dict.fromkeys(text_columns, "object"))
        ):
            numeric = chunk.select_dtypes("number")
            rows = slice(row_count, row_count + len(chunk))
            floats[numeric.columns, rows] = numeric.to_numpy(np.float64).T
            row_count += len(chunk)
            for column in map(int, chunk.columns.difference(numeric.columns)):
                # A column that was parsed as booleans gets an entry too, so that it is reread.
                chunks = text_chunks[column]
                if column in text_columns or chunk[column].dtype == "str":
                    chunks.append(chunk[column].copy())
        index = pd.RangeIndex(first_row, first_row + row_count)
        body = pd.DataFrame(floats[:, :row_count].T, index, copy=False)
        # These columns lost their source text in at least one chunk.
        mixed_columns = [
            column for column, chunks in text_chunks.items() if sum(map(len, chunks)) < row_count
        ]
        raw = self.read_raw_columns(first_row, mixed_columns) if mixed_columns else pd.DataFrame()
        for column, chunks in text_chunks.items():
            body[column] = raw[column] if column in mixed_columns else pd.concat(chunks)
        return body

    def _count_lines_from(self, row: int) -> int:
        lf_count, cr_count, crlf_count = (
            self.content.count(ending, self.row_offsets[row]) for ending in _LINE_ENDINGS
        )
        ending_count = lf_count + cr_count - crlf_count
        return ending_count if self.has_final_line_ending else ending_count + 1

    def iter_rows(self) -> Iterator[tuple[int, CellRow]]:
        """Yield each row after the number of its first line. This is slow; use it for errors."""
        text = io.TextIOWrapper(io.BytesIO(self.content), encoding="utf-8", newline="")
        reader = csv.reader(text, delimiter=self.separator, skipinitialspace=True)
        line = 1
        try:
            for row in reader:
                yield line, row
                line = line + 1 if self.is_workbook else reader.line_num + 1
        except csv.Error as error:
            raise _make_open_quote_error(SourceLocation(self.file_name, line)) from error

    def get_location(self, row: int, column: int | None = None) -> SourceLocation:
        line, cells = next(islice(self.iter_rows(), row, None), (0, []))
        if self.is_workbook:
            return SourceLocation(self.file_name, line)
        line_text = self.separator.join(cells)
        if column is None or column >= len(cells):
            return SourceLocation(self.file_name, line, line_text=line_text)
        start = sum(len(cell) + 1 for cell in cells[:column]) + 1
        return SourceLocation(self.file_name, line, start, len(cells[column]), line_text)

    def make_extra_cells_error(self, location: SourceLocation) -> InputError:
        return InputError(
            "this line has more cells than the header has names",
            f"Look for an extra {_SEPARATOR_NAMES[self.separator]}, or for a missing line break.",
            location,
            code=ErrorCode.FILE_FORMAT,
        )

    def _diagnose_parser_error(self, first_row: int, has_open_quote: bool) -> InputError:
        """Return an error that locates the line that pandas could not parse."""
        line = 0
        for line, row in islice(self.iter_rows(), first_row, None):
            if len(row) > self.padded_column_count and not has_open_quote:
                location = SourceLocation(self.file_name, line, line_text=self.separator.join(row))
                return self.make_extra_cells_error(location)
        return _make_open_quote_error(SourceLocation(self.file_name, line))


def parse_cell_grid(input_file: InputFile) -> CellGrid:
    """Detect the separator and the header of `input_file`. Only its first rows are parsed."""
    file_name, content, is_workbook = input_file
    location = SourceLocation(file_name)
    if code_fence := re.match(rb"\s*```", content):  # The table was pasted from Markdown.
        content = content[code_fence.end() :].rstrip().removesuffix(b"```")
    lines = content[:_HEAD_BYTES].splitlines(keepends=True)[:_MAX_HEAD_LINES]
    decoded_lines = [line.decode(errors="ignore") for line in lines]
    try:
        separator = "," if is_workbook else layout.find_separator(decoded_lines)
        numbered_rows = layout.parse_head_rows(decoded_lines, separator)
    except csv.Error as error:
        raise _make_open_quote_error(location) from error
    rows = [row for _, row in numbered_rows]
    if not any(map(any, rows)):
        raise InputError(
            "the file is empty", "Check that it was saved.", location, code=ErrorCode.FILE_FORMAT
        )
    if max(map(len, rows)) > MAX_COLUMN_COUNT:
        raise InputError(
            f"the table has more than {MAX_COLUMN_COUNT:,} columns",
            "Put each cycle on a separate row.",
            location,
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    end_offsets = [sum(map(len, lines[:last_line])) for last_line, _ in numbered_rows]
    return CellGrid(
        file_name=file_name,
        content=content,
        separator=separator,
        head_rows=rows,
        row_offsets=[0, *end_offsets],
        header_row=layout.find_header_row(rows),
        is_workbook=is_workbook,
    )


def _make_open_quote_error(location: SourceLocation) -> InputError:
    return InputError(
        "a quotation mark is opened and never closed",
        "Close it, or delete the line if it is half written.",
        location,
        code=ErrorCode.FILE_FORMAT,
    )
