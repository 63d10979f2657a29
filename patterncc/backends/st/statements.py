"""Writes the scan program as statements, in the subset of ST on which compilers agree.

Formatting an operand declares its variable on first use, so the order of calls decides the order of
the declarations.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import assert_never

from patterncc.backends.st.identifiers import IdentifierTable
from patterncc.backends.text_layout import wrap_comment, wrap_phrases
from patterncc.ir.scan_program import (
    ALWAYS,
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
    FlagWord,
    If,
    Move,
    Not,
    Operand,
    Or,
    Pack,
    Pulse,
    Rung,
    Statement,
    Timer,
    TimerOn,
    Unpack,
    Variable,
    Word,
    is_long,
)
from patterncc.lowering.scope import Scope

_INDENT = "    "
_LINE_WIDTH = 100
_COMMENT_WIDTH = 90
_ONE_LINE_IF_WIDTH = 80  # of the condition and the statement together
_MAX_UNROLLED_COPIES = 4
_LINE_BREAK_POINT = re.compile(r" (?=AND |OR |\+ \d+ \*)|(?<=,) ")


def format_time_literal(milliseconds: int) -> str:
    return f"T#{milliseconds}ms" if milliseconds % 1000 else f"T#{milliseconds // 1000}s"


class StatementWriter:
    """The statements of one function block or program, and the variables that they use.

    The words in `predeclared_identifiers` are declared by the caller, so `used_variables` omits
    them.
    """

    def __init__(
        self,
        scope: Scope,
        identifiers: IdentifierTable,
        predeclared_identifiers: Mapping[Word, str],
    ) -> None:
        self.identifiers = identifiers
        self.lines: list[str] = []
        self.used_variables: dict[Variable | Timer, None] = {}  # in order of first use
        self.time_identifiers: list[str] = []  # the variables of type TIME
        self.rule_line_indexes: dict[int, list[int]] = defaultdict(list)  # by rule number
        self._scope = scope
        self._predeclared_identifiers = predeclared_identifiers
        self._depth = 0

    def write_line(self, text: str) -> None:
        """Append `text` at the current depth, wrapped if it is a long statement."""
        indent = _INDENT * self._depth
        if len(indent) + len(text) <= _LINE_WIDTH or text.startswith("(*"):
            self.lines.append(indent + text if text else "")
        else:
            phrases = _LINE_BREAK_POINT.split(text)
            self.lines += wrap_phrases(phrases, _LINE_WIDTH, indent, indent + 2 * _INDENT)

    def write_comment(self, text: str) -> None:
        for line in wrap_comment(text, _COMMENT_WIDTH - len(_INDENT) * self._depth):
            self.write_line(f"(* {line} *)")

    def write_statements(self, body: Iterable[Statement]) -> None:
        for statement in body:
            self.write_comment(statement.comment)
            match statement:
                case Rung():
                    self._write_rung(statement)
                case If(condition, nested_body):
                    opening = f"IF {self.format_condition(condition)} THEN"
                    self._write_block(opening, nested_body, "END_IF;")
                case CountedLoop(count, nested_body):
                    counter = self._scope.declare_variable(f"round {self._depth + 1}", "int")
                    opening = f"FOR {self.format_operand(counter)} := 1 TO {count} DO"
                    self._write_block(opening, nested_body, "END_FOR;")
                case _:
                    assert_never(statement)

    def format_operand(self, operand: Operand | Timer) -> str:
        if isinstance(operand, int):
            return str(operand)
        if not isinstance(operand, Timer) and operand in self._predeclared_identifiers:
            return self._predeclared_identifiers[operand]
        match operand:
            case Variable() | Timer():
                self.used_variables[operand] = None
                return self.identifiers.get_identifier(operand)
            case ArrayElement(array, offset, index):
                subscript_terms = [self.format_operand(index)] if index else []
                if offset or not index:
                    subscript_terms.append(str(offset))
                return f"{self.format_operand(array)}[{' + '.join(subscript_terms)}]"
            case DoubleWord():
                low, high = self._format_halves(operand)
                return f"(INT_TO_DINT({high}) * 65536 + WORD_TO_DINT(INT_TO_WORD({low})))"
            case _:
                assert_never(operand)

    def format_condition(self, condition: Condition, is_nested: bool = False) -> str:
        """Format `condition`. If it `is_nested`, a binary expression is parenthesized."""
        match condition:
            case Variable():
                return self.format_operand(condition)
            case Timer():
                return f"{self.format_operand(condition)}.Q"
            case Not(bit):
                return f"NOT {self.format_condition(bit)}"
            case Compare(left, relation, right):
                text = f"{self.format_operand(left)} {relation} {self.format_operand(right)}"
            case And(terms) | Or(terms):
                if not terms:
                    return "TRUE" if condition == ALWAYS else "FALSE"
                operator = " AND " if isinstance(condition, And) else " OR "
                text = operator.join(self.format_condition(term, is_nested=True) for term in terms)
            case _:
                assert_never(condition)
        return f"({text})" if is_nested else text

    def _write_block(self, opening: str, body: Iterable[Statement], closing: str) -> None:
        self.write_line(opening)
        self._depth += 1
        self.write_statements(body)
        self._depth -= 1
        self.write_line(closing)

    def _write_rung(self, rung: Rung) -> None:
        for rule_number in rung.rule_numbers:
            self.rule_line_indexes[rule_number].append(len(self.lines))
        for line in self._format_rung(rung):
            self.write_line(line)

    def _format_rung(self, rung: Rung) -> Iterator[str]:
        first_action = rung.actions[0]
        if isinstance(first_action, Pulse):
            yield from self._format_pulse(first_action.target, rung.condition)
        elif isinstance(first_action, TimerOn):
            yield self._format_timer_call(first_action.target, rung.condition)
        elif isinstance(first_action, CountPeriods):
            yield from self._format_period_count(first_action, rung.condition)
        elif isinstance(first_action, Coil):
            bit = first_action.target
            yield f"{self.format_operand(bit)} := {self.format_condition(rung.condition)};"
            yield from self._format_conditional_actions(bit, rung.actions[1:])
        else:
            yield from self._format_conditional_actions(rung.condition, rung.actions)

    def _format_conditional_actions(
        self, condition: Condition, actions: Iterable[Action]
    ) -> list[str]:
        lines = [line for action in actions for line in self._format_action(action)]
        if condition == ALWAYS or not lines:
            return lines
        opening = f"IF {self.format_condition(condition)} THEN"
        if len(lines) == 1 and len(opening) + len(lines[0]) < _ONE_LINE_IF_WIDTH:
            return [f"{opening} {lines[0]} END_IF;"]
        return [opening, *(_INDENT + line for line in lines), "END_IF;"]

    def _format_pulse(self, target: Variable, condition: Condition) -> Iterator[str]:
        nested_condition = self.format_condition(condition, is_nested=True)
        previous = self.format_operand(self._scope.declare_bit(f"before {target.name}"))
        yield f"{self.format_operand(target)} := {nested_condition} AND NOT {previous};"
        yield f"{previous} := {self.format_condition(condition)};"

    def _format_timer_call(self, timer: Timer, condition: Condition) -> str:
        condition_text = self.format_condition(condition)
        preset = format_time_literal(timer.milliseconds)
        return f"{self.format_operand(timer)}(IN := {condition_text}, PT := {preset});"

    def _format_period_count(self, action: CountPeriods, condition: Condition) -> Iterator[str]:
        """Count with a running deadline, since TIME products and quotients can overflow."""
        yield self._format_timer_call(action.timer, condition)
        deadline = self.identifiers.allocate_identifier("tDue")
        self.time_identifiers.append(deadline)
        count = self.format_operand(action.target[0])
        period = format_time_literal(action.period_ms)
        yield f"IF NOT {self.format_condition(condition, is_nested=True)} THEN"
        yield f"{_INDENT}{deadline} := {period};"
        yield f"{_INDENT}{count} := 0;"
        yield f"ELSIF {self.format_operand(action.timer)}.ET >= {deadline} THEN"
        yield f"{_INDENT}{deadline} := {deadline} + {period};"
        yield f"{_INDENT}{count} := {count} + 1;"
        yield "END_IF;"

    def _format_action(self, action: Action) -> Iterator[str]:
        """Yield the statements of an `action` that runs only while its rung is true."""
        match action:
            case Move(target, value):
                yield from self._format_move(target, value)
            case Compute(target):
                yield f"{self.format_operand(target)} := {self._format_expression(action)};"
            case Divide(target, dividend, divisor):
                value_text = self.format_operand(dividend)
                remainder = self.format_operand(target.array[target.offset + 1])
                yield f"{remainder} := {value_text} - ({value_text} / {divisor}) * {divisor};"
                yield f"{self.format_operand(target)} := {value_text} / {divisor};"
            case Copy():
                yield from self._format_copy(action)
            case Pack(flags):
                yield self._format_pack(flags)
            case Unpack(flags):
                yield from self._format_unpack(flags)
            case Break():
                yield "EXIT;"
            case Coil() | Pulse() | TimerOn() | CountPeriods():
                raise AssertionError(f"{action} must be the first action of its rung")
            case _:
                assert_never(action)

    def _format_move(self, target: Word, value: Operand) -> Iterator[str]:
        if isinstance(target, DoubleWord):
            yield from self._format_double_word_move(target, value)
            return
        target_text = self.format_operand(target)
        if is_long(target):
            yield f"{target_text} := {self._format_as_dint(value)};"
        elif is_long(value):
            yield f"{target_text} := DINT_TO_INT({self.format_operand(value)});"
        else:
            yield f"{target_text} := {self.format_operand(value)};"

    def _format_double_word_move(self, target: DoubleWord, value: Operand) -> Iterator[str]:
        """Split `value` into two INTs with no narrowing conversion, since tools differ on those."""
        value_text = self.format_operand(value)
        low, high = self._format_halves(target)
        if isinstance(value, int):
            high_value, low_value = divmod(value, 2**16)
            yield f"{low} := {low_value - 2**16 if low_value >= 2**15 else low_value};"
            yield f"{high} := {high_value};"
            return
        scratch = self._scope.declare_variable("low half", "long", description="scratch")
        remainder = self.format_operand(scratch)
        yield f"{remainder} := {value_text} - ({value_text} / 65536) * 65536;"
        yield f"IF {remainder} < 0 THEN {remainder} := {remainder} + 65536; END_IF;"
        yield f"{low} := WORD_TO_INT(DINT_TO_WORD({remainder}));"
        yield f"{high} := DINT_TO_INT(({value_text} - {remainder}) / 65536);"

    def _format_halves(self, double_word: DoubleWord) -> tuple[str, str]:
        """Return the low word and the high word of `double_word`."""
        array, offset = double_word.array, double_word.offset
        return self.format_operand(array[offset]), self.format_operand(array[offset + 1])

    def _format_as_dint(self, value: Operand) -> str:
        text = self.format_operand(value)
        return text if isinstance(value, int) or is_long(value) else f"INT_TO_DINT({text})"

    def _format_as_word(self, value: Operand) -> str:
        if isinstance(value, int):
            return f"16#{value % 2**16:04X}"
        return f"INT_TO_WORD({self.format_operand(value)})"

    def _format_expression(self, action: Compute) -> str:
        left, operator, right = action.left, action.operator, action.right
        match operator:
            case "*":
                return f"{self._format_as_dint(left)} * {self._format_as_dint(right)}"
            case "AND" | "OR" | "XOR":
                left_text, right_text = map(self._format_as_word, (left, right))
                return f"WORD_TO_INT({left_text} {operator} {right_text})"
            case "+" if isinstance(right, int) and right < 0:
                return f"{self.format_operand(left)} - {-right}"
            case "+" | "-":
                return f"{self.format_operand(left)} {operator} {self.format_operand(right)}"
            case _:
                assert_never(operator)

    def _format_copy(self, copy: Copy) -> Iterator[str]:
        starts = (copy.target, copy.source)
        if copy.count <= _MAX_UNROLLED_COPIES:
            for offset in range(copy.count):
                target, source = (
                    self.format_operand(replace(start, offset=start.offset + offset))
                    for start in starts
                )
                yield f"{target} := {source};"
            return
        counter = self.format_operand(self._scope.declare_variable("copied", "int"))
        target, source = (self._format_shifted_element(start, counter) for start in starts)
        yield f"FOR {counter} := 0 TO {copy.count - 1} DO {target} := {source}; END_FOR;"

    def _format_shifted_element(self, element: ArrayElement, counter: str) -> str:
        """Format `element` with the variable `counter` added to its subscript."""
        unclosed_text = self.format_operand(element).removesuffix("]")
        return f"{unclosed_text} + {counter}]".replace("[0 + ", "[")

    def _format_pack(self, flags: FlagWord) -> str:
        terms = [
            f"{2**index} * BOOL_TO_INT({self.format_operand(bit)})"
            for index, bit in enumerate(flags.bits)
            if bit
        ]
        return f"{self.format_operand(flags.word)} := {' + '.join(terms) or 0};"

    def _format_unpack(self, flags: FlagWord) -> Iterator[str]:
        word = self._format_as_word(flags.word)
        for index, bit in enumerate(flags.bits):
            if bit:
                mask = self._format_as_word(2**index)
                yield f"{self.format_operand(bit)} := ({word} AND {mask}) <> 16#0000;"
