"""Declares the variables of the Modbus window, in the style that a runtime can serve."""

from collections.abc import Iterator
from dataclasses import replace

from patterncc.backends.st.located_memory import (
    LocatedAddress,
    allocate_fields,
    parse_reserved_range,
)
from patterncc.backends.st.program_units import StDeclaration
from patterncc.backends.st.runtimes import IecRuntime, WindowStyle
from patterncc.ir.scan_program import ArrayElement, DoubleWord, Variable, Word
from patterncc.lowering.scope import Scope

REGISTER_ARRAY = "mbRegisters"


class ModbusWindow:
    """The words that hold a copy of each field of the register map for Modbus.

    An array for each range is located only if `memory.words` says where. Otherwise it is one array
    with no address, which the engineer maps to the Modbus server.
    """

    def __init__(self, scope: Scope, runtime: IecRuntime) -> None:
        self._scope = scope
        self._fields = scope.register_map.fields
        self._style = runtime.window_style
        self.field_start_addresses = allocate_fields(scope.register_map, runtime)
        self.is_located = self._style is not WindowStyle.ARRAY_PER_RANGE or bool(
            parse_reserved_range(
                scope.plant, "words", "%MW", runtime.memory_word_range, runtime.title
            )
        )
        self.declarations: dict[Word, StDeclaration] = {}
        self._field_starts: dict[
            str, tuple[Variable, int]
        ] = {}  # by field, its variable and offset
        if self._style is WindowStyle.ARRAY_PER_RANGE:
            self._declare_ranges()
        else:
            self._declare_fields()

    def get_first_element(self, name: str) -> ArrayElement:
        """Return the first word of the array field `name`."""
        variable, offset = self._field_starts[name]
        return variable[offset]

    def get_value(self, name: str, index: int = 0) -> Word:
        """Return element `index` of the field `name`, which is a pair of words if it is long."""
        variable, offset = self._field_starts[name]
        if self._fields[name].is_long:
            return DoubleWord(variable, offset + 2 * index)
        return variable[offset + index] if variable.length else variable

    def get_field_address(self, name: str) -> str:
        field_address = self.field_start_addresses[name]
        if self.is_located:
            return field_address.format_address()
        return f"{REGISTER_ARRAY}[{field_address.number}]"

    def list_ranges(self) -> list[tuple[LocatedAddress, int]]:
        """Return the start and the length of each contiguous range of the window, in order."""
        ranges: list[tuple[LocatedAddress, int]] = []
        previous_end = None
        for name, field_address in sorted(
            self.field_start_addresses.items(), key=lambda item: item[1]
        ):
            word_count = self._fields[name].word_count
            start, length = ranges.pop() if field_address == previous_end else (field_address, 0)
            ranges.append((start, length + word_count))
            previous_end = LocatedAddress(field_address.area, field_address.number + word_count)
        return ranges

    def describe_ranges(self) -> Iterator[str]:
        """Yield the ranges that the engineer's own program must not write."""
        for start, length in self.list_ranges():
            if self.is_located:
                yield start.format_range(length)
            else:
                yield f"{REGISTER_ARRAY}[{start.number}..{start.number + length - 1}]"

    def _declare_fields(self) -> None:
        for name, field_address in self.field_start_addresses.items():
            field = self._fields[name]
            length = field.word_count if field.length or field.is_long else None
            variable = self._scope.declare_variable(f"window {name}", "int", length)
            identifier = "mb" + name.title().replace("_", "")
            declaration = StDeclaration(
                "VAR", identifier, "INT", length, address=field_address.format_address()
            )
            self._field_starts[name] = (variable, 0)
            if length is None or self._style is WindowStyle.ARRAY_PER_FIELD:
                self.declarations[variable] = declaration
                continue
            for index in range(length):
                self.declarations[variable[index]] = replace(
                    declaration,
                    name=f"{identifier}_{index}",
                    length=None,
                    address=field_address.format_address(index),
                )

    def _declare_ranges(self) -> None:
        ranges = self.list_ranges()
        if not self.is_located:
            last_start, last_length = ranges[-1]
            ranges = [(last_start._replace(number=0), last_start.number + last_length)]
        for index, (start, length) in enumerate(ranges):
            identifier = f"{REGISTER_ARRAY}_{index + 1}" if index else REGISTER_ARRAY
            variable = self._scope.declare_variable(f"window {identifier}", "int", length)
            address = start.format_address() if self.is_located else ""
            self.declarations[variable] = StDeclaration(
                "VAR",
                identifier,
                "INT",
                length,
                description="the Modbus holding registers",
                address=address,
            )
            for name, field_address in self.field_start_addresses.items():
                if 0 <= field_address.number - start.number < length:
                    self._field_starts[name] = (variable, field_address.number - start.number)
