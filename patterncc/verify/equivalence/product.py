"""The verification conditions of one scan of the product of two programs (Floyd's method).

There is a cut point at the start of the scan, and one at the head of each paired loop from its
second iteration on. A cell that is claimed equal in both programs at a cut point gets one variable
for both, so identical statements on equal state give identical terms and need no solver. Each
edge into a cut point must then show that those cells are equal again.

Where an edited statement gives another term than its counterpart, the reference term is used
instead, and the edge must show that the two are equal (speculative reduction).
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from patterncc.abi.register_map import Command, Status
from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import CodeLine, IntegerRange
from patterncc.verify.equivalence.alignment import LoopPair, pair_lines
from patterncc.verify.equivalence.banks import ROW_WORDS, BankFormat
from patterncc.verify.equivalence.cut_points import (
    FINISHED_CELL,
    ITERATION_CELL,
    SCAN_START,
    EdgeCheck,
    ProductEdge,
    ProductState,
    create_cut_points,
)
from patterncc.verify.equivalence.events import MAX_SCAN_MS
from patterncc.verify.equivalence.execution import BREAK_FLAG_CELL, ScanExecutor, TermMemory
from patterncc.verify.equivalence.interface import EDITED, REFERENCE, SIDES, PairedInterface
from patterncc.verify.equivalence.terms import IntegerTerm, TermBuilder, get_bounds
from patterncc.verify.symbolic.solver import SolverUnknownError


@dataclass(frozen=True)
class _LoopIteration:
    """One side's arbitrary iteration of a loop."""

    head: TermMemory
    tail: TermMemory
    is_done_before: IntegerTerm
    is_done_after: IntegerTerm
    trap_count: int
    load_count: int
    merge_count: int


@dataclass(frozen=True)
class _ReferenceTrace:
    """The reference side's results, by line and occurrence, for the edited side to merge with."""

    terms: dict[tuple[CodeLine, int], IntegerTerm] = field(default_factory=dict)
    changed_cells: list[int] = field(default_factory=list)
    # Before each outermost statement: the memory, and the length of `changed_cells`.
    memories: dict[tuple[CodeLine, int], tuple[TermMemory, int]] = field(default_factory=dict)


