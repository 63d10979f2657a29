"""Feeds test cycles to a program and checks its outputs, with a driver for each interface."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from operator import itemgetter

from patterncc.abi.manifest import AlarmEntry
from patterncc.abi.register_map import Command, Status
from patterncc.ir.alarms import SENSOR_FAULT
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.simulator.build_directory import BuildArtifacts
from patterncc.simulator.machine import Machine
from patterncc.simulator.machine_ir import NOW, MachineProgram
from patterncc.support.diagnostics import CheckError
from patterncc.verify.plc import Plc
from patterncc.verify.testing.expected import (
    AlarmKey,
    CounterexampleError,
    CycleTestCase,
    ObservedOutputs,
    describe_outputs,
)

TABLE_SCAN_MS = 50  # at this scan time, an engine with no stated latency finishes in one period
# Scans as long as a period make a program's clock lag further and further, as no real scan would.
# The power is cycled after this time, so that the lag cannot overflow.
_MAX_UPTIME_MS = 10**9


class TestDriver(ABC):
    """Runs test cases on `machine`. `output_cells` are all the cells that `read_outputs` reads."""

    description: str
    observable_alarms: frozenset[AlarmKey]

    def __init__(
        self, machine: Machine, artifacts: BuildArtifacts, output_cells: Sequence[int]
    ) -> None:
        self.machine = machine
        self.artifacts = artifacts
        self.cycle_count = 0
        self._get_output_values = itemgetter(*output_cells)

    @abstractmethod
    def read_outputs(self) -> ObservedOutputs: ...

    @abstractmethod
    def feed_samples(self, samples: list[list[int]]) -> Iterator[None]:
        """Start a cycle and feed it `samples`. Yield after the start and after each sample."""

    def run_case(self, case: CycleTestCase) -> None:
        """Run `case`, and check the outputs whenever they change or are expected to change."""
        event_samples = {0, case.verdict_sample, *case.alarm_samples.values()}
        memory = self.machine.memory
        previous_values = None
        for sample, _ in enumerate(self.feed_samples(case.counts.T.tolist())):
            values = self._get_output_values(memory)
            if values != previous_values or sample in event_samples:
                self.check_outputs(case, sample)
                previous_values = values
        self.cycle_count += 1
        self.check_traps(case)

    def check_outputs(self, case: CycleTestCase, sample: int, time_description: str = "") -> None:
        """Raise CounterexampleError unless the outputs are those of `case` after `sample`."""
        actual = self.read_outputs()
        expected = case.get_expected_outputs(sample, self.observable_alarms)
        if actual == expected:
            return
        self.check_traps(case)
        classes = self.artifacts.manifest.classes
        if not time_description:
            time_description = f"after sample {sample}" if sample else "after the start"
        raise self.create_counterexample_error(
            f"{time_description}, {self.description} shows {describe_outputs(actual, classes)}, "
            f"but the rules give {describe_outputs(expected, classes)}",
            case,
        )

    def check_traps(self, case: CycleTestCase) -> None:
        try:
            self.machine.raise_first_trap()
        except CheckError as trap:
            error = self.create_counterexample_error(trap.cause, case)
            raise error.with_location(trap.place) from None

    def create_counterexample_error(self, message: str, case: CycleTestCase) -> CounterexampleError:
        return CounterexampleError(message, case.counts, case.description)


class DetectorDriver(TestDriver):
    """Calls FUNCTION_BLOCK Detector by itself, through its Start and Tick inputs."""

    description = "the Detector block"

    def __init__(
        self, artifacts: BuildArtifacts, program: MachineProgram, plant: Plant, rules: RuleSet
    ) -> None:
        entry = artifacts.manifest.detector
        if entry is None or list(entry.sensors) != list(plant.sensors_by_name):
            raise artifacts.create_error("the Detector block was compiled for other sensors")
        try:
            self._start_cell = program.locate_cells("Start")[0]
            self._tick_cell = program.locate_cells("Tick")[0]
            self._verdict_cell = program.locate_cells("Verdict")[0]
            self._input_cells = [program.locate_cells(name)[0] for name in entry.sensors.values()]
            self._alarm_cells = {
                ("rule", name): program.locate_cells(variable_name)[0]
                for name, variable_name in entry.alarms.items()
            }
        except KeyError as error:
            raise artifacts.create_error(f"the Detector block has no {error.args[0]}") from None
        rule_alarms = [("rule", name) for name in rules.alarm_names]
        self.observable_alarms = frozenset([*self._alarm_cells, *rule_alarms])
        output_cells = [self._verdict_cell, *self._alarm_cells.values()]
        super().__init__(Machine(program), artifacts, output_cells)

    def read_outputs(self) -> ObservedOutputs:
        memory = self.machine.memory
        alarms = frozenset(alarm for alarm, cell in self._alarm_cells.items() if memory[cell])
        return ObservedOutputs(memory[self._verdict_cell], alarms)

    def feed_samples(self, samples: list[list[int]]) -> Iterator[None]:
        # The block must ignore a Tick in the Start call, so every second cycle has one.
        self.call_block(start=True, tick=self.cycle_count % 2 == 1)
        yield
        memory = self.machine.memory
        scan = self.machine.scan
        memory[self._start_cell] = 0
        memory[self._tick_cell] = 1
        for readings in samples:
            for cell, count in zip(self._input_cells, readings, strict=True):
                memory[cell] = count
            scan()
            yield

    def call_block(
        self, start: bool = False, tick: bool = False, readings: Sequence[int] = ()
    ) -> None:
        memory = self.machine.memory
        memory[self._start_cell] = start
        memory[self._tick_cell] = tick
        for cell, count in zip(self._input_cells, readings, strict=False):
            memory[cell] = count
        self.machine.scan()


class ProgramDriver(TestDriver):
    """The base class of the drivers that run the whole program."""

    description = "the program"

    def __init__(self, plc: Plc, plant: Plant, verdict_cells: range) -> None:
        self.plc = plc
        self.plant = plant
        self.period_ms = int(plant.period * 1000)
        latency = plc.manifest.latency
        # The most scans from a sample to its results, including the scan that takes it.
        self.max_latency_scans = latency.scans if latency else self.period_ms // TABLE_SCAN_MS
        self._alarms_by_code = {
            alarm.code: (alarm.kind, alarm.name)
            for alarm in plc.manifest.alarms
            if _is_single_cycle_alarm(alarm, plant)
        }
        self.observable_alarms = frozenset(self._alarms_by_code.values())
        self.verdict_cells = verdict_cells
        alarm_cells = [cell for word in plc.get_field_elements("seen") for cell in word]
        super().__init__(plc, plc.artifacts, [*verdict_cells, *alarm_cells])

    def read_outputs(self) -> ObservedOutputs:
        return ObservedOutputs(self.plc.read_cells(self.verdict_cells), self.read_alarms("seen"))

    def read_alarms(self, field: str) -> frozenset[AlarmKey]:
        """Return the observable alarms whose bits are on in `field`."""
        codes = self.plc.alarm_codes(field)
        return frozenset(
            self._alarms_by_code[code] for code in codes if code in self._alarms_by_code
        )

    def finish_evaluation(self, scan_ms: int) -> int:
        """Scan while a table engine evaluates, up to its latency. Return the scan count."""
        scan_count = 0
        while scan_count < self.max_latency_scans - 1 and self.plc.status & Status.EVALUATING:
            self.plc.scan(scan_ms)
            scan_count += 1
        return scan_count


class WiredInputDriver(ProgramDriver):
    """Uses the start input and the sensor inputs, with one long scan for each sample."""

    def __init__(self, plc: Plc, plant: Plant) -> None:
        if plant.verdict:
            verdict_cells = plc.get_port_cells("plc.verdict")
        else:
            verdict_cells = plc.get_field_elements("verdict")[0]
        super().__init__(plc, plant, verdict_cells)
        self.input_cells = [
            plc.get_port_cells(f"sensor.{index}")[0] for index in range(len(plant.sensors))
        ]

    def start_cycle(self, scan_ms: int = 1) -> None:
        for level in (0, 1):
            self.plc.set_input("plc.start", level)
            self.plc.scan(scan_ms)

    def feed_samples(self, samples: list[list[int]]) -> Iterator[None]:
        plc = self.plc
        memory = plc.memory
        is_table = plc.manifest.table
        if memory[NOW.number] > _MAX_UPTIME_MS:
            plc.simulate_power_cut()
        self.start_cycle()
        plc.scan(self.period_ms)
        yield
        for readings in samples:
            for cell, count in zip(self.input_cells, readings, strict=True):
                memory[cell] = count
            if is_table:
                plc.scan(0)
                self.finish_evaluation(0)
            plc.scan(self.period_ms)
            yield


class BenchModeDriver(ProgramDriver):
    """Uses bench mode, for a program whose cycles a recipe starts or an action can abort."""

    description = "the program on the bench"

    def __init__(self, plc: Plc, plant: Plant) -> None:
        super().__init__(plc, plant, plc.get_field_elements("verdict")[0])

    def feed_samples(self, samples: list[list[int]]) -> Iterator[None]:
        plc = self.plc
        plc.send_command(Command.BENCH, 1)
        plc.send_command(Command.START, 1)
        yield
        for readings in samples:
            plc.write_array("readings", readings)
            plc.send_command(Command.TICK, 1)
            if plc.manifest.table:
                self.finish_evaluation(1)
            yield


def _is_single_cycle_alarm(alarm: AlarmEntry, plant: Plant) -> bool:
    """Return whether one cycle's readings determine `alarm`, so that a test case can predict it."""
    if alarm.kind == "system":
        return alarm.name == SENSOR_FAULT.name
    if alarm.kind == "class":
        return all(fault.confirm == (1, 1) for fault in plant.faults if fault.name == alarm.name)
    return True
