"""Chooses the column of a table that holds each cycle's class."""

from patterncc.data.tables.column_names import infer_sensor_columns
from patterncc.data.tables.reader import DataTable
from patterncc.data.tables.sensor_columns import find_metadata_columns
from patterncc.ir.plant import Plant
from patterncc.support.diagnostics import SourceLocation
from patterncc.support.names import normalize_name

LABEL_COLUMN_NAMES = ("label", "class", "fault", "target")
_MAX_NUMBERED_CLASSES = 20


def resolve_label_column(
    table: DataTable, plant: Plant | None, label: str | None = None
) -> str | None:
    """Return the column `label`, or else the inferred column unless it is a sensor of `plant`."""
    if label:
        return table.find_column(label)
    column = infer_label_column(table)
    sensor_names = {normalize_name(name) for name in plant.sensors_by_name} if plant else set()
    return None if column is None or normalize_name(column) in sensor_names else column


def infer_label_column(table: DataTable) -> str | None:
    """Return the column of `table` that most probably holds classes, if there is one.

    The candidates, in order, are a column "label" that other columns such as remarks follow, the
    last column, and a column "class".
    """
    columns_by_key = {name.casefold(): name for name in table.column_names}
    last_column = table.column_names[-1]
    if "label" in columns_by_key and last_column.casefold() not in LABEL_COLUMN_NAMES:
        return columns_by_key["label"]
    if last_column and _can_hold_classes(table, last_column):
        return last_column
    return columns_by_key.get("class")


def _can_hold_classes(table: DataTable, column: str) -> bool:
    """Return False if `column` evidently holds readings or metadata."""
    if column.casefold() in LABEL_COLUMN_NAMES:
        return True
    if (
        len(table.column_names) == 1
        or column in find_metadata_columns(table).values()
        or table.factorize_column(column).is_date_column
    ):
        return False
    if table.is_nominal(column):
        return True
    sensors = infer_sensor_columns(table.column_names, set(), SourceLocation(table.file_name))
    is_scalar = any(
        sensor.is_scalar and sensor.columns_by_sample[1] == column for sensor in sensors
    )
    values = table.frame[column].dropna().unique()
    return (
        is_scalar
        and len(values) <= _MAX_NUMBERED_CLASSES
        and all(isinstance(value, str) or value % 1 == 0 for value in values)
    )