class ProductProgram:
    def __init__(
        self,
        builder: TermBuilder,
        interface: PairedInterface,
        loops: Sequence[LoopPair],
        banks: BankFormat | None,
        arrays: Sequence[Mapping[int, range]],
    ) -> None:
        self.builder = builder
        self.interface = interface
        self.loops = loops
        self.cuts = create_cut_points(interface, loops, arrays)
        # The reference line of each edited line whose terms are merged.
        self.reference_lines = pair_lines(*interface.programs)
        self._banks = banks
        self.arrays = arrays
        self._assumes_rows = banks is not None and bool(banks.rows) and banks.check_row_predicate()
        # Once set, a load of an edited listing may leave its array, at the cost of larger terms.
        self.can_read_out_of_bounds = False
        self.unmerged_cells: set[int] = set()  # edited cells that may differ in mid-scan
        self.edited_cells = {partner: cell for cell, partner in interface.partner_cells.items()}
        self.inputs = self._create_inputs()
        self.states: dict[int, ProductState] = {}  # at each cut point
        self.edges: list[ProductEdge] = []

    def execute_scan(self) -> None:
        """Compute `states` and `edges`. Repeat it after changing `cuts` or `reference_lines`."""
        while True:  # until every cell that a scan or an iteration changes is a variable
            cell_count = self._count_variable_cells()
            starts = [TermMemory(partial(self._get_start_value, side)) for side in SIDES]
            trace = _ReferenceTrace()
            executors = [_SideExecutor(self, side, starts[side].copy(), trace) for side in SIDES]
            for side, executor in enumerate(executors):
                executor.memory.update(self.inputs[side])
                executor.execute_scan()
                changed = (
                    cell for cell, term in executor.memory.items() if term != starts[side][cell]
                )
                self.cuts[SCAN_START].variable_cells[side].update(
                    cell for cell in changed if cell >= 0
                )
            if cell_count == self._count_variable_cells():
                break
        self.states = {SCAN_START: starts}
        self.edges = self._build_edges(starts, *executors)

    def get_cut_variable(self, cut: int, side: int, cell: int) -> IntegerTerm:
        if cell == FINISHED_CELL:
            bounds = machine_ir.BOOL
        else:
            bounds = self.interface.programs[side].get_variable(cell).value_range
        if side == EDITED and (partner := self.get_shared_cell(cut, cell)) is not None:
            side = REFERENCE
            cell = partner
        return self.builder.get_variable((cut, side, cell), bounds)

    def get_shared_cell(self, cut: int, edited_cell: int) -> int | None:
        """Return the reference cell that has the same variable at `cut`, if there is one."""
        partner = (
            FINISHED_CELL
            if edited_cell == FINISHED_CELL
            else self.interface.partner_cells.get(edited_cell)
        )
        point = self.cuts[cut]
        is_shared = (
            partner in point.variable_cells[REFERENCE] and edited_cell not in point.unequal_cells
        )
        return partner if is_shared else None

    def get_iteration(self, cut: int) -> IntegerTerm:
        last = max(loop.iteration_count for loop in self.loops[cut]) - 1
        return (
            self.builder.get_variable((cut, ITERATION_CELL), IntegerRange(0, last)) if last else 0
        )

    def _count_variable_cells(self) -> int:
        return sum(len(cells) for cut in self.cuts.values() for cells in cut.variable_cells)

    def _create_inputs(self) -> list[dict[int, IntegerTerm]]:
        builder = self.builder
        interface = self.interface
        elapsed = builder.get_variable("elapsed", IntegerRange(0, MAX_SCAN_MS))
        inputs: list[dict[int, IntegerTerm]] = [{machine_ir.ELAPSED.number: elapsed} for _ in SIDES]
        for name, cells in interface.list_inputs():
            bounds = interface.programs[EDITED].get_variable(cells[EDITED].start).value_range
            terms: list[IntegerTerm] = [
                builder.get_variable((name, index), bounds) for index in range(len(cells[EDITED]))
            ]
            if name == "command" and len(terms) > 1:  # a client writes only the documented bits
                terms[len(Command) :] = [0] * (len(terms) - len(Command))
            elif name == "command":
                terms = [builder.get_variable(name, IntegerRange(0, (1 << len(Command)) - 1))]
            for side in SIDES:
                inputs[side].update(zip(cells[side], terms, strict=False))
        return inputs

    def _get_start_value(self, side: int, cell: int) -> IntegerTerm:
        if self.interface.is_foreign_device(cell) and self._is_device_of_both(cell):
            bounds = self.interface.programs[side].get_variable(cell).value_range
            return self.builder.get_variable(("foreign", cell), bounds)
        if cell in self.cuts[SCAN_START].variable_cells[side]:
            return self.get_cut_variable(SCAN_START, side, cell)
        return self.interface.programs[side].initial_values.get(cell, 0)

    def _is_device_of_both(self, cell: int) -> bool:
        return self.interface.partner_cells.get(cell) == cell

    def _build_edges(
        self, starts: ProductState, reference: _SideExecutor, edited: _SideExecutor
    ) -> list[ProductEdge]:
        builder = self.builder
        edges = []
        if list(reference.iterations) != list(edited.iterations):
            raise SolverUnknownError("the two programs do not run the same loops")
        exits = [self._assume_bank(starts[REFERENCE])]
        for cut, iteration in reference.iterations.items():  # in the order in which the loops end
            edited_iteration = edited.iterations[cut]
            self.states[cut] = (iteration.head, edited_iteration.head)
            both_done = builder.make_and(iteration.is_done_before, edited_iteration.is_done_before)
            is_first = builder.is_equal(self.get_iteration(cut), 0)
            exits.append(builder.make_implication(both_done, is_first))
        for cut, iteration in reference.iterations.items():
            edited_iteration = edited.iterations[cut]
            premises = self._assume_no_fault(reference, iteration.trap_count, iteration.load_count)
            both_done = builder.make_and(iteration.is_done_after, edited_iteration.is_done_after)
            state = (iteration.tail, edited_iteration.tail)
            checks = edited.merges[: edited_iteration.merge_count]
            checks += _list_new_traps(
                reference.traps[: iteration.trap_count], edited.traps[: edited_iteration.trap_count]
            )
            edges.append(
                ProductEdge(cut, state, [*exits, *premises], builder.make_not(both_done), checks)
            )
            exits.append(both_done)
        premises = self._assume_no_fault(reference, len(reference.traps), len(reference.loads))
        assumptions = [*exits, *premises, self._assume_bank(reference.memory)]
        ends = (reference.memory, edited.memory)
        checks = edited.merges + _list_new_traps(reference.traps, edited.traps)
        edges.append(ProductEdge(SCAN_START, ends, assumptions, 1, checks, is_scan_end=True))
        for retained_from in (starts, None):
            power_up = [
                TermMemory(partial(self._get_power_up_value, retained_from, side)) for side in SIDES
            ]
            edges.insert(0, ProductEdge(SCAN_START, power_up, [], 1))
        return edges

    def _get_power_up_value(
        self, retained_from: ProductState | None, side: int, cell: int
    ) -> IntegerTerm:
        program = self.interface.programs[side]
        if retained_from and cell in program.retained_cells:
            return retained_from[side][cell]
        if period := program.clock_periods.get(cell):
            return self.builder.get_variable(("phase", period), IntegerRange(0, period - 1))
        return program.initial_values.get(cell, 0)

    def _assume_bank(self, memory: TermMemory) -> IntegerTerm:
        """Return the assumption that a bank loaded by the reference build is well formed."""
        if self._banks is None:
            return 1
        status, live = map(self.interface.get_internal_cells, ("status", "live"))
        if len(status) > 1:
            is_loaded = memory[status[Status.LOADED.bit_length() - 1]]
        else:
            loaded_bit = self.builder.apply_operator("&", memory[status.start], int(Status.LOADED))
            is_loaded = self.builder.to_boolean(loaded_bit)
        bank = [memory[cell] for cell in live]
        return self.builder.make_implication(
            is_loaded, self._banks.build_bank_predicate(self.builder, bank)
        )

    def _assume_no_fault(
        self, reference: ScanExecutor, trap_count: int, load_count: int
    ) -> list[IntegerTerm]:
        """Return the assumptions that `reference` has not trapped, and has read only valid rows."""
        facts = list(map(self.builder.make_not, reference.traps[:trap_count]))
        if self._banks and self._assumes_rows:
            live = self.interface.get_internal_cells("live")
            loads = [load for load in reference.loads[:load_count] if load.array == live]
            if len(loads) == ROW_WORDS:
                row = [load.value for load in loads]
                is_valid = self._banks.build_row_predicate(self.builder, loads[0].offset, row)
                facts.append(self.builder.make_implication(loads[-1].path_condition, is_valid))
        return facts


