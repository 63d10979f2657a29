"""The machine IR. Every emitted language is lifted to it, so that semantics are defined once.

Memory is an array of numbered cells, each of which holds an integer. Expressions are exact: only
a `WrapExpression` wraps. A truth value is 0 or 1. Edge detectors, timers, clock flags and jumps
are all expanded to the statements below, with additional cells for their state.

One scan sets the cell `ELAPSED` and executes `MachineProgram.body`. The emitted code runs at the
time in `NOW`. The end of the body adds `ELAPSED` milliseconds and updates the timers.

A *trap* is an operation that a correct program never performs. It is recorded, and the scan
continues.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from patterncc.support.diagnostics import CheckError, ErrorCode, SourceLocation


class IntegerRange(NamedTuple):
    """The integers from `low` to `high`, inclusive."""

    low: int
    high: int

    def wrap_value(self, value: int) -> int:
        return (value - self.low) % (self.high - self.low + 1) + self.low


BOOL = IntegerRange(0, 1)
INT = IntegerRange(-(2**15), 2**15 - 1)
WORD = IntegerRange(0, 2**16 - 1)
DINT = IntegerRange(-(2**31), 2**31 - 1)
MILLISECONDS = IntegerRange(0, 2**62)


class CodeLine(NamedTuple):
    """A line of an emitted file."""

    file: str
    number: int
    text: str

    @property
    def location(self) -> SourceLocation:
        return SourceLocation(self.file, self.number, line_text=self.text)

    def create_error(self, message: str) -> CheckError:
        hint = "Correct the line, or compile again."
        return CheckError(message, hint, self.location, code=ErrorCode.CHECK_FAILED)


@dataclass(frozen=True, slots=True)
class MemoryCell:
    number: int


@dataclass(frozen=True, slots=True)
class IndexedCell:
    """The cell `first_cell + index`.

    An `index` outside 0 to `size - 1` traps. A read then gives 0, and a write has no effect.
    """

    first_cell: int
    size: int
    index: Expression


type ArithmeticOperator = Literal["+", "-", "*", "/", "mod", "//", "&", "|", "^"]
type ComparisonOperator = Literal["=", "<>", "<", "<=", ">", ">="]
type LogicOperator = Literal["and", "or"]


@dataclass(frozen=True, slots=True)
class ArithmeticExpression:
    """`/` rounds toward zero and `mod` is its remainder. Division by zero traps and gives 0.

    `//` rounds down, and its right side is a positive constant. `&`, `|` and `^` work on the
    bits of two's complement.
    """

    operator: ArithmeticOperator
    left: Expression
    right: Expression


@dataclass(frozen=True, slots=True)
class CompareExpression:
    relation: ComparisonOperator
    left: Expression
    right: Expression


@dataclass(frozen=True, slots=True)
class LogicExpression:
    """A conjunction or disjunction. Every term is evaluated, so any of them may trap."""

    operator: LogicOperator
    terms: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class NotExpression:
    term: Expression


@dataclass(frozen=True, slots=True)
class WrapExpression:
    """`value` modulo the size of `value_range`. With `traps_on_overflow`, wrapping also traps."""

    value: Expression
    value_range: IntegerRange
    traps_on_overflow: bool = False


type Expression = (
    int
    | MemoryCell
    | IndexedCell
    | ArithmeticExpression
    | CompareExpression
    | LogicExpression
    | NotExpression
    | WrapExpression
)


@dataclass(frozen=True, slots=True)
class AssignStatement:
    """`value` is always within the range of the variable that holds `target`."""

    target: MemoryCell | IndexedCell
    value: Expression
    line: CodeLine


@dataclass(frozen=True, slots=True)
class IfBranch:
    condition: Expression
    body: Block
    line: CodeLine


@dataclass(frozen=True, slots=True)
class IfStatement:
    """Runs the first branch whose condition holds. An ELSE is a branch whose condition is 1."""

    branches: tuple[IfBranch, ...]


@dataclass(frozen=True, slots=True)
class LoopStatement:
    iteration_count: int
    body: Block
    line: CodeLine


@dataclass(frozen=True, slots=True)
class BreakStatement:
    """Exits the innermost loop."""

    line: CodeLine


@dataclass(frozen=True, slots=True)
class TrapStatement:
    message: str
    line: CodeLine


type Statement = AssignStatement | IfStatement | LoopStatement | BreakStatement | TrapStatement
type Block = tuple[Statement, ...]

ELAPSED = MemoryCell(0)  # the duration of this scan in milliseconds
NOW = MemoryCell(1)  # milliseconds since power-up


class MachineVariable(NamedTuple):
    """Consecutive cells: an ST variable or array, a device area, or internal state."""

    name: str
    first_cell: int
    size: int
    value_range: IntegerRange


@dataclass(frozen=True, eq=False)
class MachineProgram:
    body: Block
    variables: tuple[MachineVariable, ...]  # they cover every cell, in order
    initial_values: Mapping[int, int]  # by cell, at power-up; other cells start at 0
    retained_cells: frozenset[int]  # the cells that keep their value over a power cut
    # Returns the cells of a name or an address, or raises KeyError. A word of a bit area gives its
    # 16 bits, lowest first, and an array gives its elements.
    locate_cells: Callable[[str], range]
    # The period in milliseconds of each free-running clock, by the cell that holds its phase.
    clock_periods: Mapping[int, int] = frozendict()
    writable_cells: frozenset[int] | None = None  # if set, an indexed write to any other cell traps
    step_count: int | None = None  # the length of a listing
    input_cells: Mapping[int, CodeLine] = frozendict()  # cells that are set from outside

    @property
    def cell_count(self) -> int:
        return self.variables[-1].first_cell + self.variables[-1].size

    def get_variable(self, cell: int) -> MachineVariable:
        """Return the variable that contains `cell`."""
        index = bisect_right(self.variables, cell, key=lambda variable: variable.first_cell) - 1
        return self.variables[index]


class CellAllocator:
    """Allocates cells while a program is lifted."""

    def __init__(self) -> None:
        self.variables = [
            MachineVariable("elapsed", ELAPSED.number, 1, MILLISECONDS),
            MachineVariable("now", NOW.number, 1, MILLISECONDS),
        ]
        self.initial_values: dict[int, int] = {}
        self.retained_cells: set[int] = set()

    @property
    def cell_count(self) -> int:
        return self.variables[-1].first_cell + self.variables[-1].size

    def allocate_variable(self, name: str, value_range: IntegerRange, size: int = 1) -> MemoryCell:
        """Allocate `size` cells, and return the first."""
        self.variables.append(MachineVariable(name, self.cell_count, size, value_range))
        return MemoryCell(self.variables[-1].first_cell)


def build_if(condition: Expression, body: Iterable[Statement], line: CodeLine) -> IfStatement:
    return IfStatement((IfBranch(condition, tuple(body), line),))


def build_if_else(
    condition: Expression, body: Block, else_body: Block, line: CodeLine
) -> IfStatement:
    return IfStatement((IfBranch(condition, body, line), IfBranch(1, else_body, line)))


def join_conditions(operator: LogicOperator, left: Expression, right: Expression) -> Expression:
    """Combine `left` and `right` with `operator`, flattened so that a long rung does not nest."""
    identity = 1 if operator == "and" else 0
    if isinstance(left, int) and left == identity:
        return right
    if isinstance(left, LogicExpression) and left.operator == operator:
        return LogicExpression(operator, (*left.terms, right))
    return LogicExpression(operator, (left, right))


def build_time_update(line: CodeLine) -> AssignStatement:
    return AssignStatement(NOW, ArithmeticExpression("+", NOW, ELAPSED), line)


def walk_statements(block: Block) -> Iterator[Statement]:
    """Yield every statement of `block`, at any depth, in preorder."""
    for statement in block:
        yield statement
        if isinstance(statement, LoopStatement):
            yield from walk_statements(statement.body)
        elif isinstance(statement, IfStatement):
            for branch in statement.branches:
                yield from walk_statements(branch.body)


def strip_source_lines(program: MachineProgram) -> object:
    """Return a value that is equal for programs that differ only in comments and layout."""
    body = _strip_block(program.body)
    return body, program.variables, program.initial_values, program.retained_cells


def _strip_block(block: Block) -> list[object]:
    return [_strip_statement(statement) for statement in block]


def _strip_statement(statement: Statement) -> object:
    match statement:
        case AssignStatement(target, value):
            return target, value
        case IfStatement(branches):
            return [(branch.condition, _strip_block(branch.body)) for branch in branches]
        case LoopStatement(iteration_count, body):
            return iteration_count, _strip_block(body)
    return type(statement)


def iter_written_cells(block: Block) -> Iterator[tuple[int, CodeLine]]:
    """Yield each cell that `block` writes without an index, with the line of the write."""
    for statement in walk_statements(block):
        if isinstance(statement, AssignStatement) and isinstance(statement.target, MemoryCell):
            yield statement.target.number, statement.line


def iter_read_cells(block: Block) -> Iterator[tuple[int, CodeLine]]:
    """Yield each cell that `block` reads without an index, with the line of the read."""
    for statement in walk_statements(block):
        if isinstance(statement, IfStatement):
            for branch in statement.branches:
                for cell in _iter_expression_cells(branch.condition):
                    yield cell, branch.line
        elif isinstance(statement, AssignStatement):
            index = statement.target.index if isinstance(statement.target, IndexedCell) else 0
            for cell in _iter_expression_cells(statement.value, index):
                yield cell, statement.line


def _iter_expression_cells(*expressions: Expression) -> Iterator[int]:
    stack = list(expressions)
    while stack:
        match stack.pop():
            case MemoryCell(number):
                yield number
            case IndexedCell(_, _, operand) | NotExpression(operand) | WrapExpression(operand):
                stack.append(operand)
            case ArithmeticExpression(_, left, right) | CompareExpression(_, left, right):
                stack += [left, right]
            case LogicExpression(_, terms):
                stack += terms
