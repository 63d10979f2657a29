"""The harness of a whole program: its wired inputs and its own timer, with its settings loaded."""

from collections.abc import Iterator
from pathlib import Path
from typing import override

from patterncc.abi.register_map import Status
from patterncc.simulator import machine_ir
from patterncc.simulator.machine import Machine
from patterncc.verify.context import VerificationContext
from patterncc.verify.plc import Plc
from patterncc.verify.proof.autonomous_state import TICK_MS, AutonomousState
from patterncc.verify.proof.counter_claims import CounterClaims
from patterncc.verify.proof.harnesses import (
    Checkpoint,
    Harness,
    HarnessMemory,
    InputProvider,
    ScanRunner,
    Violation,
)
from patterncc.verify.proof.latch_claims import LatchClaims
from patterncc.verify.symbolic import word_arithmetic
from patterncc.verify.symbolic.solver import Deadline, SolverUnknownError
from patterncc.verify.symbolic.terms import SymbolicInt, is_equal, make_and, make_choice, make_not
from patterncc.verify.testing.drivers import WiredInputDriver
from patterncc.verify.testing.expected import AlarmKey


class ProgramHarness(Harness):
    """The recipe or the start input starts the cycle. The buttons are arbitrary in every scan."""

    name = "the program"

    def __init__(self, context: VerificationContext, deadline: Deadline) -> None:
        self.plc = plc = Plc(context.artifacts, context.lifted_program.program)
        _check_inputs_are_ports(plc)
        driver = WiredInputDriver(plc, context.plant)
        if len(driver.verdict_cells) != 1:
            raise SolverUnknownError(
                "the verdict is in a word of bits, which the proof cannot read"
            )
        alarm_bits: dict[AlarmKey, tuple[int, int]] = {
            (alarm.kind, alarm.name): self._locate_bit("seen", alarm.mask, alarm.word)
            for alarm in plc.manifest.alarms
            if (alarm.kind, alarm.name) in driver.observable_alarms
        }
        self._autonomous_state = AutonomousState(context, plc, driver.input_cells, deadline)
        machine = Machine(self._autonomous_state.program)
        machine.memory[:] = self._autonomous_state.base_memory
        super().__init__(context, machine, driver.input_cells, driver.verdict_cells[0], alarm_bits)
        self._period_ms = driver.period_ms
        self._history_offsets = context.register_map.history_offsets
        self._max_latency_scans = driver.max_latency_scans
        self._latch_claims = LatchClaims(context, plc)
        self._counter_claims = CounterClaims(context, plc)
        self._start_level: SymbolicInt = 0
        self.clock_cells |= self._autonomous_state.cells
        self.flag_word_masks = (
            self._latch_claims.flag_word_masks | self._counter_claims.flag_word_masks
        )
        self.can_repeat_cycle = not self._autonomous_state.is_started_by_recipe

    @override
    def run_cycle(self, runner: ScanRunner, inputs: InputProvider) -> Iterator[Checkpoint]:
        self._start_level = int(self.can_repeat_cycle)
        self._counter_claims.begin_cycle(self._count_overrun(runner.memory))
        start = self._run_scan(runner, inputs, ms=0, sample=0, start_level=1, is_discontinuous=True)
        yield start._replace(can_restart=False)
        is_table = self.plc.manifest.table
        wait_ms = self._period_ms - TICK_MS
        yield self._run_scan(runner, inputs, wait_ms, sample=0)
        for sample in range(1, self.plant.sample_count + 1):
            yield self._run_scan(runner, inputs, TICK_MS, sample - 1)
            if is_table:
                yield from self._run_table_engine(runner, inputs, sample)
            yield self._run_scan(runner, inputs, wait_ms, sample, takes_sample=not is_table)

    @override
    def run_idle_scan(
        self,
        runner: ScanRunner,
        inputs: InputProvider,
        release_start: bool,
        is_discontinuous: bool = False,
    ) -> Checkpoint:
        return self._run_scan(
            runner,
            inputs,
            TICK_MS,
            self.plant.sample_count,
            start_level=int(not release_start),
            is_discontinuous=is_discontinuous,
        )

    @override
    def list_history_violations(
        self, memory: HarnessMemory, inputs: InputProvider
    ) -> list[Violation]:
        history = self.plc.get_field_elements("history")
        violations = []
        for sensor_index, sensor in enumerate(self.plant.sensors):
            offset = self._history_offsets[sensor.name]
            last_sample = 1 if sensor.is_scalar else self.plant.sample_count
            are_stored = []
            for sample in range(1, last_sample + 1):
                stored_count = memory[history[offset + sample][0]]
                are_stored.append(is_equal(stored_count, inputs.get_sample(sensor_index, sample)))
            message = f"the history does not hold the samples of {sensor.name}"
            violations.append((make_not(make_and(*are_stored)), message))
        return violations

    def _count_overrun(self, memory: HarnessMemory) -> HarnessMemory:
        """Return `memory` with `unjudged` at its limit if a start now would interrupt the engine.

        This applies only to an engine with a stated latency, which must then raise "not judged".
        """
        if (latency := self.plc.manifest.latency) is None:
            return memory
        try:
            is_evaluating = memory[self.plc.program.locate_cells(latency.walking)[0]]
        except KeyError:
            raise self.plc.artifacts.create_error(
                f'the program has no bit "{latency.walking}"'
            ) from None
        counter_cell = self.plc.get_internal_cells("unjudged")[0]
        adjusted_memory = list(memory)
        adjusted_memory[counter_cell] = make_choice(
            is_evaluating, self.plant.alarms.not_judged_limit, memory[counter_cell]
        )
        return adjusted_memory

    def _locate_bit(self, field: str, mask: int, word_index: int = 0) -> tuple[int, int]:
        """Return the cell and the position of the bit `mask`. A word may be 16 one-bit cells."""
        cells = self.plc.get_field_elements(field)[word_index]
        position = mask.bit_length() - 1
        return (cells[0], position) if len(cells) == 1 else (cells[position], 0)

    def _run_table_engine(
        self, runner: ScanRunner, inputs: InputProvider, sample: int
    ) -> Iterator[Checkpoint]:
        """Take `sample`, and scan while the engine evaluates it, up to its stated latency."""
        cell, position = self._locate_bit("status", Status.EVALUATING)
        for scan_index in range(max(1, self._max_latency_scans - 1)):
            yield self._run_scan(
                runner, inputs, ms=0, sample=sample, takes_sample=scan_index == 0, is_due=False
            )
            if word_arithmetic.extract_bit(runner.memory[cell], position) == 0:
                break

    def _run_scan(
        self,
        runner: ScanRunner,
        inputs: InputProvider,
        ms: int,
        sample: int,
        *,
        takes_sample: bool = False,
        is_due: bool = True,
        start_level: int | None = None,
        is_discontinuous: bool = False,
    ) -> Checkpoint:
        """Run one scan. Unless `is_due`, the outputs may still be those of `sample - 1`.

        Without `start_level`, the start input may turn off in this scan. Once off, it stays off.
        """
        memory = runner.memory
        is_starting = start_level == 1 and is_discontinuous
        level = inputs.get_arbitrary_value(machine_ir.BOOL) if start_level is None else start_level
        self._start_level = make_and(self._start_level, level)
        if self.can_repeat_cycle:
            memory[self.plc.get_port_cells("plc.start")[0]] = self._start_level
        panel_before = self._latch_claims.read_panel_state(memory, is_starting)
        for cell in self._latch_claims.button_cells:
            memory[cell] = inputs.get_arbitrary_value(machine_ir.BOOL)
        self._write_sensor_inputs(runner, inputs, sample if takes_sample else 0)
        idle_memory = self._autonomous_state.prepare_scan(
            memory, ms, inputs.has_arbitrary_clocks, is_starting
        )

        runner.scan(ms)

        has_no_action = self._latch_claims.has_no_action(memory)
        violations = [
            *self._latch_claims.list_violations(panel_before, memory, is_discontinuous),
            *self._counter_claims.list_violations(memory, sample if is_due else None),
            *self._autonomous_state.list_violations(memory, idle_memory, has_no_action),
            self._get_modbus_verdict_violation(memory),
        ]
        return Checkpoint(
            sample_number=sample,
            earliest_sample_number=sample if is_due else sample - 1,
            start_level=self._start_level,
            has_no_action=has_no_action,
            violations=violations,
        )

    def _get_modbus_verdict_violation(self, memory: HarnessMemory) -> Violation:
        modbus_verdict = memory[self.plc.get_field_elements("verdict")[0][0]]
        differs = make_not(is_equal(modbus_verdict, memory[self.verdict_cell]))
        return differs, "Modbus shows another verdict"


def _check_inputs_are_ports(plc: Plc) -> None:
    """Reject an input that is not a port, since it would stay 0 throughout the proof."""
    port_cells = {cell for cells in plc.ports.values() for cell in cells}
    for cell, line in plc.program.input_cells.items():
        if cell not in port_cells:
            raise SolverUnknownError(
                f"line {line.number} of {Path(line.file).name} "
                "uses an input that the plant does not name"
            )
