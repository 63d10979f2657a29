"""Adds change flags to a scan program, so that a long array is copied only when it is written."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import assert_never

from patterncc.ir.scan_program import (
    Action,
    ArrayElement,
    Break,
    Coil,
    Compute,
    Copy,
    CountedLoop,
    CountPeriods,
    Divide,
    If,
    Move,
    Pack,
    Pulse,
    Rung,
    Section,
    Statement,
    TimerOn,
    Unpack,
    Variable,
    Word,
)


def get_assigned_word(action: Action) -> Word | None:
    """Return the first word to which `action` assigns data. Bits, flags and timers give None."""
    match action:
        case Move() | Compute() | Divide() | Copy():
            return action.target
        case Coil() | Pulse() | TimerOn() | CountPeriods() | Pack() | Unpack() | Break():
            return None
        case _:
            assert_never(action)


def add_change_flags(section: Section, flags: Mapping[Variable, Variable]) -> Section:
    """Return `section` in which each rung that writes an array in `flags` sets its flag to 1."""
    if section.interface:
        rungs = tuple(_flag_rung(rung, flags) for rung in section.interface.history_rungs)
        return replace(section, interface=replace(section.interface, history_rungs=rungs))
    return replace(section, body=_flag_statements(section.body, flags))


def _flag_statements(
    body: Iterable[Statement], flags: Mapping[Variable, Variable]
) -> tuple[Statement, ...]:
    statements: list[Statement] = []
    for statement in body:
        match statement:
            case Rung():
                statements.append(_flag_rung(statement, flags))
            case If() | CountedLoop():
                statements.append(replace(statement, body=_flag_statements(statement.body, flags)))
            case _:
                assert_never(statement)
    return tuple(statements)


def _flag_rung(rung: Rung, flags: Mapping[Variable, Variable]) -> Rung:
    targets = map(get_assigned_word, rung.actions)
    modified_arrays = {target.array for target in targets if isinstance(target, ArrayElement)}
    updates = (Move(flag, 1) for array, flag in flags.items() if array in modified_arrays)
    return replace(rung, actions=(*rung.actions, *updates))
