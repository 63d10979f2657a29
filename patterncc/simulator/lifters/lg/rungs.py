"""Lifts a listing's contacts, branches and coils by tracking the PLC's result stack."""

from collections.abc import Sequence
from typing import cast

from patterncc.simulator import machine_ir
from patterncc.simulator.lifters.lg.control_flow import ControlFlowBuilder
from patterncc.simulator.lifters.lg.devices import DeviceMemory, DeviceReference
from patterncc.simulator.lifters.lg.instructions import ListingInstruction
from patterncc.simulator.lifters.lg.system_devices import SystemDevices
from patterncc.simulator.lifters.lg.word_instructions import WordInstructionLifter
from patterncc.simulator.machine_ir import (
    BOOL,
    AssignStatement,
    Block,
    CodeLine,
    Expression,
    NotExpression,
    Statement,
    build_if,
)

_UNCONDITIONAL_OPERATIONS = ("label", "for", "next", "end")


class RungLifter:
    def __init__(self, devices: DeviceMemory) -> None:
        self.devices = devices
        self.system_devices = SystemDevices(devices)
        self._word_lifter = WordInstructionLifter(devices)
        self._control_flow = ControlFlowBuilder(devices.dialect, devices.allocator)
        self._result_cell = devices.allocator.allocate_variable("rung", BOOL)
        self._branch_stack_start = devices.allocator.allocate_variable(
            "branch", BOOL, devices.dialect.max_branch_depth
        )
        self._branch_depth = 0  # MPUSHes without their MPOP
        self._result_stack: list[Expression] = []  # unmerged blocks; the last is the current one
        self._is_result_used = True  # an output has used the result, so a LOAD begins a new rung
        self._coil_lines: dict[DeviceReference, CodeLine] = {}

    def lift_instructions(self, instructions: Sequence[ListingInstruction]) -> Block:
        """Return the statements of one scan: those of `instructions`, then the system's."""
        next_operations = [*(instruction.operation for instruction in instructions[1:]), "end"]
        for instruction, next_operation in zip(instructions, next_operations, strict=True):
            is_last_in_rung = (
                next_operation in _UNCONDITIONAL_OPERATIONS or next_operation.startswith("load ")
            )
            self._lift_instruction(instruction, is_last_in_rung)
        line = instructions[-1].line
        self._end_rung(line)
        return (*self._control_flow.build_block(line), *self.system_devices.build_end_of_scan(line))

    def _lift_instruction(self, instruction: ListingInstruction, is_last_in_rung: bool) -> None:
        operation = instruction.operation
        line = instruction.line
        connective, _, contact_kind = operation.partition(" ")
        if operation in _UNCONDITIONAL_OPERATIONS:
            self._end_rung(line)
            self._lift_unconditional(instruction)
        elif connective == "load":
            self._push_result(self._lift_contact(contact_kind, instruction), line)
        elif not self._result_stack:
            raise line.create_error("this needs a condition before it, beginning with a LOAD")
        elif connective in ("and", "or"):
            if contact_kind != "block":
                right = self._lift_contact(contact_kind, instruction)
            elif len(self._result_stack) < 2:
                raise line.create_error("there is no second block to merge")
            else:
                right = self._result_stack.pop()
            operator = cast(machine_ir.LogicOperator, connective)
            self._set_result(machine_ir.join_conditions(operator, self._result_stack[-1], right))
        elif operation == "invert":
            self._set_result(NotExpression(self._result_stack[-1]))
        elif operation in ("push", "peek", "pop"):
            self._lift_branch(operation, line)
        else:
            self._lift_output(instruction, self._use_result(line, is_last_in_rung))

    def _set_result(self, result: Expression) -> None:
        self._result_stack[-1] = result
        self._is_result_used = False

    def _push_result(self, contact: Expression, line: CodeLine) -> None:
        if self._is_result_used:
            self._end_rung(line)
        if len(self._result_stack) == self.devices.dialect.max_pending_blocks:
            raise line.create_error(f"more than {len(self._result_stack)} blocks wait to be merged")
        self._result_stack.append(contact)
        self._is_result_used = False

    def _end_rung(self, line: CodeLine) -> None:
        if not self._is_result_used:
            raise line.create_error("a condition here drives nothing")
        if self._branch_depth:
            raise line.create_error("the rung before this has an MPUSH without its MPOP")
        self._result_stack.clear()

    def _lift_contact(self, contact_kind: str, instruction: ListingInstruction) -> Expression:
        """Lift a contact whose `contact_kind` is "bit", "not" or a comparison operator."""
        if contact_kind in ("bit", "not"):
            contact = self.system_devices.lift_contact(instruction.get_device(0), instruction.line)
            return contact if contact_kind == "bit" else NotExpression(contact)
        return machine_ir.CompareExpression(
            cast(machine_ir.ComparisonOperator, contact_kind),
            self._word_lifter.lift_operand(instruction, 0),
            self._word_lifter.lift_operand(instruction, 1),
        )

    def _lift_branch(self, operation: str, line: CodeLine) -> None:
        """Lift MPUSH, MLOAD or MPOP."""
        if operation == "push":
            if self._branch_depth == self.devices.dialect.max_branch_depth:
                raise line.create_error(f"MPUSH nests deeper than {self._branch_depth}")
            self._branch_depth += 1
        elif not self._branch_depth:
            raise line.create_error("there is no MPUSH for this to read")
        elif not self._is_result_used:
            raise line.create_error("the branch before this drives nothing")
        top_cell = machine_ir.MemoryCell(self._branch_stack_start.number + self._branch_depth - 1)
        if operation == "push":
            self._control_flow.add_statements(
                AssignStatement(top_cell, self._result_stack[-1], line)
            )
        elif operation == "pop":
            self._branch_depth -= 1
        self._set_result(top_cell)

    def _use_result(self, line: CodeLine, is_last_in_rung: bool) -> Expression:
        """Return the current result, as the condition of an output.

        The output may change the result's terms, so the result is stored if the rung continues.
        """
        if len(self._result_stack) > 1:
            raise line.create_error("two blocks are not merged: an AND LOAD or OR LOAD is missing")
        result = self._result_stack[0]
        if not is_last_in_rung and not isinstance(result, int) and result != self._result_cell:
            self._control_flow.add_statements(AssignStatement(self._result_cell, result, line))
            self._result_stack[0] = self._result_cell
        self._is_result_used = True
        return self._result_stack[0]

    def _lift_unconditional(self, instruction: ListingInstruction) -> None:
        if instruction.operation == "label":
            self._control_flow.add_label(instruction.constant, instruction.line)
        elif instruction.operation == "for":
            self._control_flow.begin_loop(instruction.constant, instruction.line)
        elif instruction.operation == "next":
            self._control_flow.end_loop(instruction.line)

    def _lift_output(self, instruction: ListingInstruction, condition: Expression) -> None:
        line = instruction.line
        add_statements = self._control_flow.add_statements
        match instruction.operation:
            case "jump":
                self._control_flow.add_jump(instruction.constant, condition, line)
            case "break":
                self._control_flow.add_break(condition, line)
            case "timer":
                number = instruction.get_device(0).number
                preset = self._word_lifter.lift_operand(instruction, 1)
                add_statements(*self.system_devices.lift_timer(number, condition, preset, line))
            case "out" | "rise" | "fall":
                add_statements(*self._lift_coil(instruction, condition))
            case "set" | "reset":
                add_statements(build_if(condition, self._lift_latch(instruction), line))
            case _:
                body = self._word_lifter.lift_instruction(instruction)
                add_statements(build_if(condition, body, line))

    def _lift_latch(self, instruction: ListingInstruction) -> list[Statement]:
        """Lift SET or RST. Resetting a timer clears both its contact and its value."""
        device = instruction.get_device(0)
        targets = [device]
        if device.area == "T":
            targets.append(DeviceReference("T", device.number))
        state = int(instruction.operation == "set")
        return [
            AssignStatement(self.devices.get_cell(target), state, instruction.line)
            for target in targets
        ]

    def _lift_coil(self, instruction: ListingInstruction, condition: Expression) -> list[Statement]:
        device = instruction.get_device(0)
        line = instruction.line
        if device in self._coil_lines:
            raise line.create_error(
                f"dual coil: line {self._coil_lines[device].number} also drives this bit"
            )
        self._coil_lines[device] = line
        coil = self.devices.get_cell(device)
        if instruction.operation == "out":
            return [AssignStatement(coil, condition, line)]
        current = self._result_cell
        previous = self.devices.allocator.allocate_variable(f"edge {instruction.step_number}", BOOL)
        if instruction.operation == "rise":
            edge = machine_ir.LogicExpression("and", (current, NotExpression(previous)))
        else:
            edge = machine_ir.LogicExpression("and", (NotExpression(current), previous))
        return [
            AssignStatement(current, condition, line),
            AssignStatement(coil, edge, line),
            AssignStatement(previous, current, line),
        ]
