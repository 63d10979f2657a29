"""A compiled program on a simulated PLC, accessed through its fields, ports and addresses."""

from collections.abc import Iterable, Sequence

from patterncc.abi.register_map import Command, Status
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import SECONDS_PER_DAY
from patterncc.simulator import machine_ir
from patterncc.simulator.build_directory import BuildArtifacts, read_artifacts
from patterncc.simulator.machine import Machine
from patterncc.support.diagnostics import CheckError, ErrorCode
from patterncc.support.files import PathLike

_WORD_BITS = 16
_MAX_COMMIT_SCANS = 50
_DRAIN_SCAN_MS = 250
_MIN_DRAIN_POLL_MS = 10_000


class Plc(Machine):
    """A machine whose cells are named by a manifest.

    Fields are those of `abi.register_map`. Ports are inputs and outputs, such as "sensor.0".
    """

    def __init__(self, artifacts: BuildArtifacts, program: machine_ir.MachineProgram) -> None:
        self.artifacts = artifacts
        self.manifest = artifacts.manifest
        self._input_values: dict[int, int] = {}  # by cell; a power cut does not change an input
        super().__init__(program)
        self.ports = {
            name: self._locate_cells(address) for name, address in self.manifest.ports.items()
        }
        self.fields = {name: self._locate_field(name) for name in self.manifest.fields}

    @classmethod
    def load(cls, folder: PathLike, plant: Plant, target: str | None = None) -> Plc:
        """Load `target` from the build directory `folder`, without scanning or loading settings."""
        artifacts = read_artifacts(folder, target)
        return cls(artifacts, artifacts.lift_program(plant).program)

    def read(self, field: str, index: int = 0) -> int:
        return self.read_cells(self.get_field_elements(field)[index])

    def read_array(self, field: str) -> list[int]:
        return [self.read_cells(cells) for cells in self.get_field_elements(field)]

    def write_field(self, field: str, value: int, index: int = 0) -> None:
        self.write_cells(self.get_field_elements(field)[index], value)

    def write_array(self, field: str, values: Sequence[int], first_index: int = 0) -> None:
        for index, value in enumerate(values, first_index):
            self.write_field(field, value, index)

    def peek(self, address: str) -> int:
        """Return the bit, signed word or ST variable at `address`, or raise KeyError."""
        return self.read_cells(self.program.locate_cells(address))

    def read_port(self, name: str) -> int:
        return self.read_cells(self.get_port_cells(name))

    def set_input(self, port: str, value: int) -> None:
        """Set `port` to `value`, which it keeps over a power cut or a memory reset."""
        cells = self.get_port_cells(port)
        self.write_cells(cells, value)
        for cell in cells:
            self._input_values[cell] = self.memory[cell]

    def set_readings(self, counts: Iterable[int]) -> None:
        """Set the sensor inputs to `counts`, in the order of the plant's sensors."""
        for sensor_index, count in enumerate(counts):
            if (port := f"sensor.{sensor_index}") in self.ports:
                self.set_input(port, count)

    @property
    def status(self) -> Status:
        return Status(self.read("status") & machine_ir.WORD.high)

    def send_command(self, command: Command, ms: int = 10) -> None:
        """Write `command`, and run one scan of `ms`."""
        self.write_field("command", int(command))
        self.scan(ms)

    def load_settings(self, words: Sequence[int] | None = None, ms: int = 10) -> None:
        """Commit the bank `words`, by default the manifest's, with scans of `ms`.

        The program must have scanned at least once, and must be between cycles.
        """
        words = self.manifest.settings if words is None else words
        if not words:
            return
        if len(words) > len(self.get_field_elements("inbox")):
            raise self.artifacts.create_error("the settings are longer than the program's bank")
        self.write_array("inbox", words)
        self.send_command(Command.COMMIT, ms)
        for _ in range(_MAX_COMMIT_SCANS):
            self.scan(ms)
            if self.status & (Status.LOADED | Status.PENDING) == Status.LOADED:
                return
        self.raise_first_trap()
        raise self.artifacts.create_error("the program does not accept its own settings")

    def finish_draining(self) -> None:
        """Run until the drain that a program with a recipe performs on its first start is over."""
        start_ms = self.time_ms
        while self.status & Status.DRAINING:
            elapsed_ms = self.time_ms - start_ms
            if elapsed_ms > 1000 * SECONDS_PER_DAY:
                raise CheckError(
                    "a new PLC drains for more than a day", code=ErrorCode.CHECK_FAILED
                )
            self.run(max(_MIN_DRAIN_POLL_MS, elapsed_ms), scan=_DRAIN_SCAN_MS)

    def initialize_plc(self, readings: Iterable[int]) -> None:
        """Reset the memory, set the sensor `readings`, load the settings and finish draining."""
        self.reset_memory()
        self.set_readings(readings)
        self.scan()
        self.load_settings()
        self.finish_draining()

    def alarm_codes(self, field: str = "latched") -> set[int]:
        """Return the codes of the alarms that are on in `field`, such as "latched" or "seen"."""
        words = self.read_array(field)
        return {alarm.code for alarm in self.manifest.alarms if words[alarm.word] & alarm.mask}

    def simulate_power_cut(self, phase: int = 0) -> None:
        super().simulate_power_cut(phase)
        self._restore_inputs()

    def reset_memory(self, phase: int = 0) -> None:
        super().reset_memory(phase)
        self._restore_inputs()

    def read_cells(self, cells: range) -> int:
        """Return the value of `cells`: one cell, two words with the low one first, or 16 bits."""
        values = self.memory[cells.start : cells.stop]
        if len(values) == 1:
            return int(values[0])
        if len(values) == 2:
            return machine_ir.WORD.wrap_value(values[0]) + (values[1] << _WORD_BITS)
        return machine_ir.INT.wrap_value(sum(bit << index for index, bit in enumerate(values)))

    def write_cells(self, cells: range, value: int) -> None:
        value_range = self.program.get_variable(cells.start).value_range
        bits_per_cell = 1 if value_range == machine_ir.BOOL else _WORD_BITS
        for index, cell in enumerate(cells):
            self.memory[cell] = value_range.wrap_value(int(value) >> bits_per_cell * index)

    def get_port_cells(self, name: str) -> range:
        if name not in self.ports:
            raise self.artifacts.create_error(f'the program has no port "{name}"')
        return self.ports[name]

    def get_field_elements(self, field: str) -> list[range]:
        """Return the cells of each element of `field`."""
        if field not in self.fields:
            raise self.artifacts.create_error(f'the program has no field "{field}"')
        return self.fields[field]

    def get_internal_cells(self, field: str) -> list[int]:
        """Return the cells in which the program keeps the words of `field`, not a Modbus copy."""
        modbus_cells = [cells[0] for cells in self.get_field_elements(field)]
        original_address = self.manifest.originals.get(field)
        if original_address is None:
            return modbus_cells
        internal_cells = list(self._locate_cells(original_address))
        if len(internal_cells) != len(modbus_cells):
            raise self.artifacts.create_error(f'the field "{field}" and its copy differ in length')
        return internal_cells

    def _restore_inputs(self) -> None:
        for cell, value in self._input_values.items():
            self.memory[cell] = value

    def _locate_cells(self, address: str) -> range:
        try:
            return self.program.locate_cells(address)
        except KeyError:
            raise self.artifacts.create_error(f'the program has nothing at "{address}"') from None

    def _locate_field(self, name: str) -> list[range]:
        entry = self.manifest.fields[name]
        first_cell = self._locate_cells(entry.at).start
        variable = self.program.get_variable(first_cell)
        if variable.value_range == machine_ir.BOOL:
            element_size = _WORD_BITS
        elif entry.long and variable.value_range != machine_ir.DINT:
            element_size = 2
        else:
            element_size = 1
        end_cell = first_cell + element_size * (entry.length or 1)
        if end_cell > variable.first_cell + variable.size:
            raise self.artifacts.create_error(f'the field "{name}" does not fit in {variable.name}')
        element_starts = range(first_cell, end_cell, element_size)
        return [range(start, start + element_size) for start in element_starts]
