"""Prints a scan program as target-independent text, for debugging and for error messages."""

from collections.abc import Iterable, Iterator
from typing import assert_never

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
    FlagWord,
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
)

_INDENT = "    "


def format_program(sections: Iterable[Section]) -> str:
    """Return `sections` as text, with one line for each rung."""
    lines = []
    for section in sections:
        lines.append(f"section {section.title}:")
        lines += _format_statements(section.body, _INDENT)
    return "\n".join(lines) + "\n"


def format_rung(rung: Rung) -> str:
    actions = "; ".join(map(_format_action, rung.actions))
    return f"{format_condition(rung.condition)} -> {actions}"


def format_condition(condition: Condition) -> str:
    match condition:
        case Variable():
            return format_operand(condition)
        case Timer():
            return _format_timer(condition)
        case Not(bit):
            return f"not {format_condition(bit)}"
        case Compare(left, relation, right):
            return f"{format_operand(left)} {relation} {format_operand(right)}"
        case And(terms):
            return " and ".join(map(_format_term, terms)) or "always"
        case Or(terms):
            return " or ".join(map(_format_term, terms)) or "never"
        case _:
            assert_never(condition)


def format_operand(operand: Operand) -> str:
    match operand:
        case int():
            return str(operand)
        case Variable():
            return _format_name(operand.machine, operand.namespace, operand.name)
        case ArrayElement(array, offset, None):
            return f"{format_operand(array)}[{offset}]"
        case ArrayElement(array, offset, index):
            assert index is not None
            return f"{format_operand(array)}[{offset} + {format_operand(index)}]"
        case DoubleWord(array, offset):
            return f"{format_operand(array)}[{offset}..{offset + 1}]"
        case _:
            assert_never(operand)


def _format_statements(body: Iterable[Statement], indent: str) -> Iterator[str]:
    for statement in body:
        for line in statement.comment.splitlines():
            yield f"{indent}# {line}"
        match statement:
            case Rung():
                yield indent + format_rung(statement)
            case If(condition, nested_body):
                yield f"{indent}if {format_condition(condition)}:"
                yield from _format_statements(nested_body, indent + _INDENT)
            case CountedLoop(count, nested_body):
                yield f"{indent}repeat {count}:"
                yield from _format_statements(nested_body, indent + _INDENT)
            case _:
                assert_never(statement)


def _format_action(action: Action) -> str:
    match action:
        case Coil(bit):
            return f"coil {format_operand(bit)}"
        case Pulse(bit):
            return f"pulse {format_operand(bit)}"
        case TimerOn(timer):
            return f"run {_format_timer(timer)}"
        case CountPeriods(counter, timer, period_ms):
            return f"{format_operand(counter[0])} := {_format_timer(timer)} / {period_ms} ms"
        case Move(target, value):
            return f"{format_operand(target)} := {format_operand(value)}"
        case Compute(target, left, operator, right):
            expression = f"{format_operand(left)} {operator} {format_operand(right)}"
            return f"{format_operand(target)} := {expression}"
        case Divide(target, dividend, divisor):
            return f"{format_operand(target)} := divmod({format_operand(dividend)}, {divisor})"
        case Copy(target, source, count):
            return f"copy {count} from {format_operand(source)} to {format_operand(target)}"
        case Pack(flags):
            return f"{format_operand(flags.word)} := {_format_bits(flags)}"
        case Unpack(flags):
            return f"{_format_bits(flags)} := {format_operand(flags.word)}"
        case Break():
            return "break"
        case _:
            assert_never(action)


def _format_term(term: Condition) -> str:
    text = format_condition(term)
    return f"({text})" if isinstance(term, And | Or) else text


def _format_bits(flags: FlagWord) -> str:
    names = ("-" if bit is None else format_operand(bit) for bit in flags.bits)
    return f"bits({', '.join(names)})"


def _format_timer(timer: Timer) -> str:
    return f"timer({_format_name(timer.machine, timer.name)}, {timer.milliseconds} ms)"


def _format_name(*path: str) -> str:
    return "<" + "/".join(filter(None, path)) + ">"
