"""Selects the columns of a table that can describe a subgroup, and builds conditions on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patterncc.data.tables.cell_values import TextArray
from patterncc.data.tables.reader import DataTable
from patterncc.ir.cycles import BoolArray, FloatArray
from patterncc.ir.formatting import METADATA_COLUMNS, quote_text
from patterncc.recipes.subgroups.rank_boxes import Int32Array, rank_numeric_columns
from patterncc.recipes.subgroups.set_cover import find_minimum_face_cover
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.names import normalize_name
from patterncc.support.parameters import format_parameter

MAX_CATEGORIES = 50
_IDENTIFIER_COLUMNS = (*METADATA_COLUMNS, "trial", "id")


@dataclass(frozen=True)
class SubgroupCondition:
    """Inclusive limits on a number, or one `value` of a text. A blank cell never satisfies it."""

    column: str
    low: float | None = None
    high: float | None = None
    value: str | None = None

    def __str__(self) -> str:
        if self.value is not None:
            return f"{self.column} = {quote_text(self.value)}"
        low, high = (repr(limit).removesuffix(".0") for limit in (self.low, self.high))
        if self.low is None:
            return f"{self.column} <= {high}"
        if self.high is None:
            return f"{self.column} >= {low}"
        return f"{self.column} = {low}" if low == high else f"{low} <= {self.column} <= {high}"

    def to_dict(self) -> dict[str, object]:
        return {"column": self.column, "low": self.low, "high": self.high, "value": self.value}


@dataclass(frozen=True, eq=False)
class SubgroupAttribute:
    name: str
    values: FloatArray | TextArray
    face_ranks: Int32Array

    def get_tightest_condition(self, row_mask: BoolArray) -> SubgroupCondition | None:
        """Return the tightest condition that all rows of `row_mask` satisfy, if there is one."""
        values = self.values[row_mask]
        if values.dtype != np.float64:
            has_one_value = values[0] and (values == values[0]).all()
            return SubgroupCondition(self.name, value=str(values[0])) if has_one_value else None
        low, high = float(values.min()), float(values.max())
        return None if np.isnan(low) else SubgroupCondition(self.name, low, high)


def select_attributes(
    table: DataTable, target: str, row_mask: BoolArray, use: Sequence[str], ignore: Sequence[str]
) -> tuple[list[SubgroupAttribute], list[str]]:
    """Return the attributes over `row_mask`, and a note on each automatically omitted column."""
    requested_columns = {table.find_column(name) for name in use}
    ignored_columns = {table.find_column(name) for name in ignore}
    if target in requested_columns:
        raise InputError(
            f'"{target}" is the target',
            "Describe subgroups by other columns.",
            code=ErrorCode.CONFLICT,
            parameter="use",
        )
    attributes = []
    notes = []
    for name in table.column_names:
        if name == target or name in ignored_columns:
            continue
        if requested_columns:
            if name in requested_columns:
                attributes.append(_build_attribute(table, name, row_mask))
        elif reason := _get_omission_reason(table, name):
            notes.append(f'Left out the column "{name}": {reason}.')
        else:
            attributes.append(_build_attribute(table, name, row_mask))
    if not attributes:
        hint = f"Add a column for each setting, or choose some with {format_parameter('use')}."
        raise InputError(
            "no column is left to describe a subgroup",
            "\n".join([*notes, hint]),
            SourceLocation(table.file_name),
            code=ErrorCode.INSUFFICIENT_DATA,
            parameter="use",
        )
    return attributes, notes


def stack_face_ranks(attributes: Sequence[SubgroupAttribute]) -> Int32Array:
    return np.concatenate([attribute.face_ranks for attribute in _sort_by_name(attributes)])


def find_shortest_description(
    attributes: Sequence[SubgroupAttribute], row_mask: BoolArray
) -> tuple[tuple[SubgroupCondition, ...], bool]:
    """Return the fewest limits that select `row_mask`, and whether they are proven the fewest."""
    cover, is_proven = find_minimum_face_cover(stack_face_ranks(attributes), row_mask)
    conditions = {}
    first_face = 0
    for attribute in _sort_by_name(attributes):
        faces = range(first_face, first_face + len(attribute.face_ranks))
        is_used = any(face in faces for face in cover)
        if is_used and (tightest := attribute.get_tightest_condition(row_mask)):
            conditions[attribute] = SubgroupCondition(
                column=tightest.column,
                low=tightest.low if first_face in cover else None,
                high=tightest.high if first_face + 1 in cover else None,
                value=tightest.value,
            )
        first_face = faces.stop
    used_attributes = (attribute for attribute in attributes if attribute in conditions)
    return tuple(conditions[attribute] for attribute in used_attributes), is_proven


def _get_omission_reason(table: DataTable, name: str) -> str | None:
    if normalize_name(name) in _IDENTIFIER_COLUMNS:
        return "it is bookkeeping"
    if table.frame[name].dtype == np.float64:
        return None
    if table.factorize_column(name).is_date_column:
        return "it holds dates"
    if table.is_nominal(name) and table.frame[name].nunique() > MAX_CATEGORIES:
        return f"it holds more than {MAX_CATEGORIES} different texts"
    return None


def _build_attribute(table: DataTable, name: str, row_mask: BoolArray) -> SubgroupAttribute:
    if not table.is_nominal(name):
        numbers = table.parse_numbers(name)[row_mask]
        return SubgroupAttribute(name, numbers, rank_numeric_columns(numbers[:, None]))
    texts = table.get_texts(name)[row_mask]
    categories = sorted(set(texts) - {""})
    if len(categories) > MAX_CATEGORIES:
        raise InputError(
            f'the column "{name}" holds more than {MAX_CATEGORIES} different texts',
            "Group them, or leave the column out.",
            SourceLocation(table.file_name),
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    face_ranks = np.array([texts != category for category in categories], np.int32)
    return SubgroupAttribute(name, texts, face_ranks.reshape(-1, len(texts)))


def _sort_by_name(attributes: Sequence[SubgroupAttribute]) -> list[SubgroupAttribute]:
    """Sort `attributes`, so that the order of a table's columns never breaks a tie."""
    return sorted(attributes, key=lambda attribute: normalize_name(attribute.name))
