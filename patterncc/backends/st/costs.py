"""The cost model of Structured Text.

An operation is an assignment, operator, subscript, conversion or branch. Its time is an assumption,
since it depends on the runtime and its CPU. docs/guide/compile.md gives the basis.
"""

from dataclasses import dataclass
from typing import assert_never, override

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
    CountPeriods,
    Divide,
    DoubleWord,
    Move,
    Not,
    Operand,
    Or,
    Pack,
    Pulse,
    Timer,
    TimerOn,
    Unpack,
    Variable,
    is_long,
)
from patterncc.lowering.costs import Cost, CostModel
from patterncc.lowering.lowered_program import LoweredProgram

# Operation counts.
_ITERATION = 2  # increment the counter and test it
_COPIED_WORD = _ITERATION + 3  # two subscripts and an assignment
_DOUBLE_WORD_READ = 7  # two subscripts, three conversions, a product and a sum
_DOUBLE_WORD_WRITE = 25
_EDGE_DETECTION = 10
_TIMER_CALL = 30
_PERIOD_COUNT = 15
_FIXED_OVERHEAD = 100  # the 1 s clock and the first-scan bit


@dataclass(frozen=True, kw_only=True)
class StructuredTextCostModel(CostModel):
    operation_ns: int
    has_modbus_window: bool = True  # the fields are copied to or from located words
    has_retention_image: bool = False  # the retained fields are copied to the retention image

    @override
    def describe_cost(self, cost: Cost) -> str:
        return (
            f"at most {cost.instruction_count:,} operations; about {cost.milliseconds:,} ms "
            f"if one takes {self.operation_ns / 1000:g} us"
        )

    @override
    def get_condition_cost(self, condition: Condition) -> Cost:
        return self._get_cost(1 + _count_condition_operations(condition))

    @override
    def get_action_cost(self, action: Action) -> Cost:
        return self._get_cost(_count_action_operations(action))

    @override
    def get_skipped_action_cost(self, action: Action) -> Cost:
        # These actions also run when their rung is false.
        if isinstance(action, Coil | Pulse | TimerOn | CountPeriods):
            return self.get_action_cost(action)
        return Cost()

    @override
    def get_control_cost(self) -> Cost:
        return self._get_cost(_ITERATION)

    @override
    def get_overhead_cost(self, program: LoweredProgram) -> Cost:
        operation_count = _FIXED_OVERHEAD
        for interface in filter(None, (section.interface for section in program.sections)):
            pin_count = len(interface.inputs) + len(interface.outputs) + len(interface.arrays)
            operation_count += 2 * pin_count
            for rung in interface.history_rungs:
                operation_count += 2 + _count_condition_operations(rung.condition)
                operation_count += sum(map(_count_action_operations, rung.actions))
        for name, field in program.register_map.fields.items():
            copy_count = 0
            if self.has_modbus_window and not name.startswith("bank_"):
                copy_count += 2 if name == "readings" else 1
            if self.has_retention_image and field.area == "retained":
                copy_count += 2
            word_operations = _DOUBLE_WORD_WRITE if field.is_long else _COPIED_WORD
            operation_count += copy_count * (field.word_count + 1) * word_operations
        return self._get_cost(operation_count)

    def _get_cost(self, operation_count: int) -> Cost:
        return Cost(operation_count, operation_count * self.operation_ns)


def _count_operand_operations(*operands: Operand) -> int:
    count = 0
    for operand in operands:
        if isinstance(operand, DoubleWord):
            count += _DOUBLE_WORD_READ
        elif isinstance(operand, ArrayElement):
            count += 1
            if operand.index:
                count += 1 + _count_operand_operations(operand.index)
    return count


def _count_condition_operations(condition: Condition) -> int:
    match condition:
        case Variable() | Timer():
            return 0
        case Not():
            return 1
        case Compare(left, _, right):
            return 1 + _count_operand_operations(left, right)
        case And(terms) | Or(terms):
            return len(terms) + sum(map(_count_condition_operations, terms))
        case _:
            assert_never(condition)


def _count_action_operations(action: Action) -> int:
    match action:
        case Coil() | Break():
            return 1
        case Pulse():
            return _EDGE_DETECTION
        case TimerOn():
            return _TIMER_CALL
        case CountPeriods():
            return _TIMER_CALL + _PERIOD_COUNT
        case Move(DoubleWord(), _):
            return _DOUBLE_WORD_WRITE
        case Move(target, value):
            conversion_count = 1 if is_long(target) else 0
            return 1 + conversion_count + _count_operand_operations(target, value)
        case Compute(target, left, operator, right):
            conversion_count = 0 if operator in ("+", "-") else 3
            return 2 + conversion_count + _count_operand_operations(target, left, right)
        case Divide(target, dividend):
            return 6 + _count_operand_operations(target, target, dividend, dividend, dividend)
        case Copy(target, source, count):
            subscript_operations = sum(
                bool(element.offset) + 2 * bool(element.index) for element in (target, source)
            )
            return _ITERATION + count * (_COPIED_WORD + subscript_operations)
        case Pack(flags) | Unpack(flags):
            bit_count = sum(bit is not None for bit in flags.bits)
            return (1 + bit_count) * (4 + _count_operand_operations(flags.word))
        case _:
            assert_never(action)
