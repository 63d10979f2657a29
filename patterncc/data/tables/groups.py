"""Finds the column of runs, days or batches, within which cycles are correlated."""

import numpy as np
import pandas as pd

from patterncc.data.tables.reader import DataTable
from patterncc.data.tables.sensor_columns import find_metadata_columns
from patterncc.ir.cycles import IntArray

# Begins the name of each simulated run, so that a copy of the table is still recognized as
# simulated. Stored tables hold this text.
SIMULATED_RUN_PREFIX = "simulated"
_GROUP_COLUMNS = ("batch", "run", "day")
_SUFFICIENT_GROUP_COUNT = 5  # one for each of the default cross-validation folds


def find_group_column(table: DataTable, rows: IntArray, label: str | None) -> str | None:
    """Return the column that best groups `rows` for cross-validation, other than `label`.

    That is the column with the fewest groups that fill the folds, or else with the most groups.
    """
    columns = map(find_metadata_columns(table).get, _GROUP_COLUMNS)
    group_counts = {
        column: len(set(table.get_texts(column)[rows]))
        for column in columns
        if column and column != label
    }

    def rank_column(column: str) -> tuple[bool, int]:
        count = group_counts[column]
        return count < _SUFFICIENT_GROUP_COUNT, abs(count - _SUFFICIENT_GROUP_COUNT)

    candidates = [column for column, count in group_counts.items() if 1 < count <= len(rows) / 2]
    return min(candidates, key=rank_column, default=None)


def is_simulated_table(table: DataTable) -> bool:
    """Return whether any run in `table` comes from `patterncc simulate`."""
    column = find_metadata_columns(table).get("run")
    if column is None:
        return False
    return any(run_name.startswith(SIMULATED_RUN_PREFIX) for run_name in table.get_texts(column))


def compute_group_codes(table: DataTable, label: str | None = None) -> IntArray | None:
    """Return the group of each row, or None if `table` has no group column other than `label`."""
    column = find_group_column(table, np.arange(len(table.frame)), label)
    return None if column is None else np.asarray(pd.factorize(table.get_texts(column))[0])
