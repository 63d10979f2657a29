"""Gives an ST program its located variables: the plant's signals, and a window for Modbus.

The window is a copy of the fields. Runtimes differ on whether located memory can be retained, on
its word order and on when Modbus writes it, so the program itself never computes there.
"""

from collections.abc import Iterator
from dataclasses import replace

from patterncc.abi.register_map import Command, Status
from patterncc.backends.ports import list_signals
from patterncc.backends.st.addresses import collect_address_warnings, locate_signals
from patterncc.backends.st.change_flags import add_change_flags
from patterncc.backends.st.located_memory import BULK_FIELDS
from patterncc.backends.st.program_units import StDeclaration, build_program_units
from patterncc.backends.st.retention import RetentionImage
from patterncc.backends.st.runtimes import IecRuntime, RetentionMode, WindowStyle
from patterncc.backends.st.window_variables import ModbusWindow
from patterncc.backends.target import TargetCode
from patterncc.ir.rules import Relation
from patterncc.ir.scan_program import (
    ALWAYS,
    FIRST_SCAN,
    Action,
    Compare,
    Compute,
    Copy,
    Move,
    Rung,
    Section,
    Word,
    make_or,
    make_rung,
    negate,
)
from patterncc.lowering.lowered_program import LoweredProgram

# A Modbus client writes these fields, so they are not copied to the window in every scan.
_CLIENT_FIELDS = ("command", "new_age", "readings")
_MAX_LISTED_PORTS = 4


