"""Harnesses: the sequence of scans and inputs that makes one cycle, for each entry point.

The symbolic proof and the concrete replay of a counterexample use the same harness.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, override

from patterncc.simulator import machine_ir
from patterncc.simulator.machine import Machine
from patterncc.verify.context import VerificationContext
from patterncc.verify.symbolic import word_arithmetic
from patterncc.verify.symbolic.terms import SymbolicInt
from patterncc.verify.testing.expected import AlarmKey

type HarnessMemory = Sequence[SymbolicInt]
type Violation = tuple[SymbolicInt, str]  # the condition under which a claim fails, and a message


class ScanRunner(Protocol):
    """A concrete machine or a symbolic one."""

    memory: list[Any]

    def scan(self, ms: int) -> None: ...


class InputProvider(NamedTuple):
    """The source of a cycle's inputs: unknowns in a proof, and integers in a replay."""

    get_sample: Callable[[int, int], SymbolicInt]  # by sensor index and sample number
    get_arbitrary_value: Callable[[machine_ir.IntegerRange], SymbolicInt]  # new on each call
    # Whether the clocks and the sequencer may be in any state before each scan.
    has_arbitrary_clocks: bool = False


class Checkpoint(NamedTuple):
    """The end of a scan. The outputs are those of `sample_number` or `earliest_sample_number`."""

    sample_number: int
    earliest_sample_number: int
    can_restart: bool = True  # whether the next scan could begin a cycle
    start_level: SymbolicInt = 0  # the start input, of which an edge detector may hold a copy
    # Whether no stop or boost has been triggered. Later scans are checked only where this holds.
    has_no_action: SymbolicInt = 1
    violations: Sequence[Violation] = ()


class Harness(ABC):
    """Drives one entry point. `machine` is left in its state before the start of a cycle."""

    name: str
    can_repeat_cycle = True  # whether a replay can start a second cycle at any time

    def __init__(
        self,
        context: VerificationContext,
        machine: Machine,
        input_cells: Sequence[int],
        verdict_cell: int,
        alarm_bits: Mapping[AlarmKey, tuple[int, int]],
    ) -> None:
        self.plant = context.plant
        self.machine = machine
        self.input_cells = input_cells
        self.verdict_cell = verdict_cell
        self.alarm_bits = alarm_bits  # the cell and the bit position of each alarm
        # The cells that `InputProvider.has_arbitrary_clocks` covers.
        self.clock_cells = {machine_ir.ELAPSED.number, machine_ir.NOW.number}
        # For each cell that is a word of flags, the bits that may be set.
        self.flag_word_masks: dict[int, int] = {}

    @abstractmethod
    def run_cycle(self, runner: ScanRunner, inputs: InputProvider) -> Iterator[Checkpoint]:
        """Scan from the start of a cycle until the outputs of its last sample are due."""

    @abstractmethod
    def run_idle_scan(
        self,
        runner: ScanRunner,
        inputs: InputProvider,
        release_start: bool,
        is_discontinuous: bool = False,
    ) -> Checkpoint:
        """Run one scan after the cycle. With `release_start`, the start input is off.

        `is_discontinuous` means that the memory is not what the previous scan left.
        """

    def read_alarm_bits(self, memory: HarnessMemory) -> dict[AlarmKey, SymbolicInt]:
        return {
            alarm_key: word_arithmetic.extract_bit(memory[cell], position)
            for alarm_key, (cell, position) in self.alarm_bits.items()
        }

    def list_history_violations(
        self, memory: HarnessMemory, inputs: InputProvider
    ) -> list[Violation]:
        """Return the violations of the claim that `memory` still holds the cycle's samples."""
        return []

    def _write_sensor_inputs(
        self, runner: ScanRunner, inputs: InputProvider, sample: int = 0
    ) -> None:
        """Write the readings of `sample`. A sensor that is not sampled gets an arbitrary value."""
        for sensor_index, sensor in enumerate(self.plant.sensors):
            if sample == 1 or (sample > 1 and not sensor.is_scalar):
                reading = inputs.get_sample(sensor_index, sample)
            else:
                reading = inputs.get_arbitrary_value(machine_ir.INT)
            runner.memory[self.input_cells[sensor_index]] = reading


class DetectorHarness(Harness):
    """Calls the Detector function block alone, through its Start and Tick inputs."""

    name = "the Detector block"

    def __init__(self, context: VerificationContext, program: machine_ir.MachineProgram) -> None:
        def locate_cell(variable: str) -> int:
            return program.locate_cells(variable)[0]

        detector = context.artifacts.manifest.detector
        sensor_names = context.plant.sensors_by_name
        try:
            sensor_variables = [detector.sensors[name] for name in sensor_names] if detector else []
            self._start_cell = locate_cell("Start")
            self._tick_cell = locate_cell("Tick")
            verdict_cell = locate_cell("Verdict")
            input_cells = [locate_cell(variable) for variable in sensor_variables]
            alarm_variables = detector.alarms.items() if detector else ()
            alarm_bits = {
                ("rule", name): (locate_cell(variable), 0) for name, variable in alarm_variables
            }
        except KeyError as error:
            raise context.artifacts.create_error(
                f"the Detector block has no {error.args[0]}"
            ) from None
        super().__init__(context, Machine(program), input_cells, verdict_cell, alarm_bits)

    @override
    def run_cycle(self, runner: ScanRunner, inputs: InputProvider) -> Iterator[Checkpoint]:
        self._call_block(runner, inputs, start=1, tick=inputs.get_arbitrary_value(machine_ir.BOOL))
        yield Checkpoint(0, 0)
        for sample in range(1, self.plant.sample_count + 1):
            self._call_block(runner, inputs)
            yield Checkpoint(sample - 1, sample - 1)
            self._call_block(runner, inputs, tick=1, sample=sample)
            yield Checkpoint(sample, sample)

    @override
    def run_idle_scan(
        self,
        runner: ScanRunner,
        inputs: InputProvider,
        release_start: bool,
        is_discontinuous: bool = False,
    ) -> Checkpoint:
        self._call_block(runner, inputs, tick=inputs.get_arbitrary_value(machine_ir.BOOL))
        return Checkpoint(self.plant.sample_count, self.plant.sample_count)

    def _call_block(
        self,
        runner: ScanRunner,
        inputs: InputProvider,
        start: int = 0,
        tick: SymbolicInt = 0,
        sample: int = 0,
    ) -> None:
        runner.memory[self._start_cell] = start
        runner.memory[self._tick_cell] = tick
        self._write_sensor_inputs(runner, inputs, sample)
        runner.scan(0)
