"""Checks the constraints of `scan_program`, on which every back end relies."""

from collections.abc import Iterable
from typing import assert_never

from patterncc.ir.plant import INT_MAX, INT_MIN, LONG_MAX, LONG_MIN
from patterncc.ir.scan_program import (
    Action,
    And,
    ArrayElement,
    Break,
    Coil,
    Compare,
    Compute,
    Condition,
    Copy,
    CountedLoop,
    CountPeriods,
    Divide,
    DoubleWord,
    If,
    Move,
    Not,
    Operand,
    Or,
    Pack,
    Pulse,
    Rung,
    Section,
    Statement,
    Timer,
    TimerOn,
    Unpack,
    Variable,
    Word,
    is_long,
)
from patterncc.support.diagnostics import CheckError, ErrorCode
lazy from patterncc.ir.scan_printer import format_condition, format_operand, format_rung


class InvalidProgramError(CheckError):
    """Lowering produced a scan program that violates a constraint. It is a compiler defect."""

    def __init__(self, violation: str) -> None:
        super().__init__(
            f"internal compiler error: {violation}",
            "No code was written. Report this with the rules, the plant file and the recipe.",
            code=ErrorCode.CHECK_FAILED,
        )


def validate_program(sections: Iterable[Section]) -> None:
    """Raise InvalidProgramError at the first statement of `sections` that violates a constraint."""
    validator = _ProgramValidator()
    for section in sections:
        validator.check_statements(section.body, is_nested=False, is_in_loop=False)


class _ProgramValidator:
    def __init__(self) -> None:
        self._writers: dict[Variable | Timer, Rung] = {}
        self._statement: Statement | None = None

    def check_statements(
        self, body: Iterable[Statement], *, is_nested: bool, is_in_loop: bool
    ) -> None:
        for statement in body:
            self._statement = statement
            match statement:
                case Rung():
                    self._check_condition(statement.condition)
                    self._check_actions(statement, is_nested, is_in_loop)
                case If():
                    self._check_condition(statement.condition)
                    self.check_statements(statement.body, is_nested=True, is_in_loop=is_in_loop)
                case CountedLoop():
                    self._require(statement.count >= 2, "a loop has fewer than 2 iterations")
                    self.check_statements(statement.body, is_nested=True, is_in_loop=True)
                case _:
                    assert_never(statement)

    def _check_condition(self, condition: Condition) -> None:
        match condition:
            case Compare():
                self._check_word(condition.left)
                self._check_operand(condition.right, is_long(condition.left))
            case And() | Or():
                for term in condition.terms:
                    self._check_condition(term)
            case Variable():
                self._require(condition.kind == "bit", "an integer is used as a bit")
            case Not():
                self._check_condition(condition.bit)
            case Timer():
                pass
            case _:
                assert_never(condition)

    def _check_actions(self, rung: Rung, is_nested: bool, is_in_loop: bool) -> None:
        self._require(bool(rung.actions), "a rung has no action")
        for index, action in enumerate(rung.actions):
            if isinstance(action, Coil):
                self._require(index == 0, "a coil is not the first action")
            elif isinstance(action, Break):
                self._require(is_in_loop, "a break is outside every loop")
            elif isinstance(action, Pulse | TimerOn | CountPeriods):
                self._require(len(rung.actions) == 1, "a pulse or timer is not alone in its rung")
                is_skippable_timer = is_nested and not isinstance(action, Pulse)
                self._require(not is_skippable_timer, "a timer can be skipped")
            self._check_action(action, rung)

    def _check_action(self, action: Action, rung: Rung) -> None:
        match action:
            case Compute(target, left, operator, right):
                self._check_word(target)
                self._require(not isinstance(target, DoubleWord), "a double word is computed")
                self._require(operator != "*" or is_long(target), "a product is not long")
                has_long_operands = is_long(target) and operator != "*"
                self._check_operand(left, has_long_operands)
                self._check_operand(right, has_long_operands)
            case Move(target, value):
                self._check_move(target, value)
            case Coil(bit) | Pulse(bit):
                self._record_writer(bit, rung)
            case TimerOn(timer) | CountPeriods(timer=timer):
                self._record_writer(timer, rung)
            case Divide(target, dividend, divisor):
                self._check_word(target, element_count=2)
                self._check_operand(dividend, expects_long=False)
                self._require(1 <= divisor <= INT_MAX, "a divisor is out of range")
            case Copy(target, source, count):
                self._require(is_long(target) == is_long(source), "operand widths differ")
                self._check_word(target, allows_index=True, element_count=count)
                self._check_word(source, allows_index=True, element_count=count)
            case Pack(flags):
                self._check_operand(flags.word, expects_long=False)
            case Unpack(flags):
                self._check_operand(flags.word, expects_long=False)
                for flag_bit in filter(None, flags.bits):
                    self._record_writer(flag_bit, rung)
            case Break():
                pass
            case _:
                assert_never(action)

    def _check_move(self, target: Word, value: Operand) -> None:
        self._check_word(target, allows_index=True)
        if isinstance(value, int):
            self._check_operand(value, is_long(target))
            return
        self._check_word(value, allows_index=True)
        self._require(not isinstance(target, DoubleWord), "a variable is moved to a double word")
        self._require(is_long(target) or not is_long(value), "a long is moved to an int")

    def _check_operand(self, operand: Operand, expects_long: bool) -> None:
        if isinstance(operand, int):
            low, high = (LONG_MIN, LONG_MAX) if expects_long else (INT_MIN, INT_MAX)
            self._require(low <= operand <= high, "a constant overflows its word")
        else:
            self._check_word(operand)
            self._require(is_long(operand) == expects_long, "operand widths differ")

    def _check_word(self, word: Word, allows_index: bool = False, element_count: int = 1) -> None:
        if isinstance(word, Variable):
            is_integer = word.kind != "bit" and word.length is None
            self._require(is_integer, "a bit or an array is used as an integer")
            return
        if isinstance(word, ArrayElement) and word.index is not None:
            self._require(allows_index, "only a move or a copy can use a variable index")
            self._check_operand(word.index, expects_long=False)
        end = word.offset + (2 if isinstance(word, DoubleWord) else element_count)
        is_in_bounds = word.offset >= 0 and end <= (word.array.length or 0)
        self._require(is_in_bounds, "an element is outside its array")

    def _record_writer(self, bit: Variable | Timer, rung: Rung) -> None:
        if isinstance(bit, Variable):
            self._require(bit.kind == "bit", "an integer is used as a bit")
            self._require(bit.area != "system", "a system bit is written")
        if bit in self._writers:
            name = format_operand(bit) if isinstance(bit, Variable) else format_condition(bit)
            raise InvalidProgramError(
                f"{name} has two writers: `{format_rung(self._writers[bit])}` "
                f"and `{format_rung(rung)}`"
            )
        self._writers[bit] = rung

    def _require(self, is_satisfied: bool, violation: str) -> None:
        if is_satisfied:
            return
        if isinstance(self._statement, Rung):
            violation += f" in `{format_rung(self._statement)}`"
        raise InvalidProgramError(violation)
