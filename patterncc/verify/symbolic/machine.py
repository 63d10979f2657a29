"""Executes a lifted program symbolically, so that one run covers every value of its inputs.

Both sides of a branch are executed, and their states are merged. Each possible trap is recorded as
a verification condition, and execution continues as if it had not occurred. A proof must show that
every recorded condition is unsatisfiable.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import Block, CodeLine, MachineProgram, Statement
from patterncc.verify.symbolic import terms, word_arithmetic
from patterncc.verify.symbolic.evaluation import CompiledExpression, SymbolicEvaluator
from patterncc.verify.symbolic.solver import Deadline, SolverUnknownError
from patterncc.verify.symbolic.terms import SymbolicInt, make_and, make_choice, make_not, to_boolean

type CompiledStatement = Callable[[], None]
type CellValues = dict[int, SymbolicInt]


class SymbolicMachine(SymbolicEvaluator):
    """The memory of `program` as terms, and its statements as closures that update them."""

    def __init__(self, program: MachineProgram, deadline: Deadline) -> None:
        super().__init__(deadline)
        self.program = program
        self.old_values: CellValues = {}  # the previous value of each cell that has been written
        # One additional cell holds whether a break has ended the innermost loop.
        self._break_flag_cell = program.cell_count
        self._long_result_cells = set(_list_long_result_cells(program.body))
        self._run_body = self._compile_block(program.body)

    def reset_state(self, memory: Sequence[SymbolicInt], precondition: SymbolicInt = 1) -> None:
        """Begin a new run from `memory`, with `precondition` as the path condition."""
        self.memory[:] = [*memory[: self.program.cell_count], 0]
        self.verification_conditions = []
        self.old_values = {}
        self.path_condition = precondition
        self._longs_by_words = {}

    def scan(self, ms: SymbolicInt) -> None:
        """Execute one scan that takes `ms` milliseconds."""
        self.deadline.check_timeout()
        self.memory[machine_ir.ELAPSED.number] = ms
        try:
            self._run_body()
        except RecursionError:
            raise SolverUnknownError(
                "a loop has too many iterations whose number depends on the readings"
            ) from None

    def assume_condition(self, condition: SymbolicInt) -> None:
        """Add `condition` to the path, and use it to simplify the cells in `old_values`."""
        self.path_condition = make_and(self.path_condition, condition)
        if condition != 1:
            for cell in self.old_values:
                self.memory[cell] = terms.simplify_value(condition, self.memory[cell])

    def _store_cell(self, cell: int, value: SymbolicInt) -> None:
        if (old_value := self.memory[cell]) != value:
            self.old_values.setdefault(cell, old_value)
            self.memory[cell] = value

    def _execute_if(
        self, condition: SymbolicInt, run_then: CompiledStatement, run_else: CompiledStatement
    ) -> None:
        path = self.path_condition
        if condition == 1 or terms.is_trivial_implication(path, condition):
            run_then()
        elif condition == 0 or terms.is_trivial_implication(path, make_not(condition)):
            run_else()
        else:
            then_writes = self._collect_writes(condition, run_then)
            else_writes = self._collect_writes(make_not(condition), run_else)
            self._merge_writes(condition, then_writes, else_writes)

    def _collect_writes(self, condition: SymbolicInt, run_block: CompiledStatement) -> CellValues:
        """Return what `run_block` writes under `condition`, and restore the memory."""
        memory = self.memory
        outer_path = self.path_condition
        outer_old_values = self.old_values
        self.path_condition = make_and(outer_path, condition)
        self.old_values = {}
        run_block()
        writes = {cell: memory[cell] for cell in self.old_values}
        for cell, old_value in self.old_values.items():
            memory[cell] = old_value
        self.path_condition = outer_path
        self.old_values = outer_old_values
        return writes

    def _merge_writes(
        self, condition: SymbolicInt, then_writes: CellValues, else_writes: CellValues
    ) -> None:
        """Store in each written cell the choice by `condition` between its two values."""
        memory = self.memory
        cells = {*then_writes, *else_writes}
        possible_low_cells = {cell - offset for cell in cells for offset in (0, 1)}
        for low_cell in sorted(self._long_result_cells & possible_low_cells):
            if low_cell + 1 not in self._long_result_cells:
                cells -= {low_cell, low_cell + 1}
                self._merge_long_result(condition, low_cell, then_writes, else_writes)

        branch_values = {
            cell: (then_writes.get(cell, memory[cell]), else_writes.get(cell, memory[cell]))
            for cell in cells
        }
        for cell, (then_value, else_value) in branch_values.items():
            self._store_cell(cell, make_choice(condition, then_value, else_value))
        if not self._longs_by_words:
            return
        for low_cell in (cell for cell in cells if cell + 1 in cells):
            high_cell = low_cell + 1
            then_words, else_words = zip(
                branch_values[low_cell], branch_values[high_cell], strict=True
            )
            if then_words in self._longs_by_words:  # a 32-bit value that was only copied
                self._longs_by_words[memory[low_cell], memory[high_cell]] = make_choice(
                    condition, self._longs_by_words[then_words], self._join_words(*else_words)
                )

    def _merge_long_result(
        self,
        condition: SymbolicInt,
        low_cell: int,
        then_writes: CellValues,
        else_writes: CellValues,
    ) -> None:
        """Merge `low_cell` and the next cell as one 32-bit value."""
        high_cell = low_cell + 1
        then_value, else_value = (
            self._join_words(
                writes.get(low_cell, self.memory[low_cell]),
                writes.get(high_cell, self.memory[high_cell]),
            )
            for writes in (then_writes, else_writes)
        )
        long_value = make_choice(condition, then_value, else_value)
        self._store_cell(low_cell, word_arithmetic.wrap_to_range(long_value, machine_ir.INT))
        self._store_cell(high_cell, self._extract_high_word(long_value))

    def _compile_block(self, block: Block) -> CompiledStatement:
        statements: list[CompiledStatement] = []
        for next_index, statement in enumerate(block, 1):
            statements.append(self._compile_statement(statement))
            if _can_break(statement) and (remainder := block[next_index:]):
                statements.append(self._skip_after_break(self._compile_block(remainder)))
                break

        def run_block() -> None:
            for run_statement in statements:
                run_statement()

        return statements[0] if len(statements) == 1 else run_block

    def _skip_after_break(self, run_block: CompiledStatement) -> CompiledStatement:
        """Return a statement that calls `run_block` only if the break flag is clear."""

        def resume_block() -> None:
            self._store_cell(self._break_flag_cell, 0)
            run_block()

        return lambda: self._execute_if(
            self.memory[self._break_flag_cell], _do_nothing, resume_block
        )

    def _compile_statement(self, statement: Statement) -> CompiledStatement:
        match statement:
            case machine_ir.AssignStatement(machine_ir.MemoryCell(cell), value, line):
                read_value = self._compile_expression(value, line)
                store_cell = self._store_cell
                return lambda: store_cell(cell, read_value())
            case machine_ir.AssignStatement(machine_ir.IndexedCell() as target, value, line):
                read_value = self._compile_expression(value, line)
                return self._compile_indexed_store(target, read_value, line)
            case machine_ir.IfStatement(branches):
                return self._compile_branches(branches)
            case machine_ir.LoopStatement(iteration_count, body, _):
                return self._compile_loop(iteration_count, self._compile_block(body))
            case machine_ir.TrapStatement(message, line):
                return lambda: self.assert_false(1, message, line)
        return lambda: self._store_cell(self._break_flag_cell, 1)  # a BreakStatement

    def _compile_branches(self, branches: Sequence[machine_ir.IfBranch]) -> CompiledStatement:
        if not branches:
            return _do_nothing
        read_condition = self._compile_expression(branches[0].condition, branches[0].line)
        run_then = self._compile_block(branches[0].body)
        run_else = self._compile_branches(branches[1:])

        def run_branches() -> None:
            condition = read_condition()
            if not isinstance(condition, int):
                self._execute_if(to_boolean(condition), run_then, run_else)
            elif condition:
                run_then()
            else:
                run_else()

        return run_branches

    def _compile_loop(self, iteration_count: int, run_body: CompiledStatement) -> CompiledStatement:
        def run_iterations(first_iteration: int) -> None:
            for iteration in range(first_iteration, iteration_count):
                run_body()
                if (has_exited := self.memory[self._break_flag_cell]) != 0:
                    self.deadline.check_timeout()
                    self._store_cell(self._break_flag_cell, 0)
                    self._execute_if(
                        has_exited, _do_nothing, partial(run_iterations, iteration + 1)
                    )
                    break

        return partial(run_iterations, 0)

    def _compile_indexed_store(
        self, target: machine_ir.IndexedCell, read_value: CompiledExpression, line: CodeLine
    ) -> CompiledStatement:
        read_index = self._compile_expression(target.index, line)
        writable_cells = self.program.writable_cells
        first_cell, size = target.first_cell, target.size

        def store_element() -> None:
            value = read_value()
            index = read_index()
            if isinstance(index, int) and 0 <= index < size:
                cell = first_cell + index
                if writable_cells is None or cell in writable_cells:
                    self._store_cell(cell, value)
                    return
            for cell, is_selected in self._resolve_element_cells(target, index, line).items():
                if writable_cells is not None and cell not in writable_cells:
                    self.assert_false(
                        is_selected, "this writes a word that the plant does not reserve", line
                    )
                self._store_cell(cell, make_choice(is_selected, value, self.memory[cell]))

        return store_element


def _do_nothing() -> None:
    """Execute a branch that has no statements."""


def _can_break(statement: Statement) -> bool:
    """Return whether `statement` can end the loop that directly encloses it."""
    if isinstance(statement, machine_ir.IfStatement):
        return any(_can_break(child) for branch in statement.branches for child in branch.body)
    return isinstance(statement, machine_ir.BreakStatement)


def _list_long_result_cells(body: Block) -> Iterator[int]:
    """Yield the low cell of each pair of words in which `body` stores a 32-bit result."""
    statements = list(machine_ir.walk_statements(body))
    for triple in zip(statements, statements[1:], statements[2:], strict=False):
        match triple:
            case (
                machine_ir.AssignStatement(
                    machine_ir.MemoryCell() as result,
                    machine_ir.WrapExpression() | machine_ir.ArithmeticExpression("*"),
                ),
                machine_ir.AssignStatement(
                    machine_ir.MemoryCell(low_cell),
                    machine_ir.WrapExpression(low_source, machine_ir.INT),
                ),
                machine_ir.AssignStatement(
                    machine_ir.MemoryCell(high_cell),
                    machine_ir.ArithmeticExpression("//", high_source, 65536),
                ),
            ) if result == low_source == high_source and high_cell == low_cell + 1:
                yield low_cell
