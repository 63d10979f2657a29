"""Pairs the memory of an edited program with that of the reference build.

It names what the outside world can set and see: the ports, the Modbus fields, and foreign memory,
which is any memory that the edited program touches and the reference build does not reserve.
"""

import html
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from patterncc.ir.plant import Plant
from patterncc.simulator import machine_ir
from patterncc.simulator.build_directory import BuildArtifacts
from patterncc.simulator.machine_ir import MachineProgram
from patterncc.verify.context import VerificationContext
from patterncc.verify.plc import Plc

REFERENCE, EDITED = SIDES = 0, 1
# The fields that a Modbus client writes.
CLIENT_WRITABLE_FIELDS = ("command", "new_age", "readings", "inbox")


class PairedSignal(NamedTuple):
    """A port, a field or an address. `cells` is indexed by side, and may be empty on one."""

    name: str
    cells: tuple[range, range]


def get_port_labels(plant: Plant) -> dict[str, str]:
    """Return the name and address that messages give each sensor and output, by port key."""
    labels = {}
    for index, sensor in enumerate(plant.sensors):
        labels[f"sensor.{index}"] = f"{sensor.name} ({sensor.address})"
    for index, output in enumerate(plant.outputs):
        labels[f"output.{index}"] = f"{output.name} ({output.address})"
    return labels


class PairedInterface:
    """Raises CheckError if `edited` lacks a port or a field, or is bound to other addresses."""

    def __init__(
        self, reference: VerificationContext, edited: VerificationContext, addresses: Iterable[str]
    ) -> None:
        """`addresses` are those at which the variables of the reference build begin."""
        self.artifacts = reference.artifacts  # its manifest locates the signals of both programs
        self._port_labels = get_port_labels(reference.plant)
        self.programs = (reference.lifted_program.program, edited.lifted_program.program)
        self.assigned_cells = tuple(
            {cell for cell, _ in machine_ir.iter_written_cells(program.body)}
            for program in self.programs
        )
        plcs = [Plc(reference.artifacts, program) for program in self.programs]
        self.ports = {
            name: PairedSignal(name, (cells, plcs[EDITED].ports[name]))
            for name, cells in plcs[REFERENCE].ports.items()
        }
        self.fields = {
            name: PairedSignal(
                name,
                (_get_field_cells(plcs[REFERENCE], name), _get_field_cells(plcs[EDITED], name)),
            )
            for name in plcs[REFERENCE].fields
        }
        # The reference cell of each edited cell. This is a heuristic, which the proof checks.
        self.partner_cells = _pair_cells(*self.programs)
        self._located_signals = list(self._pair_addresses(edited.artifacts))
        for signal in (*self.ports.values(), *self.fields.values(), *self._located_signals):
            self._check_shape(signal, edited.artifacts)
            self.partner_cells.update(
                zip(signal.cells[EDITED], signal.cells[REFERENCE], strict=True)
            )
        self._reserved_cells = self.assigned_cells[REFERENCE].union(
            (cell for cell, _ in machine_ir.iter_read_cells(self.programs[REFERENCE].body)),
            *(signal.cells[REFERENCE] for signal in (*self.ports.values(), *self.fields.values())),
        )
        self._variable_starts = self._list_variable_starts(addresses)
        self._reserve_variables()
        self.foreign_signals = {signal.name: signal for signal in self._list_foreign_signals()}
        self.input_ports = [
            name
            for name, signal in self.ports.items()
            if self.assigned_cells[REFERENCE].isdisjoint(signal.cells[REFERENCE])
        ]

    def list_inputs(self) -> list[PairedSignal]:
        """Return the signals that may take any value before any scan."""
        ports = [self.ports[name] for name in self.input_ports]
        fields = [self.fields[name] for name in CLIENT_WRITABLE_FIELDS if name in self.fields]
        return [*ports, *fields, *self.foreign_signals.values()]

    def list_observed_signals(self) -> list[PairedSignal]:
        """Return the signals that must be equal after every scan, named as a message names them."""
        return [
            *(
                PairedSignal(self._port_labels.get(name, f"the port {name}"), cells)
                for name, cells in self.ports.values()
            ),
            *(PairedSignal(f'the field "{name}"', cells) for name, cells in self.fields.values()),
            *(signal for signal in self.foreign_signals.values() if signal.cells[REFERENCE]),
            *self._located_signals,
        ]

    def get_internal_cells(self, field: str) -> range:
        """Return where the reference build keeps `field`, even if Modbus sees only a copy."""
        original = self.artifacts.manifest.originals.get(field)
        if original is None:
            return self.fields[field].cells[REFERENCE]
        return self.programs[REFERENCE].locate_cells(original)

    def is_foreign_device(self, cell: int) -> bool:
        """Return whether `cell` is in a device area of a listing and outside its memory map."""
        program = self.programs[EDITED]
        if program.step_count is None or cell in self._reserved_cells:
            return False
        return re.fullmatch("[A-EG-Z]", program.get_variable(cell).name) is not None

    def find_variables(self, first: int, last: int) -> range:
        """Return the cells of the variables of a listing that hold the cells `first` to `last`."""
        starts = self._variable_starts
        start_index = bisect_right(starts, first) - 1
        stop_index = bisect_right(starts, last)
        return range(starts[max(0, start_index)], starts[min(stop_index, len(starts) - 1)])

    def _list_variable_starts(self, addresses: Iterable[str]) -> list[int]:
        program = self.programs[REFERENCE]
        starts = {program.cell_count, *(variable.first_cell for variable in program.variables)}
        for signal in self.fields.values():
            starts.update((signal.cells[REFERENCE].start, signal.cells[REFERENCE].stop))
        if program.step_count is not None:
            starts.update(program.locate_cells(address).start for address in addresses)
        return sorted(starts)

    def _reserve_variables(self) -> None:
        """Reserve the words of an array that the reference build reaches only through an index."""
        program = self.programs[REFERENCE]
        port_starts = {signal.cells[REFERENCE].start for signal in self.ports.values()}
        field_starts = {signal.cells[REFERENCE].start for signal in self.fields.values()}
        for start, stop in pairwise(self._variable_starts[:-1]):
            area = program.get_variable(start)
            is_in_one_pool = (
                area.name == "D" and area.first_cell < start and stop < area.first_cell + area.size
            )
            if (
                is_in_one_pool
                and stop not in field_starts
                and port_starts.isdisjoint((start, stop))
            ):
                self._reserved_cells.update(range(start, stop))

    def _list_foreign_signals(self) -> Iterator[PairedSignal]:
        program = self.programs[EDITED]
        if program.step_count is not None:
            touched = self.assigned_cells[EDITED].union(
                cell for cell, _ in machine_ir.iter_read_cells(program.body)
            )
            for cell in filter(self.is_foreign_device, sorted(touched)):
                yield PairedSignal(_format_address(program, cell), (range(cell, cell + 1),) * 2)
            return
        connected = {cell for signal in self.ports.values() for cell in signal.cells[EDITED]}
        for cell in sorted(program.input_cells.keys() - connected):
            variable = program.get_variable(cell)
            suffix = f"[{cell - variable.first_cell}]" if variable.size > 1 else ""
            yield PairedSignal(variable.name + suffix, (range(0), range(cell, cell + 1)))

    def _pair_addresses(self, edited: BuildArtifacts) -> Iterator[PairedSignal]:
        """Yield the located variables of Structured Text. Only an input may be added by an edit."""
        reference_cells = _find_located_cells(self.artifacts, self.programs[REFERENCE])
        edited_cells = _find_located_cells(edited, self.programs[EDITED])
        for address in sorted(reference_cells.keys() | edited_cells.keys()):
            if address not in edited_cells:
                raise edited.create_error(
                    f"a fresh compile has a variable at {address}, and this has none"
                )
            if address in reference_cells:
                yield PairedSignal(address, (reference_cells[address], edited_cells[address]))
            elif not address.startswith("%I"):
                raise edited.create_error(
                    f"this has a variable at {address}, and a fresh compile has none"
                )

    def _check_shape(self, signal: PairedSignal, edited: BuildArtifacts) -> None:
        reference_shape, edited_shape = (
            (len(cells), program.get_variable(cells.start).value_range)
            for program, cells in zip(self.programs, signal.cells, strict=True)
        )
        if reference_shape != edited_shape:
            raise edited.create_error(
                f'"{signal.name}" has another type or length in a fresh compile'
            )
        if not signal.name.startswith("%"):
            return
        for port in self.ports.values():
            is_port_in_reference = port.cells[REFERENCE] == signal.cells[REFERENCE]
            is_port_in_edited = port.cells[EDITED] == signal.cells[EDITED]
            if is_port_in_reference != is_port_in_edited:
                raise edited.create_error(f"a fresh compile has another variable at {signal.name}")


