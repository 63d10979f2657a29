"""Maps a PLC's device addresses to cells, and builds the reads and writes of words."""

import re
from functools import reduce
from itertools import chain
from typing import NamedTuple

from patterncc.simulator import machine_ir
from patterncc.simulator.lifters.lg.dialects import ListingDialect
from patterncc.simulator.machine_ir import (
    BOOL,
    DINT,
    INT,
    WORD,
    ArithmeticExpression,
    AssignStatement,
    CodeLine,
    Expression,
    MemoryCell,
    Statement,
    WrapExpression,
)

_WORD_BITS = 16
_TIMER_AND_COUNTER_AREAS = ("T", "C")  # each of their words has one contact
# The pointer prefix, the area, the leading digits, and the last digit, which is hex for a bit.
_OPERAND_PATTERN = re.compile(r"(#(?=D))?([A-Z])([0-9]{0,6})([0-9A-F])")


class DeviceReference(NamedTuple):
    """A word, or a contact. Contacts of a bit area are numbered 16 to the word."""

    area: str
    number: int
    is_contact: bool = False
    is_pointer: bool = False  # #D: the D word whose number this one holds

    def add_offset(self, word_count: int) -> DeviceReference:
        return self._replace(number=self.number + word_count)


class DeviceMemory:
    def __init__(self, dialect: ListingDialect) -> None:
        self.dialect = dialect
        self.allocator = machine_ir.CellAllocator()
        self._first_word_cells: dict[str, int] = {}  # by area
        self._first_contact_cells: dict[str, int] = {}
        self._allocate_areas()
        self._temporary_word = self.allocator.allocate_variable("word", WORD)
        self._temporary_long = self.allocator.allocate_variable("long", DINT)
        self._retain_latched_ranges()

    def parse_operand(self, text: str, is_contact: bool) -> DeviceReference:
        """Parse `text` as a contact if `is_contact`, else as a word. Raise KeyError if invalid."""
        match = _OPERAND_PATTERN.fullmatch(text.upper())
        if not match or match[2] not in self.dialect.areas:
            raise KeyError(text)
        pointer_prefix, letter, leading_digits, last_digit = match.groups()
        if is_contact and self.dialect.areas[letter].is_bit_area:
            number = _WORD_BITS * int(leading_digits or 0) + int(last_digit, 16)
            device = DeviceReference(letter, number, is_contact)
        elif last_digit.isdigit() and (letter in self._first_contact_cells or not is_contact):
            number = int(leading_digits + last_digit)
            device = DeviceReference(letter, number, is_contact, is_pointer=bool(pointer_prefix))
        else:
            raise KeyError(text)
        self.get_cells(device)  # checks the bounds
        return device

    def parse_address(self, text: str) -> DeviceReference:
        """Parse `text` outside an instruction, where the digit count distinguishes bit and word."""
        area = self.dialect.areas.get(text[:1].upper())
        has_bit_digit = len(text) > 1 + self.dialect.word_digit_count
        return self.parse_operand(text, bool(area and area.is_bit_area and has_bit_digit))

    def get_cells(self, device: DeviceReference) -> range:
        """Return the cells of `device`. Raise KeyError if it is past the end of its area."""
        area = self.dialect.areas[device.area]
        devices_per_word = _WORD_BITS if area.is_bit_area and device.is_contact else 1
        if device.number >= area.word_count * devices_per_word:
            raise KeyError(device)
        cell_count = _WORD_BITS if area.is_bit_area and not device.is_contact else 1
        if area.is_bit_area or device.is_contact:
            area_start = self._first_contact_cells[device.area]
        else:
            area_start = self._first_word_cells[device.area]
        first_cell = area_start + cell_count * device.number
        return range(first_cell, first_cell + cell_count)

    def get_cell(self, device: DeviceReference) -> MemoryCell:
        return MemoryCell(self.get_cells(device)[0])

    def get_address_cells(self, address: str) -> range:
        return self.get_cells(self.parse_address(address))

    def get_flag_cell(self, name: str) -> MemoryCell:
        return self.get_cell(self.parse_address(self.dialect.flag_addresses[name]))

    def build_word_index(self, device: DeviceReference, offset: Expression = 0) -> Expression:
        """Build the number of the D word that is `offset` words after `device`."""
        start = WrapExpression(self.get_cell(device), WORD) if device.is_pointer else device.number
        if isinstance(start, int) and isinstance(offset, int):
            return start + offset
        return start if offset == 0 else ArithmeticExpression("+", start, offset)

    def build_indexed_cell(self, word_index: Expression) -> machine_ir.IndexedCell:
        """Build a reference to the D word with the number `word_index`."""
        word_count = self.dialect.areas["D"].word_count
        return machine_ir.IndexedCell(self._first_word_cells["D"], word_count, word_index)

    def build_read(self, source: DeviceReference | int, is_32_bit: bool = False) -> Expression:
        """Build the signed value of `source`. With `is_32_bit`, the low word comes first."""
        if isinstance(source, int):
            return (DINT if is_32_bit else INT).wrap_value(source)
        if not is_32_bit:
            return self._build_word_read(source, 0)
        low_word = WrapExpression(self._build_word_read(source, 0), WORD)
        high_word = self._build_word_read(source, 1)
        return ArithmeticExpression("+", low_word, ArithmeticExpression("*", 2**16, high_word))

    def build_write(
        self, target: DeviceReference, value: Expression, line: CodeLine, is_32_bit: bool = False
    ) -> list[Statement]:
        if not is_32_bit:
            return self.build_word_write(target, 0, value, line)
        low_word = WrapExpression(self._temporary_long, INT)
        high_word = ArithmeticExpression("//", self._temporary_long, 2**16)
        return [
            AssignStatement(self._temporary_long, value, line),
            *self.build_word_write(target, 0, low_word, line),
            *self.build_word_write(target, 1, high_word, line),
        ]

    def build_word_write(
        self, target: DeviceReference, offset: int, value: Expression, line: CodeLine
    ) -> list[Statement]:
        """Build the statements that write `value` to the word `offset` words after `target`."""
        if target.is_pointer:
            element = self.build_indexed_cell(self.build_word_index(target, offset))
            return [AssignStatement(element, value, line)]
        cells = self.get_cells(target.add_offset(offset))
        if len(cells) == 1:
            return [AssignStatement(MemoryCell(cells[0]), value, line)]
        statements: list[Statement] = [
            AssignStatement(self._temporary_word, WrapExpression(value, WORD), line)
        ]
        for bit_index, cell in enumerate(cells):
            bit = WrapExpression(
                ArithmeticExpression("//", self._temporary_word, 2**bit_index), BOOL
            )
            statements.append(AssignStatement(MemoryCell(cell), bit, line))
        return statements

    def _build_word_read(self, source: DeviceReference, offset: int) -> Expression:
        if source.is_pointer:
            return self.build_indexed_cell(self.build_word_index(source, offset))
        cells = self.get_cells(source.add_offset(offset))
        if len(cells) == 1:
            return MemoryCell(cells[0])
        terms: list[Expression] = [
            ArithmeticExpression("*", INT.wrap_value(2**bit_index), MemoryCell(cell))
            for bit_index, cell in enumerate(cells)
        ]
        return reduce(lambda total, term: ArithmeticExpression("+", total, term), terms)

    def _allocate_areas(self) -> None:
        allocate = self.allocator.allocate_variable
        for letter, area in self.dialect.areas.items():
            if area.is_bit_area:
                bit_count = _WORD_BITS * area.word_count
                self._first_contact_cells[letter] = allocate(letter, BOOL, bit_count).number
            else:
                self._first_word_cells[letter] = allocate(letter, INT, area.word_count).number
            if letter in _TIMER_AND_COUNTER_AREAS:
                self._first_contact_cells[letter] = allocate(letter, BOOL, area.word_count).number

    def _retain_latched_ranges(self) -> None:
        retained_cells = self.allocator.retained_cells
        for letter, area in self.dialect.areas.items():
            for number in chain.from_iterable(area.latched_ranges):
                retained_cells.update(self.get_cells(DeviceReference(letter, number)))
                if letter in _TIMER_AND_COUNTER_AREAS:
                    contact = DeviceReference(letter, number, is_contact=True)
                    retained_cells.update(self.get_cells(contact))
