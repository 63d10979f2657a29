"""Lifts the word instructions of a listing: the statements that run when their rung is true."""

from typing import cast

from patterncc.simulator import machine_ir
from patterncc.simulator.lifters.lg.devices import DeviceMemory, DeviceReference
from patterncc.simulator.lifters.lg.instructions import ListingInstruction
from patterncc.simulator.machine_ir import (
    DINT,
    INT,
    WORD,
    ArithmeticExpression,
    AssignStatement,
    CodeLine,
    CompareExpression,
    Expression,
    Statement,
    WrapExpression,
)

_MAX_UNROLLED_WORDS = 1024  # a longer block move is lifted to a loop
_BLOCK_MOVES = ("copy", "fill")
_TABLE_ACCESSES = ("table read", "table write")


class WordInstructionLifter:
    def __init__(self, devices: DeviceMemory) -> None:
        self.devices = devices
        # Temporary cells for the operands of a division or a block move.
        self._left_cell = devices.allocator.allocate_variable("left", DINT)
        self._right_cell = devices.allocator.allocate_variable("right", DINT)
        self._count_cell = devices.allocator.allocate_variable("count", DINT)
        self._offset_cell = devices.allocator.allocate_variable("offset", DINT)

    def lift_instruction(self, instruction: ListingInstruction) -> list[Statement]:
        """Lift `instruction`. With a pointer past the end of D, it only sets the error flags."""
        word_count = self.devices.dialect.areas["D"].word_count
        bounds_checks = tuple(
            CompareExpression("<", last_index, word_count)
            for last_index in self._collect_dynamic_last_indices(instruction)
        )
        body = self._lift_operation(instruction)
        if not bounds_checks:
            return body
        is_in_bounds = machine_ir.LogicExpression("and", bounds_checks)
        return [self._build_error_guard(is_in_bounds, body, instruction.line, "pointer")]

    def lift_operand(self, instruction: ListingInstruction, operand_index: int) -> Expression:
        """Return the signed value of an operand."""
        is_32_bit = instruction.operand_kinds[operand_index].isupper()
        return self.devices.build_read(instruction.operands[operand_index], is_32_bit)

    def _lift_unsigned(self, instruction: ListingInstruction, operand_index: int) -> Expression:
        operand = instruction.operands[operand_index]
        if isinstance(operand, int):
            return operand
        return WrapExpression(self.devices.build_read(operand), WORD)

    def _build_error_guard(
        self, is_valid: Expression, body: list[Statement], line: CodeLine, operand_name: str
    ) -> Statement:
        """Build a statement that runs `body` if `is_valid`, and else sets the error flags."""
        error_flag = self.devices.get_flag_cell("error")
        on_error = (
            machine_ir.TrapStatement(f"operation error: the {operand_name} is out of range", line),
            AssignStatement(error_flag, 1, line),
            AssignStatement(self.devices.get_flag_cell("any error"), 1, line),
        )
        on_success = (AssignStatement(error_flag, 0, line), *body)
        return machine_ir.build_if_else(is_valid, on_success, on_error, line)

    def _collect_dynamic_last_indices(self, instruction: ListingInstruction) -> list[Expression]:
        """Return the index of each operand's last D word, where it is known only at run time.

        The bounds of the other operands are checked here.
        """
        line = instruction.line
        last_offsets = self._get_last_offsets(instruction)
        last_indices = []
        for operand, last_offset in zip(instruction.operands, last_offsets, strict=True):
            if isinstance(operand, int):
                continue
            if isinstance(last_offset, int) and not operand.is_pointer:
                word_count = self.devices.dialect.areas[operand.area].word_count
                if operand.number + last_offset >= word_count:
                    raise line.create_error(f"this runs past the end of {operand.area}")
            elif operand.area != "D":
                raise line.create_error("only D words are modelled with a variable count")
            else:
                last_indices.append(self.devices.build_word_index(operand, last_offset))
        return last_indices

    def _get_last_offsets(self, instruction: ListingInstruction) -> list[Expression]:
        """Return, for each operand, the offset of the last word that `instruction` accesses."""
        offsets: list[Expression] = [int(kind.isupper()) for kind in instruction.operand_kinds]
        if instruction.operation in _TABLE_ACCESSES:
            offsets[0] = self._lift_unsigned(instruction, 2)
        elif instruction.operation in _BLOCK_MOVES:
            count = self._lift_unsigned(instruction, 2)
            offsets[1] = (
                count - 1 if isinstance(count, int) else ArithmeticExpression("-", count, 1)
            )
            offsets[0] = offsets[1] if instruction.operation == "copy" else 0
        return offsets

    def _lift_operation(self, instruction: ListingInstruction) -> list[Statement]:
        operation = instruction.operation
        if operation in _BLOCK_MOVES:
            return self._lift_block_move(instruction)
        if operation in _TABLE_ACCESSES:
            return self._lift_table_access(instruction)
        if operation.endswith("/"):
            return self._lift_division(instruction)
        is_32_bit = instruction.operand_kinds[-1] == "D"
        result_range = DINT if is_32_bit else INT
        value = self.lift_operand(instruction, 0)
        if operation in ("increment", "decrement"):
            value = ArithmeticExpression("+", value, 1 if operation == "increment" else -1)
            value = WrapExpression(value, result_range, traps_on_overflow=True)
        elif operation == "unsigned *":
            left = self._lift_unsigned(instruction, 0)
            right = self._lift_unsigned(instruction, 1)
            value = WrapExpression(ArithmeticExpression("*", left, right), result_range)
        elif operation != "move":
            operator = cast(machine_ir.ArithmeticOperator, operation)
            value = ArithmeticExpression(operator, value, self.lift_operand(instruction, 1))
            if operation in ("+", "-"):
                value = WrapExpression(value, result_range, traps_on_overflow=True)
        target = instruction.get_device(-1)
        return self.devices.build_write(target, value, instruction.line, is_32_bit)

    def _lift_division(self, instruction: ListingInstruction) -> list[Statement]:
        """Write the quotient to the target, and the remainder to the word after it."""
        line = instruction.line
        target = instruction.get_device(2)
        is_signed = instruction.operation == "/"
        lift_operand = self.lift_operand if is_signed else self._lift_unsigned
        dividend, divisor = self._left_cell, self._right_cell
        quotient = WrapExpression(
            ArithmeticExpression("/", dividend, divisor), INT, traps_on_overflow=is_signed
        )
        remainder = WrapExpression(ArithmeticExpression("mod", dividend, divisor), INT)
        body = [
            *self.devices.build_word_write(target, 0, quotient, line),
            *self.devices.build_word_write(target, 1, remainder, line),
        ]
        return [
            AssignStatement(dividend, lift_operand(instruction, 0), line),
            AssignStatement(divisor, lift_operand(instruction, 1), line),
            self._build_error_guard(CompareExpression("<>", divisor, 0), body, line, "divisor"),
        ]

    def _lift_table_access(self, instruction: ListingInstruction) -> list[Statement]:
        """Lift FILR or FILW, which access the word at an offset from their first operand."""
        devices = self.devices
        line = instruction.line
        table = instruction.get_device(0)
        offset = self._lift_unsigned(instruction, 2)
        static_element = None
        if isinstance(offset, int) and not table.is_pointer:
            static_element = table.add_offset(offset)
        indexed_element = devices.build_indexed_cell(devices.build_word_index(table, offset))
        if instruction.operation == "table read":
            value = devices.build_read(static_element) if static_element else indexed_element
            return devices.build_write(instruction.get_device(1), value, line)
        if table.area == "F":
            raise line.create_error("F words cannot be written")
        value = self.lift_operand(instruction, 1)
        if static_element:
            return devices.build_write(static_element, value, line)
        return [AssignStatement(indexed_element, value, line)]

    def _lift_block_move(self, instruction: ListingInstruction) -> list[Statement]:
        """Lift GMOV or FMOV, which write the lowest address first."""
        line = instruction.line
        source, target = instruction.get_device(0), instruction.get_device(1)
        count = self._lift_unsigned(instruction, 2)
        is_copy = instruction.operation == "copy"
        has_pointer = source.is_pointer or target.is_pointer
        is_within_d = source.area == target.area == "D"
        if (
            not isinstance(count, int)
            or has_pointer
            or (is_within_d and count > _MAX_UNROLLED_WORDS)
        ):
            return self._build_block_move_loop(source, target, count, is_copy, line)
        statements = []
        for offset in range(count):
            value = self.devices.build_read(source.add_offset(offset) if is_copy else source)
            statements += self.devices.build_word_write(target, offset, value, line)
        return statements

    def _build_block_move_loop(
        self,
        source: DeviceReference,
        target: DeviceReference,
        count: Expression,
        is_copy: bool,
        line: CodeLine,
    ) -> list[Statement]:
        devices = self.devices
        if target.area != "D" or (is_copy and source.area != "D"):
            raise line.create_error("only D words are modelled in a block move through a pointer")
        source_cell, target_cell = self._left_cell, self._right_cell
        offset = self._offset_cell
        value: Expression
        if is_copy:
            source_operand = devices.build_word_index(source)
            value = devices.build_indexed_cell(ArithmeticExpression("+", source_cell, offset))
        else:
            source_operand = devices.build_read(source)
            value = source_cell
        element = devices.build_indexed_cell(ArithmeticExpression("+", target_cell, offset))
        is_finished = CompareExpression(">=", offset, self._count_cell)
        body = (
            machine_ir.build_if(is_finished, [machine_ir.BreakStatement(line)], line),
            AssignStatement(element, value, line),
            AssignStatement(offset, ArithmeticExpression("+", offset, 1), line),
        )
        max_count = count if isinstance(count, int) else devices.dialect.areas["D"].word_count
        return [
            AssignStatement(source_cell, source_operand, line),
            AssignStatement(target_cell, devices.build_word_index(target), line),
            AssignStatement(self._count_cell, count, line),
            AssignStatement(offset, 0, line),
            machine_ir.LoopStatement(max_count, body, line),
        ]
