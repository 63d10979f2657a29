"""Evaluates a lifted program's expressions on terms, and records when they can trap."""

import operator
from collections.abc import Callable
from typing import NamedTuple

from patterncc.simulator import machine_ir
from patterncc.simulator.machine_ir import CodeLine, Expression, IntegerRange
from patterncc.verify.symbolic import terms, word_arithmetic
from patterncc.verify.symbolic.solver import Deadline, SolverUnknownError
from patterncc.verify.symbolic.terms import SymbolicInt, make_and, make_choice, make_not, to_boolean

type CompiledExpression = Callable[[], SymbolicInt]

_MAX_INDEXED_CELLS = 256  # the number of cells that a symbolic index may select from
_CLOCK_NAME = "clock"
_INTEGER_RELATIONS = frozendict(
    {
        "=": operator.eq,
        "<>": operator.ne,
        "<": operator.lt,
        "<=": operator.le,
        ">": operator.gt,
        ">=": operator.ge,
    }
)


class VerificationCondition(NamedTuple):
    """A failure, described by `message`. A proof must show that `failure_condition` is false."""

    failure_condition: SymbolicInt
    message: str
    line: CodeLine | None = None


def make_clock_unknown(value_range: IntegerRange) -> SymbolicInt:
    """Return an unknown in `value_range` for the state of a clock or of the sequencer."""
    return terms.make_unknown(_CLOCK_NAME, *value_range)


