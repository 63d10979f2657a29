"""Generates seeded random runs from power-up, steered by what the reference build shows.

This is swarm testing: each phase of a run draws its own rate for every kind of event, so rare
combinations and long undisturbed stretches both occur.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from patterncc.abi.register_map import BENCH_TIMEOUT, MAX_AGE, MAX_CYCLE_NUMBER, Command, Status
from patterncc.ir.alarms import get_overdue_timeout
from patterncc.ir.plant import INT_MAX, INT_MIN
from patterncc.simulator import machine_ir
from patterncc.verify.equivalence.banks import BankFormat
from patterncc.verify.equivalence.environment import RunEnvironment, StimulusCycle
from patterncc.verify.equivalence.events import (
    MAX_SCAN_MS,
    IdleEvent,
    PowerCutEvent,
    PowerUpEvent,
    RunEvent,
    ScanEvent,
    SetInputEvent,
    WriteFieldEvent,
)
from patterncc.verify.equivalence.hints import EditHints
from patterncc.verify.equivalence.interface import EDITED, REFERENCE, PairedInterface
from patterncc.verify.plc import Plc
from patterncc.verify.testing.random_rules import get_coarse_counts

_CLEAR_ALARMS = int(Command.ACKNOWLEDGE | Command.RESET)
_BUSY = int(Status.RUNNING | Status.EVALUATING)
_ALL_COMMANDS = tuple(int(command) for command in Command)
_MAX_IDLE_SECONDS = 200_000
_MAX_WAIT_SECONDS = 3_000_000
_FIRST_START_SEED = 7
_MAX_UPLOAD_ATTEMPTS = 3


@dataclass(frozen=True)
class _RunPhase:
    """The probability of each kind of event in a scan, and the scan times to draw from."""

    commands: list[tuple[int, float]]
    toggles: list[tuple[str, float]]
    scan_times: Sequence[int]
    is_on_bench: bool
    start_rate: float = 0
    fault_rate: float = 0
    power_cut_rate: float = 0
    upload_rate: float = 0
    recovery_rate: float = 0  # of clearing alarms, and of beginning a crop when none grows
    skip_rate: float = 0
    # Whether a stop is soon reset, and a crop that has ended is begun again.
    has_auto_recovery: bool = False


class RunGenerator:
    def __init__(
        self,
        environment: RunEnvironment,
        interface: PairedInterface,
        plcs: Sequence[Plc],
        hints: EditHints,
    ) -> None:
        self._environment = environment
        self._interface = interface
        self._reference_plc = plcs[REFERENCE]
        self._plcs = plcs
        self._plant = environment.plant
        self._constants = hints.constants
        self._retained_variables = hints.retained_variables
        self._readings = [value for value in hints.constants if INT_MIN <= value <= INT_MAX]
        self._overdue_timeout = get_overdue_timeout(environment.plant, environment.recipe)
        self._loop_count = len(environment.recipe.loops) if environment.recipe else 0
        faults = environment.plant.faults if "tries" in self._reference_plc.fields else ()
        self._boost_times = [fault.boost.seconds for fault in faults if fault.boost]
        self._switches = [
            *(name for name in interface.input_ports if not name.startswith("sensor.")),
            *interface.foreign_signals,
        ]
        self._rng = random.Random(0)
        self._inputs: dict[str, int] = {}
        self._cycle: StimulusCycle = []
        self._cycle_index = -1  # in the test cycles, which are used in turn
        self._was_running = False

    def generate_run(self, seed: int) -> Iterator[RunEvent]:
        """Yield the events of one run. Each must be applied before the next is drawn."""
        rng = self._rng = random.Random(seed)
        self._inputs = {}
        self._cycle = self._choose_cycle()
        yield PowerUpEvent(rng.randrange(1000))
        if seed % 8 in (2, 4, 6) and self._environment.recipe:
            yield from self._run_crop()
        elif seed % 4 == 1 and self._plant.sensors:
            yield from self._run_bench_cycles()
        elif seed % 8 == 3 and self._environment.banks:
            yield from self._upload_banks(self._environment.banks, is_first=seed < 8)
        elif seed == _FIRST_START_SEED:
            yield from self._interrupt_first_start()
        else:
            if rng.random() < 0.85:
                yield from self._commission_plc()
            yield from self._generate_phases(rng.randint(3, 7))

    def extend_run(self, events: Sequence[RunEvent], seed: int) -> Iterator[RunEvent]:
        """Yield `events`, and then random ones through which a latent difference can propagate."""
        self._rng = random.Random(seed)
        self._inputs = {
            event.name: event.value for event in events if isinstance(event, SetInputEvent)
        }
        yield from events
        yield from self._generate_phases(2)

    def _generate_phases(self, phase_count: int) -> Iterator[RunEvent]:
        for _ in range(phase_count):
            phase = self._choose_phase()
            for _ in range(self._rng.choice([10, 25, 60])):
                yield from self._generate_scan(phase)
            yield from self._finish_phase(phase)
            if self._retained_variables:
                yield from self._cut_power()

    def _interrupt_first_start(self) -> Iterator[RunEvent]:
        """Give each command to a PLC that has no settings, and cut the power in the next scan."""
        for command in _ALL_COMMANDS:
            yield from (PowerUpEvent(0), ScanEvent(10))
            yield from self._send_command(command)
            yield from (PowerCutEvent(0), ScanEvent(10), ScanEvent(10))

    def _run_crop(self) -> Iterator[RunEvent]:
        """Run many rounds with one kind of disturbance at a time. Most alarms stay latched."""
        rng = self._rng
        yield from self._commission_plc()
        for _ in range(3):
            rate = rng.choice([0.02, 0.1])
            random_phase = self._choose_phase()
            phase = _RunPhase(
                commands=[],
                toggles=[],
                scan_times=random_phase.scan_times,
                is_on_bench=False,
                skip_rate=0.3,
                has_auto_recovery=True,
            )
            phase = rng.choice(
                [
                    phase,
                    replace(phase, commands=[(rng.choice(_ALL_COMMANDS), rate)]),
                    replace(phase, toggles=random_phase.toggles),
                    replace(phase, power_cut_rate=rate / 2),
                    replace(phase, upload_rate=rate),
                ]
            )
            for _ in range(80):
                retry_counts = self._reference_plc.read_array("tries") if self._boost_times else []
                yield from self._generate_scan(phase)
                if (
                    retry_counts
                    and self._reference_plc.read_array("tries") > retry_counts
                    and rng.random() < 0.5
                ):
                    yield from self._wait_for_timer(rng.choice(self._boost_times))
        yield from self._cut_power()
        yield from self._generate_phases(1)

    def _run_bench_cycles(self) -> Iterator[RunEvent]:
        """Run complete cycles on the bench, which takes the fewest scans, under changing tables."""
        rng = self._rng
        banks = self._environment.banks
        phase = _RunPhase(
            commands=[],
            toggles=[],
            scan_times=[10],
            is_on_bench=True,
            fault_rate=rng.choice([0, 0, 0.05]),
        )
        yield from self._commission_plc(begins_crop=False)
        for _ in range(4 if self._environment.recipe and not (banks and banks.rows) else 8):
            if banks and banks.rows:
                yield banks.generate_upload(rng, self._constants, 0)
                yield from self._send_command(Command.COMMIT | Command.BENCH)
            for _ in range(4 * (self._plant.sample_count + 2)):
                yield from self._generate_scan(phase)
        yield from self._wait_for_timer(BENCH_TIMEOUT)
        yield from self._cut_power()
        yield ScanEvent(10)

    def _upload_banks(self, banks: BankFormat, is_first: bool) -> Iterator[RunEvent]:
        """Commit many banks, half of them invalid, with power cuts that recall the retained one."""
        rng = self._rng
        yield ScanEvent(10)
        if is_first:
            yield from self._try_boundaries(banks)
        for _ in range(30):
            yield (upload := banks.generate_upload(rng, self._constants, 0.5))
            yield from self._send_command(Command.COMMIT)
            yield from self._commit_edited_checksum(upload)
            if rng.random() < 0.4:
                yield from self._cut_power()
                yield ScanEvent(10)

    def _try_boundaries(self, banks: BankFormat) -> Iterator[RunEvent]:
        for upload in banks.list_full_uploads():
            yield upload
            yield from self._send_command(Command.COMMIT)
            yield from (PowerCutEvent(0), ScanEvent(10))
        for upload in banks.list_boundary_uploads():
            yield upload
            yield from self._send_command(Command.COMMIT)
            yield from self._commit_edited_checksum(upload)
        if not self._environment.recipe:
            return
        for age in (-1, 0, 1, MAX_AGE - 1, MAX_AGE, *self._constants):
            yield WriteFieldEvent("new_age", (machine_ir.DINT.wrap_value(age),))
            yield from self._send_command(Command.RESUME)

    def _commit_edited_checksum(self, upload: WriteFieldEvent) -> Iterator[RunEvent]:
        """If the programs computed different checksums of `upload`, commit the edited one."""
        try:
            checksums = [
                plc.program.locate_cells(self._environment.symbols["checksum"])
                for plc in self._plcs
            ]
        except KeyError:
            return
        width = 1 if self._reference_plc.program.step_count is None else 2  # a DINT, or two words
        reference_checksum, checksum = (
            plc.read_cells(range(cells.start, cells.start + width))
            for plc, cells in zip(self._plcs, checksums, strict=True)
        )
        if checksum != reference_checksum:
            words = (machine_ir.INT.wrap_value(checksum), checksum >> 16, *upload.values[2:])
            yield WriteFieldEvent(
                "inbox", words, f"the same settings are staged, with the checksum {checksum}"
            )
            yield from self._send_command(Command.COMMIT)

    def _wait_for_timer(self, seconds: int) -> Iterator[RunEvent]:
        """Idle until just before a timer of `seconds` expires, and pass its end in short scans."""
        if seconds > 1:
            yield IdleEvent(1000 * seconds - 750)
            yield from (ScanEvent(self._rng.randrange(20, 90)) for _ in range(25))

    def _cut_power(self) -> Iterator[RunEvent]:
        rng = self._rng
        banks = self._environment.banks
        loses_part = self._retained_variables and rng.random() < 0.5
        yield PowerCutEvent(
            rng.randrange(1000), rng.choice(self._retained_variables) if loses_part else ""
        )
        if banks and rng.random() < 0.2:
            yield banks.generate_upload(rng, self._constants, 0.5)

    def _commission_plc(self, begins_crop: bool = True) -> Iterator[RunEvent]:
        rng = self._rng
        banks = self._environment.banks
        yield from self._set_readings([sensor.midpoint_count for sensor in self._plant.sensors])
        yield ScanEvent(10)
        for _ in range(_MAX_UPLOAD_ATTEMPTS):
            if banks and not self._get_status() & Status.LOADED.value:
                yield banks.generate_upload(rng, self._constants, 0.1)
                yield from self._send_command(Command.COMMIT)
        if self._environment.recipe and (rng.random() < 0.85 or not begins_crop):
            for seconds in (5, 10, 30, 300, 3000):
                if self._get_status() & Status.DRAINING.value:
                    yield IdleEvent(1000 * seconds)
            if begins_crop:
                yield from self._send_command(Command.BEGIN)
        if rng.random() < 0.8:
            yield from self._send_command(_CLEAR_ALARMS)
        if rng.random() < 0.2:
            yield from self._advance_counters()

    def _advance_counters(self) -> Iterator[RunEvent]:
        """Set counters that take months to fill, and on which no other state depends."""
        rng = self._rng
        for field, limit in (("cycles", MAX_CYCLE_NUMBER), ("counts", INT_MAX)):
            if field in self._reference_plc.fields and self._plant.sensors:
                value = rng.choice([limit - 1, limit - 2, (1 << rng.randrange(1, 15)) - 1])
                values = [value] * len(self._reference_plc.fields[field])
                if field == "counts":  # only an alarm that has risen is known to rise again
                    values = [
                        max(count, value) if count else 0
                        for count in self._reference_plc.read_array(field)
                    ]
                if any(values):
                    description = f"the counter {field} has reached {value}"
                    yield WriteFieldEvent(field, tuple(values), description)

    def _send_command(self, command: int) -> Iterator[RunEvent]:
        yield WriteFieldEvent("command", (int(command),))
        yield ScanEvent(self._rng.choice([10, 100]))

    def _get_status(self) -> int:
        return self._reference_plc.read("status")

    def _choose_phase(self) -> _RunPhase:
        rng = self._rng
        command_rate = rng.choice([0, 0.01, 0.04, 0.15, 0.4])
        slow_scan_times = [MAX_SCAN_MS, 450, rng.randrange(250, MAX_SCAN_MS)]
        return _RunPhase(
            commands=[(command, command_rate) for command in _ALL_COMMANDS if rng.random() < 0.4],
            toggles=[(name, rng.choice([0, 0, 0.03, 0.3])) for name in self._switches],
            scan_times=rng.choice(
                [
                    slow_scan_times,
                    slow_scan_times,
                    slow_scan_times,
                    slow_scan_times,
                    [100, 250],
                    [0, 1, 10, *slow_scan_times],
                    range(500),
                ]
            ),
            is_on_bench=bool(self._plant.sensors)
            and rng.random() < (0.15 if self._environment.recipe else 0.3),
            start_rate=rng.choice([0, 0.5, 1]),
            fault_rate=rng.choice([0, 0, 0, 0.03, 0.3]),
            power_cut_rate=rng.choice([0, 0, 0, 0.02, 0.1]),
            upload_rate=rng.choice([0, 0.02, 0.1]) if self._environment.banks else 0,
            recovery_rate=rng.choice([0, 0.1, 0.5]),
            skip_rate=rng.choice([0.02, 0.2, 0.5]) if self._environment.recipe else 0,
        )

    def _generate_scan(self, phase: _RunPhase) -> Iterator[RunEvent]:
        rng = self._rng
        status = self._get_status()
        banks = self._environment.banks
        command = sum(bit for bit, rate in phase.commands if rng.random() < rate)
        if rng.random() < phase.skip_rate and not status & _BUSY:
            yield from self._skip_to_deadline()
        if rng.random() < phase.power_cut_rate:
            yield from self._cut_power()
        if banks and rng.random() < phase.upload_rate:
            yield banks.generate_upload(rng, self._constants, 0.2)
            command |= Command.COMMIT
        if not status & Status.HEALTHY.value and rng.random() < phase.recovery_rate:
            command |= _CLEAR_ALARMS
        if phase.has_auto_recovery and rng.random() < 0.1:
            if status & Status.STOPPED.value:
                command |= _CLEAR_ALARMS
            if not status & Status.GROWING.value:
                command |= Command.BEGIN
        if self._environment.recipe:
            if not status & Status.GROWING.value and rng.random() < phase.recovery_rate:
                command |= Command.BEGIN
            if command & Command.RESUME.value:
                yield WriteFieldEvent("new_age", (self._choose_age(),))
        if phase.is_on_bench:
            command |= Command.BENCH | (Command.TICK if status & _BUSY else Command.START)
        for name, rate in phase.toggles:
            is_on = bool(self._inputs.get(name))
            if name == "plc.start" and not phase.is_on_bench and phase.start_rate:
                if is_on:
                    rate = 0.5
                elif status & _BUSY:
                    rate /= 3
                else:
                    rate = phase.start_rate
            if rng.random() < (max(rate, 0.05) if is_on else rate):
                yield from self._set_input(name, 0 if is_on else self._choose_value(name))
        yield from self._generate_readings(status, phase)
        if command:
            yield WriteFieldEvent("command", (int(command),))
        yield ScanEvent(rng.choice(phase.scan_times))

    def _finish_phase(self, phase: _RunPhase) -> Iterator[RunEvent]:
        """Sometimes wait for a timer to expire, with short scans around its end."""
        rng = self._rng
        status = self._get_status()
        seconds = 0
        if status & Status.BENCH.value and rng.random() < 0.3:
            yield from self._send_command(Command.BENCH)
            seconds = BENCH_TIMEOUT
        elif self._overdue_timeout and rng.random() < 0.06:
            seconds = self._overdue_timeout - self._reference_plc.read("quiet") + 1
        elif self._constants and rng.random() < 0.05:
            seconds = min(rng.choice(self._constants) // rng.choice([1, 1000]), _MAX_WAIT_SECONDS)
        elif rng.random() < 0.05:
            yield from self._advance_counters()
        if status & Status.GROWING.value and seconds > BENCH_TIMEOUT:  # rounds cannot be skipped
            next_round = min(self._reference_plc.read_array("next_rounds")[: self._loop_count])
            seconds = min(seconds, next_round - self._reference_plc.read("age"))
        yield from self._wait_for_timer(seconds)

    def _skip_to_deadline(self) -> Iterator[RunEvent]:
        """Idle until just before a step ends or a round begins, or for part of a drain."""
        rng = self._rng
        plc = self._reference_plc
        age = plc.read("age")
        status = self._get_status()
        loops = zip(*map(plc.read_array, ("steps", "step_ends", "next_rounds")), strict=True)
        waits = [(step_end if step else next_round) - age for step, step_end, next_round in loops]
        seconds = min(waits[: self._loop_count])
        if status & Status.DRAINING.value:
            seconds = rng.choice([0, 10, 30, 300])
        if 4 < seconds < _MAX_IDLE_SECONDS:
            yield IdleEvent(1000 * seconds - rng.choice([1000, 1500, 2000]))

    def _choose_age(self) -> int:
        rng = self._rng
        banks = self._environment.banks
        ages = [0, 0, MAX_AGE, rng.randrange(100_000), *self._constants]
        if banks and "live" in self._reference_plc.fields:
            presets = self._reference_plc.read_array("live")[-len(banks.presets) :]
            stage_count = len(self._environment.recipe.stages) if self._environment.recipe else 1
            for start in range(0, len(presets), len(presets) // stage_count):
                stage_end = machine_ir.WORD.wrap_value(presets[start]) + (presets[start + 1] << 16)
                ages += [stage_end, stage_end]  # twice as likely as the other ages
        return machine_ir.DINT.wrap_value(
            rng.choice(ages) + rng.choice([-20, -3, -2, -1, -1, 0, 0, 1])
        )

    def _choose_value(self, name: str) -> int:
        signal = self._interface.ports.get(name) or self._interface.foreign_signals[name]
        variable = self._interface.programs[EDITED].get_variable(signal.cells[EDITED].start)
        if variable.value_range == machine_ir.BOOL:
            return 1
        return self._rng.choice([1, -1, 2, 100, 5000, INT_MAX, *self._readings])

    def _choose_cycle(self) -> StimulusCycle:
        rng = self._rng
        plant = self._plant
        cycles = self._environment.cycles
        is_table = self._interface.artifacts.manifest.table
        if cycles and rng.random() < (0.25 if is_table else 0.75):
            self._cycle_index = (self._cycle_index + 1) % len(cycles)
            cycle = [list(row) for row in cycles[self._cycle_index]]
        else:
            cycle = [
                rng.choices(get_coarse_counts(sensor), k=plant.sample_count)
                for sensor in plant.sensors
            ]
        if cycle and self._readings and rng.random() < 0.15:
            for _ in range(rng.randint(1, 3)):
                rng.choice(cycle)[rng.randrange(plant.sample_count)] = rng.choice(self._readings)
        return cycle

    def _generate_readings(self, status: int, phase: _RunPhase) -> Iterator[RunEvent]:
        rng = self._rng
        sensors = self._plant.sensors
        is_running = bool(status & Status.RUNNING.value)
        if not sensors:
            return
        if self._was_running and not is_running:
            self._cycle = self._choose_cycle()
        self._was_running = is_running
        index = (
            min(self._reference_plc.read("sample"), self._plant.sample_count - 1)
            if is_running
            else 0
        )
        readings = [row[index] for row in self._cycle]
        if rng.random() < phase.fault_rate:
            position = rng.randrange(len(sensors))
            low, high = sensors[position].valid_counts
            invalid_count = rng.choice([low - 1, high + 1, low - 1, high + 1, -1, INT_MIN, INT_MAX])
            readings[position] = machine_ir.INT.wrap_value(invalid_count)
        if status & Status.BENCH.value:
            yield WriteFieldEvent("readings", tuple(readings))
        else:
            yield from self._set_readings(readings)

    def _set_readings(self, readings: Sequence[int]) -> Iterator[RunEvent]:
        for position, count in enumerate(readings):
            if (name := f"sensor.{position}") in self._interface.ports:
                yield from self._set_input(name, count)

    def _set_input(self, name: str, value: int) -> Iterator[RunEvent]:
        if self._inputs.get(name, 0) != value:
            self._inputs[name] = value
            yield SetInputEvent(name, value)
