"""The cost model of LG/LS listings.

No timing table is published for these PLCs, so the times are assumptions.
docs/guide/compile.md gives their basis.
"""

from dataclasses import dataclass
from typing import assert_never, override

from patterncc.backends.lg.devices import PlcModel
from patterncc.backends.lg.instructions import is_indexed
from patterncc.ir.scan_program import (
    Action,
    And,
    Break,
    Coil,
    Compare,
    Compute,
    Condition,
    Copy,
    CountPeriods,
    Divide,
    Move,
    Not,
    Or,
    Pack,
    Pulse,
    Timer,
    TimerOn,
    Unpack,
    Variable,
    is_long,
)
from patterncc.lowering.costs import Cost, CostModel, sum_costs
from patterncc.lowering.lowered_program import LoweredProgram

_BIT_INSTRUCTION = Cost(1, 500)  # also a flow instruction, and any output of a false rung
_WORD_INSTRUCTION = Cost(1, 10_000)
_COPIED_WORD = Cost(0, 2000)  # each word of a GMOV


@dataclass(frozen=True, kw_only=True)
class LgCostModel(CostModel):
    model: PlcModel

    @override
    def describe_cost(self, cost: Cost) -> str:
        return (
            f"at most {cost.instruction_count:,} instructions; about {cost.milliseconds:,} ms "
            f"if one on words takes {_WORD_INSTRUCTION.nanoseconds / 1000:g} us"
        )

    @override
    def get_condition_cost(self, condition: Condition) -> Cost:
        match condition:
            case Variable() | Timer() | Not():
                return _BIT_INSTRUCTION
            case Compare():
                return _WORD_INSTRUCTION
            case And(terms) | Or(terms):
                # An empty group is the always-on contact. Any other may end in AND LOAD or OR LOAD.
                return sum_costs(_BIT_INSTRUCTION, *map(self.get_condition_cost, terms))
            case _:
                assert_never(condition)

    @override
    def get_action_cost(self, action: Action) -> Cost:
        match action:
            case Coil() | Pulse() | Break():
                return _BIT_INSTRUCTION
            case TimerOn() | Compute() | Divide():
                return _WORD_INSTRUCTION
            case CountPeriods():
                return _WORD_INSTRUCTION.multiply_by(2)
            case Move():
                return _WORD_INSTRUCTION.multiply_by(1 + self._count_pointer_instructions(action))
            case Copy(_, source, count):
                instruction_cost = _WORD_INSTRUCTION.multiply_by(2 if is_indexed(source) else 1)
                return sum_costs(instruction_cost, _COPIED_WORD.multiply_by(count))
            case Pack() | Unpack():  # the bits and the word share their memory
                return Cost()
            case _:
                assert_never(action)

    @override
    def get_skipped_action_cost(self, action: Action) -> Cost:
        cost = self.get_action_cost(action)
        if isinstance(action, TimerOn | CountPeriods):  # a false rung resets the timer
            return cost
        return _BIT_INSTRUCTION.multiply_by(cost.instruction_count)

    @override
    def get_control_cost(self) -> Cost:
        return _BIT_INSTRUCTION

    @override
    def get_overhead_cost(self, program: LoweredProgram) -> Cost:
        """Return the cost of END, and of copying the flag words if Modbus serves only D words."""
        if "M" in self.model.modbus_base_registers:
            return _BIT_INSTRUCTION
        fields = program.register_map.fields.values()
        move_count = 1 + sum(field.word_count for field in fields if field.area == "flags")
        return sum_costs(_BIT_INSTRUCTION.multiply_by(3), _WORD_INSTRUCTION.multiply_by(move_count))

    def _count_pointer_instructions(self, move: Move) -> int:
        """Return the number of instructions that compute an indirect address for `move`."""
        if is_long(move.target):
            return 2 if is_indexed(move.target) else 0
        if self.model.has_indexed_moves and not isinstance(move.value, int):
            return 0
        return is_indexed(move.target) + is_indexed(move.value)
