"""Reads the cycles of a table together with their classes, groups and start times."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from patterncc.data.tables.cycle_times import (
    estimate_cycles_per_day,
    infer_start_seconds,
    read_start_seconds,
)
from patterncc.data.tables.groups import find_group_column, is_simulated_table
from patterncc.data.tables.identifier_columns import CounterColumn, find_counter_columns
from patterncc.data.tables.label_column import resolve_label_column
from patterncc.data.tables.reader import DataTable
from patterncc.data.tables.sensor_columns import read_class_labels, to_cycles
from patterncc.ir.cycles import Cycles, FloatArray, IntArray
from patterncc.ir.plant import Plant
from patterncc.mining.preprocessing import build_no_labels_error, format_label_hint
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.names import normalize_name
from patterncc.support.parameters import format_parameter


@dataclass(frozen=True, eq=False)
class LabelledTable:
    """A table's cycles, with the information in its other columns."""

    table: DataTable
    cycles: Cycles
    labels: list[str]  # "" for an unlabelled cycle
    labelled_rows: IntArray  # in chronological order, if the start times are known
    start_seconds: FloatArray | None  # NaN for an unknown start time
    group_column: str | None
    counter_columns: tuple[CounterColumn, ...]
    label_notes: tuple[str, ...] = ()  # they name the class column, if it was inferred

    @property
    def file_name(self) -> str:
        return Path(self.table.file_name).name

    @property
    def location(self) -> SourceLocation:
        return SourceLocation(self.table.file_name)

    @property
    def is_simulated(self) -> bool:
        return is_simulated_table(self.table)

    @property
    def ordered_labels(self) -> list[str]:
        """The label of each of `labelled_rows`."""
        return [self.labels[row] for row in self.labelled_rows.tolist()]

    @property
    def groups(self) -> IntArray | None:
        """The group of each of `labelled_rows`, numbered in order of first occurrence."""
        if self.group_column is None:
            return None
        group_names = self.table.get_texts(self.group_column)[self.labelled_rows]
        return np.asarray(pd.factorize(group_names)[0])

    @property
    def cycles_per_day(self) -> float | None:
        return estimate_cycles_per_day(self.table, self.start_seconds)

    @property
    def counter_names(self) -> frozenset[str]:
        return frozenset(counter.name for counter in self.counter_columns)


def read_labelled_table(
    table: DataTable,
    plant: Plant | None,
    *,
    label: str | None = None,
    group: str | None = None,
    date_order: str | None = None,
    default_label: str | None = None,
) -> LabelledTable:
    """Read `table` for scoring. If it has no class column, every cycle has `default_label`."""
    hint = f"If no cycle has a fault, give {format_parameter('normal', 'normal')}."
    label_column, labels = read_labels(table, plant, label, default_label, hint)
    labelled_table = build_labelled_table(table, plant, label_column, labels, group, date_order)
    if labelled_table.start_seconds is None:  # raise the error of an unreadable `start_time`
        read_start_seconds(table, _resolve_date_order(date_order, plant))
    if label:
        return labelled_table
    return replace(labelled_table, label_notes=describe_inferred_label_column(table, label_column))


def read_labels(
    table: DataTable,
    plant: Plant | None,
    label: str | None,
    default_label: str | None,
    missing_column_hint: str,
) -> tuple[str | None, list[str]]:
    """Return the class column and its labels, or None and `default_label` for every cycle."""
    if label_column := resolve_label_column(table, plant, label):
        return label_column, read_class_labels(table, label_column).tolist()
    if default_label:
        return None, [default_label] * len(table.frame)
    raise InputError(
        f'the last column, "{table.column_names[-1]}", does not hold classes',
        f"{format_label_hint()} {missing_column_hint}",
        SourceLocation(table.file_name),
        code=ErrorCode.MISSING_VALUE,
        parameter="label",
    )


def build_labelled_table(
    table: DataTable,
    plant: Plant | None,
    label_column: str | None,
    labels: list[str],
    group: str | None = None,
    date_order: str | None = None,
) -> LabelledTable:
    """Combine `table` with `labels`, and infer its groups, counters and start times."""
    rows = np.flatnonzero([label != "" for label in labels])
    if not len(rows):
        raise build_no_labels_error(SourceLocation(table.file_name))
    if group:
        group_column: str | None = table.find_column(group)
    else:
        group_column = find_group_column(table, rows, label_column)
    cycles = to_cycles(table, plant, filter(None, [label_column, group_column]))
    counters = tuple(find_counter_columns(table, cycles, labels, plant))
    start_seconds = _find_start_seconds(
        table, plant, label_column, counters, _resolve_date_order(date_order, plant)
    )
    if start_seconds is not None:
        # A cycle with no time, such as the first that `capture` reads, takes its neighbour's.
        filled_seconds = pd.Series(start_seconds).ffill().bfill().to_numpy()
        rows = rows[np.argsort(filled_seconds[rows], kind="stable")]
    return LabelledTable(
        table=table,
        cycles=cycles,
        labels=labels,
        labelled_rows=rows,
        start_seconds=start_seconds,
        group_column=group_column,
        counter_columns=counters,
    )


def _resolve_date_order(date_order: str | None, plant: Plant | None) -> str | None:
    if date_order:
        return date_order
    return plant.log.date_order if plant else None


def _find_start_seconds(
    table: DataTable,
    plant: Plant | None,
    label_column: str | None,
    counters: Sequence[CounterColumn],
    date_order: str | None,
) -> FloatArray | None:
    """Return the times in `start_time`, or else in a time stamp column, or None."""
    try:
        start_seconds = read_start_seconds(table, date_order)
    except InputError:
        return None
    if start_seconds is not None:
        return start_seconds
    if plant:  # `counters` then covers only the plant's sensors, so search the other columns
        with suppress(InputError):
            all_cycles = to_cycles(table, None, filter(None, [label_column]), required_sensors=())
            counters = [
                counter
                for counter in find_counter_columns(
                    table, all_cycles, [""] * all_cycles.count, None
                )
                if counter.name not in plant.sensors_by_name
            ]
    return infer_start_seconds(table, counters, date_order)


def describe_inferred_label_column(table: DataTable, label_column: str | None) -> tuple[str, ...]:
    """Return a note that names `label_column`, unless it is the last and the only "label"."""
    if not label_column:
        return ()
    candidates = [name for name in table.column_names if normalize_name(name) in ("label", "class")]
    is_unambiguous = (
        candidates == [label_column]
        and label_column == table.column_names[-1]
        and normalize_name(label_column) == "label"
    )
    if is_unambiguous:
        return ()
    return (f'The classes come from the column "{label_column}". See {format_parameter("label")}.',)
