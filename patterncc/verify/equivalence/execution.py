"""Executes one program's scan on terms.

Both sides of a branch are run and merged. A loop is unrolled, unless the caller summarizes it by
one arbitrary iteration.
"""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import Block, Expression, IntegerRange, MachineProgram
from patterncc.verify.equivalence.terms import IntegerTerm, TermBuilder, TermNode, get_bounds
from patterncc.verify.symbolic.solver import SolverUnknownError

BREAK_FLAG_CELL = -1  # a pseudo-cell: whether a break has been executed in this iteration
_MAX_EXACT_CELLS = 48  # a load from a larger array is an uninterpreted function of the index
_MAX_STATEMENTS = 400_000


class TermMemory(dict[int, IntegerTerm]):
    """The cells that have been read or written. Any other cell holds `get_initial(cell)`."""

    def __init__(
        self,
        get_initial: Callable[[int], IntegerTerm],
        cells: Mapping[int, IntegerTerm] = frozendict(),
    ) -> None:
        super().__init__(cells)
        self.get_initial = get_initial

    def __missing__(self, cell: int) -> IntegerTerm:
        return self.get_initial(cell)

    def copy(self) -> TermMemory:
        return TermMemory(self.get_initial, self)


class ArrayLoad(NamedTuple):
    """A read of `array` at a symbolic `offset`."""

    array: range
    offset: IntegerTerm
    value: IntegerTerm
    path_condition: IntegerTerm


