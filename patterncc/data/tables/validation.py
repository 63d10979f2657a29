"""Validates the header and the rows of a cell grid, and selects those that hold data."""

import re
from collections import Counter

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from patterncc.data.numbers import is_number
from patterncc.data.tables.cell_values import FactorizedColumn
from patterncc.data.tables.grid import CellGrid
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation

_SUMMARY_LABEL = re.compile(r"(?i)((grand|sub) ?)?(totals?|sum|summe|gesamt|mean|average):?")
_PANDAS_INDEX_NAME = "Unnamed: 0"
_MAX_SAMPLED_CELLS = 100


def check_header(grid: CellGrid) -> None:
    """Raise InputError if the header of `grid` is mostly numbers, or repeats a name."""
    names = grid.column_names
    location = grid.get_location(grid.header_row)
    number_count = sum(is_number(name) and name != str(index) for index, name in enumerate(names))
    non_empty_names = [name for name in names if name]
    if 2 * number_count > len(non_empty_names):
        raise InputError(
            "the table has no header",
            "Add a first row that names the columns, such as Ps1, Ps2, Ps3 and label.",
            location,
            code=ErrorCode.FILE_FORMAT,
        )
    check_unique_names(non_empty_names, location)


def check_unique_names(names: list[str], location: SourceLocation) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(
                f'{count} columns are named "{name}"',
                "Rename all but one.",
                location,
                code=ErrorCode.CONFLICT,
            )


def select_data_rows(body: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Return `body` without its empty rows and without the rows that repeat the header `names`."""
    is_empty = np.ones(len(body), dtype=np.bool_)
    is_header = is_empty.copy()
    for index, name in enumerate(_pad_names(names, body)):
        column = body[index]
        if is_numeric_dtype(column):
            is_empty &= column.isna().to_numpy()
            is_header &= not name
        elif is_empty.any() or is_header.any():
            texts = FactorizedColumn.from_series(name, column).to_texts()
            is_empty &= texts == ""
            is_header &= (texts == name) | (texts == f"\ufeff{name}")
    is_dropped = is_empty | is_header
    return body[~is_dropped] if is_dropped.any() else body


def index_named_columns(grid: CellGrid, body: pd.DataFrame, names: list[str]) -> dict[str, int]:
    """Return the index of each of `names`. Raise InputError if an unnamed column holds values.

    An unnamed first column is ignored, because it only numbers the rows.
    """
    indices_by_name = {}
    for index, name in enumerate(_pad_names(names, body)):
        if index == 0 and name in ("", _PANDAS_INDEX_NAME):
            continue
        if name:
            indices_by_name[name] = index
            continue
        has_value = FactorizedColumn.from_series(name, body[index]).to_texts() != ""
        if not has_value.any():
            continue
        location = grid.get_location(body.index[has_value.argmax()], index)
        if index >= len(names):
            raise grid.make_extra_cells_error(location)
        raise InputError(
            f"column {index + 1} has values but no name",
            "Name it or delete it.",
            location,
            code=ErrorCode.FILE_FORMAT,
        )
    return indices_by_name


def refuse_summary_row(grid: CellGrid, body: pd.DataFrame) -> None:
    """Raise InputError if the last row of `body` begins with a word such as "Total"."""
    column, first_cell = next(iter(body.iloc[-1].dropna().items()))
    is_summary_label = _SUMMARY_LABEL.fullmatch(str(first_cell).strip())
    if is_summary_label and len(body) > 2 and (body[column] == first_cell).sum() == 1:
        raise InputError(
            f'the last row, "{first_cell}", is a summary of the other rows',
            "Delete it.",
            grid.get_location(body.index[-1]),
            code=ErrorCode.FILE_FORMAT,
        )


def refuse_short_lines(grid: CellGrid, body: pd.DataFrame, last_column: int) -> None:
    """Raise InputError if a line has too few cells.

    A line may omit trailing text columns, but a missing number would shift the cells after it.
    An unterminated last line must be complete, because the file may have been truncated.
    """
    candidate_rows = set(body.index[body[last_column].isna()])
    if not candidate_rows or grid.is_workbook:
        return
    column_count = last_column + 1
    required_count = column_count
    while required_count > 1 and not _has_numbers(body[required_count - 1]):
        required_count -= 1
    unterminated_row = None if grid.has_final_line_ending else body.index[-1]
    for row, (_, cells) in enumerate(grid.iter_rows()):
        min_cell_count = column_count if row == unterminated_row else required_count
        if row in candidate_rows and len(cells) < min_cell_count:
            raise InputError(
                f"this line has {len(cells)} cells, but the header has {column_count}",
                "Complete it, or delete it if it is half written or not part of the table.",
                grid.get_location(row),
                code=ErrorCode.FILE_FORMAT,
            )


def _pad_names(names: list[str], body: pd.DataFrame) -> list[str]:
    """Extend `names` with an empty name for each padding column of `body`."""
    return names + [""] * (body.shape[1] - len(names))


def _has_numbers(column: pd.Series) -> bool:
    cells = FactorizedColumn.from_series("", column.dropna().head(_MAX_SAMPLED_CELLS))
    return any(cells.number_candidates)
