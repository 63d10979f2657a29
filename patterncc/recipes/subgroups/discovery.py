"""Finds disjoint subgroups of a table by sequential covering, and describes each one."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patterncc.data.tables.reader import DataTable
from patterncc.ir.cycles import BoolArray, FloatArray
from patterncc.recipes.subgroups.columns import (
    SubgroupAttribute,
    SubgroupCondition,
    find_shortest_description,
    select_attributes,
    stack_face_ranks,
)
from patterncc.recipes.subgroups.search import RowSelection, find_best_selection
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.progress import Progress

_MIN_TIMEOUT = 1e-3  # seconds


@dataclass(frozen=True)
class Subgroup:
    """No subgroup has a quality above `bound`, which equals `quality` when `optimal`."""

    target: str
    quality: float
    bound: float
    optimal: bool
    rows: tuple[int, ...]  # indices into the table's data rows, from 0
    mean: float
    overall_size: int
    overall_mean: float
    intervals: dict[str, tuple[float, float]]  # the closed description on the numeric columns
    values: dict[str, str]  # the closed description on the text columns
    conditions: tuple[SubgroupCondition, ...]  # the shortest description of the same rows
    shortest_proven: bool
    notes: tuple[str, ...]  # on the rows and columns that were omitted

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def description(self) -> str:
        return " AND ".join(map(str, self.conditions)) or "all rows"

    def to_dict(self) -> dict[str, object]:
        """Return the JSON fields that describe the subgroup."""
        return {
            "target": self.target,
            "quality": self.quality,
            "bound": self.bound,
            "optimal": self.optimal,
            "rows": self.rows,
            "mean": self.mean,
            "overall_size": self.overall_size,
            "overall_mean": self.overall_mean,
            "intervals": self.intervals,
            "values": self.values,
            "conditions": [condition.to_dict() for condition in self.conditions],
            "shortest_proven": self.shortest_proven,
            "notes": self.notes,
            "size": self.size,
            "description": self.description,
        }


@dataclass(frozen=True, eq=False)
class _SubgroupDataset:
    target: str
    measured_mask: BoolArray  # the table's rows that have a target value
    target_values: FloatArray
    attributes: list[SubgroupAttribute]
    notes: tuple[str, ...]


def discover_subgroups(
    table: DataTable,
    target: str,
    *,
    size_exponent: float,
    count: int,
    minimize: bool,
    min_size: int,
    timeout: float,
    use: Sequence[str],
    ignore: Sequence[str],
    progress: Progress,
) -> tuple[Subgroup, ...]:
    """Return 1 to `count` subgroups. Each is the best that shares no row with an earlier one."""
    if count < 1:
        raise InputError(
            f"the count is {count}",
            "Ask for at least one subgroup.",
            code=ErrorCode.INVALID_VALUE,
            parameter="count",
        )
    dataset = _build_dataset(table, table.find_column(target), use, ignore)
    ranks = stack_face_ranks(dataset.attributes)
    signed_target = -dataset.target_values if minimize else dataset.target_values
    covered_mask = np.zeros(len(signed_target), np.bool_)
    subgroups: list[Subgroup] = []
    remaining_time = timeout
    for remaining_count in range(count, 0, -1):
        # Each search but the last may use half of the remaining time, so the first gets most.
        search_timeout = remaining_time / min(remaining_count, 2)
        start_time = time.monotonic()
        selection = find_best_selection(
            ranks,
            signed_target,
            size_exponent=size_exponent,
            min_size=min_size,
            timeout=search_timeout,
            progress=progress,
            excluded_mask=covered_mask,
        )
        if selection.quality > 0 or not subgroups:
            subgroups.append(_describe_selection(dataset, selection))
        if selection.quality <= 0:
            break
        covered_mask |= selection.row_mask
        elapsed = min(search_timeout, time.monotonic() - start_time)
        remaining_time = max(remaining_time - elapsed, _MIN_TIMEOUT)
    return tuple(subgroups)


def _build_dataset(
    table: DataTable, target: str, use: Sequence[str], ignore: Sequence[str]
) -> _SubgroupDataset:
    values = table.parse_numbers(target)
    measured_mask = ~np.isnan(values)
    if not measured_mask.any():
        raise InputError(
            f'the target "{target}" is blank in every row',
            "Fill in the results, or name another column.",
            SourceLocation(table.file_name),
            code=ErrorCode.INSUFFICIENT_DATA,
            parameter="target",
        )
    attributes, notes = select_attributes(table, target, measured_mask, use, ignore)
    if blank_count := int((~measured_mask).sum()):
        notes.append(f'Left out {blank_count} of {len(values)} rows, in which "{target}" is blank.')
    if np.ptp(values[measured_mask]) == 0:
        notes.append(f'"{target}" is the same in every row, so no subgroup stands out.')
    return _SubgroupDataset(target, measured_mask, values[measured_mask], attributes, tuple(notes))


def _describe_selection(dataset: _SubgroupDataset, selection: RowSelection) -> Subgroup:
    row_mask = selection.row_mask
    intervals = {}
    values = {}
    for attribute in dataset.attributes:
        tightest = attribute.get_tightest_condition(row_mask)
        if tightest is None:
            continue
        if tightest.low is not None and tightest.high is not None:
            intervals[tightest.column] = (tightest.low, tightest.high)
        if tightest.value is not None:
            values[tightest.column] = tightest.value
    conditions, is_shortest = find_shortest_description(dataset.attributes, row_mask)
    return Subgroup(
        target=dataset.target,
        quality=selection.quality,
        bound=selection.upper_bound,
        optimal=selection.is_optimal,
        rows=tuple(np.flatnonzero(dataset.measured_mask)[row_mask].tolist()),
        mean=float(dataset.target_values[row_mask].mean()),
        overall_size=len(dataset.target_values),
        overall_mean=float(dataset.target_values.mean()),
        intervals=intervals,
        values=values,
        conditions=conditions,
        shortest_proven=is_shortest,
        notes=dataset.notes,
    )