class ScanExecutor:
    def __init__(
        self,
        builder: TermBuilder,
        program: MachineProgram,
        memory: TermMemory,
        arrays: Mapping[int, range],
    ) -> None:
        """`arrays` narrow each IndexedCell of a listing, by `id`, from the D area to a variable."""
        self.builder = builder
        self.program = program
        self.memory = memory
        self._arrays = arrays
        self.unchecked_loads: Container[int] = ()  # outside its array, such a load is unknown
        self.path_condition: IntegerTerm = 1
        self.traps: list[IntegerTerm] = []  # each includes its path condition
        self.loads: list[ArrayLoad] = []
        self._old_values: dict[int, IntegerTerm] = {}  # of the cells written in the present branch
        self._statement_count = 0
        memory[BREAK_FLAG_CELL] = 0

    def execute_scan(self) -> None:
        try:
            for statement in self.program.body:
                self.merge_memory(statement, self._old_values)
                self._old_values = {}
                self.execute_block((statement,))
        except RecursionError:
            raise SolverUnknownError("a loop is too long to be unrolled") from None

    def execute_loop(self, loop: machine_ir.LoopStatement) -> None:
        self._unroll_loop(loop.body, loop.iteration_count)
        self.store_cell(BREAK_FLAG_CELL, 0)

    def merge_memory(self, statement: machine_ir.Statement, changed_cells: Iterable[int]) -> None:
        """Called before each outermost `statement`, with the cells that the last one changed."""

    def merge_term(
        self, term: IntegerTerm, line: machine_ir.CodeLine, target: int | None = None
    ) -> IntegerTerm:
        """Return the term to use for a condition, or for a value that is assigned to `target`."""
        return term

    def execute_block(self, block: Block) -> None:
        self._statement_count += len(block)
        if self._statement_count > _MAX_STATEMENTS:
            raise SolverUnknownError(
                f"a scan has more than {_MAX_STATEMENTS:,} statements once unrolled"
            )
        for index, statement in enumerate(block):
            match statement:
                case machine_ir.AssignStatement(machine_ir.MemoryCell(cell), value, line):
                    self.store_cell(
                        cell, self.merge_term(self.evaluate_expression(value), line, cell)
                    )
                case machine_ir.AssignStatement(machine_ir.IndexedCell() as element, value, line):
                    self._store_element(
                        element,
                        self.merge_term(self.evaluate_expression(value), line, element.first_cell),
                    )
                case machine_ir.LoopStatement():
                    self.execute_loop(statement)
                case machine_ir.TrapStatement():
                    self._add_trap(1)
                case machine_ir.BreakStatement():
                    self.store_cell(BREAK_FLAG_CELL, 1)
                    return
                case machine_ir.IfStatement(branches):
                    self._execute_branches(branches)
                    if self.memory[BREAK_FLAG_CELL] != 0:
                        self._continue_loop(partial(self.execute_block, block[index + 1 :]))
                        return

    def execute_if(
        self,
        condition: IntegerTerm,
        if_true: Callable[[], None],
        if_false: Callable[[], None] | None = None,
    ) -> None:
        if isinstance(condition, int):
            action = if_true if condition else if_false
            if action:
                action()
            return
        true_values = self._collect_writes(condition, if_true)
        false_values = (
            self._collect_writes(self.builder.make_not(condition), if_false) if if_false else {}
        )
        for cell in true_values | false_values:
            old = self.memory[cell]
            values = true_values.get(cell, old), false_values.get(cell, old)
            self.store_cell(cell, self.builder.make_choice(condition, *values))

    def store_cell(self, cell: int, value: IntegerTerm) -> None:
        if (old := self.memory[cell]) != value:
            self._old_values.setdefault(cell, old)
            self.memory[cell] = value

    def _collect_writes(
        self, condition: IntegerTerm, action: Callable[[], None]
    ) -> dict[int, IntegerTerm]:
        """Return what `action` would write under `condition`, and leave the memory as it was."""
        path = self.path_condition
        outer_values = self._old_values
        self.path_condition = self.builder.make_and(path, condition)
        self._old_values = {}
        action()
        new_values = {cell: self.memory[cell] for cell in self._old_values}
        self.memory.update(self._old_values)
        self.path_condition = path
        self._old_values = outer_values
        return new_values

    def _execute_branches(self, branches: Sequence[machine_ir.IfBranch]) -> None:
        condition = self.builder.to_boolean(self.evaluate_expression(branches[0].condition))
        condition = self.merge_term(condition, branches[0].line)
        otherwise = partial(self._execute_branches, branches[1:]) if branches[1:] else None
        self.execute_if(condition, partial(self.execute_block, branches[0].body), otherwise)

    def _continue_loop(self, action: Callable[[], None]) -> None:
        def resume_loop() -> None:
            self.store_cell(BREAK_FLAG_CELL, 0)
            action()

        self.execute_if(self.builder.make_not(self.memory[BREAK_FLAG_CELL]), resume_loop)

    def _unroll_loop(self, body: Block, count: int) -> None:
        for remaining in reversed(range(count)):
            self.execute_block(body)
            if self.memory[BREAK_FLAG_CELL] != 0:
                self._continue_loop(partial(self._unroll_loop, body, remaining))
                return

    def _add_trap(self, condition: IntegerTerm) -> None:
        if (trap := self.builder.make_and(self.path_condition, condition)) != 0:
            self.traps.append(trap)

    def evaluate_expression(self, expression: Expression) -> IntegerTerm:
        builder = self.builder
        match expression:
            case int():
                return int(expression)
            case machine_ir.MemoryCell(cell):
                return self.memory[cell]
            case machine_ir.IndexedCell():
                return self._load_element(expression)
            case machine_ir.NotExpression(operand):
                return builder.make_not(builder.to_boolean(self.evaluate_expression(operand)))
            case machine_ir.LogicExpression(operator, operands):
                conditions = [
                    builder.to_boolean(self.evaluate_expression(operand)) for operand in operands
                ]
                return (
                    builder.make_and(*conditions)
                    if operator == "and"
                    else builder.make_or(*conditions)
                )
            case machine_ir.CompareExpression(relation, left, right):
                return self._apply_comparison(
                    relation, self.evaluate_expression(left), self.evaluate_expression(right)
                )
            case machine_ir.WrapExpression(operand, bounds, traps_on_overflow):
                term = self.evaluate_expression(operand)
                wrapped = builder.wrap_to_range(term, bounds)
                if traps_on_overflow and wrapped != term:
                    self._add_trap(builder.make_not(builder.is_within(term, *bounds)))
                return wrapped
            case machine_ir.ArithmeticExpression(operator, left, right):
                return self._apply_arithmetic(
                    operator, self.evaluate_expression(left), self.evaluate_expression(right)
                )

    def _apply_comparison(
        self, relation: machine_ir.ComparisonOperator, left: IntegerTerm, right: IntegerTerm
    ) -> IntegerTerm:
        builder = self.builder
        if relation in ("=", "<>"):
            comparison = builder.is_equal(left, right)
        elif relation in ("<=", ">"):
            comparison = builder.is_at_most(left, right)
        else:
            comparison = builder.is_at_most(right, left)
        return builder.make_not(comparison) if relation in ("<>", "<", ">") else comparison

    def _apply_arithmetic(
        self, operator: machine_ir.ArithmeticOperator, left: IntegerTerm, right: IntegerTerm
    ) -> IntegerTerm:
        builder = self.builder
        if operator not in ("/", "mod"):
            return builder.apply_operator(operator, left, right)
        self._add_trap(builder.is_equal(right, 0))
        if right == 0:
            return 0
        quotient = builder.apply_operator("/", left, right)
        if operator == "/":
            return quotient
        return builder.apply_operator("-", left, builder.apply_operator("*", quotient, right))

    def _resolve_element(
        self, element: machine_ir.IndexedCell, may_leave_array: bool
    ) -> tuple[range, IntegerTerm, IntegerTerm]:
        """Return the array of `element`, its offset there, and whether that is within the array."""
        builder = self.builder
        index = self.evaluate_expression(element.index)
        array = range(element.first_cell, element.first_cell + element.size)
        if isinstance(index, TermNode):
            array = self._arrays.get(id(element), array)
        offset = builder.apply_operator("-", index, array.start - element.first_cell)
        is_inside = builder.is_within(offset, 0, len(array) - 1)
        is_allowed = builder.is_within(index, 0, element.size - 1) if may_leave_array else is_inside
        self._add_trap(builder.make_not(is_allowed))
        return array, offset, is_inside

    def _load_element(self, element: machine_ir.IndexedCell) -> IntegerTerm:
        builder = self.builder
        may_leave_array = id(element) in self.unchecked_loads
        array, offset, is_inside = self._resolve_element(element, may_leave_array)
        if isinstance(offset, int):
            return self.memory[array[offset]] if 0 <= offset < len(array) else 0
        contents = tuple(self.memory[cell] for cell in array)
        value: IntegerTerm = 0
        if len(array) <= _MAX_EXACT_CELLS or all(isinstance(content, int) for content in contents):
            for position in _list_positions(offset, array):
                value = builder.make_choice(
                    builder.is_equal(offset, position), contents[position], value
                )
        else:
            value = builder.apply_function(contents, (offset,), self._get_range(array))
        if may_leave_array:
            unknown = builder.get_variable(("outside", len(self.loads)), self._get_range(array))
            value = builder.make_choice(is_inside, value, unknown)
        self.loads.append(ArrayLoad(array, offset, value, self.path_condition))
        return value

    def _store_element(self, element: machine_ir.IndexedCell, value: IntegerTerm) -> None:
        builder = self.builder
        array, offset, _ = self._resolve_element(element, may_leave_array=False)
        writable = self.program.writable_cells
        for position in _list_positions(offset, array):
            cell = array[position]
            is_target = builder.is_equal(offset, position)
            if writable is not None and cell not in writable:
                self._add_trap(is_target)
            self.store_cell(cell, builder.make_choice(is_target, value, self.memory[cell]))

    def _get_range(self, array: range) -> IntegerRange:
        return self.program.get_variable(array.start).value_range


def _list_positions(offset: IntegerTerm, array: range) -> range:
    low, high = get_bounds(offset)
    return range(max(low, 0), min(high + 1, len(array)))
