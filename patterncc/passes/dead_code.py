"""Dead code elimination on the scan program, so that lowering needs no case for absent features."""

from collections.abc import Iterable
from dataclasses import replace

from patterncc.ir.scan_program import (
    NEVER,
    Action,
    And,
    Coil,
    Condition,
    FlagWord,
    If,
    Not,
    Or,
    Pack,
    Pulse,
    Rung,
    Section,
    Statement,
    Unpack,
    Variable,
    iterate_rungs,
    make_and,
    make_or,
    negate,
)

type _BitSet = set[Variable | None]


def eliminate_dead_code(sections: list[Section]) -> tuple[Section, ...]:
    """Fold bits that no rung writes to false and drop dead rungs, until a fixed point."""
    previous_bits: _BitSet | None = None
    while (assigned_bits := _collect_assigned_bits(sections)) != previous_bits:
        previous_bits = assigned_bits
        sections = [
            replace(section, body=_prune_statements(section.body, assigned_bits))
            for section in sections
        ]
    return tuple(section for section in sections if section.body)


def _collect_assigned_bits(sections: list[Section]) -> _BitSet:
    bits: _BitSet = set()
    for section in sections:
        for rung in iterate_rungs(section.body):
            for action in rung.actions:
                if isinstance(action, Coil | Pulse):
                    bits.add(action.target)
                elif isinstance(action, Unpack):
                    bits.update(action.target.bits)
    return bits


def _prune_statements(body: Iterable[Statement], assigned_bits: _BitSet) -> tuple[Statement, ...]:
    statements: list[Statement] = []
    for statement in body:
        if isinstance(statement, Rung):
            rung = Rung(
                _fold_condition(statement.condition, assigned_bits),
                tuple(_fold_action(action, assigned_bits) for action in statement.actions),
                statement.comment,
                statement.rule_numbers,
            )
            if _has_effect(rung):
                statements.append(rung)
            continue
        block = replace(statement, body=_prune_statements(statement.body, assigned_bits))
        if isinstance(block, If):
            block = replace(block, condition=_fold_condition(block.condition, assigned_bits))
        statements.append(block)
    return tuple(statements)


def _has_effect(rung: Rung) -> bool:
    if rung.condition != NEVER:
        return bool(rung.actions)
    # The program must still hold off an output that can never be on.
    return any(isinstance(action, Coil) and action.target.area == "port" for action in rung.actions)


def _fold_action(action: Action, assigned_bits: _BitSet) -> Action:
    if not isinstance(action, Pack):
        return action
    bits = tuple(bit if bit in assigned_bits else None for bit in action.target.bits)
    return Pack(FlagWord(action.target.word, bits))


def _fold_condition(condition: Condition, assigned_bits: _BitSet) -> Condition:
    match condition:
        case And(terms):
            return make_and(*(_fold_condition(term, assigned_bits) for term in terms))
        case Or(terms):
            return make_or(*(_fold_condition(term, assigned_bits) for term in terms))
        case Not(bit):
            return negate(_fold_condition(bit, assigned_bits))
        case Variable(area="words") if condition not in assigned_bits:
            return NEVER
    return condition