def _get_field_cells(plc: Plc, name: str) -> range:
    elements = plc.get_field_elements(name)
    return range(elements[0].start, elements[-1].stop)


def _pair_cells(reference: MachineProgram, edited: MachineProgram) -> dict[int, int]:
    """Map each edited cell to the reference cell of the same name, position and range."""
    reference_variables = _index_variables(reference)
    partners = {}
    for key, variable in _index_variables(edited).items():
        if (
            partner := reference_variables.get(key)
        ) and partner.value_range == variable.value_range:
            cells = range(
                variable.first_cell, variable.first_cell + min(variable.size, partner.size)
            )
            partners.update(
                {cell: cell - variable.first_cell + partner.first_cell for cell in cells}
            )
    return partners


def _index_variables(program: MachineProgram) -> dict[tuple[str, int], machine_ir.MachineVariable]:
    """Key the variables by name and occurrence, without the step number of an edge detector."""
    occurrences: Counter[str] = Counter()
    variables = {}
    for variable in program.variables:
        name = re.sub(r"^edge \d+$", "edge", variable.name).upper()
        variables[name, occurrences[name]] = variable
        occurrences[name] += 1
    return variables


def _find_located_cells(artifacts: BuildArtifacts, program: MachineProgram) -> dict[str, range]:
    """Return the cells at each `%` address, including each word of a located array."""
    located: dict[str, range] = {}
    text = html.unescape("\n".join(source.text for source in artifacts.sources)).replace('"', "")
    for area, number in set(re.findall(r"(%[IQM][A-Z]?)([\d.]+)", text.upper())):
        with suppress(KeyError):
            if not area.endswith("W") or not number.isdigit() or len(number) > 9:
                located[area + number] = program.locate_cells(area + number)
                continue
            word_number = int(number)
            while (address := f"{area}{word_number}") not in located:
                located[address] = program.locate_cells(address)
                word_number += 1
    return located


def _format_address(program: MachineProgram, cell: int) -> str:
    variable = program.get_variable(cell)
    offset = cell - variable.first_cell
    offset_texts = [f"{offset:04}"]
    if variable.value_range == machine_ir.BOOL:
        offset_texts = [f"{offset // 16:0{width}}{offset % 16:X}" for width in (3, 4, 5)]
    for address in (variable.name + digits for digits in offset_texts):
        with suppress(KeyError):
            if program.locate_cells(address) == range(cell, cell + 1):
                return address
    return f"the contact {variable.name}{offset}"