class SymbolicEvaluator:
    """Compiles each expression to a closure that reads `memory`, so that it is traversed once."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.memory: list[SymbolicInt] = []
        self.verification_conditions: list[VerificationCondition] = []
        self.path_condition: SymbolicInt = 1  # what holds at the current point of the run
        # The 32-bit values that have been split, by their low and high words.
        self._longs_by_words: dict[tuple[SymbolicInt, SymbolicInt], SymbolicInt] = {}

    def assert_false(
        self, condition: SymbolicInt, message: str, line: CodeLine | None = None
    ) -> None:
        """Record that `condition` on the current path is the failure that `message` describes."""
        failure_condition = make_and(self.path_condition, condition)
        if failure_condition != 0:
            self.verification_conditions.append(
                VerificationCondition(failure_condition, message, line)
            )

    def _extract_high_word(self, long_value: SymbolicInt) -> SymbolicInt:
        high_word = word_arithmetic.divide_floor(long_value, 2**16)
        if not isinstance(long_value, int):
            low_word = word_arithmetic.wrap_to_range(long_value, machine_ir.INT)
            self._longs_by_words[low_word, high_word] = long_value
        return high_word

    def _join_words(self, low_word: SymbolicInt, high_word: SymbolicInt) -> SymbolicInt:
        if (long_value := self._longs_by_words.get((low_word, high_word))) is not None:
            return long_value
        unsigned_low_word = word_arithmetic.wrap_to_range(low_word, machine_ir.WORD)
        return terms.add_terms(unsigned_low_word, high_word, 2**16)

    def _resolve_element_cells(
        self, element: machine_ir.IndexedCell, index: SymbolicInt, line: CodeLine
    ) -> dict[int, SymbolicInt]:
        """Return each cell of `element` that `index` can select, with the condition for it."""
        index = terms.simplify_value(self.path_condition, index)
        valid_indices = IntegerRange(0, element.size - 1)
        self._assert_in_range(index, valid_indices, "an index is out of range", line)
        low, high = terms.get_bounds(index)
        offsets = range(max(low, 0), min(high + 1, element.size))
        if len(offsets) > _MAX_INDEXED_CELLS:
            raise SolverUnknownError(
                f"an index on line {line.number} can have more than {_MAX_INDEXED_CELLS} values"
            )
        self.deadline.check_timeout()
        return {element.first_cell + offset: terms.is_equal(index, offset) for offset in offsets}

    def _compile_indexed_load(
        self, source: machine_ir.IndexedCell, line: CodeLine
    ) -> CompiledExpression:
        read_index = self._compile_expression(source.index, line)
        memory = self.memory
        first_cell, size = source.first_cell, source.size

        def load_element() -> SymbolicInt:
            index = read_index()
            if isinstance(index, int) and 0 <= index < size:
                return memory[first_cell + index]
            value: SymbolicInt = 0
            for cell, is_selected in self._resolve_element_cells(source, index, line).items():
                value = make_choice(is_selected, memory[cell], value)
            return value

        return load_element

    def _assert_in_range(
        self, value: SymbolicInt, value_range: IntegerRange, message: str, line: CodeLine
    ) -> SymbolicInt:
        """Record `message` as a failure where `value` is outside `value_range`.

        Return the value with which execution continues.
        """
        low, high = terms.get_bounds(value)
        if low < value_range.low or high > value_range.high:
            is_in_range = make_and(
                terms.is_at_most(value_range.low, value), terms.is_at_most(value, value_range.high)
            )
            self.assert_false(make_not(is_in_range), message, line)
            return value_range.wrap_value(value) if isinstance(value, int) else value
        return value

    def _fit_to_range(
        self, value: SymbolicInt, value_range: IntegerRange, line: CodeLine
    ) -> SymbolicInt:
        """Record an overflow where `value` is outside `value_range`.

        Clock unknowns include unreachable states, so a term of only those wraps with no failure.
        """
        if (
            isinstance(value, terms.Term)
            and not value_range.low <= value.low <= value.high <= value_range.high
            and _has_only_clock_unknowns(value)
        ):
            return word_arithmetic.wrap_to_range(value, value_range)
        return self._assert_in_range(value, value_range, "a result overflows", line)

    def _compile_expression(self, expression: Expression, line: CodeLine) -> CompiledExpression:
        memory = self.memory
        match expression:
            case machine_ir.MemoryCell(cell):
                return lambda: memory[cell]
            case machine_ir.IndexedCell():
                return self._compile_indexed_load(expression, line)
            case machine_ir.NotExpression(operand):
                return _compile_not(self._compile_expression(operand, line))
            case machine_ir.WrapExpression(operand, value_range, traps_on_overflow):
                read_operand = self._compile_expression(operand, line)
                if traps_on_overflow:
                    return lambda: self._fit_to_range(read_operand(), value_range, line)
                return lambda: word_arithmetic.wrap_to_range(read_operand(), value_range)
            case machine_ir.LogicExpression(connective, operands):
                readers = [self._compile_expression(operand, line) for operand in operands]
                return _compile_and(readers) if connective == "and" else _compile_or(readers)
            case machine_ir.CompareExpression(relation, left, right):
                read_left = self._compile_expression(left, line)
                read_right = self._compile_expression(right, line)
                return _compile_comparison(relation, read_left, read_right)
            case machine_ir.ArithmeticExpression(  # two words joined to a 32-bit value
                "+",
                machine_ir.WrapExpression(low_word, machine_ir.WORD, False),
                machine_ir.ArithmeticExpression("*", 65536, high_word),
            ):
                read_low_word = self._compile_expression(low_word, line)
                read_high_word = self._compile_expression(high_word, line)
                return lambda: self._join_words(read_low_word(), read_high_word())
            case machine_ir.ArithmeticExpression(symbol, left, right):
                read_left = self._compile_expression(left, line)
                read_right = self._compile_expression(right, line)
                if symbol in ("+", "-"):
                    multiplier = 1 if symbol == "+" else -1
                    return lambda: terms.add_terms(read_left(), read_right(), multiplier)
                return lambda: self._apply_operator(symbol, read_left(), read_right(), line)
        return lambda: expression

    def _apply_operator(
        self,
        symbol: machine_ir.ArithmeticOperator,
        left: SymbolicInt,
        right: SymbolicInt,
        line: CodeLine,
    ) -> SymbolicInt:
        """Apply the bitwise operator, multiplication or division `symbol`."""
        if symbol == "&" or symbol == "|" or symbol == "^":  # noqa: SIM109 (this narrows its type)
            return word_arithmetic.apply_bit_operator(symbol, left, right)
        is_division = symbol != "*"
        if not is_division and isinstance(left, int):
            left, right = right, left
        if is_division and (right == 0 or not isinstance(right, int)):
            self.assert_false(terms.is_equal(right, 0), "division by zero", line)
            if right == 0:
                return 0
        if not isinstance(right, int):
            raise SolverUnknownError(
                f"line {line.number} multiplies or divides by an unknown number"
            )
        if not is_division:
            return terms.add_terms(0, left, right)
        if symbol == "//" and right == 2**16:
            return self._extract_high_word(left)
        if symbol == "//":
            return word_arithmetic.divide_floor(left, right)
        quotient = word_arithmetic.divide_toward_zero(left, right)
        return quotient if symbol == "/" else terms.add_terms(left, quotient, -right)


def _has_only_clock_unknowns(value: terms.Term) -> bool:
    unknowns = (term for term in terms.walk_term(value) if term.kind in terms.UNKNOWN_KINDS)
    return all(unknown.parts == _CLOCK_NAME for unknown in unknowns)


def _compile_not(read_operand: CompiledExpression) -> CompiledExpression:
    def evaluate_not() -> SymbolicInt:
        value = read_operand()
        return 1 - value if isinstance(value, int) else make_not(to_boolean(value))

    return evaluate_not


def _compile_comparison(
    relation: str, read_left: CompiledExpression, read_right: CompiledExpression
) -> CompiledExpression:
    compare_integers = _INTEGER_RELATIONS[relation]

    def evaluate_comparison() -> SymbolicInt:
        left, right = read_left(), read_right()
        if isinstance(left, int) and isinstance(right, int):
            return int(compare_integers(left, right))
        return terms.make_comparison(relation, left, right)

    return evaluate_comparison


def _compile_and(readers: list[CompiledExpression]) -> CompiledExpression:
    def evaluate_and() -> SymbolicInt:
        values = [read_operand() for read_operand in readers]
        if 0 in values:
            return 0
        conditions = [to_boolean(value) for value in values if not isinstance(value, int)]
        result: SymbolicInt = 1
        # A later contact often reads a scratch word that was written under the earlier contacts.
        for condition in conditions:
            result = make_and(result, terms.simplify_condition(result, condition))
        return result

    return evaluate_and


def _compile_or(readers: list[CompiledExpression]) -> CompiledExpression:
    def evaluate_or() -> SymbolicInt:
        values = [read_operand() for read_operand in readers]
        if 1 in values:
            return 1
        conditions = [to_boolean(value) for value in values if not isinstance(value, int)]
        return terms.make_or(*conditions) if conditions else 0

    return evaluate_or