class _SideExecutor(ScanExecutor):
    """Runs one arbitrary iteration of each paired loop. Both sides share its number."""

    def __init__(
        self, product: ProductProgram, side: int, memory: TermMemory, trace: _ReferenceTrace
    ) -> None:
        program = product.interface.programs[side]
        super().__init__(product.builder, program, memory, product.arrays[side])
        if side == EDITED and product.can_read_out_of_bounds:
            self.unchecked_loads = product.arrays[EDITED]
        self._product = product
        self._side = side
        self._cuts = {id(pair[side]): cut for cut, pair in enumerate(product.loops)}
        self.iterations: dict[int, _LoopIteration] = {}
        self.merges: list[EdgeCheck] = []
        self._trace = trace
        self._occurrences = Counter[CodeLine]()
        self._visits = Counter[CodeLine]()
        self._unmerged_changes: set[int] = set()
        self._merged_change_count = 0

    def merge_memory(self, statement: machine_ir.Statement, changed_cells: Iterable[int]) -> None:
        product = self._product
        trace = self._trace
        line = (
            statement.branches[0].line
            if isinstance(statement, machine_ir.IfStatement)
            else statement.line
        )
        self._visits[line] += 1
        if self._side == REFERENCE:
            trace.changed_cells.extend(changed_cells)
            trace.memories[line, self._visits[line]] = self.memory.copy(), len(trace.changed_cells)
            return
        self._unmerged_changes.update(changed_cells)
        key = (product.reference_lines.get(line, line), self._visits[line])
        if line not in product.reference_lines or key not in trace.memories:
            return
        reference_memory, change_count = trace.memories[key]
        reference_changes = trace.changed_cells[self._merged_change_count : change_count]
        cells = self._unmerged_changes.union(
            product.edited_cells.get(cell, -1) for cell in reference_changes
        )
        self._unmerged_changes = set()
        self._merged_change_count = change_count
        for cell in sorted(cells - product.unmerged_cells):
            partner = product.interface.partner_cells.get(cell)
            if partner is not None and reference_memory[partner] != self.memory[cell]:
                check = EdgeCheck(0, merged_cell=cell)
                self.store_cell(
                    cell,
                    self._merge_values(self.memory[cell], reference_memory[partner], cell, check),
                )

    def merge_term(
        self, term: IntegerTerm, line: CodeLine, target: int | None = None
    ) -> IntegerTerm:
        self._occurrences[line] += 1
        if self._side == REFERENCE:
            self._trace.terms[line, self._occurrences[line]] = term
            return term
        if (reference_line := self._product.reference_lines.get(line)) is None:
            return term
        reference_term = self._trace.terms.get((reference_line, self._occurrences[line]), term)
        return self._merge_values(term, reference_term, target, EdgeCheck(0, merged_line=line))

    def _merge_values(
        self, term: IntegerTerm, reference_term: IntegerTerm, target: int | None, check: EdgeCheck
    ) -> IntegerTerm:
        """Return `reference_term` and add `check` of its equality, unless that is known to fail."""
        if isinstance(are_equal := self.builder.is_equal(reference_term, term), int):
            return term
        if target in self._product.unmerged_cells or any(
            target in cut.unequal_cells for cut in self._product.cuts.values()
        ):
            return term
        bounds = (
            machine_ir.BOOL if target is None else self.program.get_variable(target).value_range
        )
        low, high = get_bounds(reference_term)
        if not bounds.low <= low <= high <= bounds.high:
            return term
        differs = self.builder.make_and(self.path_condition, self.builder.make_not(are_equal))
        self.merges.append(check._replace(condition=differs))
        return reference_term

    def execute_loop(self, loop: machine_ir.LoopStatement) -> None:
        if (cut := self._cuts.get(id(loop))) is None:
            super().execute_loop(loop)
            return
        if cut in self.iterations:
            raise SolverUnknownError(
                f"the loop on line {loop.line.number} runs more than once in a scan"
            )
        builder = self.builder
        product = self._product
        cells = product.cuts[cut].variable_cells[self._side]
        iteration = product.get_iteration(cut)
        is_first = builder.is_equal(iteration, 0)
        for cell in sorted(cells - {FINISHED_CELL}):
            variable = product.get_cut_variable(cut, self._side, cell)
            self.store_cell(cell, builder.make_choice(is_first, self.memory[cell], variable))
        head = self.memory.copy()
        has_ended = builder.make_choice(
            is_first, 0, product.get_cut_variable(cut, self._side, FINISHED_CELL)
        )
        head[FINISHED_CELL] = builder.make_or(builder.make_not(self.path_condition), has_ended)
        head[ITERATION_CELL] = iteration
        was_done = builder.make_or(
            head[FINISHED_CELL], builder.is_at_most(loop.iteration_count, iteration)
        )
        self.execute_if(builder.make_not(was_done), partial(self.execute_block, loop.body))
        tail = self.memory.copy()
        tail[ITERATION_CELL] = builder.apply_operator("+", iteration, 1)
        tail[FINISHED_CELL] = builder.make_or(head[FINISHED_CELL], self.memory[BREAK_FLAG_CELL])
        is_done = builder.make_or(
            tail[FINISHED_CELL], builder.is_at_most(loop.iteration_count, tail[ITERATION_CELL])
        )
        self.store_cell(BREAK_FLAG_CELL, 0)
        cells.update(cell for cell, term in tail.items() if cell >= 0 and term != head[cell])
        self.iterations[cut] = _LoopIteration(
            head, tail, was_done, is_done, len(self.traps), len(self.loads), len(self.merges)
        )


def _list_new_traps(
    reference_traps: Sequence[IntegerTerm], edited_traps: Sequence[IntegerTerm]
) -> list[EdgeCheck]:
    shared_traps = set(reference_traps)
    return [EdgeCheck(trap) for trap in edited_traps if trap not in shared_traps]
