"""A symbolic machine that can run one scan from an arbitrary state, by over-approximation.

The exact machine needs loop exits and array indices that it can enumerate. This one replaces what
it cannot compute by an unconstrained value (havoc). Its runs therefore include every real run.
"""

from collections.abc import Mapping, Set
from itertools import count
from typing import NamedTuple, override

from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import CodeLine, MachineProgram
from patterncc.verify.symbolic import terms, word_arithmetic
from patterncc.verify.symbolic.evaluation import CompiledExpression
from patterncc.verify.symbolic.machine import CompiledStatement, SymbolicMachine
from patterncc.verify.symbolic.solver import Deadline, find_solution
from patterncc.verify.symbolic.terms import SymbolicInt, Term

_MAX_BOUND_REFINEMENTS = 2  # an array of 32-bit values is two words too long


class AssumedCopy(NamedTuple):
    """An assumption of the proof: whenever the cell `source` is copied, it holds `value`."""

    source: int
    value: SymbolicInt


class AbstractMachine(SymbolicMachine):
    """Every store to one of `havoc_cells` writes an unconstrained value."""

    def __init__(self, program: MachineProgram, deadline: Deadline, havoc_cells: Set[int]) -> None:
        self._havoc_cells = havoc_cells
        self._serials = count()
        self._upper_bounds: dict[tuple[SymbolicInt, SymbolicInt], int] = {}  # by path and index
        self.assumed_copies: Mapping[int, AssumedCopy] = {}  # by the cell that is written
        super().__init__(program, deadline)

    def create_unknown(self, value_range: machine_ir.IntegerRange) -> SymbolicInt:
        return terms.make_unknown(("havoc", next(self._serials)), *value_range)

    def create_cell_value(self, cell: int) -> SymbolicInt:
        return self.create_unknown(self.program.get_variable(cell).value_range)

    def split_long(self, value: SymbolicInt) -> tuple[SymbolicInt, SymbolicInt]:
        """Return the low and the high word of a 32-bit value."""
        return word_arithmetic.wrap_to_range(value, machine_ir.INT), self._extract_high_word(value)

    def join_long(self, low_word: SymbolicInt, high_word: SymbolicInt) -> SymbolicInt:
        return self._join_words(low_word, high_word)

    @override
    def assert_false(
        self, condition: SymbolicInt, message: str, line: CodeLine | None = None
    ) -> None:
        """Ignore the trap: most states are unreachable, and a scan continues after a trap."""

    @override
    def _fit_to_range(
        self, value: SymbolicInt, value_range: machine_ir.IntegerRange, line: CodeLine
    ) -> SymbolicInt:
        """Return an unconstrained value on overflow, which is cheaper to solve than a wrap."""
        low, high = terms.get_bounds(value)
        if isinstance(value, int) or value_range.low <= low <= high <= value_range.high:
            return word_arithmetic.wrap_to_range(value, value_range)
        is_in_range = terms.make_and(
            terms.is_at_most(value_range.low, value), terms.is_at_most(value, value_range.high)
        )
        return terms.narrow_bounds(
            terms.make_choice(is_in_range, value, self.create_unknown(value_range)), *value_range
        )

    @override
    def _apply_operator(
        self,
        symbol: machine_ir.ArithmeticOperator,
        left: SymbolicInt,
        right: SymbolicInt,
        line: CodeLine,
    ) -> SymbolicInt:
        is_constant_product = symbol == "*" and isinstance(left, int)
        if symbol in ("*", "/", "mod") and not isinstance(right, int) and not is_constant_product:
            left_bound, right_bound = (
                max(map(abs, terms.get_bounds(side))) for side in (left, right)
            )
            bound = left_bound * right_bound
            return self.create_unknown(machine_ir.IntegerRange(-bound, bound))
        return super()._apply_operator(symbol, left, right, line)

    @override
    def _compile_expression(
        self, expression: machine_ir.Expression, line: CodeLine
    ) -> CompiledExpression:
        match expression:
            case machine_ir.MemoryCell(cell):
                return lambda: self._select_branch(self.memory[cell])
            case machine_ir.ArithmeticExpression(  # how Structured Text joins two words
                "+",
                machine_ir.WrapExpression(
                    machine_ir.ArithmeticExpression("*", high_word, 65536), machine_ir.DINT
                ),
                machine_ir.WrapExpression(low_word, machine_ir.WORD, False),
            ):
                read_low_word = self._compile_expression(low_word, line)
                read_high_word = self._compile_expression(high_word, line)
                return lambda: self._join_words(read_low_word(), read_high_word())
        return super()._compile_expression(expression, line)

    def _select_branch(self, value: SymbolicInt) -> SymbolicInt:
        """Resolve the choices that the path decides, so that a scratch word has a tight range."""
        while isinstance(value, Term) and value.kind == "choice":
            condition, if_true, if_false = value.parts
            if terms.is_trivial_implication(self.path_condition, condition):
                value = if_true
            elif terms.is_trivial_implication(self.path_condition, terms.make_not(condition)):
                value = if_false
            else:
                break
        return value

    @override
    def _join_words(self, low_word: SymbolicInt, high_word: SymbolicInt) -> SymbolicInt:
        """Join the halves in each branch of a choice, so that the solver sees no division."""
        if (low_word, high_word) not in self._longs_by_words:
            match low_word, high_word:
                case Term(kind="choice"), Term(kind="choice") if (
                    low_word.parts[0] is high_word.parts[0]
                ):
                    branches = map(
                        self._join_words, low_word.parts[1:], high_word.parts[1:], strict=False
                    )
                    self._longs_by_words[low_word, high_word] = terms.make_choice(
                        low_word.parts[0], *branches
                    )
        return super()._join_words(low_word, high_word)

    @override
    def _compile_statement(self, statement: machine_ir.Statement) -> CompiledStatement:
        match statement:
            case machine_ir.AssignStatement(machine_ir.MemoryCell(cell), value, line):
                read_value = self._compile_expression(value, line)
                return lambda: self._assign_cell(cell, read_value())
        return super()._compile_statement(statement)

    def _assign_cell(self, cell: int, value: SymbolicInt) -> None:
        copy = self.assumed_copies.get(cell)
        if copy is not None and value == self._select_branch(self.memory[copy.source]):
            value = copy.value
        self._store_cell(cell, value)

    @override
    def _store_cell(self, cell: int, value: SymbolicInt) -> None:
        super()._store_cell(
            cell, self.create_cell_value(cell) if cell in self._havoc_cells else value
        )

    @override
    def _compile_indexed_load(
        self, source: machine_ir.IndexedCell, line: CodeLine
    ) -> CompiledExpression:
        read_index = self._compile_expression(source.index, line)

        def load_element() -> SymbolicInt:
            if not isinstance(index := read_index(), int):
                return self.create_cell_value(source.first_cell)
            if not 0 <= index < source.size:
                return 0
            return self._select_branch(self.memory[source.first_cell + index])

        return load_element

    @override
    def _compile_indexed_store(
        self, target: machine_ir.IndexedCell, read_value: CompiledExpression, line: CodeLine
    ) -> CompiledStatement:
        read_index = self._compile_expression(target.index, line)

        def store_element() -> None:
            value = read_value()
            low, high = self._get_index_bounds(read_index())
            for index in range(max(low, 0), min(high + 1, target.size)):
                cell = target.first_cell + index
                if low == high:
                    self._assign_cell(cell, value)
                else:
                    self._store_cell(cell, self.create_cell_value(cell))

        return store_element

    def _get_index_bounds(self, index: SymbolicInt) -> tuple[int, int]:
        """Return bounds on `index` on this path.

        Interval arithmetic ignores the guard of a counter's increment, so the counter seems to
        pass the end of its array. The solver excludes that, or a store would overwrite a neighbour.
        """
        factors, constant = terms.get_linear_form(index)
        if not factors:
            return constant, constant
        offset = terms.make_sum(factors)
        low, high = terms.get_bounds(offset)
        if (self.path_condition, offset) not in self._upper_bounds:
            for _ in range(_MAX_BOUND_REFINEMENTS):
                reaches_high = terms.make_and(self.path_condition, terms.is_at_most(high, offset))
                if find_solution(reaches_high, self.deadline) is not None:
                    break
                high -= 1
            self._upper_bounds[self.path_condition, offset] = high
        return constant + low, constant + self._upper_bounds[self.path_condition, offset]

    @override
    def _compile_loop(self, iteration_count: int, run_body: CompiledStatement) -> CompiledStatement:
        def run_loop() -> None:
            for _ in range(iteration_count):
                run_body()
                has_exited = self.memory[self._break_flag_cell]
                self._store_cell(self._break_flag_cell, 0)
                if not isinstance(has_exited, int):
                    self._havoc_modified_cells(run_body)
                if has_exited != 0:
                    return

        return run_loop

    def _havoc_modified_cells(self, run_body: CompiledStatement) -> None:
        """Over-approximate any number of further iterations of `run_body`."""
        modified_cells = {self._break_flag_cell}
        while new_cells := self._collect_writes(1, run_body).keys() - modified_cells:
            self.deadline.check_timeout()
            modified_cells |= new_cells
            for cell in new_cells:
                self._store_cell(cell, self.create_cell_value(cell))
