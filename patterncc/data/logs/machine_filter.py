"""Selects the rows of one machine from a log or a diary that covers several."""

from collections.abc import Collection

import numpy as np

from patterncc.data.logs.column_roles import format_column_parameter
from patterncc.data.tables.cell_values import FactorizedColumn
from patterncc.ir.cycles import BoolArray
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation, suggest_name
from patterncc.support.names import normalize_label
from patterncc.support.parameters import format_parameter

_MAX_LISTED_MACHINES = 10


def select_machine_rows(machine: str, column: FactorizedColumn) -> BoolArray:
    """Return a mask of the rows of `machine`. A row that is blank in `column` applies to all."""
    selected_keys = ("", normalize_label(machine))
    is_selected = [normalize_label(name) in selected_keys for name in column.distinct_texts]
    return np.array(is_selected)[column.codes]


def check_machine_exists(machine: str, names: Collection[str], source_description: str) -> None:
    """Raise InputError if `machine` is not in `names`, which come from `source_description`."""
    if normalize_label(machine) not in map(normalize_label, names):
        raise InputError(
            f'no row of {source_description} is about the machine "{machine}"',
            suggest_name(machine, sorted(filter(None, names)))
            or f"Name the column of machines with {format_column_parameter('machine')}.",
            code=ErrorCode.UNKNOWN_NAME,
            parameter="machine",
        )


def make_multiple_machines_error(column: FactorizedColumn, location: SourceLocation) -> InputError:
    names = sorted(filter(None, column.distinct_texts))[:_MAX_LISTED_MACHINES]
    return InputError(
        f'the column "{column.name}" names several machines: {", ".join(names)}',
        f"Choose one with {format_parameter('machine')}, or rename the column.",
        location,
        code=ErrorCode.AMBIGUOUS_INPUT,
        parameter="machine",
    )
