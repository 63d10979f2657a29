"""Reads a CSV, Excel or ARFF file, or a data frame, into a table with typed columns."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_complex_dtype, is_numeric_dtype
lazy import arff

from patterncc.data import numbers
from patterncc.data.input_files import read_input_file
from patterncc.data.tables import validation
from patterncc.data.tables.cell_values import FactorizedColumn, TextArray
from patterncc.data.tables.grid import CellGrid, parse_cell_grid
from patterncc.ir.cycles import FloatArray
from patterncc.ir.formatting import METADATA_COLUMNS
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation, suggest_name
from patterncc.support.files import PathLike
from patterncc.support.names import normalize_name

_ARFF_DECLARATION = re.compile(rb"(?im)^[ \t]*@relation\s")
_ARFF_SEARCH_BYTES = 2**16


@dataclass(frozen=True, eq=False)
class DataTable:
    """A table whose rows are indexed from 0. A column holds floats or text, and a blank is NaN.

    A numeric column that contains a typo remains text. It is an error only in `parse_numbers`.
    """

    frame: pd.DataFrame
    file_name: str
    get_location: Callable[[int, str], SourceLocation]  # takes a row index and a column name
    read_raw_column: Callable[[str], pd.Series]  # returns a column with its numbers unparsed
    decimal_separators: set[str] = field(default_factory=lambda: {"."})
    headings: Mapping[str, str] = field(default_factory=dict)  # by name; they include unit rows

    @property
    def column_names(self) -> list[str]:
        return list(self.frame.columns)

    @property
    def text_column_names(self) -> list[str]:
        return [name for name in self.column_names if self.frame[name].dtype != np.float64]

    def find_column(self, name: str) -> str:
        """Return the column that matches `name`, ignoring letter case and spacing."""
        key = normalize_name(name)
        matches = [column for column in self.column_names if normalize_name(column) == key]
        if name in matches:
            return name
        if len(matches) == 1:
            return matches[0]
        raise InputError(
            f'the table has no column "{name}"',
            suggest_name(name, self.column_names),
            SourceLocation(self.file_name),
            code=ErrorCode.UNKNOWN_NAME,
        )

    def factorize_column(self, column: str) -> FactorizedColumn:
        return FactorizedColumn.from_series(column, self.read_raw_column(column))

    def get_texts(self, column: str) -> TextArray:
        """Return the source text of each cell in `column`, with "" for a blank."""
        return self.factorize_column(column).to_texts()

    def parse_numbers(self, column: str) -> FloatArray:
        """Return `column` as finite numbers or NaN. Raise InputError at any other cell."""
        if self.frame[column].dtype == np.float64:
            values: FloatArray = self.frame[column].to_numpy()
        else:
            values = self.factorize_column(column).to_numbers(
                self.decimal_separators, lambda row: self.get_location(row, column)
            )
        if (is_infinite := np.isinf(values)).any():
            raise InputError(
                f'the column "{column}" holds infinity, which is not a reading',
                "Correct it, or leave the cell empty.",
                self.get_location(int(is_infinite.argmax()), column),
                code=ErrorCode.INVALID_VALUE,
            )
        return values

    def parse_readings(self, columns: Iterable[str]) -> FloatArray:
        """Return a row of numbers for each of `columns`. Adjacent float columns are not copied."""
        values_by_column = {column: self.parse_numbers(column) for column in columns}
        block = self.frame[list(values_by_column)]
        if (block.dtypes == np.float64).all():
            return np.ascontiguousarray(block.to_numpy().T)
        return np.array(list(values_by_column.values()))

    def is_nominal(self, column: str) -> bool:
        dtype = self.frame[column].dtype
        if isinstance(dtype, pd.CategoricalDtype):
            return True
        return dtype != np.float64 and not self.factorize_column(column).is_numeric_column


def read_table(
    path: PathLike, encoding: str | None = None, *, allow_empty: bool = False
) -> DataTable:
    """Read the table at `path`. With `allow_empty`, a header without rows is not an error."""
    input_file = read_input_file(path, encoding)
    if _ARFF_DECLARATION.search(input_file.content[:_ARFF_SEARCH_BYTES]):
        return _parse_arff(input_file.content.decode(), input_file.file_name)
    return _convert_grid(parse_cell_grid(input_file), allow_empty)


def to_data_table(data: DataTable | pd.DataFrame, file_name: str = "the data") -> DataTable:
    """Convert a frame to a table. Categorical columns are nominal, and booleans are 0 and 1."""
    if isinstance(data, DataTable):
        return data
    names = [str(name) for name in data.columns]
    validation.check_unique_names(names, SourceLocation(file_name))
    raw_frame = data.set_axis(names, axis="columns").reset_index(drop=True)

    def get_location(row: int, column: str) -> SourceLocation:
        return SourceLocation(f"{file_name}, row {row + 1}")

    return DataTable(
        frame=_convert_columns(raw_frame, decimal_separators={"."}),
        file_name=file_name,
        get_location=get_location,
        read_raw_column=raw_frame.__getitem__,
    )


def _convert_grid(grid: CellGrid, allow_empty: bool) -> DataTable:
    validation.check_header(grid)
    names = grid.column_names
    last_column = max(index for index, name in enumerate(names) if name)
    # Metadata and class labels keep their source text, even if they look like numbers.
    text_columns = [
        index
        for index, name in enumerate(names)
        if index == last_column or normalize_name(name) in METADATA_COLUMNS
    ]
    body = validation.select_data_rows(grid.read_body(grid.first_data_row, text_columns), names)
    if not len(body) and allow_empty:
        return to_data_table(pd.DataFrame(columns=[name for name in names if name]), grid.file_name)
    if not len(body):
        raise InputError(
            "the table has a header but no rows",
            "Check that the export finished.",
            SourceLocation(grid.file_name),
            code=ErrorCode.INSUFFICIENT_DATA,
        )
    indices_by_name = validation.index_named_columns(grid, body, names)
    validation.refuse_summary_row(grid, body)
    validation.refuse_short_lines(grid, body, last_column)

    def get_location(row: int, column: str) -> SourceLocation:
        return grid.get_location(body.index[row], indices_by_name[column])

    @cache
    def read_raw_column(column: str) -> pd.Series:
        index = indices_by_name[column]
        if body[index].dtype != np.float64:
            return body[index]
        return grid.read_raw_columns(grid.first_data_row, [index])[index].loc[body.index]

    frame = body[list(indices_by_name.values())].set_axis(list(indices_by_name), axis="columns")
    decimal_separators = _detect_decimal_separators(grid, body)
    return DataTable(
        frame=_convert_columns(frame.reset_index(drop=True), decimal_separators),
        file_name=grid.file_name,
        get_location=get_location,
        read_raw_column=read_raw_column,
        decimal_separators=decimal_separators,
        headings={name: grid.headings[index] for name, index in indices_by_name.items()},
    )


def _detect_decimal_separators(grid: CellGrid, body: pd.DataFrame) -> set[str]:
    """Return the decimal separators that the head rows or the text columns of `body` require."""
    if grid.is_workbook:  # Its numeric cells give no evidence about numbers that are typed as text.
        return set()
    separators = grid.detect_decimal_separators(grid.first_data_row)
    for name, (_, column) in zip(grid.column_names, body.items(), strict=False):
        if not is_numeric_dtype(column) and (not separators or grid.separator == ";"):
            cells = FactorizedColumn.from_series(name, column)
            separators = separators or numbers.detect_decimal_separators(cells.number_candidates)
            # In a semicolon-separated file, a comma in a number may be a decimal separator.
            if separators and grid.separator == ";" and _has_number_with_only_commas(cells):
                separators = separators | {","}
    return separators


def _has_number_with_only_commas(cells: FactorizedColumn) -> bool:
    return any(
        candidates and "," in text and "." not in text
        for text, candidates in zip(cells.distinct_texts, cells.number_candidates, strict=True)
    )


def _convert_columns(frame: pd.DataFrame, decimal_separators: set[str]) -> pd.DataFrame:
    """Convert each column of `frame` to floats, text or categories."""
    non_float = frame.loc[:, frame.dtypes != np.float64]
    converted = {
        name: _convert_column(column, decimal_separators) for name, column in non_float.items()
    }
    parts = [frame.drop(columns=non_float.columns), pd.DataFrame(converted, copy=False)]
    return pd.concat(parts, axis="columns")[frame.columns]


def _convert_column(
    column: pd.Series, decimal_separators: set[str]
) -> FloatArray | TextArray | pd.Categorical:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical(column)
    if column.dtype == np.float32:  # 0.1 must remain 0.1, and not become 0.10000000149.
        return column.to_numpy().astype(str).astype(np.float64)
    if is_bool_dtype(column) or (is_numeric_dtype(column) and not is_complex_dtype(column)):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    cells = FactorizedColumn.from_series(str(column.name), column)
    if cells.is_numeric_column and not cells.non_numeric_codes:
        # `DataTable.parse_numbers` raises the error, with its location, if the column is used.
        with suppress(InputError):
            return cells.to_numbers(decimal_separators, lambda row: SourceLocation(""))
    return np.array([text or np.nan for text in cells.distinct_texts], dtype=object)[cells.codes]


def _parse_arff(text: str, file_name: str) -> DataTable:
    try:
        dataset = arff.loads("\n".join(line.strip() for line in text.splitlines()))
    except (arff.ArffException, ValueError, IndexError) as error:
        raise InputError(
            f"cannot read the ARFF file ({type(error).__name__})",
            "Check that line, or save the table from Weka as CSV.",
            SourceLocation(file_name, max(getattr(error, "line", 0), 0)),
            code=ErrorCode.FILE_FORMAT,
        ) from error
    if not dataset["data"]:
        raise InputError(
            "the table has no rows",
            "Add them below @data.",
            SourceLocation(file_name),
            code=ErrorCode.INSUFFICIENT_DATA,
        )
    columns: dict[str, pd.Categorical | pd.Series] = {}
    value_columns = zip(*dataset["data"], strict=True)
    for (name, attribute_type), values in zip(dataset["attributes"], value_columns, strict=True):
        if isinstance(attribute_type, list):  # the values of a nominal attribute
            columns[name] = pd.Categorical(values, list(dict.fromkeys(attribute_type)))
        else:
            columns[name] = pd.Series(values)
    return to_data_table(pd.DataFrame(columns), file_name)
