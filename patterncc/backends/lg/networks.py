"""Translates the scan program to numbered LG/LS networks.

A rung whose condition starts with terms that the PLC's result register still holds continues from
that result, and does not evaluate those terms again.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import assert_never

from patterncc.backends.ladder.network import ContactGroup
from patterncc.backends.lg.allocation import AddressAllocator
from patterncc.backends.lg.devices import LgAddress, PlcModel
from patterncc.backends.lg.instructions import InstructionEncoder, LgInstruction
from patterncc.backends.lg.rungs import NORMALLY_CLOSED, NORMALLY_OPEN, ContactNode, LgNetwork
from patterncc.ir.scan_program import (
    ALWAYS,
    Action,
    And,
    Break,
    Coil,
    Compare,
    Condition,
    CountedLoop,
    CountPeriods,
    If,
    Move,
    Not,
    Or,
    Pack,
    Rung,
    Section,
    Statement,
    Timer,
    TimerOn,
    Unpack,
    Variable,
    collect_variables,
    is_long,
    iterate_rungs,
    make_rung,
    negate,
)
from patterncc.lowering.lowered_program import LoweredProgram

type _Conjunction = tuple[Condition, ...]


class LgListing:
    """The networks of `program` on `model`, and the allocator that holds their addresses."""

    def __init__(self, program: LoweredProgram, model: PlcModel) -> None:
        fragment_step = program.register_map.plant.memory.first_step
        self.allocator = AddressAllocator(program.scope, model)
        self.networks: list[LgNetwork] = []
        self.first_step = self.next_step = fragment_step or 0
        self._encoder = InstructionEncoder(program.scope, self.allocator)
        self._pending_heading = ""
        self._available_results: list[_Conjunction] = []  # each equals the result register

        rungs = (rung for section in program.sections for rung in iterate_rungs(section.body))
        self._preallocate_addresses([action for rung in rungs for action in rung.actions])
        for section in _add_modbus_copies(program.sections, self.allocator.modbus_copies):
            self._pending_heading = section.title
            self._available_results = []
            self._add_statements(section.body)
        if fragment_step is None:
            self._add_control_instruction(LgInstruction("END"))

    @property
    def step_count(self) -> int:
        return self.next_step - self.first_step

    def _preallocate_addresses(self, actions: list[Action]) -> None:
        """Allocate the timers and the bits of flag words, which cannot wait for their first use."""
        for action in actions:
            if isinstance(action, CountPeriods):
                self.allocator.allocate_timer(
                    action.timer, action.period_ms, prefer_shortest_tick=True
                )
            elif isinstance(action, Pack | Unpack):
                first_bit = self._encoder.get_word_address(action.target.word).number
                for offset, bit in enumerate(action.target.bits):
                    if bit:
                        self.allocator.addresses[bit] = LgAddress("M", first_bit + offset)
        for action in actions:
            if isinstance(action, TimerOn):
                self.allocator.allocate_timer(
                    action.target, action.target.milliseconds, prefer_shortest_tick=False
                )

    def _add_statements(self, body: Iterable[Statement]) -> None:
        for statement in body:
            match statement:
                case Rung():
                    self._add_rung(statement)
                case CountedLoop():
                    self._add_loop(statement)
                case If():
                    self._add_conditional_block(statement)
                case _:
                    assert_never(statement)

    def _add_loop(self, loop: CountedLoop) -> None:
        count = self._encoder.format_operand(loop.count)
        self._add_control_instruction(LgInstruction("FOR", (count,), step_count=3), loop.comment)
        self._add_statements(loop.body)
        self._add_control_instruction(LgInstruction("NEXT"))

    def _add_conditional_block(self, block: If) -> None:
        label_number = self.allocator.allocate_range("labels", 1)
        operands = (f"{self.allocator.model.label_prefix}{label_number}",)
        self._add_network(
            contacts=[self._encode_condition(negate(block.condition))],
            outputs=[LgInstruction("JMP", operands, step_count=3)],
            comment=block.comment,
        )
        self._available_results = []
        self._add_statements(block.body)
        jump_end = self._encoder.create_instruction("JME", operands, step_count=3)
        self._add_control_instruction(jump_end)

    def _add_control_instruction(self, instruction: LgInstruction, comment: str = "") -> None:
        """Add a network that holds only `instruction`, with no contacts."""
        self._add_network(contacts=[], outputs=[instruction], comment=comment)
        self._available_results = []

    def _add_rung(self, rung: Rung) -> None:
        outputs = self._encoder.encode_actions(rung.actions, merge_constants=not rung.rule_numbers)
        if not outputs:
            return
        terms = rung.condition.terms if isinstance(rung.condition, And) else (rung.condition,)
        prefix_lengths = [
            len(result) for result in self._available_results if _can_continue(terms, result)
        ]
        remaining_terms = terms[max(prefix_lengths) :] if prefix_lengths else (terms or (ALWAYS,))
        self._add_network(
            contacts=list(map(self._encode_condition, remaining_terms)),
            outputs=outputs,
            comment=rung.comment,
            is_continuation=bool(prefix_lengths),
            rule_numbers=rung.rule_numbers,
        )
        self._available_results = _find_available_results(terms, rung.actions)

    def _add_network(
        self,
        *,
        contacts: Sequence[ContactNode],
        outputs: Sequence[LgInstruction],
        comment: str,
        is_continuation: bool = False,
        rule_numbers: tuple[int, ...] = (),
    ) -> None:
        network = LgNetwork(
            step_number=self.next_step,
            contacts=tuple(contacts),
            outputs=tuple(outputs),
            is_continuation=is_continuation,
            comment=comment,
            rule_numbers=rule_numbers,
            heading=self._pending_heading,
        )
        self.networks.append(network)
        for instruction in network.iterate_instructions():
            self.next_step += instruction.step_count
        self._pending_heading = ""

    def _encode_condition(self, condition: Condition) -> ContactNode:
        match condition:
            case And(terms) | Or(terms):
                is_parallel = isinstance(condition, Or)
                if terms:
                    return ContactGroup(is_parallel, tuple(map(self._encode_condition, terms)))
                # An empty And is true, and an empty Or is false.
                mnemonic = NORMALLY_CLOSED if is_parallel else NORMALLY_OPEN
                return LgInstruction(mnemonic, (self.allocator.model.always_on_flag,))
            case Compare(left, relation, right):
                prefix = "D" if is_long(left) else ""
                return self._encoder.encode_data_instruction(
                    f"{prefix}{relation}", left, right, is_double_word=is_long(left)
                )
            case Not(bit):
                return LgInstruction(NORMALLY_CLOSED, (self._encoder.format_bit(bit),))
            case Variable() | Timer():
                return LgInstruction(NORMALLY_OPEN, (self._encoder.format_bit(condition),))
            case _:
                assert_never(condition)


def _add_modbus_copies(
    sections: tuple[Section, ...], copies: Mapping[Variable, Variable]
) -> tuple[Section, ...]:
    """Return `sections` between rungs that read the command's copy and update all `copies`."""
    if not copies:
        return sections
    inward_moves = []
    outward_moves = []
    for flags, copy in copies.items():
        if flags.name == "command":
            inward_moves.append(Move(flags, copy))
        if flags.length:
            outward_moves += [Move(copy[index], flags[index]) for index in range(flags.length)]
        else:
            outward_moves.append(Move(copy, flags))
    return (
        Section("From Modbus", (make_rung(ALWAYS, *inward_moves),)),
        *sections,
        Section("To Modbus", (make_rung(ALWAYS, *outward_moves),)),
    )


def _can_continue(terms: _Conjunction, result: _Conjunction) -> bool:
    """Return whether a rung with the condition `terms` can start from `result`."""
    if terms[: len(result)] != result:
        return False
    if len(terms) == len(result):
        return True
    # A parallel group begins with a LOAD, which would start a new rung after an output.
    next_term = terms[len(result)]
    return bool(result) and not (isinstance(next_term, Or) and next_term.terms)


def _find_available_results(terms: _Conjunction, actions: Sequence[Action]) -> list[_Conjunction]:
    """Return the conditions that equal the result register after the rung runs `actions`."""
    targets = []
    for action in actions:
        if isinstance(action, Break):
            return []
        targets.append(action.target)
    modified = collect_variables(*targets)
    # Writing a flag word can change any bit, since the bits are allocated inside such words.
    modifies_flags = any(
        isinstance(variable, Variable) and variable.area == "flags" for variable in modified
    )
    modifies_terms = not modified.keys().isdisjoint(collect_variables(terms))
    results = [] if (modifies_flags and terms) or modifies_terms else [terms]
    return results + [(action.target,) for action in actions if isinstance(action, Coil)]
