"""Converts the columns of a table to the sensor series of cycles, and back."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from patterncc.data.tables.cell_values import TextArray
from patterncc.data.tables.column_names import (
    SensorColumns,
    format_column_name,
    infer_sensor_columns,
    match_sensor_columns,
)
from patterncc.data.tables.reader import DataTable, to_data_table
from patterncc.data.units import check_unit
from patterncc.ir.cycles import Cycles, FloatArray, Series
from patterncc.ir.formatting import METADATA_COLUMNS
from patterncc.ir.plant import Plant
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.names import normalize_label, normalize_name

_TYPO_RARITY = 10  # a variant of a label is a typo if the usual form is this many times as frequent


@dataclass(frozen=True, eq=False)
class LabelledCycles:
    """Cycles with their class labels and their source table, which has one row for each cycle."""

    cycles: Cycles
    labels: TextArray  # the source text; "" for an unlabelled cycle
    label_column: str
    table: DataTable


def to_labelled_cycles(
    data: DataTable | pd.DataFrame, plant: Plant | None = None, label: str | None = None
) -> LabelledCycles:
    """Convert `data` to cycles, with the classes in the column `label`, or else in the last one."""
    table = to_data_table(data)
    label_column = table.find_column(label) if label else table.column_names[-1]
    return LabelledCycles(
        cycles=to_cycles(table, plant, excluded_columns=[label_column]),
        labels=read_class_labels(table, label_column),
        label_column=label_column,
        table=table,
    )


def read_class_labels(table: DataTable, column: str) -> TextArray:
    """Return the text of `column`. Raise InputError at a typo, such as one "Leak" among "leak"."""
    labels = table.get_texts(column)
    most_common_by_key: dict[str, tuple[str, int]] = {}
    for label, count in Counter(labels.tolist()).most_common():
        usual_label, usual_count = most_common_by_key.setdefault(
            normalize_label(label), (label, count)
        )
        is_rare = count == 1 or count < usual_count / _TYPO_RARITY
        if label and usual_label and usual_label != label and is_rare:
            raise InputError(
                f'the class "{label}" is also written "{usual_label}"',
                "Use one spelling, or give the two classes different names.",
                table.get_location(int((labels == label).argmax()), column),
                code=ErrorCode.AMBIGUOUS_INPUT,
            )
    return labels


def to_cycles(
    frame: DataTable | pd.DataFrame,
    plant: Plant | None = None,
    excluded_columns: Iterable[object] = (),
    required_sensors: Collection[str] | None = None,
) -> Cycles:
    """Convert each row of `frame` to a cycle. With a DataTable, errors give the line in the file.

    If `required_sensors` is not None, an invalid cell in any other sensor is not an error, and
    makes all readings of that sensor blank.
    """
    table = to_data_table(frame)
    excluded_keys = {normalize_name(str(name)) for name in excluded_columns}
    all_series = []
    for columns in _find_sensor_columns(table, plant, excluded_keys):
        if plant:
            sensor = plant.sensors_by_name[columns.sensor_name]
            is_nominal = bool(sensor.nominal_values)
            for column in columns.columns_by_sample.values():
                heading = table.headings.get(column, column)
                check_unit(heading, sensor.unit, SourceLocation(table.file_name))
        else:
            is_nominal = columns.is_scalar and table.is_nominal(columns.columns_by_sample[1])
        read_series = _read_nominal_series if is_nominal else _read_numeric_series
        try:
            all_series.append(read_series(table, columns))
        except InputError:
            if required_sensors is None or columns.sensor_name in required_sensors:
                raise
            blank_readings = np.full((len(columns.columns_by_sample), len(table.frame)), np.nan)
            all_series.append(_make_series(columns, blank_readings))
    return Cycles(tuple(all_series), len(table.frame))


def find_metadata_columns(table: DataTable) -> dict[str, str]:
    """Map each name in METADATA_COLUMNS that `table` has to the name of its column."""
    return {
        normalize_name(name): name
        for name in table.column_names
        if normalize_name(name) in METADATA_COLUMNS
    }


def _find_sensor_columns(
    table: DataTable, plant: Plant | None, excluded_keys: set[str]
) -> list[SensorColumns]:
    location = SourceLocation(table.file_name)
    columns = [name for name in table.column_names if normalize_name(name) not in excluded_keys]
    if plant:
        return match_sensor_columns(columns, plant, location)
    date_columns = set()
    nominal_columns = set()
    for column in columns:
        dtype = table.frame[column].dtype
        if dtype == np.float64:
            continue
        cells = table.factorize_column(column)
        if cells.is_date_column:
            date_columns.add(column)
        # A column with one word in every row, such as "Bad", is a failed sensor and not nominal.
        has_several_values = len(cells.distinct_texts) > 2  # one of the texts is the blank
        is_categorical = isinstance(dtype, pd.CategoricalDtype)
        if is_categorical or (has_several_values and table.is_nominal(column)):
            nominal_columns.add(column)
    sensor_columns = [
        column
        for column in columns
        if normalize_name(column) not in METADATA_COLUMNS and column not in date_columns
    ]
    return infer_sensor_columns(sensor_columns, nominal_columns, location)


def _make_series(
    columns: SensorColumns, readings: FloatArray, nominal_values: tuple[str, ...] = ()
) -> Series:
    return Series(
        name=columns.sensor_name,
        samples=tuple(columns.columns_by_sample),
        readings=readings,
        is_scalar=columns.is_scalar,
        nominal_values=nominal_values,
    )


def _read_numeric_series(table: DataTable, columns: SensorColumns) -> Series:
    return _make_series(columns, table.parse_readings(columns.columns_by_sample.values()))


def _read_nominal_series(table: DataTable, columns: SensorColumns) -> Series:
    """Encode the texts in `columns`. They are sorted, so the codes do not depend on row order."""
    factorized = [table.factorize_column(column) for column in columns.columns_by_sample.values()]
    values = sorted({text for cells in factorized for text in cells.distinct_texts if text})
    readings_by_value = {value: float(code) for code, value in enumerate(values, 1)}
    rows = []
    for cells in factorized:
        distinct_readings = [readings_by_value.get(text, np.nan) for text in cells.distinct_texts]
        rows.append(np.array(distinct_readings)[cells.codes])
    return _make_series(columns, np.array(rows), tuple(values))


def to_frame(cycles: Cycles) -> pd.DataFrame:
    """Return a row for each of `cycles`, with columns from which `to_cycles` restores them."""
    sensor_names = [series.name for series in cycles.series]
    columns: dict[str, object] = {}
    for series in cycles.series:
        for sample, readings in zip(series.samples, series.readings, strict=True):
            if series.is_scalar:
                name = series.name
            else:
                name = format_column_name(series.name, sample, sensor_names)
            if series.nominal_values:
                codes = np.nan_to_num(readings).astype(np.int64) - 1
                columns[name] = pd.Categorical.from_codes(codes, pd.Index(series.nominal_values))
            else:
                columns[name] = readings
    return pd.DataFrame(columns, index=range(cycles.count))
