"""The cut points of the product of two programs, and the edges between them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import CodeLine
from patterncc.verify.equivalence.alignment import LoopPair
from patterncc.verify.equivalence.execution import TermMemory
from patterncc.verify.equivalence.interface import SIDES, PairedInterface
from patterncc.verify.equivalence.terms import IntegerTerm

SCAN_START = -1  # the other cut points are numbered as the loops are
# Pseudo-cells at a loop head: the iteration number, and whether the loop has been left.
ITERATION_CELL = -2
FINISHED_CELL = -3
type ProductState = Sequence[TermMemory]  # by side


@dataclass
class CutPoint:
    variable_cells: tuple[set[int], set[int]]  # by side: those that can change between two visits
    unequal_cells: set[int] = field(default_factory=set)  # edited cells with their own variable


class EdgeCheck(NamedTuple):
    """A condition that must never hold: a new trap, or two merged terms that differ."""

    condition: IntegerTerm
    merged_line: CodeLine | None = None
    merged_cell: int | None = None


@dataclass(frozen=True)
class ProductEdge:
    """A path to `cut`, on which `assumptions` and `condition` hold and which ends in `state`."""

    cut: int
    state: ProductState
    assumptions: Sequence[IntegerTerm]
    condition: IntegerTerm
    checks: Sequence[EdgeCheck] = ()
    is_scan_end: bool = False


def create_cut_points(
    interface: PairedInterface, loops: Sequence[LoopPair], arrays: Sequence[Mapping[int, range]]
) -> dict[int, CutPoint]:
    reference_cells, edited_cells = (
        {
            machine_ir.ELAPSED.number,
            *program.clock_periods,
            *_list_assigned_cells(program.body, program, arrays[side]),
        }
        | {cell for signal in interface.list_inputs() for cell in signal.cells[side]}
        for side, program in enumerate(interface.programs)
    )
    cuts = {SCAN_START: CutPoint((reference_cells, edited_cells))}
    for cut, pair in enumerate(loops):
        reference_cells, edited_cells = (
            {
                FINISHED_CELL,
                *_list_assigned_cells(pair[side].body, interface.programs[side], arrays[side]),
            }
            for side in SIDES
        )
        cuts[cut] = CutPoint((reference_cells, edited_cells))
    return cuts


def _list_assigned_cells(
    block: machine_ir.Block, program: machine_ir.MachineProgram, arrays: Mapping[int, range]
) -> Iterator[int]:
    """Yield the cells that `block` is likely to write. Executing it finds any others."""
    for statement in machine_ir.walk_statements(block):
        match statement:
            case machine_ir.AssignStatement(machine_ir.MemoryCell(cell)):
                yield cell
            case machine_ir.AssignStatement(machine_ir.IndexedCell(first, size) as element):
                is_listing = program.step_count is not None
                yield from arrays.get(id(element), ()) if is_listing else range(first, first + size)
