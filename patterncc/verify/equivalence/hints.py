"""Collects from the edited lines what a run should try: their constants and retained variables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from patterncc.simulator import machine_ir
from patterncc.verify.equivalence.alignment import strip_line
from patterncc.verify.equivalence.interface import EDITED, REFERENCE, PairedInterface
from patterncc.verify.equivalence.traversal import list_values, walk_value

_MAX_CONSTANTS = 12


class EditHints(NamedTuple):
    constants: Sequence[int]  # with their neighbours; tried as readings, presets, ages and waits
    # Those of Structured Text that keep a copy of the state, of which a runtime may lose a part.
    retained_variables: Sequence[str]


def collect_hints(interface: PairedInterface) -> EditHints:
    reference, edited = interface.programs
    parts = list(_list_edited_parts(interface))
    constants = {part: None for _, part in parts if isinstance(part, int) and abs(part) > 1}
    constants.pop(2**16, None)
    cells = {
        part.number if side == REFERENCE else interface.partner_cells.get(part.number)
        for side, part in parts
        if isinstance(part, machine_ir.MemoryCell)
    }
    for name in interface.fields:
        cells.difference_update(interface.get_internal_cells(name))
    variables = (reference.get_variable(cell) for cell in sorted(reference.retained_cells & cells))
    shared_names = {variable.name for variable in edited.variables if variable.size == 1}
    first_constants = list(constants)[:_MAX_CONSTANTS]
    is_structured_text = reference.step_count is None
    return EditHints(
        constants=[constant + step for constant in first_constants for step in (-1, 0, 1)],
        retained_variables=[
            variable.name
            for variable in variables
            if is_structured_text and variable.size == 1 and variable.name in shared_names
        ],
    )


def _list_edited_parts(interface: PairedInterface) -> Iterator[tuple[int, machine_ir.Expression]]:
    """Yield each expression that only one side has, with that side."""
    keyed_values = [
        [
            ((strip_line(line, program), _get_shape(value)), value)
            for line, value in list_values(program.body)
        ]
        for program in interface.programs
    ]
    counts = [Counter(key for key, _ in side) for side in keyed_values]
    for side in (EDITED, REFERENCE):
        for key, value in keyed_values[side]:
            if counts[REFERENCE][key] != counts[EDITED][key]:
                yield from ((side, part) for part in walk_value(value))


def _get_shape(value: machine_ir.Expression) -> tuple[object, ...]:
    """Return `value` without its cell numbers, which an edit elsewhere can shift."""
    return tuple(map(_get_node_label, walk_value(value)))


def _get_node_label(node: machine_ir.Expression) -> object:
    match node:
        case int():
            return node
        case machine_ir.ArithmeticExpression(operator) | machine_ir.LogicExpression(operator):
            return operator
        case machine_ir.CompareExpression(relation):
            return relation
    return type(node)