class LocatedProgram:
    """The units `detector` and `main` of `program`, with addresses on `runtime`.

    `clock_identifier` names the runtime's 1 s square wave, if it has one.
    """

    def __init__(
        self, program: LoweredProgram, runtime: IecRuntime, clock_identifier: str = ""
    ) -> None:
        self._scope = scope = program.scope
        self.register_map = program.register_map
        self.runtime = runtime
        self.signal_addresses = locate_signals(scope.plant, runtime)
        self.window = ModbusWindow(scope, runtime)
        self._served_fields = list(self.window.field_start_addresses)
        self._published_fields = [
            name for name in self._served_fields if name not in _CLIENT_FIELDS
        ]
        self._change_flags = {
            scope.get_register(name): scope.declare_variable(f"{name} changed", "int")
            for name in self._published_fields
            if name in BULK_FIELDS
        }
        self._current_command = scope.declare_variable(
            "asked", "int", description="the command that this scan executes"
        )
        self._image = None
        if runtime.retention is not RetentionMode.ALL:
            self._image = RetentionImage(program, runtime)
            program = self._image.wrap_program()

        sections = (
            Section("From Modbus", tuple(self._read_window())),
            *(add_change_flags(section, self._change_flags) for section in program.sections),
            Section("To Modbus", tuple(self._write_window())),
        )
        window_declarations = self.window.declarations
        window_identifiers = {
            word: declaration.name for word, declaration in window_declarations.items()
        }
        self.detector, main = build_program_units(
            replace(program, sections=sections), window_identifiers, clock_identifier
        )
        if self._image:
            main = self._image.declare_variables(main)
        declarations = (*map(self._locate_port, main.declarations), *window_declarations.values())
        self.main = replace(main, declarations=declarations)

    def annotate_code(self, code: TargetCode) -> TargetCode:
        """Return `code` with the window's field addresses, its budget lines and its notes."""
        names = self._served_fields
        register_count = sum(self.register_map.fields[name].word_count for name in names)
        ranges = ", ".join(self.window.describe_ranges())
        budget_lines = [f"Modbus registers: {register_count:,}, in {ranges}"]
        if self._image:
            budget_lines.append(self._image.describe_memory())
        window_addresses = {name: self.window.get_field_address(name) for name in names}
        working_identifiers = {name: code.field_addresses[name] for name in names}
        return replace(
            code,
            field_addresses={**code.field_addresses, **window_addresses},
            originals=working_identifiers,
            budget_lines=tuple(budget_lines),
            notes=tuple(self._collect_notes(code)),
        )

    def _collect_notes(self, code: TargetCode) -> Iterator[str]:
        plant, fields = self.register_map.plant, self.register_map.fields
        unconnected_ports = [
            code.port_addresses[signal.key]
            for signal in list_signals(plant)
            if signal.key in code.port_addresses and signal.key not in self.signal_addresses
        ]
        if unconnected_ports:
            port_list = ", ".join(unconnected_ports[:_MAX_LISTED_PORTS])
            if len(unconnected_ports) > _MAX_LISTED_PORTS:
                port_list += f" and {len(unconnected_ports) - _MAX_LISTED_PORTS} more"
            yield (
                f"not connected to any input or output: {port_list}. In the plant file, give them "
                f"addresses of {self.runtime.title}, which begin with %."
            )
        yield from collect_address_warnings(plant, self.runtime)
        for name in BULK_FIELDS:
            if name in fields and name not in self._served_fields:
                yield f"no Modbus registers are left for {fields[name].description}."

    def _locate_port(self, declaration: StDeclaration) -> StDeclaration:
        """Return `declaration` with its IEC address, if it declares a signal that has one."""
        variable = declaration.variable
        if variable and variable.area == "port" and variable.name in self.signal_addresses:
            return replace(declaration, block="VAR", address=self.signal_addresses[variable.name])
        return declaration

    def _copy_field(self, name: str, *, from_window: bool = False) -> list[Action]:
        """Return the actions that copy the field `name` to the window, or from it."""
        if name not in self._served_fields:
            return []
        variable = self._scope.get_register(name)
        has_arrays = self.runtime.window_style is not WindowStyle.WORD_PER_REGISTER
        if variable.length and variable.kind == "int" and has_arrays:
            window_start = self.window.get_first_element(name)
            if from_window:
                return [Copy(variable[0], window_start, variable.length)]
            return [Copy(window_start, variable[0], variable.length)]

        elements: list[Word] = [variable]
        if variable.length:
            elements = [variable[index] for index in range(variable.length)]
        moves: list[Action] = []
        for index, element in enumerate(elements):
            window_word = self.window.get_value(name, index)
            moves.append(Move(element, window_word) if from_window else Move(window_word, element))
        return moves

    def _read_window(self) -> Iterator[Rung]:
        scope, command = self._scope, self._current_command
        window_command = self.window.get_value("command")
        yield make_rung(
            FIRST_SCAN, Move(window_command, 0), comment="Discard a command from before a power cut"
        )
        yield make_rung(
            ALWAYS, Move(command, window_command), Move(scope.get_register("command"), command)
        )
        yield make_rung(
            Compare(command, Relation.NE, 0),
            *self._copy_field("new_age", from_window=True),
            *self._copy_field("readings", from_window=True),
        )
        if staging_copies := self._copy_field("inbox", from_window=True):
            commit = scope.declare_variable("commit asked", "int", description="scratch")
            yield make_rung(ALWAYS, Compute(commit, command, "AND", int(Command.COMMIT)))
            yield make_rung(
                make_or(Compare(commit, Relation.NE, 0), scope.get_status_bit(Status.PENDING)),
                *staging_copies,
                comment="A pending commit can still be cancelled",
            )

    def _write_window(self) -> Iterator[Rung]:
        short_fields = [name for name in self._published_fields if name not in BULK_FIELDS]
        yield make_rung(ALWAYS, *(move for name in short_fields for move in self._copy_field(name)))
        if reading_copies := self._copy_field("readings"):
            yield make_rung(negate(self._scope.bench), *reading_copies)
        for field, change_flag in self._change_flags.items():
            is_stale = make_or(FIRST_SCAN, Compare(change_flag, Relation.NE, 0))
            yield make_rung(is_stale, *self._copy_field(field.name), Move(change_flag, 0))
        yield make_rung(
            Compare(self._current_command, Relation.NE, 0),
            Move(self.window.get_value("command"), 0),
            comment="Clear the command only if this scan executed one",
        )
